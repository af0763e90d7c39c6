"""DINOv2's weights as an int8 ONNX graph, from a uint8 frame of any grid to its vector.

The graph is written node by node. That takes seconds where an export takes a minute, and every
layer gets ONNX Runtime's fused kernels. Tokens are [1, count, width] throughout.
"""

import math
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper

from mlworker.ml.core.arrays import Floats
from mlworker.ml.core.onnx_builder import GraphBuilder
from mlworker.ml.encoders import activation_ranges
from mlworker.ml.encoders.activation_ranges import Ranges
from mlworker.ml.encoders.backbone import fingerprint
from mlworker.ml.encoders.encoder import PIXEL_MEAN, PIXEL_STD, BackboneError
from mlworker.ml.encoders.int8_products import int8_product, smoothed_product


def add_backbone(graph: GraphBuilder, model: Any, depth: int, ranges: Ranges | None) -> tuple[str, int]:
    """The normalised tokens of the input `frame` after `depth` layers, [count, width], and the first patch's index.

    With `ranges`, the inputs of the linear layers are smoothed, which is more precise and slower.
    """
    config = model.config
    if not config.use_swiglu_ffn and config.hidden_act != "gelu":
        raise BackboneError(f"This backbone uses the activation {config.hidden_act}; DINOv2 uses gelu.")
    tokens = _embed(graph, model.embeddings, config)
    for layer in model.encoder.layer[:depth]:
        tokens = _attend(graph, ranges, tokens, layer, heads=config.num_attention_heads)
        tokens = _feed_forward(graph, ranges, tokens, layer, gated=config.use_swiglu_ffn)
    first_patch = 1 + getattr(config, "num_register_tokens", 0)
    return graph.op("Squeeze", _norm(graph, tokens, model.layernorm), [0]), first_patch


def build_graph(model: Any) -> onnx.ModelProto:
    config, graph = model.config, GraphBuilder()
    tokens, first_patch = add_backbone(graph, model, config.num_hidden_layers, activation_ranges.measure(model))
    patches = graph.slice(tokens, 0, first_patch)
    pooled = [graph.op(kind, patches, [0]) for kind in ("ReduceMean", "ReduceMax", "ReduceMin")]
    parts = graph.op("Concat", graph.slice(tokens, 0, 0, 1), *pooled, axis=0)
    vector = graph.op("Reshape", parts, [-1])
    return finish(graph, model, helper.make_tensor_value_info(vector, TensorProto.FLOAT, [4 * config.hidden_size]))


def finish(graph: GraphBuilder, model: Any, output: onnx.ValueInfoProto) -> onnx.ModelProto:
    built = graph.finish(helper.make_tensor_value_info("frame", TensorProto.UINT8, ["height", "width", 3]), output)
    helper.set_model_props(built, {"fingerprint": fingerprint(model), "patch_size": str(model.config.patch_size)})
    return built


def _embed(graph: GraphBuilder, embeddings: Any, config: Any) -> str:
    side, width = config.patch_size, config.hidden_size
    rows, columns = (graph.op("Div", graph.length("frame", axis), [side]) for axis in (0, 1))
    cut = graph.op("Reshape", "frame", graph.op("Concat", rows, [side], columns, [3 * side], axis=0))
    pixels = graph.op("Cast", graph.op("Transpose", cut, perm=[0, 2, 1, 3]), to=TensorProto.FLOAT)

    # The pixels' normalisation is folded into the projection.
    projection = embeddings.patch_embeddings.projection
    weight = _array(projection.weight).transpose(2, 3, 1, 0) / PIXEL_STD[:, None]
    bias = _array(projection.bias) - np.einsum("yxcd,c->d", weight, PIXEL_MEAN)
    flat = graph.op("Reshape", pixels, [1, -1, 3 * side * side])
    patches = graph.op("Add", graph.op("MatMul", flat, weight.reshape(-1, width)), bias)

    # Bicubic resizing is linear and separable, so the table of positions is resized by two small matrices.
    positions = _array(embeddings.position_embeddings)[0]
    table_side = math.isqrt(len(positions) - 1)
    has_registers = config.model_type == "dinov2_with_registers"
    down, across = (_resizer(graph, table_side, count, antialias=has_registers) for count in (rows, columns))
    table = graph.op("Reshape", graph.op("MatMul", down, positions[1:].reshape(table_side, -1)), [0, -1, width])
    placed = graph.op("Add", patches, graph.op("Reshape", graph.op("MatMul", across, table), [1, -1, width]))

    registers = [_array(embeddings.register_tokens)] if has_registers else []
    leading = np.concatenate([_array(embeddings.cls_token) + positions[0], *registers], axis=1)
    return graph.op("Concat", leading, placed, axis=1)


