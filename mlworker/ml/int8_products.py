"""Two ways to write `tokens @ weight + bias` in int8. `weight` is [inputs, outputs]."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mlworker.ml.onnx_builder import GraphBuilder

BLOCK = 128
# Seven bits: without VNNI, pairs of products are summed in 16 bits, and eight-bit weights would saturate them.
QUICK_RANGE = 64
INT8_ACTIVATIONS = 4  # MatMulNBits' accuracy level.
TINY = np.finfo(np.float32).tiny

Array = NDArray[np.float32]
Product = Callable[[GraphBuilder, str, Array, Array], str]


def fine(graph: GraphBuilder, tokens: str, weight: Array, bias: Array) -> str:
    """A scale for each block of a token, so that DINOv2's few huge activations do not coarsen the rest."""
    inputs, outputs = weight.shape
    blocks = np.pad(weight.T, [(0, 0), (0, -inputs % BLOCK)]).reshape(outputs, -1, BLOCK)
    scale = np.maximum(np.abs(blocks).max(axis=2) / 127, TINY)
    quantised = (np.round(blocks / scale[..., None]) + 128).astype(np.uint8)
    layout = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK, "accuracy_level": INT8_ACTIVATIONS}
    return graph.op("Add", graph.fused("MatMulNBits", tokens, quantised, scale, **layout), bias)


def quick(graph: GraphBuilder, tokens: str, weight: Array, bias: Array) -> str:
    """One scale for all the tokens, and one for each output. About twice the noise, in little over half the time."""
    scale = np.maximum(np.abs(weight).max(axis=0) / QUICK_RANGE, TINY)
    return graph.fused("DynamicQuantizeMatMul", tokens, np.round(weight / scale).astype(np.int8), scale, "", bias)
