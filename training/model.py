"""The recipe model. Each block keeps the name that docs/model.md gives it."""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from recipe_embed.features import INGREDIENT_INPUTS, RECIPE_INPUTS
from training.layers import Bag, ClsLayer, Dense, Layer, Mlp, Projection, Table, is_real
from training.look import Look, word_weights

PARTS = ("ingredients", "title", "steps")
_BALLAST = 20.0


@dataclass(frozen=True)
class Dimensions:
    # BERT, as its pretrained configuration has it
    vocabulary: int
    positions: int
    width: int
    heads: int
    feedforward: int
    layers: int
    # BERT layers for each role. Queries get all of them, and so does a title that stands alone.
    name_depth: int
    title_depth: int
    steps_depth: int
    exit_feedforward: int  # of the last layer of the roles that stop early
    # The lexicon: a vector for each of the commonest words, and shared ones for all others
    words: int
    hashed_words: int
    part_width: int
    nutriment_width: int
    set_layers: int
    set_heads: int
    set_feedforward: int
    dim: int
    dropout: float
    skips: bool  # skip connections, and the linear head over [z_final; z_all]
    missing_parts: Literal["hallucinate", "average", "ignore"] = "hallucinate"
    # The look, which training on photos adds after the first `dim` dimensions
    look_dim: int = 0
    look_width: int = 0
    look_hidden: int = 0


class Reader(nn.Module):
    """A role's last BERT layer, and how much each word counts, given its context."""

    def __init__(self, dims: Dimensions, feedforward: int, smoothed: bool) -> None:
        super().__init__()
        self.layer = ClsLayer(dims.width, dims.heads, feedforward, smoothed)
        self.emphasis = nn.Parameter(torch.zeros(dims.width, 1))


class Bert(nn.Module):
    """One BERT for names, titles, steps and queries: [CLS] at the role's depth, plus the lexicon's word vectors."""

    def __init__(self, dims: Dimensions) -> None:
        super().__init__()
        self.tokens, self.positions = Table(dims.vocabulary, dims.width), Table(dims.positions, dims.width)
        self.embedding_norm = nn.LayerNorm(dims.width, 1e-12)
        early = [depth for depth in (dims.name_depth, dims.title_depth, dims.steps_depth) if depth < dims.layers]
        # Smoothing costs a little time, and the few layers before an early exit do well without it.
        self.layers = nn.ModuleList(
            Layer(dims.width, dims.heads, dims.feedforward, smoothed=number >= max(early, default=0))
            for number in range(1, dims.layers)
        )
        self.last = Reader(dims, dims.feedforward, smoothed=True)
        self.early_exit = Reader(dims, dims.exit_feedforward, smoothed=False) if early else None
        rows = 1 + dims.words + dims.hashed_words
        self.lexicon = Bag(rows, dims.width) if rows > 1 else None
        self.word_log_weights = Table(rows, 1)
        nn.init.zeros_(self.word_log_weights.weight)

    def embed(self, tokens: Tensor) -> Tensor:
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        return self.embedding_norm(self.tokens(tokens[..., 0]) + self.positions(positions))

    def advance(self, states: Tensor, lengths: Tensor, start: int, stop: int) -> Tensor:
        for layer in list(self.layers)[start:stop]:
            states = layer(states, lengths)
        return states

    def reader(self, depth: int) -> Reader:
        return self.early_exit if self.early_exit and depth <= len(self.layers) else self.last

    def weigh(self, states: Tensor, words: Tensor, depth: int) -> Tensor:
        """Each word's weight in the lexicon's sum, as (n, length)."""
        emphasis = 1 + (states @ self.reader(depth).emphasis).squeeze(-1)
        return word_weights(words) * emphasis * self.word_log_weights(words).squeeze(-1).exp()

    def forward(self, *groups: tuple[Tensor, Tensor, int]) -> Tensor:
        """Groups of (n, length, 2) tokens, their lengths and their depth, which share a reader, to (all n, width)."""
        read, bags = [], []
        for tokens, lengths, depth in groups:
            states, words = self.advance(self.embed(tokens), lengths, 0, depth - 1), tokens[..., 1]
            read.append((states, lengths))
            bags += [self.lexicon(words, self.weigh(states, words, depth))] if self.lexicon else []
        cls = self.reader(depth).layer(*read)
        return cls + torch.cat(bags) if bags else cls


