"""Cleaning EEG: a new reference, and artefacts marked as missing."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from cabinbench import Context, InputError, Preprocessor, Signal
from cabinbench_plugins.extractors.channels import Patterns, matching
from cabinbench_plugins.preprocessors.stretches import reach, stretches, with_dropped_points

MICROVOLTS = {"uV": 1.0, "mV": 1e3, "V": 1e6}
SPAN = 0.5  # seconds over which a range is taken


class Rereference(Preprocessor):
    """Subtracts the mean of the channels that `to` names from every channel.

    By default that is the common average, of the channels that have a value at that moment. Where
    a named channel is missing, so is everything.
    """

    to: Patterns | None = None

    memory = lookahead = 0.0

    def transform(self, stream: Signal) -> dict[str, Signal]:
        if len(stream.channels) < 2:
            raise InputError("rereference needs two channels or more")
        reference = stream.values[:, matching(stream, self.to)]
        seen = np.isfinite(reference)
        count = seen.sum(axis=1)
        enough = count >= (2 if self.to is None else seen.shape[1])
        mean = np.where(seen, reference, 0).sum(axis=1) / np.where(enough, count, np.nan)
        return {"signal": replace(stream, values=stream.values - mean[:, None])}


class Artefacts(Preprocessor):
    """Marks blinks, movement and dead electrodes in filtered EEG as missing, channel by channel.

    A point is dropped if the half second around it spans more than `limit` or less than `flat`
    microvolts. `unit` is the signal's.
    """

    limit: PositiveFloat = 150.0
    flat: NonNegativeFloat = 0.5
    unit: Literal["uV", "mV", "V"] = "uV"

    memory = lookahead = reach(SPAN / 2)

    def transform(self, stream: Signal, context: Context = Context()) -> dict[str, Signal]:
        if self.flat >= self.limit:
            raise InputError("artefacts: flat must be below limit")
        signal, dropped = with_dropped_points(stream)
        ranges = np.full(signal.values.shape, np.nan, order="F")
        size = 2 * max(int(SPAN * signal.rate / 2), 1) + 1
        for channel in range(len(signal.channels)):
            for points, values, _ in stretches(signal, channel):
                top, bottom = maximum_filter1d(values, size), minimum_filter1d(values, size)
                ranges[points, channel] = (top - bottom) * MICROVOLTS[self.unit]
        ranges = np.delete(ranges, dropped, axis=0) if len(dropped) else ranges
        clean = (ranges >= self.flat) & (ranges <= self.limit)
        if 10 * clean.sum() < clean.size:
            self._check_unit(ranges)
        if not clean.all():
            context.report.note(
                f"artefacts: {1 - clean.mean():.1%} of {len(clean) / stream.rate:,.0f} s "
                "of EEG are missing"
            )
        return {"signal": replace(stream, values=np.where(clean, stream.values, np.nan))}

    def _check_unit(self, ranges: np.ndarray) -> None:
        """EEG in volts or millivolts looks flat, but unlike a dead electrode it keeps moving."""
        seen = ranges[np.isfinite(ranges)]
        if seen.size and np.mean((seen > 1e-7) & (seen < self.flat)) > 0.9:
            usual = np.median(seen) / MICROVOLTS[self.unit]
            raise InputError(
                f"artefacts: the EEG spans about {usual:.2g} in half a second, too little to be in "
                f"{self.unit}; give its unit, as in artefacts[unit={'V' if usual < 1e-3 else 'mV'}]"
            )
