"""Runs an exported model in ONNX Runtime: the one runner, for the web process and the workers."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf

FORMAT_VERSION = 1
_WHOLE_FRAME = np.array([0, 0, 1, 1], dtype=np.float32)


class ModelFormatError(ValueError):
    pass


@dataclass(frozen=True)
class Reading:
    """What a model makes of one image. Classes are in the order that it was trained with."""

    logits: NDArray[np.float32]  # [classes]
    probabilities: NDArray[np.float32]  # [classes]
    features: NDArray[np.float32]  # [channels]
    heat: NDArray[np.float32]  # [classes, h, w]: each place's evidence for each class, over the region


def open_session(onnx_file: bytes) -> Any:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(onnx_file, options, providers=["CPUExecutionProvider"])
    except (Fail, InvalidArgument, InvalidGraph, InvalidProtobuf) as error:  # They share no base but Exception.
        raise ModelFormatError(f"A file of the model is damaged: {str(error).strip().rstrip('.')}.") from None


class Classifier:
    """Safe to share between threads. For many images, one thread each beats several threads on each."""

    def __init__(self, onnx_file: bytes) -> None:
        self._session = open_session(onnx_file)
        facts = {key: json.loads(text) for key, text in self._session.get_modelmeta().custom_metadata_map.items()}
        if facts.get("format_version") != FORMAT_VERSION:
            raise ModelFormatError("This model was made by another version of Plumbline.")
        self.classes: list[str] = facts["classes"]

    def read(self, pixels: NDArray[np.uint8]) -> Reading:
        """`pixels` [height, width, 3] are already cut to the model's region, and at best of its size."""
        outputs = self._session.run(
            ["logits", "probabilities", "features", "heat"], {"image": pixels[None], "region": _WHOLE_FRAME}
        )
        return Reading(*(output[0] for output in outputs))
