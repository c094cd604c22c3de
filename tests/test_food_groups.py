from collections import defaultdict

import pytest

from recipe_embed.food_groups import GROUP_TABLE, TABLE_GROUPS, groups_of
from recipe_embed.food_phrases import words_of
from recipe_embed.food_terms import KINDS, SYNONYMS

LINES = {
    "": "1 tsp nutmeg; butternut squash; eggplant; coconut milk; buckwheat flour; water chestnuts; butter beans; "
    "cream of tartar; gluten-free plain flour; vegan mayo; rice noodles; corn tortillas; red wine vinegar; "
    "kidney beans; oyster mushrooms; beef tomatoes; ginger ale; egg-free mayonnaise; non-dairy milk; honeydew; "
    "1 loaf gluten-free bread; 9-inch cake pan; bread and butter pickles; Romano peppers; sesame-free dressing; 12; "
    "pumpkin pie spice",
    "nuts": "100g walnuts; Marzipan; almond milk; almond flour; pine nuts; coconut, almonds",
    "nuts peanuts": "2 tbsp peanut butter; groundnut oil; mixed nuts; satay sauce",
    "nuts milk": "basil pesto; vegan or regular pesto",
    "nuts milk soy": "Nutella™",
    "milk": "CRÈME FRAÎCHE; cre\u0300me fraiche; goat’s cheese; half-and-half; half & half; lactose-free milk; "
    "coconut, milk; vegan butter or butter; vegan spread/butter; milk (vegan if you like); nut-free pesto; Gruyère",
    "egg": "2eggs; 3 yolks; mayonnaise; eggs free range; free-range eggs; duck eggs",
    "gluten": "fusilli; self-raising flour; hamburger buns; oat milk; wheat-free rye bread; Bread 2 cups",
    "soy": "gluten-free soy sauce; tamari; soya milk; bean curd",
    "soy gluten": "soy sauce; meat-free bacon lardons; vegan sausages",
    "fish gluten": "Worcestershire sauce",
    "fish": "anchovies; tuna steaks; salmon loin",
    "shellfish": "king prawns; lump crab meat",
    "sesame": "tahini; za'atar; mixed seeds",
    "meat pork": "pork loin steaks; streaky bacon; chorizo; pork mince",
    "meat pork shellfish": "bacon-wrapped scallops; prawns & sausage",
    "meat beef": "sirloin steak; beef stock; beef sausages",
    "meat pork beef": "gelatine; pork and beef mince; meatballs",
    "meat poultry": "chicken broth; turkey breast steaks; chicken livers; veggie or chicken stock; "
    "vegetarian-fed chicken",
    "meat lamb": "lamb rump",
    "alcohol": "dry sherry; crème de cassis",
    "honey": "runny honey",
}


@pytest.mark.parametrize(
    ("line", "groups"), [(line, key) for key, lines in LINES.items() for line in lines.split("; ")]
)
def test_groups_of_a_line(line, groups):
    assert groups_of(line) == set(groups.split())


@pytest.mark.parametrize("table", [GROUP_TABLE, KINDS, SYNONYMS])
def test_no_phrase_has_two_meanings(table):
    meanings = defaultdict(set)
    for phrase, labels in table.entries():
        meanings[phrase].add(labels)
    assert [phrase for phrase, labels in meanings.items() if len(labels) > 1] == []


def test_every_heading_is_a_group():
    used = {label.lstrip("+-?") for labels in GROUP_TABLE.labels.values() for label in labels}
    assert used - {""} == TABLE_GROUPS - {"grain"}


def test_headings_are_written_as_they_are_matched():
    names = {label.lstrip("+") for table in (KINDS, SYNONYMS) for labels in table.labels.values() for label in labels}
    assert [name for name in names | TABLE_GROUPS if words_of(name) != tuple(name.split())] == []


def test_kinds_use_no_name_that_a_synonym_replaces():
    replaced = [
        phrase
        for phrase in KINDS.labels
        for start, end, (name,) in SYNONYMS.find(phrase)
        if " ".join(phrase[start:end]) != name
    ]
    assert replaced == []
