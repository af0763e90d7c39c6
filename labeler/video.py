"""The frames of a video, upright and numbered from 0 as a player counts them."""

from collections.abc import Iterator
from io import BytesIO
from typing import IO, NamedTuple

from PIL import Image

from labeler import imaging
from labeler.errors import Refusal

PER_SECOND = 2.0  # When the caller chooses no rate.
QUALITY = 95
CLOCK_SLACK = 0.002  # Containers round a frame's time to the millisecond.
MISSING_SECONDS = 1.0
# A playlist with a video's suffix would otherwise make FFmpeg open whatever files or addresses it names.
ONLY_THIS_FILE = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,mjpeg,jpeg_pipe,h264",
    "protocol_whitelist": "none",
}


class Frame(NamedTuple):
    number: int
    seconds: float
    jpeg: bytes
    duration: float | None  # Of the whole video, where its header says.


def frames(
    file: IO[bytes], *, every: int | None = None, per_second: float | None = None, start: int = 0
) -> Iterator[Frame]:
    """Every Nth frame, or N a second, from number `start`. A damaged video gives what it has, then a Refusal."""
    import av  # Slow to import, and most processes never meet a video.

    number, seconds, last_slot = -1, 0.0, -1
    try:
        with av.open(file, "r", container_options=ONLY_THIS_FILE, metadata_errors="replace") as container:
            if not container.streams.video:
                raise Refusal("It holds no video.")
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise Refusal("Its codec is not one that FFmpeg can decode.")
            if stream.width * stream.height > imaging.MOST_PIXELS:
                raise Refusal(imaging.TOO_MANY_PIXELS)
            stream.thread_type = "AUTO"
            rate = float(stream.average_rate or stream.guessed_rate or 25)
            promised = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else None
            duration = promised or (container.duration / av.time_base if container.duration else None)
            began: float | None = None
            for number, frame in enumerate(container.decode(stream)):
                clock = number / rate if frame.pts is None else frame.time
                began = clock if began is None else began
                seconds = clock - began
                slot = number // every if every else int((seconds + CLOCK_SLACK) * (per_second or PER_SECOND))
                wanted, last_slot = slot != last_slot, slot
                if wanted and number >= start:
                    width = round(frame.width * (stream.sample_aspect_ratio or 1))
                    pixels = frame.to_ndarray(format="rgb24", width=width, height=frame.height)
                    picture = Image.fromarray(pixels).rotate(frame.rotation, expand=True)
                    picture.save(jpeg := BytesIO(), "JPEG", quality=QUALITY)
                    yield Frame(number, round(seconds, 6), jpeg.getvalue(), duration)
            # The container's own duration may be that of a longer sound track.
            expected = duration if len(container.streams) == 1 else promised
    except av.FFmpegError as error:
        what = "It is not a video that can be read" if number < 0 else f"It is damaged after frame {number}"
        raise Refusal(f"{what}: {error.strerror}.") from None
    if number < 0:
        raise Refusal("It has no frames.")
    if expected and seconds + 2 / rate + MISSING_SECONDS < expected:
        raise Refusal(f"It is cut short: it ends after {seconds:.1f} of {expected:.1f} seconds.")
