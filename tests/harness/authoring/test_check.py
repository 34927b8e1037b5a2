"""`check` passes what is sound, and names each sort of fault."""

import pytest

import cabinbench
import kit
from cabinbench.registry.discovery import installed

SOUND = """
    class Model(cb.Classifier):
        def fit(self, X, y):
            self.means_ = np.array([X[y == k].mean(axis=0) for k in np.unique(y)])
        def predict_proba(self, X):
            near = np.exp(-((X[:, None] - self.means_) ** 2).sum(axis=2) / 20)
            return near / near.sum(axis=1, keepdims=True)
"""
FAULTS = {
    "shapes": (
        "return near / near.sum(axis=1, keepdims=True)",
        "return near[:, :2]",
        r"not \(30, 3\)",
    ),
    "class order": ("np.unique(y)", "dict.fromkeys(y)", "in the order of np.unique"),
    "probabilities": (" / near.sum(axis=1, keepdims=True)", "", "sum to 1"),
    "seeding": ("axis=0)", "axis=0) + np.random.default_rng().random()", "from context.seed"),
    "missing values": ("def fit", "accepts_missing = True\n        def fit", "handle NaN"),
    "unchanged inputs": ("self.means_ =", "X -= 0; self.means_ =", "change a copy"),
    "pickling": ("self.means_ =", "self.f_ = lambda: 0; self.means_ =", "cannot be saved as data"),
    "independent rows": ("X[:, None]", "(X - X.mean(0) + 1)[:, None]", "declare transductive"),
}


def check(tmp_path, source):
    return cabinbench.check(str(kit.plugin(tmp_path / "p.py", source, classifier={"m": "Model"})))


def test_a_sound_component_passes(tmp_path):
    (verdict,) = check(tmp_path, SOUND)
    assert len(verdict.passed) == 7


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_named_with_its_remedy(tmp_path, fault):
    sound, faulty, remedy = FAULTS[fault]
    with pytest.raises(AssertionError, match=f"{fault}.*{remedy}"):
        check(tmp_path, SOUND.replace(sound, faulty))


def test_a_dependence_that_is_declared_is_no_fault(tmp_path):
    source = SOUND.replace(*FAULTS["independent rows"][:2]) + "        transductive = True\n"
    assert "independent rows" not in check(tmp_path, source)[0].passed


def test_an_extractor_that_reads_beyond_its_sample_is_caught(tmp_path):
    body = """
        class Centred(cb.Extractor):
            kinds = ("signal",)
            def transform(self, signals):
                means = np.array([np.nanmean(s.values, axis=0) for s in signals])
                return cb.Table(means - np.nanmean(signals.values), signals.channels)
    """
    with pytest.raises(AssertionError, match="independent rows"):
        cabinbench.check(str(kit.plugin(tmp_path / "p.py", body, extractor={"c": "Centred"})))


PARAMETERS = {
    "filter": "[low=1]",
    "resample": "[rate=20]",
    "whisper": "[model=openai/whisper-tiny]",
    "image_encoder": "[size=56,layers=[2]]",
}
NEED_FILES = ("table", "files", "recordings")


@pytest.mark.slow
@pytest.mark.real_data
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(entry.name, marks=[pytest.mark.thorough] * (entry.kind == "dataset"))
        for entry in installed().entries
        if entry.name not in NEED_FILES
    ],
)
def test_every_built_in_passes(name):
    verdicts = cabinbench.check(name + PARAMETERS.get(name, ""))
    assert verdicts and all(verdict.passed and not verdict.skipped for verdict in verdicts)


def test_a_dataset_with_parameters_is_checked_with_them(tmp_path):
    kit.drivers(tmp_path / "d.csv")
    (verdict,) = cabinbench.check(f"table[path={tmp_path}/d.csv,label=state,subject=driver]")
    assert verdict.passed == ["reading", "seeding", "pickling"]
