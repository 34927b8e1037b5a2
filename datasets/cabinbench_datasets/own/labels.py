"""A column as classes: its own words, or ratings put into bins."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from cabinbench import InputError
from cabinbench_datasets.own.format import NO_VALUE, Format
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.sheet import Sheet, folded

Bins = Mapping[str, Sequence[float]]

MOST_LEVELS, MOST_FRACTIONAL_LEVELS = 20, 10
# These mean no value to some programs, and name a class in some studies.
DOUBTFUL = ("na", "n/a", "null")
DOUBTFUL_SHARE, DOUBTFUL_ROWS = 0.25, 3


def read_labels(sheet: Sheet, name: str, bins: Bins | None, levels: Sequence[str]) -> pd.Series:
    """Return each row's class, or null. `levels`, if any, are the only classes, as spelt there."""
    if bins:
        ratings = numbers(sheet, [name])[:, 0]
        labels = np.full(len(sheet), None)
        # A rating on the edge between two bins ends up in the upper one.
        for label in bin_order(bins):
            labels[(bins[label][0] <= ratings) & (ratings <= bins[label][1])] = label
        return pd.Series(labels, dtype="str")
    written = sheet.names(name)
    counts = written.value_counts(sort=False)
    if stopped := {w: w[:-1] for w in counts.index if w.endswith(".") and w[:-1] in counts}:
        written = written.replace(stopped)
    absent = [word for word in counts.index if _means_no_label(word, sheet.format, levels)]
    settled = {folded(str(word)) for word in sheet.format.missing}
    for word in absent:
        frequent = counts[word] >= max(DOUBTFUL_SHARE * len(sheet), DOUBTFUL_ROWS)
        if frequent and not levels and folded(word) in set(DOUBTFUL) - settled:
            raise sheet.error(
                int((written == word).argmax()),
                name,
                f"'{word}' fills {counts[word]:,} of {len(sheet):,} rows; list it in "
                "'not_missing' if it is a class, or in 'missing' if these rows have no label",
            )
    labels = written.mask(written.isin(absent)) if absent else written
    if not levels:
        return labels
    spelling = {folded(str(level)): str(level) for level in levels}
    known = labels.map({label: spelling.get(folded(label)) for label in counts.index})
    wrong = (labels.notna() & known.isna()).to_numpy()
    sheet.refuse(wrong, name, f"is none of the 'levels' {list(levels)}")
    return known.astype("str")


def _means_no_label(word: str, format: Format, levels: Sequence[str]) -> bool:
    if folded(word) in {folded(str(name)) for name in (*format.not_missing, *levels)}:
        return False
    # No program writes a missing value as "Null", but studies give that name to a class.
    usual = NO_VALUE if word != "Null" or levels else ()
    # Zero is a common code for a dead sensor, and a common class.
    listed = [code if isinstance(code, str) else f"{code:g}" for code in format.missing if code]
    return folded(word) in map(folded, [*usual, *listed])


def count_unlabelled(sheet: Sheet, name: str, bins: Bins | None, labels: pd.Series) -> None:
    """Add the rows that `read_labels` left without a label to `sheet.dropped`, by cause."""
    if not (unlabelled := labels.isna().to_numpy()).any():
        return
    sheet = sheet.take(unlabelled)
    if bins:
        rated = ~np.isnan(numbers(replace(sheet, dropped=Counter()), [name])[:, 0])
        sheet = sheet.leave_out(rated, "ratings outside every bin")
    for word, count in sheet.names(name).fillna("").value_counts().items():
        cause = f"'{word}', which means no value" if word else "empty"
        sheet.dropped[f"rows whose label is {cause}"] += int(count)


def refuse_ratings(labels: Collection[str], source: str) -> None:
    """Stop if the distinct labels are numbers, and too many to be classes."""
    values = pd.to_numeric(pd.Series([label.replace(",", ".") for label in labels]), "coerce")
    values = values.dropna()
    if len(values) > (MOST_FRACTIONAL_LEVELS if (values % 1).any() else MOST_LEVELS):
        low, middle, high = values.min(), values.median(), values.max()
        raise InputError(
            f"{source} has {len(values):,} different numbers from {low:g} to {high:g}, which are "
            f"ratings and not classes; group them, as in bins = {{low = [{low:g}, {middle:g}], "
            f"high = [{middle:g}, {high:g}]}}, or list them in 'levels' if each is a class"
        )


def bin_order(bins: Bins) -> list[str]:
    """Check the bins, and return their names from the lowest to the highest."""
    for label, edges in bins.items():
        pair = isinstance(edges, list | tuple) and len(edges) == 2
        if not (pair and all(isinstance(e, int | float) for e in edges) and edges[0] <= edges[1]):
            raise InputError(f"bin '{label}' must be [lowest, highest], not {edges}")
    order = sorted(bins, key=lambda label: tuple(bins[label]))
    for lower, upper in pairwise(order):
        if bins[lower][1] > bins[upper][0]:
            raise InputError(f"bins '{lower}' and '{upper}' overlap")
    return order
