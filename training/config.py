"""Training configurations: a TOML file, with overrides from the command line."""

import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from recipe_embed.errors import RecipeError
from training.model import Dimensions

CONFIGS = Path(__file__).parent / "configs"


@dataclass(frozen=True)
class Settings:
    steps: int
    batch: int
    frozen_layers: int  # these and the token embeddings stay as pretrained, so their outputs are computed once
    seed: int = 0
    last_step: int = 0  # stop here, before the rates have fallen to zero at `steps`
    narrow_to: int = 0  # after the last step, keep this many units of each of BERT's feed-forward layers
    headnote_share: float = 0.3  # of descriptions, given a sentence that names the dish
    lists: int = 0  # bare ingredient lists that join each batch
    # Peak learning rates
    bert_rate: float = 2e-4
    head_rate: float = 5e-4
    small_rate: float = 7e-3  # nutriment MLPs, gains and biases
    lexicon_rate: float = 2e-2
    word_weight_rate: float = 4e-3
    weight_decay: float = 0.1
    word_dropout: float = 0.1
    scale: float = 25.0  # of cosines, in the contrastive losses
    # Weights of the losses
    describe_weight: float = 0.8  # many descriptions say little about their dish
    dish_loss: float = 0.2
    cuisine_loss: float = 0.35
    part_loss: float = 0.3  # L_rec
    synonym_loss: float = 0.1
    short_loss: float = 0.0
    binary_loss: float = 0.0
    teacher_loss: float = 0.8
    short_dim: int = 128
    teacher: str = ""  # a sentence-embedding model with mean pooling
    teacher_texts: int = 16_000
    # For ablations: the inputs that the model is trained and scored without
    hidden: tuple[str, ...] = ()
    drop_parts: bool = True
    validate_every: int = 200


@dataclass(frozen=True)
class Config:
    pretrained: str
    model: dict[str, Any]  # the Dimensions that the pretrained BERT does not fix
    training: Settings

    def changed(self, changes: dict[str, Any]) -> "Config":
        """A copy with other values, each under its bare name."""
        config = self
        for name, value in changes.items():
            if name == "pretrained":
                config = replace(config, pretrained=value)
            elif name in {field.name for field in fields(Settings)}:
                setting: dict[str, Any] = {name: tuple(value) if isinstance(value, list) else value}
                config = replace(config, training=replace(config.training, **setting))
            elif name in {field.name for field in fields(Dimensions)}:
                config = replace(config, model={**config.model, name: value})
            else:
                raise RecipeError(f"no setting is named {name!r}: see training/config.py and training/model.py")
        return config


def load_config(name_or_path: str = "default", overrides: Iterable[str] = (), *, fine_tuning: bool = False) -> Config:
    """`overrides` are NAME=VALUE, with the value in TOML or a bare word."""
    named = CONFIGS / f"{name_or_path}.toml"
    try:
        raw = tomllib.loads((named if named.exists() else Path(name_or_path)).read_text("utf-8"))
        config = Config(raw.get("pretrained", ""), raw.get("model", {}), Settings(**raw["training"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise RecipeError(f"{name_or_path} is not a configuration like those in {CONFIGS}: {error!r}") from None
    if fine_tuning:
        config = config.changed(raw.get("fine_tuning", {}))
    return config.changed({name: _value(text) for name, _, text in (o.partition("=") for o in overrides)})


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
