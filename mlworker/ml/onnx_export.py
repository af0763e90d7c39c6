"""A network as an ONNX file that needs nothing beside it.

Inputs: `image`, uint8 RGB [n, height, width, 3] of any size, and optionally `region`, four fractions
(left, top, right, bottom) that replace the region it was trained with.
Outputs: `logits` and `probabilities` [n, classes], `features` [n, channels], `heat` [n, classes, h, w].
"""

import io
import json
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor, nn

from mlworker.ml.networks import Network

FORMAT_VERSION = 1
OPSET = 18
IR_VERSION = 8
WHOLE_FRAME = (0.0, 0.0, 1.0, 1.0)

_PREPARE = """
<ir_version: {ir_version}, opset_import: ["" : {opset}]>
prepare (uint8[n, height, width, 3] image, optional(float[4]) region) => (float[n, 3, {height}, {width}] prepared)
<int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] four = {{4}}, int64[4] rows_first = {{1, 0, 3, 2}},
 int64[2] plane = {{1, 2}}, int64[2] target = {{{height}, {width}}}>
{{
    given = OptionalHasElement(region)
    box = If(given) <
        then_branch = given_box () => (float[4] chosen) {{ chosen = OptionalGetElement(region) }},
        else_branch = trained_box () => (float[4] trained) {{ trained = Constant<value = float[4] {{{region}}}>() }}
    >
    sides = Shape<start = 1, end = 3>(image)
    both = Concat<axis = 0>(sides, sides)
    extent = Cast<to = 1>(both)
    fractions = Gather(box, rows_first)
    exact = Mul(fractions, extent)
    rounded = Round(exact)
    corners = Cast<to = 7>(rounded)
    starts = Slice(corners, zero, two)
    ends = Slice(corners, two, four)
    cropped = Slice(image, starts, ends, plane)
    planar = Transpose<perm = [0, 3, 1, 2]>(cropped)
    floats = Cast<to = 1>(planar)
    prepared = Resize<mode = "linear", antialias = 1, axes = [2, 3]>(floats, , , target)
}}
"""


class _Outputs(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        features = self.network.body(self.network.front(pixels))
        logits = self.network.classify(features)
        return logits, logits.softmax(dim=1), features.mean(dim=(2, 3)), self.network.heat(features)


def _trace(module: nn.Module, size: tuple[int, int], outputs: list[str]) -> bytes:
    file = io.BytesIO()
    # The tracing exporter takes a third of a second, which matters to a specialist exported every round.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            module.eval(),
            (torch.zeros(1, 3, size[1], size[0]),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=["pixels"],
            output_names=outputs,
            dynamic_axes={name: {0: "n"} for name in ["pixels", *outputs]},
        )
    return file.getvalue()


def export_onnx(
    network: Network, *, size: tuple[int, int], classes: Sequence[str], region: Sequence[float] | None
) -> bytes:
    """`network` is on the CPU; `size` is the (width, height) that it was trained at."""
    box = [float(edge) for edge in region or WHOLE_FRAME]
    core = onnx.load_from_string(_trace(_Outputs(network), size, ["logits", "probabilities", "features", "heat"]))
    core.ir_version = IR_VERSION
    edges = ", ".join(f"{edge:.9f}" for edge in box)
    prepare = _PREPARE.format(ir_version=IR_VERSION, opset=OPSET, width=size[0], height=size[1], region=edges)
    model = onnx.compose.merge_models(onnx.parser.parse_model(prepare), core, io_map=[("prepared", "pixels")])
    model.producer_name = "plumbline"
    facts = {"format_version": FORMAT_VERSION, "classes": list(classes), "size": size, "region": box}
    onnx.helper.set_model_props(model, {key: json.dumps(fact, ensure_ascii=False) for key, fact in facts.items()})
    return bytes(model.SerializeToString())


def compile_front(network: Network, size: tuple[int, int]) -> Callable[[Tensor], Tensor]:
    """The frozen front in ONNX Runtime, whose fused kernels take a third to a half of torch's time on a CPU."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch needs the cores in between.
    session = onnxruntime.InferenceSession(
        _trace(network.front, size, ["features"]), options, providers=["CPUExecutionProvider"]
    )

    def front(pixels: Tensor) -> Tensor:
        # One image at a time stays in the processor's cache.
        features = [session.run(None, {"pixels": image[None]})[0] for image in pixels.contiguous().numpy()]
        return torch.from_numpy(np.concatenate(features)).contiguous(memory_format=torch.channels_last)

    return front
