"""Reading a zip of any number of members. ZipFile keeps an object for each in memory; this keeps its index on disk.

The records are those of PKWARE's APPNOTE.TXT: 4.3.12 (central directory) and 4.5.3 (Zip64).
"""

import sqlite3
import struct
import zipfile
from collections.abc import Iterator
from typing import IO

DIRECTORY_ENTRY = struct.Struct("<4s4xHH4xLLLHHH8xL")
ENTRY_SIGNATURE = b"PK\x01\x02"
ZIP64_FIELD, IN_ZIP64_FIELD = 1, 0xFFFF_FFFF
INFO_FIELDS = ("flag_bits", "compress_type", "CRC", "file_size", "compress_size", "header_offset")


class LargeZip(zipfile.ZipFile):
    """Members are found by name, with `getinfo` and `open`. The caller closes the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._index = sqlite3.connect("", check_same_thread=False)  # A private file, which goes when it is closed.
        super().__init__(file)
        self._index.execute(f"CREATE TABLE member (name, {', '.join(INFO_FIELDS)})")
        self._index.executemany(f"INSERT INTO member VALUES (?{', ?' * len(INFO_FIELDS)})", _directory(file))
        self._index.execute("CREATE INDEX by_name ON member (name)")

    def _RealGetContents(self) -> None:
        """Here ZipFile would read the whole index."""

    def getinfo(self, name: str) -> zipfile.ZipInfo:
        if not (row := self._index.execute("SELECT * FROM member WHERE name = ?", [name.encode()]).fetchone()):
            raise KeyError(name)
        member = zipfile.ZipInfo(name)
        for field, value in zip(INFO_FIELDS, row[1:], strict=True):
            setattr(member, field, value)
        return member

    def methods(self) -> set[int]:
        return {method for (method,) in self._index.execute("SELECT DISTINCT compress_type FROM member")}

    def unpacked_size(self) -> int:
        return int(self._index.execute("SELECT total(file_size) FROM member").fetchone()[0])

    def close(self) -> None:
        self._index.close()
        super().close()


def _directory(file: IO[bytes]) -> Iterator[tuple[bytes | int, ...]]:
    """Each member's name and INFO_FIELDS."""
    if not (end := zipfile._EndRecData(file)):  # type: ignore[attr-defined]
        raise zipfile.BadZipFile("File is not a zip file")
    left, start = end[5:7]  # The index's size and offset.
    if start + left > file.seek(0, 2):
        raise zipfile.BadZipFile("Its index lies beyond its end")
    file.seek(start)
    while left > 0:
        entry = file.read(DIRECTORY_ENTRY.size)
        signature, flags, method, crc, packed, size, *lengths, offset = DIRECTORY_ENTRY.unpack(entry)
        if signature != ENTRY_SIGNATURE:
            raise zipfile.BadZipFile("Its index is damaged")
        name, extra, _ = map(file.read, lengths)
        left -= DIRECTORY_ENTRY.size + sum(lengths)
        yield name, flags, method, crc, *_widened([size, packed, offset], extra)


def _widened(numbers: list[int], extra: bytes) -> list[int]:
    """Numbers that do not fit in 32 bits follow one another in an extra field."""
    if IN_ZIP64_FIELD not in numbers:
        return numbers
    while (field := struct.unpack_from("<HH", extra))[0] != ZIP64_FIELD:
        extra = extra[4 + field[1] :]
    wide = iter(struct.unpack_from(f"<{numbers.count(IN_ZIP64_FIELD)}Q", extra, 4))
    return [next(wide) if number == IN_ZIP64_FIELD else number for number in numbers]
