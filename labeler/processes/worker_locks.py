"""Which of this machine's workers are dead, known at once and even after a power cut.

Each worker has a file in the data folder, which it keeps locked. The kernel unlocks it when the worker ends.
"""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import IO

from django.conf import settings

from labeler.services.jobs import attempts


def _folder() -> Path:
    return settings.DATA_DIR / "workers"


def take(worker: str) -> IO[bytes]:
    """The lock lasts until every process that has the file open has closed it."""
    _folder().mkdir(exist_ok=True)
    lock = (_folder() / worker).open("wb")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def release(lock: IO[bytes], *, crashed: bool) -> None:
    """Free the job of a worker that has ended. If that fails, the file stays for the next try."""
    with lock:
        attempts.worker_ended(worker=Path(lock.name).name, crashed=crashed)
        Path(lock.name).unlink(missing_ok=True)


def release_dead() -> None:
    for file in _folder().glob("*"):
        with suppress(BlockingIOError, FileNotFoundError), file.open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            release(lock, crashed=True)
