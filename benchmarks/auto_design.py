"""How `auto` fares when its design is picked on other datasets than the one that is scored.

Each design is the recipe with one choice changed. For each task, the design with the best mean on
the other tasks is scored on it. Needs CABINBENCH_DATA.
"""

from tempfile import TemporaryDirectory

import pandas as pd

import cabinbench
from auto import TASKS

DESIGNS = {
    "auto": {},
    "few members": {"recipe": "auto[effort=fast]"},
    "lda alone": {"classifier": "lda"},
    "boosting alone": {"classifier": "boosting[n_estimators=100,learning_rate=0.1,num_leaves=8]"},
    "few members on dynamics alone": {"recipe": "auto[effort=fast]", "extractor": "dynamics"},
}


def scores(task: str) -> pd.Series:
    dataset, protocol = TASKS[task]
    pipelines = [{"name": name, "recipe": "auto"} | keys for name, keys in DESIGNS.items()]
    if task == "road":  # a table, which has no signal for `dynamics`
        pipelines[-1]["extractor"] = "identity"
    with TemporaryDirectory() as out:
        board = cabinbench.run(dataset=dataset, protocol=protocol, pipeline=pipelines, out=out)
    return board.set_index("name")["macro_f1"].reindex(list(DESIGNS))


if __name__ == "__main__":
    table = pd.DataFrame({task: scores(task) for task in TASKS})
    print(table.round(3).to_string(), end="\n\n")
    for task in table:
        picked = table.drop(columns=task).mean(axis=1).idxmax()
        print(f"{task}: the others pick '{picked}', which scores {table.loc[picked, task]:.3f}")
