"""A zip that is sent while it is written."""

import time
from collections.abc import Iterable, Iterator
from io import BytesIO, RawIOBase
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

CHUNK = 2**16


class Member(NamedTuple):
    name: str  # A folder's ends in a slash.
    chunks: Iterable[bytes] = ()
    compress: bool = False


class _Outflow(RawIOBase):
    """It cannot seek, so zipfile writes each member's size after its bytes."""

    def __init__(self) -> None:
        self.waiting = BytesIO()

    def write(self, data: Any) -> int:
        return self.waiting.write(data)

    def take(self) -> bytes:
        full, self.waiting = self.waiting, BytesIO()
        return full.getvalue()


def write(members: Iterable[Member]) -> Iterator[bytes]:
    outflow, now = _Outflow(), time.localtime()[:6]
    with ZipFile(outflow, "w") as archive:
        for member in members:
            if member.name.endswith("/"):
                archive.mkdir(member.name, 0o755)
                continue
            entry = ZipInfo(member.name, now)
            entry.compress_type = ZIP_DEFLATED if member.compress else ZIP_STORED
            entry.external_attr = 0o644 << 16
            # Only the compressed members, which are tables, can pass 2 GiB.
            with archive.open(entry, "w", force_zip64=member.compress) as file:
                for chunk in member.chunks:
                    file.write(chunk)
                    if outflow.waiting.tell() >= CHUNK:
                        yield outflow.take()
    yield outflow.take()
