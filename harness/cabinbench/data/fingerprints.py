"""A few numbers for each sample's content, by which the audit finds exact and rounded copies."""

import numpy as np

from cabinbench.data.batch import Batch
from cabinbench.data.events import Events
from cabinbench.data.media import Media
from cabinbench.data.signals import Signals
from cabinbench.data.table import Table
from cabinbench.digests import digest

WIDTH = 16
LARGEST = float(np.finfo(np.float32).max)


def fingerprints(batch: Batch) -> np.ndarray:
    """`WIDTH` numbers for each sample. Rounding the sample moves them as it would move one value.

    They are NaN where the sample is missing or flat: a sensor at rest reads the same for everyone.
    """
    if isinstance(batch, Table):
        found = _of_rows(batch.values)
    elif isinstance(batch, Signals):
        found = _of_windows(batch)
    elif isinstance(batch, Events):
        found = _of_events(batch)
    else:
        assert isinstance(batch, Media)
        found = _of_media(batch)
    prints = np.full((len(batch), WIDTH), np.nan, dtype=np.float32)
    prints[:, : found.shape[1]] = found.clip(-LARGEST, LARGEST)
    return prints


def _of_rows(values: np.ndarray) -> np.ndarray:
    """The values, or in a wide table the mean magnitude of each run of columns."""
    if values.shape[1] > WIDTH:
        runs = np.array_split(values, WIDTH, axis=1)
        values = np.column_stack([np.fmin(np.fmax(abs(run), 0), LARGEST).mean(1) for run in runs])
    return np.where((abs(values) > 0).any(axis=1, keepdims=True), values, np.nan)


def _of_windows(batch: Signals) -> np.ndarray:
    """Points spread over the window, from each channel in turn."""
    if not batch.values.size:
        return np.empty((len(batch), 0))
    turns, width = np.arange(WIDTH), len(batch.channels)
    channels = np.argsort(batch.channels)[turns * max(width, WIDTH) // WIDTH % width]
    places = _spread(batch.lo, batch.hi, WIDTH).clip(0, len(batch.values) - 1)
    points, mirrored = batch.values[places, channels], batch.values[places[:, ::-1], channels]
    varies = ((points < mirrored) | (points > mirrored)).any(axis=1)
    return np.where(varies[:, None], points, np.nan)


def _of_events(batch: Events) -> np.ndarray:
    """The starts and ends of events spread over the window, if it has several."""
    several = np.diff(batch.offsets) > 1
    places = _spread(batch.offsets[:-1][several], batch.offsets[1:][several], WIDTH // 2)
    found = np.full((len(batch), WIDTH), np.nan)
    found[several] = np.hstack([batch.start[places], batch.end[places]])
    return found


def _of_media(batch: Media) -> np.ndarray:
    """The bytes of a digest of the source."""
    files: dict = {}
    digests = "".join(digest(source, files=files)[: 2 * WIDTH] for source in batch.content())
    found = np.frombuffer(bytes.fromhex(digests), dtype=np.uint8).reshape(len(batch), WIDTH)
    return np.where(batch.present[:, None], found, np.nan)


def _spread(lo: np.ndarray, hi: np.ndarray, count: int) -> np.ndarray:
    """`count` evenly spaced places in each range from `lo` up to `hi`."""
    return lo[:, None] + (hi - lo)[:, None] * (2 * np.arange(count) + 1) // (2 * count)
