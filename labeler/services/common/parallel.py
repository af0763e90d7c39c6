"""Work on many images, a core for each."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import joblib

from labeler.services.common import bulk, pictures
from station.errors import Refusal

IMAGES_A_BATCH = 64

Item = TypeVar("Item")
Result = TypeVar("Result")


def pairs(work: Callable[[Item], Result], batches: Iterable[list[Item]]) -> Iterator[tuple[Item, Result]]:
    """Each item with its result, in order. Only a batch is held at a time. `work` must not use the database."""
    with ThreadPoolExecutor(joblib.cpu_count()) as pool:
        for batch in batches:
            yield from zip(batch, pool.map(work, batch), strict=True)


def for_each_file(work: Callable[[bytes], Result], hashes: Iterable[str]) -> Iterator[Result | None]:
    """`work` on each stored image, in order. A file that is gone or damaged gives None."""

    def attempt(sha256: str) -> Result | None:
        try:
            return work(pictures.read(sha256))
        except (FileNotFoundError, Refusal):
            return None

    return (result for _, result in pairs(attempt, bulk.batches(hashes, IMAGES_A_BATCH)))
