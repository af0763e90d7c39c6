"""From a picture of any size to its bag of patches, and on to a detector's answer, as ONNX.

The graph chooses the scale and cuts the tiles itself, so stored bags and an exported model see the same pixels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from mlworker.ml.core.onnx_builder import GraphBuilder
from mlworker.ml.core.onnx_model import finished
from mlworker.ml.defects.mil.bags import LEVELS
from mlworker.ml.defects.mil.detector import TopKDetector
from mlworker.ml.defects.mil.top_k import TOP, rank_weights

DEPTH = 2 / 3  # Of the backbone's layers. The last ones spread what they see over the picture, which blurs a map.
USUAL_PATCHES = 1024
FINEST, COARSEST = 10, 16  # Pixels of the picture to a patch's side, unless that makes too many.
TILE = 37  # Patches a side: the size that DINOv2 was last trained at.


def tile_graph(model: Any) -> onnx.ModelProto:
    """One tile, in whole patches, to its patches: int8 [count, width]."""
    from mlworker.ml.encoders.encoder_graph import add_backbone, finish  # It imports torch.

    config, graph = model.config, GraphBuilder()
    # Smoothing would slow every verdict by a seventh, and maps gain nothing measurable from it.
    tokens, first_patch = add_backbone(graph, model, round(DEPTH * config.num_hidden_layers), ranges=None)
    unit = graph.op("LpNormalization", graph.slice(tokens, 0, first_patch), axis=1)
    stepped = graph.op("QuantizeLinear", unit, _floats(1 / LEVELS), np.array(0, np.int8))
    return finish(graph, model, graph.output("patches", stepped, TensorProto.INT8, ["count", config.hidden_size]))


def bag_graph(tile: onnx.ModelProto, most_patches: int) -> bytes:
    graph = GraphBuilder()
    bag = graph.output("bag", _add_bag(graph, tile, most_patches), TensorProto.INT8, ["rows", "columns", "features"])
    return bytes(graph.finish(_picture(), bag).SerializeToString())


def model_graph(
    tile: onnx.ModelProto,
    most_patches: int,
    detector: TopKDetector,
    *,
    classes: Sequence[str],
    size: tuple[int, int],
    region: Sequence[float] | None,
) -> bytes:
    """With the inputs and outputs of `onnx_export`, for one image at a time. The first of `classes` passes."""
    graph = GraphBuilder()
    bag = graph.op("DequantizeLinear", _add_bag(graph, tile, most_patches), _floats(1 / LEVELS))
    scorers, calibration = detector.scorers, detector.calibration
    maps = graph.op("Add", graph.op("MatMul", bag, scorers.weights), scorers.offsets)
    flat = graph.op("Flatten", maps, axis=2)
    count = graph.op("Min", graph.length(flat, 0), [TOP])
    weights = graph.op("LpNormalization", graph.op("Slice", rank_weights(TOP)[None], [0], count, [1]), p=1)
    pooled = graph.op("MatMul", weights, graph.multi_op("TopK", 2, flat, count, axis=0)[0])

    slopes = np.pad(calibration.slopes[: len(classes) - 1], [(1, 0), (0, 0)]).T
    offsets = np.pad(calibration.offsets[: len(classes) - 1], (1, 0))
    logits, heat = (graph.op("Add", graph.op("MatMul", scores, slopes), offsets) for scores in (pooled, maps))
    features = graph.op("ReduceMean", graph.op("Flatten", bag, axis=2), [0])
    heat = graph.op("Unsqueeze", graph.op("Transpose", heat, perm=[2, 0, 1]), [0])
    core = graph.finish(
        _picture(),
        graph.output("logits", logits, TensorProto.FLOAT, [1, len(classes)]),
        graph.output("probabilities", graph.op("Softmax", logits), TensorProto.FLOAT, [1, len(classes)]),
        graph.output("features", features, TensorProto.FLOAT, [1, len(scorers.weights)]),
        graph.output("heat", heat, TensorProto.FLOAT, [1, len(classes), "rows", "columns"]),
    )
    return finished(core, region=region, classes=list(classes), size=size)


def facts_of(tile: onnx.ModelProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tile.metadata_props}


def _picture() -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info("picture", TensorProto.UINT8, [1, "cut_height", "cut_width", 3])


def _add_bag(graph: GraphBuilder, tile: onnx.ModelProto, most_patches: int) -> str:
    """int8 [rows, columns, width]. Tiles are run one by one, since int8 results depend on the batch."""
    tiles, each = _add_layout(graph, most_patches)
    each_pixels = graph.op("Mul", each, [int(facts_of(tile)["patch_size"])])
    size = graph.op("Concat", [1], graph.op("Mul", tiles, each_pixels), [3], axis=0)
    resized = graph.op("Resize", "picture", "", "", size, mode="cubic", cubic_coeff_a=-0.5, antialias=1)

    def shape(*parts: Any) -> str:
        return graph.op("Concat", *parts, axis=0)

    by_axis = graph.op("Gather", shape(tiles, each_pixels, [3]), [0, 2, 1, 3, 4])
    cut = graph.op("Transpose", graph.op("Reshape", resized, by_axis), perm=[0, 2, 1, 3, 4])
    stack = graph.op("Reshape", cut, shape([-1], each_pixels, [3]))
    found = graph.op("Scan", stack, body=onnx.compose.add_prefix_graph(tile.graph, "tile_"), num_scan_inputs=1)
    joined = graph.op("Transpose", graph.op("Reshape", found, shape(tiles, each, [-1])), perm=[0, 2, 1, 3, 4])
    return graph.op("Reshape", joined, shape(graph.op("Mul", tiles, each), [-1]))


def _add_layout(graph: GraphBuilder, most_patches: int) -> tuple[str, str]:
    """How many tiles, and how many patches in each: both as [down, across]."""
    sides = graph.op("Cast", graph.op("Shape", "picture", start=1, end=3), to=TensorProto.FLOAT)
    area = graph.op("ReduceProd", sides)

    def pitch(patches: int) -> str:
        return graph.op("Sqrt", graph.op("Div", area, _floats(patches)))

    usual = graph.op("Clip", pitch(USUAL_PATCHES), _floats(FINEST), _floats(COARSEST))
    wanted = graph.op("Round", graph.op("Div", sides, usual))
    allowed = graph.op("Floor", graph.op("Div", sides, pitch(most_patches)))
    counts = graph.op("Clip", graph.op("Min", wanted, allowed), _floats(1), _floats(most_patches))
    counts = graph.op("Cast", counts, to=TensorProto.INT64)
    tiles = graph.op("Div", graph.op("Add", counts, [TILE - 1]), [TILE])
    return tiles, graph.op("Div", counts, tiles)


def _floats(value: float) -> Any:
    return np.array(value, np.float32)
