"""Made-up physiological signals whose events are known, and a preprocessor's notes."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cabinbench import Context, Signal, make
from cabinbench.contracts.report import Report

references = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "benchmarks/sensors_references.py"))
)


def noted(spec, stream):
    """The preprocessor's streams, and its notes as one text."""
    notes = []
    streams = make("preprocessor", spec).transform(stream, Context(report=Report(notes)))
    return streams, "\n".join(notes)


def one(values, rate, start=0.0):
    return Signal.regular(np.asarray(values, float)[:, None], ["s"], rate, start)


def beat_times(seconds, per_minute=70, seed=0):
    count = int(2 * seconds * per_minute / 60)
    sway = 0.05 * np.sin(np.arange(count) * 1.3) + np.random.default_rng(seed).normal(
        0, 0.01, count
    )
    times = np.cumsum(60 / per_minute * (1 + sway))
    return times[times < seconds - 0.8]


def _bumps(beats, seconds, rate, waves, noise, sizes=1.0):
    time = np.arange(round(seconds * rate)) / rate
    values = np.random.default_rng(1).normal(0, noise, len(time))
    for beat, size in zip(beats, np.broadcast_to(sizes, len(beats))):
        near = slice(*np.searchsorted(time, [beat - 1, beat + 1]))
        for delay, height, width in waves:
            values[near] += (
                size * height * np.exp(-(((time[near] - beat - delay) / width) ** 2) / 2)
            )
    return values


def ecg(beats, seconds, rate, noise=0.02, sizes=1.0):
    pqrst = [(-0.17, 0.12, 0.025), (-0.03, -0.1, 0.01), (0, 1, 0.011), (0.03, -0.25, 0.01)]
    return _bumps(beats, seconds, rate, [*pqrst, (0.24, 0.35, 0.045)], noise, sizes)


def ppg(beats, seconds, rate, noise=0.02):
    return _bumps(beats, seconds, rate, [(0, 1, 0.08), (0.27, 0.4, 0.08)], noise)


def eda(onsets, sizes, seconds, rate):
    """Responses that rise for 2 s and then fade, on a level that falls slowly from 5 µS."""
    time = np.arange(round(seconds * rate)) / rate
    since = (time - np.array(onsets, float)[:, None]).clip(0)
    shapes = np.sin(np.pi / 4 * since.clip(max=2)) ** 2 * np.exp(-(since - 2).clip(0) / 4)
    return 5 - 0.002 * time + np.array(sizes) @ shapes


def chest(seconds, rate, per_minute=15, noise=0.02):
    time = np.arange(round(seconds * rate)) / rate
    wave = 40 + 0.01 * time - np.cos(2 * np.pi * per_minute / 60 * time)
    return wave + np.random.default_rng(2).normal(0, noise, len(time))


def gaze(jumps, seconds, rate, noise=0.01):
    """A saccade of 8° and 40 ms starts at each of the times."""
    time = np.arange(round(seconds * rate)) / rate
    progress = ((time - np.array(jumps, float)[:, None]) / 0.04).clip(0, 1)
    x = 8 * (-1.0) ** np.arange(len(jumps)) @ np.sin(np.pi / 2 * progress) ** 2
    values = np.column_stack([x, np.ones(len(x))])
    values += np.random.default_rng(3).normal(0, noise, values.shape)
    return Signal(time, values, ["x", "y"], rate)
