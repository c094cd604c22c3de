"""A checkpoint is a folder: dimensions, weights, tokenizer and lexicon. A bundle is one too, with graphs added."""

import json
import shutil
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save
from tokenizers import Tokenizer
from torch import Tensor

from recipe_embed.bundles import DIMENSIONS, LEXICON, TOKENIZER, WEIGHTS
from recipe_embed.text import TextReader
from training.encoder import Encoder
from training.layers import Dense, Table
from training.model import Dimensions, RecipeModel

_LEVELS = 127
_SMOOTHING_POWER = 0.6
_TABLE_LEVELS = 31  # as good for the word tables, and they then compress to two thirds


@dataclass
class Checkpoint:
    model: RecipeModel
    tokenizer: Tokenizer
    lexicon: list[str]

    def encoder(self) -> Encoder:
        dims = self.model.dims
        return Encoder(self.model, TextReader(self.tokenizer, self.lexicon, dims.hashed_words, dims.positions))

    def add_look(self, dim: int, width: int, hidden: int) -> None:
        """An untrained one."""
        model = RecipeModel(replace(self.model.dims, look_dim=dim, look_width=width, look_hidden=hidden))
        model.load_state_dict(self.model.state_dict(), strict=False)
        self.model = model.eval()

    def save(self, folder: Path, *, rounded: bool) -> None:
        """With `rounded`, matrices are stored as int8, which the graphs of every precision then share."""
        folder.mkdir(parents=True, exist_ok=True)
        tensors = {name: tensor.cpu().contiguous() for name, tensor in self.model.state_dict().items()}
        for name, module in self.model.named_modules():
            if rounded and isinstance(module, Dense | Table):
                tensors |= rounded_tensors(name, module)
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
            if (smoothing := tensors.pop(f"{name}.smoothing", None)) is not None:
                tensors[f"{name}.weight"] *= smoothing[:, None]
            if isinstance(module, Dense) and module.input_range.ndim > (stored := tensors[f"{name}.input_range"]).ndim:
                tensors[f"{name}.input_range"] = stored[:, None].expand_as(module.input_range)  # from format 1
        model.load_state_dict(tensors)
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        return cls(model.eval(), tokenizer, (folder / LEXICON).read_text("utf-8").split())


def copy_rounded(source: Path, target: Path) -> None:
    """Copy a checkpoint, rounding it unless it is rounded already, and as `rounded_tensors` would."""
    tensors = load_file(source / WEIGHTS)
    matrices = [tensors[name.replace(".input_range", ".weight")] for name in tensors if name.endswith(".input_range")]
    if any(matrix.dtype != torch.int8 or _pair_peaks(matrix.float()).max() > _LEVELS + 1 for matrix in matrices):
        Checkpoint.load(source).save(target, rounded=True)
        return
    target.mkdir()
    for name in (DIMENSIONS, WEIGHTS, TOKENIZER, LEXICON):
        shutil.copyfile(source / name, target / name)


def rounded_tensors(name: str, module: Dense | Table) -> dict[str, Tensor]:
    """int8 values, a scale for each row of a table or each output of a matrix, and any factors for the inputs."""
    weight, tensors = module.weight.detach().cpu(), {}
    if isinstance(module, Dense) and module.input_range.ndim > 1:
        peaks = module.input_range.abs().amax(0).clamp(min=1e-6).cpu()
        tensors[f"{name}.smoothing"] = smoothing = (peaks.median() / peaks).clamp(max=1) ** _SMOOTHING_POWER
        weight = weight / smoothing[:, None]
    if isinstance(module, Table):
        axis, peaks, levels = -1, weight.abs().amax(-1, keepdim=True), _TABLE_LEVELS if len(weight) > 4096 else _LEVELS
    else:
        axis, peaks, levels = -2, _pair_peaks(weight), _LEVELS
    scale = peaks.clamp(min=1e-12) / levels
    tensors[f"{name}.weight"] = (weight / scale).round().to(torch.int8)
    return tensors | {f"{name}.scale": scale if weight.ndim == 3 else scale.squeeze(axis)}


def _pair_peaks(weight: Tensor) -> Tensor:
    """For each output, the largest weight or sum of the weights of inputs 2k and 2k + 1.

    Without VNNI, x86 adds those two uint8 x int8 products in 16 bits. That holds 255 x 128, and saturates beyond.
    """
    sums = F.pad(weight, (0, 0, 0, weight.shape[-2] % 2)).unflatten(-2, (-1, 2)).sum(-2)
    return torch.cat([weight, sums], -2).abs().amax(-2, keepdim=True)
