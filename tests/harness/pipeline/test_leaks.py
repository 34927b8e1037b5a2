"""Nothing that is fitted sees the test side, unless it says so."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest

import cabinbench
import kit
from cabinbench.store.folder import Store

SPIES = """
    def saw(stage, X, y, context):
        rows = X[:, 0].astype(int)
        inner = [[rows[side] for side in split] for split in context.splits(y, 3)]
        target = context.target and context.target.X[:, 0].astype(int)
        log(stage=stage, rows=rows, inner=inner, target=target, fields=list(vars(context)))

    class Extract(cb.Extractor):
        kinds = ("table",)
        def fit(self, table, y, context):
            saw("extractor", table.values, y, context)
        def transform(self, table):
            return table

    class Adapt(cb.Adapter):
        def fit(self, X, y, context):
            saw("adapter", X, y, context)
        def transform(self, X):
            return X

    class Select(cb.Selector):
        knob: float = 0.5
        space = {"knob": cb.Float(0, 1)}
        def fit(self, X, y, context):
            saw("selector", X, y, context)
            self.support_ = np.ones(X.shape[1], dtype=bool)

    class Fuse(cb.Fusion):
        def fit(self, blocks, y, context):
            saw("fusion", blocks.matrix, y, context)
        def transform(self, blocks):
            return blocks.matrix

    class Classify(cb.Classifier):
        def fit(self, X, y, context):
            saw("classifier", X, y, context)
            self.rows_, self.classes_ = X[:, 0].astype(int), np.unique(y)
        def predict_proba(self, X, context):
            knows = context.subjects is not None or context.spans is not None
            log(stage="predict", rows=self.rows_, asked=X[:, 0].astype(int), knows=knows)
            return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))
