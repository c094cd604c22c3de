import json
import math
import pickle
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipe_embed.errors import RecipeError
from recipe_embed.lines import parse_ingredient

SAMPLES = [json.loads(row) for row in (Path(__file__).parent / "formats/lines.jsonl").read_text("utf-8").splitlines()]


@pytest.mark.parametrize("sample", SAMPLES, ids=[sample["kind"] for sample in SAMPLES])
def test_each_kind_of_line(sample):
    parsed = parse_ingredient(sample["line"])
    if sample["name"] is None:
        assert parsed is None
        return
    assert (parsed.name.lower(), parsed.unit, parsed.text) == (sample["name"].lower(), sample["unit"], sample["line"])
    assert parsed.amount == pytest.approx(sample["amount"], abs=1e-3)
    if "grams" in sample:
        assert parsed.grams == pytest.approx(sample["grams"], rel=0.02)


@pytest.mark.parametrize(
    ("line", "name", "amount", "unit", "grams"),
    [
        ("350g/12oz plain flour, plus extra for dusting", "plain flour", 350, "g", 350),
        ("2 x 400g/14oz tins chopped tomatoes", "chopped tomatoes", 2, "can", 800),
        ("1kg/2lb 4oz floury potatoes, such as King Edward", "floury potatoes", 1, "kg", 1000),
        ("1.2 litres/2 pints water", "water", 1.2, "l", 1200),
        ("small handful fresh coriander, roughly chopped", "fresh coriander", 1, "handful", 8.4),
        ("3 free-range eggs, beaten", "free-range eggs", 3, None, 150),
        ("knob of butter", "butter", 1, "knob", 14.4),
        ("2.5cm/1in piece fresh root ginger", "fresh root ginger", 1, "piece", 15),
        ("Cider vinegar (30ml)", "Cider vinegar", 30, "ml", 30.3),
        ("Ciabatta x2", "Ciabatta", 2, None, 240),
        ("Basa fillets (4pcs)", "Basa fillets", 4, None, 464),
        ("Ground almonds (25g) x2", "Ground almonds", 2, None, 50),
        ("Scallion (1 stalk, about 20g)", "Scallion", 20, "g", 20),
        ("2-14 oz cans tomatoes", "tomatoes", 2, "can", 794),
        ("14-16 oz can tomatoes", "tomatoes", 15, "oz", 425),
        ("(15 oz.) refried beans", "refried beans", 1, None, 425),
        ("2 cans black beans (15 oz)", "black beans", 2, "can", 850),
        ("2 sticks (1 cup) butter", "butter", 2, "stick", 227),
        ("2 cups (about 1 lb 2 oz) flour", "flour", 2, "cup", 510),
        ("1 tablespoon plus one teaspoon water", "water", 4 / 3, "tbsp", 19.7),
        ("100g-150g sugar", "sugar", 125, "g", 125),
        ("one and a half cups sugar", "sugar", 1.5, "cup", 300),
        ("half a dozen eggs", "eggs", 6, None, 300),
        ("1&amp;frac12; cups milk", "milk", 1.5, "cup", 366),
        ("¹/₂ cup milk", "milk", 0.5, "cup", 122),
        ("1.125 kg flour", "flour", 1.125, "kg", 1125),
        ("236.588 ml water", "water", 236.588, "ml", 237),
        ("3 1/2-inch-thick red onion slices", "red onion slices", 3, None, 42),
        ("2 garlic cloves, minced", "garlic cloves", 2, None, 6),
        ("10 cloves", "cloves", 10, None, 1),
        ("1 (10.75 oz) pound cake", "pound cake", 1, None, 305),
        ("2 T-bone steaks", "T-bone steaks", 2, None, 450),
        ("1 cup steel cut oats", "steel cut oats", 1, "cup", 156),
        ("2 carrots cut into sticks", "carrots", 2, None, 122),
        ("50g baby leaf mixed salad", "baby leaf mixed salad", 50, "g", 50),
        ("1 lemon, juice only", "lemon", 1, None, 47),
        ("yolks of 2 eggs", "egg yolks", 2, None, 34),
        ("For the glaze: 100 g honey", "honey", 100, "g", 100),
        ("To serve: lime wedges", "lime wedges", None, None, None),
        ("面粉200克", "面粉", 200, "g", 200),
        ("200 г муки", "муки", 200, "g", 200),
        ("250 gr di farina 00", "farina 00", 250, "g", 250),
    ],
)
def test_styles_of_writing(line, name, amount, unit, grams):
    assert parse_ingredient(line)[:4] == (name, pytest.approx(amount), unit, grams and pytest.approx(grams, rel=0.01))


