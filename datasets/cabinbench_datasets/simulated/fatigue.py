"""Synthesised radio phrases, spoken fresh or tired, through two different channels.

A source-filter voice: glottal pulses and breath noise pass through four formant resonators. The
sizes of all effects are inventions that follow the usual directions; none is fitted to a score.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveInt

from cabinbench import Clips, Dataset, Samples, Sound

RATE = 22_050
VOWELS = {  # formants in Hz, for a long vocal tract
    "a": (720, 1150, 2450, 3450),
    "e": (500, 1800, 2500, 3500),
    "i": (300, 2200, 2900, 3600),
    "o": (480, 870, 2450, 3350),
    "u": (330, 850, 2300, 3300),
}
NEUTRAL_VOWEL = (500, 1500, 2500, 3500)
BANDWIDTHS = (70, 90, 130, 180)
PHRASES = ("ae io", "oa eiu", "ia ou ae", "uei ao ia")  # a letter is a syllable
FATIGUED_SHARE = {"source": 167 / 960, "target": 804 / 4467}  # as in Li et al.


class FatigueSim(Dataset):
    """Simulated fatigue in speech, in a source and a shifted target domain.

    Each domain has its own `speakers`. `effect` scales what fatigue does to a voice, and `shift`
    how far the target's channel and manner of speaking lie from the source's; 0 removes either.
    """

    source: Annotated[int, Field(ge=10)] = 240
    target: Annotated[int, Field(ge=10)] = 480
    speakers: PositiveInt = 12
    effect: Annotated[float, Field(ge=0, le=3)] = 1.0
    shift: Annotated[float, Field(ge=0, le=3)] = 1.0
    seed: NonNegativeInt = 0

    classes = ("normal", "fatigued")
    positive = "fatigued"
    extractors = {"speech": "speech864"}
    simulated = True
    caveat = "Synthesised vowels: scores say nothing about real fatigue."

    def load(self) -> Samples:
        rows, sounds = [], []
        for domain, size, shift in (
            ("source", self.source, 0.0),
            ("target", self.target, self.shift),
        ):
            rng = np.random.default_rng([self.seed, domain == "target"])
            voices = [Voice.draw(rng) for _ in range(self.speakers)]
            fatigued = rng.permutation(size) < round(FATIGUED_SHARE[domain] * size)
            for number, tired in enumerate(fatigued.tolist()):
                speaker, phrase = number % self.speakers, int(rng.integers(len(PHRASES)))
                fatigue = self.effect * tired + rng.normal(0, 0.25)
                speech = voices[speaker].say(PHRASES[phrase], fatigue, 1 + 0.15 * shift, rng)
                sounds.append(Sound(_transmit(speech, shift, rng), RATE))
                rows.append((self.classes[tired], f"{domain}-{speaker:02}", domain, phrase + 1))
        index = pd.DataFrame(rows, columns=["label", "subject", "domain", "phrase"])
        return Samples(index, {"speech": Clips(sounds)})


@dataclass(frozen=True)
class Voice:
    pitch: float  # Hz
    tract: float  # multiplies the formants
    pace: float  # syllables a second
    roughness: float  # multiplies jitter, shimmer and breath

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Voice:
        pitch, tract = ((120, 1.0), (205, 1.15))[rng.integers(2)]
        return cls(*(np.array([pitch, tract, 5.0, 1.0]) * rng.lognormal(0, [0.1, 0.04, 0.1, 0.2])))

    def say(
        self, phrase: str, fatigue: float, haste: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Fatigue slows, lowers, flattens, roughens and softens a voice, and blurs its vowels."""
        pace = self.pace * haste * np.exp(rng.normal(-0.12 * fatigue, 0.06))
        pitch = self.pitch * np.exp(rng.normal(-0.07 * fatigue, 0.04))
        parts = []
        for letter in f" {phrase} ":
            size = int(RATE / pace * rng.lognormal(0, 0.12))
            if letter == " ":
                parts.append(np.zeros(int(0.7 * size * np.exp(0.3 * fatigue))))
                continue
            melody = pitch * np.exp(rng.normal(0, 0.08 * np.exp(-0.4 * fatigue), 2))
            blur = 0.1 + 0.12 * fatigue
            formants = (1 - blur) * np.array(VOWELS[letter]) + blur * np.array(NEUTRAL_VOWEL)
            source = _glottis(size, melody, self.roughness * np.exp(0.45 * fatigue), rng)
            vowel = _tract(source, formants * self.tract, 0.9 + 0.02 * fatigue)
            consonant = np.diff(rng.normal(0, 0.08, size // 5))
            parts += [consonant, vowel / vowel.std() * np.sqrt(np.hanning(size))]
        return np.concatenate(parts) * 0.05 * np.exp(rng.normal(-0.2 * fatigue, 0.2))


def _glottis(
    size: int, melody: np.ndarray, roughness: float, rng: np.random.Generator
) -> np.ndarray:
    """Pulses that glide between two pitches, each split over the samples on either side of it."""
    count = int(size * melody.mean() / RATE)
    glide = np.linspace(melody[0], melody[1], count)
    periods = RATE / glide * rng.lognormal(0, 0.008 * roughness, count)
    times, heights = periods.cumsum() - periods[0], rng.lognormal(0, 0.04 * roughness, count)
    whole, part = times.astype(int), times % 1
    pulses = np.bincount(
        np.append(whole, whole + 1), np.append(heights * (1 - part), heights * part), size
    )[:size]
    return pulses - pulses.mean() + rng.normal(0, 0.008 * roughness, size)


def _tract(source: np.ndarray, formants: np.ndarray, dullness: float) -> np.ndarray:
    """Filter by the vocal tract: a real pole for the slope, and a pair of poles per formant."""
    from scipy.signal import lfilter

    poles = np.exp((2j * formants - BANDWIDTHS) * np.pi / RATE)
    return lfilter([1.0], np.poly([min(dullness, 0.99), *poles, *poles.conj()]), source)


def _transmit(speech: np.ndarray, shift: float, rng: np.random.Generator) -> np.ndarray:
    """Pass speech through a 16-bit channel. `shift` thins, amplifies, saturates and adds noise."""
    speech = speech - 0.3 * shift * np.append(0, speech[:-1])
    noise = rng.normal(0, 0.0004 * 2.5**shift, len(speech))
    return np.round(32_767 * np.tanh(speech * (1 + shift) + noise)).astype(np.int16)
