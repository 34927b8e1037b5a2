"""A dataset's stateless features as one table, for other tools."""

from pathlib import Path
from typing import Any

import pandas as pd

from cabinbench.contracts.blocks import Blocks
from cabinbench.errors import InputError, PluginError
from cabinbench.evaluation.loaded import INSPECTING
from cabinbench.execution.resources import Resources
from cabinbench.execution.session import Session
from cabinbench.experiment.drafting import Drafter
from cabinbench.experiment.graph.builder import GraphBuilder
from cabinbench.experiment.graph.datasets import Load, Summary
from cabinbench.experiment.graph.features import Features
from cabinbench.experiment.matrix import Matrix
from cabinbench.experiment.reading import AxisReader
from cabinbench.pipeline.pipeline import join
from cabinbench.spreadsheets import sheet_type, write_table

IDS = ("sample", "subject", "recording", "domain", "fold", "start", "end", "label")


def features(dataset: Any, output: str | Path | None = None, **keys: Any) -> pd.DataFrame:
    """Each sample's ids, label and stateless features; `output` is a .csv or .parquet file.

    `keys` may be `modalities`, `preprocess`, `lookback`, `extractor`, `plugins` and `jobs`.
    """
    sheet_type(Path(output) if output else None)
    with Session(Resources(jobs=keys.pop("jobs", None))) as session:
        matrix, evaluator = Matrix.read(None, dataset=[dataset], **keys), session.evaluator
        reader, values = AxisReader(matrix), next(matrix.combinations()).values
        load = reader.dataset(str(values["dataset"])).load
        load = Load(load.dataset, {**load.options, INSPECTING: True})
        if unread := session.read({"": load}):
            raise PluginError(f"{load.dataset.name} cannot be read: {unread['']}")
        outline = evaluator.get(Summary(load))
        blueprint = Drafter(reader, outline).inputs(values)
        if blueprint.is_open:
            raise InputError("choose needs folds to choose on; name one option")
        pipeline = blueprint.assemble()
        if learning := [branch for branch in pipeline.branches if branch.fitted]:
            raise InputError(
                f"{learning[0].fitted[0].name} learns from the data, so its features of all "
                f"samples would leak; name another extractor for '{learning[0].stream}', or other "
                "modalities"
            )
        builder = GraphBuilder(load, outline, session.machine)
        supplies = [builder.supply(pipeline, branch) for branch in pipeline.branches]
        session.compute(
            nodes := [node for node in supplies if isinstance(node, Features)], "Extracting"
        )
    blocks = join(pipeline.branches, [evaluator.get(node).table for node in nodes])
    assert isinstance(blocks, Blocks)
    ids = evaluator.get(load).scored.filter(IDS).dropna(axis=1, how="all")
    table = ids.join(pd.DataFrame(blocks.matrix, columns=list(blocks.columns)))
    if output:
        write_table(table, Path(output))
    return table