class IngredientEncoder(nn.Module):
    def __init__(self, dims: Dimensions) -> None:
        super().__init__()
        width, nutriments = dims.part_width, dims.nutriment_width
        self.nutriment_mlp = Mlp(INGREDIENT_INPUTS, nutriments, nutriments, dims.dropout)
        self.name_projection = Projection(dims.width, width, dims.skips)
        self.fusion_mlp = Mlp(nutriments + width, width, width, dims.dropout, gain=0.05 if dims.skips else 1.0)
        self.skips = dims.skips

    def forward(self, names: Tensor, inputs: Tensor) -> Tensor:
        """(n, width) name vectors and (n, 10) inputs to z_ingr, (n, part_width)."""
        name = self.name_projection(names)
        fused = self.fusion_mlp(torch.cat([self.nutriment_mlp(inputs), name], -1))
        return name + fused if self.skips else fused


class SubstituteHead(nn.Module):
    """z_ingr and an ingredient's inputs to the vector that `encode_ingredient` returns."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense = Dense(width + INGREDIENT_INPUTS, width, gain=0.0)

    def forward(self, z_ingr: Tensor, inputs: Tensor) -> Tensor:
        return z_ingr + self.dense(torch.cat([z_ingr, inputs], 1))


class SetAggregator(nn.Module):
    def __init__(self, dims: Dimensions) -> None:
        super().__init__()
        layers = [Layer(dims.part_width, dims.set_heads, dims.set_feedforward) for _ in range(dims.set_layers)]
        self.layers, self.skips = nn.ModuleList(layers), dims.skips
        if dims.skips:
            nn.init.constant_(layers[-1].output_norm.weight, 0.05)
            # A bare mean fades as a list grows, though each ingredient is there all the same.
            self.count_power = nn.Parameter(torch.tensor([0.5]))

    def forward(self, ingredients: Tensor, novelty: Tensor, counts: Tensor) -> Tensor:
        """(n, slots, part_width), of which the first `counts` are real, to z_recipe, (n, part_width)."""
        at_least_one = counts.clamp(min=1)
        states = ingredients
        for layer in self.layers:
            states = layer(states, at_least_one)
        count = at_least_one[:, None].float()
        shares = is_real(counts, ingredients.shape[1]).float() / count
        if self.skips:
            states, shares = states + ingredients, shares * novelty * count**self.count_power
        return (shares[:, None] @ states).squeeze(1)


class PartProjections(nn.Module):
    """The six maps g from each part to each other part, as the off-diagonal blocks of one matrix."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.dense = Dense(len(PARTS) * width, len(PARTS) * width, bias=False, gain=0.0)

    def project(self, vectors: Tensor, source: int, target: int) -> Tensor:
        blocks = self.dense.weight.view(len(PARTS), vectors.shape[1], len(PARTS), -1)
        return vectors + vectors @ blocks[source, :, target]

    def forward(self, weighted: Tensor) -> Tensor:
        """(n, 3, width) parts, scaled to sum to their mean, to each absent part's mean projection."""
        return weighted.sum(1, keepdim=True) + self.dense(weighted.flatten(1)).unflatten(1, (len(PARTS), -1))


