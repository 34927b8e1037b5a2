"""Every component and command, through the command line and Python, on a small and a large input.

    python benchmarks/sweep.py [NAME ...]     # kinds, components or `command`; all by default

A component's figure is its own fit and prediction in one fold, as the harness measures them, on
one thread. The two wall times are of the whole run, from a cache that holds only the data. A
component without a recipe below runs at its defaults, so a new one joins the sweep by itself.
Datasets, readers and protocols fit nothing, and `face_track` is timed by face.py.
"""

import contextlib
import io
import os
import shutil
import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

import cabinbench
from cabinbench.authoring.recordings import made_up
from cabinbench.store.folder import Store
from timing import command, timed

SIZES = {"small": 1, "large": 20}
ROWS, COLUMNS = 1000, 60
# For a size n: what each extractor reads, and which modality of it.
SIGNALS = "distraction_sim[drivers={two},seconds=60]"
FACES, VOICES = (
    "anger_sim[drivers={two},drives=4,size=64]",
    "fatigue_sim[source={ten},target={ten}]",
)
EXTRACTORS = {
    "driving_summary": ("anger_sim[drivers={ten},size=16]", "vehicle"),
    "dynamics": (SIGNALS, "vehicle"),
    "eeg_wavelet": ("anger_intensity_sim[drivers={two}]", "eeg"),
    "eye_events": (SIGNALS, "eye"),
    "face_cnn[epochs=5]": (FACES, "face"),
    "image_encoder[size=112]": (FACES, "face"),
    "speech864": (VOICES, "speech"),
    "steering_reversals": (SIGNALS, "vehicle"),
    "whisper": (VOICES, "speech"),
    "window_stats": (SIGNALS, "vehicle"),
}
# For those that read raw sensors: the modality of `study`, and what comes before them.
SENSORS = {
    **dict.fromkeys(("filter", "resample", "rereference", "artefacts"), ("pair", None)),
    **dict.fromkeys(("band_power", "covariance", "cospectra", "minirocket"), ("pair", None)),
    **dict.fromkeys(("drift", "gaze_events", "gaze_spread"), ("pair", None)),
    **dict.fromkeys(("ecg_beats", "ppg_beats", "eda_parts", "breaths"), ("body", None)),
    "heartbeat": ("body", None),
    "hrv": ("body", "ecg_beats"),
    "skin_conductance": ("body", "eda_parts"),
    "breathing": ("body", "breaths"),
    "lane_keeping": ("lane", None),
    "eye_closure": ("lids", None),
}
CHANNELS = {
    "body": ["x"],
    "pair": ["x", "y"],
    "lane": ["lane_offset", "steering"],
    "lids": ["left_eye", "right_eye", "mouth"],
}
RECIPES = {
    "filter": {"preprocess": "filter[low=1]"},
    "resample": {"preprocess": "resample[rate=32]"},
    **{name: {"selector": f"mi[k=20]+{name}"} for name in ("sbs", "sffs", "sfs")},
    "argmax": {"fusion": "late"},
    "baseline": {"dataset": "sim1", "protocol": "subject", "folds": 2},
    "cnn1d": {"dataset": SIGNALS, "protocol": "subject", "folds": 2},
}


def table(folder: Path, size: int) -> str:
    """Forty drivers with offsets of their own, two modalities, four classes and a few gaps."""
    rows, rng = ROWS * size, np.random.default_rng(size)
    X, y = make_classification(rows, COLUMNS, n_informative=15, n_classes=4, random_state=size)
    drivers = np.arange(rows) * 40 // rows
    X += rng.normal(0, 0.5, (40, COLUMNS))[drivers]
    X[rng.random(X.shape) < 0.01] = np.nan
    frame = pd.DataFrame(X, columns=[f"{('car', 'eye')[n % 2]}{n}" for n in range(COLUMNS)])
    ids = {"state": y, "driver": drivers, "side": np.where(drivers < 32, "train", "test")}
    frame.assign(**ids).to_parquet(path := folder / f"{size}.parquet")
    modalities = '{car=["car*"],eye=["eye*"]}'
    return f"table[path={path},label=state,subject=driver,fold=side,modalities={modalities}]"


def study(folder: Path, size: int) -> str:
    """Two ten-minute recordings at 128 Hz for each of 1 + `size` drivers."""
    signal, random = next(made_up("signal", 600)), np.random.default_rng(size)
    assert isinstance(signal, cabinbench.Signal)
    names = list(dict.fromkeys(name for channels in CHANNELS.values() for name in channels))
    for driver, state in product(range(1 + size), ("rest", "task")):
        values = signal.values[:, np.arange(len(names)) % 2]
        frame = pd.DataFrame(random.normal(values, 0.01), columns=names)
        frame.to_parquet(folder / f"{driver}-{state}.parquet")
    files = f'files = "{{subject}}-{{label}}.parquet"\nrate = {signal.rate}'
    parts = [f"[modalities.{name}]\n{files}\nchannels = {own}" for name, own in CHANNELS.items()]
    (path := folder / "study.toml").write_text("\n".join(["window = 30\nstep = 10", *parts]))
    return f"recordings[path={path}]"


