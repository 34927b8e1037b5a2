"""A fitted pipeline with all that it takes to go from raw files, or a live stream, to labels."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.internals import create_dataframe_from_blocks

from cabinbench.contracts.context import Context
from cabinbench.data.sources import Source
from cabinbench.data.streams import Stream
from cabinbench.errors import InputError
from cabinbench.files import atomic
from cabinbench.models import conforming, container, saving
from cabinbench.models.alarming import AlarmKeeper
from cabinbench.models.bounds import objects_in
from cabinbench.models.inputs import Intake
from cabinbench.models.manifest import Manifest, ModelInputs
from cabinbench.models.migration import migrate
from cabinbench.models.stream import LiveStream
from cabinbench.models.windows import ChosenWindows
from cabinbench.pipeline.model import Model
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.pipeline.stages import Transform
from cabinbench.registry.discovery import Registry, use_files

IDS = ("sample", "subject", "recording", "start", "end")
TEXT = pd.api.types.pandas_dtype("str")


@dataclass(eq=False, repr=False)
class Predictor:
    """An exported model. `export` returns one, and `Predictor.load` reads one from its file."""

    manifest: Manifest
    pipeline: Pipeline
    plugins: Sequence[Path] = ()

    def __post_init__(self) -> None:
        # A classifier inside another remembers the machine that fitted it.
        for part in objects_in(saving.to_tables(self.pipeline)):
            if isinstance(part, Model):
                part.budget_ |= {"threads": 1, "device": "cpu"}

    @classmethod
    def load(
        cls,
        path: str | Path,
        plugins: Sequence[str | Path] = (),
        *,
        accept_changed_code: bool = False,
    ) -> Self:
        """Read a model. `plugins` are the single-file plugins that it uses: it holds no code.

        It is refused if a plugin's code has changed since the export, unless that is accepted.
        """
        files = tuple(Path(file).resolve() for file in plugins)
        registry = Registry(files)
        use_files(files)
        with container.opened(path) as archive:
            if container.header(archive)["format"] == 1:
                return cls(*migrate(archive, registry), files)
            manifest, state = container.unpack(archive)
            return cls(manifest, saving.loads(state, registry, accept_changed_code), files)

    def save(self, path: str | Path) -> None:
        content = saving.dumps(self.manifest, self.pipeline, Registry(self.plugins))
        with atomic(Path(path)) as draft:
            draft.write_bytes(content)

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    @property
    def axes(self) -> dict[str, Any]:
        """The row of the leaderboard that it is."""
        return self.manifest.row.axes

    @property
    def margins(self) -> dict[str, tuple[float, float]]:
        """The seconds before and after a window that its label depends on, by modality."""
        margins = {}
        for modality in self.manifest.inputs.modalities:
            history = max(b.history for b in self.pipeline.branches if b.modality == modality)
            chain = self.pipeline.preprocessing.get(modality)
            margins[modality] = (
                (history + chain.memory, chain.lookahead) if chain else (history, 0.0)
            )
        return margins

    def __repr__(self) -> str:
        return f"<Predictor of {', '.join(self.classes)} from {', '.join(self.margins)}>"

    def predict(
        self,
        data: Any,
        calibration: Any = None,
        *,
        window: float | None = None,
        step: float | None = None,
        allow_out_of_range: bool = False,
    ) -> pd.DataFrame:
        """Label new data: each sample's ids and times, `predicted`, `p_CLASS` and `out_of_range`.

        `data` is one or more files, a folder, a dataset as in a matrix, `Samples`, or `Recording`s.
        `calibration`, in any such form, is for a model that adapts to each driver. `step` replaces
        the model's, and `window` is for a model that has none. A recording that is far outside the
        training data is refused, unless that is allowed. A sample without any data gets no label.
        A model with an alarm rule adds the column `alarm`.
        """
        intake = Intake(self._inputs(window, step), self.plugins, not allow_out_of_range)
        source = intake.read(data)
        subjects = pd.Index(source.index["subject"].fillna("").unique())
        pipeline = self._calibrated(intake, calibration, subjects)
        found = self._answers(pipeline, source, self._context(source.index, subjects))
        labelled = source.index.filter(IDS).dropna(axis=1, how="all").assign(**found)
        alarm = self._alarm(intake.inputs) if source.window else None
        return alarm.add(labelled, source.index["_at"].to_numpy()) if alarm else labelled

    def stream(
        self,
        calibration: Any = None,
        *,
        subject: str | None = None,
        recording: str = "stream",
        domain: str | None = None,
        wait: float = 300.0,
        rates: Mapping[str, float] | None = None,
        window: float | None = None,
        step: float | None = None,
        allow_out_of_range: bool = False,
    ) -> LiveStream:
        """Begin a live recording, whose `push` and `close` return windows as `predict` would.

        A window waits for every modality, until another is `wait` seconds ahead. `rates` gives
        modalities' rates in Hz, which are otherwise measured. The other options are `predict`'s.
        """
        intake = Intake(self._inputs(window, step), self.plugins, not allow_out_of_range)
        inputs, subjects = intake.inputs, pd.Index([subject or ""])
        pipeline = self._calibrated(intake, calibration, subjects)
        context = self._context(pd.DataFrame({"subject": subjects, "domain": domain}), subjects)
        layouts = {name: conforming.stream_layout(each) for name, each in inputs.modalities.items()}
        names = (
            {"subject": subject, "recording": recording} if subject else {"recording": recording}
        )

        alarm = self._alarm(inputs)

        def label(streams: Mapping[str, Stream], start: np.ndarray) -> pd.DataFrame:
            end, first = start + (inputs.window or 0), np.zeros(len(start), dtype=int)
            source = ChosenWindows([streams], layouts, first, start, end)
            samples = [f"{'/'.join(names.values())}@{at}" for at in start.round(6).tolist()]
            ids = {role: _text([name] * len(start)) for role, name in names.items()}
            found = self._answers(pipeline, source, context.take(first))
            columns = {"sample": _text(samples), **ids, "start": start, "end": end, **found}
            labelled = _frame(columns)
            return alarm.add(labelled, first) if alarm else labelled

        options = {"wait": wait, "rates": rates or {}, "checked": intake.checked}
        return LiveStream(inputs, self.margins, label, **options)  # type: ignore[arg-type]

    def probabilities(self, source: Source) -> np.ndarray:
        """Return the probabilities of samples as they are, of an unknown driver and domain."""
        unknown = np.full(len(source.index), -1)
        domains = unknown if self.manifest.domains else None
        context = Context(self.manifest.seed, subjects=unknown, domains=domains)
        return self.pipeline.predict_proba(self.pipeline.features(source, context), context)

    def _inputs(self, window: float | None, step: float | None) -> ModelInputs:
        inputs = self.manifest.inputs
        if not all(0 < seconds < np.inf for seconds in (window, step) if seconds is not None):
            raise InputError("a window and a step must be above 0 seconds")
        if window and inputs.window not in (None, window):
            raise InputError(
                f"this model's window is {inputs.window:g} s; only its step can change"
            )
        if step and not (window or inputs.window):
            raise InputError("a step needs a window")
        if window and inputs.durations and window > conforming.LONGER * inputs.durations[1]:
            raise InputError(f"no training sample was longer than {inputs.durations[1]:.3g} s")
        layouts = dict(inputs.modalities)
        for name, layout in layouts.items() if self._personal else ():
            centred = {channel: each.at_any_level() for channel, each in layout.ranges.items()}
            layouts[name] = layout.model_copy(update={"ranges": centred})
        changed = {"window": window or inputs.window, "step": step or inputs.step}
        return inputs.model_copy(update=changed | {"modalities": layouts})

    @property
    def _personal(self) -> list[Transform]:
        """The stages that adapt to each driver."""
        hosting = (stage for stage in self.pipeline.stages if isinstance(stage, Transform))
        return [stage for stage in hosting if hasattr(stage.hosted.component, "calibrate")]

    def _alarm(self, inputs: ModelInputs) -> AlarmKeeper | None:
        saved, step = self.manifest.alarm, inputs.step or inputs.window
        return AlarmKeeper(saved, step) if saved and step else None

    def _context(self, index: pd.DataFrame, subjects: pd.Index) -> Context:
        domains = self.manifest.domains
        return Context(
            seed=self.manifest.seed,
            subjects=subjects.get_indexer(index["subject"].fillna("")),
            domains=pd.Index(domains).get_indexer(index["domain"]) if domains else None,
        )

    def _answers(self, pipeline: Pipeline, source: Source, context: Context) -> dict[str, Any]:
        """The columns that follow each sample's ids."""
        probabilities, marks = np.empty((0, len(self.classes))), []
        if len(source.index):
            X = pipeline.features(source, context)
            probabilities = pipeline.answers(X, context)
            marks = conforming.out_of_range(source, self.manifest.inputs)
        best = np.where(np.isnan(probabilities[:, 0]), -1, probabilities.argmax(axis=1))
        return {
            "predicted": _text(np.array([*self.classes, None], dtype=object)[best]),
            **{f"p_{name}": column for name, column in zip(self.classes, probabilities.T)},
            "out_of_range": _text([" ".join(names) for names in marks]),
        }

    def _calibrated(self, intake: Intake, calibration: Any, subjects: pd.Index) -> Pipeline:
        """The pipeline, with copies of its per-driver stages fitted to these drivers."""
        if not (personal := self._personal):
            if calibration is not None:
                raise InputError("this model does not adapt to drivers, so it takes no calibration")
            return self.pipeline
        if calibration is None:
            raise InputError(
                f"{personal[0].name} adapts to each driver, and needs calibration recordings "
                "(--calibration): centring the new recording on itself would erase its state"
            )
        source = intake.read(calibration)
        index = source.index
        named = {*subjects, *index["subject"].fillna("")} - {""}
        # A lone file names nobody, and is then of the one driver that there is.
        if len(subjects) == 1 and len(named) <= 1:
            index = index.assign(subject=subjects[0])
        if lacking := [name for name in subjects if name not in set(index["subject"].fillna(""))]:
            whose = f"nothing of the driver '{lacking[0]}'" if lacking[0] else "several drivers"
            raise InputError(f"the calibration data has {whose}")
        context = self._context(index, subjects)
        X: Any = self.pipeline.features(source, context)
        rows = np.flatnonzero(np.asarray(context.subjects) >= 0)
        X, context, stages = X.take(rows), context.take(rows), []
        for stage in self.pipeline.stages[:-1]:
            if stage in personal:
                stage = deepcopy(stage)
                stage.hosted.call("calibrate", X, context)
            X = stage.apply(X, context)
            stages.append(stage)
        return replace(self.pipeline, stages=[*stages, self.pipeline.stages[-1]])


def predict(
    model: str | Path,
    data: Any,
    calibration: Any = None,
    plugins: Sequence[str | Path] = (),
    *,
    accept_changed_code: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Load an exported model and label new data; the options are those of `Predictor.predict`."""
    loaded = Predictor.load(model, plugins, accept_changed_code=accept_changed_code)
    return loaded.predict(data, calibration, **options)


def _text(values: Any) -> Any:
    return pd.arrays.ArrowStringArray(pa.array(values, pa.large_string()), dtype=TEXT)


def _frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    """As `pd.DataFrame(columns)`, whose checks would take a tenth of a live window's time."""
    blocks = [
        (values[None] if isinstance(values, np.ndarray) else values, np.array([place]))
        for place, values in enumerate(columns.values())
    ]
    rows = pd.RangeIndex(len(columns["start"]))
    return create_dataframe_from_blocks(blocks, rows, _heads(*columns).view())


@lru_cache
def _heads(*names: str) -> pd.Index:
    return pd.Index(names)
