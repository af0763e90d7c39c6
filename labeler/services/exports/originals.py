"""Reading images' stored files for an export, and finding the ones that have gone."""

from collections.abc import Iterator
from itertools import groupby, islice

from django.core.files.storage import default_storage

from labeler.models import Project
from labeler.models.images import original_name
from labeler.services.common import bulk, stored_arrays

FEW = 3  # Up to this many files of a folder are asked for singly. For more, one listing is quicker.
MOST_NAMED = 5


def read(name: str) -> bytes | None:
    try:
        return stored_arrays.load_bytes(name)
    except FileNotFoundError:
        return None


def missing(project: Project) -> Iterator[str]:
    """The paths of the images whose stored file is gone."""
    images = project.images.order_by("sha256").values_list("sha256", "path").iterator(bulk.BATCH)
    for folder, group in groupby(images, lambda image: original_name(image[0]).rpartition("/")[0]):
        if len(inside := list(group)) <= FEW:
            yield from (path for sha256, path in inside if not default_storage.exists(original_name(sha256)))
        else:
            stored = _listing(folder)
            yield from (path for sha256, path in inside if sha256 not in stored)


def _listing(folder: str) -> set[str]:
    try:
        return set(default_storage.listdir(folder)[1])
    except FileNotFoundError:
        return set()


def warning(project: Project) -> str:
    """What to tell whoever exports, if files are gone."""
    gone = missing(project)
    if not (named := list(islice(gone, MOST_NAMED))):
        return ""
    count = len(named) + sum(1 for _ in gone)
    return (
        f"The stored file is missing for {count:,} of the images: {', '.join(named)}{', …' * (count > len(named))}. "
        "Their labels are exported, but a zip cannot hold them. Import those images again to bring the files back."
    )
