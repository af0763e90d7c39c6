"""Many thumbnails as one JPEG. A request, an encoding and a browser's decoding each cost more than a small picture."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from threading import Lock
from typing import NamedTuple

from PIL import Image as Pillow

from labeler.models import Image, Project
from labeler.services.common import pictures
from labeler.services.defects import defect_pictures
from labeler.services.labelling import current_labels
from station import decoder, geometry

BACKDROP = (11, 12, 14)  # --stage in base.css
CACHED_PIXELS = 16_000_000  # 64 MB


class Sheet(NamedTuple):
    jpeg: bytes
    missing: list[int]  # Images whose cells are blank.


class ThumbnailCache:
    """Keeps the most recently used thumbnails, up to a number of pixels."""

    def __init__(self, most_pixels: int) -> None:
        self._room = most_pixels
        self._pictures: OrderedDict[Hashable, Pillow.Image] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> Pillow.Image | None:
        with self._lock:
            if key in self._pictures:
                self._pictures.move_to_end(key)
            return self._pictures.get(key)

    def put(self, key: Hashable, picture: Pillow.Image) -> None:
        with self._lock:
            if self._pictures.setdefault(key, picture) is picture:
                self._room -= picture.width * picture.height
            while self._room < 0:
                _, oldest = self._pictures.popitem(last=False)
                self._room += oldest.width * oldest.height


_cache = ThumbnailCache(CACHED_PIXELS)
# One queue for all requests: a sheet has every core, and the one at the top of the screen is not held up by the next.
_decoders = ThreadPoolExecutor(thread_name_prefix="thumbnails")


def sheet(
    project: Project, image_ids: Sequence[int], *, cell: tuple[int, int], crop: bool, heat: bool = False
) -> Sheet:
    """One column of cells, each with a whole picture (or its region) in the middle."""
    region, (width, height) = project.region if crop else None, cell
    futures = {
        pk: _decoders.submit(_thumbnail, image, cell, region, project.white_level)
        for pk, image in current_labels.images_of(project).in_bulk(image_ids).items()
    }
    heats = defect_pictures.heats(project, image_ids) if heat else {}
    column, missing = Pillow.new("RGB", (width, height * len(image_ids)), BACKDROP), []
    for row, pk in enumerate(image_ids):
        if picture := pk in futures and futures[pk].result():
            picture = heats[pk].over(picture, region) if pk in heats else picture
            column.paste(picture, ((width - picture.width) // 2, row * height + (height - picture.height) // 2))
        else:
            missing.append(pk)
    column.save(buffer := BytesIO(), "JPEG", quality=85)
    return Sheet(buffer.getvalue(), missing)


def _thumbnail(
    image: Image, cell: tuple[int, int], region: geometry.Region | None, white: int | None
) -> Pillow.Image | None:
    key = (image.sha256, cell, tuple(region or ()), white)
    if picture := _cache.get(key):
        return picture
    size = geometry.fit(geometry.region_size((image.width, image.height), region), cell, enlarge=True)
    try:
        picture = decoder.decode(pictures.read(image.sha256), size=size, region=region, white=white)
    except (FileNotFoundError, decoder.BadImage):
        return None
    _cache.put(key, picture)
    return picture
