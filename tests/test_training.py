import json
from itertools import cycle
from random import Random

import numpy as np
import pytest
import torch
from conftest import EXAMPLES
from safetensors.torch import load_file

from recipe_embed import Recipe, RecipeError, read_recipes
from training import trainer
from training.__main__ import main
from training.checkpoint import Checkpoint
from training.corpus import example, split
from training.objective import Batches, ndcg_by_kind
from training.queries import Facts
from training.ranking import draw_ranks, summarise
from training.sampling import Sampler, Shown, in_other_dialect


@pytest.fixture(scope="module")
def examples():
    return [example(recipe) for recipe in read_recipes(EXAMPLES)]


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tiny_settings, tmp_path, monkeypatch):
    def fit(name, *more):
        main(
            [
                "fit",
                str(EXAMPLES),
                "-o",
                str(tmp_path / name),
                "--device",
                "cpu",
                *tiny_settings("default", "validate_every=2", *more),
            ]
        )
        return load_file(tmp_path / name / "unrounded" / "weights.safetensors")

    def step_until_killed(number, *rest):
        steps.append(number)
        if steps == [1, 2, 3, 4]:
            raise KeyboardInterrupt
        return step(number, *rest)

    unbroken, step, steps = fit("unbroken"), trainer._step, []
    monkeypatch.setattr(trainer, "_step", step_until_killed)
    with pytest.raises(KeyboardInterrupt):
        fit("killed")
    torch.testing.assert_close(fit("killed"), unbroken, atol=1e-3, rtol=0)
    assert steps == [1, 2, 3, 4, 3, 4, 5, 6]
    with pytest.raises(SystemExit, match="other settings"):
        fit("killed", "seed=1")


def test_fine_tuning_improves_retrieval(tiny_run, tmp_path, examples):
    def score(run):
        batches = [Batches(Sampler(examples)).draw(24, f"test {number}") for number in range(8)]
        return ndcg_by_kind(batches, Checkpoint.load(run / "checkpoint").encoder())["mean"]

    settings = [
        "steps=60",
        "batch=24",
        "frozen_layers=0",
        "short_dim=16",
        "teacher=''",
        "head_rate=3e-3",
        "bert_rate=1e-3",
    ]
    main(["fit", str(EXAMPLES), "--from", str(tiny_run / "checkpoint"), "-o", str(tmp_path), "--set", *settings])
    assert score(tmp_path) > score(tiny_run) + 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "stpes=3"], "no setting is named 'stpes'"),
        (["--from", "nowhere"], "not a checkpoint"),
        (["--config", "x"], "not a configuration"),
    ],
)
def test_mistakes_are_named(tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        main(["fit", str(EXAMPLES), "-o", str(tmp_path), *arguments])


def test_recipes_for_one_dish_stay_on_one_side_of_the_split():
    words = ["".join(Random(number).choices("bcdfghjklm", k=8)) for number in range(500)]
    training, held_out = split(
        [example(Recipe(title=f"{start}{word} pie")) for word in words for start in ("", "Easy ")]
    )
    assert 0 < len(held_out) < 60
    assert not {e.dish for e in training} & {e.dish for e in held_out}


def test_wishes_are_answered_by_the_right_recipes(examples):
    facts = Facts([Shown(e, e.features) for e in examples])

    def titles(wish):
        return {e.features.title for number, e in enumerate(examples) if facts.wishes[wish].yes >> number & 1}

    assert titles("seafood") == {"Miso-glazed salmon with greens", "Thai green curry with prawns"}
    assert "Greek salad" in (titles("vegetarian") & titles("no_oven")) - titles("vegan")
    assert "Chocolate walnut brownies" in titles("dessert") - titles("nut_free") - titles("no_oven")


def test_dialects_swap_whole_words():
    assert in_other_dialect("Eggplants, prawns and beetles") == "aubergines, shrimps and beetles"


def test_ranks_count_ties_against_the_model():
    vectors = np.eye(20)
    assert summarise(draw_ranks(vectors, vectors, 10)) == (1, 100, 100, 100)
    assert summarise(draw_ranks(vectors, np.ones((20, 20)), 10)) == (10, 0, 0, 100)
    with pytest.raises(RecipeError, match="there are 20"):
        draw_ranks(vectors, vectors, 1000)


def test_evaluating_a_users_recipes(tmp_path, capsys):
    main(
        ["evaluate", str(EXAMPLES), "--queries", "title", "--missing-parts", "--histogram", str(tmp_path / "ranks.png")]
    )
    printed = capsys.readouterr().out
    assert "| as given | 1.0 |" in printed
    assert "| steps only |" in printed
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit, match="Try --queries title"):
        main(["evaluate", str(EXAMPLES)])


@pytest.mark.parametrize(
    ("study", "rows", "last"), [("missing-parts", 20, "steps only, hallucinated"), ("nutriments", 4, "neither")]
)
def test_ablations_score_every_case(study, rows, last, recipes, tiny_settings, tmp_path, capsys):
    names = ["".join(Random(number).choices("bcdfghjklm", k=8)) for number in range(300)]
    described = [
        {**recipe, "title": f"{name} pie", "description": f"A {name}."} for name, recipe in zip(names, cycle(recipes))
    ]
    (tmp_path / "described.json").write_text(json.dumps(described))
    main(["ablate", study, str(tmp_path / "described.json"), *tiny_settings("default", "steps=1")])
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")][2:]
    assert len(lines) == rows
    assert lines[-1].startswith(f"| {last} |")
    assert "nan" not in "".join(lines)


def test_alternatives_in_lines_become_substitutes():
    recipe = Recipe(ingredients=["1 cup Butter or lard", "2 cups beef or vegetable stock", "1 onion, red or white"])
    assert example(recipe).alternatives[:2] == (("butter", "lard"), ("beef stock", "vegetable stock"))
