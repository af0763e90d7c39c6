"""The image sets that the benchmarks run on, unpacked or rendered once into a cache."""

import csv
import os
import shutil
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from labeler.demo import mill

CHECKOUT = Path(__file__).resolve().parents[2]
ARCHIVES = Path(os.environ.get("PLUMBLINE_DATASETS", CHECKOUT.parent / "shared" / "data"))
CACHE = Path(os.environ.get("PLUMBLINE_BENCH_CACHE", CHECKOUT / ".bench"))

TUNING_SEED = 1
HELD_OUT_SEED = 7  # No default may be chosen by looking at frames of this seed.
MILL_FRAMES = 15_630


@dataclass(frozen=True)
class Dataset:
    name: str
    folder: Path
    truth: dict[str, str]  # Path within the folder -> class.

    @property
    def files(self) -> list[Path]:
        return [self.folder / path for path in self.truth]

    @property
    def classes(self) -> list[str]:
        return sorted(set(self.truth.values()))

    @property
    def class_indexes(self):
        """Each image's class, as an index of `classes`."""
        return np.unique(list(self.truth.values()), return_inverse=True)[1]

    def part(self, start: int, stop: int) -> "Dataset":
        """The images from `start` up to `stop`, in their order: for mill frames, the order of filming."""
        return Dataset(f"{self.name}-{start}-{stop}", self.folder, dict(islice(self.truth.items(), start, stop)))


def cached_folder(name, fill):
    """`fill` is given a draft of the folder, so that an interrupted run leaves no half-filled folder."""
    if not (folder := CACHE / name).exists():
        (draft := folder.with_suffix(".part")).mkdir(parents=True, exist_ok=True)
        fill(draft)
        draft.rename(folder)
    return folder


def cached_array(name, compute):
    if not (file := CACHE / name).exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.save(draft := file.with_suffix(".part.npy"), compute())
        draft.replace(file)
    return np.load(file)


def mill_frames(seed: int = HELD_OUT_SEED, frames: int = MILL_FRAMES) -> Dataset:
    name = f"mill-{seed}-{frames}"
    if not (CACHE / name / "truth.csv").exists():
        mill.render(CACHE / name, frames, seed)
    with (CACHE / name / "truth.csv").open(newline="") as file:
        truth = {row["file"]: row["label"] for row in csv.DictReader(file)}
    return Dataset(name, CACHE / name / "frames", truth)


def tuning_frames(frames: int = 3_000) -> Dataset:
    return mill_frames(TUNING_SEED, frames)


def public_set(name: str) -> Dataset:
    """A zip with one folder a class, such as `neu`, `magnetic-tile` or `cnrpark`."""
    folder = cached_folder(name, partial(shutil.unpack_archive, ARCHIVES / f"{name}.zip"))
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return Dataset(name, folder, {file.relative_to(folder).as_posix(): file.parent.name for file in files})
