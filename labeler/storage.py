"""The data folder as a Django storage, and saving many files to any storage at once."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from io import BufferedIOBase, BytesIO
from itertools import takewhile
from pathlib import Path
from typing import IO, Any, NamedTuple, Protocol, cast
from uuid import uuid4

from django.core.files import File
from django.core.files.storage import FileSystemStorage, default_storage

WAITING_THREADS = 16
IMAGES = "images"
DRAFT = ".part"


class StoredFile(NamedTuple):
    name: str
    size: int
    modified: datetime


class BulkStorage(Protocol):
    """What both of our storages can do beyond Django's API."""

    def create(self) -> None: ...

    def save_many(self, files: Mapping[str, IO[bytes]], *, replace: bool) -> None: ...

    def walk(self, folder: str) -> Iterator[StoredFile]: ...

    def delete_many(self, names: Iterable[str]) -> None: ...


def current() -> BulkStorage:
    return cast(BulkStorage, default_storage)


class WholeFileStorage(FileSystemStorage):
    """Behaves as an object store does: a file appears whole, lasts, and replaces one of the same name."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_overwrite=True, **options)

    def _save(self, name: str, content: "File[bytes]") -> str:
        self.save_together({name: content.chunks()})
        return name

    def save_many(self, files: Mapping[str, IO[bytes]], *, replace: bool) -> None:
        wanted = (name for name in files if replace or not self.exists(name))
        self.save_together({name: File(files[name]).chunks() for name in wanted})

    def save_together(self, files: Mapping[str, Iterable[bytes]]) -> None:
        """Write them all before flushing any, so that the disk's journal commits a few times, not once a file."""
        targets = {Path(self.path(name)): chunks for name, chunks in files.items()}
        folders = {target.parent for target in targets}
        # A new folder lasts only once the folder that names it is flushed.
        for target in targets:
            folders.update(new.parent for new in takewhile(lambda folder: not folder.exists(), target.parents))
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        drafts = {target: target.with_name(f"{uuid4().hex}{DRAFT}") for target in targets}
        try:
            for target, chunks in targets.items():
                with drafts[target].open("xb") as draft:
                    draft.writelines(chunks)
            flush_all(list(drafts.values()))
            for target in targets:
                drafts[target].replace(target)
        except BaseException:
            for unfinished in drafts.values():
                unfinished.unlink(missing_ok=True)
            raise
        flush_all(list(folders))

    def create(self) -> None:
        Path(self.location).mkdir(exist_ok=True)

    def walk(self, folder: str) -> Iterator[StoredFile]:
        for parent, _, names in os.walk(self.path(folder)):
            inside = Path(parent).relative_to(self.location)
            for name in names:
                with suppress(FileNotFoundError):
                    facts = Path(parent, name).stat()
                    yield StoredFile(f"{inside}/{name}", facts.st_size, datetime.fromtimestamp(facts.st_mtime, UTC))

    def delete_many(self, names: Iterable[str]) -> None:
        for name in names:
            self.delete(name)


def digest(file: IO[bytes]) -> str:
    """The SHA-256 of the whole file."""
    file.seek(0)
    return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()


def save_missing(files: Mapping[str, bytes]) -> None:
    """Store those files that are not there yet. Each name must be derived from the file's content."""
    current().save_many({name: BytesIO(data) for name, data in files.items()}, replace=False)


def flush_all(paths: list[Path]) -> None:
    if len(paths) <= 1:
        _flush(paths)
        return
    with ThreadPoolExecutor(WAITING_THREADS) as pool:
        list(pool.map(_flush, [paths[start::WAITING_THREADS] for start in range(min(len(paths), WAITING_THREADS))]))


def _flush(paths: list[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
