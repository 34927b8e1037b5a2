"""What the samples and their folds show of a leak, before anything is trained."""

from collections.abc import Iterator

import numpy as np

from cabinbench.contracts.protocols import Split
from cabinbench.data.batch import TICK
from cabinbench.data.outline import Outline
from cabinbench.store.records import Finding

# A few distinct rows that everyone repeats, as in coded answers, are no copies.
MIN_DISTINCT = 0.3


def audit(outline: Outline, splits: list[Split]) -> tuple[bool | None, list[Finding]]:
    """Whether the split is leaky (None if that cannot be verified), and all findings."""
    found = [Finding(check=check, message=text) for check, text in _findings(outline, splits)]
    if any(finding["check"] in ("subjects", "overlap") for finding in found):
        return True, found
    return False if outline.subjects else None, found


def _findings(outline: Outline, splits: list[Split]) -> Iterator[tuple[str, str]]:
    tested = sum(len(split.test) for split in splits)
    ids, what = (
        (outline.subjects, "subject") if outline.subjects else (outline.recordings, "recording")
    )
    if ids:
        both = {
            code for s in splits for code in np.intersect1d(ids.codes[s.train], ids.codes[s.test])
        }
        if both:
            yield (
                "subjects",
                f"{len(both)} of {len(ids.names)} {what}s are on both sides of a split",
            )
    if outline.spans is not None and (count := sum(_overlaps(outline.spans, s) for s in splits)):
        yield "overlap", f"{count:,} of {tested:,} test windows overlap a training window"
    prints = outline.fingerprints
    if MIN_DISTINCT * len(prints) <= len(np.unique(prints)) < len(prints):
        copied = (np.isin(prints[s.test], prints[s.train]) & (prints[s.test] > 0) for s in splits)
        if count := sum(int(each.sum()) for each in copied):
            yield "duplicates", f"{count:,} of {tested:,} test samples have a copy in training"
    if outline.subjects:
        pairs = np.unique(outline.subjects.codes * len(outline.classes) + outline.y)
        if len(pairs) == len(outline.subjects.names) < len(outline):
            yield "subject_decides", "each subject has one label, so the subject alone decides it"
    for side in ("train", "test"):
        counts = [
            np.bincount(outline.y[getattr(s, side)], minlength=len(outline.classes)) for s in splits
        ]
        for name, lacking in zip(outline.classes, (np.array(counts) == 0).sum(axis=0)):
            if lacking:
                where = f"the {'training' if side == 'train' else side} side"
                yield (
                    "missing_class",
                    f"'{name}' is missing from {where} of {lacking} of {len(splits)} folds",
                )


def _overlaps(spans: np.ndarray, split: Split) -> int:
    """Test windows that share time with a training window of their recording."""
    # All recordings on one line of time, far enough apart never to touch.
    origin = np.full(int(spans[:, 0].max()) + 1, np.inf)
    np.fmin.at(origin, recordings := spans[:, 0].astype(int), spans[:, 1])
    times = spans[:, 1:] - origin[recordings, None]
    start, end = (times + recordings[:, None] * (np.nanmax(times) + 1)).T
    train = split.train[np.argsort(start[split.train])]
    reach = np.r_[-np.inf, np.fmax.accumulate(end[train])]
    begun = np.searchsorted(start[train], end[split.test] - TICK)
    return int((reach[begun] > start[split.test] + TICK).sum())
