"""Synthetic defects, planted on good images. The defaults of the defect maps were chosen on these."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.ndimage import gaussian_filter

KINDS = ("pit", "scratch", "stain", "chip", "rough")


def ellipse(size, rng, smallest, largest) -> Image.Image:
    """A mask with one ellipse that lies wholly inside it, its half-axes given in pixels."""
    width, height = size
    across, down = np.minimum(rng.uniform(smallest, largest, 2), (width / 2.5, height / 2.5))
    x, y = rng.uniform(across, width - across), rng.uniform(down, height - down)
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse((x - across, y - down, x + across, y + down), fill=255)
    return mask


def median_filtered(picture: Image.Image, rng, kernel: int = 9):
    """SIVA's second defect: an area whose pixels are replaced by the median around them. Also its mask."""
    mask = ellipse(picture.size, rng, 20, 60)
    return Image.composite(picture.filter(ImageFilter.MedianFilter(kernel)), picture, mask), np.asarray(mask) > 0


def plant(picture: Image.Image, kind: str, rng):
    """A faint defect on a grey picture, and its mask."""
    pixels, (width, height) = np.asarray(picture, np.float32), picture.size
    mask = Image.new("L", picture.size)
    if kind == "scratch":
        start = rng.uniform(0.2, 0.8, 2) * picture.size
        angles = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.35, rng.integers(4, 14)).cumsum()
        points = start + 6 * np.column_stack([np.cos(angles), np.sin(angles)]).cumsum(axis=0)
        ImageDraw.Draw(mask).line(points.ravel().tolist(), fill=255, width=int(rng.integers(1, 3)))
    elif kind == "chip":
        centre = rng.choice([0.03, 0.97]) * width, rng.uniform(0.1, 0.9) * height
        corners = centre + rng.uniform(-1, 1, (6, 2)) * rng.uniform(10, 24)
        ImageDraw.Draw(mask).polygon(corners.ravel().tolist(), fill=255)
    else:
        mask = ellipse(picture.size, rng, *{"pit": (2.5, 6), "stain": (25, 80), "rough": (10, 35)}[kind])
    strength = gaussian_filter(np.asarray(mask, np.float32) / 255, 7 if kind == "stain" else 0.7)
    change = {
        "stain": rng.choice([-1, 1]) * rng.uniform(0.15, 0.35),
        "rough": gaussian_filter(rng.normal(0, rng.uniform(0.4, 0.9), pixels.shape), 1.2),
    }.get(kind, -rng.uniform(0.25, 0.6))
    changed = (pixels * (1 + strength * change)).clip(0, 255).astype(np.uint8)
    return Image.fromarray(changed), np.asarray(mask) > 0
