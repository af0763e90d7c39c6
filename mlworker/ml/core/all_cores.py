"""Many small pieces of NumPy and FAISS work, side by side."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import faiss
import joblib
from threadpoolctl import threadpool_limits

Piece = TypeVar("Piece")
Result = TypeVar("Result")

MOST_THREADS = 8  # More only wait for the interpreter's lock.


def in_order(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """A piece for each core beats threads within a piece. `pieces` is read in this thread, only a little ahead."""
    threads = min(joblib.cpu_count(), MOST_THREADS)
    running: deque[Future[Result]] = deque()
    with (
        threadpool_limits(1, user_api="blas"),
        ThreadPoolExecutor(threads, initializer=faiss.omp_set_num_threads, initargs=(1,)) as pool,
    ):
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
