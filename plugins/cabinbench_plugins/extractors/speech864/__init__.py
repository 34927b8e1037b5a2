"""The 864 speech features of Li, Li, Peng, Yan and Zhang's study of fatigue."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat

from cabinbench import Clips, Context, Extractor, InputError, Table

from .descriptors import COUNTS, DESCRIPTORS, Analysis
from .statistics import STATISTICS, deltas, summarise

ORDERS = ("", "_delta", "_delta2")
# These vary by ratios, so their statistics are of log(offset + value).
LOGGED = {"f0": 0.0, "jitter": 0.001, "shimmer": 0.001, "b1": 0.0, "b2": 0.0, "b3": 0.0}
# Each column's block, in the order of the columns.
COLUMNS = dict.fromkeys(COUNTS, "prosody") | {
    f"{'log_' * (descriptor in LOGGED)}{descriptor}{order}_{statistic}": block
    for descriptor, block in DESCRIPTORS.items()
    for order in ORDERS
    for statistic in STATISTICS
}


class Speech864(Extractor):
    """Prosody, voice quality, spectrum and nonlinear dynamics of an utterance: 864 values.

    Six frame counts, and 11 statistics of 26 descriptors and of their first two differences, as
    in Li et al. Clips are resampled to `rate`. Frames that lie `silence_db` below the loudest are
    silent, and are cut from both ends. A clip with under 0.1 s of sound is a missing modality.
    """

    rate: Annotated[int, Field(ge=8000, le=48_000)] = 16_000
    pitch_floor: Annotated[float, Field(ge=30)] = 65.0
    pitch_ceiling: Annotated[float, Field(le=1000)] = 600.0
    formant_ceiling: Annotated[float, Field(ge=3500)] = 5500.0
    silence_db: PositiveFloat = 25.0

    kinds = ("audio",)

    def transform(self, batch: Clips, context: Context = Context()) -> Table:
        analysis = self.analysis()

        def features(row: int) -> np.ndarray:
            wave = batch.read(row, self.rate)
            found = None if wave is None else analysis.describe(wave)
            if found is None:
                return np.full(len(COLUMNS), np.nan)
            values = np.array(
                [
                    np.log(LOGGED[name] + track) if name in LOGGED else track
                    for name, track in zip(DESCRIPTORS, found.tracks)
                ]
            )
            first = deltas(values)
            tracks = np.stack([values, first, deltas(first)], axis=1)
            return np.append(found.counts, summarise(tracks, analysis.hop / self.rate))

        with ThreadPoolExecutor(context.threads) as pool:
            values = np.reshape(list(pool.map(features, range(len(batch)))), (-1, len(COLUMNS)))
        return Table(values, list(COLUMNS), list(COLUMNS.values()))

    def analysis(self) -> Analysis:
        """The frame-level analysis behind the features, whose tracks can be plotted."""
        if self.pitch_floor >= self.pitch_ceiling:
            raise InputError("speech864 needs a pitch_floor below its pitch_ceiling")
        return Analysis(
            self.rate, self.pitch_floor, self.pitch_ceiling, self.formant_ceiling, self.silence_db
        )
