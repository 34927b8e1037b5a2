"""The one training loop of every torch component, built in or not.

    net = training.train(lambda: nn.Linear(X.shape[1], n_classes), X, y, context, epochs=50)
    probabilities = training.probabilities(net, X_new, context)

`inputs` is an array, or anything with a length that gives a batch for an array of row numbers,
so data larger than memory can be read as it is needed. A batch is an array or a list of arrays,
which become the arguments of the net; floats arrive as float32.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Annotated, Any, Protocol

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from cabinbench.contracts.context import Context
from cabinbench.contracts.parameters import checked

__all__ = [
    "Arrays",
    "Dropout",
    "Inputs",
    "Validation",
    "has_bfloat16",
    "options",
    "outputs",
    "probabilities",
    "session",
    "train",
]

Loss = Callable[[Tensor, Tensor], Tensor]
# Annotations for a component's parameters: the share of rows held out, and of units dropped.
Validation = Annotated[float, Field(ge=0, le=0.5)]
Dropout = Annotated[float, Field(ge=0, le=1)]
_OPTIONS = ("epochs", "batch_size", "learning_rate", "weight_decay", "validation", "patience")

# torch's generator and thread count belong to the process, so threads take turns.
_LOCK = threading.RLock()
# Rows in one forward pass hold about this many numbers.
_CHUNK_NUMBERS = 2**18


class Inputs(Protocol):
    """Anything with a length that returns a batch for an array of row numbers."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: np.ndarray, /) -> Any: ...


class Arrays:
    """Inputs for a net with several arguments: an array for each, with the same rows."""

    def __init__(self, *arrays: np.ndarray) -> None:
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays[0])

    def __getitem__(self, rows: np.ndarray) -> list[np.ndarray]:
        return [array[rows] for array in self.arrays]


def options(component: object) -> dict[str, Any]:
    """Return those of a component's parameters that `train` takes under the same name.

    Use it as `train(build, X, y, context, **options(self))`.
    """
    return {name: getattr(component, name) for name in _OPTIONS if hasattr(component, name)}


def train[Net: nn.Module](
    build: Callable[[], Net],
    inputs: Inputs,
    y: np.ndarray,
    context: Context = Context(),
    *,
    epochs: PositiveInt,
    batch_size: PositiveInt = 64,
    learning_rate: PositiveFloat = 1e-3,
    weight_decay: NonNegativeFloat = 0.0,
    validation: Validation = 0.2,
    patience: NonNegativeInt | None = 10,
    anneal: bool = False,
    loss: Loss = functional.cross_entropy,
) -> Net:
    """Train the net that `build` makes by AdamW, and return it on the CPU, in evaluation mode.

    The net gives a logit per class, and `y` holds class numbers. About `validation` of the rows
    are held out by `context.holdout`: the epoch with the least loss on them is kept, and training
    stops `patience` epochs after it. With 0, every row trains and the last epoch is kept.
    `anneal` warms the learning rate up and lowers it to zero by the last epoch.
    """
    checked(train, locals())
    rows, held = context.holdout(y, validation) if validation else (np.arange(len(y)), y[:0])
    device, labels = torch.device(context.device), torch.tensor(y, dtype=torch.long)
    curves: dict[str, dict[str, list[float]]] = {"loss": {}, "accuracy": {}}

    def record(side: str, logits: Tensor, scored: np.ndarray) -> float:
        mean_loss = loss(logits, labels[scored]).item()
        hits = (logits.argmax(dim=1) == labels[scored]).float().mean().item()
        if not math.isfinite(mean_loss):
            raise FloatingPointError(f"the {side} loss is {mean_loss}; lower the learning rate")
        curves["loss"].setdefault(side, []).append(mean_loss)
        curves["accuracy"].setdefault(side, []).append(hits)
        return mean_loss

    with session(context):
        net = _placed(build(), device)
        half = _takes_images(net) and has_bfloat16(device)
        optimiser = torch.optim.AdamW(
            net.parameters(), learning_rate, weight_decay=weight_decay, fused=True
        )
        # Batches of even size: a last one of a single row would break batch normalisation.
        batches = math.ceil(len(rows) / batch_size)
        shuffler = np.random.RandomState(context.seed)
        best, best_epoch, kept = math.inf, 0, None
        for epoch in range(epochs):
            net.train()
            order, seen = shuffler.permutation(rows), []
            for number, batch in enumerate(np.array_split(order, batches)):
                if anneal:
                    progress = (epoch + (number + 0.5) / batches) / epochs
                    optimiser.param_groups[0]["lr"] = learning_rate * _warm_cosine(progress)
                with torch.autocast(device.type, torch.bfloat16, enabled=half):
                    logits = net(*_tensors(inputs[batch], device)).float()
                optimiser.zero_grad()
                loss(logits, labels[batch].to(device)).backward()
                optimiser.step()
                seen.append(logits.detach())
            record("training", torch.cat(seen).cpu(), order)
            if not len(held):
                continue
            held_loss = record("validation", _forward(net.eval(), inputs, held, device), held)
            if held_loss < best:
                best, best_epoch, kept = held_loss, epoch, deepcopy(net.state_dict())
            elif patience is not None and epoch - best_epoch >= patience:
                break
    if kept is not None:
        net.load_state_dict(kept)
    for name, lines in curves.items():
        context.report.curve(f"{name} by epoch", np.arange(epoch + 1) + 1, lines, "epoch", name)
    net.zero_grad()
    # Only contiguous weights can be saved.
    return net.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def outputs(net: nn.Module, inputs: Inputs, context: Context = Context()) -> np.ndarray:
    """Run a trained net, or a part of one, on every row. It always computes in float32."""
    device = torch.device(context.device)
    with session(context):
        placed = _placed(deepcopy(net), device)
        return _forward(placed, inputs, np.arange(len(inputs)), device).double().numpy()


