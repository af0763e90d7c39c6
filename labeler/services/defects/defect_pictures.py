"""A defect map as a glow over its picture, as a mask, and as boxes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from labeler.models import Project
from labeler.services.defects import defect_maps, defect_rounds
from labeler.services.evaluation.heat_maps import GLOW, OPACITY
from station import geometry

MASK_LEVEL = 96  # Of 255. It is below a half, so that a lone patch keeps most of its square.


class Spot(NamedTuple):
    box: list[float]  # Left, top, right and bottom, as fractions of the frame.
    confidence: float


class Heat(NamedTuple):
    odds: NDArray[np.float32]  # [rows, columns]
    region: geometry.Region  # The part of the frame that `odds` covers.

    def over(self, picture: Pillow.Image, shown: geometry.Region | None) -> Pillow.Image:
        """A copy of the picture, which is of the part `shown` of the frame, glowing where a defect is likely."""
        glowing, strength = picture.copy(), np.uint8(255 * OPACITY * _sigmoid(self.odds))
        glowing.paste(GLOW, mask=self._stretch(Pillow.fromarray(strength), picture.size, shown or geometry.WHOLE_FRAME))
        return glowing

    def mask(self, size: tuple[int, int], *, is_defective: bool) -> Pillow.Image:
        """One bit for each pixel of the frame."""
        marked = Pillow.fromarray(np.uint8(255 * self._marked(is_defective)))
        return self._stretch(marked, size, geometry.WHOLE_FRAME).point(lambda value: 255 * (value > MASK_LEVEL), "1")

    def spots(self, *, is_defective: bool) -> list[Spot]:
        """A box round each set of marked patches that touch, most confident first."""
        from scipy import ndimage  # Slow to import.

        numbers, _ = ndimage.label(self._marked(is_defective), np.ones((3, 3)))
        (left, top, right, bottom), (rows, columns) = self.region, self.odds.shape
        xs, ys = np.linspace(left, right, columns + 1).tolist(), np.linspace(top, bottom, rows + 1).tolist()
        found, chances = [], _sigmoid(self.odds)
        for number, (y, x) in enumerate(ndimage.find_objects(numbers), 1):
            box = [xs[x.start], ys[y.start], xs[x.stop], ys[y.stop]]
            found.append(Spot(box, float(chances[numbers == number].max())))
        return sorted(found, key=lambda spot: -spot.confidence)

    def _marked(self, is_defective: bool) -> NDArray[np.bool_]:
        """The patches where a defect is likelier than not. In a defective image with no such patch, the peak."""
        peak = self.odds.max()
        return self.odds > ((peak + np.median(self.odds)) / 2 if is_defective and peak <= 0 else 0)

    def _stretch(self, grid: Pillow.Image, size: tuple[int, int], shown: geometry.Region) -> Pillow.Image:
        """The grid stretched over its place in a picture of `shown`, with zeros around it."""
        # Only the part on show is stretched: the picture may be of a hundredth of the map's width.
        both = np.r_[np.maximum(self.region[:2], shown[:2]), np.minimum(self.region[2:], shown[2:])].tolist()
        left, top, right, bottom = map(round, _in_pixels(both, shown, size))
        stretched = Pillow.new("L", size)
        if left < right and top < bottom:
            part = _in_pixels(both, self.region, grid.size)
            stretched.paste(grid.resize((right - left, bottom - top), Pillow.Resampling.BILINEAR, part), (left, top))
        return stretched


def _in_pixels(box: geometry.Region, of: geometry.Region, size: tuple[int, int]) -> tuple[float, float, float, float]:
    """A box of the frame, in a picture of this size that shows the part `of` of it."""
    corners = (np.reshape(box, (2, 2)) - of[:2]) / np.subtract(of[2:], of[:2]) * size
    (left, top), (right, bottom) = corners.tolist()
    return left, top, right, bottom


def _sigmoid(odds: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(1 / (1 + np.exp(-odds)))


def heats(project: Project, image_ids: Sequence[int]) -> dict[int, Heat]:
    """By image id, for those of the images that have a map."""
    setup = defect_rounds.setup_of(project)
    region = (setup and setup.region) or geometry.WHOLE_FRAME
    return {each.pk: Heat(defect_maps.heat_of(each), region) for each in project.defect_maps.filter(pk__in=image_ids)}
