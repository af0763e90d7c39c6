"""Lines of cells as rows: what CSV, TSV, Excel and lists of JSON records share."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from operator import itemgetter
from typing import NamedTuple

from labeler.formats import cells, columns
from labeler.formats.addresses import path_in
from labeler.formats.rows import SPLIT_NAMES, SUGGESTED, Hints, Row, looks_like_image, with_choices

HEAD = 200  # Lines that are searched for the header.
LONGEST_RANK = 17  # Digits. SQLite's integers hold that many.
MACHINE_USES = (SUGGESTED, "certified")  # In the `use` column of a model's labels.csv, which may have no `origin`.

Line = tuple[int, Sequence[str]]  # Its number, and its cells.


class Layout(NamedTuple):
    indices: columns.Indices
    header: Sequence[str]  # Empty where the table has none.
    start: int  # The index of the first line of data.


def find_layout(head: Sequence[Sequence[str]], hints: Hints) -> Layout | None:
    """Pass over titles and blank lines to the header or, if there is none, to the first path."""
    header: Sequence[str] = ()
    for index, line in enumerate(head):
        if sum(bool(cell.strip()) for cell in line) < 2:
            continue
        if any(looks_like_image(path_in(cell)) for cell in line):
            indices = columns.by_content(columns.by_heading(header, hints), header, head[index:], hints)
            return Layout(indices, header, index) if indices else None
        header = line
        if (indices := columns.by_heading(header, hints)).keys() >= {"path", "label"}:
            return Layout(indices, header, index + 1)
    # Names with no suffix: only a heading can say which column holds them.
    for index, line in enumerate(head):
        if "path" in (indices := columns.by_heading(line, hints)):
            indices = columns.by_content(indices, line, head[index + 1 :], hints)
            return Layout(indices, line, index + 1) if indices else None
    return None


def read(lines: Iterable[Line], hints: Hints) -> Iterator[Row]:
    remaining = iter(lines)
    head = list(islice(remaining, HEAD))
    layout = find_layout([line for _, line in head], hints)
    if layout is None:
        raise columns.not_found(max((line for _, line in head[:5]), key=len, default=()), hints)
    return rows(chain(head[layout.start :], remaining), layout, hints)


def rows(lines: Iterable[Line], layout: Layout, hints: Hints) -> Iterator[Row]:
    width = max(layout.indices.values()) + 1
    # A column that the table lacks reads the empty cell added at the end of each line.
    pick = itemgetter(*(layout.indices.get(meaning, -1) for meaning in columns.NAMES))
    header = list(layout.header)
    for number, line in lines:
        if line == header or not "".join(line).strip():
            continue
        row = _row(number, pick([*line, *[""] * max(1, width + 1 - len(line))]), hints)
        if header and len(line) > len(header) and "".join(line[len(header) :]).strip():
            row = row._replace(fault="It has more cells than the header. Put a name that holds a separator in quotes.")
        yield row


def _row(number: int, picked: Sequence[str], hints: Hints) -> Row:
    texts = [cell and cells.unguard(cell) for cell in picked]  # Most are empty.
    path, label, sha256, split, origin, confidence, tags, author, note, rank, use, exported = texts
    label, split, use = _class_name(label, hints), split.strip().lower(), use.strip().lower()
    fault, fraction = "", None
    if rank:  # Label Studio's table, in which the author is a number too.
        rank, author = cells.as_integer(rank.strip()), cells.as_integer(author)
    if split not in SPLIT_NAMES and split not in cells.NO_VALUE:
        fault = f"Its split is “{split[:40]}”, and not train, val or test."
    if (confidence := confidence.strip()).lower() not in cells.NO_VALUE:
        try:
            fraction = cells.fraction(confidence)
        except ValueError:
            fault = f"Its confidence is “{confidence[:40]}”, and not a number from 0 to 1 or a percentage."
    row = Row(
        path=path_in(path),
        sha256=sha256.strip().lower(),
        split=SPLIT_NAMES.get(split, ""),
        label=label,
        origin=origin.strip().lower() or (use if use in MACHINE_USES else ""),
        confidence=fraction,
        tags=cells.split_tags(tags) if tags else (),
        author=author.strip(),
        note=note,
        number=number,
        rank=int(rank) if rank.isdecimal() and len(rank) <= LONGEST_RANK else 0,
        fault=fault,
        exported_label=exported and _class_name(exported, hints),
    )
    if label.startswith('{"choices"') and not hints.is_class(label):  # How Label Studio writes several choices.
        with suppress(ValueError, TypeError):
            return with_choices(row, [cells.text_of(choice) for choice in json.loads(label)["choices"]], hints)
    return row


def _class_name(cell: str, hints: Hints) -> str:
    name = cell.strip()
    return cells.as_integer(name) if name.endswith(".0") and not hints.is_class(name) else name


def cells_of(row: Row) -> tuple[str | float | None, ...]:
    """The row's cells, under COLUMNS, NOVELTY_COLUMNS if it has them, and EXPORTED_LABEL."""
    guard, label = cells.guard, cells.guard(row.label)
    names = guard(row.path), row.sha256, guard(row.group), row.split, label, row.origin
    extras = guard(cells.join_tags(row.tags)), guard(row.author), guard(row.note)
    return (*names, row.confidence, *extras, *row.novelty, label)
