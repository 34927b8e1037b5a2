"""Features of a picture from a pretrained vision model, such as DINOv2 (Oquab et al. 2023)."""

import inspect
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cabinbench import Context, Extractor, Images, InputError, Table

from .pretrained import Precision, Source, chosen_layers, inference, table, takes_half

BATCH_PIXELS = 2**18


class ImageEncoder(Extractor):
    """Layers of a pretrained vision transformer or CNN, with a block for each layer.

    `model` is a name on Hugging Face or a folder. The whole picture is resized to `size` squared.
    A layer gives its class token, if it has one, and the mean of each of `grid` × `grid` regions,
    which suits aligned faces. `mirror` averages with the mirror image.
    Needs the extra `pretrained`.
    """

    model: str | Path = "facebook/dinov2-small"
    revision: str = "main"
    layers: tuple[int, ...] = (-1,)
    size: int = 224
    grid: int = 1
    mirror: bool = False
    precision: Precision = "auto"

    kinds = ("image",)

    def transform(self, batch: Images, context: Context = Context()) -> Table:
        if not 32 <= self.size <= 1024 or not 0 < self.grid <= 8:
            raise InputError("image_encoder needs a size from 32 to 1024, and a grid from 1 to 8")
        source = Source(self.model, self.revision)
        half = takes_half(self.precision, "image_encoder", context)
        # Layers that count from the end need the whole net.
        counted = all(type(layer) is int and layer > 0 for layer in self.layers)
        top = max(self.layers, default=None) if counted else None
        net, centre, spread = _loaded(source, source.stamp(), top, context.device, half)
        step, parts = max(1, BATCH_PIXELS // self.size**2), []
        with inference(context, half):
            for first in range(0, len(batch), step):
                rows = range(first, min(first + step, len(batch)))
                pixels = torch.tensor(np.array([square(batch[row], self.size) for row in rows]))
                pixels = ((pixels.to(context.device) - centre) / spread).permute(0, 3, 1, 2)
                views = [pixels, pixels.flip(-1)] if self.mirror else [pixels]
                parts.append(self._pooled(net, torch.cat(views), len(views)))
        return table(
            {
                layer: {name: np.vstack([part[layer][name] for part in parts]) for name in pools}
                for layer, pools in parts[0].items()
            }
        )

    def _pooled(self, net: Any, pixels: Tensor, views: int) -> dict[int, dict[str, np.ndarray]]:
        # Some transformers take another size than they were trained on only when told to.
        asks = "interpolate_pos_encoding" in inspect.signature(net.forward).parameters
        resize = {"interpolate_pos_encoding": True} if asks else {}
        output = net(pixel_values=pixels, output_hidden_states=True, **resize)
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


@lru_cache(maxsize=1)
def _loaded(
    source: Source, stamp: object, top: int | None, device: str, half: bool
) -> tuple[Any, Tensor, Tensor]:
    """The net up to layer `top`, and the centre and spread that it expects of each colour."""
    from transformers import AutoConfig, AutoModel
    from transformers.image_processing_utils import BaseImageProcessor

    config = source.load(AutoConfig)
    # A model of pictures and text, such as CLIP, has its vision tower within.
    config = getattr(config, "vision_config", config)
    # Only a plain stack of layers can be cut short; one with `depths` has stages.
    if top and not hasattr(config, "depths") and top < getattr(config, "num_hidden_layers", 0):
        config.num_hidden_layers, config.vision_use_head = top, False
    net = source.network(AutoModel, device, half, config=config)
    if net.main_input_name != "pixel_values":
        raise InputError(f"image_encoder needs a vision model, and '{source.model}' is not one")
    colours = source.load(BaseImageProcessor)
    centre, spread = torch.tensor([colours.image_mean, colours.image_std], device=device) * 255
    return net, centre, spread
