"""The nodes that audit a table's samples and features, once for all rows that share them."""

from collections.abc import Sequence

from cabinbench.contracts.blocks import Blocks
from cabinbench.data.outline import Outline
from cabinbench.evaluation.audit import audit, audit_features, audit_history
from cabinbench.experiment.graph.evaluator import Evaluator, Node
from cabinbench.experiment.graph.features import Features
from cabinbench.experiment.graph.folds import Design
from cabinbench.pipeline.pipeline import Branch, join
from cabinbench.store.records import Finding


class TableAudit(Node[tuple[bool | None, list[Finding]]]):
    """Looks at the samples and their folds: whether the split is leaky, and all that it finds."""

    def __init__(self, design: Design, table: str, outline: Outline) -> None:
        self.design = design
        self.name(table, outline.starts, outline.file_rows)

    def needs(self) -> Sequence[Node[object]]:
        return [self.design]

    def compute(self, evaluator: Evaluator) -> tuple[bool | None, list[Finding]]:
        folded = evaluator.get(self.design)
        return audit(folded.outline, folded.splits)


class FeatureAudit(Node[tuple[Finding, ...]]):
    """Looks for overlap through the history, and for shortcuts in any stateless features."""

    def __init__(
        self,
        design: Design,
        table: str,
        features: Sequence[tuple[Branch, Features]],
        history: float,
    ) -> None:
        self.design, self.features, self.history = design, features, history
        self.name(table, [(branch.block, node.key) for branch, node in features], history)

    def needs(self) -> Sequence[Node[object]]:
        return [self.design, *(node for _, node in self.features)]

    def compute(self, evaluator: Evaluator) -> tuple[Finding, ...]:
        folded = evaluator.get(self.design)
        found = audit_history(folded.outline, folded.splits, self.history)
        tables = [evaluator.get(node).table for _, node in self.features]
        if not any(len(table.columns) for table in tables):
            return tuple(found)
        blocks = join([branch for branch, _ in self.features], tables)
        assert isinstance(blocks, Blocks)
        return tuple(found + audit_features(folded.outline, folded.splits, blocks))
