"""Limits in a parameter's annotation: refused alike when planning and in direct use."""

import subprocess
import sys
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
import pytest
from hypothesis import given, strategies as st
from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt
from sklearn.base import clone

import cabinbench as cb
import kit
from cabinbench.contracts.parameters import annotations, check_limits, checked, limits_of


def odd(number):
    if number % 2 == 0:
        raise ValueError("it must be odd")
    return number


class Toy(cb.Selector):
    k: Annotated[int, Field(ge=1, le=9)] = 3
    depth: PositiveInt | None = None
    gamma: PositiveFloat | Literal["scale"] = "scale"
    gaps: Annotated[tuple[PositiveFloat, ...], Field(min_length=1)] = (1.0,)
    weights: dict | Literal["balanced"] | None = None
    rule: Literal["mean"] | Callable = "mean"
    width: Annotated[int, AfterValidator(odd)] = 3

    def fit(self, X, y):
        return self


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("k", 0, "'k' of Toy must be greater than or equal to 1, not 0"),
        ("k", "3", "'k' of Toy must be a valid integer, not '3'"),
        ("depth", 0, "'depth' of Toy must be greater than 0, not 0"),
        ("gamma", -1.0, "'gamma' of Toy must be greater than 0 or 'scale', not -1.0"),
        ("gamma", float("nan"), "'gamma' of Toy must be greater than 0.*, not nan"),
        ("gamma", "scal", "value for 'gamma' of Toy: 'scal'; did you mean 'scale'"),
        ("gaps", (1.0, -2.0), "'gaps' of Toy must be greater than 0, not -2.0"),
        ("gaps", (), "'gaps' of Toy needs 1 or more items, not 0"),
    ],
)
def test_a_broken_limit_is_named_by_fit_and_by_the_description(name, value, message):
    toy = clone(Toy().set_params(**{name: value}))
    with pytest.raises(cb.InputError, match=message):
        toy.fit(None, None)
    with pytest.raises(cb.InputError, match=message):
        check_limits(limits_of(annotations(Toy)[name]), value, f"'{name}' of Toy")


def test_values_as_a_grid_search_gives_them_pass_unchanged():
    params = {"k": np.int64(2), "gamma": 1, "gaps": [1, np.float32(2)], "rule": np.median}
    params["weights"] = {np.int64(0): 2.0}
    assert checked(Toy, params) is params
    assert Toy(**params).fit(None, None).gaps is params["gaps"]


def test_a_validator_of_the_components_own_runs_at_fit():
    assert limits_of(annotations(Toy)["width"]) == ""
    with pytest.raises(cb.InputError, match="'width' of Toy must be odd, not 4"):
        Toy(width=4).fit(None, None)


@given(st.integers(-20, 20))
def test_exactly_the_values_within_the_bounds_pass(k):
    if 1 <= k <= 9:
        checked(Toy, {"k": k})
    else:
        with pytest.raises(cb.InputError):
            checked(Toy, {"k": k})


def test_alternatives_inside_a_table_are_not_taken_for_bad_numbers(tmp_path):
    board = cb.run(
        dataset=kit.drivers(tmp_path / "drivers.csv"),
        classifier="forest[n_estimators=3,class_weight={c0=choose[1,2]}]",
        folds=2,
        out=tmp_path / "out",
        jobs=0,
    )
    assert board["status"].tolist() == ["ok"]


@pytest.mark.slow
def test_a_cached_description_refuses_without_importing_the_component():
    with pytest.raises(cb.InputError, match="'size' of face_cnn must be greater than or equal"):
        cb.make("extractor", "face_cnn[size=8]")
    script = """
import sys, cabinbench as cb
try:
    cb.make("extractor", "face_cnn[size=8]")
except cb.InputError as error:
    print(error, "torch" in sys.modules)
"""
    said = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert said.stdout.endswith("or equal to 16, not 8 False\n")