def matrices(dataset: str, sensors: str, size: int) -> Iterator[tuple[str, str, dict[str, Any]]]:
    recipes = {text.partition("[")[0]: (text, *read) for text, read in EXTRACTORS.items()}
    for about in cabinbench.components():
        kind, name = about["kind"], about["name"]
        if kind in ("dataset", "reader", "protocol") or name == "face_track":
            continue
        keys = {"dataset": dataset, "protocol": "official", "classifier": "majority"}
        keys["preprocess" if kind == "preprocessor" else kind] = name
        if kind == "recipe":
            del keys["classifier"]
        if name in SENSORS:
            modality, before = SENSORS[name]
            keys |= {"dataset": sensors, "modalities": modality, "protocol": "subject", "folds": 2}
            keys |= {"preprocess": before} if before else {}
        if name in recipes:
            text, source, modality = recipes[name]
            keys |= {kind: text, "dataset": source, "modalities": modality}
            keys["protocol"] = "random[test=0.2]"
        keys |= RECIPES.get(name, {})
        if keys["dataset"] not in (dataset, sensors):
            keys["dataset"] = keys["dataset"].format(two=2 * size, ten=10 * size)
        yield kind, name, keys | {"threads": 1, "jobs": 1}


def flags(keys: dict[str, Any]) -> list[str]:
    return [f"--{key}={value}" for key, value in keys.items()]


def component(name: str, keys: dict[str, Any], folder: Path) -> str:
    cache, used = folder / "cache", folder / "used"
    os.environ["CABINBENCH_CACHE"] = str(cache)
    cabinbench.dry_run(**keys)
    times = []
    for through in ("cli", "python"):
        os.environ["CABINBENCH_CACHE"] = str(shutil.copytree(cache, used))
        out = used / "out"
        if through == "cli":
            times.append(command("run", *flags(keys), "--out", out, cache=used)[0])
        else:
            times.append(timed(lambda: cabinbench.run(out=out, **keys))[0])  # noqa: B023
        store = Store(out)
        stages = store.folds(store.rows()[0])[0]["costs"]
        shutil.rmtree(used)
    counted = (s for s in stages if "recipe" in keys or s["component"] == name)
    own = sum(s["fit_s"] + s["predict_s"] for s in counted)
    return f"{own:.3f} | {times[0]:.1f} | {times[1]:.1f}"


def commands(dataset: str, folder: Path) -> dict[str, str]:
    cache, out, model = folder / "cache", folder / "out", folder / "row.model"
    os.environ["CABINBENCH_CACHE"] = str(cache)
    keys = {"dataset": dataset, "protocol": "subject"}
    row = cabinbench.run(**keys, out=out).iloc[0]["id"]
    data, sheet = dataset.split("=")[1].split(",")[0], folder / "sheet.csv"
    twins: dict[str, tuple[list[Any], Any]] = {
        "list": ([], cabinbench.components),
        "inspect": ([dataset], lambda: cabinbench.inspect(dataset)),
        "features": ([dataset, "--output", sheet], lambda: cabinbench.features(dataset, sheet)),
        "run --dry-run": (flags(keys), lambda: cabinbench.dry_run(**keys)),
        "run": ([*flags(keys), "--out", out], lambda: cabinbench.run(**keys, out=out)),
        "leaderboard": ([out], lambda: cabinbench.render(out)),
        "leaderboard --format html": ([out], lambda: cabinbench.render(out, format="html")),
        "leaderboard --format pdf": (
            [out, "--output", folder / "figures"],
            lambda: cabinbench.figures(out, output=folder / "figures", format="pdf"),
        ),
        "export": (
            [out, "--row", row, "--output", model],
            lambda: cabinbench.export(out, row, model),
        ),
        "predict": ([model, data], lambda: cabinbench.predict(model, data)),
        "inspect MODEL": ([model], lambda: cabinbench.inspect(model)),
        "check": (["forest"], lambda: cabinbench.check("forest")),
        "cache": ([], cabinbench.cache_usage),
    }
    found = {}
    for name, (arguments, twin) in twins.items():
        cli = command(*name.removesuffix(" MODEL").split(), *arguments, cache=cache, repeats=2)[0]
        found[name] = f" | {cli:.2f} | {timed(twin, 2)[0]:.2f}"
    return found


def main(wanted: set[str]) -> None:
    heads = (f"{size}: {figure}" for size in SIZES for figure in ("own", "CLI", "Python"))
    print(f"| | {' | '.join(heads)} |\n| --- |{' ---: |' * 3 * len(SIZES)}", flush=True)
    with TemporaryDirectory() as name, contextlib.redirect_stderr(io.StringIO()):
        folders = {size: Path(name) / str(size) for size in SIZES.values()}
        for folder in folders.values():
            folder.mkdir()
        tables = {size: table(folder, size) for size, folder in folders.items()}
        listed = (matrices(tables[n], study(folder, n), n) for n, folder in folders.items())
        for cases in zip(*listed):
            kind, name, _ = cases[0]
            if not wanted or wanted & {kind, name}:
                cells = [component(name, keys, f) for (*_, keys), f in zip(cases, folders.values())]
                print(f"| {kind} `{name}` | {' | '.join(cells)} |", flush=True)
        if not wanted or "command" in wanted:
            timings = [commands(tables[size], folder) for size, folder in folders.items()]
            for name in timings[0]:
                print(f"| `{name}` | {' | '.join(each[name] for each in timings)} |", flush=True)


if __name__ == "__main__":
    main(set(sys.argv[1:]))
