"""What the estimators of other libraries need, beyond scikit-learn's `fit` and `predict`."""

import sys
from functools import cache
from typing import Any

from cabinbench.contracts.context import Context
from cabinbench.contracts.parameters import declared_by

# What libraries call one thing. The first that an estimator has gets the run's value.
SEEDS = ("random_state", "random_seed", "seed")
THREADS = ("n_jobs", "thread_count", "nthread", "num_threads", "n_threads")
FILES = ("allow_writing_files", "train_dir")  # CatBoost logs each fit into the working folder


def apply_budget(component: Any, context: Context) -> None:
    """Fill the seeds and thread counts that the user left open, also in nested estimators."""
    for estimator in _estimators(component):
        cls: type = type(estimator)
        # CatBoost reports only the parameters that were set.
        params = dict.fromkeys(_optional(cls)) | estimator.get_params(deep=False)
        budget: dict[tuple[str, ...], object] = {SEEDS: context.seed}
        # scikit-learn takes its threads from joblib's configuration, and deprecates some n_jobs.
        if not cls.__module__.startswith("sklearn."):
            budget[THREADS] = context.threads
        if FILES[0] in params:
            budget[FILES] = False
        for names, value in budget.items():
            known = [name for name in names if name in params]
            if known and all(params[name] is None for name in known):
                estimator.set_params(**{known[0]: value})


def wraps_torch(component: Any) -> bool:
    """Whether it is or holds a wrapper of a torch module, such as skorch's, which needs float32."""
    if not (torch := sys.modules.get("torch")) or hasattr(component, "takes"):
        return False
    values = (v for each in _estimators(component) for v in each.get_params(deep=False).values())
    return any(issubclass(v if isinstance(v, type) else type(v), torch.nn.Module) for v in values)


def inner_split(component: Any, context: Context) -> dict[str, Any]:
    """Keywords for `fit` that keep subjects apart in a search's own folds; else a note says so."""
    if context.subjects is None:
        return {}
    keywords = {}
    for search in (each for each in _estimators(component) if hasattr(each, "refit")):
        if search is component and "Group" in type(getattr(search, "cv", None)).__name__:
            keywords["groups"] = context.subjects
        elif hasattr(search, "cv"):
            context.report.note(
                f"{type(search).__name__} chose its settings on folds that share subjects; "
                "the score holds, but cv=GroupKFold() or `trials` may choose better"
            )
    return keywords


def _estimators(component: Any) -> list[Any]:
    """An estimator and those within it; nothing if it does not follow scikit-learn's interface."""
    if not hasattr(component, "get_params"):
        return []
    parts = [component, *component.get_params().values()]
    return [part for part in parts if hasattr(part, "set_params") and not isinstance(part, type)]


@cache
def _optional(cls: type) -> list[str]:
    return [name for name, p in declared_by(cls).items() if p.default is None]
