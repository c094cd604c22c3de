"""ONNX tensors that point into a safetensors file, so that any number of graphs share one copy of the weights."""

import json
from pathlib import Path

from onnx import TensorProto

_TYPES = {"F32": TensorProto.FLOAT, "I8": TensorProto.INT8}


def external_tensors(path: Path) -> dict[str, TensorProto]:
    """The float32 and int8 tensors of the file at `path`, for a graph in the same folder."""
    with path.open("rb") as file:
        header_size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_size))
    tensors = {}
    for name, entry in header.items():
        if entry.get("dtype") in _TYPES:
            start, end = entry["data_offsets"]
            tensor = TensorProto(name=name, data_type=_TYPES[entry["dtype"]], dims=entry["shape"])
            tensor.data_location = TensorProto.EXTERNAL
            for key, value in (("location", path.name), ("offset", 8 + header_size + start), ("length", end - start)):
                tensor.external_data.add(key=key, value=str(value))
            tensors[name] = tensor
    return tensors
