"""The audit: what the samples, their folds and their features show of a leak or of bad data."""

from collections.abc import Iterator, Sequence

import numpy as np

from cabinbench.contracts.blocks import Blocks
from cabinbench.contracts.protocols import Split
from cabinbench.data.batch import TICK
from cabinbench.data.outline import Outline
from cabinbench.evaluation.copies import copies
from cabinbench.evaluation.shortcuts import Shortcut, Shortcuts
from cabinbench.store.records import Finding

# Copies are strays, and leave a split honest, if they are one pair, are all the same, or are few
# both in number and as a share of the test samples.
STRAY_COUNT, STRAY_SHARE = 20, 0.005
MAX_OUTLIERS = 5


def audit(outline: Outline, splits: Sequence[Split]) -> tuple[bool | None, list[Finding]]:
    """Whether the split is leaky (None if that cannot be verified), and what the samples show."""
    leaks = list(_shared(outline, splits))
    tested, surveys = sum(len(split.test) for split in splits), outline.surveys.values()
    prints = np.hstack([np.empty((len(outline), 0), "f"), *(s.fingerprints for s in surveys)])
    count, distinct = copies(prints, splits, _groups(outline))
    strays = distinct <= 1 or count <= np.clip(STRAY_SHARE * tested, 2, STRAY_COUNT)
    found = list(leaks)
    if count:
        text = f"{count:,} of {tested:,} test samples have an exact or rounded copy in training"
        found.append(Finding(check="duplicates", message=text))
    found += _uneven(outline, splits)
    found += _sample_shortcuts(outline, splits)
    found += _empty_modalities(outline)
    found += [Finding(check="outlier", message=text) for text in outlier_messages(outline)]
    if leaks or not strays:
        return True, found
    return False if outline.subjects else None, found


def audit_features(outline: Outline, splits: Sequence[Split], blocks: Blocks) -> list[Finding]:
    """The shortcuts among the features of all scored samples."""
    shortcuts, features = Shortcuts(outline.y, splits, _groups(outline)), blocks.matrix
    clock = shortcuts.clock_columns(features, blocks.columns)
    label = shortcuts.label_copies(features, blocks.columns)
    label = label or shortcuts.label_rule(features, blocks.columns)
    found = _shortcut(clock, "a clock alone", ": {}")
    if label and not (found and clock and set(label.columns) <= set(clock.columns)):
        found += _shortcut(label, "a model of {} alone", ", so the label may be in the features")
    return found


def audit_history(outline: Outline, splits: Sequence[Split], history: float) -> list[Finding]:
    """The overlap of the two sides, if reading `history` seconds before each window adds to it."""
    if outline.spans is None or not history:
        return []
    plain, count = (
        sum(_overlaps(outline.spans - [0, seconds, 0], split) for split in splits)
        for seconds in (0, history)
    )
    tested = sum(len(split.test) for split in splits)
    text = f"with {history:g} s of history, {count:,} of {tested:,} test windows overlap training"
    return [Finding(check="overlap", message=text)] if count > plain else []


def outlier_messages(outline: Outline) -> list[str]:
    """A sentence for each of the largest sentinel cells."""
    found = [
        (modality, each) for modality, survey in outline.surveys.items() for each in survey.outliers
    ]
    messages = []
    for modality, cell in sorted(found, key=lambda pair: -abs(pair[1].value))[:MAX_OUTLIERS]:
        where = f"sample '{outline.samples[cell.sample]}'"
        if outline.file_rows is not None:
            where = f"row {outline.file_rows[cell.sample]}"
        column = "channel" if outline.modalities[modality].kind == "signal" else "column"
        column += f" '{cell.column}'" + (f" of {modality}" if len(outline.modalities) > 1 else "")
        more = f" ({cell.cells:,} cells lie that far out)" if cell.cells > 1 else ""
        messages.append(
            f"{where}, {column} holds {cell.value:.10g}{more}, while the rest run from "
            f"{cell.low:.3g} to {cell.high:.3g}; if it means no value, list it in 'missing'"
        )
    if len(found) > MAX_OUTLIERS:
        messages.append(f"{len(found) - MAX_OUTLIERS} more columns have such cells")
    return messages


