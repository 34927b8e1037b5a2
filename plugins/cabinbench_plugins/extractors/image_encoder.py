"""Features of a picture from a pretrained vision model, such as DINOv2 (Oquab et al. 2023)."""

import inspect
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Self

import cv2
import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from cabinbench import Context, Extractor, Images, InputError, Table

from .pretrained import (
    Layers,
    Precision,
    Source,
    chosen_layers,
    inference,
    model_versions,
    on_device,
    table,
    takes_half,
)

BATCH_PIXELS = 2**18


class ImageEncoder(Extractor):
    """Layers of a pretrained vision transformer or CNN, with a block for each layer.

    `model` is a name on Hugging Face or a folder. The whole picture is resized to `size` squared.
    A layer gives its class token, if it has one, and the mean of each of `grid` × `grid` regions,
    which suits aligned faces. `mirror` averages with the mirror image. The features of `frames`
    frames of each window, evenly spread, are averaged. Needs the extra `pretrained`.
    """

    model: str | Path = "facebook/dinov2-small"
    revision: str = "main"
    layers: Layers = (-1,)
    size: Annotated[int, Field(ge=32, le=1024)] = 224
    grid: Annotated[int, Field(ge=1, le=8)] = 1
    mirror: bool = False
    precision: Precision = "auto"
    frames: Annotated[int, Field(ge=1, le=64)] = 1

    kinds = ("image",)
    state_version = 2

    @classmethod
    def upgrade_state(cls, saved: dict[str, object], version: int) -> dict[str, object]:
        return saved | {"frames": 1}

    def versions(self) -> dict[str, str]:
        return model_versions(self.model, self.revision)

    def transform(self, batch: Images, context: Context = Context()) -> Table:
        source = Source.pin(self.model, self.revision)
        half = takes_half(self.precision, "image_encoder", context)
        # Layers that count from the end need the whole net.
        top = max(self.layers) if min(self.layers) > 0 else None
        net, colours = _loaded(source, top, half)
        net = on_device(net, context.device)
        at_once, parts = max(1, BATCH_PIXELS // self.size**2), []
        batch = batch.spread(self.frames).shrunk(self.size)
        with inference(context, half):
            for first in range(0, len(batch), at_once):
                rows = range(first, min(first + at_once, len(batch)))
                pixels = torch.tensor(np.array([square(batch[row], self.size) for row in rows]))
                pixels = colours.apply(pixels.to(context.device)).permute(0, 3, 1, 2)
                views = [pixels, pixels.flip(-1)] if self.mirror else [pixels]
                parts.append(self._pooled(net, torch.cat(views), len(views)))
        return table(
            {
                layer: {name: self._means([part[layer][name] for part in parts]) for name in pools}
                for layer, pools in parts[0].items()
            }
        )

    def _means(self, parts: list[np.ndarray]) -> np.ndarray:
        values = np.vstack(parts)
        return values.reshape(-1, self.frames, values.shape[1]).mean(axis=1)

    def _pooled(self, net: Any, pixels: Tensor, views: int) -> dict[int, dict[str, np.ndarray]]:
        # Some transformers take another size than they were trained on only when told to.
        asks = "interpolate_pos_encoding" in inspect.signature(net.forward).parameters
        options: dict[str, Any] = {"interpolate_pos_encoding": True} if asks else {}
        if hasattr(net.config, "mask_ratio"):
            # ViT-MAE sorts its patches by this noise, also when it hides none of them.
            patches = (self.size // net.config.patch_size) ** 2
            options["noise"] = torch.arange(patches, device=pixels.device).expand(len(pixels), -1)
        output = net(pixel_values=pixels, output_hidden_states=True, **options)
        states = output.hidden_states
        pooled: dict[int, dict[str, np.ndarray]] = {}
        for layer in chosen_layers(self.layers, len(states) - 1, "image_encoder"):
            state, pools = states[layer].float(), {}
            if state.ndim == 3:
                # Patches come last, after the class token and any registers.
                side = int(state.shape[1] ** 0.5)
                if state.shape[1] > side**2:
                    pools["class"] = state[:, 0]
                elif layer == len(states) - 1 and output.get("pooler_output") is not None:
                    # SigLIP has no class token, and pools by attention instead.
                    pools["class"] = output.pooler_output.float()
                state = state[:, -(side**2) :].mT.unflatten(2, (side, side))
            pools["mean"] = functional.adaptive_avg_pool2d(state, self.grid).flatten(1)
            pooled[layer] = {
                name: values.unflatten(0, (views, -1)).mean(dim=0).cpu().numpy()
                for name, values in pools.items()
            }
        return pooled


def square(pixels: np.ndarray | None, size: int) -> np.ndarray:
    assert pixels is not None, "extractors are given only the samples that have a picture"
    interpolation = cv2.INTER_AREA if min(pixels.shape[:2]) > size else cv2.INTER_CUBIC
    resized = cv2.resize(pixels, (size, size), interpolation=interpolation)
    return resized if resized.ndim == 3 else cv2.cvtColor(resized, cv2.COLOR_GRAY2RGB)


@dataclass(frozen=True, eq=False)
class Colours:
    """How a model expects pixels: each colour's centre and spread out of 255, and their order."""

    centre: Tensor
    spread: Tensor
    blue_first: bool = False

    @classmethod
    def of(cls, source: Source) -> Self:
        from transformers import AutoImageProcessor
        from transformers.image_processing_utils import BaseImageProcessor

        # The base class reads the stated values without importing a processor's own libraries.
        processor, blue_first = source.load(BaseImageProcessor), False
        mean, std = (getattr(processor, name, None) for name in ("image_mean", "image_std"))
        if mean is None or std is None:
            processor = source.load(AutoImageProcessor)  # its class has the defaults
            blue_first = getattr(processor, "do_flip_channel_order", False)
            normalises = getattr(processor, "do_normalize", False)
            mean, std = (processor.image_mean, processor.image_std) if normalises else (0.0, 1.0)
        return cls(torch.tensor(mean) * 255, torch.tensor(std) * 255, blue_first)

    def apply(self, pixels: Tensor) -> Tensor:
        """Scale pictures × height × width × RGB bytes."""
        scaled = (pixels - self.centre.to(pixels.device)) / self.spread.to(pixels.device)
        return scaled.flip(-1) if self.blue_first else scaled


@lru_cache(maxsize=1)
def _loaded(source: Source, top: int | None, half: bool) -> tuple[Any, Colours]:
    """Load the net up to layer `top` onto the CPU, with the colours that it expects."""
    from transformers import AutoConfig, AutoModel

    config = source.load(AutoConfig)
    # A model of pictures and text, such as CLIP, has its vision tower within.
    config = getattr(config, "vision_config", config)
    # Only a plain stack of layers can be cut short; one with `depths` has stages.
    if top and not hasattr(config, "depths") and top < getattr(config, "num_hidden_layers", 0):
        config.num_hidden_layers, config.vision_use_head = top, False
    if hasattr(config, "mask_ratio"):
        config.mask_ratio = 0.0  # ViT-MAE would hide three patches in four, at random
    net = source.network(AutoModel, half, config=config)
    if net.main_input_name != "pixel_values":
        raise InputError(f"image_encoder needs a vision model, and '{source.model}' is not one")
    return net, Colours.of(source)
