"""Pictures of where a model found the evidence for its prediction."""

from collections import Counter
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from labeler.models import TrainedModel
from labeler.services.common import pictures, stored_arrays
from labeler.services.suggestions.refresh_inputs import class_indices
from labeler.services.training import trained_models
from station import decoder, geometry

SIDE = 448
GLOW = (255, 60, 170)  # Far from the greys, oranges and blues of a shop floor.
OPACITY = 0.55
MOST_KEPT = 2_000  # Of one evaluation: so many mistakes, and as many images that a merge could make mistakes.


def _kept_file(model: TrainedModel, sha256: str) -> str:
    return f"{model.folder}/mistakes/{sha256}"


class MistakeKeeper:
    """Stores an evaluation's images from outside the project, if they may be listed as mistakes."""

    def __init__(self, model: TrainedModel) -> None:
        self.model, self.counts = model, Counter[bool]()
        self.to_current_classes, self.indices = trained_models.to_current_classes(model), class_indices(model.project)

    def offer(self, sha256: str, data: bytes, class_id: int, probabilities: NDArray[np.float32]) -> None:
        current, truth = probabilities @ self.to_current_classes, self.indices[class_id]
        if current[truth] > 0.5:  # No later merge of other classes can outweigh it.
            return
        is_mistake = bool(current.argmax() != truth)
        self.counts[is_mistake] += 1
        if self.counts[is_mistake] <= MOST_KEPT:
            stored_arrays.save_bytes(_kept_file(self.model, sha256), data)


def picture(model: TrainedModel, sha256: str, *, plain: bool = False) -> bytes:
    """A JPEG of the model's region. Raises FileNotFoundError for an image that is neither the project's nor kept."""
    in_project = model.project.images.filter(sha256=sha256).exists()
    data = pictures.read(sha256) if in_project else stored_arrays.load_bytes(_kept_file(model, sha256))
    frame = decoder.Decoder(data, white=model.white_level)
    size = geometry.fit(geometry.region_size(frame.size, model.region), (SIDE, SIDE), enlarge=True)
    shown = frame.decode(size=size, region=model.region)
    if not plain:
        output = trained_models.load(model, check_novelty=False).classify(frame)
        evidence = np.maximum(output.heat[output.probabilities.argmax()] - output.heat.mean(axis=0), 0)
        strength = Pillow.fromarray((255 * OPACITY * evidence / max(evidence.max(), 1e-9)).astype(np.uint8))
        shown.paste(GLOW, mask=strength.resize(shown.size, Pillow.Resampling.BICUBIC))
    shown.save(buffer := BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()