"""


@pytest.fixture(scope="module")
def spied(tmp_path_factory):
    """One tuned outer fold on rows that carry their own number. Driver is number // 10."""
    folder = tmp_path_factory.mktemp("spied")
    rows = np.arange(120)
    frame = pd.DataFrame({"row": rows, "state": rows % 10 // 5, "driver": rows // 10})
    frame.assign(part=np.where(rows < 90, "train", "test")).to_csv(folder / "d.csv", index=False)
    kinds = {"extractor": "Extract", "adapter": "Adapt", "selector": "Select", "fusion": "Fuse"}
    kinds |= {"classifier": "Classify"}
    spies = kit.plugin(folder / "spies.py", SPIES, **{k: {"spy": c} for k, c in kinds.items()})
    board = cabinbench.run(
        dict.fromkeys(kinds, "spy"),
        dataset=kit.table(folder / "d.csv", fold="part"),
        protocol="official",
        scale="none",
        trials=3,
        plugins=spies,
        out=folder / "o",
        jobs=0,
    )
    assert board[["status", "access"]].values.tolist() == [["ok", "transductive"]]
    return kit.drain(spies)


def test_no_stage_is_fitted_on_a_test_row(spied):
    assert len({entry["stage"] for entry in spied}) == 6
    assert all(max(entry["rows"]) < 90 for entry in spied)


def test_no_inner_split_shares_a_subject(spied):
    pairs = [split for entry in spied for split in entry.get("inner", ())]
    pairs += [(entry["rows"], entry["asked"]) for entry in spied if entry["stage"] == "predict"]
    assert len(pairs) > 30
    for fitted, held_out in pairs:
        assert not {row // 10 for row in fitted} & {row // 10 for row in held_out}


def test_only_an_adapter_sees_a_target_and_in_tuning_it_is_the_validation_side(spied):
    assert {entry["stage"] for entry in spied if entry.get("target")} == {"adapter"}
    adapted = [entry for entry in spied if entry["stage"] == "adapter"]
    assert len(adapted) == 4, "three inner folds and the outer one, each once for all trials"
    for entry in adapted:
        outer = len(entry["rows"]) == 90
        rest = set(range(120 if outer else 90)) - set(entry["rows"])
        assert set(entry["target"]) == rest


def test_test_rows_come_shuffled_and_without_ids(spied):
    for entry in (entry for entry in spied if entry["stage"] == "predict"):
        assert entry["asked"] != sorted(entry["asked"])
        assert not entry["knows"]


def fingerprinted_noise(seed):
    rng = np.random.default_rng(seed)
    X = np.repeat(rng.normal(size=(60, 500)), 5, axis=0) + 0.3 * rng.normal(size=(300, 500))
    labels = {"state": np.repeat(rng.permutation(60) % 2, 5), "driver": np.arange(300) // 5}
    return pd.DataFrame(X).add_prefix("x"), labels


@pytest.mark.slow
def test_selection_and_tuning_find_nothing_in_noise(tmp_path):
    honest, leaky = [], []
    for seed in range(10):
        X, labels = fingerprinted_noise(seed)
        # The control makes the common mistake: it selects once, on all rows.
        chosen = X.loc[:, SelectKBest(k=20).fit(X, labels["state"]).get_support()]
        for name, frame, datasets in (("all", X, honest), ("chosen", chosen, leaky)):
            frame.join(pd.DataFrame(labels)).to_parquet(tmp_path / f"{name}{seed}.parquet")
            datasets.append(kit.table(tmp_path / f"{name}{seed}.parquet"))
    selectors = ["mi[k=20]", "sklearn.feature_selection:SelectKBest[k=20]"]
    board = cabinbench.run(dataset=honest, selector=selectors, trials=5, out=tmp_path / "a")
    control = cabinbench.run(dataset=leaky, trials=5, out=tmp_path / "b")
    means = board.groupby("selector")["macro_f1"].mean()
    print(means.to_dict(), "control", control["macro_f1"].mean())
    assert board["status"].tolist() == ["ok"] * 20
    assert (means <= 0.56).all()
    assert control["macro_f1"].mean() > 0.70


def findings(tmp_path, change=None, dataset=None, **keys):
    dataset = dataset or kit.drivers(tmp_path / "d.csv")
    if change:
        change(pd.read_csv(tmp_path / "d.csv")).to_csv(tmp_path / "d.csv", index=False)
    cabinbench.run(dataset=dataset, classifier="majority", out=tmp_path / "o", jobs=0, **keys)
    (table,) = Store(tmp_path / "o").tables().values()
    found = table["audit"] + [f for fold in kit.folds(tmp_path / "o") for f in fold["audit"]]
    return table["leaky"], {finding["check"] for finding in found}


@pytest.mark.parametrize(
    ("change", "checks"),
    [
        (None, set()),
        (lambda d: pd.concat([d, d[:60:20].assign(driver="d05")]), {"duplicates"}),
        (lambda d: d.assign(eye_b=d["state"].str[1].astype(int) * 7), {"shortcut"}),
        (lambda d: d.assign(eye_b=1.0), set()),
        (lambda d: d.assign(state=np.where(d.index < 5, "rare", d["state"])), {"missing_class"}),
        (lambda d: d.assign(state=d.index // 10 % 2, driver=d.index // 10), {"subject_decides"}),
    ],
)
def test_the_audit_names_each_planted_leak_and_no_other(tmp_path, change, checks):
    assert findings(tmp_path, change) == ("duplicates" in checks, checks)


@pytest.mark.parametrize(
    ("step", "protocol", "expected"),
    [
        (1.5, "subject", (False, set())),
        (1.5, "random", (True, {"subjects", "overlap"})),
        (3, "random", (True, {"subjects"})),
    ],
)
def test_leaky_comes_from_the_actual_split(tmp_path, step, protocol, expected):
    dataset = f"distraction_sim[drivers=5,seconds=15,step={step}]"
    assert findings(tmp_path, dataset=dataset, protocol=protocol, modalities="eye") == expected


def test_data_without_subjects_needs_a_protocol_and_stays_unverified(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv")
    del dataset["subject"]
    with pytest.raises(cabinbench.InputError, match="no subject ids"):
        findings(tmp_path, dataset=dataset)
    assert findings(tmp_path, dataset=dataset, protocol="random") == (None, set())


def test_the_shuffled_control_scores_at_chance(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv", each=100)
    board = cabinbench.run(dataset=dataset, shuffle_labels=True, out=tmp_path / "o", jobs=0)
    scores = board.set_index("shuffled")["accuracy"]
    assert scores[True] < 0.4 < 0.6 < scores[False]
