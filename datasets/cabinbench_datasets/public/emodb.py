from pathlib import Path
from typing import Literal

import pandas as pd

from cabinbench import Clips, Dataset, Download, Samples, Sound, data_folder
from cabinbench_datasets.public.clips import find_clips

# A file's name holds the initial of the German word.
EMOTIONS = {
    "N": "neutral",
    "F": "happy",
    "T": "sad",
    "W": "angry",
    "L": "boredom",
    "A": "fear",
    "E": "disgust",
}
FOUR: tuple[str, ...] = ("neutral", "happy", "sad", "angry")
CHECKSUM = "md5:9d21362dbc5676ef3ab4745d83ced0db"


class Emodb(Dataset):
    """Acted emotions in the German speech of 10 actors.

    `emotions="all"` adds boredom, fear and disgust to neutral, happy, sad and angry.
    """

    path: Path | None = None
    emotions: Literal["four", "all"] = "four"

    classes = FOUR
    positive = "angry"
    extractors = {"speech": "speech864"}
    citation = "Burkhardt et al., A database of German emotional speech, Interspeech, 2005."
    licence = "CC0 1.0, as republished by audEERING"
    caveat = "Actors in a studio, not drivers."
    downloads = (
        Download("https://zenodo.org/record/7447302/files/emodb.zip", "emodb.zip", CHECKSUM),
    )

    def files(self) -> list[Path]:
        return find_clips(self.path or data_folder("emodb"), r"\d\d[ab]\d\d[NFTWLAE][a-z]", "emodb")

    @staticmethod
    def describe(clip: Path) -> dict[str, str]:
        name = clip.stem
        return {"sample": name, "label": EMOTIONS[name[5]], "subject": name[:2], "text": name[2:5]}

    def load(self) -> Samples:
        self.classes = FOUR if self.emotions == "four" else tuple(EMOTIONS.values())
        found = self.files()
        clips = [clip for clip in found if self.describe(clip)["label"] in self.classes]
        if left_out := len(found) - len(clips):
            self.dropped = {"clips of boredom, fear or disgust": left_out}
        index = pd.DataFrame(map(self.describe, clips))
        return Samples(index, {"speech": Clips([Sound(clip) for clip in clips])})