def _resizer(graph: GraphBuilder, source: int, target: str, *, antialias: bool) -> str:
    """The [target, source] matrix of torch's bicubic interpolation, whose kernel differs with antialiasing."""
    kernel = {"antialias": 1, "exclude_outside": 1, "cubic_coeff_a": -0.5} if antialias else {"cubic_coeff_a": -0.75}
    sizes = graph.op("Concat", target, [source], axis=0)
    return graph.op("Resize", np.eye(source, dtype=np.float32), "", "", sizes, mode="cubic", **kernel)


def _attend(graph: GraphBuilder, ranges: Ranges | None, tokens: str, layer: Any, *, heads: int) -> str:
    *inward, outward = _linears(layer.attention)
    projected = _project(graph, ranges, _norm(graph, tokens, layer.norm1), inward)
    queries, keys, values = graph.multi_op("Split", 3, projected, axis=-1, num_outputs=3)
    mixed = graph.fused("MultiHeadAttention", queries, keys, values, num_heads=heads)
    return graph.op("Add", tokens, _project(graph, ranges, mixed, [outward], _array(layer.layer_scale1.lambda1)))


def _feed_forward(graph: GraphBuilder, ranges: Ranges | None, tokens: str, layer: Any, *, gated: bool) -> str:
    *inward, outward = _linears(layer.mlp)
    hidden = _project(graph, ranges, _norm(graph, tokens, layer.norm2), inward)
    if gated:
        gate, signal = graph.multi_op("Split", 2, hidden, axis=-1, num_outputs=2)
        hidden = graph.op("Mul", graph.fused("QuickGelu", gate, alpha=1.0), signal)  # With alpha 1 it is SiLU.
    else:
        hidden = graph.fused("FastGelu", hidden)
    return graph.op("Add", tokens, _project(graph, ranges, hidden, [outward], _array(layer.layer_scale2.lambda1)))


def _project(
    graph: GraphBuilder, ranges: Ranges | None, tokens: str, linears: list[torch.nn.Linear], gain: Floats | float = 1.0
) -> str:
    """Linear layers side by side as one int8 product, times `gain`."""
    weight = np.concatenate([_array(linear.weight) for linear in linears]).T * gain
    biases = [np.zeros(each.out_features, np.float32) if each.bias is None else _array(each.bias) for each in linears]
    bias = np.concatenate(biases) * gain
    if ranges is None:
        return int8_product(graph, tokens, weight, bias)
    return smoothed_product(graph, tokens, weight, bias, ranges[linears[0]])


def _norm(graph: GraphBuilder, tokens: str, norm: torch.nn.LayerNorm) -> str:
    return graph.op("LayerNormalization", tokens, _array(norm.weight), _array(norm.bias), epsilon=norm.eps)


def _linears(module: torch.nn.Module) -> list[torch.nn.Linear]:
    """In order of use. Their names differ between releases of transformers."""
    return [each for each in module.modules() if isinstance(each, torch.nn.Linear)]


def _array(weight: torch.Tensor) -> Floats:
    return weight.detach().numpy()
