"""Writes a zip and reads it back, through every private part of `zipfile` that Plumbline uses.

It needs only the standard library, so that any Python can run it.
"""

import zipfile
from io import BytesIO

from labeler.formats import zip_limits, zips
from labeler.formats.large_zips import LargeZip
from station.errors import Refusal

FILES = {f"검/{number}": bytes([number]) * number for number in range(50)}


def round_trip():
    members = [zips.Member(name, [data], compress=len(data) % 2 == 0) for name, data in FILES.items()]
    written = b"".join(zips.write([zips.Member("empty/"), *members]))
    with zip_limits.opened(BytesIO(written)) as plain:
        assert (plain.namelist(), plain.testzip()) == (["empty/", *FILES], None)
    with LargeZip(BytesIO(written)) as large:
        assert large.filelist == [], "ZipFile has read the whole index."
        assert {name: large.read(name) for name in FILES} == FILES
    return written


if __name__ == "__main__":
    assert zipfile.stringEndArchive64 not in round_trip()
    zipfile.ZIP64_LIMIT = 1_000
    zip64 = round_trip()
    assert zipfile.stringEndArchive64 in zip64
    zip_limits.MOST_ENTRIES = len(FILES)
    try:
        zip_limits.opened(BytesIO(zip64))
    except Refusal as refusal:
        print(refusal)
