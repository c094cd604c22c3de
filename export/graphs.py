"""The model as separate ONNX graphs, traced once. Weights appear as named placeholders, for `precisions` to fill."""

import copy
import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.export import Dim

from recipe_embed.features import INGREDIENT_INPUTS, RECIPE_INPUTS
from training.layers import Attention, Bag, Dense, Table
from training.model import RecipeModel

OPSET = 20
PLACEHOLDERS = "recipe_embed"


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


def trace(model: RecipeModel) -> dict[str, onnx.ModelProto]:
    """A BERT graph for each depth in use, and the fusion, query and ingredient graphs, which read BERT's `texts`."""
    model = copy.deepcopy(model).eval().requires_grad_(False)
    for name, module in list(model.named_modules()):
        if isinstance(module, Dense | Table | Bag | Attention):
            model.set_submodule(name, _Placeholder(name, module))
    dims = model.dims

    def fusion(
        texts: Tensor, names: Tensor, titles: Tensor, steps: Tensor, counts: Tensor, present: Tensor,
        novelty: Tensor, ingredient_inputs: Tensor, recipe_inputs: Tensor,
    ) -> Tensor:  # fmt: skip
        name_vectors, titles, steps = (texts.index_select(0, rows) for rows in (names, titles, steps))
        ingredients = model.ingredient_encoder(name_vectors, ingredient_inputs.flatten(0, 1))
        z_recipe = model.set_aggregator(ingredients.view(-1, novelty.shape[1], dims.part_width), novelty, counts)
        return model.fuse(model.parts(z_recipe, titles, steps), present, counts, recipe_inputs)

    def integers(*shape: int) -> Tensor:
        return torch.ones(shape, dtype=torch.int32)

    texts = (torch.ones(7, dims.width), ["texts"])
    graphs = {
        f"bert{depth}": _trace(
            model,
            lambda tokens, lengths, depth=depth: model.bert(tokens, lengths, depth),
            tokens=(integers(3, 5, 2), ["batch", "length"]),
            lengths=(integers(3), ["batch"]),
        )
        for depth in sorted({dims.name_depth, dims.title_depth, dims.steps_depth, dims.layers})
    }
    graphs["fusion"] = _trace(
        model,
        fusion,
        texts=texts,
        names=(integers(15), ["all_slots"]),
        titles=(integers(3), ["batch"]),
        steps=(integers(3), ["batch"]),
        counts=(integers(3), ["batch"]),
        present=(torch.ones(3, 3), ["batch"]),
        novelty=(torch.ones(3, 5), ["batch", "slots"]),
        ingredient_inputs=(torch.ones(3, 5, INGREDIENT_INPUTS), ["batch", "slots"]),
        recipe_inputs=(torch.ones(3, RECIPE_INPUTS), ["batch"]),
    )
    graphs["query"] = _trace(model, model.query, texts=texts)
    graphs["ingredient"] = _trace(
        model,
        lambda texts, names, inputs: model.ingredient(texts.index_select(0, names), inputs),
        texts=texts,
        names=(integers(3), ["batch"]),
        ingredient_inputs=(torch.ones(3, INGREDIENT_INPUTS), ["batch"]),
    )
    return graphs


def _trace(model: RecipeModel, function: Callable[..., Tensor], **inputs: tuple[Tensor, list[str]]) -> onnx.ModelProto:
    """Each input is an example, and names for its leading axes, which are left dynamic."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision operators that it lacks
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            _Graph(model, function).eval(),
            ([example for example, _ in inputs.values()],),
            input_names=list(inputs),
            output_names=["vectors"],
            dynamic_shapes=([dict.fromkeys(range(len(axes)), Dim.DYNAMIC) for _, axes in inputs.values()],),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    graph = proto.graph
    for value, (_, axes) in zip(graph.input, inputs.values(), strict=True):
        for dimension, axis in zip(value.type.tensor_type.shape.dim, axes, strict=False):
            dimension.dim_param = axis
    graph.output[0].type.tensor_type.shape.dim[0].dim_param = "vectors"
    # The exporter's notes hold this machine's paths, and would change the model id from one machine to the next.
    del graph.value_info[:]
    parts: list[Any] = [proto, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        part.ClearField("metadata_props")
    proto.producer_version = ""
    return proto
