"""An archive's members and rows. Nothing in it is trusted."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from django.core.exceptions import ValidationError
from django.db import DataError, IntegrityError
from django.db.models import BinaryField, Field, JSONField

from labeler.formats import zip_limits
from labeler.formats.large_zips import LargeZip
from labeler.services.exports.archives import upgrades
from labeler.services.exports.archives.table import FORMAT, LARGEST_FILE, MANIFEST, Table
from labeler.services.exports.archives.tables import CARRIED, PROJECT
from labeler.services.images import sources
from station.errors import Refusal

# Each limit grows with what the zip really holds. So a large project passes, and a zip bomb does not.
LONGEST_LINE, BYTES_AN_IMAGE_ID = 2**24, 16  # A row may list every image's id.
LARGEST_MANIFEST = 2**27
MOST_ROWS = 100_000_000
NEWER = "It was made by a newer Plumbline. Update this one, then import it."
# What rows and files of any shape can raise on their way in.
DAMAGE = (
    *(ArithmeticError, AttributeError, LookupError, MemoryError, RuntimeError, TypeError, ValueError),
    *(DataError, IntegrityError, ValidationError, struct.error),
    *(error for error in sources.FILE_ERRORS if error is not OSError),
)


class Archive:
    def __init__(self, zipped: LargeZip, size: int) -> None:
        self._zip, self._longest_line = zipped, LONGEST_LINE
        if zipped.methods() - zip_limits.METHODS_READ:
            raise Refusal("This zip was packed again, in a way that is not read. Import the file as it was exported.")
        if zipped.unpacked_size() > size + (most := sources.MOST_UNPACKED_BYTES):
            raise Refusal(f"This zip grows by more than {most // 2**30} GB when it is unpacked, which no archive does.")
        if (text := self.read(MANIFEST, min(LARGEST_MANIFEST + size, LARGEST_FILE))) is None:
            raise Refusal(f"This zip is not a project archive: it has no {MANIFEST}. Import its images instead.")
        manifest = json.loads(text)
        if manifest["format"] != FORMAT:
            raise Refusal(f"The archive is in format {manifest['format']!r:.20}, and not {FORMAT}. {NEWER}")
        self.counts: dict[str, int] = {name: int(count) for name, count in manifest["rows"].items()}
        self.missing: set[str] = set(manifest["missing"])
        self._upgrade = upgrades.Upgrade(self._stored_rows, migration=int(manifest.get("migration", upgrades.UNNAMED)))
        known = {table.name for table in (PROJECT, *CARRIED)} | self._upgrade.tables
        if unknown := [name for name, count in self.counts.items() if count and name not in known]:
            raise Refusal(f"The archive has a table “{unknown[0]:.100}” that is unknown here. {NEWER}")
        if not all(0 <= count <= MOST_ROWS + size for count in self.counts.values()):
            raise ValueError("it counts more rows than a zip of this size can hold")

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
        fields = {column.name: column for column in table.fields}
        for row in self._upgrade.rows(table.name):
            if unknown := row.keys() - fields.keys():
                raise Refusal(
                    f"The archive has a column {table.name}.{min(unknown):.100} that is unknown here. {NEWER}"
                )
            yield {
                name: _checked(table, column, row[name]) if name in row else column.get_default()
                for name, column in fields.items()
            }

    def _stored_rows(self, table: str) -> upgrades.Rows:
        if not (expected := self.counts.get(table, 0)):
            return
        count = 0
        with self._zip.open(Table(table).member) as file:
            lines = map(json.loads, iter(partial(file.readline, self._longest_line), b""))
            names: list[str] = next(lines, [])
            for count, line in enumerate(lines, 1):
                if count > expected:
                    break
                yield dict(zip(names, line, strict=True))
        if count != expected:
            raise ValueError(f"the manifest counts {expected:,} rows, and the table has another number")
        if table == "image":
            self._longest_line = LONGEST_LINE + BYTES_AN_IMAGE_ID * count


@contextmanager
def opened(file: IO[bytes]) -> Iterator[Archive]:
    try:
        zipped = LargeZip(file)
    except DAMAGE as error:
        raise Refusal(f"This zip is cut short, damaged or cannot be read: {error}.") from None
    with zipped:
        with refusing_damage("manifest"):
            archive = Archive(zipped, file.seek(0, 2))
        yield archive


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
        if type(value) is not (str if column.name in table.user_columns else int):
            raise ValueError(f"{column.name} is not an id")
        return value
    if isinstance(column, BinaryField):
        return b64decode(value, validate=True)
    value = column.to_python(value)
    if column.choices and value != "":
        column.validate(value, None)
    column.run_validators(value)
    if column.name in table.maxima and value > table.maxima[column.name]:
        raise ValueError(f"{column.name} is above {table.maxima[column.name]:,}")
    return value
