"""A network as an ONNX file that needs nothing beside it.

Inputs: `image`, uint8 RGB [n, height, width, 3] of any size, and optionally `region`, four fractions
(left, top, right, bottom) that replace the region it was trained with.
Outputs: `logits` and `probabilities` [n, classes], `features` [n, channels], `heat` [n, classes, h, w].
"""

import io
import warnings
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from mlworker.ml.core.onnx_model import behind, finished
from mlworker.ml.training.networks import Network
from station.onnx_session import open_session

OPSET = 18
IR_VERSION = 8

_RESIZE = """
resize (uint8[n, cut_height, cut_width, 3] cut) => (float[n, 3, {height}, {width}] prepared)
<int64[2] target = {{{height}, {width}}}>
{{
    planar = Transpose<perm = [0, 3, 1, 2]>(cut)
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
    core = onnx.load_from_string(_trace(_Outputs(network), size, ["logits", "probabilities", "features", "heat"]))
    core.ir_version = IR_VERSION
    resizing = behind(_RESIZE.format(width=size[0], height=size[1]), core)
    return finished(resizing, region=region, classes=list(classes), size=size)


def compile_front(network: Network, size: tuple[int, int]) -> Callable[[Tensor], Tensor]:
    """The frozen front in ONNX Runtime, whose fused kernels take a third to a half of torch's time on a CPU."""
    session = open_session(_trace(network.front, size, ["features"]), threads=torch.get_num_threads())

    def front(pixels: Tensor) -> Tensor:
        # One image at a time stays in the processor's cache.
        features = [session.run(None, {"pixels": image[None]})[0] for image in pixels.contiguous().numpy()]
        return torch.from_numpy(np.concatenate(features)).contiguous(memory_format=torch.channels_last)

    return front
