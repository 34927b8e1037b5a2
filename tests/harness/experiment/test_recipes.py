"""The axis `recipe`: what a recipe sees, what its row records, and how other axes override it."""

import json
import shlex

import pytest

import cabinbench
from cabinbench import InputError
from cabinbench.reporting.render.details import command
from cabinbench.reporting.statistics.ranking import rank
from kit import drain, drivers, plugin

SIGNALS = "distraction_sim[drivers=3,seconds=9]"
RECIPES = """
    import dataclasses

    class Mine(cb.Recipe):
        ridge: float = 2.0

        def extractor(self, stream, dataset):
            return {"table": "pca", "signal": "window_stats[stats=all]"}.get(stream.kind, "default")

        def stages(self, dataset):
            log(**dataclasses.asdict(dataset))
            ridge = float(os.environ.get("RIDGE", self.ridge))
            return {"scale": "minmax", "classifier": {"use": "lda", "ridge": ridge}}

    class Misspelt(cb.Recipe):
        def stages(self, dataset):
            return {"clasifier": "lda"}

    class Crashing(cb.Recipe):
        def extractor(self, stream, dataset):
            return stream.rate * 2
"""


@pytest.fixture
def keys(tmp_path):
    names = {"mine": "Mine", "misspelt": "Misspelt", "crashing": "Crashing"}
    file = plugin(tmp_path / "recipes.py", RECIPES, recipe=names)
    dataset = drivers(tmp_path / "drivers.csv")
    return {"dataset": dataset, "plugins": [file], "recipe": "mine", "folds": 2, "jobs": 0}


def planned(keys, matrix=None, **more):
    return cabinbench.dry_run(matrix, **keys | more).rows


def test_a_row_records_what_its_recipe_became(tmp_path, keys):
    out = tmp_path / "out"
    board = cabinbench.run(out=out, **keys | {"recipe": ["mine", "none"]}).set_index("recipe")
    parts = ["extractor", "scale", "classifier"]
    assert board.loc["mine", parts].tolist() == ["pca", "minmax", "lda[ridge=2.0]"]
    assert board.loc["none", parts].tolist() == ["default", "zscore", "logistic"]
    text = cabinbench.render(out, format="md")
    assert "mine became: extractor pca; scale minmax; classifier lda" in text.replace("\\", "")
    assert "zscore" not in text

    spelt_out = keys | {"recipe": "none", **board.loc["mine", parts]}
    same = cabinbench.run(out=tmp_path / "other", **spelt_out)
    assert same["macro_f1"].item() == board.loc["mine", "macro_f1"]
    assert cabinbench.compare(out, rows=["mine", "logistic"]).difference == pytest.approx(
        board.loc["mine", "macro_f1"] - board.loc["none", "macro_f1"]
    )


def test_an_axis_overrides_its_part_also_at_its_default(tmp_path, keys):
    out = tmp_path / "out"
    board = cabinbench.run(out=out, scale=["recipe", "zscore"], **keys)
    assert sorted(board["scale"]) == ["minmax", "zscore"] and board["id"].is_unique
    commands = [shlex.split(command(row)) for row in rank([out]).tables[0].rows]
    assert sorted("--scale" in words for words in commands) == [False, True]
    assert not any("--classifier" in words for words in commands)
    (row,) = planned(keys, classifier="logistic")
    assert (row["extractor"], row["classifier"]) == ("pca", "logistic")


@pytest.mark.parametrize(
    ("given", "became"),
    [
        ("car=identity", "car=identity,eye=pca"),
        ("car=default", "car=default,eye=pca"),
        ("default", "default"),
        ("identity", "identity"),
    ],
)
def test_naming_some_modalities_leaves_the_rest_to_the_recipe(keys, given, became):
    assert planned(keys, extractor=given)[0]["extractor"] == became


def test_a_pipeline_inherits_the_top_levels_single_values_as_overrides(keys):
    del keys["recipe"]
    matrix = {"scale": "none", "classifier": ["knn", "tree"], "pipeline": [{"recipe": "mine"}]}
    *_, row = rows = planned(keys, matrix)
    assert [each["recipe"] for each in rows] == ["none", "none", "mine"]
    assert (row["scale"], row["classifier"]) == ("none", "lda[ridge=2.0]")


def test_a_recipe_sees_the_form_of_the_chosen_streams_and_no_name(keys):
    planned(keys, dataset=SIGNALS, modalities="gaze,eye", preprocess="gaze=resample[rate=30]")
    (seen,) = drain(keys["plugins"][0])
    assert "distraction" not in json.dumps(seen)
    gaze, eye = seen.pop("streams")
    assert (gaze["rate"], gaze["preprocessors"], eye["kind"]) == (60, ["resample"], "events")
    assert seen == {
        **{"samples": 45, "classes": 3, "subjects": 3, "domains": 0},
        **{"window": 3, "step": 1.5, "recorded": True},
    }


def test_a_recipe_is_one_pipeline_across_datasets(tmp_path, keys):
    both = {"dataset": [keys["dataset"], SIGNALS], "recipe": ["mine", "none"]}
    board = cabinbench.run(out=tmp_path / "out", **keys | both)
    assert board[board["recipe"] == "mine"]["extractor"].nunique() == 2
    assert board["mean_rank"].notna().all()


def test_a_row_exports_unless_its_recipe_now_becomes_another(tmp_path, keys, monkeypatch):
    out = tmp_path / "out"
    row = cabinbench.run(out=out, **keys)["id"].item()
    model = cabinbench.export(out, row, plugins=keys["plugins"])
    assert model.axes["classifier"] == "lda[ridge=2.0]"
    monkeypatch.setenv("RIDGE", "5")
    with pytest.raises(InputError, match="what the recipe 'mine' becomes has changed"):
        cabinbench.export(out, row, plugins=keys["plugins"])


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("mien", "did you mean 'mine'"),
        ("mine[rige=1]", "did you mean 'ridge'"),
        ("choose[mine,none]", "cannot choose a recipe"),
        ("mine[ridge=choose[1,2]]", "cannot choose a recipe"),
        ("misspelt", "'misspelt' failed.*did you mean 'classifier'"),
        ("crashing", "'crashing' failed: TypeError"),
    ],
)
def test_a_bad_recipe_is_named(keys, recipe, message):
    with pytest.raises(InputError, match=message):
        planned(keys, recipe=recipe)


def test_check_passes_a_sound_recipe_and_fails_a_misspelt_one(keys):
    assert cabinbench.check("mine", keys["plugins"])[0].passed
    with pytest.raises(AssertionError, match="did you mean 'classifier'"):
        cabinbench.check("misspelt", keys["plugins"])


@pytest.mark.parametrize(
    ("named", "hints"), [({}, 1), ({"classifier": "logistic"}, 0), ({"recipe": "mine"}, 0)]
)
def test_a_run_that_names_no_stage_mentions_auto(tmp_path, keys, capsys, named, hints):
    del keys["recipe"]
    cabinbench.run(out=tmp_path / "out", **keys | named)
    printed = capsys.readouterr()
    assert printed.err.count("--recipe auto") == hints and "auto" not in printed.out
