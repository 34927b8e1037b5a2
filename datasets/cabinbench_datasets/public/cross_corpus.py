from pathlib import Path

import pandas as pd

from cabinbench import Clips, Dataset, Samples, Sound
from cabinbench_datasets.public.emodb import FOUR, Emodb
from cabinbench_datasets.public.ravdess import Ravdess


class CrossCorpus(Dataset):
    """The speech of ravdess and emodb as two domains, on four emotions.

    `path` is a folder with the subfolders `ravdess` and `emodb`.
    """

    path: Path | None = None

    classes = FOUR
    positive = "angry"
    extractors = {"speech": "speech864"}
    citation = f"Livingstone and Russo, PLoS ONE, 2018. {Emodb.citation}"
    licence = f"ravdess: {Ravdess.licence}; emodb: {Emodb.licence}"
    caveat = "Actors in a studio, not drivers. The corpora differ in language and class shares."

    def files(self) -> list[Path]:
        return list(self._catalogue()["file"])

    def load(self) -> Samples:
        index = self._catalogue()
        return Samples(index, {"speech": Clips([Sound(clip) for clip in index.pop("file")])})

    def _catalogue(self) -> pd.DataFrame:
        ravdess = Ravdess(path=self.path and self.path / "ravdess")
        emodb = Emodb(path=self.path and self.path / "emodb")
        index = pd.DataFrame(
            [{**ravdess.describe(f), "domain": "ravdess", "file": f} for f in ravdess.clips()]
            + [{**emodb.describe(f), "domain": "emodb", "file": f} for f in emodb.files()],
            columns=["sample", "label", "subject", "domain", "file"],
        )
        # Both corpora number their speakers from 1.
        index["subject"] = index["domain"] + "-" + index["subject"]
        return index[index["label"].isin(FOUR)].reset_index(drop=True)
