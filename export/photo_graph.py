"""The photo graphs: SigLIP's image tower and the photo head, from pixels to a vector in the recipes' space.

They hold no weights, only offsets into the backbone's file and the head's, so they are built without the backbone.
ONNX Runtime rounds, transposes and casts the weights once, when it folds the constants of a graph that it loads.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import onnx
from onnx import TensorProto, helper

from export.graphs import OPSET
from export.photo_int8 import Int8TowerBuilder
from export.photo_tower import MICROSOFT, TowerBuilder
from export.precisions import PRECISIONS
from recipe_embed.bundles import WEIGHTS, file_checksum
from recipe_embed.errors import RecipeError
from recipe_embed.photo_engine import PHOTO_HEAD, PHOTO_SETTINGS
from training.photos.head import Tower, read_origin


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
    builder = (Int8TowerBuilder if precision == "int8" else TowerBuilder)(tower, head, precision)
    states = builder.patches("pixels")
    for layer in range(tower.layers):
        states = builder.layer(layer, states)
    builder.nodes.append(helper.make_node("Cast", [builder.pool(states)], ["features"], to=TensorProto.FLOAT))
    builder.nodes.append(helper.make_node("Identity", [builder.head("features")], ["vectors"]))
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["batch", *[tower.image_size] * 2, 3])
    outputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["batch", None]) for n in ("vectors", "features")]
    graph = helper.make_graph(builder.nodes, "photo", [pixels], outputs, list(builder.initializers.values()))
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10, producer_name="recipe-embed")