@pytest.mark.parametrize(
    ("choices", "name"),
    [
        ("butter or olive oil", "butter"),
        ("water or chicken broth", "water"),
        ("walnut or hazelnut oil", "walnut oil"),
        ("red or white wine", "red wine"),
        ("fresh or frozen peas", "fresh peas"),
        ("chicken, beef or vegetable stock", "chicken stock"),
    ],
)
def test_the_first_choice_is_the_name(choices, name):
    assert parse_ingredient(f"1 cup {choices}").name == name


NAMES = [
    *("smoked paprika", "ground beef", "dried apricots", "light brown sugar", "1% low-fat milk", "garlic cloves"),
    *("half and half", "7-up", "5-spice powder", "sweet and sour sauce", "00 flour", "part-skim ricotta"),
    *("crushed red pepper", "minced beef", "whole milk", "little gem lettuce", "80/20 ground beef"),
]


@pytest.mark.parametrize("name", [*NAMES, "pound cake", "cloves", "rack of lamb", "SALT", "SOY SAUCE", "Licor 43"])
def test_a_bare_name_comes_through_whole(name):
    assert parse_ingredient(name)[:4] == (name, None, None, None)


@pytest.mark.parametrize("name", NAMES)
def test_doubling_or_metric_changes_only_the_grams(name):
    single, double, metric = (parse_ingredient(f"{amount} {name}") for amount in ("3/4 cup", "1 1/2 cups", "177 ml"))
    assert single.name == double.name == metric.name == name
    assert single.food == double.food == metric.food
    assert double.grams == pytest.approx(2 * single.grams)
    assert metric.grams == pytest.approx(single.grams, rel=0.01)


@pytest.mark.parametrize(
    "line", ["", " \t", "---", "SAUCE", "**Filling**", "Chicken:", "For the chicken", "2 layers:", "Serves 4", "2 cups"]
)
def test_lines_that_are_no_ingredient(line):
    assert parse_ingredient(line) is None


def test_only_text_is_a_line():
    with pytest.raises(RecipeError, match="must be text, not int"):
        parse_ingredient(3)


def test_an_ingredient_is_immutable_and_pickles():
    parsed = parse_ingredient("1 cup milk")
    assert parsed.nutriments is parse_ingredient("200 ml whole milk").nutriments
    with pytest.raises(AttributeError):
        parsed.grams = 1
    with pytest.raises(TypeError, match="read-only"):
        parsed.nutriments["fat_g"] = 0
    assert {pickle.loads(pickle.dumps(parsed))} == {parsed}


FRAGMENTS = [
    *("1", "0", "2", "/", "-", ",", ".", " ", " ", " ", "(", ")", "½", "²", "٣", "x", "g", "cup", "can", "lb", "oz"),
    *(
        " or ",
        " of ",
        " plus ",
        "a ",
        "half ",
        "inch",
        '"',
        ":",
        "juice",
        "egg",
        "salt",
        "large ",
        "&",
        "<b>",
        "%",
        "İ",
    ),
]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.one_of(st.text(), st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join)))
def test_any_text_gives_a_sound_result(line):
    if parsed := parse_ingredient(line):
        assert parsed.name
        assert all(value is None or (math.isfinite(value) and value >= 0) for value in (parsed.amount, parsed.grams))


@pytest.mark.parametrize("filler", ["9", "(", "1 ", "&amp;#9", "a or ", "\u0301\u0316"])
def test_a_very_long_line_is_still_read(filler):
    assert parse_ingredient("200 g flour, " + filler * 20_000)[:4] == ("flour", 200, "g", 200)


@pytest.mark.parametrize(
    ("line", "name", "grams"),
    [("sprinkles (optional)", "sprinkles", None), ("200 gms (1 cup of white sugar)", "white sugar", 200)],
)
def test_a_food_that_reads_as_part_of_the_amount_is_kept(line, name, grams):
    parsed = parse_ingredient(line)
    assert (parsed.name, parsed.grams) == (name, grams)
