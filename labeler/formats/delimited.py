"""CSV and TSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain, islice
from typing import IO

from labeler.formats import table
from labeler.formats.rows import Hints, Row
from labeler.formats.text import lines
from station.errors import Refusal

SEPARATORS = ",;\t|"
ROWS_A_CHUNK = 500


def read(file: IO[bytes], hints: Hints) -> Iterator[Row]:
    text = lines(file, hints.encoding)
    head = list(islice(text, table.HEAD))
    return table.read(_lines(chain(head, text), _separator(head, hints)), hints)


def _separator(head: list[str], hints: Hints) -> str:
    """The separator that gives a path and a label column. The commonest one may be in titles or names instead."""
    for separator in SEPARATORS:
        try:
            cells = list(csv.reader(head, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            continue
        if table.find_layout(cells, hints):
            return separator
    return max(SEPARATORS, key="".join(head).count)


def _lines(text: Iterable[str], separator: str) -> Iterator[table.Line]:
    reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=True)
    number = 1
    try:
        for line in reader:
            yield number, line
            number = reader.line_num + 1
    except csv.Error as error:
        raise Refusal(f"Row {number} cannot be read ({error}). Look for a stray or unclosed quote.") from None


def write(rows: Iterable[Row], columns: Sequence[str]) -> Iterator[bytes]:
    yield text_of([columns])
    remaining = map(table.cells_of, rows)
    while chunk := text_of(islice(remaining, ROWS_A_CHUNK)):
        yield chunk


def text_of(cells: Iterable[Sequence[object]]) -> bytes:
    csv.writer(text := StringIO()).writerows(cells)
    return text.getvalue().encode()
