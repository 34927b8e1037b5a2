"""What the pretrained encoders share: loading weights, choosing layers, and naming columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import nn

from cabinbench import Context, InputError, Table, training
from cabinbench_plugins.extras import needs

Precision = Literal["auto", "float32"]
Layers = Annotated[tuple[int, ...], Field(min_length=1)]


def model_versions(model: str | Path, revision: str) -> dict[str, str]:
    """Ask Hugging Face for the revision's commit, which keys results. A folder has no commit."""
    if Path(model).is_dir():
        return {}
    return {f"the model {model} at {revision}": _resolve(str(model), revision, cached=False)}


def _resolve(model: str, revision: str, cached: bool) -> str:
    """Return the revision's commit, which the hub's client then keeps in its cache.

    With `cached`, or offline, the commit kept there answers without a request.
    """
    needs("transformers", "pretrained")
    from huggingface_hub import resolve_revision
    from huggingface_hub.errors import RevisionResolutionError

    try:
        return resolve_revision(model, revision=revision, local_files_only=cached).resolved
    except (OSError, ValueError, RevisionResolutionError) as error:
        if cached:
            return _resolve(model, revision, cached=False)
        raise _unloadable(model, error) from error


def _unloadable(model: str | Path, error: Exception) -> InputError:
    return InputError(f"cannot load '{model}' as a folder or from Hugging Face: {error}")


@dataclass(frozen=True)
class Source:
    """One version of a model's weights: a commit on Hugging Face, or a folder as it is now."""

    model: str | Path
    commit: str | None = None
    modified: tuple[int, ...] = ()  # of a folder's files, so that a long-lived process reloads them

    @classmethod
    def pin(cls, model: str | Path, revision: str) -> Self:
        """Take the commit that `model_versions` last gave, even if the branch has moved since."""
        needs("transformers", "pretrained")
        if not Path(model).is_dir():
            return cls(model, _resolve(str(model), revision, cached=True))
        files = sorted(Path(model).iterdir())
        return cls(model, modified=tuple(file.stat().st_mtime_ns for file in files))

    def load(self, loader: Any, **options: Any) -> Any:
        """Load with a class of transformers, never running code that comes with the model."""
        from transformers.utils import logging

        # Leaving the decoder and the upper layers unread is intended.
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            return loader.from_pretrained(
                self.model, revision=self.commit, trust_remote_code=False, **options
            )
        except (OSError, ValueError, ImportError) as error:
            raise _unloadable(self.model, error) from error

    def network(self, loader: Any, half: bool, **options: Any) -> Any:
        """Load the net onto the CPU. With `half`, products take bfloat16; all else is float32."""
        net, found = self.load(loader, dtype=torch.float32, output_loading_info=True, **options)
        # transformers fills such gaps with random numbers. ViT's pooler is unused, so may lack.
        if lacking := sorted(key for key in found["missing_keys"] if "pooler" not in key):
            raise InputError(f"'{self.model}' has no weights for {lacking[0]}")
        for layer in net.modules():
            if half and isinstance(
                layer, nn.Linear | nn.Conv1d | nn.Conv2d | nn.MultiheadAttention
            ):
                layer.bfloat16()
        return net.eval()


def on_device(net: Any, device: str) -> Any:
    """Return the net on a device. A GPU gets a copy, so that a cached net holds none of it."""
    return net if device == "cpu" else deepcopy(net).to(device)


def takes_half(precision: Precision, name: str, context: Context) -> bool:
    """Decide whether to multiply in bfloat16, and say so in a note."""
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
    """Return the layers sorted, with negative numbers resolved. Layer 0 is the embedded input."""
    if not all(-depth <= n <= depth for n in layers):
        raise InputError(f"{name}: this model's layers are 0 to {depth}, unlike {list(layers)}")
    return sorted({layer % (depth + 1) for layer in layers})


def table(layers: dict[int, dict[str, np.ndarray]]) -> Table:
    """Make a table with a block for each layer, from its pooled outputs by name."""
    parts = [(f"layer{n}", pool, v) for n, pools in layers.items() for pool, v in pools.items()]
    names = [(b, f"{b}_{pool}{i}") for b, pool, values in parts for i in range(values.shape[1])]
    blocks, columns = zip(*names)
    return Table(np.hstack([values for *_, values in parts], dtype=float), columns, blocks)
