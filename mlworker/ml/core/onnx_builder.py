"""Writing an ONNX graph as nested calls."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

OPSET = 20
IR_VERSION = 10
RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own fused kernels.
END = np.iinfo(np.int64).max

# The name of a value in the graph ("" leaves out an optional input), a constant, or a list of integers.
Operand = str | NDArray[Any] | list[int]


class GraphBuilder:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.multi_op(kind, 1, *operands, **attributes)[0]

    def fused(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        return self.op(kind, *operands, domain=RUNTIME_DOMAIN, **attributes)

    def multi_op(self, kind: str, count: int, *operands: Operand, **attributes: Any) -> list[str]:
        outputs = [f"{kind}_{len(self._nodes)}_{index}" for index in range(count)]
        self._nodes.append(helper.make_node(kind, [self._name(each) for each in operands], outputs, **attributes))
        return outputs

    def slice(self, value: str, axis: int, start: int, stop: int = END) -> str:
        return self.op("Slice", value, [start], [stop], [axis])

    def length(self, value: str, axis: int) -> str:
        return self.op("Shape", value, start=axis, end=axis + 1)

    def output(self, name: str, value: str, kind: int, shape: list[int | str]) -> onnx.ValueInfoProto:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        return helper.make_tensor_value_info(name, kind, shape)

    def finish(self, source: onnx.ValueInfoProto, *results: onnx.ValueInfoProto) -> onnx.ModelProto:
        graph = helper.make_graph(self._nodes, "graph", [source], results, self._constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _name(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = np.array(operand, dtype=np.int64) if isinstance(operand, list) else operand
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name
