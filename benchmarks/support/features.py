"""Plumbline's vectors for a benchmark set, computed once, without the database."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.support.datasets import CACHE, Dataset, cached_array
from benchmarks.support.published import BACKBONE
from mlworker.ml.encoders.encoder import Precision
from mlworker.ml.encoders.encoder_onnx import FORMAT
from mlworker.ml.encoders.loading import load_encoder
from station import encoder_input

BATCH = 128


def embed_files(files: Sequence[Path], precision: Precision = "int8") -> NDArray[np.float16]:
    encoder = load_encoder(BACKBONE, precision=precision, cache=CACHE / "encoders")
    frames = (encoder_input.pixels(file.read_bytes(), encoder.patch_size, region=None, white=None) for file in files)
    return np.concatenate([encoder.encode(batch) for batch in iter(lambda: list(islice(frames, BATCH)), [])])


def cached_features(dataset: Dataset, precision: Precision = "int8") -> NDArray[np.float16]:
    """One row for each entry of `dataset.truth`, in its order."""
    name = f"features-{precision}-{FORMAT}-{dataset.name}.npy"
    return cached_array(name, lambda: embed_files(dataset.files, precision))