def probabilities(net: nn.Module, inputs: Inputs, context: Context = Context()) -> np.ndarray:
    """Return class probabilities: the softmax of `outputs`."""
    return torch.from_numpy(outputs(net, inputs, context)).softmax(dim=1).numpy()


@contextmanager
def session(context: Context) -> Iterator[None]:
    """Seed torch and limit its threads within the block, and restore both afterwards."""
    device = torch.device(context.device)
    repeatable = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with _LOCK, repeatable, torch.random.fork_rng([device] if device.type == "cuda" else []):
        threads = torch.get_num_threads()
        torch.set_num_threads(context.threads)
        torch.manual_seed(context.seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


@torch.no_grad()
def _forward(net: nn.Module, inputs: Inputs, rows: np.ndarray, device: torch.device) -> Tensor:
    row_size = sum(part.numel() for part in _tensors(inputs[rows[:1]], device))
    chunks = np.array_split(
        rows, np.clip(len(rows) * row_size // _CHUNK_NUMBERS, 1, max(len(rows), 1))
    )
    return torch.cat([net(*_tensors(inputs[chunk], device)) for chunk in chunks]).cpu()


def _tensors(batch: Any, device: torch.device) -> list[Tensor]:
    parts = batch if isinstance(batch, list | tuple) else [batch]
    tensors = (torch.as_tensor(part) for part in parts)
    return [(part.float() if part.is_floating_point() else part).to(device) for part in tensors]


def _warm_cosine(progress: float, warm_up: float = 0.1) -> float:
    if progress < warm_up:
        return progress / warm_up
    return (1 + math.cos(math.pi * (progress - warm_up) / (1 - warm_up))) / 2


def _placed[Net: nn.Module](net: Net, device: torch.device) -> Net:
    if _takes_images(net):
        net.to(memory_format=torch.channels_last)
    return net.to(device)


def _takes_images(net: nn.Module) -> bool:
    """Whether the net has 2-D convolutions. They gain from bfloat16; small dense layers do not."""
    return any(isinstance(layer, nn.Conv2d) for layer in net.modules())


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has bfloat16 instructions. Emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