def _groups(outline: Outline) -> np.ndarray | None:
    ids = outline.subjects or outline.recordings
    return ids.codes if ids else None


def _shared(outline: Outline, splits: Sequence[Split]) -> Iterator[Finding]:
    """Subjects, recordings and stretches of time that are on both sides of a split."""
    if ids := outline.subjects or outline.recordings:
        sides = ((ids.codes[split.train], ids.codes[split.test]) for split in splits)
        if both := {code for train, test in sides for code in np.intersect1d(train, test)}:
            what = "subjects" if outline.subjects else "recordings"
            text = f"{len(both)} of {len(ids.names)} {what} are on both sides of a split"
            yield Finding(check="subjects", message=text)
    if outline.spans is not None and (count := sum(_overlaps(outline.spans, s) for s in splits)):
        tested = sum(len(split.test) for split in splits)
        text = f"{count:,} of {tested:,} test windows overlap a training window"
        yield Finding(check="overlap", message=text)


def _uneven(outline: Outline, splits: Sequence[Split]) -> Iterator[Finding]:
    """Classes that follow the subjects, or that one side of a fold lacks."""
    classes = len(outline.classes)
    if outline.subjects:
        pairs = np.unique(outline.subjects.codes * classes + outline.y)
        if len(pairs) == len(outline.subjects.names) < len(outline):
            text = "each subject has one label, so the subject alone decides it"
            yield Finding(check="subject_decides", message=text)
    for side, rows in ("training", [s.train for s in splits]), ("test", [s.test for s in splits]):
        counts = np.array([np.bincount(outline.y[each], minlength=classes) for each in rows])
        for name, lacking in zip(outline.classes, (counts == 0).sum(axis=0)):
            if lacking:
                text = f"'{name}' is missing from the {side} side of {lacking} of {len(rows)} folds"
                yield Finding(check="missing_class", message=text)


def sample_scores(
    outline: Outline, splits: Sequence[Split]
) -> tuple[Shortcut | None, Shortcut | None]:
    """The scores of the clock alone and of missingness alone, which need no features."""
    shortcuts, clocks = Shortcuts(outline.y, splits, _groups(outline)), {}
    if outline.starts is not None:
        clocks["start"] = outline.starts
        # Recordings that are stamped with the time of day may still follow one script.
        if ids := outline.recordings or outline.subjects:
            first = np.full(len(ids.names), np.nan)
            np.fmin.at(first, ids.codes, outline.starts)
            clocks["elapsed"] = outline.starts - first[ids.codes]
    shares = {
        f"{modality}.{column}" if column else modality: share
        for modality, survey in outline.surveys.items()
        for column, share in survey.missing.items()
    }
    return shortcuts.clock(clocks), shortcuts.missingness(shares)


def _sample_shortcuts(outline: Outline, splits: Sequence[Split]) -> list[Finding]:
    clock, missingness = sample_scores(outline, splits)
    found = _shortcut(clock, "the clock alone", ": a sample's start tells its class")
    return found + _shortcut(missingness, "missingness alone", ": the gaps in {} follow the class")


def _shortcut(shortcut: Shortcut | None, subject: str, ending: str) -> list[Finding]:
    """The finding, if there is one. The columns take the place of `{}` in either text."""
    if not (shortcut and shortcut.well_above_chance):
        return []
    text = f"{subject} scores a macro-F1 of {shortcut.score:.2f} (chance {shortcut.chance:.2f})"
    columns = ", ".join(f"'{name}'" for name in shortcut.columns)
    return [Finding(check="shortcut", message=(text + ending).format(columns))]


def _empty_modalities(outline: Outline) -> Iterator[Finding]:
    for modality, survey in outline.surveys.items():
        if 2 * (empty := int((~survey.present).sum())) > len(outline):
            text = f"the modality '{modality}' is empty in {empty:,} of {len(outline):,} samples"
            yield Finding(check="empty_modality", message=text)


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
