"""The range of each linear layer's inputs, calibrated on generated pictures so that no project's images count."""

from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageDraw

from mlworker.ml.core.arrays import Floats
from mlworker.ml.encoders.encoder import PIXEL_MEAN, PIXEL_STD

PICTURES = 12
PATCHES_A_SIDE = 14


class Range(NamedTuple):
    centre: Floats  # [inputs]
    max_deviation: Floats  # [inputs]


Ranges = dict[torch.nn.Module, Range]  # By linear layer.


def measure(model: Any) -> Ranges:
    ranges = {}

    def record(layer: torch.nn.Module, inputs: tuple[torch.Tensor, ...]) -> None:
        tokens = inputs[0].flatten(0, -2)
        centre = tokens.mean(dim=0)
        ranges[layer] = Range(centre.numpy(), (tokens - centre).abs().amax(dim=0).numpy())

    rng, side = np.random.default_rng(0), PATCHES_A_SIDE * model.config.patch_size
    pictures = np.stack([_picture(rng, side, shapes=2 ** (1 + number % 6)) for number in range(PICTURES)])
    hooks = [each.register_forward_pre_hook(record) for each in model.modules() if isinstance(each, torch.nn.Linear)]
    with torch.inference_mode():
        model(pixel_values=torch.from_numpy((pictures - PIXEL_MEAN) / PIXEL_STD).permute(0, 3, 1, 2))
    for hook in hooks:
        hook.remove()
    return ranges


def _picture(rng: np.random.Generator, side: int, *, shapes: int) -> Floats:
    """Overlapping shapes of all sizes, with any saturation, brightness and grain."""
    canvas = Image.fromarray(rng.integers(256, size=(3, 3, 3), dtype=np.uint8)).resize((side, side))
    pen = ImageDraw.Draw(canvas)
    for _ in range(shapes):
        corner, extent = side * rng.uniform(-0.2, 1, 2), side * np.exp(rng.uniform(-3.8, 0, 2))
        draw = pen.ellipse if rng.random() < 0.5 else pen.rectangle
        draw((*corner, *corner + extent), fill=tuple(rng.integers(256, size=3).tolist()))
    pixels = np.asarray(canvas, np.float32)
    grey = pixels.mean(axis=2, keepdims=True)
    lit = rng.uniform(0.3, 1) * (grey + rng.random() * (pixels - grey))
    return np.asarray((lit + rng.normal(0, rng.uniform(0, 12), grey.shape)).clip(0, 255), np.float32)
