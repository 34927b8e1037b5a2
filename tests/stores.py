"""Synthetic stores, written through `Store` as a run would write them."""

import os
import shutil

import numpy as np
import pyarrow as pa
import pytest

from cabinbench.digests import digest
from cabinbench.store.folder import Store
from cabinbench.store.migration import DEFAULTS

COST = {"stage": "classify", "component": "c", "fit_s": 2.0, "predict_s": 0.1, "peak_mb": 50.0}


def made_from(ingredient):
    return {"ingredients": {ingredient: "old"}}


class Results:
    """One table in a store, to which rows of a chosen skill are added."""

    def __init__(
        self,
        folder,
        subjects=30,
        each=20,
        classes=("calm", "tired", "angry"),
        folds=3,
        ids=("subject", "recording"),
        **record,
    ):
        self.store, self.classes = Store.create(folder), np.array(classes)
        n = subjects * each
        rng = np.random.default_rng(0)
        self.true = rng.integers(len(classes), size=n)
        self.subject = np.arange(n) // each
        self.ease = rng.normal(0, 0.08, subjects)[self.subject]
        self.fold = self.subject * folds // subjects
        self.record = {
            **{"dataset": "drivers", "protocol": "subject", "split_seed": 0, "positive": None},
            **{"folds": [f"fold {i}" for i in range(folds)], "classes": list(classes)},
            **{"ordered": True, "modalities": ["gaze", "vehicle"], "samples": n, "audit": []},
            **{"subjects": subjects if "subject" in ids else None, "leaky": False, "caveat": ""},
            **{"simulated": False, "shuffled": False, "citation": "", "licence": ""},
        } | record
        self.record.setdefault("data", digest(self.record["dataset"]))
        self.id = self.record["id"] = digest(self.record)
        columns = {
            "sample": np.arange(n).astype(str),
            "subject": np.char.add("driver ", self.subject.astype(str)),
            "recording": (np.arange(n) // (each // 2)).astype(str),
            "fold": self.fold,
            "true": self.classes[self.true],
        }
        unknown = {name: pa.nulls(n, pa.string()) for name in {"subject", "recording"} - set(ids)}
        self.samples = pa.table(columns | unknown)
        self.store.add_table(self.record, lambda: self.samples)

    def announce(
        self, seeds=(0,), access="inductive", key="k", error=None, name=None, about=None, **axes
    ):
        """`about` replaces keys of the row's record."""
        table = {name: self.record[name] for name in ("dataset", "protocol")}
        split = {"split_seed": self.record["split_seed"], "folds": len(self.record["folds"])}
        row = {
            "id": digest(table, axes, self.record["shuffled"], self.record["split_seed"])[:10],
            "key": key,
            "table": None if error else self.id,
            "axes": table | DEFAULTS | split | axes,
            "defaults": DEFAULTS,
            "ingredients": {},
            "seeds": list(seeds),
            "access": access,
            "matrix": table | axes,
            "base": ".",
            "provenance": {"python": "3.11"},
        } | ({"error": error} if error else {})
        row |= {"name": name} if name else {}
        return self.store.add_row(row | (about or {}))

    def outdate(self, ingredient):
        """Make the rows stale that were added with `about=made_from(ingredient)`."""
        edited = {"label": f"the code of {ingredient}", "digest": "new", "files": {}}
        self.store.refresh({ingredient: edited})

    def add(self, skill, failing=(), unfinished=(), blanked=(), record=None, **row):
        """A row that knows the label with probability `skill`, and otherwise guesses."""
        stored = self.announce(**row)
        for seed in stored["seeds"]:
            rng = np.random.default_rng([seed, int(stored["id"], 16)])
            p = self._probabilities(skill, rng)
            predictions = pa.table(
                {name: self.samples[name] for name in ("sample", "subject", "fold", "true")}
                | {"seed": np.full(len(p), seed), "predicted": self._labels(p)}
                | dict.fromkeys(("start", "end"), np.full(len(p), np.nan))
                | {f"p_{name}": column for name, column in zip(self.classes, p.T)}
            )
            parts = {"predictions": predictions}
            if blanked:
                without = {m: self._labels(self._probabilities(skill / 2, rng)) for m in blanked}
                parts["blanked"] = pa.table({"sample": self.samples["sample"]} | without)
            for fold in set(self.fold.tolist()) - set(unfinished):
                done = {"status": "ok", "seed": seed, "fold": fold}
                if fold in failing:
                    failure = {"status": "failed", "error": "no memory", "traceback": "line 1"}
                    self.store.add_fold(stored, done | failure)
                else:
                    done |= {"probabilities": True, "costs": [COST, COST]} | (record or {})
                    rows = np.flatnonzero(self.fold == fold)
                    own = {name: part.slice(rows[0], len(rows)) for name, part in parts.items()}
                    self.store.add_fold(stored, done, **own)
        return stored

    def _probabilities(self, skill, rng):
        p = rng.random((len(self.true), len(self.classes)))
        p[np.arange(len(p)), self.true] += rng.random(len(p)) < skill + self.ease
        return p / p.sum(1, keepdims=True)

    def _labels(self, probabilities):
        return pa.array(self.classes).take(probabilities.argmax(1))


def study(rng, subjects, pipelines, classes=3, one_label=False):
    """Sizes and counts of equally good pipelines, on subjects of unequal size and difficulty."""
    sizes = rng.lognormal(4.5, 0.4, subjects).astype(int)
    ease = rng.normal(0.6, 0.8, subjects) + rng.normal(0, 0.4, (pipelines, subjects))
    right, eye = 1 / (1 + np.exp(-ease[..., None, None])), np.eye(classes)
    shares = rng.dirichlet(np.full(classes, 5), subjects)
    true = rng.multinomial(sizes, eye[shares.argmax(1)] if one_label else shares)
    return sizes, rng.multinomial(true, right * eye + (1 - right) * (1 - eye) / (classes - 1))


NAMES = ["<script>alert(1)</script>", "=1+1", "a|b", "50%_&", r"\input{x}$^$#~", "[*x*](y) 驾驶"]


def awkward_store(folder):
    """Awkward names in every place where a user or a plugin can put one."""
    curve = {"x": [1, 2, 3], "lines": {NAMES[4]: [1, None, 2]}, "x_label": NAMES[0], "y_label": ""}
    shown = [
        {"kind": "curve", **curve},
        {"kind": "ranking", "names": NAMES, "values": [3, 2, 1, 0, -1, None]},
        {"kind": "columns", "names": NAMES[:2]},
    ]
    trials = [{"params": {"C": c}, "score": c / 4, "state": "complete"} for c in (2, 1, 3)]
    record = {
        "costs": [COST, COST | {"stage": "search"}],
        "notes": [NAMES[0] + "\x1b[2J\nmore"],
        "exhibits": [{"stage": "s", "component": NAMES[4], "title": NAMES[0]} | e for e in shown],
        "tuning": {"metric": "macro_f1", "inner_folds": 3, "chosen": {"C": 3}, "trials": trials},
    }
    for protocol, lift in ("subject", 0), ("random", 0.4):
        about = {"dataset": NAMES[0], "protocol": protocol, "leaky": lift > 0, "caveat": NAMES[3]}
        results = Results(folder, classes=NAMES[:4], **about)
        for i, name in enumerate(NAMES):
            results.add(lift + 0.6 - i / 10, classifier=name, blanked=NAMES[3:5], record=record)
        results.add(0, classifier="broken", failing=[0])
    return folder


def program(name):
    """The path of a program that the test needs. Only CI insists on it."""
    if not (path := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
    return path
