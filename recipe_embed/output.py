"""The forms that a vector is returned in: fewer dimensions, and fewer bits."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from recipe_embed.errors import RecipeError

Precision = Literal["float32", "int8", "binary"]


@dataclass(frozen=True)
class Output:
    dim: int
    precision: Precision
    int8_range: float  # fixed, so that a vector's integers do not depend on the other vectors

    @classmethod
    def checked(cls, dim: int | None, precision: Precision, full_dim: int, full_range: float) -> "Output":
        dim = full_dim if dim is None else dim
        if isinstance(dim, bool) or not isinstance(dim, Integral) or not 1 <= dim <= full_dim:
            raise RecipeError(f"dim: expected a whole number from 1 to {full_dim}, got {dim!r}")
        if precision not in ("float32", "int8", "binary"):
            raise RecipeError(f"precision: expected 'float32', 'int8' or 'binary', got {precision!r}")
        if precision == "binary" and dim % 8:
            raise RecipeError(f"dim: binary vectors pack 8 dimensions to a byte, and {dim} is no multiple of 8")
        return cls(int(dim), precision, min(1.0, full_range * (full_dim / dim) ** 0.5))

    def __call__(self, vectors: NDArray[np.floating]) -> NDArray[Any]:
        kept = vectors[:, : self.dim].astype(np.float32, copy=False)
        if self.precision == "binary":
            return np.packbits(kept > 0, axis=1)
        unit = kept / np.sqrt(np.maximum((kept * kept).sum(1, keepdims=True), 1e-24))
        if self.precision == "int8":
            return np.rint(unit * (127 / self.int8_range)).clip(-127, 127).astype(np.int8)
        return unit

    def nothing(self) -> NDArray[Any]:
        return self(np.empty((0, self.dim), np.float32))
