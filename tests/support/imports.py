"""Files to import, and running an import in this process."""

import zipfile
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
from PIL import Image

from labeler.services.images import image_imports
from tests.support import factories

NUMBER_BITS = 10
ENCODER_OPTIONS = {
    "mpeg4": {"sc_threshold": "1000000000"},
    "libx264": {"x264-params": "scenecut=0"},
    "libx265": {"x265-params": "log-level=none:scenecut=0:pools=1"},
    "flv": {"bf": "0"},
    "wmv2": {"bf": "0"},
}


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


def numbered_video(count, *, first=0, container="mp4", codec="mpeg4", rate=Fraction(30000, 1001), turn=(), hold=0):
    """Each frame shows its number as black and white stripes. The last is shown for `hold` frames' time."""
    with av.open(buffer := BytesIO(), "w", container) as video:
        options = {"bf": "2", "g": "12"} | ENCODER_OPTIONS.get(codec, {})
        stream = video.add_stream(codec, rate=rate, width=16 * NUMBER_BITS, height=32, options=options)
        if turn:
            stream.set_display_rotation(*turn)
        packets = []
        for number in range(first, first + count):
            stripes = np.repeat([255 * (number >> bit & 1) for bit in range(NUMBER_BITS)], 16).astype(np.uint8)
            rows = np.tile(stripes, (32, 1))
            rows[:4] = 128  # So that upside down differs.
            packets += stream.encode(av.VideoFrame.from_ndarray(rows, "gray"))
        packets += stream.encode()
        if hold:
            max(packets, key=lambda packet: packet.pts).duration = hold
        video.mux(packets)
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
