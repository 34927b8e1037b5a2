"""From a waveform to 26 descriptors every 10 ms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import soxr

from .cycles import perturbations
from .formants import formants
from .frames import FLOOR_DB, blocks, energy_and_crossings, frame, power_spectra
from .mfcc import mel_energies, mfcc
from .nonlinear import dynamics
from .pitch import best_path, candidates

# Each descriptor's block, in the order of the tracks.
DESCRIPTORS = {
    **dict.fromkeys(["energy", "zcr", "f0"], "prosody"),
    **dict.fromkeys(["jitter", "shimmer", "f1", "f2", "f3", "b1", "b2", "b3"], "voice_quality"),
    **dict.fromkeys([f"mfcc{number}" for number in range(1, 13)], "spectrum"),
    **dict.fromkeys(["lyapunov", "entropy", "fractal_dimension"], "nonlinear"),
}
COUNTS = ("frames", "voiced_frames", "unvoiced_frames", "silent_frames", "pauses", "voiced_runs")

HOP_SECONDS = 0.010
FRAME_SECONDS = 0.025
FEWEST_FRAMES = 10  # of sound, in a clip that is not missing
PAUSE_FRAMES = 10  # a shorter silence is the closure of a stop consonant
QUIETEST_DB = -80.0  # of full scale; quieter frames are no sound at all
BURST_DB = 10.0  # a click or a slam further above the sustained level does not set the scale


class Tracks(NamedTuple):
    """A clip's frame `COUNTS`, and a row of `tracks` per descriptor with NaN where undefined."""

    counts: np.ndarray
    tracks: np.ndarray
    time: np.ndarray  # the middle of each frame, in seconds into the clip


@dataclass(frozen=True)
class Analysis:
    """The frame-by-frame analysis of a clip, with the settings of `speech864`."""

    rate: int
    pitch_floor: float
    pitch_ceiling: float
    formant_ceiling: float
    silence_db: float

    @property
    def hop(self) -> int:
        """Even, so that frames at half the rate have the same middles."""
        return 2 * round(HOP_SECONDS * self.rate / 2)

    def describe(self, wave: np.ndarray) -> Tracks | None:
        """Analyse float32 samples at `rate` from the first sound to the last; None if silent."""
        if len(wave) < FEWEST_FRAMES * self.hop:
            return None
        wave = wave - wave.mean()
        width = round(FRAME_SECONDS * self.rate)
        frames = frame(wave, width, self.hop)
        energy, crossings = energy_and_crossings(frames)
        sustained = np.sort(energy)[-FEWEST_FRAMES]
        if sustained < QUIETEST_DB:
            return None
        loudest = min(energy.max(), sustained + BURST_DB)
        energy = np.maximum(energy, loudest - FLOOR_DB)
        sounding = energy >= loudest - self.silence_db
        first, last = np.flatnonzero(sounding)[[0, -1]]
        kept = slice(first, last + 1)
        sounding, middles = sounding[kept], np.arange(first, last + 1) * self.hop

        f0, resonances = self._voice(wave, kept, 10 ** ((energy[kept] - loudest) / 20))
        f0[~sounding] = np.nan
        voiced = ~np.isnan(f0)
        resonances[:, ~voiced] = np.nan
        mel = np.vstack([mel_energies(block, self.rate) for block in blocks(frames[kept])])
        # Neighbour searches cost the square of a frame's samples, so they get half the rate.
        coarse = frame(soxr.resample(wave, 2, 1), width // 2, self.hop // 2, len(frames))
        tracks = np.vstack(
            [
                energy[kept],
                crossings[kept] * self.rate,
                f0,
                perturbations(wave, middles, self.rate / f0, self.hop),
                resonances,
                mfcc(mel),
                dynamics(coarse[kept]),
            ]
        )
        return Tracks(_counts(sounding, voiced), tracks, middles / self.rate)

    def _voice(
        self, wave: np.ndarray, kept: slice, level: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """F0 and formants, which share one spectrum of three of the longest periods."""
        width = 2 * round(1.5 * self.rate / self.pitch_floor)
        periods = self.rate / self.pitch_ceiling, self.rate / self.pitch_floor
        peaks, resonances = [], []
        for block in blocks(frame(wave, width, self.hop)[kept]):
            power = power_spectra(block, width + int(periods[1]) + 2)
            peaks.append(candidates(power, width, *periods))
            resonances.append(formants(power, self.rate, self.formant_ceiling))
        return self.rate / best_path(np.concatenate(peaks), level), np.hstack(resonances)


def _counts(sounding: np.ndarray, voiced: np.ndarray) -> np.ndarray:
    gaps = np.diff(np.flatnonzero(sounding)) - 1
    onsets = np.diff(voiced.astype(int), prepend=0) == 1
    marks = (voiced, sounding & ~voiced, ~sounding, gaps >= PAUSE_FRAMES, onsets)
    return np.array([len(voiced), *map(np.count_nonzero, marks)], dtype=float)
