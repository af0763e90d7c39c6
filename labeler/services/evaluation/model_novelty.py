"""How unlike a model's training images a frame is, by the ONNX graph that is stored with the model."""

import math

from labeler.models.projects import Project
from labeler.models.training import TrainedModel
from labeler.services.training import trained_models
from station import encoder_input, imaging
from station.classifier import open_session

FARTHEST = 1e6  # What a graph gives that is not a number. JSON has none such, and it must not pass.


class Check:
    def __init__(self, onnx_file: bytes) -> None:
        self._session = open_session(onnx_file)
        self._patch_size = int(self._session.get_modelmeta().custom_metadata_map["patch_size"])

    def novelty(self, frame: imaging.Decoder, region: imaging.Region | None) -> float:
        pixels = encoder_input.of_frame(frame, self._patch_size, region=region)
        novelty = float(self._session.run(["novelty"], {"frame": pixels})[0][0])
        return novelty if math.isfinite(novelty) else FARTHEST


def checks(model: TrainedModel) -> bool:
    return bool(model.novelty_file) and model.project.novelty_score != Project.NoveltyScore.OFF


def check_of(model: TrainedModel) -> Check | None:
    """None if the model makes none. Refuses if it ought to and cannot."""
    return trained_models.loaded(model, model.novelty_file, Check) if checks(model) else None
