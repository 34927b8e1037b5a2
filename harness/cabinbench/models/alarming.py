"""Raising a saved model's alarm, in whole recordings and as windows come in."""

import numpy as np
import pandas as pd

from cabinbench.models.manifest import SavedAlarm
from cabinbench.store.alarms import AlarmRule, first_decisions


class AlarmKeeper:
    """Adds the column `alarm` to labelled windows, which may come a few at a time."""

    def __init__(self, saved: SavedAlarm, step: float) -> None:
        self._rule = AlarmRule(saved.on, saved.off, saved.hold)
        self._column, self._step = f"p_{saved.positive}", step
        # The recording, time, probability and state of the decisions that the next may depend on.
        self._kept = [np.empty(0, dtype=kind) for kind in (int, float, float, bool)]

    def add(self, windows: pd.DataFrame, recordings: np.ndarray) -> pd.DataFrame:
        """The windows come in order of time within each of their numbered `recordings`."""
        *before, known = self._kept
        new = recordings, windows["end"].to_numpy(), windows[self._column].to_numpy()
        recording, time, p = map(np.concatenate, zip(before, new))
        states = self._rule.states(time, p, first_decisions(recording, time, self._step), known)
        count = int(self._rule.hold / self._step) + 2
        self._kept = [each[-count:] for each in (recording, time, p, states)]
        return windows.assign(alarm=states[len(known) :])
