"""The built-in protocols: the ways to hold out subjects, recordings, domains or samples."""

import numpy as np

from cabinbench import (
    Ids,
    InputError,
    NotApplicable,
    Outline,
    Protocol,
    Split,
    deal_groups,
    deal_rows,
    unknown,
)


class BySubject(Protocol):
    """Whole subjects, in groups whose classes are as even as that allows."""

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        subjects = _several(samples.subjects, "subject")
        n = min(folds, len(subjects.names))
        return _numbered(deal_groups(subjects.codes, samples.y, n, seed))


class EachSubject(Protocol):
    """Each subject in turn."""

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        return _each(_several(samples.subjects, "subject"))


class Official(Protocol):
    """Each of the dataset's own folds; if they include `train` and `test`, only `test`."""

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        splits = _each(_several(samples.folds, "fold"))
        if {"train", "test"} <= {split.name.casefold() for split in splits}:
            return [split for split in splits if split.name.casefold() == "test"]
        return splits


class ByRecording(Protocol):
    """Whole recordings of known subjects, for personalised models; leaky by definition."""

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        recordings = _several(samples.recordings, "recording")
        first = np.unique(recordings.codes, return_index=True)[1]
        owners = samples.subjects.codes[first] if samples.subjects else 0
        strata = owners * len(samples.classes) + samples.y[first]
        return _numbered(deal_rows(strata, min(folds, len(first)), seed)[recordings.codes])


class ByDomain(Protocol):
    """Each domain in turn, or from the domains in `source` to those in `target`."""

    source: list[str] | None = None
    target: list[str] | None = None

    names_target = True

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        domains = _several(samples.domains, "domain")
        if not (self.source or self.target):
            return _each(domains)
        source = _among(domains, self.source) if self.source else ~_among(domains, self.target)
        target = _among(domains, self.target) if self.target else ~source
        if (source & target).any():
            raise InputError("a domain cannot be both the source and the target")
        name = ", ".join(np.unique(domains.named(target)))
        return [Split(name, np.flatnonzero(source), np.flatnonzero(target))]


class AtRandom(Protocol):
    """Stratified samples, in folds or as the share `test`; for showing the leak."""

    test: float | None = None

    holds_out_groups = False

    def splits(self, samples: Outline, folds: int, seed: int) -> list[Split]:
        if (share := self.test) is None:
            return _numbered(deal_rows(samples.y, min(folds, len(samples)), seed))
        if not 0 < share < 1:
            raise InputError(f"'test' of random is a share between 0 and 1, not {share:g}")
        # With a fold for every row, its number is its place in a shuffle that is sorted by class.
        place = deal_rows(samples.y, len(samples), seed)
        test = np.floor((place + 1) * share + 1e-9) > np.floor(place * share + 1e-9)
        return [Split.testing("test", test)]


def _several(ids: Ids | None, what: str) -> Ids:
    if ids is None or len(ids.names) < 2:
        raise NotApplicable(
            f"it needs two {what}s or more, and the data has "
            f"{'one' if ids else f'no {what} ids'}; name them, or name another protocol"
        )
    return ids


def _among(domains: Ids, wanted: list[str] | None) -> np.ndarray:
    """Which samples belong to these domains."""
    names = [str(name) for name in wanted or ()]
    if strangers := [name for name in names if name not in domains.names]:
        raise NotApplicable(unknown("domain", strangers[0], domains.names))
    return np.isin(domains.names, names)[domains.codes]


def _numbered(folds: np.ndarray) -> list[Split]:
    return [Split.testing(str(fold), folds == fold) for fold in np.unique(folds)]


def _each(ids: Ids) -> list[Split]:
    order = np.argsort(ids.names)
    return [Split.testing(str(ids.names[code]), ids.codes == code) for code in order]
