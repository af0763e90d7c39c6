"""The one decoder: screens, embedding, training and prediction all see these pixels."""

from collections.abc import Sequence
from io import BytesIO

from PIL import ExifTags, Image, ImageOps

Region = Sequence[float]  # Left, top, right, bottom, as fractions of the upright frame.
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


def decode(
    data: bytes, *, size: tuple[int, int] | None, region: Region | None = None, white: int | None = None
) -> Image.Image:
    """The upright RGB picture, cropped to `region` and resized to exactly `size`.

    `white` is the 16-bit value that shows as white.
    """
    left, top, right, bottom = region or WHOLE_FRAME
    picture: Image.Image = Image.open(BytesIO(data))
    if size:
        needed = (int(size[0] / (right - left)), int(size[1] / (bottom - top)))
        on_its_side = picture.getexif().get(ExifTags.Base.Orientation, 1) > 4
        picture.draft(None, (needed[1], needed[0]) if on_its_side else needed)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        picture = picture.convert("F").point(lambda value: value * (255 / (white or 65535)))
    picture = picture.convert("RGB")
    box = (left * picture.width, top * picture.height, right * picture.width, bottom * picture.height)
    return picture.resize(size, Image.Resampling.BICUBIC, box) if size else picture.crop(box)
