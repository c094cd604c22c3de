"""The image tower's layers in int8."""

from typing import NamedTuple

import numpy as np

from export.photo_tower import LAYERS, MICROSOFT, TowerBuilder
from training.photos.grids import GRIDS, grid_name

_GELU_ZERO, _LEAST_GELU = 15, -0.171  # it is never far below 0, so nearly all of uint8's steps can go above
_MIDDLE = 128


class _Grid(NamedTuple):
    centre: str
    steps: str


class Int8TowerBuilder(TowerBuilder):
    """A matrix's inputs are counted in the steps of a fixed grid, or row by row, so batch mates change nothing."""

    def layer(self, number: int, states: str) -> str:
        name = f"{LAYERS}.{number}"
        attention, merge, expand = (self._grid(grid_name(number, grid)) for grid in GRIDS)
        normal = self._norm_onto(attention, f"{name}.layer_norm1", states)
        query, key, value = (f"{name}.self_attn.{part}_proj" for part in "qkv")
        # Attention gives means of the values, so values on a grid stay on it.
        mixed = self._attention(
            self._product(query, normal, attention),
            self._product(key, normal, attention),
            self._product(value, normal, attention, onto=merge),
        )
        by_row = number == 0  # there a fixed grid is too coarse for blank patches, such as borders
        states = self._node("Add", states, self._product(f"{name}.self_attn.out_proj", mixed, merge, by_row))
        wide = self._product(f"{name}.mlp.fc1", self._norm_onto(expand, f"{name}.layer_norm2", states), expand, by_row)
        return self._node("Add", states, self._gelu_product(f"{name}.mlp.fc2", self._gelu(wide)))

    def _grid(self, name: str) -> _Grid:
        return _Grid(*(self._node("Gather", self._stored(name), self._constant(row, np.int64)) for row in (0, 1)))

    def _onto(self, grid: _Grid, gain: str, bias: str) -> tuple[str, str]:
        """The gain and bias with which an operator gives its result in the grid's steps, at no cost."""
        return self._node("Div", gain, grid.steps), self._node("Div", self._node("Sub", bias, grid.centre), grid.steps)

    def _norm_onto(self, grid: _Grid, name: str, x: str) -> str:
        parameters = self._onto(grid, *self._parameters(name))
        return self._node("LayerNormalization", x, *parameters, epsilon=self.tower.epsilon)

    def _product(self, name: str, x: str, grid: _Grid, by_row: bool = False, onto: _Grid | None = None) -> str:
        """`x` is in the grid's steps."""
        weight, bias = self._parameters(name)
        matrix, scale = self._rounded(name, self._node("Mul", weight, grid.steps))
        bias = self._node("Add", bias, self._node("MatMul", weight, grid.centre))
        scale, bias = self._onto(onto, scale, bias) if onto else (scale, bias)
        if by_row:
            steps = self._row_steps(self._node("Abs", x), 127, least=1e-6)
            return self._row_product(x, steps, _MIDDLE, matrix, scale, bias)
        levels = self._node("QuantizeLinear", x, self._constant(1), self._constant(_MIDDLE, np.uint8))
        return self._int8_product(levels, _MIDDLE, matrix, scale, bias)

    def _gelu_product(self, name: str, x: str) -> str:
        weight, bias = self._parameters(name)
        steps = self._row_steps(x, 255 - _GELU_ZERO, least=-_LEAST_GELU / _GELU_ZERO)
        return self._row_product(x, steps, _GELU_ZERO, *self._rounded(name, weight), bias)

    def _row_steps(self, x: str, count: int, least: float) -> str:
        peaks = self._node("ReduceMax", x, self._constant([-1], np.int64))
        return self._node("Max", self._node("Div", peaks, self._constant(count)), self._constant(least))

    def _row_product(self, x: str, steps: str, zero: int, matrix: str, scale: str, bias: str) -> str:
        flat_steps = self._reshape(steps, -1)
        zeros = self._node("Expand", self._constant(zero, np.uint8), self._node("Shape", flat_steps))
        rows = self._node("QuantizeLinear", self._node("Flatten", x, axis=2), flat_steps, zeros, axis=0)
        product = self._int8_product(self._node("Reshape", rows, self._node("Shape", x)), zero, matrix, scale)
        return self._node("Add", self._node("Mul", product, steps), bias)

    def _int8_product(self, levels: str, zero: int, matrix: str, scale: str, bias: str = "") -> str:
        inputs = levels, matrix, self._constant(1), scale, self._constant(zero, np.uint8), "", bias
        return self._node("MatMulIntegerToFloat", *inputs, domain=MICROSOFT)

    def _rounded(self, name: str, weight: str) -> tuple[str, str]:
        """(inputs, outputs) int8 and its scales, by the rule of `training.checkpoint.rounded_tensors`."""
        outputs, inputs = self.stored[f"{name}.weight"].dims
        even, odd, *rest = (self._constant([number], np.int64) for number in (0, 1, inputs, 1, 2))
        sums = self._node("Add", *(self._node("Slice", weight, start, *rest) for start in (even, odd)))
        # No Abs of a whole matrix: ONNX Runtime holds every folded value until the graph has loaded.
        last = self._constant([-1], np.int64)
        ends = [self._node(end, x, last) for end in ("ReduceMin", "ReduceMax") for x in (weight, sums)]
        scale = self._reshape(self._row_steps(self._node("Abs", self._node("Concat", *ends, axis=1)), 127, 1e-12), -1)
        zeros = self._constant(np.zeros(outputs), np.int8)
        return self._node("Transpose", self._node("QuantizeLinear", weight, scale, zeros, axis=0)), scale
