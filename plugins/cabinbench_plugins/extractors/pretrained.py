"""What the pretrained encoders share: loading weights, choosing layers, and naming columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

from cabinbench import Context, InputError, Table, training
from cabinbench_plugins.extras import needs

Precision = Literal["auto", "float32"]


@dataclass(frozen=True)
class Source:
    """A model's name on Hugging Face with a branch or commit, or a folder."""

    model: str | Path
    revision: str

    def __post_init__(self) -> None:
        needs("transformers", "pretrained")

    def load(self, loader: Any, **options: Any) -> Any:
        """`loader` is a class of transformers. No code of the model's own is ever run."""
        from transformers.utils import logging

        # Leaving the decoder and the upper layers unread is intended.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            return loader.from_pretrained(
                self.model, revision=self.revision, trust_remote_code=False, **options
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load '{self.model}' as a folder or from Hugging Face: {error}"
            ) from error

    def network(self, loader: Any, device: str, half: bool, **options: Any) -> Any:
        """Ready for `inference`. Only the products take bfloat16; sums and norms stay float32."""
        net, found = self.load(loader, dtype=torch.float32, output_loading_info=True, **options)
        # transformers fills such gaps with random numbers. ViT's pooler may lack: it goes unread.
        if lacking := sorted(key for key in found["missing_keys"] if "pooler" not in key):
            raise InputError(f"'{self.model}' has no weights for {lacking[0]}")
        for layer in net.modules():
            if half and isinstance(
                layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.MultiheadAttention
            ):
                layer.bfloat16()
        return net.to(device).eval()

    def stamp(self) -> tuple[int, ...]:
        """Changes when a folder's files do, so that a long-lived process reloads them."""
        return tuple(file.stat().st_mtime_ns for file in sorted(Path(self.model).glob("*")))


def takes_half(precision: Precision, name: str, context: Context) -> bool:
    half = precision == "auto" and training.has_bfloat16(torch.device(context.device))
    if half:
        context.report.note(f"{name} multiplied in bfloat16")
    return half


@contextmanager
def inference(context: Context, half: bool) -> Iterator[None]:
    mixed = torch.autocast(torch.device(context.device).type, torch.bfloat16, enabled=half)
    with training.session(context), torch.inference_mode(), mixed:
        yield


def chosen_layers(layers: Sequence[int], depth: int, name: str) -> list[int]:
    """Sorted, with those that count from the end resolved. Layer 0 is the embedded input."""
    if not layers or not all(type(n) is int and -depth <= n <= depth for n in layers):
        raise InputError(f"{name}: this model's layers are 0 to {depth}, unlike {list(layers)}")
    return sorted({layer % (depth + 1) for layer in layers})


def table(layers: dict[int, dict[str, np.ndarray]]) -> Table:
    """A block for each layer, from its pooled outputs by name."""
    parts = [(f"layer{n}", pool, v) for n, pools in layers.items() for pool, v in pools.items()]
    names = [(b, f"{b}_{pool}{i}") for b, pool, values in parts for i in range(values.shape[1])]
    blocks, columns = zip(*names)
    return Table(np.hstack([values for *_, values in parts], dtype=float), columns, blocks)
