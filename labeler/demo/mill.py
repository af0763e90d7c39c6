"""Synthetic camera clips of steel bars running up to a stopper.

A frame is `aligned` when it has bars and every bar touches the stopper. As in a real mill, the
label hangs on a gap of a few pixels near one edge, while bar count, profile and light change the
whole picture, and frames of one clip are near-duplicates.
"""

import csv
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT = 800, 600  # the table, seen from above
FRAME = (640, 480)
STOPPER_X = 690
SMALLEST_GAP = 7  # table pixels; a bar either touches or rests at least this far off


@dataclass(frozen=True)
class Bar:
    top: int
    skin: Image.Image
    start_gap: float
    rest_gap: float


class Frame(NamedTuple):
    name: str
    label: str
    clip: str
    light: str
    gap: int  # The widest, in table pixels; -1 for an empty table.
    jpeg: bytes


Shot = tuple[Image.Image, np.ndarray]  # The scene from above, and the corners of the camera's view of it.


def noise(rng: np.random.Generator, size: tuple[int, int], grain: tuple[int, int]) -> np.ndarray:
    cells = rng.normal(size=(size[1] // grain[1] + 2, size[0] // grain[0] + 2)).astype(np.float32)
    return np.asarray(Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC))[..., None]


def to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))


def draw_table(rng: np.random.Generator) -> Image.Image:
    size = (WIDTH, HEIGHT)
    pixels = np.array([108.0, 92, 84]) + 11 * noise(rng, size, (90, 9)) + 7 * noise(rng, size, (3, 2))
    for left in (150, 560):
        shine = np.sin(np.linspace(0.3, 2.8, 64))[None, :, None]
        pixels[:, left : left + 64] = np.array([150, 112, 80]) * shine + 6 * noise(rng, (64, HEIGHT), (30, 3))
    blue = np.array([55.0, 120, 205]) + 9 * noise(rng, size, (40, 40))
    pixels[:45], pixels[-45:], pixels[:, STOPPER_X + 45 :] = blue[:45], blue[-45:], blue[:, STOPPER_X + 45 :]
    pixels[45:-45, STOPPER_X : STOPPER_X + 45] = np.array([150, 138, 100]) + 26 * noise(rng, (45, HEIGHT - 90), (9, 14))
    return to_image(pixels)


def draw_bars(rng: np.random.Generator) -> list[Bar]:
    count = int(rng.choice(5, p=[0.03, 0.12, 0.4, 0.25, 0.2]))
    lane = (HEIGHT - 130) // max(count, 1)
    width = int(rng.uniform(0.4, 0.8) * min(lane, 190))
    profile = np.repeat(rng.uniform(70, 225, size=int(rng.integers(2, 6))), width)
    profile = profile[np.linspace(0, len(profile) - 1, width).astype(int), None, None]
    short = int(rng.integers(count)) if count and rng.random() < 0.22 else None
    bars = []
    for index in range(count):
        skin = profile * np.array([0.95, 1, 1.05]) * rng.uniform(0.8, 1.1) + 7 * noise(rng, (WIDTH, width), (120, 4))
        top = 65 + index * lane + int(rng.uniform(0, lane - width))
        rest_gap = rng.uniform(SMALLEST_GAP, 40) if index == short else 0.0
        bars.append(Bar(top, to_image(skin), rest_gap + rng.uniform(60, 220), rest_gap))
    return bars


def gap_at(bar: Bar, travelled: float) -> float:
    gap = max(bar.rest_gap, bar.start_gap - travelled)
    return gap if gap >= SMALLEST_GAP else 0.0


def draw_frame(table: Image.Image, bars: list[Bar], gaps: list[float]) -> Image.Image:
    scene = table.copy()
    pen = ImageDraw.Draw(scene, "RGBA")
    for bar, gap in zip(bars, gaps, strict=True):
        end = round(STOPPER_X - gap)
        pen.rectangle((0, bar.top + 8, end - 1, bar.top + bar.skin.height + 14), fill=(0, 0, 0, 95))
        scene.paste(bar.skin, (end - WIDTH, bar.top))
    return scene


def photograph(
    scene: Image.Image, corners: np.ndarray, light: np.ndarray, dark: bool, rng: np.random.Generator
) -> Image.Image:
    shaken = corners + rng.normal(0, 1.2, size=2)
    view = scene.transform(
        FRAME, Image.Transform.QUAD, tuple(shaken.ravel()), Image.Resampling.BILINEAR, fillcolor=(40, 70, 130)
    )
    view = view.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.1)))
    grain = rng.standard_normal((FRAME[1], FRAME[0], 1), dtype=np.float32) * (5 if dark else 2)
    return to_image(np.asarray(view, dtype=np.float32) * light + grain)


def shoot(frames: int, seed: int, disturb: Callable[[Shot], Shot] = lambda shot: shot) -> Iterator[Frame]:
    rng = np.random.default_rng(seed)
    table = draw_table(rng)
    camera = np.array([[120, -40], [170, 520], [770, 640], [880, 10]]) + rng.normal(0, 14, size=(4, 2))
    taken = 0
    while taken < frames:
        clip = f"stopper_{seed}_{taken:06d}"
        bars, dark = draw_bars(rng), bool(rng.random() < 0.4)
        light = (rng.uniform(0.3, 0.6) if dark else rng.uniform(0.85, 1.15)) * rng.uniform(0.9, 1.1, size=3)
        light = (light * (1 + (0.3 if dark else 0.1) * noise(rng, FRAME, (260, 260)))).astype(np.float32)
        corners, speed = camera + rng.normal(0, 3, size=(4, 2)), rng.uniform(50, 90)
        for number in range(min(int(rng.integers(6, 15)), frames - taken)):
            gaps = [gap_at(bar, 60 + speed * number) for bar in bars]
            shot = disturb((draw_frame(table, bars, gaps), corners))
            photograph(*shot, light, dark, rng).save(jpeg := BytesIO(), "JPEG", quality=85)
            label = "aligned" if gaps and max(gaps) == 0 else "not_aligned"
            gap = round(max(gaps, default=-1))
            yield Frame(f"{clip}_frame_{number}.jpg", label, clip, "bad" if dark else "good", gap, jpeg.getvalue())
            taken += 1


def render(out: Path, frames: int, seed: int) -> None:
    """Write `out/frames/<clip>_frame_<n>.jpg`, and `out/truth.csv` last."""
    (out / "frames").mkdir(parents=True, exist_ok=True)
    rows = []
    for frame in shoot(frames, seed):
        (out / "frames" / frame.name).write_bytes(frame.jpeg)
        rows.append(frame[:-1])
    with (out / "truth.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "label", "clip", "light", "gap_px"), *rows])
