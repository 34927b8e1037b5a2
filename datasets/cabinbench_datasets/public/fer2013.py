"""Facial expressions from the web, as folders of pictures or as the challenge's one table."""

from pathlib import Path

import numpy as np
import pandas as pd

from cabinbench import Dataset, Images, InputError, Samples, data_folder

CLASSES = ("angry", "happy", "neutral", "sad")
# The table numbers the expressions in this order.
EXPRESSIONS = ("angry", "disgust", "fear", "happy", "sad", "surprise", "neutral")
FOLDS = ("train", "test")
SIZE = 48


class Fer2013(Dataset):
    """Facial expression in 48 × 48 grey pictures: angry, happy, neutral or sad.

    `path` holds `train/CLASS/*.jpg` and `test/CLASS/*.jpg`, or the challenge's `fer2013.csv`,
    whose public and private test sets together are the test fold. There are no subject ids,
    so use the protocol `official`.
    """

    path: Path | None = None

    classes = CLASSES
    positive = "angry"
    extractors = {"face": "face_cnn"}
    citation = "ICML 2013 facial expression recognition challenge, on Kaggle"
    licence = "none stated"
    caveat = (
        "Pictures of people who are not driving. One person may be in both folds. The project's "
        "published scores are of a subset of 6,000 pictures that is not public, so nobody else "
        "can reproduce them."
    )

    def files(self) -> list[Path]:
        folder = self.path or data_folder("fer2013")
        if (table := folder / "fer2013.csv").is_file():
            return [table]
        pictures = {
            fold: [path for name in CLASSES for path in sorted(folder.glob(f"{fold}/{name}/*.jpg"))]
            for fold in FOLDS
        }
        for fold, paths in pictures.items():
            if not paths:
                raise InputError(
                    f"{folder} holds neither fer2013.csv nor {fold}/CLASS/*.jpg. "
                    "FER2013 has no open download: get it from Kaggle and unpack it there"
                )
        return pictures["train"] + pictures["test"]

    def load(self) -> Samples:
        files = self.files()
        return _from_table(files[0]) if files[0].suffix == ".csv" else _from_folders(files)


def _from_folders(files: list[Path]) -> Samples:
    index = pd.DataFrame([path.parts[-3:] for path in files], columns=["fold", "label", "sample"])
    index["sample"] = index["fold"] + "/" + index["label"] + "/" + index["sample"]
    return Samples(index, {"face": Images([path.read_bytes() for path in files])})


def _from_table(path: Path) -> Samples:
    try:
        table = pd.read_csv(path, usecols=["emotion", "pixels", "Usage"])
        table["label"] = table["emotion"].map(dict(enumerate(EXPRESSIONS)))
        table = table[table["label"].isin(CLASSES)]
        faces = [np.array(row.split(), np.uint8).reshape(SIZE, SIZE) for row in table["pixels"]]
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is not the FER2013 table: {error}") from None
    fold = np.where(table["Usage"] == "Training", "train", "test")
    index = pd.DataFrame({"sample": table.index.astype(str), "label": table["label"], "fold": fold})
    return Samples(index.reset_index(drop=True), {"face": Images(faces)})
