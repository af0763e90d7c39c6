"""The synthetic mill's mishaps as a benchmark set."""

from benchmarks.support.datasets import CACHE, Dataset
from labeler.demo import mishaps


def mishap_frames(seed: int, each: int) -> Dataset:
    name = f"mishaps-{seed}-{each}"
    truth = {f"{kind}/{number}.jpg": kind for kind in mishaps.MISHAPS for number in range(each)}
    found = Dataset(name, CACHE / name, truth)
    if not found.files[-1].exists():
        frames = (frame for kind in mishaps.MISHAPS for frame in mishaps.shoot(kind, each, seed))
        for file, frame in zip(found.files, frames, strict=True):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(frame.jpeg)
    return found
