"""Where the eyes have been within a window."""

import numpy as np
from pydantic import PositiveFloat
from scipy.special import entr

from cabinbench import Extractor, Signals, Table
from cabinbench_plugins.extractors.channels import single

COLUMNS = (
    "x_std",
    "y_std",
    "dispersion",
    "entropy",
    "transition_entropy",
    "road_centre",
    "missing",
)


class GazeSpread(Extractor):
    """The dispersion and entropy of gaze, and the share of it that rests on the road's centre.

    `x` and `y` name channels in degrees. The entropies, in bits, are of the time spent in squares
    `cell` degrees wide, and of the moves between them. The road's centre is a circle of `radius`
    degrees (Victor et al. 2005) around `centre`, or else around the window's median direction.
    """

    x: str = "x"
    y: str = "y"
    cell: PositiveFloat = 5.0
    radius: PositiveFloat = 8.0
    centre: tuple[float, float] | None = None

    kinds = ("signal",)
    example_channels = ("x", "y")

    def transform(self, batch: Signals) -> Table:
        gaze = batch.values[:, single(batch, self.x)] + 1j * batch.values[:, single(batch, self.y)]
        values = np.full((len(batch), len(COLUMNS)), np.nan)
        for row, lo, hi, expected in zip(values, batch.lo, batch.hi, batch.duration * batch.rate):
            seen = gaze[lo:hi][np.isfinite(gaze[lo:hi])]
            row[-1] = 1 - len(seen) / max(hi - lo, int(expected + 1e-3), 1)
            if len(seen) > 1:
                row[:-1] = self._measures(seen)
        return Table(values, COLUMNS)

    def _measures(self, gaze: np.ndarray) -> tuple[float, ...]:
        """Directions are complex numbers, x + iy."""
        usual = complex(np.median(gaze.real), np.median(gaze.imag))
        centre = usual if self.centre is None else complex(*self.centre)
        # One square is centred on the road, so that a steady gaze does not straddle four.
        _, cells = np.unique(np.round((gaze - centre) / self.cell), return_inverse=True)
        moves = np.flatnonzero(np.diff(cells))
        origins, pairs = cells[moves], cells[moves] * len(cells) + cells[moves + 1]
        spreads = gaze.real.std(ddof=1), gaze.imag.std(ddof=1)
        on_road = np.mean(np.abs(gaze - centre) <= self.radius)
        return *spreads, np.hypot(*spreads), _bits(cells), _bits(pairs) - _bits(origins), on_road


def _bits(codes: np.ndarray) -> float:
    counts = np.unique(codes, return_counts=True)[1]
    return float(entr(counts / max(len(codes), 1)).sum() / np.log(2))
