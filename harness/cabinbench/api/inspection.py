"""A look at a dataset before any training: what was read, and what was left out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from cabinbench.cache import Cache
from cabinbench.data.events import Events
from cabinbench.data.signals import Signal, Signals
from cabinbench.data.sources import Recorded
from cabinbench.data.table import Table
from cabinbench.experiment.graph.evaluator import Evaluator
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader

if TYPE_CHECKING:
    from cabinbench.data.loaded import Loaded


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
    data = AxisReader(matrix).dataset(matrix.keys.dataset[0]).load.open(Evaluator(Cache()))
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
        streams = (data.source.stream(at, name) for at in data.scored["_at"].unique())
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
