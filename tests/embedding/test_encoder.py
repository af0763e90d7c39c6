import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from django.conf import settings
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file
from torch.nn.functional import interpolate
from transformers import AutoConfig

from labeler.demo import mill
from mlworker.ml.core.onnx_builder import GraphBuilder
from mlworker.ml.encoders.backbone import load_backbone
from mlworker.ml.encoders.encoder import BackboneError
from mlworker.ml.encoders.encoder_graph import _resizer
from mlworker.ml.encoders.loading import load_encoder
from station import decoder
from station.encoder_input import input_size
from tests.support import factories, processes
from tests.support.backbones import DINOV2, tiny_backbone

SIZES = [(224, 168), (196, 196), (14, 2744), (686, 56)]


def frame(number=0, size=(224, 168)):
    return np.asarray(decoder.decode(factories.picture(number), size=size))


def cosines(first, second):
    """Of each row's class token, mean, maximum and minimum."""
    first, second = (np.float32(rows).reshape(len(rows), 4, -1) for rows in (first, second))
    return (first * second).sum(-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


@pytest.fixture(scope="module")
def encoder():
    return load_encoder(DINOV2, precision="int8", cache=settings.CACHE_DIR)


@given(st.integers(1, 30_000), st.integers(1, 30_000))
def test_any_frame_gets_about_200_whole_patches(width, height):
    across, down = input_size(width, height, 14)
    assert across % 14 == down % 14 == 0
    assert 185 <= across * down / 14**2 <= 205
    if max(width, height) <= 4 * min(width, height):
        assert across / down == pytest.approx(width / height, rel=0.2)


def test_int8_agrees_with_transformers_on_real_weights(encoder, tmp_path):
    frames = [np.asarray(decoder.decode(shot.jpeg, size=SIZES[0])) for shot in mill.shoot(2, seed=1)]
    reference = load_encoder(DINOV2, precision="float", cache=tmp_path).encode(frames)
    assert cosines(encoder.encode(frames), reference).min() > 0.98


def test_no_pair_of_weights_can_saturate_sixteen_bits(encoder):
    constants = map(numpy_helper.to_array, onnx.load(encoder.graph_file).graph.initializer)
    weights = [each.astype(int) for each in constants if each.dtype == np.int8]
    assert len(weights) == 4 * 12
    for weight in weights:
        assert 255 * max(np.abs(weight).max(), np.abs(weight[::2] + weight[1::2]).max()) < 2**15


@pytest.mark.parametrize(
    ("model_type", "options"),
    [
        ("dinov2", {"qkv_bias": False}),
        ("dinov2", {"use_swiglu_ffn": True}),
        ("dinov2_with_registers", {"num_register_tokens": 4, "use_swiglu_ffn": True}),
    ],
)
def test_every_variant_agrees_with_transformers_at_any_aspect(tmp_path, model_type, options):
    backbone = tiny_backbone(tmp_path / "model", model_type, **options)
    frames = [frame(number, size) for number, size in enumerate(SIZES)]
    reference = load_encoder(backbone, precision="float", cache=tmp_path).encode(frames)
    assert cosines(load_encoder(backbone, precision="int8", cache=tmp_path).encode(frames), reference).min() > 0.99


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("length", [1, 12, 37, 196])
def test_positions_are_resized_as_torch_does(length, antialias):
    graph = GraphBuilder()
    result = helper.make_tensor_value_info(_resizer(graph, 37, "length", antialias=antialias), TensorProto.FLOAT, None)
    built = graph.finish(helper.make_tensor_value_info("length", TensorProto.INT64, [1]), result)
    [matrix] = onnxruntime.InferenceSession(built.SerializeToString()).run(None, {"length": np.array([length])})
    expected = interpolate(torch.eye(37)[None, None], (length, 37), mode="bicubic", antialias=antialias)
    assert matrix == pytest.approx(expected[0, 0].numpy(), abs=1e-4)


def test_a_vector_does_not_depend_on_its_batch(encoder):
    blank = np.zeros((196, 196, 3), np.uint8)
    together = encoder.encode([frame(1), blank, frame(2, SIZES[2])])
    assert together.dtype == np.float16
    assert np.isfinite(together).all()
    assert np.array_equal(together[:1], encoder.encode([frame(1)]))


def test_a_later_start_needs_neither_torch_nor_the_hub(encoder):
    script = f"""
import sys, pathlib
from mlworker.ml.encoders.loading import load_encoder
print(load_encoder({DINOV2!r}, precision="int8", cache=pathlib.Path(sys.argv[1])).version)
print({{"torch", "transformers", "huggingface_hub"}} & set(sys.modules))"""
    printed = subprocess.check_output([sys.executable, "-c", script, settings.CACHE_DIR], cwd=processes.CHECKOUT)
    assert printed.decode().split() == [encoder.version, "set()"]


def test_the_version_follows_the_weights_and_not_their_folder(tmp_path):
    def version(folder, seed):
        return load_encoder(tiny_backbone(tmp_path / folder, seed=seed), precision="int8", cache=tmp_path).version

    assert version("first", 0) == version("second", 0) != version("first", 1)


def test_a_model_that_is_no_dinov2_is_refused(tmp_path):
    AutoConfig.for_model("vit").save_pretrained(tmp_path)
    with pytest.raises(BackboneError, match="is a vit model"):
        load_backbone(str(tmp_path))


def test_a_checkpoint_with_weights_missing_is_refused(tmp_path):
    backbone = tiny_backbone(tmp_path)
    weights = load_file(file := tmp_path / "model.safetensors")
    del weights["layernorm.bias"]
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(BackboneError, match="lacks 1 weights"):
        load_backbone(backbone)


def test_weights_of_another_size_than_the_config_are_refused(tmp_path):
    backbone = tiny_backbone(tmp_path)
    AutoConfig.from_pretrained(backbone, hidden_size=48).save_pretrained(backbone)
    with pytest.raises(BackboneError, match="do not match its config"):
        load_backbone(backbone)


def test_a_download_cut_short_says_how_to_supply_weights(tmp_path):
    backbone = tiny_backbone(tmp_path)
    (file := tmp_path / "model.safetensors").write_bytes(file.read_bytes()[:9000])
    with pytest.raises(BackboneError, match="in a folder"):
        load_backbone(backbone)
