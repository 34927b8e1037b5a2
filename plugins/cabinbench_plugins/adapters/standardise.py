"""Adapters that put each domain or each driver on a scale of its own."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, Self

import numpy as np

from cabinbench import Adapter, Context, InputError, unknown
from cabinbench_plugins.domains import target_of

Method = Literal["zscore", "centre"]


@dataclass(frozen=True, eq=False)
class Scales:
    """A centre and a spread per column for each of the sorted `groups`."""

    groups: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(
        cls, X: np.ndarray, owners: np.ndarray, method: Method, like: Self | None = None
    ) -> Self:
        """Measure each group's rows; `owners` gives each row's group.

        A group with no value or no spread in a column gets the average over all groups, or over
        those of `like`.
        """
        groups = np.unique(owners)
        centres, spreads = np.stack([_moments(X[owners == group]) for group in groups], axis=1)
        spreads[(spreads <= 1e-9 * np.abs(centres)) | (method == "centre")] = np.nan
        usual = (like.centres, like.spreads) if like else (centres, spreads)
        return cls(groups, _filled(centres, usual[0], 0.0), _filled(spreads, usual[1], 1.0))

    def apply(self, X: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """Standardise rows. Those of an unknown group get the average centre and spread."""
        known = np.isin(owners, self.groups)
        rows = np.where(known, np.searchsorted(self.groups, owners), -1)
        centres, spreads = (np.vstack([v, v.mean(axis=0)]) for v in (self.centres, self.spreads))
        return (X - centres[rows]) / spreads[rows]


def _mean(X: np.ndarray) -> np.ndarray:
    """`np.nanmean` of each column, without its warning for an empty one."""
    with np.errstate(invalid="ignore"):
        return np.nansum(X, axis=0) / (~np.isnan(X)).sum(axis=0)


def _moments(X: np.ndarray) -> np.ndarray:
    centre = _mean(X)
    return np.array([centre, np.sqrt(_mean((X - centre) ** 2))])


def _filled(values: np.ndarray, usual: np.ndarray, last_resort: float) -> np.ndarray:
    return np.where(np.isnan(values), np.nan_to_num(_mean(usual), nan=last_resort), values)


def _subjects(ids: np.ndarray | None, adapter: str) -> np.ndarray:
    if ids is None:
        raise InputError(f"{adapter} needs subject ids, and this data has none")
    return ids


class PerDomain(Adapter):
    """Standardise each domain on its own rows.

    Without domain ids, the training side and the test side are the two domains. Rows that come
    later from no known domain are taken to be like the target.
    """

    method: Method = "zscore"

    accepts_missing = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        self.fit_transform(X, y, context)
        return self

    def fit_transform(
        self, X: np.ndarray, y: np.ndarray, context: Context = Context()
    ) -> np.ndarray:
        target = target_of(X, context)
        if context.domains is None or target.domains is None:
            domains = np.repeat([0, 1], [len(X), len(target.X)])
        else:
            domains = np.concatenate([context.domains, target.domains])
        self.scales_ = Scales.of(np.vstack([X, target.X]), domains, self.method)
        ids, sizes = np.unique(domains[len(X) :] if len(target.X) else domains, return_counts=True)
        self.target_domain_ = int(ids[sizes.argmax()])
        return self.scales_.apply(X, domains[: len(X)])

    def transform(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        domains = np.full(len(X), self.target_domain_)
        if context.domains is not None:
            known = np.isin(context.domains, self.scales_.groups)
            domains[known] = context.domains[known]
        return self.scales_.apply(X, domains)


class PerDriver(Adapter):
    """The base of adapters with a scale per driver. An exported model needs calibration rows."""

    method: Method = "zscore"

    accepts_missing = True

    def calibrate(self, X: np.ndarray, context: Context) -> None:
        """Replace the training drivers' scales by those of the drivers in these rows."""
        subjects = _subjects(context.subjects, "calibration")
        self.scales_: Scales = Scales.of(X, subjects, self.method, like=self.scales_)


class PerSubject(PerDriver):
    """Standardise each driver on all of that driver's rows, labelled or not.

    It assumes that drivers pass through a similar mix of states: centring a driver who was
    recorded in one state alone erases that state. `baseline` makes no such assumption.
    """

    needs_varied_subjects = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        target = target_of(X, context)
        subjects = [
            _subjects(side.subjects, "standardising each driver") for side in (context, target)
        ]
        if any(len(np.unique(y[subjects[0] == driver])) == 1 for driver in np.unique(subjects[0])):
            context.report.note(
                "some drivers were recorded in one state only, and per_subject erases that state"
            )
        self.scales_ = Scales.of(np.vstack([X, target.X]), np.concatenate(subjects), self.method)
        return self

    def transform(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        if context.subjects is None or not np.isin(context.subjects, self.scales_.groups).all():
            raise InputError(
                "the adapter has not seen this driver: give calibration recordings that cover"
                " the driver's states"
            )
        return self.scales_.apply(X, context.subjects)


class Baseline(PerDriver):
    """Normalise each driver on a calibration recording, such as a drive at rest.

    `recording` is its name, or a pattern such as `*rest*`; the default takes every calibration
    recording. Only the centre moves by default, since signals vary too little at rest to
    give a unit; `method=zscore` divides by that spread as well.
    """

    recording: str = "*"
    method: Method = "centre"

    calibrated = True

    def fit(self, X: np.ndarray, y: np.ndarray, context: Context = Context()) -> Self:
        calibration = context.calibration
        if calibration is None or calibration.recordings is None or not len(calibration.X):
            raise InputError("baseline needs calibration recordings, which have no label")
        names = np.asarray(calibration.recordings, dtype=str)
        offered = np.unique(names).tolist()
        rest = np.isin(names, [name for name in offered if fnmatchcase(name, self.recording)])
        if not rest.any():
            raise InputError(unknown("calibration recording", self.recording, offered))
        subjects = _subjects(calibration.subjects, "baseline")
        self.scales_ = Scales.of(calibration.X[rest], subjects[rest], self.method)
        return self

    def transform(self, X: np.ndarray, context: Context = Context()) -> np.ndarray:
        subjects = _subjects(context.subjects, "baseline")
        if not np.isin(subjects, self.scales_.groups).all():
            context.report.note("drivers without that calibration recording got the average one")
        return self.scales_.apply(X, subjects)
