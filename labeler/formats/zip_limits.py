"""Opening a zip that somebody sent, without letting it fill the memory."""

import zipfile
from typing import IO

from station.errors import Refusal

MOST_ENTRIES = 1_000_000
LARGEST_INDEX = 256 * 2**20
# zipfile lacks Deflate64, and unpacks bzip2 and LZMA with no bound, whatever size the entry claims.
METHODS_READ = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}


def opened(file: IO[bytes], names: str | None = None) -> zipfile.ZipFile:
    """ZipFile reads the whole index as it opens, so the limits are checked on the record that describes the index."""
    if end := zipfile._EndRecData(file):  # type: ignore[attr-defined]
        entries, index_size = end[4:6]
        if entries > MOST_ENTRIES:
            raise Refusal(f"This zip has {entries:,} entries, and the limit is {MOST_ENTRIES:,}.")
        if index_size > LARGEST_INDEX:
            raise Refusal(f"This zip's index is larger than {LARGEST_INDEX // 2**20} MB, which is the limit.")
    return zipfile.ZipFile(file, metadata_encoding=names)


def is_read(member: zipfile.ZipInfo) -> bool:
    return member.compress_type in METHODS_READ


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())
