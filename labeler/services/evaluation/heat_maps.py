"""Pictures of where a model found the evidence for its answer."""

from io import BytesIO

import numpy as np
from PIL import Image as Pillow

from labeler.models.training import TrainedModel
from labeler.services.common import pictures, stored_arrays
from labeler.services.training import trained_models
from station import imaging

SIDE = 448
GLOW = (255, 60, 170)  # Far from the greys, oranges and blues of a shop floor.
OPACITY = 0.55
MOST_KEPT = 2_000  # Mistakes of one evaluation on images that the project does not hold.


def _kept_name(model: TrainedModel, sha256: str) -> str:
    return f"{model.folder}/mistakes/{sha256}"


def keep(model: TrainedModel, sha256: str, data: bytes) -> None:
    stored_arrays.save_bytes(_kept_name(model, sha256), data)


def picture(model: TrainedModel, sha256: str, *, plain: bool = False) -> bytes:
    """A JPEG of the model's region. Raises FileNotFoundError for an image that is not the project's or kept."""
    is_here = model.project.images.filter(sha256=sha256).exists()
    data = pictures.read(sha256) if is_here else stored_arrays.load_bytes(_kept_name(model, sha256))
    frame = imaging.Decoder(data, white=model.white_level)
    left, top, right, bottom = model.region or imaging.WHOLE_FRAME
    width, height = frame.size[0] * (right - left), frame.size[1] * (bottom - top)
    scale = SIDE / max(width, height)
    shown = frame.decode(size=(max(1, round(width * scale)), max(1, round(height * scale))), region=model.region)
    if not plain:
        reading = trained_models.read_frame(model, frame)
        evidence = np.maximum(reading.heat[reading.probabilities.argmax()] - reading.heat.mean(axis=0), 0)
        strength = Pillow.fromarray((255 * OPACITY * evidence / max(evidence.max(), 1e-9)).astype(np.uint8))
        shown.paste(GLOW, mask=strength.resize(shown.size, Pillow.Resampling.BICUBIC))
    shown.save(buffer := BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()
