"""Up to millions of ids from the database, as an array."""

from typing import Any

import numpy as np
from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from numpy.typing import ArrayLike, NDArray

from labeler.db import sql

Ids = NDArray[np.int64]
PACKED = np.dtype("<i8")  # As every `packed_ids` column holds them.


def pack(ids: ArrayLike) -> bytes:
    return np.asarray(ids, PACKED).tobytes()


def unpack(*packed: bytes | memoryview) -> Ids:
    """Several values give one array."""
    return np.frombuffer(b"".join(packed), PACKED)


def read(rows: QuerySet[Any], column: str = "pk") -> Ids:
    """One column, in no order."""
    return read_table(rows, column)[:, 0]


def read_table(rows: QuerySet[Any], *columns: str) -> Ids:
    """(rows, columns) of whole numbers. They travel as one value, since a Python tuple for each row is slow."""
    try:
        query, values = rows.order_by().values_list(*columns).query.sql_with_params()
    except EmptyResultSet:
        return np.empty((0, len(columns)), np.int64)
    names = [f"c{number}" for number in range(len(columns))]
    chosen = f"WITH chosen ({', '.join(names)}) AS ({query})"
    if connection.vendor == "sqlite":
        row = " || ',' || ".join(names)
        [(text,)] = sql.run(f"{chosen} SELECT group_concat({row}) FROM chosen", values)
        return np.fromstring(text or "", np.int64, sep=",").reshape(-1, len(columns))
    row = " || ".join(f"int8send({name})" for name in names)
    [data] = sql.blobs(f"{chosen} SELECT string_agg({row}, '') FROM chosen", values)
    return np.frombuffer(data or b"", ">i8").astype(np.int64).reshape(-1, len(columns))


def indices(ids: Ids, among: Ids) -> NDArray[np.intp]:
    """The indices of `ids` in the sorted array `among`. An id that it lacks is left out."""
    found = among.searchsorted(ids)
    inside = found < len(among)
    return np.compress(among[found[inside]] == ids[inside], found[inside])


def first(ids: Ids, keys: NDArray[Any], count: int) -> NDArray[np.intp]:
    """The indices of the first `count` by key and then by id, in that order, without sorting the rest."""
    rows = np.arange(len(ids)) if len(ids) <= count else _least(ids, keys, count)
    return rows[np.lexsort((ids[rows], keys[rows]))]


def _least(ids: Ids, keys: NDArray[Any], count: int) -> NDArray[np.intp]:
    last = np.partition(keys, count - 1)[count - 1]
    before, tied = np.flatnonzero(keys < last), np.flatnonzero(keys == last)
    room = count - len(before)
    return np.concatenate([before, tied[np.argpartition(ids[tied], room - 1)[:room]]])
