"""An archive's members and rows. Nothing in it is trusted."""

import json
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError
from django.db.models import BinaryField, Field, JSONField

from labeler.errors import Refusal
from labeler.formats import zip_limits
from labeler.services import sources
from labeler.services.archives.table import FORMAT, MANIFEST, Table
from labeler.services.archives.tables import CARRIED, PROJECT

LONGEST_LINE = 2**24
LARGEST_MANIFEST = 2**27
MOST_ROWS = 100_000_000
NEWER = "It was made by a newer Plumbline. Update this one, then import it."
# What rows and files of any shape can raise on their way in.
DAMAGE = (
    *(ArithmeticError, AttributeError, LookupError, MemoryError, RuntimeError, TypeError, ValueError),
    *(DataError, IntegrityError, ValidationError, *(error for error in sources.FILE_ERRORS if error is not OSError)),
)


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        self._zip = sources.Zip(file).archive
        if not all(map(zip_limits.is_read, self._zip.infolist())):
            raise Refusal("This zip was packed again, in a way that is not read. Import the file as it was exported.")
        if (text := self.read(MANIFEST, LARGEST_MANIFEST)) is None:
            raise Refusal(f"This zip is not a project archive: it has no {MANIFEST}. Import its images instead.")
        manifest = json.loads(text)
        if manifest["format"] != FORMAT:
            raise Refusal(f"The archive is in format {manifest['format']!r:.20}, and not {FORMAT}. {NEWER}")
        self.counts: dict[str, int] = {name: int(count) for name, count in manifest["rows"].items()}
        self.missing: set[str] = set(manifest["missing"])
        known = {table.name for table in (PROJECT, *CARRIED)}
        if unknown := [name for name, count in self.counts.items() if count and name not in known]:
            raise Refusal(f"The archive has a table “{unknown[0]:.100}” that is unknown here. {NEWER}")
        if not all(0 <= count <= MOST_ROWS for count in self.counts.values()):
            raise Refusal(f"An archive's table can have at most {MOST_ROWS:,} rows.")

    def read(self, name: str, largest: int) -> bytes | None:
        try:
            member = self._zip.getinfo(name)
        except KeyError:
            return None
        if member.file_size > largest:
            raise ValueError(f"{name} is larger than {largest // 2**20:,} MiB")
        with self._zip.open(member) as file:
            return file.read(member.file_size)

    def stored(self, name: str, largest: int) -> bytes | None:
        """None only for a file that was already gone when the archive was made."""
        if (data := self.read(name, largest)) is None and name not in self.missing:
            raise ValueError(f"{name:.100} is not in the zip")
        return data

    def rows(self, table: Table) -> Iterator[dict[str, Any]]:
        """Checked against the model's fields. A column that an older archive lacks has its default."""
        if not (expected := self.counts.get(table.name, 0)):
            return
        fields, count = {column.name: column for column in table.fields}, 0
        with self._zip.open(table.member) as file:
            lines = map(json.loads, iter(partial(file.readline, LONGEST_LINE), b""))
            names: list[str] = next(lines, [])
            if unknown := set(names) - set(fields):
                raise Refusal(
                    f"The archive has a column {table.name}.{min(unknown):.100} that is unknown here. {NEWER}"
                )
            absent = [column for name, column in fields.items() if name not in names]
            for count, line in enumerate(lines, 1):
                if count > expected:
                    break
                row = {name: _checked(table, fields[name], value) for name, value in zip(names, line, strict=True)}
                yield row | {column.name: column.get_default() for column in absent}
        if count != expected:
            raise ValueError(f"the manifest counts {expected:,} rows, and the table has another number")


def opened(file: IO[bytes]) -> Archive:
    with refusing_damage("manifest"):
        return Archive(file)


@contextmanager
def refusing_damage(part: str) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise Refusal(f"The archive is damaged, and nothing was imported. In its {part}: {error!s:.300}") from None


def _checked(table: Table, column: "Field[Any, Any]", value: Any) -> Any:
    if value is None or isinstance(column, JSONField):
        return value
    if column.is_relation:
        if type(value) is not (str if column.name in table.people else int):
            raise ValueError(f"{column.name} is not an id")
        return value
    if isinstance(column, BinaryField):
        return b64decode(value, validate=True)
    value = column.to_python(value)
    if column.choices and value != "":
        column.validate(value, None)
    column.run_validators(value)
    if column.name in table.most and value > table.most[column.name]:
        raise ValueError(f"{column.name} is above {table.most[column.name]:,}")
    return value
