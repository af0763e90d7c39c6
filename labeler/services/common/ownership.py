"""Whether the storage belongs to this database.

To a new database, all the files of an old database look unused. So each database has an identity, the storage is
marked with the identity of the first to use it, and no other database frees a file there.
"""

from itertools import islice

from labeler import storage
from labeler.models import Image, Installation
from labeler.services.common import stored_arrays

MARK = "installation"
SAMPLES = 100


def installation() -> Installation:
    return Installation.objects.get_or_create(pk=1)[0]


def owner() -> str | None:
    try:
        return stored_arrays.load_bytes(MARK).decode()
    except FileNotFoundError:
        return None


def is_ours() -> bool:
    """It also marks an unmarked storage as ours, unless that holds images which this database does not know."""
    if (marked := owner()) is not None:
        return marked == installation().identity
    samples = [file.name for file in islice(storage.current().walk(storage.IMAGES), SAMPLES)]
    if samples and not Image.objects.filter(sha256__in=[name.rpartition("/")[2] for name in samples]).exists():
        return False
    take()
    return True


def take() -> None:
    stored_arrays.save_bytes(MARK, installation().identity.encode())
