"""A checkpoint is a folder: dimensions, weights, tokenizer and lexicon. A bundle is one too, with graphs added."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from recipe_embed.bundles import DIMENSIONS, LEXICON, TOKENIZER, WEIGHTS
from recipe_embed.text import TextReader
from training.encoder import Encoder
from training.layers import Dense, Table
from training.model import Dimensions, RecipeModel

_LEVELS = 127
_TABLE_LEVELS = 31  # as good for the word tables, and they then compress to two thirds


@dataclass
class Checkpoint:
    model: RecipeModel
    tokenizer: Tokenizer
    lexicon: list[str]

    def encoder(self) -> Encoder:
        dims = self.model.dims
        return Encoder(self.model, TextReader(self.tokenizer, self.lexicon, dims.hashed_words, dims.positions))

    def save(self, folder: Path, *, rounded: bool) -> None:
        """With `rounded`, matrices are stored as int8, which the graphs of every precision then share."""
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.model.state_dict().items()}
        for name, module in self.model.named_modules():
            if rounded and isinstance(module, Dense | Table):
                tensors[f"{name}.weight"], tensors[f"{name}.scale"] = round_weights(module)
        (folder / WEIGHTS).write_bytes(save(tensors))
        (folder / DIMENSIONS).write_text(json.dumps(asdict(self.model.dims), indent=1) + "\n", "utf-8")
        (folder / TOKENIZER).write_text(self.tokenizer.to_str(), "utf-8")
        (folder / LEXICON).write_text("".join(f"{word}\n" for word in self.lexicon), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        model = RecipeModel(Dimensions(**json.loads((folder / DIMENSIONS).read_text("utf-8"))))
        tensors = load_file(folder / WEIGHTS)
        for name, module in model.named_modules():
            if (scale := tensors.pop(f"{name}.scale", None)) is not None:
                weight = tensors[f"{name}.weight"]
                tensors[f"{name}.weight"] = weight * (scale[:, None] if isinstance(module, Table) else scale)
        model.load_state_dict(tensors)
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        return cls(model.eval(), tokenizer, (folder / LEXICON).read_text("utf-8").split())


def copy_rounded(source: Path, target: Path) -> None:
    """Copy a checkpoint, rounding it unless it is rounded already."""
    if all(tensor.dtype != torch.int8 for tensor in load_file(source / WEIGHTS).values()):
        Checkpoint.load(source).save(target, rounded=True)
        return
    target.mkdir()
    for name in (DIMENSIONS, WEIGHTS, TOKENIZER, LEXICON):
        shutil.copyfile(source / name, target / name)


def round_weights(module: Dense | Table) -> tuple[Tensor, Tensor]:
    """int8 values, and a scale for each row of a table or each output of a matrix."""
    weight = module.weight.detach().cpu()
    axis, levels = (
        (-1, _TABLE_LEVELS if len(weight) > 4096 else _LEVELS) if isinstance(module, Table) else (-2, _LEVELS)
    )
    scale = weight.abs().amax(axis, keepdim=True).clamp(min=1e-12) / levels
    return (weight / scale).round().to(torch.int8), scale if weight.ndim == 3 else scale.squeeze(axis)
