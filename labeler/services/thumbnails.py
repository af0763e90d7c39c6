"""Many thumbnails as one JPEG. A request, an encoding and a browser's decoding each cost more than a small picture."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from io import BytesIO
from threading import Lock
from typing import NamedTuple

from PIL import Image as Pillow

from labeler import imaging
from labeler.models.images import Image
from labeler.models.projects import Project
from labeler.services import defect_pictures, pictures

BACKDROP = (11, 12, 14)  # --stage in base.css
REMEMBERED_PIXELS = 16_000_000  # 64 MB


class Sheet(NamedTuple):
    jpeg: bytes
    missing: list[int]  # Images whose cells are blank.


class Recent:
    """The thumbnails that were used last, up to a number of pixels."""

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


recent = Recent(REMEMBERED_PIXELS)


def sheet(
    project: Project, image_ids: Sequence[int], *, cell: tuple[int, int], crop: bool, heat: bool = False
) -> Sheet:
    """One column of cells, each with a whole picture (or its region) in the middle."""
    images = Image.objects.in_bulk(image_ids)
    width, height = cell
    column = Pillow.new("RGB", (width, height * len(image_ids)), BACKDROP)
    missing, region = [], project.region if crop else None
    heats = defect_pictures.heats(project, image_ids) if heat else {}
    for row, pk in enumerate(image_ids):
        known = pk in images and images[pk].project_id == project.pk
        if picture := known and _thumbnail(project, images[pk], cell, region):
            picture = heats[pk].over(picture, region) if pk in heats else picture
            column.paste(picture, ((width - picture.width) // 2, row * height + (height - picture.height) // 2))
        else:
            missing.append(pk)
    column.save(buffer := BytesIO(), "JPEG", quality=85)
    return Sheet(buffer.getvalue(), missing)


def _thumbnail(
    project: Project, image: Image, cell: tuple[int, int], region: imaging.Region | None
) -> Pillow.Image | None:
    left, top, right, bottom = edges = tuple(region or imaging.WHOLE_FRAME)
    key = (image.sha256, cell, edges, project.white_level)
    if picture := recent.get(key):
        return picture
    width, height = image.width * (right - left), image.height * (bottom - top)
    scale = min(cell[0] / width, cell[1] / height)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    try:
        picture = imaging.decode(pictures.read(image.sha256), size=size, region=region, white=project.white_level)
    except (FileNotFoundError, imaging.BadImage):
        return None
    recent.put(key, picture)
    return picture
