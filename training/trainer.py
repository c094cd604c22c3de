"""The training loop: seeded, resumable, and ending in the checkpoint that did best on held-out recipes."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from tqdm import tqdm

from recipe_embed.atomic import atomic_write
from recipe_embed.errors import RecipeError
from training.checkpoint import Checkpoint
from training.config import Settings
from training.corpus import Example, split
from training.encoder import Encoder, FrozenStates
from training.layers import Dense
from training.model import RecipeModel
from training.objective import Batch, Batches, losses, ndcg_by_kind
from training.pruning import narrow
from training.sampling import Sampler
from training.schedule import set_rates
from training.substitutes import fit_substitutes, substitute_pairs
from training.teacher import consult

_SUBSTITUTE_STEPS = 400
_NARROWING_BATCHES = 14
_LEAST_TO_VALIDATE = 20


def train(
    checkpoint: Checkpoint,
    examples: Sequence[Example],
    settings: Settings,
    state_file: Path | None = None,
    device: str = "cpu",
    frozen_states: FrozenStates | None = None,
) -> None:
    """Train `checkpoint` in place. Progress is kept in `state_file`, and taken up from there if it exists."""
    model, encoder = checkpoint.model.to(device), checkpoint.encoder()
    encoder.frozen_layers, encoder.word_dropout = settings.frozen_layers, settings.word_dropout
    if frozen_states is not None:
        encoder.frozen_states = frozen_states
    training, held_out = split(examples)
    if len(held_out) < _LEAST_TO_VALIDATE:  # too few to choose by: train on them, and keep the last step
        training, held_out = list(examples), []
    sampler = Sampler(training, settings.hidden, settings.drop_parts, settings.lists)
    batches, optimizer = Batches(sampler, None, settings.headnote_share), make_optimizer(model, settings)
    progress = _Progress(model, optimizer, f"{settings} {model.dims} on {len(examples)} recipes", state_file)
    if settings.short_loss and model.dims.skips and model.basis.weight.diagonal().eq(1).all():
        _order_dimensions(encoder, [batches.draw(settings.batch, f"basis {number}") for number in range(4)], settings)
    last = min(settings.last_step or settings.steps, settings.steps)
    if progress.step < last:
        teacher = consult(settings.teacher, training, settings.teacher_texts, device) if settings.teacher else None
        lessons, validation = Batches(sampler, teacher, settings.headnote_share), _validation(held_out, settings)
        bar = tqdm(range(progress.step + 1, last + 1), "training", last, initial=progress.step, unit="step")
        for step in bar:
            bar.set_postfix(loss=_step(step, lessons, encoder, optimizer, settings), refresh=False)
            if step % settings.validate_every == 0 or step == last:
                progress.record(step, _validate(validation, encoder, step) if validation else step)
    model.load_state_dict(progress.best, strict=bool(progress.best))
    if 0 < settings.narrow_to < model.dims.feedforward:
        samples = (batches.draw(settings.batch, f"narrowing {number}") for number in range(_NARROWING_BATCHES))
        narrow(checkpoint, settings.narrow_to, tqdm(samples, "narrowing", _NARROWING_BATCHES, unit="batch"))
        model, encoder = checkpoint.model, checkpoint.encoder()
    calibrate(encoder, (batches.draw(settings.batch, f"calibration {number}") for number in range(4)))
    if model.substitute_head:
        fit_substitutes(
            encoder, substitute_pairs(training), min(settings.steps, _SUBSTITUTE_STEPS), 6 * settings.head_rate
        )
    model.cpu()


class _Progress:
    """How far a run has come, and its best weights. With a file, it outlives the process."""

    def __init__(self, model: RecipeModel, optimizer: torch.optim.Optimizer, run: str, file: Path | None) -> None:
        self._model, self._optimizer, self._run, self._file = model, optimizer, run, file
        self.step, self._best_score = 0, -math.inf
        self.best: dict[str, Tensor] = {}
        if file and file.exists():
            state = torch.load(file, map_location="cpu")
            if state["run"] != run:
                raise RecipeError(f"{file} is from a run with other settings or recipes: choose another --out")
            model.load_state_dict(state["model"])
            optimizer.load_state_dict(state["optimizer"])
            self.step, self._best_score, self.best = state["step"], state["best_score"], state["best"]

    def record(self, step: int, score: float) -> None:
        self.step, weights = step, self._model.state_dict()
        if score > self._best_score:
            self._best_score, self.best = score, {name: tensor.clone() for name, tensor in weights.items()}
        if self._file:
            state = {"run": self._run, "step": step, "best_score": self._best_score, "best": self.best}
            with atomic_write(self._file) as file:
                torch.save({**state, "model": weights, "optimizer": self._optimizer.state_dict()}, file)


def _validation(held_out: Sequence[Example], settings: Settings) -> list[Batch]:
    if not held_out:
        return []
    batches = Batches(Sampler(held_out, settings.hidden, settings.drop_parts))
    return [batches.draw(2 * settings.batch, f"validation {number}") for number in range(2)]


def _validate(validation: Sequence[Batch], encoder: Encoder, step: int) -> float:
    encoder.model.eval()
    scores = ndcg_by_kind(validation, encoder)
    tqdm.write(f"step {step}: " + "  ".join(f"{kind} {score:.1f}" for kind, score in scores.items()), sys.stderr)
    return scores["mean"]


def _step(step: int, batches: Batches, encoder: Encoder, optimizer: torch.optim.Optimizer, settings: Settings) -> float:
    torch.manual_seed(settings.seed * 1_000_003 + step)
    set_rates(optimizer, step, settings.steps)
    encoder.model.train()
    batch = batches.draw(settings.batch, f"{settings.seed} {step}")
    loss = torch.stack(list(losses(batch, encoder, settings).values())).sum()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


@torch.no_grad()
def _order_dimensions(encoder: Encoder, batches: Sequence[Batch], settings: Settings) -> None:
    """Turn a new model's space so that the short vector holds the most, and is spread evenly over its bits."""
    model = encoder.model.eval()
    vectors = F.normalize(torch.cat([torch.cat(batch.encode(encoder)[:2]) for batch in batches]))
    axes = torch.linalg.eigh(vectors.T @ vectors).eigenvectors.flip(1)
    blocks = axes.split([settings.short_dim, len(axes) - settings.short_dim], 1)
    model.basis.weight.copy_(
        torch.cat([b @ nn.init.orthogonal_(b.new_empty(b.shape[1], b.shape[1])) for b in blocks], 1)
    )


