"""Writes the graph with which the SDK finds out whether a processor's uint8 x int8 product saturates."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from export.graphs import OPSET
from recipe_embed.sessions import SATURATION_PROBE

_SIDE = 16


def saturation_probe() -> onnx.ModelProto:
    """Multiplies `rows` by a constant matrix of 127s, as the bundle's graphs multiply by their weights."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["rows", "matrix"], ["sums"])],
        "saturation",
        [helper.make_tensor_value_info("rows", TensorProto.UINT8, [_SIDE, _SIDE])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [_SIDE, _SIDE])],
        [numpy_helper.from_array(np.full((_SIDE, _SIDE), 127, np.int8), "matrix")],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)


if __name__ == "__main__":
    onnx.save(saturation_probe(), SATURATION_PROBE)
