"""Synthetic mill frames of what should not happen: a covered lens, a turned camera, an object on the table."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.support.datasets import CACHE, Dataset
from labeler.demo import mill
from labeler.demo.mill import HEIGHT, WIDTH, Shot

SIZE = (WIDTH, HEIGHT)
COVERED_SHARE = (0.6, 1.2)  # Of the scene's width.
TURN_DEGREES = (15, 60)
OBJECT_SHARE = (0.1, 0.25)  # Of the scene's area.


def _stuff(rng: np.random.Generator, brightest: float, grain: int) -> Image.Image:
    return mill.to_image(rng.uniform(10, brightest, size=3) + 12 * mill.noise(rng, SIZE, (grain, grain)))


def cover_lens(rng: np.random.Generator, shot: Shot) -> Shot:
    """Something out of focus, from one side, over most of the view or all of it."""
    (scene, corners), reach = shot, rng.uniform(*COVERED_SHARE) * WIDTH
    mask = Image.new("L", SIZE)
    ImageDraw.Draw(mask).rectangle((0, 0, reach, HEIGHT) if rng.random() < 0.5 else (WIDTH - reach, 0, *SIZE), 255)
    return Image.composite(_stuff(rng, 140, 200), scene, mask.filter(ImageFilter.GaussianBlur(30))), corners


def turn_camera(rng: np.random.Generator, shot: Shot) -> Shot:
    (scene, corners), angle = shot, np.radians(rng.uniform(*TURN_DEGREES) * rng.choice([-1, 1]))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    return scene, (corners - corners.mean(axis=0)) @ turn + corners.mean(axis=0)


def drop_object(rng: np.random.Generator, shot: Shot) -> Shot:
    """A plate, a box or a rag of any colour, with its shadow."""
    (scene, corners), sides = shot, int(rng.choice([4, 5, 7, 24]))
    angles = rng.uniform(0, 2 * np.pi) + np.arange(sides) * 2 * np.pi / sides
    radius = np.sqrt(rng.uniform(*OBJECT_SHARE) * WIDTH * HEIGHT / (sides / 2 * np.sin(2 * np.pi / sides)))
    stretch = rng.uniform(0.75, 1.3) ** np.array([1, -1])
    outline = radius * stretch * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.uniform((330, 220), (600, 380))
    ImageDraw.Draw(scene, "RGBA").polygon((outline + 12).ravel().tolist(), (0, 0, 0, 95))
    mask = Image.new("L", SIZE)
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), 255)
    return Image.composite(_stuff(rng, 240, int(rng.integers(6, 80))), scene, mask), corners


MISHAPS: dict[str, Callable[[np.random.Generator, Shot], Shot]] = {
    "covered_lens": cover_lens,
    "turned_camera": turn_camera,
    "foreign_object": drop_object,
}


def shoot(mishap: str, frames: int, seed: int) -> Iterator[mill.Frame]:
    """The first frames of this seed's mill, each with a mishap of its own."""
    return mill.shoot(frames, seed, partial(MISHAPS[mishap], np.random.default_rng([seed, 1])))


def mishap_frames(seed: int, each: int) -> Dataset:
    name = f"mishaps-{seed}-{each}"
    truth = {f"{kind}/{number}.jpg": kind for kind in MISHAPS for number in range(each)}
    found = Dataset(name, CACHE / name, truth)
    if not found.files[-1].exists():
        frames = (frame for kind in MISHAPS for frame in shoot(kind, each, seed))
        for file, frame in zip(found.files, frames, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(frame.jpeg)
    return found
