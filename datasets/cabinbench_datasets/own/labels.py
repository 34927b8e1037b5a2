"""A column as classes: its own words, or ratings put into bins."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from cabinbench import InputError
from cabinbench_datasets.own.numbers import numbers
from cabinbench_datasets.own.sheet import Sheet, folded

Bins = Mapping[str, Sequence[float]]


def read_labels(sheet: Sheet, name: str, bins: Bins | None, levels: Sequence[str]) -> pd.Series:
    """Each row's class, or null. `levels`, if any, are the only classes and fix their spelling."""
    if bins:
        ratings = numbers(sheet, [name])[:, 0]
        labels = np.full(len(sheet), None)
        # A rating on the edge between two bins ends up in the upper one.
        for label in bin_order(bins):
            labels[(bins[label][0] <= ratings) & (ratings <= bins[label][1])] = label
        if between := int((pd.isna(labels) & ~np.isnan(ratings)).sum()):
            sheet.dropped["ratings outside every bin"] += between
        return pd.Series(labels, dtype="str")
    # Zero is a common code for a dead sensor, and a common class.
    codes = [f"{code:g}" for code in sheet.format.missing_codes if code]
    labels = sheet.names(name, [*sheet.format.missing_words, *codes])
    if not levels:
        return labels
    spelling = {folded(str(level)): str(level) for level in levels}
    known = labels.map({label: spelling.get(folded(label)) for label in labels.dropna().unique()})
    wrong = (labels.notna() & known.isna()).to_numpy()
    sheet.refuse(wrong, name, f"is none of the 'levels' {list(levels)}")
    return known.astype("str")


def bin_order(bins: Bins) -> list[str]:
    for label, edges in bins.items():
        pair = isinstance(edges, list | tuple) and len(edges) == 2
        if not (pair and all(isinstance(e, int | float) for e in edges) and edges[0] <= edges[1]):
            raise InputError(f"bin '{label}' must be [lowest, highest], not {edges}")
    order = sorted(bins, key=lambda label: tuple(bins[label]))
    for lower, upper in pairwise(order):
        if bins[lower][1] > bins[upper][0]:
            raise InputError(f"bins '{lower}' and '{upper}' overlap")
    return order
