from typing import Annotated

import numpy as np
from pydantic import Field

from cabinbench import Events, Extractor, InputError, Table

STATS = ("count", "mean_duration", "median_duration", "total_duration")


class EyeEvents(Extractor):
    """Count, and mean, median and total duration, of each type of event, such as blinks.

    As Zhou, Fu and Liu use for fixations, saccades and blinks. An event counts in every window
    that it reaches into, for the time it spends there. Without events all four are 0. `types`
    defaults to those in the data.

    A tracked eye is always in some event. So with `coverage`, a window whose events fill less than
    that share of it is missing: the tracker was lost.
    """

    types: tuple[str, ...] | None = None
    coverage: Annotated[float, Field(ge=0, le=1)] = 0.0

    kinds = ("events",)
    state_version = 2

    @classmethod
    def upgrade_state(cls, saved: dict[str, object], version: int) -> dict[str, object]:
        return saved | {"coverage": 0.0}

    def transform(self, batch: Events) -> Table:
        known = list(batch.types)
        types = known if self.types is None else list(dict.fromkeys(self.types))
        if absent := [name for name in types if name not in known]:
            raise InputError(f"no event is of type '{absent[0]}'; there are: {', '.join(known)}")
        rows, durations = batch.rows, batch.end - batch.start
        values = np.zeros((len(batch), len(types), len(STATS)))
        for place, name in enumerate(types):
            own = batch.codes == known.index(name)
            values[:, place] = _summary(rows[own], durations[own], len(batch))
        filled = np.bincount(rows, durations, minlength=len(batch))
        values[filled < self.coverage * batch.duration] = np.nan
        columns = [f"{name}_{stat}" for name in types for stat in STATS]
        return Table(values.reshape(len(batch), len(columns)), columns)


def _summary(rows: np.ndarray, durations: np.ndarray, windows: int) -> np.ndarray:
    count = np.bincount(rows, minlength=windows)
    total = np.bincount(rows, durations, minlength=windows)
    ranked, some = durations[np.lexsort((durations, rows))], count > 0
    first, size = (count.cumsum() - count)[some], count[some]
    median = np.zeros(windows)
    median[some] = (ranked[first + (size - 1) // 2] + ranked[first + size // 2]) / 2
    return np.column_stack([count, total / np.maximum(count, 1), median, total])
