"""Recall against the time since a label began."""

import numpy as np

from cabinbench.reporting.statistics.tables import BoardRow, BoardTable

BINS = 12
FEWEST = 20  # windows behind a point


def recall_since_onset(row: BoardRow, table: BoardTable) -> dict[str, list[tuple[float, float]]]:
    """For each class, points of the seconds from a stretch's start to a window's end, and recall.

    A stretch is taken to be a run of touching or overlapping windows of one recording and class.
    """
    stored, true, recordings = table.predictions(row), table.labels.true, table.labels.recordings()
    if None in recordings:
        return {}
    start, end = stored.numbers(row.record["seeds"][0], ["start", "end"]).T
    if np.isnan(start).any():
        return {}
    right = np.mean([p.argmax(axis=1) == true for p in stored.probabilities()], axis=0)
    order = np.lexsort((start, recordings))
    start, end, true, recordings, right = (x[order] for x in (start, end, true, recordings, right))
    goes_on = (recordings[1:] == recordings[:-1]) & (true[1:] == true[:-1])
    goes_on &= start[1:] <= end[:-1] + 1e-6
    firsts = np.maximum.accumulate(np.where(np.r_[False, goes_on], 0, np.arange(len(true))))
    since, lines = end - start[firsts], {}
    for number, name in enumerate(table.record["classes"]):
        if (own := true == number).sum() >= FEWEST:
            seconds = since[own].round(3)
            edges = np.quantile(seconds, np.linspace(0, 1, min(BINS, len(seconds) // FEWEST) + 1))
            _, bins, sizes = np.unique(edges[1:-1].searchsorted(seconds), False, True, True)
            x, y = (np.bincount(bins, values) / sizes for values in (seconds, right[own]))
            lines[name] = list(zip(x.tolist(), y.tolist()))
    return {name: points for name, points in lines.items() if len(points) > 1}
