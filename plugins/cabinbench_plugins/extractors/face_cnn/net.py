"""The net: 8 convolutions, 4 poolings, 3 dense layers, and a class head for training."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional

# The channels of each convolution, in units of `width`; a pooling ends each stage. Convolutions
# cost most at full size, so most come after the first pooling.
STAGES = ((1,), (2, 2), (4, 4, 4), (8, 8))
SMALLEST = 2 ** len(STAGES)  # pixels a side, since each stage halves the picture
DENSE = (256, 128)


def face_net(size: int, width: int, features: int, classes: int, augment: bool) -> nn.Sequential:
    layers: list[nn.Module] = []
    inputs = 1
    for stage in STAGES:
        for place, units in enumerate(stage, start=1):
            layers.append(nn.Conv2d(inputs, units * width, 3, padding=1, bias=False))
            inputs = units * width
            if place == len(stage):
                # Pooling first leaves a quarter as much to normalise.
                layers.append(nn.MaxPool2d(2))
            layers += [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True)]
    layers += [nn.Flatten(), nn.Dropout(0.25)]
    inputs *= (size // SMALLEST) ** 2
    for units in DENSE:
        layers += [nn.Linear(inputs, units), nn.LayerNorm(units), nn.ReLU(inplace=True)]
        inputs = units
    body = nn.Sequential(*layers, nn.Linear(inputs, features))
    return nn.Sequential(
        OrderedDict(pixels=Pixels(augment), body=body, head=nn.Linear(features, classes))
    )


class Pixels(nn.Module):
    """Scales pixel values to lie around zero, and distorts the faces while training."""

    def __init__(self, augment: bool) -> None:
        super().__init__()
        self.augment = augment

    def forward(self, faces: Tensor) -> Tensor:
        faces = (faces - 128.0) / 64
        return distort(faces) if self.training and self.augment else faces


class Features(nn.Module):
    """The last dense layer's outputs, averaged over a face and its mirror image."""

    def __init__(self, net: nn.Sequential) -> None:
        super().__init__()
        self.pixels, self.body, _ = net

    def forward(self, faces: Tensor) -> Tensor:
        faces = self.pixels(faces)
        return (self.body(faces) + self.body(faces.flip(-1))) / 2


def distort(faces: Tensor) -> Tensor:
    """Mirror, turn, zoom, shift, relight and partly cover each face, all at random."""
    n, size, device = len(faces), faces.shape[-1], faces.device

    def within(limit: float) -> Tensor:
        return torch.empty(n, 1, 1, device=device).uniform_(-limit, limit)

    # Coordinates run from -1 to 1, and turns are in radians.
    x = (torch.arange(size, device=device) * 2 + 1) / size - 1
    y = x[:, None]
    turn, zoom, mirror = within(0.3), within(0.2).exp(), within(1).sign()
    cos, sin = turn.cos() * zoom, turn.sin() * zoom
    source_x = cos * mirror * x + (within(0.2) - sin * y)
    source_y = sin * mirror * x + (within(0.2) + cos * y)
    grid = torch.stack([source_x, source_y], dim=-1)
    moved = functional.grid_sample(faces, grid, padding_mode="border", align_corners=False)
    relit = moved[:, 0] * within(0.3).exp() + within(0.4)
    # A negative half side covers nothing, which leaves about two faces in five whole.
    half_side = 0.1 + within(0.45)
    covered = ((x - within(1)).abs() < half_side) & ((y - within(1)).abs() < half_side)
    return relit.masked_fill(covered, 0)[:, None]
