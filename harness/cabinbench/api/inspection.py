"""A look at a dataset before any training: what was read, and its stateless features."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from cabinbench.cache import Cache
from cabinbench.data.events import Events
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.sources import Recorded
from cabinbench.data.table import Table
from cabinbench.errors import InputError
from cabinbench.execution.session import Resources, Session
from cabinbench.experiment.graph.builder import branches
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.experiment.graph.features import Features, Load, View
from cabinbench.experiment.graph.fits import as_blocks
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import Reader
from cabinbench.registry.configured import Choose, walk
from cabinbench.spreadsheets import sheet_type, write_table

if TYPE_CHECKING:
    from cabinbench.data.loaded import Loaded

IDS = ("sample", "subject", "recording", "domain", "fold", "start", "end", "label")


@dataclass(frozen=True, eq=False)
class Inspection:
    """Samples by subject and class, each modality and channel, and what was left out."""

    headline: str
    samples: pd.DataFrame
    modalities: pd.DataFrame
    channels: pd.DataFrame
    dropped: dict[str, int]

    def __str__(self) -> str:
        def shown(frame: pd.DataFrame) -> str:
            cells = frame.astype(object).where(frame.notna(), None).reset_index()
            options: dict[str, Any] = {"floatfmt": ".4g", "disable_numparse": [0]}
            return str(tabulate(cells.values.tolist(), list(cells), **options))

        parts = [self.headline, shown(self.samples), shown(self.modalities)]
        if len(self.channels):
            more = f"\nand {len(self.channels) - 40} more" if len(self.channels) > 40 else ""
            parts.append(shown(self.channels.head(40)) + more)
        dropped = [f"  {count:,} {cause}" for cause, count in self.dropped.items()]
        return "\n\n".join([*parts, "\n".join(["Left out:", *(dropped or ["  nothing"])])])


def inspect(dataset: Any, plugins: Any = None) -> Inspection:
    """Read a dataset as a run would, and describe it."""
    matrix = Matrix.read(None, dataset=[dataset], plugins=plugins)
    data = Evaluator(Cache()).get(Reader(matrix).read("dataset", matrix.keys.dataset[0]))
    outline, index = data.outline, data.scored
    counts = pd.crosstab(index["subject"].fillna("unknown"), index["label"])[list(outline.classes)]
    total = counts.sum().to_frame("all").T
    samples = pd.concat([counts, total] if outline.subjects else [total]).rename_axis("subject")
    known = {"subjects": outline.subjects, "recordings": outline.recordings}
    known |= {"domains": outline.domains, "official folds": outline.folds}
    facts = [f"{len(outline):,} samples", *(f"{len(i.names)} {n}" for n, i in known.items() if i)]
    facts += ["simulated"] if outline.simulated else []
    about = filter(None, [", ".join(facts), outline.caveat, outline.citation, outline.licence])
    described = [_describe(data, name) for name in outline.modalities]
    return Inspection(
        "\n".join(about),
        samples,
        pd.DataFrame([modality for modality, _ in described]).set_index("modality"),
        pd.concat([channels for _, channels in described]).rename_axis("channel"),
        {cause: count for cause, count in data.dropped.items() if count},
    )


def _describe(data: "Loaded", name: str) -> tuple[dict[str, Any], pd.DataFrame]:
    batch, about = data.source.batch(name, data.scored), data.outline.modalities[name]
    facts: dict[str, Any] = {"modality": name, "kind": about.kind, "extractor": about.extractor}
    facts |= {"samples without": int((~batch.present).sum()), "Hz": None, "gaps": None}
    channels = pd.DataFrame()
    if isinstance(batch, Signals):
        rates = np.unique(batch.rate[batch.present].round(2))
        facts["Hz"] = " to ".join(dict.fromkeys(f"{rate:g}" for rate in (*rates[:1], *rates[-1:])))
    if isinstance(data.source, Recorded):
        streams = (stream for stream, _, _ in data.source.content(name, data.scored))
        gaps = [max(len(s.covered()) - 1, 0) for s in streams if isinstance(s, Signal)]
        facts["gaps"] = sum(gaps) if gaps else None
    if isinstance(batch, Signals | Table):
        names = batch.channels if isinstance(batch, Signals) else batch.columns
        values = pd.DataFrame(batch.values, columns=[f"{name}.{column}" for column in names])
        summary = {"missing %": 100 * values.isna().mean(), "min": values.min()}
        channels = pd.DataFrame(summary | {"median": values.median(), "max": values.max()})
    if isinstance(batch, Events):
        facts["kind"] = f"events ({', '.join(batch.types)})"
    return facts, channels


def features(dataset: Any, output: str | Path | None = None, **keys: Any) -> pd.DataFrame:
    """Each sample's ids, label and stateless features; `output` is a .csv or .parquet file.

    `keys` may be `extractor`, `modalities`, `lookback`, `plugins` and `jobs`.
    """
    sheet_type(Path(output) if output else None)
    resources = Resources(jobs=keys.pop("jobs", None))
    matrix = Matrix.read(None, dataset=[dataset], **keys)
    reader, axes, evaluator = Reader(matrix), next(matrix.combinations()), Evaluator(Cache())
    load: Load = reader.read("dataset", axes["dataset"])
    data, lookback = evaluator.get(load), reader.read("lookback", axes["lookback"])
    modalities = reader.modalities(axes["modalities"], data.outline)
    extractors = reader.extractors(axes["extractor"], modalities, data.outline)
    if any(isinstance(part, Choose) for part in walk([extractors, lookback])):
        raise InputError("choose needs folds to choose on; name one option")
    nodes = []
    for modality, block, chain in branches(extractors):
        for step in (step for step in chain if step.about.fitted):
            raise InputError(
                f"{step.name} learns from the data, so its features of all samples would leak; "
                f"name another extractor for '{modality}', or other modalities"
            )
        view = View.of(load, data.outline, modality, lookback=lookback)
        nodes.append((modality, block, Features(view, chain, resources.resolved_device())))
    with Session(resources) as session:
        session.compute([chunk for _, _, node in nodes for chunk in node.chunks])
    blocks = as_blocks([(name, block, evaluator.get(node).table) for name, block, node in nodes])
    ids = data.scored.filter(IDS).dropna(axis=1, how="all")
    table = ids.join(pd.DataFrame(blocks.matrix, columns=list(blocks.columns)))
    if output:
        write_table(table, Path(output))
    return table
