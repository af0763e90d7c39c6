"""The image sets that the benchmarks run on, unpacked or rendered once into a cache."""

import csv
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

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


def mill_frames(seed: int = HELD_OUT_SEED, frames: int = MILL_FRAMES) -> Dataset:
    name = f"mill-{seed}-{frames}"
    if not (CACHE / name / "truth.csv").exists():
        mill.render(CACHE / name, frames, seed)
    with (CACHE / name / "truth.csv").open(newline="") as file:
        truth = {row["file"]: row["label"] for row in csv.DictReader(file)}
    return Dataset(name, CACHE / name / "frames", truth)


def public_set(name: str) -> Dataset:
    """A zip with one folder a class, such as `neu`, `magnetic-tile` or `cnrpark`."""
    folder = CACHE / name
    if not folder.exists():
        shutil.unpack_archive(ARCHIVES / f"{name}.zip", unpacking := CACHE / f"{name}.part", "zip")
        unpacking.rename(folder)
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return Dataset(name, folder, {file.relative_to(folder).as_posix(): file.parent.name for file in files})
