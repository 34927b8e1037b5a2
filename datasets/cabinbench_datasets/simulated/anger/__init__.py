"""Simulated drivers in the design of the anger study: a face and 25 s of driving per sample."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from cabinbench import Dataset, Frames, Recording, Signal

from . import driving

EMOTIONS = ("angry", "calm", "happy", "sad")
# As in the study, half of all drives are calm.
ROTA = ("calm", "angry", "calm", "happy", "calm", "sad")
WINDOW, WINDOWS = 25.0, 3


class AngerSim(Dataset):
    """Simulated anger: drawn faces and raw vehicle signals, in four emotions.

    Each drive has one emotion, lasts 75 s and has a picture every 25 s. The defaults give the
    study's 6,000 samples: 3,000 calm, and about 1,000 each angry, happy and sad. Drivers differ in
    looks and habits, and in how far an emotion shows in their face and in their driving.
    """

    drivers: PositiveInt = 100
    drives: PositiveInt = 20
    size: Annotated[int, Field(ge=16)] = 112
    seed: NonNegativeInt = 0

    classes = EMOTIONS
    positive = "angry"
    extractors = {"vehicle": "driving_summary+pca", "face": "face_cnn[epochs=10]"}
    window = WINDOW
    simulated = True
    caveat = (
        "The effects of emotion are invented. Scores show that a method runs, not that it works."
    )

    def load(self) -> Iterator[Recording]:
        from .faces import Looks, draw  # OpenCV is slow to import

        for driver in range(self.drivers):
            rng = np.random.default_rng([self.seed, driver])
            first = driver * self.drives
            emotions = [ROTA[(first + drive) % len(ROTA)] for drive in range(self.drives)]
            # How strongly each drive's emotion is felt, and how far this driver lets it show.
            felt = rng.uniform(0.4, 1.0, self.drives)
            in_face, in_driving = rng.uniform(0.5, 1.2, 2)
            vehicle = driving.simulate(emotions, felt * in_driving, WINDOW * WINDOWS, rng)
            looks = Looks.random(rng)
            for drive, emotion in enumerate(emotions):
                shown = felt[drive] * in_face * rng.uniform(0.4, 1.2, WINDOWS)
                pictures = [draw(looks, emotion, strength, self.size, rng) for strength in shown]
                streams: dict[str, Signal | Frames] = {
                    "vehicle": Signal.regular(vehicle[drive], driving.CHANNELS, driving.RATE),
                    "face": Frames(np.arange(WINDOWS) * WINDOW, pictures, 1 / WINDOW),
                }
                yield Recording(f"drive{drive + 1:02}", streams, emotion, f"driver{driver + 1:03}")
