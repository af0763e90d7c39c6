"""Named arrays as one stored file, with a format version."""

from collections.abc import Iterable
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from numpy.typing import NDArray

from station.errors import Refusal


def save_bytes(name: str, data: bytes) -> None:
    default_storage.save(name, ContentFile(data))


def load_bytes(name: str) -> bytes:
    with default_storage.open(name) as file:
        return bytes(file.read())


def delete_on_commit(names: Iterable[str]) -> None:
    """A rollback brings back the rows that name these files, so the files stay until the commit."""
    for name in names:
        transaction.on_commit(partial(default_storage.delete, name))


def save(name: str, *, version: int, **arrays: Any) -> None:
    np.savez(buffer := BytesIO(), allow_pickle=False, format=version, **arrays)
    save_bytes(name, buffer.getvalue())


def load(name: str, *, version: int) -> dict[str, NDArray[Any]]:
    with default_storage.open(name) as stored, np.load(stored) as file:
        arrays = dict(file)
    if arrays.pop("format") != version:
        raise Refusal(f"The stored file {name} was written by another version of Plumbline.")
    return arrays
