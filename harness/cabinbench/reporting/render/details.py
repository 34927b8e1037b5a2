"""What the HTML report knows of each row: its values for filters and plots, and its dialog."""

import json
import re
import shlex

from cabinbench.reporting import columns
from cabinbench.reporting.render.exhibits import exhibits
from cabinbench.reporting.statistics.tables import BoardRow, BoardTable, grouped

Facts = list[tuple[str, str]]
UNSET = ("deprecated", "warn")  # scikit-learn's defaults for parameters on their way out


def details(table: BoardTable, row: BoardRow) -> dict[str, object]:
    values = row.axes | {"dataset": table.dataset_title, "name": row.name}
    values |= {"access": row.access, "status": row.status}
    searched = values | {"id": row.record["id"], "flag": " ".join(table.flags)}
    failures = [fold.get("traceback", "") for fold in row.folds if fold["status"] == "failed"]
    return {
        "values": values,
        "terms": {axis: _terms(value.lower()) for axis, value in searched.items()},
        "rank": row.rank,
        "tied": row.tied,
        "score": row.scores.get("macro_f1"),
        "interval": row.intervals.get("macro_f1"),
        "seconds": None if row.search_is_untimed else row.scores.get("fit_s"),
        "scores": [_score(row, name) for name in row.scores],
        "warnings": [text for text in (row.error, *(f["message"] for f in row.audit)) if text],
        "notes": row.notes,
        "traceback": next(iter(failures), ""),
        "charts": [{"kind": type(chart).__name__, **vars(chart)} for chart in exhibits(table, row)],
        "command": command(row),
        "lists": [
            ("Chosen by tuning, fold by fold", _tuned_values(row)),
            ("Alarm rule, fold by fold", _alarm_rules(row)),
            ("Parameters in the first fold", _parameters(row)),
            ("Seconds to fit one fold", _stage_costs(row)),
            ("Provenance", _provenance(row)),
        ],
    }


def command(row: BoardRow) -> str:
    """The shell command that computes this row again."""
    matrix = {k: value for k, value in row.record["matrix"].items() if k not in row.from_recipe}
    words, setup = ["cabinbench", "run"], ""
    if space := matrix.pop("space", None):  # the one key that has no flag
        setup = f"printf '%s\\n' {shlex.quote(f'space = {_toml(space)}')} > row.toml\n"
        words.append("row.toml")
    for key, value in (matrix | {"seed": row.record["seeds"]}).items():
        flag = "--" + key.replace("_", "-")
        if value is True:
            words.append(flag)
        elif isinstance(value, list):
            words += [word for item in value for word in (flag, str(item))]
        elif key == "classifier" or not row.is_unset(key, str(value)):
            words += [flag, str(value)]
    return setup + shlex.join([*words, "--out", "runs/again"])


def _terms(value: str) -> list[str]:
    """What finds a value in the filter: itself, and its components' names but no parameter.

    So `mi[k=3]+sfs[estimator=lda]` is found by `mi` and by `sfs`, but not by `lda`.
    """
    bare, replaced = value, 1
    while replaced:
        bare, replaced = re.subn(r"\[[^][]*\]", "", bare)
    return list(dict.fromkeys(filter(None, [value, *re.split(r"[+&,=: ]", bare)])))


def _score(row: BoardRow, name: str) -> tuple[str, str, str]:
    interval = " to ".join(columns.cell(name, bound) for bound in row.intervals.get(name, ()))
    return columns.heading(name), columns.cell(name, row.scores[name]), interval


def _tuned_values(row: BoardRow) -> Facts:
    studies = [study for fold in row.folds if (study := fold.get("tuning"))]
    chosen = grouped(item for study in studies for item in study["chosen"].items())
    return [(name, ", ".join(map(_readable, values))) for name, values in chosen.items()]


def _alarm_rules(row: BoardRow) -> Facts:
    rules = [fold["replay"]["rule"] for fold in row.folds if "replay" in fold]
    chosen = grouped(item for rule in rules for item in (rule or {}).items())
    return [(name, ", ".join(f"{value:g}" for value in own)) for name, own in chosen.items()]


def _parameters(row: BoardRow) -> Facts:
    stages = row.folds[0].get("parameters", ()) if row.folds else ()
    return [
        (stage["stage"], _readable({"use": stage["component"], **stage["params"]}))
        for stage in stages
    ]


def _stage_costs(row: BoardRow) -> Facts:
    costs = (cost for fold in row.folds for cost in fold.get("costs", ()))
    stages = grouped(((cost["stage"], cost["component"]), cost["fit_s"]) for cost in costs)
    return [
        (stage, f"{columns.cell('fit_s', sum(seconds) / row.done)} ({component})")
        for (stage, component), seconds in stages.items()
    ]


def _provenance(row: BoardRow) -> Facts:
    facts = [("row id", row.record["id"])]
    facts.append(("paths start at", row.record["base"]) if row.store else ("published", "yes"))
    for name, value in row.record["provenance"].items():
        listed = isinstance(value, dict) and ", ".join(f"{k} {v}" for k, v in value.items() if v)
        facts.append((name, listed or _readable(value)))
    return facts


def _readable(value: object) -> str:
    """A parameter's value in the syntax of a matrix, as in `sfs[estimator=lda[ridge=1]]`."""
    match value:
        case {"use": name, **parameters}:
            return f"{name}[{_assignments(parameters)}]" if parameters else str(name)
        case dict():
            return f"{{{_assignments(value)}}}"
        case list():
            return f"[{', '.join(map(_readable, value))}]"
        case None | bool():
            return str(value).lower()
        case float():
            return f"{value:.4g}"
    return str(value)


def _assignments(values: dict[object, object]) -> str:
    return ", ".join(f"{k}={_readable(value)}" for k, value in values.items() if value not in UNSET)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
