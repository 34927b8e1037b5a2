"""Base classes of the fitted stages. Plain scikit-learn estimators work without them.

Any of `fit`, `fit_transform`, `transform`, `predict` and `predict_proba` that has a parameter
named `context` is handed a `Context`. Training rows go through `fit_transform` where there is
one, and all other rows through `transform`. Inputs are read-only.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cabinbench.contracts.matrices import MatrixChecks
from cabinbench.contracts.parameters import Parameters
from cabinbench.contracts.space import Dimension


class Component(Parameters, BaseEstimator):
    """The base of all stages. Annotated attributes are parameters; learned state ends in `_`."""

    # Where tuning looks, for each parameter that the user leaves unset.
    space: ClassVar[Mapping[str, Dimension]] = {}
    # Parameters that hold a component, or a list or table of them, each with its kind.
    nested: ClassVar[Mapping[str, str]] = {}
    # Without this, NaN is replaced by the training median, and `context.missing` says where.
    accepts_missing: ClassVar[bool] = False
    # Gets the unlabelled test side as `context.target`; its rows are ranked apart.
    transductive: ClassVar[bool] = False
    # Gets the recordings that are never scored as `context.calibration`; needs `transductive`.
    calibrated: ClassVar[bool] = False
    # Learns from how each subject's samples vary, so it is skipped if each has just one label.
    needs_varied_subjects: ClassVar[bool] = False
    # What X is: a "matrix", "blocks" (`Blocks`), "samples" (a batch for each modality), or a
    # matrix of "probabilities", which only a fusion that `gives` them can supply.
    takes: ClassVar[str] = "matrix"
    # Raise it when a parameter or a learned attribute changes its name or meaning. A model of an
    # older version then loads through the classmethod `upgrade_state(saved, version)`, which turns
    # that version's attributes into the next one's. A method `check_state` is called on loading.
    state_version: ClassVar[int] = 1

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.accepts_missing
        return tags


class Preprocessor(Component):
    """Turns one stream of one recording into named streams, before it is cut into windows.

    `transform(stream)` returns a dict with the streams that `outputs` names, on the same clock.
    It learns nothing, and its output at a moment may depend only on the input from `memory`
    seconds before to `lookahead` seconds after. Either may be a property, or infinite.
    """

    kinds: ClassVar[tuple[str, ...]] = ("signal",)  # of signal, events, audio and image
    # The kind of each stream that it gives, by name.
    outputs: ClassVar[Mapping[str, str]] = {"signal": "signal"}
    # The default extractor of some of those streams.
    extractors: ClassVar[Mapping[str, str]] = {}
    # Every type of event that it may give in a stream, so that all data has the same ones.
    event_types: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    takes = "stream"
    accepts_missing = True

    if TYPE_CHECKING:

        @property
        def memory(self) -> float: ...

        @property
        def lookahead(self) -> float: ...


class Extractor(Component):
    """Turns one modality's samples into features: `transform(batch)` gives a `Table` row for each.

    It is given only samples that have the modality. Without `fit`, it runs once per dataset, and
    each row must depend on its own sample alone. With `fit(batch, y)`, it runs once per fold.
    With `history`, an attribute or parameter, each sample also holds that many seconds before it.
    """

    kinds: ClassVar[tuple[str, ...]] = ()  # of table, signal, events, audio and image
    # The channels that `cabinbench check` makes up for it, if it needs particular ones.
    example_channels: ClassVar[tuple[str, ...]] = ()
    takes = "batch"
    accepts_missing = True


class Adapter(Component):
    """Makes drivers or domains alike, and may see the test side's unlabelled rows to do so.

    It has `fit(X, y, context)`, and `transform(X)` to a matrix.
    Columns keep their names and blocks if their number is unchanged, unless
    `get_feature_names_out` renames them. To lay them out itself, it gives `Blocks`. In an
    exported model it is frozen; if it has `calibrate(X, context)`, that is called first with
    each new driver's calibration rows.
    """

    transductive = True


class Selector(MatrixChecks, TransformerMixin, Component):
    """Chooses the columns to keep: `fit(X, y)` sets `support_`, a mask over them.

    To work in a scikit-learn `Pipeline` too, start `fit` with `X, y = self.check_training(X, y)`.
    """

    def get_support(self, indices: bool = False) -> np.ndarray:
        """Return the mask of the chosen columns, or their numbers."""
        return np.flatnonzero(self.support_) if indices else self.support_

    def transform(self, X: Any) -> np.ndarray:
        return self.check_rows(X)[:, self.get_support()]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        if input_features is None:
            numbered = [f"x{column}" for column in range(len(self.get_support()))]
            input_features = getattr(self, "feature_names_in_", numbered)
        return np.asarray(input_features, dtype=object)[self.get_support()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Fusion(Component):
    """Joins the modalities: `fit(blocks, y)`, then `transform(blocks)` to one matrix."""

    takes = "blocks"
    gives: ClassVar[str] = "features"  # or "probabilities": one or more sets of a column per class


class Classifier(MatrixChecks, ClassifierMixin, Component):
    """Tells the classes apart.

    It has `fit(X, y)`, and `predict_proba(X)` with a column per class in sorted order or `predict`.
    In a run, `y` holds the numbers from 0 up, and each occurs. To work in a scikit-learn
    `Pipeline` too, start `fit` with `X, y = self.check_training(X, y)`, and the other methods
    with `X = self.check_rows(X)`.
    """

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
