"""SigLIP's image tower and the photo head as ONNX nodes, in floats."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from export.weight_file import external_tensors
from recipe_embed.backbone import BACKBONE_WEIGHTS
from training.look import SHARPNESS
from training.photos.head import Tower

MICROSOFT = "com.microsoft"
LAYERS = "vision_model.encoder.layers"


class TowerBuilder:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, tower: Tower, head: Path, precision: str) -> None:
        self.tower, self.precision = tower, precision
        with tempfile.TemporaryDirectory() as folder:
            (header := Path(folder) / BACKBONE_WEIGHTS).write_bytes(tower.header)
            self.stored = external_tensors(header) | external_tensors(head)
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: dict[str, TensorProto] = {}

    def patches(self, pixels: str) -> str:
        name, size = "vision_model.embeddings", self.tower.patch_size
        across = self.tower.image_size // size
        grid = self._node("Transpose", self._reshape(pixels, 0, across, size, across, size, 3), perm=[0, 1, 3, 5, 2, 4])
        levels = self._node("Cast", self._reshape(grid, 0, across * across, -1), to=TensorProto.FLOAT)
        centred = self._node("Sub", self._node("Div", levels, self._constant(127.5)), self._constant(1))
        weight = self._reshape(self._weight(f"{name}.patch_embedding.weight"), 0, -1)
        states = self._exact(self._narrow(centred), weight, self._weight(f"{name}.patch_embedding.bias"))
        return self._node("Add", states, self._weight(f"{name}.position_embedding.weight"))

    def layer(self, number: int, states: str) -> str:
        name = f"{LAYERS}.{number}"
        normal = self._norm(f"{name}.layer_norm1", states)
        mixed = self._attention(*(self._dense(f"{name}.self_attn.{part}_proj", normal) for part in "qkv"))
        states = self._node("Add", states, self._dense(f"{name}.self_attn.out_proj", mixed))
        wide = self._dense(f"{name}.mlp.fc1", self._norm(f"{name}.layer_norm2", states))
        return self._node("Add", states, self._dense(f"{name}.mlp.fc2", self._gelu(wide)))

    def pool(self, states: str) -> str:
        """One learned query attends to all the patches. As in `ClsLayer`, no patch goes through a matrix."""
        name, states = "vision_model.head", self._norm("vision_model.post_layernorm", states)
        heads, width = self.tower.heads, self.stored[f"{name}.probe"].dims[-1]
        weights, biases = (self._thirds(self._weight(f"{name}.attention.in_proj_{k}")) for k in ("weight", "bias"))
        keys, values = (self._reshape(weight, heads, -1, width) for weight in weights[1:])
        query = self._exact(self._weight(f"{name}.probe"), weights[0], biases[0])
        query = self._node("Mul", query, self._narrow(self._constant((width / heads) ** -0.5)))
        probes = self._reshape(self._node("MatMul", self._reshape(query, heads, 1, -1), keys), heads, width)
        shares = self._node("Softmax", self._node("MatMul", probes, self._node("Transpose", states, perm=[0, 2, 1])))
        means = self._reshape(self._node("MatMul", shares, states), 0, heads, 1, width)
        mixed = self._node("MatMul", means, self._node("Transpose", values, perm=[0, 2, 1]))
        mixed = self._node("Add", self._reshape(mixed, 0, width), biases[2])
        pooled = self._dense(f"{name}.attention.out_proj", mixed)
        wide = self._dense(f"{name}.mlp.fc1", self._norm(f"{name}.layernorm", pooled))
        return self._node("Add", pooled, self._dense(f"{name}.mlp.fc2", self._gelu(wide)))

    def head(self, features: str) -> str:
        """training.photos.head.PhotoHead, always in float32."""
        last, sharpness = self._constant([-1], np.int64), self._constant(SHARPNESS)

        def dense(name: str, x: str) -> str:
            levels = self._node("Cast", self._stored(f"{name}.weight"), to=TensorProto.FLOAT)
            product = self._node("MatMul", x, self._node("Mul", levels, self._stored(f"{name}.scale")))
            return self._node("Add", product, self._stored(f"{name}.bias"))

        def unit(x: str) -> str:
            return self._node("Div", x, self._node("ReduceL2", x, last))

        vectors = unit(dense("linear", self._node("Sub", unit(features), self._stored("centre"))))
        scores = self._node("Mul", dense("hubness.prototypes", vectors), sharpness)
        hubness = self._node("Div", self._node("ReduceLogSumExp", scores, last), sharpness)
        offsets = self._node("Add", self._node("Mul", hubness, self._stored("axis")), self._stored("shift"))
        return self._node("Add", vectors, offsets)

    def _dense(self, name: str, x: str) -> str:
        return self._exact(x, *self._parameters(name))

    def _exact(self, x: str, weight: str, bias: str) -> str:
        return self._node("Add", self._node("MatMul", x, self._node("Transpose", weight)), bias)

    def _attention(self, query: str, key: str, value: str) -> str:
        return self._node("MultiHeadAttention", query, key, value, domain=MICROSOFT, num_heads=self.tower.heads)

    def _gelu(self, x: str) -> str:
        return self._node("FastGelu", x, domain=MICROSOFT)

    def _norm(self, name: str, x: str) -> str:
        return self._node("LayerNormalization", x, *self._parameters(name), epsilon=self.tower.epsilon)

    def _thirds(self, x: str) -> list[str]:
        parts = [f"{x}/{number}" for number in range(3)]
        self.nodes.append(helper.make_node("Split", [x], parts, num_outputs=3))
        return parts

    def _reshape(self, x: str, *shape: int) -> str:
        return self._node("Reshape", x, self._constant(shape, np.int64))

    def _parameters(self, name: str) -> tuple[str, str]:
        return self._weight(f"{name}.weight"), self._weight(f"{name}.bias")

    def _weight(self, name: str) -> str:
        return self._narrow(self._stored(name))

    def _narrow(self, x: str) -> str:
        return self._node("Cast", x, to=TensorProto.FLOAT16) if self.precision == "fp16" else x

    def _stored(self, name: str) -> str:
        self.initializers[name] = self.stored[name]
        return name

    def _constant(self, value: Any, dtype: type = np.float32) -> str:
        tensor = numpy_helper.from_array(np.array(value, dtype))
        for name, other in self.initializers.items():
            if (other.raw_data, other.dims, other.data_type) == (tensor.raw_data, tensor.dims, tensor.data_type):
                return name
        tensor.name = f"constant/{len(self.initializers)}"
        self.initializers[tensor.name] = tensor
        return tensor.name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}/{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
