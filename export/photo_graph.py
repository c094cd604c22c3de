"""The photo graphs: SigLIP's image tower and the photo head, from pixels to a vector in the recipes' space.

They hold no weights, only offsets into the backbone's file and the head's, so they are built without the backbone.
ONNX Runtime rounds, transposes and casts the weights once, when it folds the constants of a graph that it loads.
"""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from export.graphs import OPSET
from export.precisions import PRECISIONS
from export.weight_file import external_tensors
from recipe_embed.backbone import BACKBONE_WEIGHTS
from recipe_embed.bundles import WEIGHTS, file_checksum
from recipe_embed.errors import RecipeError
from recipe_embed.photo_engine import PHOTO_HEAD, PHOTO_SETTINGS
from training.photos.head import Tower, read_origin

_MICROSOFT = "com.microsoft"
# A few of this block's inputs are so large that int8 costs it three times the error of any other.
_NEVER_INT8 = "vision_model.encoder.layers.0.mlp"


def add_photo_graphs(checkpoint: Path, bundle: Path) -> None:
    """Carry the checkpoint's photo head, if it has one, into a bundle that already holds the text weights."""
    if not (checkpoint / PHOTO_HEAD).exists():
        return
    tower, text_checksum = read_origin(checkpoint / PHOTO_HEAD)
    if text_checksum != file_checksum(bundle / WEIGHTS):
        raise RecipeError(f"{checkpoint / PHOTO_HEAD} was trained for other text weights. Train it again, or remove it")
    shutil.copyfile(checkpoint / PHOTO_HEAD, bundle / PHOTO_HEAD)
    settings = {"image_size": tower.image_size, "backbone": asdict(tower.backbone)}
    (bundle / PHOTO_SETTINGS).write_text(json.dumps(settings, indent=1) + "\n", "utf-8")
    for precision in PRECISIONS:
        onnx.save(photo_graph(tower, bundle / PHOTO_HEAD, precision), bundle / f"photo.{precision}.onnx")


def photo_graph(tower: Tower, head: Path, precision: str) -> onnx.ModelProto:
    """uint8 `pixels`, (batch, side, side, 3), to float32 `vectors` and the tower's own `features`."""
    builder = _Builder(tower, head, precision)
    states = builder.patches("pixels")
    for layer in range(tower.layers):
        states = builder.layer(f"vision_model.encoder.layers.{layer}", states)
    builder.nodes.append(helper.make_node("Cast", [builder.pool(states)], ["features"], to=TensorProto.FLOAT))
    builder.nodes.append(helper.make_node("Identity", [builder.head("features")], ["vectors"]))
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", *[tower.image_size] * 2, 3])
    outputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["batch", None]) for n in ("vectors", "features")]
    graph = helper.make_graph(builder.nodes, "photo", [pixels], outputs, list(builder.initializers.values()))
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="recipe-embed")


class _Builder:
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

    def layer(self, name: str, states: str) -> str:
        projections = [f"{name}.self_attn.{part}_proj" for part in "qkv"]
        mixed = self._attention(*self._dense(self._norm(f"{name}.layer_norm1", states), *projections))
        states = self._node("Add", states, *self._dense(mixed, f"{name}.self_attn.out_proj"))
        (wide,) = self._dense(self._norm(f"{name}.layer_norm2", states), f"{name}.mlp.fc1")
        return self._node("Add", states, *self._dense(self._gelu(wide), f"{name}.mlp.fc2"))

    def pool(self, states: str) -> str:
        """One learned query attends to all the patches."""
        name, states = "vision_model.head", self._norm("vision_model.post_layernorm", states)
        batch = self._node("Concat", self._node("Shape", states, end=1), self._constant([1, 1], np.int64), axis=0)
        probe = self._node("Expand", self._weight(f"{name}.probe"), batch)
        weights, biases = (self._thirds(self._weight(f"{name}.attention.in_proj_{k}")) for k in ("weight", "bias"))
        mixed = self._attention(*map(self._exact, (probe, states, states), weights, biases))
        pooled = self._exact(mixed, *self._parameters(f"{name}.attention.out_proj"))
        wide = self._exact(self._norm(f"{name}.layernorm", pooled), *self._parameters(f"{name}.mlp.fc1"))
        pooled = self._node("Add", pooled, self._exact(self._gelu(wide), *self._parameters(f"{name}.mlp.fc2")))
        return self._reshape(pooled, 0, -1)

    def head(self, features: str) -> str:
        """training.photos.head.PhotoHead, always in float32."""

        def dense(name: str, x: str) -> str:
            levels = self._node("Cast", self._stored(f"{name}.weight"), to=TensorProto.FLOAT)
            product = self._node("MatMul", x, self._node("Mul", levels, self._stored(f"{name}.scale")))
            return self._node("Add", product, self._stored(f"{name}.bias"))

        unit = self._node("Div", features, self._node("ReduceL2", features, self._constant([-1], np.int64)))
        x = self._node("Mul", self._node("Sub", unit, self._stored("centre")), self._stored("gain"))
        return self._node("Add", dense("linear", x), dense("contract", self._node("Relu", dense("expand", x))))

    def _dense(self, x: str, *names: str) -> list[str]:
        """`x` through each named matrix. int8 scales each row by itself, so batch mates change nothing."""
        if self.precision != "int8" or names[0].startswith(_NEVER_INT8):
            return [self._exact(x, *self._parameters(name)) for name in names]
        steps = self._node("Div", self._peaks(x, keepdims=1), self._constant(127))
        one, zero = self._constant(1), self._constant(128, np.uint8)
        rounded = self._node("QuantizeLinear", self._node("Div", x, steps), one, zero)
        results = []
        for weight, bias in map(self._parameters, names):
            scale = self._node("Div", self._peaks(weight, keepdims=0), self._constant(127))
            zeros = self._constant(np.zeros(self.stored[bias].dims), np.int8)
            levels = self._node("Transpose", self._node("QuantizeLinear", weight, scale, zeros, axis=0))
            product = self._node("MatMulIntegerToFloat", rounded, levels, one, scale, zero, domain=_MICROSOFT)
            results.append(self._node("Add", self._node("Mul", product, steps), bias))
        return results

    def _peaks(self, x: str, keepdims: int) -> str:
        last = self._constant([-1], np.int64)
        high, low = (self._node(operator, x, last, keepdims=keepdims) for operator in ("ReduceMax", "ReduceMin"))
        return self._node("Max", high, self._node("Neg", low), self._constant(1e-12))

    def _exact(self, x: str, weight: str, bias: str) -> str:
        return self._node("Add", self._node("MatMul", x, self._node("Transpose", weight)), bias)

    def _attention(self, query: str, key: str, value: str) -> str:
        return self._node("MultiHeadAttention", query, key, value, domain=_MICROSOFT, num_heads=self.tower.heads)

    def _gelu(self, x: str) -> str:
        return self._node("FastGelu", x, domain=_MICROSOFT)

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
