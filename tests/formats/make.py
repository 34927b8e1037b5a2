"""Writes the fixture of a new format: `python make.py`, in an empty folder with a neutral path."""

import shutil
import sys
from pathlib import Path

import cabinbench

SCORES = ["classifier", "status", "leaky", "macro_f1", "accuracy", "log_loss", "without_eye"]
DATASET = "table[label=state,modalities={car=[car_*],eye=[eye_*]},path=drivers.csv,subject=driver]"
# Between them: a selector, a torch net, helper classes, compiled trees and a foreign estimator.
PIPELINES = [
    {"classifier": "choose[knn,lssvm]"},
    {
        "name": "kept",
        "selector": "mi[k=3]",
        "fusion": "stacking[folds=2,estimators=[forest[n_estimators=3],logistic,tree]]",
        "classifier": "mlp[layers=1,units=4,epochs=60,learning_rate=0.05]",
    },
]

shutil.copy(Path(__file__).parent / "format-1" / "drivers.csv", ".")
cabinbench.run({"dataset": DATASET, "pipeline": PIPELINES}, folds=2, out="store", jobs=0)
board = cabinbench.leaderboard("store", metrics=["log_loss", "robustness", "cost"])
board[["id", *SCORES]].to_json("scores.json", orient="records", double_precision=15, indent=1)
model = cabinbench.export("store", "kept", "drivers.model")
model.predict("drivers.csv").to_csv("labels.csv", index=False)

# A store names the source files that made it; the fixture must not depend on where those lie.
Path("store/.lock").unlink(missing_ok=True)
for record in Path("store").rglob("*.json"):
    text = record.read_text().replace(str(Path(__file__).parents[2]), "/srv/cabinbench")
    record.write_text(text.replace(sys.prefix, "/srv/venv").replace(sys.base_prefix, "/srv/python"))
