"""A .json file, streamed: a map from paths to labels, Label Studio's tasks, or a list of records."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from io import TextIOWrapper
from itertools import chain
from typing import IO, Any

import ijson

from labeler.formats import json_lines, path_maps
from labeler.formats.json_events import members
from labeler.formats.rows import Hints, Row
from station.errors import Refusal

CHUNK = 2**16


def read(file: IO[bytes], hints: Hints) -> Iterator[Row]:
    text = TextIOWrapper(file, encoding=hints.encoding)
    chunks = map(str.encode, iter(partial(text.read, CHUNK), ""))
    events = ijson.basic_parse(ijson.from_iter(chunks), use_float=True)
    try:
        opening, _ = next(events)
        if opening == "start_array":
            yield from json_lines.rows(enumerate(members(events), 1), hints)
        elif opening == "start_map":
            yield from path_maps.read(events, hints)
        else:
            raise Refusal("A JSON label file holds a list of records, or a map from paths to labels.")
        next(events, None)  # Raises if anything follows the document.
    except ijson.JSONError as error:
        cause = " ".join(str(error).replace("(right here) ------^", "").split())[:200]
        raise Refusal(f"The file is not valid JSON ({cause}). If it has a record a line, name it .jsonl.") from None


def write_list(records: Iterable[Any]) -> Iterator[bytes]:
    lines = (
        f"{',' if index else ''}\n{json.dumps(record, ensure_ascii=False)}" for index, record in enumerate(records)
    )
    return map(str.encode, chain(["["], lines, ["\n]\n"]))
