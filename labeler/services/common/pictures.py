"""A stored image as pixels, and as a file that any browser shows."""

from io import BytesIO

from django.utils.http import urlencode
from PIL import Image as Pillow

from labeler.models import Image, Project
from labeler.models.images import original_name
from labeler.services.common import stored_arrays
from station import decoder, geometry

THUMBNAIL = 256
JPEG_START = b"\xff\xd8"
LONGEST_JPEG = 65_500  # A line-scan camera's strip can be longer than the format allows.
LARGEST_LOSSLESS = 2_500_000  # Pixels. Above that, writing a PNG would keep a person waiting.


def read(sha256: str) -> bytes:
    return stored_arrays.load_bytes(original_name(sha256))


def url(project: Project, image_id: int, *, size: int | None = None, crop: bool = False) -> str:
    """The picture's address, at most `size` pixels a side. It changes with the pixels, so browsers may keep it."""
    region = ",".join(map(str, project.region)) if crop and project.region else None
    query = {"size": size, "region": region, "white": project.white_level}
    address = f"/api/projects/{project.slug}/images/{image_id}/picture/"
    return f"{address}?{urlencode({name: value for name, value in query.items() if value})}".removesuffix("?")


def pixels(project: Project, image: Image, *, size: int | None, region: geometry.Region | None) -> Pillow.Image:
    """The picture, shrunk to at most `size` pixels a side."""
    return decoder.decode(
        read(image.sha256), size=_fitted(image, size, region), region=region, white=project.white_level
    )


def for_browser(
    project: Project, image: Image, *, size: int | None, region: geometry.Region | None
) -> tuple[bytes, str]:
    """The bytes and their content type: the stored file itself, where a browser shows just what the models see."""
    data, shown = read(image.sha256), _fitted(image, size, region)
    shrunk = shown != _fitted(image, None, region)
    if not shrunk and not region and (content_type := decoder.browser_type(data)):
        return data, content_type
    picture, buffer = decoder.decode(data, size=shown, region=region, white=project.white_level), BytesIO()
    if not shrunk and not data.startswith(JPEG_START) and shown[0] * shown[1] <= LARGEST_LOSSLESS:
        picture.save(buffer, "PNG", compress_level=1)
        return buffer.getvalue(), "image/png"
    if max(shown) > LONGEST_JPEG:
        picture.thumbnail((LONGEST_JPEG, LONGEST_JPEG))
    if max(shown) <= 2 * THUMBNAIL and shrunk:
        picture.save(buffer, "JPEG", quality=85)
    else:
        picture.save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue(), "image/jpeg"


def _fitted(image: Image, size: int | None, region: geometry.Region | None) -> tuple[int, int]:
    whole = geometry.region_size((image.width, image.height), region)
    return geometry.fit(whole, (size, size) if size else whole, enlarge=False)
