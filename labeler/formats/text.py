"""A text file's lines."""

from collections.abc import Iterator
from functools import partial
from io import TextIOWrapper
from typing import IO

from station.errors import Refusal

LONGEST_LINE = 2**20


def lines(file: IO[bytes], encoding: str) -> Iterator[str]:
    text = TextIOWrapper(file, encoding=encoding, newline="")
    for number, line in enumerate(iter(partial(text.readline, LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise Refusal(f"Line {number} has over a million characters, which no row of labels has.")
        yield line
