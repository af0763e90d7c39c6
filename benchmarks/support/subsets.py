from itertools import islice

from benchmarks.support.datasets import Dataset


def part(dataset: Dataset, start: int, stop: int) -> Dataset:
    """Its images from `start` up to `stop`, in their order: for mill frames, the order of filming."""
    return Dataset(f"{dataset.name}-{start}-{stop}", dataset.folder, dict(islice(dataset.truth.items(), start, stop)))
