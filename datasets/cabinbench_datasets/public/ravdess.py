from pathlib import Path

import pandas as pd

from cabinbench import Clips, Dataset, Download, InputError, Samples, Sound, Table, data_folder
from cabinbench_datasets.public.clips import find_clips

EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
# The actors of each fold in Luna-Jiménez et al. (2022).
FOLDS = (
    (2, 5, 14, 15, 16),
    (3, 6, 7, 13, 18),
    (10, 11, 12, 19, 20),
    (8, 17, 21, 23, 24),
    (1, 4, 9, 22),
)
FACES = "df_average_AUs_total.csv"


class Ravdess(Dataset):
    """Eight acted emotions in the voice and face of 24 actors.

    The face is each clip's 35 mean action units. Without their table there is only speech.
    """

    path: Path | None = None

    classes = EMOTIONS
    positive = "angry"
    extractors = {"speech": "speech864"}
    citation = (
        "Livingstone and Russo, PLoS ONE, 2018. Action units and folds: "
        "Luna-Jiménez et al., Applied Sciences 12(1):327, 2022."
    )
    licence = "CC BY-NC-SA 4.0"
    caveat = "Actors in a studio, not drivers."
    downloads = (
        Download(
            "https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip",
            "Audio_Speech_Actors_01-24.zip",
            "md5:bc696df654c87fed845eb13823edef8a",
        ),
        Download(
            "https://raw.githubusercontent.com/cristinalunaj/MMEmotionRecognition/"
            "aeb78449206ec2742d2cd886052322295c6c1321/"
            f"data/trainingData/avg_MLP80_AUs/data_AUs_avg/{FACES}",
            FACES,
            "sha256:c24faeb4069a8b5c4aad3a674763c98a76ffa2ac3457e0d4fd5bce2ffaef8d96",
        ),
    )

    @property
    def folder(self) -> Path:
        return self.path or data_folder("ravdess")

    def clips(self) -> list[Path]:
        stem = r"03-01-0[1-8]-0[12]-0[12]-0[12]-(0[1-9]|1\d|2[0-4])"
        return find_clips(self.folder, stem, "ravdess")

    def files(self) -> list[Path]:
        return [*self.clips(), *self.folder.glob(FACES)]

    @staticmethod
    def describe(clip: Path) -> dict[str, str | int]:
        emotion, intensity, statement, repetition, actor = map(int, clip.stem.split("-")[2:])
        return {
            "sample": clip.stem,
            "label": EMOTIONS[emotion - 1],
            "subject": f"{actor:02}",
            "fold": next(str(fold) for fold, actors in enumerate(FOLDS) if actor in actors),
            "sex": "male" if actor % 2 else "female",
            "intensity": "normal" if intensity == 1 else "strong",
            "statement": statement,
            "repetition": repetition,
        }

    def load(self) -> Samples:
        clips = self.clips()
        index = pd.DataFrame(map(self.describe, clips))
        speech = Clips([Sound(clip) for clip in clips])
        if not (self.folder / FACES).exists():
            return Samples(index, {"speech": speech})
        return Samples(index, {"speech": speech, "face": _faces(self.folder / FACES, clips)})


def _faces(path: Path, clips: list[Path]) -> Table:
    try:
        units = pd.read_csv(path, sep=";", index_col="name").filter(regex=r"^AU\d\d_[rc]$")
        # The table names the video of each take, which starts with 01 where the audio has 03.
        values = units.reindex([f"01{clip.stem[2:]}" for clip in clips]).to_numpy(float)
    except ValueError as error:
        raise InputError(f"{path} is not the table of action units: {error}") from None
    return Table(values, list(units.columns))
