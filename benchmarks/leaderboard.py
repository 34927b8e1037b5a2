"""The table and the report of a store of 1,000 rows by 13,000 samples.

The peer is the usual script: pandas reads each row's predictions and scikit-learn scores them.
It computes the three scores alone, with no interval and no test.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from timing import command, compare, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from stores import Results

PEER_ROWS = 50  # its time is linear in the rows, and is scaled up


def write_store(folder: Path) -> None:
    classes, modalities = ("calm", "cognitive", "emotional", "texting"), ("gaze", "vehicle", "body")
    results = Results(folder, subjects=65, each=200, classes=classes, folds=5)
    columns = [f"column_{i}" for i in range(100)]
    steps = list(range(100))
    exhibits = [
        {"kind": "columns", "names": columns[:30]},
        {"kind": "ranking", "names": columns, "values": steps},
        {"kind": "curve", "x": steps, "lines": {"loss": steps}, "x_label": "x", "y_label": "y"},
    ]
    record = {"exhibits": [{"stage": "s", "component": "c", "title": "t"} | e for e in exhibits]}
    for i in range(1000):
        axes = {"selector": f"mi[k={i // 20}]", "classifier": f"knn[k={i % 20}]"}
        results.add(0.3 + i / 5000, blanked=modalities, record=record, **axes)


def usual_script(paths: list[str]) -> list[tuple[float, ...]]:
    scores = []
    for path in paths:
        stored = pd.read_parquet(path, columns=["true", "predicted"])
        codes, _ = pd.concat([stored["true"], stored["predicted"]]).factorize()
        pair = codes.reshape(2, -1)  # scikit-learn is far slower on strings
        f1s = (f1_score(*pair, average=average) for average in ("macro", "weighted"))
        scores.append((*f1s, accuracy_score(*pair)))
    return scores


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        store, cache = Path(scratch, "store"), Path(scratch, "cache")
        write_store(store)
        table_s, _ = command("leaderboard", store, cache=cache, repeats=2)
        report_s, page = command("leaderboard", store, "--format", "html", cache=cache)
        _, text = command("leaderboard", store, "--format", "json", cache=cache)
        rows = json.loads(text)[:PEER_ROWS]
        peer_s, scores = timed(lambda: usual_script([row["predictions"] for row in rows]))
    error = max(abs(row["macro_f1"] - theirs[0]) for row, theirs in zip(rows, scores))
    peer = f"pandas and scikit-learn, scores alone ({PEER_ROWS} rows, scaled)"
    quality = f"Macro-F1 differs by at most {error:.0e}."
    compare("table with intervals and tests", table_s, peer, peer_s * 1000 / PEER_ROWS, quality)
    print(f"report: {report_s:.3g} s, {len(page) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
