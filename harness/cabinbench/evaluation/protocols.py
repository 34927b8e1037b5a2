"""Who is held out: the protocols, each a function from an outline to its folds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cabinbench.contracts.dealing import deal_groups, deal_rows
from cabinbench.data.outline import Ids, Outline
from cabinbench.errors import InputError, NotApplicable, unknown


@dataclass(frozen=True, eq=False)
class Split:
    name: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Protocol:
    name: str
    params: Mapping[str, Any]
    folds: int
    seed: int

    def splits(self, outline: Outline) -> list[Split]:
        """The test rows come shuffled, since their order gives labels away."""
        splits = PROTOCOLS[self.name](self, outline)
        if not all(len(split.train) and len(split.test) for split in splits):
            raise NotApplicable(f"'{self.name}' leaves a fold without training or test samples")
        return [Split(s.name, s.train, shuffled(s.test, self.seed)) for s in splits]


def shuffled(rows: np.ndarray, seed: int) -> np.ndarray:
    return np.random.RandomState(seed).permutation(rows)


def _subject(protocol: Protocol, outline: Outline) -> list[Split]:
    subjects = _several(outline.subjects, "subject", protocol)
    n = min(protocol.folds, len(subjects.names))
    return _numbered(deal_groups(subjects.codes, outline.y, n, protocol.seed))


def _loso(protocol: Protocol, outline: Outline) -> list[Split]:
    return _each(_several(outline.subjects, "subject", protocol))


def _official(protocol: Protocol, outline: Outline) -> list[Split]:
    splits = _each(_several(outline.folds, "fold", protocol))
    if {"train", "test"} <= {split.name.casefold() for split in splits}:
        return [split for split in splits if split.name.casefold() == "test"]
    return splits


def _recording(protocol: Protocol, outline: Outline) -> list[Split]:
    """Each subject's recordings are spread over the folds, so that the subject is known."""
    recordings = _several(outline.recordings, "recording", protocol)
    first = np.unique(recordings.codes, return_index=True)[1]
    owners = outline.subjects.codes[first] if outline.subjects else 0
    strata = owners * len(outline.classes) + outline.y[first]
    n = min(protocol.folds, len(first))
    return _numbered(deal_rows(strata, n, protocol.seed)[recordings.codes])


def _domain(protocol: Protocol, outline: Outline) -> list[Split]:
    domains = _several(outline.domains, "domain", protocol)
    if not protocol.params:
        return _each(domains)
    sides = {}
    for side, value in protocol.params.items():
        names = [str(name) for name in (value if isinstance(value, list) else [value])]
        for name in set(names) - set(domains.names):
            raise NotApplicable(unknown("domain", name, domains.names))
        sides[side] = np.isin(domains.names, names)[domains.codes]
    source = sides["source"] if "source" in sides else ~sides["target"]
    target = sides.get("target", ~source)
    if (source & target).any():
        raise InputError("a domain cannot be both the source and the target")
    name = ", ".join(np.unique(domains.named(target)))
    return [Split(name, np.flatnonzero(source), np.flatnonzero(target))]


def _random(protocol: Protocol, outline: Outline) -> list[Split]:
    if "test" not in protocol.params:
        return _numbered(deal_rows(outline.y, min(protocol.folds, len(outline)), protocol.seed))
    share = protocol.params["test"]
    if not isinstance(share, float) or not 0 < share < 1:
        raise InputError(f"'test' of random is a share between 0 and 1, not {share}")
    # With a fold for every row, its number is its place in a shuffle that is sorted by class.
    place = deal_rows(outline.y, len(outline), protocol.seed)
    test = np.floor((place + 1) * share + 1e-9) > np.floor(place * share + 1e-9)
    return [Split("test", np.flatnonzero(~test), np.flatnonzero(test))]


def _several(ids: Ids | None, what: str, protocol: Protocol) -> Ids:
    if ids is None or len(ids.names) < 2:
        raise NotApplicable(
            f"the protocol '{protocol.name}' needs two {what}s or more, and the data has "
            f"{'one' if ids else f'no {what} ids'}; name them, or name another protocol"
        )
    return ids


def _split(name: str, test: np.ndarray) -> Split:
    return Split(name, np.flatnonzero(~test), np.flatnonzero(test))


def _numbered(folds: np.ndarray) -> list[Split]:
    return [_split(str(fold), folds == fold) for fold in np.unique(folds)]


def _each(ids: Ids) -> list[Split]:
    return [_split(str(ids.names[code]), ids.codes == code) for code in np.argsort(ids.names)]


PROTOCOLS: dict[str, Callable[[Protocol, Outline], list[Split]]] = {
    "subject": _subject,
    "loso": _loso,
    "official": _official,
    "recording": _recording,
    "domain": _domain,
    "random": _random,
}
PARAMETERS = {"domain": ("source", "target"), "random": ("test",)}
