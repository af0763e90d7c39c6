"""How unlike a model's training images a frame is, by the ONNX graph that is stored with the model."""

import math
from functools import lru_cache
from typing import Any

from labeler import encoder_input
from labeler.classifier import open_session
from labeler.errors import Refusal
from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services import stored_arrays

FARTHEST = 1e6  # What a graph gives that is not a number. JSON has none such, and it must not pass.


def checks(model: TrainedModel) -> bool:
    return bool(model.novelty_file) and model.project.novelty_score != Project.NoveltyScore.OFF


def load(model: TrainedModel) -> None:
    """Refuses if the model ought to check frames and cannot."""
    if checks(model):
        _graph(model.novelty_file)


def of(model: TrainedModel, data: bytes) -> float | None:
    """Of an image file. None if the model makes no check."""
    if not checks(model):
        return None
    session, patch_size = _graph(model.novelty_file)
    frame = encoder_input.pixels(data, patch_size, region=model.region, white=model.white_level)
    novelty = float(session.run(["novelty"], {"frame": frame})[0][0])
    return novelty if math.isfinite(novelty) else FARTHEST


@lru_cache(maxsize=4)
def _graph(name: str) -> tuple[Any, int]:
    try:
        session = open_session(stored_arrays.load_bytes(name))
    except FileNotFoundError:
        raise Refusal("The model's check for unfamiliar frames is missing from the storage. Train a new one.") from None
    return session, int(session.get_modelmeta().custom_metadata_map["patch_size"])
