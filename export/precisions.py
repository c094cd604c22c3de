"""Fills a traced graph's placeholders with the operators of one precision. They all read the same int8 weights."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from export.graphs import OPSET, PLACEHOLDERS
from export.weight_file import external_tensors

PRECISIONS = ("int8", "fp32", "fp16")
_MICROSOFT = "com.microsoft"
_BLOCK = 32
_INT8 = 4  # the accuracy level at which MatMulNBits multiplies in int8
_SMALL_TABLE = 500_000  # numbers; these become floats on loading, and larger ones a row at a time
_RANGE_MARGIN = 1.1  # room for inputs a little beyond those that calibration saw


def lower(traced: onnx.ModelProto, precision: str, weights: Path, block_scales: bool) -> onnx.ModelProto:
    """With `block_scales`, int8 scales each 32 inputs as they come. Without, it uses fixed ranges, which is faster.

    Neither looks across rows, as `quantize_dynamic` does, so a vector does not depend on its batch.
    """
    graph = onnx.GraphProto()
    graph.CopyFrom(traced.graph)
    if precision == "fp16":
        _halve(graph)
    builder = _Builder(precision, weights, block_scales)
    for node in graph.node:
        if node.domain == PLACEHOLDERS:
            attribute = helper.get_attribute_value(node.attribute[0])
            fill = getattr(builder, node.op_type.lower())
            fill(attribute.decode() if isinstance(attribute, bytes) else attribute, *node.input)
            builder.nodes[-1].output[0] = node.output[0]
        else:
            builder.nodes.append(node)
    initializers = [*graph.initializer, *builder.initializers.values()]
    lowered = helper.make_graph(builder.nodes, graph.name, graph.input, graph.output, initializers)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_MICROSOFT, 1)]
    return helper.make_model(lowered, opset_imports=opsets, ir_version=10, producer_name="recipe-embed")


def _halve(graph: onnx.GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.FLOAT16
    for value in (*graph.input, *graph.output):
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.FLOAT16


class _Builder:
    """A method for each kind of placeholder. The last node that one adds gives its result."""

    def __init__(self, precision: str, weights: Path, block_scales: bool) -> None:
        self.precision, self.block_scales = precision, block_scales
        self.float_type = TensorProto.FLOAT16 if precision == "fp16" else TensorProto.FLOAT
        self.stored, self.values = external_tensors(weights), safe_open(weights, "numpy")
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, TensorProto] = {}

    def dense(self, name: str, x: str) -> None:
        weight, scale = self._stored(f"{name}.weight"), self._stored(f"{name}.scale")
        bias = self._float(self._stored(f"{name}.bias")) if f"{name}.bias" in self.stored else ""
        limits = self.values.get_tensor(f"{name}.input_range")
        if f"{name}.smoothing" in self.stored:
            x = self._node("Mul", x, self._float(self._stored(f"{name}.smoothing")))
            limits = limits * self.values.get_tensor(f"{name}.smoothing")
        if self.precision != "int8":
            # ONNX Runtime folds nodes that read only constants when it loads the graph.
            matrix = self._float(self._node("Mul", self._node("Cast", weight, to=TensorProto.FLOAT), scale))
            product = self._node("MatMul", x, matrix)
            if bias:
                self._node("Add", product, bias)
        elif self.block_scales and len(shape := self.stored[weight].dims) == 2 and shape[0] % _BLOCK == 0:
            self._block_product(x, weight, scale, bias)
        else:
            self._fixed_range_product(x, weight, scale, bias, limits.min(), limits.max())

    def table(self, name: str, ids: str) -> None:
        scales = self._node("Unsqueeze", self._stored(f"{name}.scale"), self._constant([-1], np.int64))
        if math.prod(self.stored[f"{name}.weight"].dims) <= _SMALL_TABLE:
            rows = self._node("Cast", self._stored(f"{name}.weight"), to=TensorProto.FLOAT)
            self._node("Gather", self._float(self._node("Mul", rows, scales)), ids)
        else:
            self._node("Mul", self._rows(name, ids), self._node("Gather", self._float(scales), ids))

    def bag(self, name: str, ids: str, weights: str) -> None:
        scales = self._node("Gather", self._float(self._stored(f"{name}.scale")), ids)
        middle = self._constant([1], np.int64)
        row = self._node("Unsqueeze", self._node("Mul", weights, scales), middle)
        self._node("Squeeze", self._node("MatMul", row, self._rows(name, ids)), middle)

    def attention(self, heads: int, packed: str, lengths: str) -> None:
        parts = [f"{packed}/{part}" for part in ("query", "key", "value")]
        self.nodes.append(helper.make_node("Split", [packed], parts, axis=-1, num_outputs=3))
        self._node("MultiHeadAttention", *parts, "", lengths, domain=_MICROSOFT, num_heads=heads)

    def _fixed_range_product(self, x: str, weight: str, scale: str, bias: str, low: float, high: float) -> None:
        span = max(high - low, 1e-6)
        step = self._constant(span * _RANGE_MARGIN / 254, np.float32)
        zero = self._constant(round(-low / span * 254), np.uint8)
        rounded = self._node("QuantizeLinear", x, step, zero)
        self._node("MatMulIntegerToFloat", rounded, weight, step, scale, zero, "", bias, domain=_MICROSOFT)

    def _block_product(self, x: str, weight: str, scale: str, bias: str) -> None:
        """MatMulNBits wants the same numbers transposed, unsigned and in blocks, with a scale for each block."""
        inputs, outputs = self.stored[weight].dims
        signed = self._node("Cast", self._node("Transpose", weight), to=TensorProto.FLOAT)
        unsigned = self._node("Cast", self._node("Add", signed, self._constant(128, np.float32)), to=TensorProto.UINT8)
        blocks = self._node("Reshape", unsigned, self._constant([outputs, -1, _BLOCK], np.int64))
        column = self._node("Unsqueeze", scale, self._constant([1], np.int64))
        scales = self._node("Expand", column, self._constant([outputs, inputs // _BLOCK], np.int64))
        layout = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK}
        self._node("MatMulNBits", x, blocks, scales, "", "", bias, domain=_MICROSOFT, accuracy_level=_INT8, **layout)

    def _rows(self, name: str, ids: str) -> str:
        return self._node("Cast", self._node("Gather", self._stored(f"{name}.weight"), ids), to=self.float_type)

    def _float(self, value: str) -> str:
        return self._node("Cast", value, to=self.float_type) if self.precision == "fp16" else value

    def _stored(self, name: str) -> str:
        self.initializers[name] = self.stored[name]
        return name

    def _constant(self, value: Any, dtype: type) -> str:
        name = f"constant/{len(self.initializers)}"
        self.initializers[name] = numpy_helper.from_array(np.array(value, dtype), name)
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
