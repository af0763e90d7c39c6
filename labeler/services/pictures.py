"""A stored image as pixels, and as a file that any browser shows."""

from io import BytesIO

from django.core.files.storage import default_storage
from django.utils.http import urlencode
from PIL import Image as Pillow

from labeler import imaging
from labeler.models.images import Image, original_name
from labeler.models.projects import Project

THUMBNAIL = 256


def read(sha256: str) -> bytes:
    with default_storage.open(original_name(sha256)) as file:
        return bytes(file.read())


def url(project: Project, image_id: int, *, size: int | None = None, crop: bool = False) -> str:
    """The picture's address, at most `size` pixels a side. It changes with the pixels, so browsers may keep it."""
    region = ",".join(map(str, project.region)) if crop and project.region else None
    query = {"size": size, "region": region, "white": project.white_level}
    address = f"/api/projects/{project.slug}/images/{image_id}/picture/"
    return f"{address}?{urlencode({name: value for name, value in query.items() if value})}".removesuffix("?")


def pixels(project: Project, image: Image, *, size: int | None, region: imaging.Region | None) -> Pillow.Image:
    """The picture, shrunk to at most `size` pixels a side."""
    left, top, right, bottom = region or imaging.WHOLE_FRAME
    width, height = image.width * (right - left), image.height * (bottom - top)
    scale = min(1, size / max(width, height)) if size else 1
    shown = (max(1, round(width * scale)), max(1, round(height * scale)))
    return imaging.decode(read(image.sha256), size=shown, region=region, white=project.white_level)


def for_browser(
    project: Project, image: Image, *, size: int | None, region: imaging.Region | None
) -> tuple[bytes, str]:
    """The bytes and their content type."""
    pixels(project, image, size=size, region=region).save(buffer := BytesIO(), "JPEG", quality=85 if size else 95)
    return buffer.getvalue(), "image/jpeg"
