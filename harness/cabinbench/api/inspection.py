"""A look at a dataset before any training: what was read, and what was left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from tabulate import tabulate

from cabinbench.api.contents import channel_summary, emptiness, extent
from cabinbench.cache import Cache
from cabinbench.data.outline import Outline
from cabinbench.data.sources import Recorded
from cabinbench.errors import InputError
from cabinbench.evaluation.loaded import INSPECTING, Loaded
from cabinbench.experiment.drafting import Drafter
from cabinbench.experiment.graph.datasets import Load
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader
from cabinbench.files import atomic
from cabinbench.models.container import is_model
from cabinbench.models.summary import ModelSummary, summarise
from cabinbench.pipeline.pipeline import Pipeline
from cabinbench.registry.discovery import Registry

SHOWN_CHANNELS = 40


@dataclass(frozen=True, eq=False)
class Inspection:
    """Samples by subject and class, each modality and channel, and what was left out.

    `description` is the text that was drafted to read a bare file or folder.
    """

    headline: str
    samples: pd.DataFrame
    modalities: pd.DataFrame
    channels: pd.DataFrame
    dropped: dict[str, int]
    notes: list[str] = field(default_factory=list)
    description: str = ""

    def __str__(self) -> str:
        parts = [self.headline, _shown(self.samples), _shown(self.modalities), *self.notes]
        if len(self.channels):
            more = len(self.channels) - SHOWN_CHANNELS
            shown = _shown(self.channels.head(SHOWN_CHANNELS))
            parts.append(shown + (f"\nand {more} more" if more > 0 else ""))
        dropped = [f"  {count:,} {cause}" for cause, count in self.dropped.items()]
        parts.append("\n".join(["Left out:", *(dropped or ["  nothing"])]))
        return "\n\n".join([*parts, self.description]).rstrip()


def inspect(
    dataset: Any,
    plugins: Sequence[str | Path] | None = None,
    *,
    output: str | Path | None = None,
    preprocess: str | None = None,
    extractor: str | None = None,
) -> Inspection | ModelSummary | str:
    """Read a dataset as a run would, and describe it. It needs no labels.

    `dataset` may also be a description's path, or one data file. `output` is an .html page that
    draws a few recordings. Without it, a folder gives the text of a first description. An
    exported model gives its manifest.
    """
    if is_model(dataset):
        return summarise(dataset, plugins)
    if output and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} must end in .html; to save the text, redirect it to a file")
    registry, description = Registry(Matrix.read(None, plugins=plugins).plugins), ""
    if path := _bare_path(dataset, registry):
        dataset, description = _drafted(path, registry)
        if path.is_dir() and not output:
            return description.rstrip()
    keys = {"plugins": plugins, "preprocess": preprocess, "extractor": extractor}
    matrix = Matrix.read(None, dataset=[dataset], **keys)
    reader, values = AxisReader(matrix), next(matrix.combinations()).values
    load = reader.dataset(str(values["dataset"])).load
    data = Load(load.dataset, {**load.options, INSPECTING: True}).open(Evaluator(Cache()))
    if output and not isinstance(data.source, Recorded):
        raise InputError("this dataset gives ready samples, so it has no recordings to draw")
    blueprint = Drafter(reader, data.outline).inputs(values)
    if blueprint.is_open:
        raise InputError("choose needs folds to choose on; name one option")
    seen = _inspection(data, blueprint.assemble(), description)
    if output and isinstance(data.source, Recorded):
        from cabinbench.api.timelines import page

        with atomic(Path(output)) as draft:
            draft.write_text(page(data.source, data.units, str(seen)), encoding="utf-8")
    return seen


def _bare_path(given: object, registry: Registry) -> Path | None:
    """Return the file or folder that is meant, if it is no dataset as a matrix names one."""
    if not isinstance(given, str):
        return given if isinstance(given, Path) else None
    names = {entry.name for entry in registry.entries if entry.kind == "dataset"}
    if given in names or given.endswith("]"):
        return None
    path = Path(given).expanduser()
    # A word is a misspelt dataset, and so is module:Class.
    return path if path.exists() or not re.fullmatch(r"\w+|.+:\w+", given) else None


def _drafted(path: Path, registry: Registry) -> tuple[dict[str, Any], str]:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    for entry in (entry for entry in registry.entries if entry.kind == "dataset"):
        if draft := getattr(entry.load(), "draft", lambda _: None)(path):
            return {"use": entry.name, **draft[0]}, draft[1]
    raise InputError(f"no installed dataset can tell how to read {path}")


def _inspection(data: Loaded, pipeline: Pipeline, description: str) -> Inspection:
    outline, rows = data.outline, data.scored
    modalities, channels, notes = {}, [], []
    for name, about in outline.modalities.items():
        empty, tried = emptiness(data.source, name, rows, pipeline)
        if tried < len(rows):
            notes.append(f"The features of {name} were tried on {tried:,} of the samples.")
        types = f" ({', '.join(about.layout.names)})" if about.kind == "events" else ""
        modalities[name] = {
            "kind": about.kind + types,
            "extractor": _extractors(pipeline, name),
            "samples without": empty,
        } | extent(data.source, name, rows)
        summary = channel_summary(data.source, name, rows)
        summary.insert(0, "unit", [data.units.get(name, {}).get(each) for each in summary.index])
        channels.append(summary.add_prefix(f"{name}.", axis=0))
    if len(outline.classes) < 2:
        notes.append("A score needs two classes or more.")
    counts = pd.crosstab(rows["subject"].fillna("unknown"), rows["label"])[list(outline.classes)]
    total = counts.sum().to_frame("all").T
    return Inspection(
        _headline(outline),
        pd.concat([counts, total] if outline.subjects else [total]).rename_axis("subject"),
        pd.DataFrame(list(modalities.values()), list(modalities), dtype=object).rename_axis(
            "modality"
        ),
        pd.concat(channels).rename_axis("channel"),
        dict(outline.dropped),
        notes,
        description,
    )


def _extractors(pipeline: Pipeline, modality: str) -> str:
    branches = (branch for branch in pipeline.branches if branch.modality == modality)
    chains = dict.fromkeys("+".join(stage.name for stage in each.stages) for each in branches)
    before = pipeline.preprocessing.get(modality)
    return " & ".join(chains) + (f" after {before.name}" if before else "")


def _headline(outline: Outline) -> str:
    known = {"subject": outline.subjects, "recording": outline.recordings}
    known |= {"domain": outline.domains, "official fold": outline.folds}
    counts = {"sample": len(outline)} | {name: len(ids.names) for name, ids in known.items() if ids}
    facts = [f"{count:,} {name}{'s' * (count != 1)}" for name, count in counts.items()]
    facts += ["simulated"] if outline.simulated else []
    return "\n".join(
        filter(None, [", ".join(facts), outline.caveat, outline.citation, outline.licence])
    )


def _shown(frame: pd.DataFrame) -> str:
    """Lay a table out as text, without the columns that are empty."""
    frame = frame.dropna(axis=1, how="all")
    cells = frame.astype(object).where(frame.notna(), None).reset_index()
    formats = [",.10g" if name == "seconds" else ".4g" for name in cells]
    options: dict[str, Any] = {"floatfmt": formats, "intfmt": ",", "disable_numparse": [0]}
    return str(tabulate(cells.values.tolist(), list(cells), **options))
