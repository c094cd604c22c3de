import copy
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from transformers import BertModel

from recipe_embed import Recipe
from recipe_embed.features import featurise
from training.checkpoint import Checkpoint
from training.config import load_config
from training.corpus import example
from training.losses import contrastive, part_loss, two_way_hinge
from training.model import PartProjections
from training.objective import Batches
from training.pretrained import from_pretrained
from training.pruning import narrow
from training.sampling import Sampler


@pytest.fixture
def checkpoint(tiny_run):
    return Checkpoint.load(tiny_run / "unrounded")


@torch.no_grad()
def test_our_bert_gives_the_cls_of_transformers(tiny_bert, tiny_settings, recipes):
    config = load_config("spec", tiny_settings("spec")[3:])
    ours = from_pretrained(config, [example(Recipe.from_dict(recipe)) for recipe in recipes])
    texts, theirs = (
        ["lemon", "roast the chicken until golden", recipes[0]["steps"][0]],
        BertModel.from_pretrained(tiny_bert),
    )
    expected = [theirs(torch.tensor([ours.tokenizer.encode(text).ids])).last_hidden_state[0, 0] for text in texts]
    torch.testing.assert_close(ours.encoder().texts([(t, 3) for t in texts]), torch.stack(expected), atol=1e-4, rtol=0)


@torch.no_grad()
def test_padding_reaches_neither_attention_nor_the_mean(checkpoint):
    model, counts = checkpoint.model, torch.tensor([3])
    rows = torch.randn(1, 8, model.dims.part_width)
    aggregate, novelty = model.set_aggregator, torch.rand(1, 8)
    torch.testing.assert_close(aggregate(rows, novelty, counts), aggregate(rows[:, :3], novelty[:, :3], counts))
    tokens = torch.stack([torch.randint(4, 40, (1, 3)), torch.randint(1 + model.dims.words, (1, 3))], -1)
    padded = torch.cat([tokens, torch.zeros(1, 5, 2, dtype=torch.long)], 1)
    torch.testing.assert_close(model.bert((padded, counts, 3)), model.bert((tokens, counts, 3)))


@torch.no_grad()
def test_narrowing_loses_nothing_where_units_repeat_others(checkpoint, recipes):
    bert, half = checkpoint.model.bert, checkpoint.model.dims.feedforward // 2
    for block in (*bert.layers, bert.last.layer):
        for parameter in block.expand.parameters():
            parameter[..., half:] = parameter[..., :half]
    batches = Batches(Sampler([example(Recipe.from_dict(recipe)) for recipe in recipes]))
    unseen = batches.draw(12, "unseen")
    before = unseen.encode(checkpoint.encoder()).queries
    narrow(checkpoint, half, [batches.draw(12, f"{number}") for number in range(12)])
    assert checkpoint.model.dims.feedforward == half
    assert torch.cosine_similarity(unseen.encode(checkpoint.encoder()).queries, before).min() > 0.995


def test_batch_norm_sees_only_real_ingredients(checkpoint, recipes):
    features, seen = [featurise(Recipe.from_dict(recipe)) for recipe in recipes], []
    encoder = checkpoint.model.train().ingredient_encoder
    for mlp in (encoder.nutriment_mlp, encoder.fusion_mlp):
        mlp.register_forward_pre_hook(lambda _, inputs: seen.append(len(inputs[0])))
    checkpoint.encoder()(features)
    assert seen == [sum(len(recipe.names) for recipe in features)] * 2


@pytest.mark.parametrize("present", [flags for flags in product((0, 1), repeat=3) if any(flags)])
@torch.no_grad()
def test_a_missing_part_is_the_mean_of_the_projections_of_the_others(checkpoint, present):
    model = checkpoint.model
    parts, sources = torch.randn(2, 3, model.dims.part_width), np.flatnonzero(present)
    filled = model.fill(parts, torch.tensor([present] * 2).float())
    for target in range(3):
        projected = [model.part_projections.project(parts[:, source], source, target) for source in sources]
        torch.testing.assert_close(
            filled[:, target], parts[:, target] if present[target] else sum(projected) / len(sources)
        )
    averaging = copy.copy(model)
    averaging.dims = replace(model.dims, missing_parts="average")
    torch.testing.assert_close(
        averaging.fill(parts, torch.tensor([present] * 2).float())[:, 0], parts[:, sources].mean(1)
    )


def test_the_hinge_by_hand():
    left, right = torch.eye(2), torch.tensor([[1.0, 0.0], [0.8, 0.6]])
    # Cosines [[1, 0.8], [0, 0.6]]. Row 0 is short of the margin by 0.1, and column 1 by 0.5.
    assert two_way_hinge(left, right).item() == pytest.approx((0.1 + 0.5) / 2)
    assert two_way_hinge(left, left).item() == 0


def test_l_rec_is_over_six_ordered_pairs_of_present_parts():
    parts = torch.eye(2)[:, None].repeat(1, 3, 1)
    parts[:, 2] = parts[:, 2].flip(0)  # each recipe has the other's steps, which spoils four pairs
    assert part_loss(parts, torch.ones(2, 3), PartProjections(2)).item() == pytest.approx(2.6 * 4 / 6)
    assert part_loss(parts, torch.tensor([[1.0, 1, 0]] * 2), PartProjections(2)).item() == 0


def test_the_contrastive_loss_is_cross_entropy_without_the_doubtful():
    scores = torch.tensor([[2.0, 1.0, 9.0]])
    loss = contrastive(scores, torch.tensor([[True, False, False]]), torch.tensor([[True, False, True]]))
    torch.testing.assert_close(loss, torch.nn.functional.cross_entropy(scores[:, :2], torch.tensor([0])))
