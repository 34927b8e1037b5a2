"""Fitted state comes back from its JSON and arrays as it was, or is refused with the cause."""

import json
import os
import subprocess

import numpy as np
import pytest
import skops.io
from hypothesis import given, strategies as st
from hypothesis.extra import numpy as arrays

import cabinbench
import kit
from cabinbench import InputError, Model
from cabinbench.models import foreign
from cabinbench.models.bounds import check_bounds
from cabinbench.models.decoding import Decoder
from cabinbench.models.encoding import Encoder
from cabinbench.models.saving import HARNESS
from cabinbench.registry.discovery import Registry, installed

X = np.random.default_rng(0).normal(size=(60, 4))
Y = (X[:, 0] > 0) + (X[:, 1] > 0).astype(int)


def encoded(value, registry=None):
    state = Encoder(registry or installed(), HARNESS).encode(value, "value")
    state.tree = json.loads(json.dumps(state.tree, allow_nan=False))
    return state


def decoded(state, registry=None):
    value = Decoder(state, registry or installed(), HARNESS, accept_code=False).decode()
    check_bounds(value)
    return value


KEYS = st.none() | st.integers() | st.text(max_size=3) | st.tuples(st.integers(), st.booleans())
NUMBERS = arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes()
VALUES = st.recursive(
    KEYS
    | st.floats()
    | st.binary(max_size=3)
    | arrays.arrays(NUMBERS, (2, 1))
    | NUMBERS.flatmap(arrays.from_dtype),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(VALUES)
def test_plain_values_come_back_with_their_types(value):
    assert repr(decoded(encoded(value))) == repr(value)


HELPERS = """
    import collections, dataclasses, enum, pathlib, typing
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer, StandardScaler

    class Side(enum.Enum):
        LEFT = 1

    class Pair(typing.NamedTuple):
        low: np.ndarray
        side: Side

    @dataclasses.dataclass(frozen=True, slots=True)
    class Slim:
        shift: float

    def squash(X):
        return np.tanh(X)

    class Rich(cb.Classifier):
        class Inner:
            pass

        def fit(self, X, y):
            self.classes_, self.pair_, self.slim_ = np.unique(y), Pair(X.min(0), Side.LEFT), Slim(1)
            self.inner_ = self.Inner()
            self.inner_.owner, self.inner_.low = self, self.pair_.low
            self.counts_ = collections.Counter(y.tolist())
            self.lists_ = collections.defaultdict(list)
            self.odd_ = {1, 2}, slice(1, None), pathlib.Path("a"), np.array(["a", None]), np.log
            self.random_ = np.random.default_rng(0)
            steps = FunctionTransformer(squash), StandardScaler(), cb.make("classifier", "lda")
            self.pipeline_ = make_pipeline(*steps).fit(X, y)
            return self

        def predict_proba(self, X):
            return self.pipeline_.predict_proba(X - self.pair_.low + self.slim_.shift)
"""


def fitted_plugin(tmp_path, body, cls):
    registry = Registry([kit.plugin(tmp_path / f"{cls}.py", body, classifier={"mine": cls})])
    return registry.find("classifier", "mine").load()().fit(X, Y), registry


def test_a_plugins_own_classes_need_no_code_to_be_saved(tmp_path):
    model, registry = fitted_plugin(tmp_path, HELPERS, "Rich")
    state = encoded(model, registry)
    loaded = decoded(state, registry)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.inner_.owner is loaded
    assert loaded.inner_.low is loaded.pair_.low
    for name in ("pair_", "slim_", "counts_", "lists_", "odd_"):
        assert repr(getattr(loaded, name)) == repr(getattr(model, name))
    assert loaded.random_.random() == model.random_.random()
    assert b"cabinbench" not in b"".join([json.dumps(state.tree).encode(), *state.foreign.values()])


@pytest.mark.slow
def test_torch_layers_come_back_with_their_weights_tied(tmp_path):
    body = """
        import torch
        from torch import nn

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.gru, self.act = nn.GRU(4, 4, batch_first=True), torch.relu
                self.attention = nn.TransformerEncoderLayer(4, 2, 8, 0, "gelu", batch_first=True)
                self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 4)
                self.second.weight = self.first.weight
                self.register_buffer("half_gain", torch.rand(4).bfloat16())

            def forward(self, x):
                x = self.attention(self.gru(x[:, None])[0])[:, 0]
                return self.second(self.act(self.first(x))) * self.half_gain

        class Deep(cb.Classifier):
            def fit(self, X, y):
                self.net_ = Net().eval()
                return self

            def predict_proba(self, X):
                with torch.no_grad():
                    return self.net_(torch.tensor(X).float()).numpy()
    """
    model, registry = fitted_plugin(tmp_path, body, "Deep")
    state = encoded(model, registry)
    loaded = decoded(state, registry)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert loaded.net_.first.weight is loaded.net_.second.weight
    assert not state.foreign


def test_an_estimator_of_any_installed_library_is_held(tmp_path, monkeypatch):
    library = tmp_path / "site-packages"
    (library / "tinylearn-1.0.dist-info").mkdir(parents=True)
    (library / "tinylearn.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Note: pass\n"
        "class Tiny(GaussianNB):\n"
        "    def fit(self, X, y): self.note_ = Note(); return super().fit(X, y)\n"
    )
    monkeypatch.syspath_prepend(library)
    model = Model("tinylearn:Tiny[var_smoothing=0.5]").fit(X, Y)
    state = encoded(model)
    assert {step.name for step in state.steps} == {"tinylearn:Tiny"}
    assert state.foreign
    np.testing.assert_array_equal(decoded(state).predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize("held", [os.getcwd, subprocess.Popen, np.memmap])
def test_foreign_state_may_hold_only_classes_of_estimator_libraries(held):
    with pytest.raises(InputError, match="no class of a plugin or an estimator"):
        foreign.loads(skops.io.dumps({"call": held}))


def test_a_renamed_parameter_is_refused_unless_its_component_upgrades_it(monkeypatch):
    model = cabinbench.make("classifier", "lda[ridge=7]").fit(X, Y)
    state = encoded(model)
    (step,) = state.steps
    step.parameters["penalty"] = step.parameters.pop("ridge")
    with pytest.raises(InputError, match="'lda' has the unknown key 'penalty' and lacks 'ridge'"):
        decoded(state)
    monkeypatch.setattr(type(model), "state_version", step.state_version + 1, raising=False)
    with pytest.raises(InputError, match="state version 1 in the file, and 2 here"):
        decoded(state)

    def upgrade(saved, version):
        return {"ridge" if name == "penalty" else name: value for name, value in saved.items()}

    monkeypatch.setattr(type(model), "upgrade_state", upgrade, raising=False)
    assert decoded(state).ridge == 7


def test_missing_and_unknown_state_is_refused():
    state = encoded(cabinbench.make("classifier", "lda").fit(X, Y))
    state.arrays["spare"] = X
    with pytest.raises(InputError, match="unknown key 'spare'"):
        decoded(state)
    del state.tree["state"]["weights_"]
    with pytest.raises(InputError, match="lacks 'weights_'"):
        decoded(state)


def set_first(array, value):
    array[(0,) * array.ndim] = value


DAMAGE = [
    ("forest", lambda model: set_first(model.nodes_[1][:, 2], 10**9)),
    ("forest", lambda model: set_first(model.nodes_[1][:, 2], 0)),
    ("forest", lambda model: set_first(model.nodes_[1][:, 0], 4)),
    ("tree", lambda model: set_first(model.tree_.children_left, 10**9)),
    ("tree", lambda model: set_first(model.tree_.children_right, 0)),
    ("random_forest[n_estimators=2]", lambda m: set_first(m.estimators_[1].tree_.feature, 4)),
    ("sklearn.svm:SVC", lambda model: set_first(model._n_support, 10**6)),
    ("sklearn.svm:SVC", lambda model: set_first(model.support_, 60)),
    ("knn", lambda model: set_first(model._y, 3)),
    ("knn", lambda model: set_first(model._tree.get_arrays()[1], 60)),
    (
        "sklearn.ensemble:HistGradientBoostingClassifier[max_iter=2]",
        lambda model: set_first(model._predictors[0][0].nodes["left"], 99),
    ),
]


@pytest.mark.parametrize(("classifier", "damage"), DAMAGE)
def test_an_index_that_compiled_code_would_follow_astray_is_refused(classifier, damage):
    model = cabinbench.make("classifier", classifier).fit(X, Y)
    np.testing.assert_array_equal(decoded(encoded(model)).predict(X), model.predict(X))
    damage(model)
    with pytest.raises(InputError, match="damaged"):
        decoded(encoded(model))


@pytest.mark.parametrize("line", ["left_child=", "split_feature="])
def test_a_damaged_lightgbm_tree_is_refused_before_lightgbm_reads_it(line):
    booster = cabinbench.make("classifier", "boosting[n_estimators=2]").fit(X, Y).booster_
    state = booster.__getstate__()
    state["_handle"] = state["_handle"].replace(f"{line}1", f"{line}91")
    booster.__getstate__ = lambda: {k: v for k, v in state.items() if k != "__getstate__"}
    with pytest.raises(InputError, match="LightGBM model is damaged"):
        foreign.loads(foreign.dumps(booster))
