"""Synthetic mill frames of any number and size, from a seed that nothing was tuned on.

Rendering is slow, so past the first `SCENES` they are those scenes again, each time shifted by other pixels.
"""

from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from itertools import repeat

import numpy as np
from PIL import Image

from benchmarks.support.datasets import Dataset, cached_folder
from labeler.demo import mill

SEED = 11
SCENES = 300
MARGIN = 23  # Its square is the number of shifts.
GRAIN = 2


def frames(count, width, height):
    assert count <= SCENES * MARGIN**2, "the shifts would repeat"
    name, scenes = f"tour-{SEED}-{count}-{width}x{height}", list(mill.shoot(SCENES, SEED))
    truth = {_name(scenes[n % SCENES], n): scenes[n % SCENES].label for n in range(count)}

    def write(draft):
        grain = GRAIN * np.random.default_rng(SEED).standard_normal((height + MARGIN, width + MARGIN, 1), np.float32)
        numbers = [range(first, count, SCENES) for first in range(SCENES)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(_write_shifts, scenes, numbers, repeat(grain), repeat(draft)))

    return Dataset(name, cached_folder(name, write), truth)


def _name(scene, number):
    return f"lot{number // SCENES:03}_{scene.name}"


def _write_shifts(scene, numbers, grain, folder):
    height, width, _ = grain.shape
    picture = mill.to_image(np.asarray(Image.open(BytesIO(scene.jpeg)).resize((width, height))) + grain)
    for number in numbers:
        top, left = divmod(number // SCENES, MARGIN)
        shifted = picture.crop((left, top, left + width - MARGIN, top + height - MARGIN))
        shifted.save(folder / _name(scene, number), quality=85)
