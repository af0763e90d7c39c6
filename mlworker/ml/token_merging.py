"""Token merging, as ONNX nodes: patches that look alike go on through the network as one token.

After Bolya et al., "Token Merging: Your ViT But Faster", ICLR 2023. Patch tokens are dealt into two
hands; those of the first hand whose keys are nearest to one in the second are averaged into it.
A token then counts, in attention and in the mean, for as many patches as it stands for.
"""

import numpy as np

from mlworker.ml.onnx_builder import GraphBuilder

ONE_IN = 4  # A merge takes away one token in this many.


class TokenMerger:
    def __init__(self, graph: GraphBuilder, tokens: str, *, first_patch: int, heads: int) -> None:
        self._graph = graph
        self._first_patch = first_patch
        self._heads = heads
        # [count, 1]: the patches that each token stands for.
        self._sizes = graph.op(
            "Expand", np.ones(1, np.float32), graph.op("Concat", graph.length(tokens, 1), [1], axis=0)
        )
        self.attention_bias = ""

    def merge(self, tokens: str, keys: str) -> str:
        """Tokens and keys [1, count, width] to fewer tokens. The class and register tokens are left alone."""
        graph, op = self._graph, self._graph.op
        by_head = op("Reshape", op("Squeeze", keys, [0]), [0, self._heads, -1])
        directions = op("LpNormalization", op("ReduceMean", by_head, [1], keepdims=0), axis=-1)
        likeness = graph.fused("FusedMatMul", *self._deal(directions), transB=1)
        _, order = graph.multi_op("TopK", 2, op("ReduceMax", likeness, [1], keepdims=0), graph.length(likeness, 0))
        count = op("Div", graph.length(tokens, 1), [ONE_IN])
        leaving, staying = op("Slice", order, [0], count), op("Slice", order, count, graph.length(order, 0))
        partners = op("Gather", op("ArgMax", likeness, axis=1), leaving)

        # Each token's size rides along as a last column, so that one addition sums both.
        sums = op("Concat", op("Mul", op("Squeeze", tokens, [0]), self._sizes), self._sizes, axis=1)
        first, second = self._deal(sums)
        second = op("ScatterND", second, partners, op("Gather", first, leaving), reduction="add")
        sums = op("Concat", graph.slice(sums, 0, 0, self._first_patch), op("Gather", first, staying), second, axis=0)

        self._sizes = graph.slice(sums, 1, -1)
        left = graph.length(sums, 0)
        logs = op("Reshape", op("Log", self._sizes), [-1])
        self.attention_bias = op("Expand", logs, op("Concat", [1, 1], left, left, axis=0))
        return op("Unsqueeze", op("Div", graph.slice(sums, 1, 0, -1), self._sizes), [0])

    def mean(self, patches: str) -> str:
        """Patch tokens [count, width] to the mean over the patches that they stand for, [1, width]."""
        op = self._graph.op
        sizes = self._graph.slice(self._sizes, 0, self._first_patch)
        return op("Div", op("ReduceSum", op("Mul", patches, sizes), [0]), op("ReduceSum", sizes))

    def _deal(self, rows: str) -> list[str]:
        return [self._graph.slice(rows, 0, self._first_patch + hand, step=2) for hand in (0, 1)]
