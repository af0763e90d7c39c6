"""Files to import, and running an import in this process."""

import zipfile
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
from PIL import Image

from labeler.services import image_imports
from tests.support import factories

NUMBER_BITS = 10


def saved(picture, file_format="PNG", **options):
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(buffer := BytesIO(), file_format, **options)
    return buffer.getvalue()


def distinct(number, file_format="PNG"):
    """A small picture that no other number gives."""
    return saved(np.random.default_rng(number).integers(256, size=(8, 8, 3), dtype=np.uint8), file_format)


def ramp(top):
    """A 16-bit grey ramp from 0 on the left to `top` on the right."""
    return np.tile(np.linspace(0, top, 256).round().astype(np.uint16), (16, 1))


def write(folder, files, first=0):
    """`files` maps paths to bytes, or lists paths that each get a distinct picture."""
    if not isinstance(files, dict):
        files = {path: distinct(number) for number, path in enumerate(files, first)}
    for path, data in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(data)
    return folder


def zipped(files):
    with zipfile.ZipFile(buffer := BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path, data)
    return buffer.getvalue()


def numbered_video(count, *, first=0, container="mp4", rate=Fraction(30000, 1001), rotation=0):
    """Each frame shows its number as black and white stripes."""
    with av.open(buffer := BytesIO(), "w", container) as video:
        stream = video.add_stream("mpeg4", rate=rate, width=16 * NUMBER_BITS, height=32, options={"bf": "2"})
        if rotation:
            stream.set_display_rotation(rotation)
        for number in range(first, first + count):
            stripes = np.repeat([255 * (number >> bit & 1) for bit in range(NUMBER_BITS)], 16).astype(np.uint8)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.tile(stripes, (32, 1)), "gray")))
        video.mux(stream.encode())
    return buffer.getvalue()


def drawn_number(jpeg):
    row = np.asarray(Image.open(BytesIO(jpeg)).convert("L"))[16, 8::16]
    return sum(int(shade > 127) << bit for bit, shade in enumerate(row))


def run_import(project, location="", *, status="done", **options):
    job = image_imports.start(project=project, location=str(location), **options)
    factories.run_jobs("files")
    job.refresh_from_db()
    project.refresh_from_db()
    assert job.status == status, job.message
    return job


def stored_paths(project):
    return sorted(project.images.values_list("path", flat=True))


def notes(job):
    return dict(job.notes.values_list("path", "reason"))
