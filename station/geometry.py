"""Regions of a frame, and the sizes that pictures are scaled to."""

from collections.abc import Sequence

Region = Sequence[float]  # Left, top, right, bottom, as fractions of the upright frame.
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)


def region_size(frame_size: tuple[float, float], region: Region | None) -> tuple[float, float]:
    """The region's width and height in pixels."""
    (width, height), (left, top, right, bottom) = frame_size, region or WHOLE_FRAME
    return width * (right - left), height * (bottom - top)


def fit(size: tuple[float, float], box: tuple[float, float], *, enlarge: bool) -> tuple[int, int]:
    """The largest size of the same aspect that fits in `box`, in whole pixels and at least one a side."""
    width, height = size
    scale = min(box[0] / width, box[1] / height)
    if not enlarge:
        scale = min(1, scale)
    return max(1, round(width * scale)), max(1, round(height * scale))
