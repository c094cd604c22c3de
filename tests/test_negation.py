import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recipe_embed.filters import RecipeFilter
from recipe_embed.negation import split_exclusions


@pytest.mark.parametrize(
    ("query", "text", "exclude"),
    [
        ("cake without nuts or eggs", "cake", "nuts|eggs"),
        ("Cake WITHOUT Nuts, Eggs, or Milk please", "Cake", "nuts|eggs|milk"),
        ("pasta with no mushrooms for two", "pasta for two", "mushrooms"),
        ("nothing with nuts", "", "nuts"),
        ("nut-free brownies", "brownies", "nut"),
        ("nut‑free brownies", "brownies", "nut"),
        ("brownies (nut free)", "brownies", "nut"),
        ("glutenfree bread", "bread", "gluten"),
        ("gluten and dairy free pancakes", "pancakes", "gluten|dairy"),
        ("gluten-, egg- and dairy-free pancakes", "pancakes", "gluten|egg|dairy"),
        ("gluten/dairy free lunch", "lunch", "gluten|dairy"),
        ("egg-free, dairy-free cake", "cake", "egg|dairy"),
        ("nut and fat-free snack", "snack", "nut"),
        ("meat and dairy free stew", "stew", "meat|dairy"),
        ("tree nut free granola", "granola", "tree nut"),
        ("fried chicken egg-free", "fried chicken", "egg"),
        ("chicken and gluten-free pasta", "chicken pasta", "gluten"),
        ("fish, gluten free", "fish", "gluten"),
        ("I'm allergic to shellfish, want a paella", "want a paella", "shellfish"),
        ("stew, allergic to kumara and eggs", "stew", "kumara|eggs"),
        ("allergic to nuts and want cake", "want cake", "nuts"),
        ("cookies for a peanut allergy", "cookies", "peanut"),
        ("lunch for someone with egg and nut allergies", "lunch for someone", "egg|nut"),
        ("dessert, lactose intolerant", "dessert", "lactose"),
        ("pizza for a coeliac", "pizza", "gluten"),
        ("eggless sponge", "sponge", "egg"),
        ("meatless chilli", "chilli", "meat"),
        ("no-egg pasta", "pasta", "egg"),
        ("no mushroom risotto", "risotto", "mushroom"),
        ("no nuts, chicken curry", "chicken curry", "nuts"),
        ("no nuts, vegetarian, pasta", "vegetarian, pasta", "nuts"),
        ("no nuts no eggs cake", "cake", "nuts|eggs"),
        ("no nuts, dairy-free cake", "cake", "nuts|dairy"),
        ("muffins with no added sugar", "muffins", "sugar"),
        ("soup, no salt added", "soup", "salt"),
        ("salad without raw onion", "salad", "raw onion"),
        ("soup without any chicken stock", "soup", "chicken stock"),
        ("curry w/o coconut milk", "curry", "coconut milk"),
        ("stir fry without soy sauce but with ginger", "stir fry with ginger", "soy sauce"),
        ("a stew that doesn’t contain red meat", "a stew", "red meat"),
        ("I don't like olives or capers", "", "olives|capers"),
        ("tacos free from jalapeños", "tacos", "jalapeños"),
        ("roast, anything but pork", "roast", "pork"),
        ("dessert with neither nuts nor chocolate", "dessert", "nuts|chocolate"),
        ("cake with no oven or eggs", "cake", "eggs"),
        ("stew without nuts, kumara, eggs or milk", "stew", "nuts|eggs|milk"),
        ("no-bake cheesecake without gelatine", "no-bake cheesecake", "gelatine"),
        ("non-dairy ice cream", "ice cream", "dairy"),
    ],
)
def test_exclusions_leave_the_query(query, text, exclude):
    assert split_exclusions(query) == (text, tuple(exclude.split("|")))


@pytest.mark.parametrize(
    "query",
    [
        "",
        "no",
        "free",
        "  tomato   soup ",
        "dinner with no oven",
        "no-bake cheesecake",
        "no bake chocolate cookies",
        "no knead bread",
        "no fuss chicken",
        "no fuss, chicken and rice",
        "no-churn ice cream",
        "no-roll pastry",
        "no roll pie crust",
        "ravioli without a pasta machine",
        "free-range eggs",
        "chicken free range",
        "fat-free yogurt",
        "guilt-free chocolate",
        "boneless skinless chicken",
        "seedless raspberry jam",
        "no more than 5 eggs",
        "not too much garlic",
        "not just chicken",
        "brownies with or without nuts",
        "I can't live without chocolate",
        "I am not allergic to nuts",
        "no nut allergy",
        "it need not be gluten-free",
        "doesn't have to be dairy free",
    ],
)
def test_other_negations_do_not_filter(query):
    assert split_exclusions(query) == (query, ())


WORDS = "no without free - , and or nuts egg tree nut allergic to allergy oven red sauce less / 2 é ( ' not with vegan"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=3), max_size=8).map(" ".join))
def test_any_query_gives_terms_that_the_filter_accepts(query):
    text, exclude = split_exclusions(query)
    assert exclude or text == query
    assert RecipeFilter().mask(exclude=exclude).shape == (0,)
