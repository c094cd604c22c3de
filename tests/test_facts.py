import pytest

from recipe_embed.facts import read_nutriments, read_servings


@pytest.mark.parametrize(
    ("written", "servings"),
    [
        ("Serves 4", 4),
        ("serves four", 4),
        ("4-6 people", 5),
        ("4 tot 6 personen", 5),
        ("3 dozen", 36),
        ("1½ dozen cookies", 18),
        ("0.75", 0.75),
        ("2,5", 2.5),
        ("1 9-inch pie (8 servings)", 8),
        ("1 loaf (12 slices)", 12),
        ("8 (1/2-cup) servings", 8),
        (["4", "4 servings"], 4),
        (["1", "1 loaf"], None),
        ("2 (9-inch) round cakes", None),
        ("500ml", None),
        ("a crowd", None),
        (0, None),
    ],
)
def test_servings(written, servings):
    assert read_servings(written) == servings


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"calories": "1,250"}, {"energy_kcal": 1250}),
        ({"calories": "315.125"}, {"energy_kcal": 315.125}),
        ({"calories": "1.066,5 kcal"}, {"energy_kcal": 1066.5}),
        ({"calories": "1318 kJ / 315 kcal"}, {"energy_kcal": 315}),
        ({"Energy (kJ)": "4 184"}, {"energy_kcal": 1000}),
        ({"fatContent": "1.250 g"}, {"fat_g": 1.25}),
        ({"Total Fat": "８．５"}, {"fat_g": 8.5}),
        ({"sodiumContent": "1,250 mg"}, {"sodium_mg": 1250}),
        ({"sodiumContent": "1,250 g"}, {"sodium_mg": 1250}),
        ({"sodiumContent": "651 grams"}, {"sodium_mg": 651}),
        ({"Salt (g)": 2.5}, {"sodium_mg": 1000}),
        ({"salt": 2.5, "sodium": 900}, {"sodium_mg": 900}),
        ({"fat": "12%", "sugar": "#DIV/0!", "protein": "n/a", "Fat per 100 g": 3, "transFatContent": "1 g"}, {}),
        ("315 calories, 8,5 g fat (13%); Protein: 16g", {"energy_kcal": 315, "fat_g": 8.5, "protein_g": 16}),
        ("Per serving: 315 calories; 8 g fat", {"energy_kcal": 315, "fat_g": 8}),
        ("Per 100 g:\nCalories: 70", {}),
        ([{"name": "Fat", "amount": 8.5, "unit": "g"}], {"fat_g": 8.5}),
    ],
)
def test_nutriments(written, expected):
    assert read_nutriments(written) == pytest.approx(expected)
