import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

import cabinbench
import kit
from cabinbench import Blocks, Context, InputError
from cabinbench.pipeline.logs import StageLog
from cabinbench_plugins.classifiers.ensemble import PICK_WEIGHT, Ensemble, best_exponent, select


def evidence(rng, y, strength):
    """Calibrated log odds, by class and row."""
    return strength * (strength * np.eye(3)[y] + rng.normal(size=(len(y), 3))).T


def test_selection_equals_a_plain_search_scored_by_scikit_learn():
    rng = np.random.default_rng(0)
    y, weights = rng.integers(0, 3, 150), rng.uniform(0.5, 2, 150)
    members = np.array([evidence(rng, y, strength) for strength in (0.5, 1, 1.2)])

    def loss(picks):
        pooled = softmax(PICK_WEIGHT * np.einsum("m,mcr->rc", picks, members), axis=1)
        return log_loss(y, pooled, sample_weight=weights)

    expected = np.zeros(3)
    while loss(better := min(expected + np.eye(3), key=loss)) < loss(expected):
        expected = better
    picks, losses = select(members, y, weights, 1000)
    assert picks.tolist() == expected.tolist()
    assert losses[-1] == pytest.approx(loss(expected))


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 20_000)
    assert best_exponent(8 * evidence(rng, y, 1), y, np.ones(len(y))) == pytest.approx(
        1 / 8, rel=0.05
    )


def test_independent_modalities_add_up_and_an_absent_one_has_no_say():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 3000)
    car, eye, noise = evidence(rng, y, 1).T, evidence(rng, y, 1).T, rng.normal(size=(3000, 3))
    eye[::2] = np.nan
    blocks = Blocks.of(car=car, eye=eye, noise=noise)
    model = Ensemble(estimators=(), per_modality="logistic").fit(
        blocks.take(np.arange(2000)), y[:2000]
    )
    ideal = softmax(car + np.nan_to_num(eye), axis=1)[2000:]
    assert np.abs(model.predict_proba(blocks.take(np.arange(2000, 3000))) - ideal).mean() < 0.025


def test_a_member_that_memorises_drivers_is_passed_over():
    """Each driver has one label and a fingerprint, which a random inner split would reward."""
    rng = np.random.default_rng(0)
    drivers = np.arange(60).repeat(10)
    y = drivers % 2
    prints = rng.normal(size=(60, 4))[drivers] + rng.normal(0, 0.01, (600, 4))
    blocks = Blocks.of(prints=prints, state=y[:, None] + rng.normal(size=(600, 1)))

    def exponents(context):
        model = Ensemble(estimators=(), per_modality="forest[n_estimators=30]").fit(
            blocks, y, context
        )
        return {e.name: x for e, x in zip(model.panel_.experts, model.exponents_)}

    honest, leaky = exponents(Context(groupings=(drivers,))), exponents(Context())
    assert honest["state.Forest"] > 5 * honest.get("prints.Forest", 0)
    assert leaky["prints.Forest"] > leaky.get("state.Forest", 0)


def test_a_table_gives_each_modality_its_own_candidates():
    y = np.arange(40) % 2
    blocks = Blocks.of(**dict(zip("abc", np.random.default_rng(0).normal(y, size=(3, 1, 40)).mT)))
    context = Context(report=(log := StageLog("classifier", "ensemble")).report)
    text = "ensemble[estimators=[],per_modality={a=[lda,knn],c=lda[ridge=2]}]"
    cabinbench.make("classifier", text).fit(blocks, y, context)
    assert "a.KNeighborsClassifier" in str(log.report.exhibits)
    assert "c.Lda" in str(log.report.exhibits) and "b.Lda" not in str(log.report.exhibits)
    with pytest.raises(InputError, match="unknown modality 'd'"):
        Ensemble(per_block={"d": "lda"}).fit(blocks, y)


def test_it_needs_a_member():
    with pytest.raises(InputError, match="at least one"):
        Ensemble(estimators=()).fit(Blocks.of(a=np.eye(4)), np.arange(4) % 2)