class RecipeModel(nn.Module):
    output_range: Tensor

    def __init__(self, dims: Dimensions) -> None:
        super().__init__()
        width, all_width = dims.part_width, len(PARTS) * dims.part_width + dims.nutriment_width
        self.dims = dims
        self.bert = Bert(dims)
        self.ingredient_encoder = IngredientEncoder(dims)
        self.set_aggregator = SetAggregator(dims)
        self.title_projection = Projection(dims.width, width, dims.skips)
        self.steps_projection = Projection(dims.width, width, dims.skips)
        self.query_projection = Projection(dims.width, dims.dim, dims.skips)
        self.part_projections = PartProjections(width)
        self.recipe_nutriment_mlp = Mlp(RECIPE_INPUTS, dims.nutriment_width, dims.nutriment_width, 0.0)
        self.final_fusion = Mlp(all_width, dims.dim, dims.dim, dims.dropout)
        self.register_buffer("output_range", torch.ones(1))  # of unit vectors' components, for precision="int8"
        if dims.skips:
            self.head = Dense(dims.dim + all_width, dims.dim, bias=False, gain=0.0)
            # Turns recipes and queries alike, so that the first dimensions hold the most.
            self.basis = Dense(dims.dim, dims.dim, bias=False)
            nn.init.eye_(self.basis.weight)
            # By which parts are present: how far the head trusts each part, and its bias.
            self.part_gains = nn.Parameter(torch.full((2 ** len(PARTS), len(PARTS)), 0.5))
            self.head_bias = nn.Parameter(torch.zeros(2 ** len(PARTS), dims.dim))
            # Length that queries ignore, and that short lists get more of. Without it, cosine would put a list of
            # four with two of the wanted foods above a list of fifteen with all three.
            self.ballast = nn.Parameter(torch.zeros(2 ** len(PARTS), dims.dim))
            nn.init.constant_(self.ballast[1, :8], 1.0)
        self.substitute_head = SubstituteHead(width) if dims.skips else None
        sizes = len(self.bert.word_log_weights.weight), dims.look_width, dims.look_hidden, dims.look_dim
        self.look = Look(*sizes, dims.dim, dims.width) if dims.look_dim else None

    def parts(self, z_recipe: Tensor, titles: Tensor, steps: Tensor) -> Tensor:
        """(n, 3, part_width), in the order of PARTS."""
        return torch.cat([z_recipe, self.title_projection(titles), self.steps_projection(steps)], 1).unflatten(
            1, (3, -1)
        )

    def fill(self, parts: Tensor, present: Tensor) -> Tensor:
        """Stand-ins for the parts that are 0 in the (n, 3) `present`."""
        present = present[..., None]
        if self.dims.missing_parts == "ignore":
            return parts * present
        weighted = parts * (present / present.sum(1, keepdim=True))
        if self.dims.missing_parts == "average":
            return weighted.sum(1, keepdim=True).expand_as(parts)
        return torch.where(present > 0, parts, self.part_projections(weighted))

    def fuse(self, parts: Tensor, present: Tensor, counts: Tensor, inputs: Tensor) -> Tensor:
        """Filled parts, ingredient counts and (n, 18) nutriment inputs to (n, dim), not of unit length."""
        z_all = torch.cat([parts.flatten(1), self.recipe_nutriment_mlp(inputs)], 1)
        z_final = self.final_fusion(z_all)
        if not self.dims.skips:
            return z_final
        pattern = (present * present.new_tensor([1, 2, 4])).sum(1).long()
        skip = (F.embedding(pattern, self.part_gains)[:, None] @ parts).squeeze(1)
        vectors = self.basis(skip + self.head(torch.cat([z_final, z_all], 1)) + F.embedding(pattern, self.head_bias))
        return vectors + F.embedding(pattern, self.ballast) / counts.clamp(min=1)[:, None].float().sqrt() * _BALLAST

    def ingredient(self, names: Tensor, inputs: Tensor) -> Tensor:
        """BERT's (n, width) vectors for names, and (n, 10) inputs, to (n, part_width)."""
        z_ingr = self.ingredient_encoder(names, inputs)
        return self.substitute_head(z_ingr, inputs) if self.substitute_head else z_ingr

    def query(self, texts: Tensor) -> Tensor:
        """BERT's (n, width) vectors for queries to (n, dim + look_dim)."""
        projected = self.query_projection(texts)
        vectors = self.basis(projected) if self.dims.skips else projected
        return torch.cat([vectors, self.look.query(texts)], 1) if self.look else vectors
