import json

import pytest
from hypothesis import given, strategies as st
from sklearn.svm import SVC

import cabinbench
import kit
from cabinbench import InputError
from cabinbench.experiment.matrix import Matrix
from cabinbench.registry.syntax import Spec, canonical, parse, show

WORDS = st.from_regex(r"[a-z][a-z_]{0,5}", fullmatch=True).filter(
    lambda w: w not in ("use", "choose")
)
VALUES = st.recursive(
    st.integers() | st.floats(allow_nan=False) | st.booleans() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.text(min_size=1, max_size=4).filter(lambda key: key != "use"), inner, max_size=3
        )
        | st.builds(Spec, WORDS, st.dictionaries(WORDS, inner, max_size=3))
    ),
    max_leaves=8,
)


@given(WORDS, st.dictionaries(WORDS, VALUES, max_size=4))
def test_any_component_reads_back_as_it_was_written(name, params):
    text = str(Spec(name, params))
    assert parse(text) == Spec(name, params)
    assert canonical(text) == text


@given(st.text("ab=,+&[]{}'\" 1.", max_size=14))
def test_any_text_is_read_or_refused_with_a_message(text):
    try:
        once = canonical(text)
    except InputError as error:
        assert str(error)
    else:
        assert canonical(once) == once


def test_spelling_does_not_matter():
    assert canonical(" mi[ k = 3 ] + sffs[x='a,b', C=1e+3]") == 'mi[k=3]+sffs[C=1000.0,x="a,b"]'
    assert parse("t[path=a+b.csv,id=007]").params == {"path": "a+b.csv", "id": "007"}
    assert Matrix.read(None, classifier=SVC(C=3)).keys.classifier == [
        "sklearn.svm._classes:SVC[C=3]"
    ]


@pytest.fixture
def dataset(tmp_path):
    return kit.drivers(tmp_path / "d.csv")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"classifier": "logistik"}, "did you mean 'logistic'"),
        ({"classifier": "knn[n_neighbours=3]"}, "did you mean 'n_neighbors'"),
        ({"classifier": "choose[svm,tre]"}, "did you mean 'tree'"),
        ({"classifier": "mi"}, "registered as selector"),
        ({"classifier": "svm,knn"}, "repeat the flag"),
        ({"classifier": "svm[C=1"}, "lacks a closing ]"),
        ({"classifier": "no_such_module:Model"}, "No module named"),
        ({"selector": "sffs[estimator=lssvm[c=1]]"}, "did you mean 'C'"),
        ({"selector": "mi[k=many]"}, "'k' of mi must be a whole number"),
        ({"selector": "mi[k=" + "[" * 40 + "]" * 41}, "levels deep"),
        ({"clasifier": "svm"}, "did you mean 'classifier'"),
        ({"protocol": "subjects"}, "did you mean 'subject'"),
        ({"protocol": "random[tset=0.2]"}, "did you mean 'test'"),
        ({"protocol": "random[test=20]"}, "between 0 and 1"),
        ({"protocol": "official"}, "no fold ids"),
        ({"scale": "zcore"}, "did you mean 'zscore'"),
        ({"modalities": "car,eyes"}, "did you mean 'eye'"),
        ({"extractor": "car=window_stats"}, "takes signal, not table"),
        ({"folds": 1}, "folds cannot be 1"),
        ({"lookback": 3}, "lookback needs signals"),
        ({"space": {"smv": {"C": [1]}}}, "did you mean 'svm'"),
        ({"exclude": [{"classifier": "logistc"}]}, "did you mean 'logistic'"),
        ({"seed": range(400), "split_seed": range(400)}, "the limit is 100,000"),
        ({"dataset": "sim1[windw=3]"}, "did you mean 'window'"),
    ],
)
def test_bad_input_is_named_before_anything_is_stored(tmp_path, dataset, keys, message):
    with pytest.raises(InputError, match=message):
        cabinbench.run({"dataset": dataset} | keys, out=tmp_path / "o", jobs=0)
    assert not (tmp_path / "o").exists()


def test_a_file_with_pipelines_and_exclusions_and_a_flag(tmp_path, dataset):
    (tmp_path / "m.toml").write_text(
        """\ufeff
        dataset = { use = "table", path = "d.csv", label = "state", subject = "driver" }
        selector = ["none", "mi[k=2]"]
        classifier = ["knn", { use = "svm", C = 2 }]
        folds = 4
        exclude = [{ selector = "mi", classifier = "svm" }]
        pipeline = [{ classifier = "tree" }]
        """
    )
    rows = cabinbench.dry_run(tmp_path / "m.toml", folds=2, jobs=0).rows
    assert {(row["selector"], row["classifier"], row["folds_total"]) for row in rows} == {
        ("none", "knn", 2),
        ("none", "svm[C=2]", 2),
        ("mi[k=2]", "knn", 2),
        ("none", "tree", 2),
    }


def test_what_suits_only_one_dataset_is_skipped_on_the_other(dataset, capsys):
    datasets = [dataset, "distraction_sim[drivers=3,seconds=9]"]
    rows = cabinbench.dry_run(dataset=datasets, modalities=["eye", "car"], jobs=0).rows
    assert len(rows) == 3
    assert "unknown modality 'car'" in capsys.readouterr().err


def test_classes_merge_and_where_filters(tmp_path, dataset):
    options = {
        "classes": {"low": ["c0"], "high": ["c1", "c2"]},
        "where": {"driver": {"not": "d00"}},
    }
    cabinbench.run(dataset=dataset | options, out=tmp_path / "o", jobs=0)
    (stored,) = kit.predictions(tmp_path / "o").values()
    assert list(stored.filter(like="p_")) == ["p_low", "p_high"]
    assert "d00" not in set(stored["subject"])
    assert len(stored) == 100


def test_the_command_line_keeps_results_on_stdout_and_tells_by_its_exit_code(tmp_path, dataset):
    flags = "--dataset", show(dataset), "--out", tmp_path / "o", "--jobs", "0", "--format", "json"
    ran = kit.cli("run", *flags, "--classifier", "knn", "--classifier", "tree[max_depth=-1]")
    assert ran.returncode == 1
    assert [row["status"] for row in json.loads(ran.stdout)] == ["ok", "failed"]
    (failed,) = {fold["traceback"] for fold in kit.folds(tmp_path / "o") if "traceback" in fold}
    assert "max_depth" in failed
    refused = kit.cli("run", *flags, "--classifier", "kn")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr == "Error: unknown classifier 'kn'; did you mean 'knn'?\n"


def test_a_pipeline_can_be_named_and_renamed_without_being_another_row(tmp_path, dataset):
    def names(name):
        pipelines = [{"classifier": "knn", "name": name}]
        keys = {"dataset": dataset, "classifier": ["knn", "majority"], "pipeline": pipelines}
        board = cabinbench.run(keys, out=tmp_path / "o", jobs=0)
        return dict(zip(board["classifier"], board["name"].fillna("")))

    assert names(" mine ") == {"knn": "mine", "majority": ""}
    assert names("ours") == {"knn": "ours", "majority": ""}
    assert names("") == {"knn": "ours", "majority": ""}
    matrix = {"dataset": dataset, "pipeline": [{"classifier": "knn", "name": "near"}]}
    assert [row["name"] for row in cabinbench.dry_run(matrix, scale="none", jobs=0).rows] == [""]
    with pytest.raises(cabinbench.InputError, match="at most 80"):
        names("x" * 81)
