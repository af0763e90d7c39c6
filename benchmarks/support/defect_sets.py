"""The sets that defect maps are measured on, with their bags computed once. Masks only ever score a map."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import fclusterdata

from benchmarks.support import datasets, planted
from benchmarks.support.datasets import CACHE, Dataset
from benchmarks.support.published import BACKBONE
from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.patch_encoder import PatchEncoder
from station import decoder

MOST_PATCHES = 4096  # A project's default.
GOOD = {"ok", "free"}
SAME_SIZE = 4  # Pixels.


def encoder():
    return PatchEncoder(BACKBONE, most_patches=MOST_PATCHES, cache=CACHE / "encoders")


def bags_of(files):
    """An interrupted run goes on where it stopped."""
    shared = encoder()

    def encode(file):
        return shared.encode(np.asarray(decoder.decode(file.read_bytes(), size=None))).grid

    def bag(file):
        name = file.resolve().relative_to(CACHE.resolve()).with_suffix(".npy")
        return Bag(datasets.cached_array(f"bags-{shared.version}/{name}", lambda: encode(file)))

    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        return list(pool.map(bag, files))


def class_targets(dataset):
    defects = [name for name in dataset.classes if name not in GOOD]
    return np.array([[truth == name for name in defects] for truth in dataset.truth.values()], np.int8)


def masks_of(dataset):
    """By row, for the defective images."""
    masks = datasets.public_set(f"{dataset.name}-masks")
    by_stem = {file.stem: file for file in masks.files}
    rows = np.flatnonzero(class_targets(dataset).any(axis=1))
    return {row: np.asarray(Image.open(by_stem[dataset.files[row].stem]).convert("L")) > 127 for row in rows}


def tile_groups(dataset):
    """Tiles recur at several exposures, so images of one class and nearly one size are chained together."""
    sizes = np.array([Image.open(file).size for file in dataset.files], float)
    classes = dataset.class_indexes
    return fclusterdata(np.column_stack([sizes, 1000 * classes]), SAME_SIZE, "distance", "chebyshev", method="single")


def with_second_defect(dagm):
    """DAGM with a median-filtered area on a random half of its images: the files, and each one's two labels."""
    rng, files = np.random.default_rng(0), []
    filtered = rng.permutation(len(dagm.files)) % 2 == 0
    for file, is_filtered in zip(dagm.files, filtered, strict=True):
        files.append(CACHE / "dagm1-filtered" / f"{file.stem}.png" if is_filtered else file)
        if not files[-1].exists():
            files[-1].parent.mkdir(exist_ok=True)
            own = np.random.default_rng(int(file.stem))
            planted.median_filtered(Image.open(file).convert("L"), own)[0].save(files[-1])
    return files, np.column_stack([class_targets(dagm), filtered]).astype(np.int8)


def planted_tiles(count=300):
    """Good magnetic tiles, half of them with a planted defect. Also the masks, by row."""
    tiles, folder = datasets.public_set("magnetic-tile"), CACHE / "planted-tiles"
    rng, truth, masks = np.random.default_rng(0), {}, {}
    shutil.rmtree(folder, ignore_errors=True)
    good = [path for path, name in tiles.truth.items() if name in GOOD]
    for row, path in enumerate(rng.permutation(good)[:count]):
        picture, kind = Image.open(tiles.folder / path).convert("L"), (*planted.KINDS, *["ok"] * 5)[row % 10]
        if kind != "ok":
            picture, masks[row] = planted.plant(picture, kind, rng)
        (folder / kind).mkdir(parents=True, exist_ok=True)
        picture.save(folder / kind / f"{row}.png")
        truth[f"{kind}/{row}.png"] = kind
    return Dataset("planted-tiles", folder, truth), masks
