"""A fitted pipeline, from raw files to labels."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cabinbench.contracts.context import Context
from cabinbench.data.sources import Ready, Recorded
from cabinbench.errors import InputError
from cabinbench.files import atomic
from cabinbench.models import archive
from cabinbench.models.inputs import Intake
from cabinbench.pipeline.pipeline import Pipeline, present
from cabinbench.pipeline.stages import Transform
from cabinbench.registry.discovery import Registry

IDS = ("sample", "subject", "recording", "start", "end")


@dataclass
class Predictor:
    """What `export` returns and `Predictor.load` reads. `axes` says which row it is."""

    axes: dict[str, Any]
    classes: list[str]
    domains: list[str]
    seed: int
    intake: Intake
    pipeline: Pipeline
    plugins: list[Path] = field(default_factory=list)

    @classmethod
    def load(cls, path: str | Path, plugins: Sequence[str | Path] = ()) -> "Predictor":
        """`plugins` are the single-file plugins that the model uses; it cannot bring its own."""
        files = [Path(file).resolve() for file in plugins]
        try:
            loaded = archive.loads(Path(path).read_bytes(), Registry(files).packages)
        except InputError as error:
            raise InputError(f"{path} cannot be loaded: {error}") from None
        if not isinstance(loaded, cls):
            raise InputError(f"{path} holds no model")
        return replace(loaded, plugins=files)

    def save(self, path: str | Path) -> None:
        content = archive.dumps(replace(self, plugins=[]), Registry(self.plugins).packages)
        with atomic(Path(path)) as draft:
            draft.write_bytes(content)

    def predict(self, data: Any, calibration: Any = None) -> pd.DataFrame:
        """Each sample's ids and times, `predicted`, and a probability `p_CLASS` for each class.

        `data` is a file or folder, a dataset as in a matrix, `Samples`, or `Recording`s.
        `calibration`, in any such form, is for a model that adapts to each driver. A sample that
        lacks every modality gets no label and no probabilities.
        """
        source = self.intake.read(data, self.plugins)
        subjects = pd.Index(source.index["subject"].fillna("").unique())
        X, context = self._inputs(source, subjects)
        known = present(X)
        probabilities = self._calibrated(calibration, subjects).predict_proba(X, context)
        found = {"predicted": np.array(self.classes)[probabilities.argmax(axis=1)]}
        found |= {f"p_{name}": column for name, column in zip(self.classes, probabilities.T)}
        table = source.index.filter(IDS).dropna(axis=1, how="all").assign(**found)
        # Imputed values alone would give a confident label that nothing supports.
        table.loc[~known, list(found)] = np.nan
        return table

    def _inputs(self, source: Ready | Recorded, subjects: pd.Index) -> tuple[Any, Context]:
        index, layouts = source.index, self.intake.layouts
        for name in (name for name in layouts if name not in source.kinds):
            raise InputError(f"the model needs '{name}'; the data has {', '.join(source.kinds)}")
        context = Context(
            seed=self.seed,
            subjects=subjects.get_indexer(index["subject"].fillna("")),
            domains=pd.Index(self.domains).get_indexer(index["domain"]) if self.domains else None,
        )
        return self.pipeline.features(source, context), context

    def _calibrated(self, calibration: Any, subjects: pd.Index) -> Pipeline:
        """The pipeline, with copies of the per-driver ones fitted to these drivers."""
        hosting = (stage for stage in self.pipeline.stages if isinstance(stage, Transform))
        personal = [stage for stage in hosting if hasattr(stage.hosted.component, "calibrate")]
        if not personal:
            if calibration is not None:
                raise InputError("this model does not adapt to drivers, so it takes no calibration")
            return self.pipeline
        if calibration is None:
            raise InputError(
                f"{personal[0].name} adapts to each driver, and needs calibration recordings "
                "(--calibration): centring the new recording on itself would erase its state"
            )
        source = self.intake.read(calibration, self.plugins)
        X, context = self._inputs(source, subjects)
        assert context.subjects is not None
        for name in subjects[~np.isin(range(len(subjects)), context.subjects)]:
            raise InputError(f"the calibration data has nothing of the driver '{name}'")
        rows = np.flatnonzero(context.subjects >= 0)
        X, context, stages = X.take(rows), context.take(rows), []
        for stage in self.pipeline.stages[:-1]:
            if stage in personal:
                stage = deepcopy(stage)
                stage.hosted.call("calibrate", X, context)
            X = stage.apply(X, context)
            stages.append(stage)
        return replace(self.pipeline, stages=[*stages, self.pipeline.stages[-1]])


def predict(
    model: str | Path, data: Any, calibration: Any = None, plugins: Sequence[str | Path] = ()
) -> pd.DataFrame:
    """Load an exported model and label new data; see `Predictor.predict`."""
    return Predictor.load(model, plugins).predict(data, calibration)
