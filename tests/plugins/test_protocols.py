"""The built-in protocols, against what each promises."""

import numpy as np
import pandas as pd
from hypothesis import given, strategies as st

from cabinbench import Dataset, Samples, Table, make
from cabinbench.evaluation.loaded import Loaded
from cabinbench.evaluation.protocols import make_splits

SEEDS = st.integers(0, 2**16)


class Given(Dataset):
    content: object

    def load(self):
        return self.content


def splits_of(text, outline, folds, seed):
    return make_splits(text, make("protocol", text), outline, folds, seed)


def people(seed, subjects=12):
    rng = np.random.default_rng(seed)
    subject = np.r_[np.arange(subjects).repeat(3), rng.integers(subjects, size=200)]
    recording = np.arange(len(subject)) % 3
    index = pd.DataFrame({"subject": subject, "recording": recording, "domain": subject % 2})
    index = index.assign(label=rng.permutation(len(index)) % 3, fold=subject % 4)
    table = Table(rng.normal(size=(len(index), 1)), ["x"])
    return Loaded(Given(content=Samples(index, {"m": table})), {}).outline


@given(SEEDS, st.integers(2, 20), st.sampled_from(["subject", "loso", "official", "domain"]))
def test_each_sample_is_tested_once_and_no_subject_is_on_both_sides(seed, folds, name):
    outline = people(seed)
    splits = splits_of(name, outline, folds, seed)
    assert len(splits) == {"subject": min(folds, 12), "loso": 12, "official": 4, "domain": 2}[name]
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(outline)))
    for split in splits:
        assert len(split.train) + len(split.test) == len(outline)
        assert not set(outline.subjects.named(split.train)) & set(
            outline.subjects.named(split.test)
        )


@given(SEEDS)
def test_the_recording_protocol_holds_out_recordings_of_known_subjects(seed):
    outline = people(seed)
    for split in splits_of("recording", outline, 3, seed):
        assert not set(outline.recordings.codes[split.train]) & set(
            outline.recordings.codes[split.test]
        )
        assert set(outline.subjects.codes[split.test]) <= set(outline.subjects.codes[split.train])


@given(SEEDS, st.floats(0.1, 0.9))
def test_a_random_share_is_stratified(seed, share):
    outline = people(seed)
    (split,) = splits_of(f"random[test={share}]", outline, 5, seed)
    assert (abs(np.bincount(outline.y[split.test]) - share * np.bincount(outline.y)) < 1.001).all()


def test_the_split_seed_matters():
    outline = people(0, subjects=40)
    folds = [splits_of("subject", outline, 5, seed) for seed in (0, 1)]
    first, second = ({frozenset(split.test) for split in splits} for splits in folds)
    assert not first & second
