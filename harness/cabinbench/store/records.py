"""The JSON records of a store, in format 2."""

from collections.abc import Iterable
from typing import Any, Literal, NotRequired, TypedDict, get_args

FORMAT = 2
# In a matrix, the value of an axis that is left to the row's recipe.
FROM_RECIPE = "recipe"
# What a pipeline may see of the test driver, from least to most.
Access = Literal["inductive", "causal", "transductive"]
ACCESS_LEVELS: tuple[Access, ...] = get_args(Access)


def widest(levels: Iterable[Access]) -> Access:
    """The access level that covers all of these."""
    return max(levels, key=ACCESS_LEVELS.index, default="inductive")


class Finding(TypedDict):
    """One result of the audit: the name of the check, and a sentence for the reader."""

    check: str
    message: str


class TableRecord(TypedDict):
    """Samples and folds. Equal data, equally split, has the same `id` on every machine."""

    id: str
    data: str  # the digest of the samples alone, which tables of other protocols share
    dataset: str
    name: NotRequired[str]  # what the user calls the dataset
    protocol: str
    split_seed: int
    folds: list[str]  # what each fold holds out
    classes: list[str]
    positive: str | None
    ordered: bool
    modalities: list[str]
    samples: int
    subjects: int | None
    leaky: bool | None
    simulated: bool
    shuffled: bool  # a control, on shuffled labels
    audit: list[Finding]
    caveat: str
    citation: str
    licence: str


class RowRecord(TypedDict):
    """One version of a pipeline on a table. If the data did not load, `error` says why."""

    id: str
    key: str  # names this version's folder
    plan: NotRequired[str]  # the digest of all that was known of its work before it ran
    table: str | None
    axes: dict[str, str | int]  # with what its recipe became; `matrix` has what the user wrote
    defaults: dict[str, str | int]  # of the axes that describe the pipeline and not the table
    seeds: list[int]
    access: Access  # as declared; a fold may turn out to have seen more
    ingredients: dict[str, str]  # the digest of each piece of code and data, by its id
    matrix: dict[str, Any]  # the keys of a matrix that gives this row alone
    base: str  # where that matrix's paths start
    provenance: dict[str, Any]
    name: NotRequired[str]  # of its `[[pipeline]]`
    overrides: NotRequired[list[str]]  # the parts of its recipe that the user replaced
    error: NotRequired[str]
    recomputed: NotRequired[bool]  # `run --recompute` has replaced this version


class Ingredient(TypedDict):
    """A component's code, a dataset or a hub model, as a run last saw it."""

    label: str  # such as "the code of the selector 'mi'"
    digest: str
    files: dict[str, str]  # the digest of each file that it was made from, by path


class Latest(TypedDict):
    """What the latest run saw of everything that a store's rows were made from."""

    date: str
    ingredients: dict[str, Ingredient]
    files: dict[str, str]


class Cost(TypedDict):
    """One stage's share of a fold, as measured when it was computed."""

    stage: str
    component: str
    fit_s: float
    predict_s: float  # for all the fold's test samples
    others_s: float  # for the blanked test samples, and for calibration rows
    peak_mb: float | None


class TrialRecord(TypedDict):
    """One setting that a search tried, with its score on the inner folds so far."""

    params: dict[str, Any]
    score: float | None
    state: Literal["complete", "pruned", "failed"]
    error: NotRequired[str]


class SearchRecord(TypedDict):
    """The tuning within one fold."""

    metric: str
    inner_folds: int
    chosen: dict[str, Any]
    trials: list[TrialRecord]


class ReplayRecord(TypedDict):
    """How a fold's test recordings were labelled from end to end."""

    step: float  # seconds between decisions
    budget: float  # false alarms an hour
    rule: dict[str, float] | None  # the fields of an `AlarmRule`; None if there are no alarms


class FoldRecord(TypedDict, total=False):
    """One fold of one seed. A failed one has `error` and `traceback` in place of results."""

    status: Literal["ok", "failed"]
    seed: int
    fold: int
    error: str
    traceback: str
    access: Access  # of the components that ran
    reads: dict[str, str]  # the digest of each file that they opened, by path
    probabilities: bool  # False if the classifier has none, and the stored ones are 0 or 1
    parameters: list[dict[str, Any]]  # each stage's `stage`, `component` and `params`
    costs: list[Cost]
    notes: list[str]
    audit: list[Finding]
    replay: ReplayRecord
    training: list[list[int]]  # the confusion matrix of the training rows, with `training_scores`
    # Each has `stage`, `component`, `kind` and `title`. A "curve" has `x`, `lines`, `x_label` and
    # `y_label`; a "ranking" `names` and `values`; a selector's "columns" the `names` that it kept.
    exhibits: list[dict[str, Any]]
    tuning: SearchRecord | None
