"""A net that learns, sample by sample, how far to trust each modality."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from cabinbench import Blocks, Context, Float, Fusion, Int, training

# Scaled features are cut off here, so that one wild value cannot decide a sample.
LIMIT = 6.0


class Gated(Fusion):
    """A learned mix of the modalities, with weights that depend on the sample.

    A gated multimodal unit: each modality is encoded to `units` numbers, and a softmax over the
    modalities that the sample has weighs the codes. While training, each modality is hidden from
    a share `modality_dropout` of the samples, so that the net learns to do without it.
    `output` is the class probabilities of the net's own head, or the mixed code.
    """

    output: Literal["probabilities", "features"] = "probabilities"
    units: PositiveInt = 64
    dropout: training.Dropout = 0.3
    modality_dropout: training.Dropout = 0.15
    learning_rate: PositiveFloat = 2e-3
    weight_decay: NonNegativeFloat = 0.05
    batch_size: PositiveInt = 128
    epochs: PositiveInt = 100
    patience: NonNegativeInt = 8
    validation: training.Validation = 0.2

    accepts_missing = True
    gives = "probabilities"
    space = {
        "units": Int(16, 128, log=True),
        "dropout": Float(0, 0.6),
        "modality_dropout": Float(0, 0.4),
        "learning_rate": Float(3e-4, 1e-2, log=True),
    }

    def fit(self, blocks: Blocks, y: np.ndarray, context: Context = Context()) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        known = np.ma.masked_invalid(blocks.matrix)
        self.centre_, spread = known.mean(axis=0).filled(np.nan), known.std(axis=0).filled(0)
        self.spread_ = np.where(spread > 0, spread, np.inf)
        inputs = self._inputs(blocks)
        self.net_ = training.train(
            lambda: self._net([array.shape[1] for array in inputs.arrays]),
            inputs,
            codes,
            context,
            **training.options(self),
        )
        gates = training.outputs(Gates(self.net_.unit), inputs, context).mean(axis=0)
        context.report.ranking("mean gate", list(dict.fromkeys(blocks.modalities)), gates)
        return self

    def transform(self, blocks: Blocks, context: Context = Context()) -> np.ndarray:
        if self.output == "features":
            return training.outputs(self.net_.unit, self._inputs(blocks), context)
        return training.probabilities(self.net_, self._inputs(blocks), context)

    def _inputs(self, blocks: Blocks) -> training.Arrays:
        scaled = ((blocks.matrix - self.centre_) / self.spread_).clip(-LIMIT, LIMIT)
        parts = replace(blocks, matrix=scaled.astype(np.float32)).by_modality()
        return training.Arrays(*parts.values())

    def _net(self, columns: list[int]) -> Net:
        unit = GatedUnit(columns, self.units, self.dropout, self.modality_dropout)
        return Net(unit, nn.Linear(self.units, len(self.classes_)))


class GatedUnit(nn.Module):
    """Encodes each modality's matrix, which has NaN where missing, and mixes the codes."""

    def __init__(self, columns: list[int], units: int, dropout: float, hidden_share: float) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(
            nn.Sequential(
                nn.Linear(count, units), nn.ReLU(), nn.Dropout(dropout), nn.Linear(units, units)
            )
            for count in columns
        )
        self.gate = nn.Linear(units * len(columns), len(columns))
        self.hidden_share = hidden_share

    def forward(self, *modalities: Tensor) -> Tensor:
        gates, codes = self.weigh(modalities)
        return (gates[..., None] * codes).sum(dim=1)

    def weigh(self, modalities: tuple[Tensor, ...]) -> tuple[Tensor, Tensor]:
        """Return the gates (samples × modalities), and the codes that they weigh."""
        present = torch.stack([~x.isnan().all(dim=1) for x in modalities], dim=1)
        if self.training:
            shown = present & (
                torch.rand(present.shape, device=present.device) >= self.hidden_share
            )
            present = shown.where(shown.any(dim=1, keepdim=True), present)
        encoded = [encode(x.nan_to_num()) for encode, x in zip(self.encoders, modalities)]
        codes = torch.stack(encoded, dim=1).tanh() * present[..., None]
        # A finite penalty keeps the softmax defined for a sample that has no modality at all.
        gates = self.gate(codes.flatten(1)).masked_fill(~present, -1e4).softmax(dim=1)
        return gates * present, codes


class Net(nn.Module):
    def __init__(self, unit: GatedUnit, head: nn.Linear) -> None:
        super().__init__()
        self.unit, self.head = unit, head

    def forward(self, *modalities: Tensor) -> Tensor:
        return self.head(self.unit(*modalities))


class Gates(nn.Module):
    """A unit's gates alone, for the report."""

    def __init__(self, unit: GatedUnit) -> None:
        super().__init__()
        self.unit = unit

    def forward(self, *modalities: Tensor) -> Tensor:
        return self.unit.weigh(modalities)[0]
