"""Small tables, single-file plugins and stored results, for tests that go through the harness."""

import json
import subprocess
import sys
import textwrap
import time

import numpy as np
import pandas as pd
import psutil

from cabinbench.store.folder import Store


def drivers(path, subjects=6, each=20, classes=3, seed=0):
    """A CSV with two informative modalities, and the dataset that reads it."""
    rng = np.random.default_rng(seed)
    rows = subjects * each
    y = np.arange(rows) % classes
    frame = pd.DataFrame(rng.normal(size=(rows, 4)), columns=["car_a", "car_b", "eye_a", "eye_b"])
    frame[["car_a", "eye_a"]] += y[:, None]
    frame["state"] = [f"c{code}" for code in y]
    frame["driver"] = [f"d{row // each:02}" for row in range(rows)]
    frame.to_csv(path, index=False)
    modalities = {"car": ["car_*"], "eye": ["eye_*"]}
    return table(path, modalities=modalities)


def table(path, **options):
    return {"use": "table", "path": str(path), "label": "state", "subject": "driver", **options}


def plugin(path, body, **kinds):
    """A single-file plugin with each kind's names and classes. Its `log(...)` leaves a trace."""
    hooks = "".join(
        f"\n@cb.hookimpl\ndef register_{kind}s(register):\n"
        + "".join(f"    register({name!r}, {cls})\n" for name, cls in names.items())
        for kind, names in kinds.items()
    )
    head = f"""
        import json, os, time
        import numpy as np
        import cabinbench as cb

        def log(**entry):
            with open({str(path.with_suffix(".log"))!r}, "a") as file:
                file.write(json.dumps(entry, default=lambda array: array.tolist()) + "\\n")
    """
    path.write_text(textwrap.dedent(head) + textwrap.dedent(body) + hooks)
    return path


def drain(plugin_file):
    """What the plugin has logged since the last call."""
    log = plugin_file.with_suffix(".log")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [json.loads(line) for line in lines]


def predictions(out):
    """Every row's predictions, by its id."""
    store = Store(out)
    return {row["id"]: pd.read_parquet(store.predictions(row)) for row in store.rows()}


def same_predictions(first, second):
    first, second = predictions(first), predictions(second)
    assert first.keys() == second.keys()
    for row in first:
        pd.testing.assert_frame_equal(first[row], second[row], check_exact=True)


def folds(out):
    store = Store(out)
    return [fold for row in store.rows() for fold in store.folds(row)]


def cli(*arguments, **options):
    line = [sys.executable, "-m", "cabinbench", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, check=False, **options)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
