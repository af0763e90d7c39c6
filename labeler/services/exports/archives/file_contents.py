"""An archive's arrays and models, checked, and with this database's ids in them."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labeler.formats import zip_limits
from labeler.services.exports.archives.new_ids import Ids
from labeler.services.exports.archives.table import LARGEST_FILE
from labeler.services.training import training_labels


def converted(name: str, data: bytes, ids: Ids) -> bytes:
    if name.endswith(".npz"):
        return _with_new_ids(data, ids)
    if name.endswith(".onnx"):
        _check_self_contained(data)
    return data


def _with_new_ids(data: bytes, ids: Ids) -> bytes:
    parts = zip_limits.opened(BytesIO(data))
    if not all(map(zip_limits.is_read, parts.infolist())) or zip_limits.unpacked_size(parts) > LARGEST_FILE:
        raise ValueError(f"its arrays may unpack to more than {LARGEST_FILE / 2**30:.0f} GiB")
    with np.load(BytesIO(data), allow_pickle=False) as file:
        arrays = {name: _array(name, file[name], ids) for name in file.files}
    np.savez(buffer := BytesIO(), allow_pickle=False, **arrays)
    return buffer.getvalue()


def _array(name: str, values: NDArray[Any], ids: Ids) -> NDArray[Any]:
    """The name says whether it holds ids."""
    if name in training_labels.PARTS:
        images, classes = values
        return np.stack([ids["image"].of_array(images), ids["imageclass"].of_array(classes)])
    if name.endswith("class_ids"):
        return ids["imageclass"].of_array(values)
    return ids["image"].of_array(values) if name.endswith("ids") else values


def _check_self_contained(data: bytes) -> None:
    """An ONNX tensor may name a file to read its values from, and that file would be one of this server's."""
    import onnx  # Slow to import.

    try:
        parts = list(_parts(onnx.load_model_from_string(data)))
    except Exception:
        raise ValueError("its model is not an ONNX file") from None
    if any(isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location) for part in parts):
        raise ValueError("its model reads a file outside itself")


def _parts(message: Any) -> Iterator[Any]:
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(inner)
