"""From a picture to its bag, and the exported model beside the detector that it was made from."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mlworker.ml.core.arrays import unit_rows
from mlworker.ml.defects.mil.calibration import Calibration
from mlworker.ml.defects.mil.detector import TopKDetector
from mlworker.ml.defects.mil.top_k import Scorers
from mlworker.ml.defects.patch_encoder import PatchEncoder
from mlworker.ml.defects.patch_graph import DEPTH, model_graph
from mlworker.ml.encoders.backbone import load_backbone
from mlworker.ml.encoders.encoder import PIXEL_MEAN, PIXEL_STD
from station.model import Classifier
from tests.support.backbones import tiny_backbone


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    return tiny_backbone(tmp_path_factory.mktemp("backbone"))


@pytest.fixture(scope="module")
def encoders(backbone, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return {most: PatchEncoder(backbone, most_patches=most, cache=cache) for most in (256, 4096)}


def noise(height, width):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


@given(st.integers(1, 3000), st.integers(1, 400))
def test_a_bag_is_bounded_whatever_the_pictures_shape(encoders, width, height):
    assert 1 <= len(encoders[256].encode(np.zeros((height, width, 3), np.uint8)).patches) <= 256


def test_each_tile_is_what_transformers_makes_of_it_and_lies_in_its_place(backbone, encoders):
    pixels, model = noise(896, 896), load_backbone(backbone)
    grid = encoders[4096].encode(pixels).grid
    assert grid.shape[:2] == (56, 56)
    resized = np.asarray(Image.fromarray(pixels).resize((784, 784), Image.Resampling.BICUBIC))
    tile = torch.from_numpy((resized[:392, 392:] - PIXEL_MEAN) / PIXEL_STD).permute(2, 0, 1)[None]
    with torch.no_grad():
        hidden = model(pixel_values=tile, output_hidden_states=True).hidden_states[round(DEPTH * 4)]
        expected = unit_rows(model.layernorm(hidden)[0, 1:].numpy())
    found = unit_rows(grid[:28, 28:].reshape(28 * 28, -1).astype(np.float32))
    assert np.einsum("ij,ij->i", expected, found).mean() > 0.98


@pytest.mark.parametrize("shape", [(20, 20), (130, 700)])
def test_the_exported_model_answers_as_the_detector_does(encoders, shape):
    rng, encoder = np.random.default_rng(0), encoders[4096]
    weights, offsets, slopes, shifts = (rng.normal(size=size).astype(np.float32) for size in ((32, 3), 3, (2, 3), 2))
    detector = TopKDetector(Scorers(weights, offsets), Calibration(slopes, shifts))
    file = model_graph(encoder.tile, 4096, detector, classes=["ok", "pit", "crack"], size=(9, 9), region=None)

    reading, finding = Classifier(file).run(noise(*shape)), detector.find(encoder.encode(noise(*shape)))

    assert reading.logits == pytest.approx([0, *finding.odds], abs=1e-4)
    assert reading.heat[1:] == pytest.approx(finding.heat, abs=1e-4)
