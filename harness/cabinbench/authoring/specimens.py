"""Small made-up inputs of every kind, in which the classes are easy to tell apart."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.data.audio import Clips, Sound
from cabinbench.data.batch import Batch
from cabinbench.data.events import EventLog, Events
from cabinbench.data.images import Images
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.table import Table

CLASSES = ("calm", "angry", "tired")
# The classes first appear out of order, which shows up code that relies on that.
Y = np.tile([2, 0, 1], 40)
SUBJECTS = np.arange(len(Y)) // 15
TRAIN, TEST = np.arange(90), np.arange(90, 120)
CHANNELS = ("speed", "steering", "throttle", "brake", "acceleration")
RATE, SECONDS = 128, 2


def specimen(form: str, gaps: bool, channels: Sequence[str] = CHANNELS) -> Any:
    """Inputs of a kind of modality, or "blocks" or "samples". With `gaps`, parts are missing."""
    if form == "samples":
        return {
            name: specimen("signal", gaps and name == "gaze", channels)
            for name in ("vehicle", "gaze")
        }
    random = np.random.default_rng(0)
    absent = (np.arange(len(Y)) % 7 == 3) & gaps
    if form not in ("blocks", "table"):
        return _batch(form, absent, channels, random)
    values = random.normal(size=(len(Y), 8))
    values[:, [0, 1, 5]] += 5 * np.eye(3)[Y]
    if gaps:
        values[absent, 4:] = values[::11, 0] = values[:, 3] = np.nan
    blocks = Blocks.of(vehicle=values[:, :4], gaze=values[:, 4:])
    return blocks if form == "blocks" else Table(values, blocks.columns)


def _batch(
    kind: str, absent: np.ndarray, channels: Sequence[str], random: np.random.Generator
) -> Batch:
    made = [None if gone else _one(kind, label, channels, random) for label, gone in zip(Y, absent)]
    if kind in ("audio", "image"):
        return Clips(made) if kind == "audio" else Images(made)
    pieces = [(stream, np.zeros(1), np.full(1, float(SECONDS))) for stream in made]
    if kind == "events":
        return Events.cut(pieces, ["blink", "fixation", "saccade"])
    signals = Signals.cut(pieces, channels)
    dropped = (random.random(signals.values.shape) < 0.02) & absent.any()
    return replace(signals, values=np.where(dropped, np.nan, signals.values))


def _one(kind: str, label: int, channels: Sequence[str], random: np.random.Generator) -> Any:
    if kind == "signal":
        values = random.normal(2 * label, 1 + label, size=(RATE * SECONDS, len(channels)))
        return Signal.regular(values, channels, RATE)
    if kind == "events":
        start = np.sort(random.uniform(0, SECONDS, 6))
        return EventLog(
            start, start + 0.05 * (1 + label), np.tile(["blink", "fixation", "saccade"], 2)
        )
    if kind == "audio":
        tone = np.sin(2 * np.pi * 110 * (1 + label) * np.arange(8000) / 16000)
        return Sound(0.3 * tone + 0.01 * random.normal(size=8000), 16000)
    return random.integers(0, 80 * (1 + label), size=(24, 24), dtype=np.uint8)
