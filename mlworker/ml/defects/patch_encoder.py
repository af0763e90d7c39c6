"""Bags of DINOv2 patches, in int8 under ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

from mlworker.ml.defects.mil.bags import Bag
from mlworker.ml.defects.patch_graph import bag_graph, facts_of, tile_graph
from mlworker.ml.encoders.encoder_onnx import cached_graph
from station.onnx_session import open_session

FORMAT = 2  # Raise it with any change to the patches: the graph is then rebuilt, and so are the stored bags.


class PatchEncoder:
    """Safe to share between threads."""

    def __init__(self, backbone: str, *, most_patches: int, cache: Path) -> None:
        self.tile = onnx.load(cached_graph(f"patches-{FORMAT}", backbone, cache, tile_graph))
        self.version = f"{FORMAT}-{facts_of(self.tile)['fingerprint']}-{most_patches}"
        self._session = open_session(bag_graph(self.tile, most_patches))

    def encode(self, pixels: NDArray[np.uint8]) -> Bag:
        """`pixels` are RGB, [height, width, 3], at the camera's own resolution."""
        return Bag(self._session.run(None, {"picture": pixels[None]})[0])
