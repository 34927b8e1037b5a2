"""A table of a million rows: the dataset `table` against pandas' reader, which has one thread."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from joblib import cpu_count

from cabinbench_datasets.own.table import TableDataset
from timing import compare, timed


def main(rows: int) -> None:
    random = np.random.default_rng(0)
    values = random.normal(0, 30, (rows, 20)).round(4)
    values[random.random(values.shape) < 0.01] = np.nan
    frame = pd.DataFrame(values).add_prefix("x")
    frame["driver"] = np.char.mod("P%03d", np.arange(rows) % 200)
    frame["state"] = random.choice(["alert", "drowsy"], rows)
    with tempfile.TemporaryDirectory() as folder:
        plain, german = Path(folder, "plain.csv"), Path(folder, "german.csv")
        options = pyarrow.csv.WriteOptions(quoting_style="none")
        pyarrow.csv.write_csv(pa.Table.from_pandas(frame), plain, options)
        german.write_bytes(plain.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        for name, path, dialect in [
            ("commas", plain, {}),
            ("semicolons and decimal commas", german, {"sep": ";", "decimal": ","}),
        ]:
            theirs, _ = timed(partial(pd.read_csv, path, **dialect), 3)
            for threads in (1, cpu_count()):
                pa.set_cpu_count(threads)
                dataset = TableDataset(path=path, label="state", subject="driver")
                ours, samples = timed(dataset.load, 3)
                exact = np.array_equal(samples.modalities["features"].values, values, True)
                quality = f"{ours / theirs:.2f} of its time; values exact: {exact}"
                work = f"{rows:,} rows × 22, {name}, {threads} thread(s)"
                compare(work, ours, "pandas.read_csv", theirs, quality)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
