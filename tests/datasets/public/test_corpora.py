import numpy as np
import pandas as pd
import pytest
import soundfile

from cabinbench import InputError
from cabinbench_datasets.public.cross_corpus import CrossCorpus
from cabinbench_datasets.public.emodb import Emodb
from cabinbench_datasets.public.ravdess import FACES, Ravdess
from cabinbench_datasets.simulated.fatigue import FatigueSim
from cabinbench_plugins.extractors.speech864 import Speech864


@pytest.fixture
def root(tmp_path):
    """A few files laid out as the publishers' archives unpack, among some that are no samples."""
    names = [
        "ravdess/Actor_03/03-01-05-02-01-02-03.wav",
        "ravdess/again/Actor_03/03-01-05-02-01-02-03.wav",
        "ravdess/Actor_03/03-02-05-02-01-02-03.wav",  # a song
        "ravdess/Actor_22/03-01-02-01-02-01-22.wav",
        "ravdess/Actor_22/._03-01-03-01-02-01-22.wav",
        "emodb/emodb/wav/03a01Wa.wav",
        "emodb/emodb/wav/16b10Lb.wav",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(tmp_path / name, np.zeros(480), 48_000)
    return tmp_path


def test_ravdess_reads_names_and_joins_faces_by_name(root):
    dataset = Ravdess(path=root / "ravdess")
    assert list(dataset.load().modalities) == ["speech"]
    rows = ["AU01_r;AU45_c;speech;name", "9;9;0;01-01-01-01-01-01-01", "2;1;0;01-01-05-02-01-02-03"]
    (root / "ravdess" / FACES).write_text("\n".join(rows))
    samples = dataset.load()
    described = samples.index[["label", "subject", "fold", "intensity"]].to_numpy().tolist()
    assert described == [["calm", "22", "4", "normal"], ["angry", "03", "1", "strong"]]
    np.testing.assert_array_equal(samples.modalities["face"].values, [[np.nan, np.nan], [2, 1]])
    assert len(dataset.files()) == 3


def test_a_wrong_table_of_faces_is_named(root):
    (root / "ravdess" / FACES).write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="not the table of action units"):
        Ravdess(path=root / "ravdess").load()


def test_emodb_counts_what_it_leaves_out(root):
    four, every = Emodb(path=root / "emodb"), Emodb(path=root / "emodb", emotions="all")
    assert four.load().index[["label", "subject"]].to_numpy().tolist() == [["angry", "03"]]
    assert sum(four.dropped.values()) == 1
    assert every.load().index["label"].tolist() == ["angry", "boredom"]
    assert len(every.classes) == 7


def test_cross_corpus_keeps_speakers_of_one_number_apart(root):
    samples = CrossCorpus(path=root).load()
    assert samples.index["subject"].tolist() == ["ravdess-03", "emodb-03"]
    assert samples.index["domain"].tolist() == ["ravdess", "emodb"]
    assert [rate for _, rate in samples.modalities["speech"]] == [48_000, 48_000]


@pytest.mark.parametrize("corpus", [Ravdess, Emodb, CrossCorpus])
def test_an_empty_folder_says_how_to_get_the_data(tmp_path, corpus):
    with pytest.raises(InputError, match=r"cabinbench fetch (ravdess|emodb)"):
        corpus(path=tmp_path).files()


def test_fatigue_sim_is_seeded_and_has_the_studys_shares():
    one, same, other = (FatigueSim(source=40, target=50, seed=seed).load() for seed in (0, 0, 1))
    tired = one.index[one.index["label"] == "fatigued"]
    assert tired["domain"].value_counts().to_dict() == {"source": 7, "target": 9}
    assert one.index.groupby("subject")["domain"].nunique().max() == 1
    first = [samples.modalities["speech"][0][0] for samples in (one, same, other)]
    assert np.array_equal(first[0], first[1])
    assert not np.array_equal(first[0], first[2])


@pytest.mark.parametrize(("effect", "shift"), [(3, 0), (0, 3)])
def test_fatigue_sim_plants_only_what_is_asked(effect, shift):
    samples = FatigueSim(source=40, target=40, speakers=40, effect=effect, shift=shift).load()
    table = Speech864().transform(samples.modalities["speech"])
    values = pd.DataFrame(table.values, columns=table.columns)

    def gap(name, side):
        return abs(values[name][side].mean() - values[name][~side].mean()) / values[name].std()

    assert (gap("log_shimmer_median", samples.index["label"] == "fatigued") > 1) == bool(effect)
    assert (gap("mfcc1_mean", samples.index["domain"] == "target") > 1) == bool(shift)


@pytest.mark.parametrize("bad", [{"source": 3}, {"speakers": 0}, {"effect": -1}, {"shift": 9}])
def test_fatigue_sim_refuses_bad_parameters(bad):
    with pytest.raises(InputError, match=f"'{next(iter(bad))}' of FatigueSim must"):
        FatigueSim(**bad).load()
