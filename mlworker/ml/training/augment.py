"""Random changes to training images. Each takes and gives the pixels [h, w, 3] of one image, from 0 to 255."""

from collections.abc import Callable, Collection
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Pixels = NDArray[np.uint8]

OCCASIONAL = 0.2  # The chance of greyscale, of blur and of noise.


def _translate(image: Pixels, rng: np.random.Generator, share: float, fill: Literal["edge", "reflect"]) -> Pixels:
    height, width, _ = image.shape
    margin = max(1, round(share * min(height, width)))
    top, left = rng.integers(2 * margin + 1, size=2)
    return np.pad(image, ((margin, margin), (margin, margin), (0, 0)), fill)[top : top + height, left : left + width]


def shift(image: Pixels, rng: np.random.Generator) -> Pixels:
    return _translate(image, rng, 0.03, "edge")


def crop(image: Pixels, rng: np.random.Generator) -> Pixels:
    """The usual crop of CIFAR training: 4 pixels in 32."""
    return _translate(image, rng, 0.125, "reflect")


def flip(image: Pixels, rng: np.random.Generator) -> Pixels:
    return image[:, ::-1] if rng.random() < 0.5 else image


def jitter(image: Pixels, rng: np.random.Generator) -> Pixels:
    """Brightness, and a slight colour cast."""
    gains = np.exp(rng.uniform(-0.35, 0.35)) * rng.uniform(0.92, 1.08, size=3)
    tables = np.minimum(np.outer(gains, np.arange(256)), 255).round().astype(int)
    return np.asarray(Image.fromarray(image).point(tables.ravel().tolist()))


def greyscale(image: Pixels, rng: np.random.Generator) -> Pixels:
    return np.asarray(Image.fromarray(image).convert("L").convert("RGB")) if rng.random() < OCCASIONAL else image


def blur(image: Pixels, rng: np.random.Generator) -> Pixels:
    if rng.random() >= OCCASIONAL:
        return image
    return np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.6))))


def noise(image: Pixels, rng: np.random.Generator) -> Pixels:
    if rng.random() >= OCCASIONAL:
        return image
    grain = rng.standard_normal((*image.shape[:2], 1), dtype=np.float32) * rng.uniform(1, 3)
    return np.asarray((image + grain).round().clip(0, 255), dtype=np.uint8)


AUGMENTATIONS: dict[str, Callable[[Pixels, np.random.Generator], Pixels]] = {
    change.__name__: change for change in (shift, crop, flip, jitter, greyscale, blur, noise)
}


def augment(images: Pixels, names: Collection[str], rng: np.random.Generator) -> Pixels:
    """A changed copy of `images` [n, h, w, 3]."""
    changed = np.empty_like(images)
    for row, image in enumerate(images):
        for name in names:
            image = AUGMENTATIONS[name](image, rng)
        changed[row] = image
    return changed