def test_a_run_with_both_views_of_a_driver_exports(tmp_path):
    dataset = kit.drivers(tmp_path / "d.csv", each=60)
    classifier = "ensemble[estimators=lda,per_modality=[lda,boosting[n_estimators=20]],folds=2]"
    keys = {"adapter": "relative", "classifier": classifier, "folds": 2, "jobs": 0}
    row = cabinbench.run(dataset=dataset, out=tmp_path / "out", **keys).iloc[0]
    assert row["access"] == "transductive" and row["macro_f1"] > 0.55
    assert "eye.Boosting" in cabinbench.render(tmp_path / "out", format="html")

    fitted = cabinbench.export(tmp_path / "out", row["id"], tmp_path / "m.model")
    new = pd.read_csv(tmp_path / "d.csv").query("driver == 'd00'")
    shifted = new.assign(driver="new")
    shifted.to_csv(path := tmp_path / "new.csv", index=False)
    loaded = cabinbench.predict(tmp_path / "m.model", path, calibration=path)
    pd.testing.assert_frame_equal(loaded, fitted.predict(path, calibration=path))
    assert (loaded["predicted"].to_numpy() == new["state"].to_numpy()).mean() > 0.5


def views(rows=800, strength=1.5):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, rows)
    return y, {name: evidence(rng, y, strength).T for name in "ab"}


def test_a_class_of_one_driver_does_not_spoil_the_others():
    y, columns = views()
    drivers = np.arange(len(y)) % 8
    rare = np.where((drivers == 0) & (y == 0), 3, y)
    context = Context(groupings=(drivers,))
    plain, model = (
        Ensemble(estimators=(), per_modality="lda").fit(Blocks.of(**columns), labels, context)
        for labels in (y, rare)
    )
    np.testing.assert_allclose(model.exponents_, plain.exponents_, rtol=0.35)
    with pytest.raises(InputError, match="several inner folds"):
        Ensemble().fit(Blocks.of(**columns), drivers, context)


def test_a_member_with_hard_labels_is_weighed_by_how_often_it_is_right():
    y, columns = views()
    blocks = Blocks.of(a=columns["a"])
    model = Ensemble(estimators="knn[n_neighbors=1]").fit(blocks, y)
    right = cabinbench.Model("knn[n_neighbors=1]").fit(columns["a"][:600], y[:600])
    accuracy = (right.predict(columns["a"][600:]) == y[600:]).mean()
    assert model.predict_proba(blocks).max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


def test_a_sample_without_the_picked_modalities_is_judged_by_another():
    y, columns = views()
    model = Ensemble(estimators=(), per_modality="lda", class_weight=None)
    model.fit(Blocks.of(a=columns["a"], copy=columns["a"]), y)
    assert np.count_nonzero(model.exponents_) == 1
    blank = np.full_like(columns["a"], np.nan)
    assert (model.predict(Blocks.of(a=blank, copy=columns["a"])) == y).mean() > 0.7
    shares = model.predict_proba(Blocks.of(a=blank, copy=blank))
    np.testing.assert_allclose(shares[0], np.bincount(y) / len(y))


def test_a_table_may_name_a_modality_that_the_row_leaves_out(tmp_path):
    board = cabinbench.run(
        dataset=kit.drivers(tmp_path / "d.csv"),
        classifier=["ensemble[estimators=[],per_modality={car=[lda],eye=[lda]}]"],
        modalities="car",
        out=tmp_path / "out",
        jobs=0,
    )
    assert board["status"].tolist() == ["ok"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"classifier": "ensemble[estimators=[],per_block={vehicle=none}]"}, "at least one"),
        ({"selector": "sfs[estimator={vehicle=lda}]"}, "one classifier is needed here"),
        ({"extractor": "vehicle=dynamics[rate=0.01]"}, "under 2 points"),
    ],
)
def test_a_setting_that_cannot_work_is_named(tmp_path, keys, message):
    dataset = "distraction_sim[drivers=4,seconds=20]"
    board = cabinbench.run(dataset=dataset, folds=2, out=tmp_path, jobs=0, **keys)
    assert message in board["error"][0]


def test_a_parameter_out_of_bounds_is_refused_before_any_work(tmp_path):
    with pytest.raises(cabinbench.InputError, match="'colsample_bytree' of boosting must be less"):
        cabinbench.run(
            dataset="distraction_sim",
            classifier="ensemble[estimators=[boosting[colsample_bytree=2]]]",
            out=tmp_path,
            jobs=0,
        )
