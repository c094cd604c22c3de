"""The model as separate ONNX graphs, traced once. Weights appear as named placeholders, for `precisions` to fill."""

import copy
import logging
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from recipe_embed.engine import ONE_QUERY, ONE_RECIPE
from recipe_embed.features import INGREDIENT_INPUTS, RECIPE_INPUTS
from training.layers import Attention, Bag, Dense, Table
from training.look import name_weights
from training.model import RecipeModel

OPSET = 20
PLACEHOLDERS = "recipe_embed"
_Input = tuple[Tensor, list[str | None]]  # an example, and a name for each of its leading axes that is dynamic


class _Placeholder(nn.Module):
    def __init__(self, name: str, module: Dense | Table | Attention) -> None:
        super().__init__()
        self.kind = type(module).__name__
        self.attributes: dict[str, Any] = {"heads": module.heads} if isinstance(module, Attention) else {"name": name}
        self.width = 0 if isinstance(module, Attention) else module.weight.shape[-1]

    def forward(self, *inputs: Tensor) -> Tensor:
        first = inputs[0].shape
        shape = (*(first if self.kind == "Table" else first[:-1]), self.width or first[-1] // 3)
        operator = f"{PLACEHOLDERS}::{self.kind}"
        return torch.onnx.ops.symbolic(operator, inputs, self.attributes, dtype=torch.float32, shape=shape, version=1)


class _Graph(nn.Module):
    def __init__(self, model: RecipeModel, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        return self.function(*inputs)


class _Functions:
    """What each graph computes. A row of `texts` is BERT's vector for a text, then the look's bag of its words."""

    def __init__(self, model: RecipeModel) -> None:
        self.model, self.dims = model, model.dims

    def bert(self, depth: int, tokens: Tensor, lengths: Tensor) -> Tensor:
        return self._read((tokens, lengths, depth))

    def fusion(
        self, texts: Tensor, names: Tensor, titles: Tensor, steps: Tensor, present: Tensor, *values: Tensor
    ) -> Tensor:
        return self._fuse(*(texts.index_select(0, rows) for rows in (names, titles, steps)), present, *values)

    def query(self, texts: Tensor) -> Tensor:
        return self.model.query(self._split(texts)[0])

    def ingredient(self, texts: Tensor, names: Tensor, inputs: Tensor) -> Tensor:
        return self.model.ingredient(self._split(texts.index_select(0, names))[0], inputs)

    def one_recipe(
        self, tokens: Tensor, lengths: Tensor, steps_tokens: Tensor, steps_lengths: Tensor, texts: Tensor,
        names: Tensor, *values: Tensor,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        """A recipe with all three parts. The rows are its steps, title and new names, and then `texts`."""
        read = self._read((steps_tokens, steps_lengths, self.dims.steps_depth), (tokens, lengths, self.dims.name_depth))
        rows = torch.cat([read, texts])
        return self._fuse(rows.index_select(0, names), rows[1:2], rows[:1], None, *values), read

    def one_query(self, tokens: Tensor, lengths: Tensor) -> Tensor:
        return self.model.query(self.model.bert((tokens, lengths, self.dims.layers)))

    def _read(self, *groups: tuple[Tensor, Tensor, int]) -> Tensor:
        vectors, look = self.model.bert(*groups), self.model.look
        if not look:
            return vectors
        return torch.cat([vectors, torch.cat([look.read(tokens[..., 1]) for tokens, *_ in groups])], 1)

    def _fuse(self, names: Tensor, titles: Tensor, steps: Tensor, present: Tensor | None, *values: Tensor) -> Tensor:
        model, (counts, novelty, ingredient_inputs, recipe_inputs) = self.model, values
        (names, name_bags), (titles, title_bags), (steps, steps_bags) = map(self._split, (names, titles, steps))
        ingredients = model.ingredient_encoder(names, ingredient_inputs.flatten(0, 1))
        z_recipe = model.set_aggregator(ingredients.view(-1, novelty.shape[1], self.dims.part_width), novelty, counts)
        parts = model.parts(z_recipe, titles, steps)
        if present is None:
            vectors = model.fuse(parts, torch.ones(1, 3), counts, recipe_inputs)
        else:
            vectors = model.fuse(model.fill(parts, present), present, counts, recipe_inputs)
        if not model.look:
            return vectors
        weights = name_weights(novelty, ingredient_inputs)[:, None]
        list_bags = (weights @ name_bags.reshape(-1, novelty.shape[1], self.dims.look_width)).squeeze(1)
        return model.look(torch.cat([list_bags, title_bags, steps_bags], 1), vectors)

    def _split(self, texts: Tensor) -> Sequence[Tensor]:
        return texts.split([self.dims.width, self.dims.look_width], 1) if self.model.look else (texts, texts)


def trace(model: RecipeModel) -> dict[str, onnx.ModelProto]:
    """A BERT graph for each depth in use, those that read BERT's `texts`, and those that do it all for one item."""
    model = copy.deepcopy(model).eval().requires_grad_(False)
    for name, module in list(model.named_modules()):
        if isinstance(module, Dense | Table | Bag | Attention):
            model.set_submodule(name, _Placeholder(name, module))
    dims, functions = model.dims, _Functions(model)

    def tokens(batch: str | None, length: str = "length", prefix: str = "") -> dict[str, _Input]:
        count = 3 if batch else 1
        return {
            f"{prefix}tokens": (_integers(count, 5, 2), [batch, length]),
            f"{prefix}lengths": (_integers(count), [batch]),
        }

    def values(batch: str | None) -> dict[str, _Input]:
        count = 3 if batch else 1
        return {
            "counts": (_integers(count), [batch]),
            "novelty": (torch.ones(count, 5), [batch, "slots"]),
            "ingredient_inputs": (torch.ones(count, 5, INGREDIENT_INPUTS), [batch, "slots"]),
            "recipe_inputs": (torch.ones(count, RECIPE_INPUTS), [batch]),
        }

    texts: _Input = (torch.ones(7, dims.width + dims.look_width), ["texts"])
    graphs = {
        f"bert{depth}": _trace(model, partial(functions.bert, depth), **tokens("batch"))
        for depth in sorted({dims.name_depth, dims.title_depth, dims.steps_depth, dims.layers})
    }
    graphs["fusion"] = _trace(
        model,
        functions.fusion,
        texts=texts,
        names=(_integers(15), ["all_slots"]),
        titles=(_integers(3), ["batch"]),
        steps=(_integers(3), ["batch"]),
        present=(torch.ones(3, 3), ["batch"]),
        **values("batch"),
    )
    graphs["query"] = _trace(model, functions.query, texts=texts)
    graphs["ingredient"] = _trace(
        model,
        functions.ingredient,
        texts=texts,
        names=(_integers(3), ["batch"]),
        ingredient_inputs=(torch.ones(3, INGREDIENT_INPUTS), ["batch"]),
    )
    # In these, steps, titles and names share one last layer.
    if (
        dims.steps_depth == 1
        and dims.name_depth == dims.title_depth < dims.layers
        and dims.missing_parts == "hallucinate"
    ):
        graphs[ONE_QUERY] = _trace(model, functions.one_query, **tokens(None))
        graphs[ONE_RECIPE] = _trace(
            model,
            functions.one_recipe,
            ("vectors", "read"),
            **tokens("batch"),
            **tokens(None, "steps_length", "steps_"),
            texts=texts,
            names=(_integers(5), ["slots"]),
            **values(None),
        )
    return graphs


def _integers(*shape: int) -> Tensor:
    return torch.ones(shape, dtype=torch.int32)


def _trace(
    model: RecipeModel, function: Callable[..., Any], outputs: Sequence[str] = ("vectors",), /, **inputs: _Input
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _Graph(model, function).eval(),
            ([example for example, _ in inputs.values()],),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=([{n: Dim.DYNAMIC for n, axis in enumerate(axes) if axis} for _, axes in inputs.values()],),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for value, (_, axes) in zip(graph.input, inputs.values(), strict=True):
        for dimension, axis in zip(value.type.tensor_type.shape.dim, axes, strict=False):
            if axis:
                dimension.dim_param = axis
    for value in graph.output:
        value.type.tensor_type.shape.dim[0].dim_param = value.name
    # The exporter's notes hold this machine's paths, and would change the model id from one machine to the next.
    del graph.value_info[:]
    parts: list[Any] = [proto, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    proto.producer_version = ""
    return proto