def make_optimizer(model: RecipeModel, settings: Settings) -> torch.optim.Optimizer:
    bert = model.bert
    if settings.frozen_layers:
        for module in (bert.tokens, bert.positions, bert.embedding_norm, bert.layers[: settings.frozen_layers]):
            module.requires_grad_(False)
    if model.look:  # only photos can teach it
        model.look.requires_grad_(False).query.requires_grad_(True)
    groups = defaultdict(list)
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            groups[_rate_and_decay(name, parameter, settings)].append(parameter)
    options: list[dict[str, Any]] = [
        {"params": group, "peak": rate, "weight_decay": decay} for (rate, decay), group in groups.items()
    ]
    for option in options:
        if bert.lexicon and any(parameter is bert.lexicon.weight for parameter in option["params"]):
            option["eps"] = 1e-5  # or Adam would move a rare word a long way on the evidence of one recipe
    return torch.optim.AdamW(options, betas=(0.9, 0.99), fused=True)


def _rate_and_decay(name: str, parameter: Tensor, settings: Settings) -> tuple[float, float]:
    if name.startswith("bert.lexicon"):
        return settings.lexicon_rate, 0.0
    if name == "bert.word_log_weights.weight":
        return settings.word_weight_rate, 0.0
    if name.startswith("bert.") and "early_exit" not in name and "emphasis" not in name:
        return settings.bert_rate, 0.0
    if "nutriment_mlp" in name or name in ("part_gains", "head_bias", "set_aggregator.count_power"):
        return settings.small_rate, 0.0
    return settings.head_rate, settings.weight_decay if parameter.ndim > 1 and name != "basis.weight" else 0.0


@torch.no_grad()
def calibrate(encoder: Encoder, batches: Iterable[Batch], part: nn.Module | None = None) -> None:
    """Record the ranges that int8 needs: of each matrix's inputs, in `part` or in all, and of the vectors.

    Input ranges only widen, so fine-tuning on a narrow catalogue leaves room for every other recipe.
    """

    def record(dense: nn.Module, inputs: tuple[Tensor]) -> None:
        assert isinstance(dense, Dense)
        dense.widen_range(inputs[0])

    model = encoder.model.eval()
    matrices = [module for module in (part or model).modules() if isinstance(module, Dense)]
    hooks = [dense.register_forward_pre_hook(record) for dense in matrices]
    encoder.frozen_states = FrozenStates()  # remembered texts would pass the frozen layers by
    vectors = torch.cat([torch.cat(batch.encode(encoder)[:2]) for batch in batches])
    for hook in hooks:
        hook.remove()
    model.output_range = F.normalize(vectors).abs().amax(1).quantile(0.99).reshape(1)
