"""A linear layer as an int8 product in ONNX Runtime. Tokens are [1, count, inputs]; weights are [inputs, outputs]."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mlworker.ml.core.onnx_builder import GraphBuilder
from mlworker.ml.encoders.activation_ranges import Array, Range

# Without VNNI, the products of two neighbouring inputs, of up to 255, are summed in 16 bits.
PAIR_RANGE = 128
TINY = np.finfo(np.float32).tiny

# The last argument is the torch layer that reads these tokens.
Product = Callable[[GraphBuilder, str, Array, Array, Any], str]


def quick(graph: GraphBuilder, tokens: str, weight: Array, bias: Array, _layer: Any) -> str:
    """One scale for all the tokens, and one for each output. It has twice the noise of `smoothed`."""
    scale = np.maximum(np.abs(weight).max(axis=0) / (PAIR_RANGE // 2), TINY)
    return graph.fused("DynamicQuantizeMatMul", tokens, np.round(weight / scale).astype(np.int8), scale, "", bias)


def smoothed(ranges: dict[Any, Range], graph: GraphBuilder, tokens: str, weight: Array, bias: Array, layer: Any) -> str:
    """DINOv2 has a few huge activations, which would coarsen the rest.

    Each input is centred and shares its range with its weights (SmoothQuant, Xiao et al., 2023). Each token is
    still scaled by its own peak, so `ranges` that do not suit a frame cost precision, but clip nothing.
    """
    centre, reach = ranges[layer]
    pull = np.linalg.norm(weight / np.maximum(np.linalg.norm(weight, axis=0), TINY), axis=1)
    spread = np.sqrt(_floored(reach, 4) / _floored(pull, 16))
    if len(weight) <= len(bias):  # The feed-forward's wide activations lie near zero already.
        tokens, bias = graph.op("Sub", tokens, centre), bias + centre @ weight
    tokens, weight = graph.op("Mul", tokens, 1 / spread), weight * spread[:, None]
    peaks = graph.op("Max", graph.op("ReduceMax", graph.op("Abs", tokens), [-1]), np.array(TINY))
    product = _eight_bit(graph, graph.op("Div", tokens, peaks), weight)
    return graph.op("Add", graph.op("Mul", product, peaks), bias)


def _eight_bit(graph: GraphBuilder, tokens: str, weight: Array) -> str:
    """Each output's weights are as large as they can be while no pair of them saturates."""
    pairs = np.pad(weight, [(0, len(weight) % 2), (0, 0)]).reshape(-1, 2, weight.shape[1])
    largest = np.maximum(np.abs(pairs.sum(axis=1)).max(axis=0), np.abs(weight).max(axis=0))
    scale = np.maximum(largest / (PAIR_RANGE - 1), TINY)  # One is left for rounding.
    return graph.fused("DynamicQuantizeMatMul", tokens, np.round(weight / scale).astype(np.int8), scale)


def _floored(values: Array, below_median: int) -> Array:
    return np.asarray(np.maximum(values, np.median(values) / below_median + 1e-12), np.float32)
