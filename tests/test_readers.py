import bz2
import csv
import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from recipe_embed.errors import RecipeError
from recipe_embed.readers import containers, json_files, read_numbered, read_recipes, records
from recipe_embed.recipe import Recipe

FORMATS = Path(__file__).parent / "formats"
DICTS = json.loads((FORMATS / "canonical.json").read_bytes())
CANONICAL = [Recipe.from_dict(record) for record in DICTS]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in DICTS).encode()
NEEDS = {"cooklang": "cooklang", "foodcom_recipes.parquet": "pyarrow"}

# What each shape carries: servings, how many nutriments of the soup and the crumble, and within what error.
SHAPES = {
    "schemaorg_graph.json": (True, (9, 9), 0),
    "schemaorg_messy.json": (True, (9, 9), 0.5),
    "recipe_scrapers.json": (True, (9, 9), 0),
    "nextcloud": (True, (9, 9), 0),
    "mealie_api.json": (True, (9, 9), 0),
    "mealie_export.zip": (True, (9, 9), 0),
    "tandoor_export.zip": (True, (4, 0), 0),
    "paprika.paprikarecipes": (True, (9, 9), 0),
    "cooklang": (True, (9, 0), 0),
    "recipe1m_layer1.json": (False, (0, 0), 0),
    "recipenlg.csv": (False, (0, 0), 0),
    "epicurious_13k.csv": (False, (0, 0), 0),
    "epicurious_full_format_recipes.json": (False, (4, 4), 0.5),
    "spreadsheet.csv": (True, (9, 9), 0),
}


def sample(name):
    pytest.importorskip(NEEDS.get(name, "json"))
    return sorted(read_recipes(FORMATS / name), key=lambda recipe: recipe.title, reverse=True)


def measures(recipe):
    return [(item.name, item.amount, item.unit) for item in recipe.ingredients]


def assert_canonical(path):
    for recipe, truth in zip(read_recipes(path), CANONICAL, strict=True):
        assert (recipe.title, measures(recipe), recipe.steps) == (truth.title, measures(truth), truth.steps)
        assert (recipe.servings, recipe.nutriments) == (truth.servings, truth.nutriments)


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(name, content):
    buffer, info = io.BytesIO(), tarfile.TarInfo(name)
    info.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def sheet_rows():
    with (FORMATS / "spreadsheet.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=";"))


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_the_canonical_recipes(name):
    has_servings, counts, error = SHAPES[name]
    for recipe, truth, count in zip(sample(name), CANONICAL, counts, strict=True):
        # recipe-scrapers cannot tell a section's name from a step.
        extra = ("Filling", "Topping") if name == "recipe_scrapers.json" else ()
        assert tuple(step for step in recipe.steps if step not in extra) == truth.steps
        assert (recipe.title, measures(recipe)) == (truth.title, measures(truth))
        assert recipe.servings == (truth.servings if has_servings else None)
        assert len(recipe.nutriments) == count
        assert recipe.nutriments == pytest.approx({key: truth.nutriments[key] for key in recipe.nutriments}, abs=error)
        assert Recipe.from_dict(recipe.to_dict()) == recipe


@pytest.mark.parametrize("name", ["foodcom_recipes.csv", "foodcom_recipes.parquet"])
def test_foodcom_quantities_are_not_paired_with_the_wrong_foods(name):
    for recipe, truth in zip(sample(name), CANONICAL, strict=True):
        assert measures(recipe) == [(food, None, None) for food, _, _ in measures(truth) if food != "lemon juice"]
        assert (recipe.title, recipe.steps) == (truth.title, truth.steps)
        assert (recipe.servings, recipe.nutriments) == (truth.servings, truth.nutriments)


def test_foodcom_percentages_become_amounts():
    soup = sample("foodcom_RAW_recipes.csv")[0]
    assert (len(soup.nutriments), len(soup.ingredients), len(soup.steps)) == (7, 8, 4)
    assert soup.nutriments == pytest.approx({key: CANONICAL[0].nutriments[key] for key in soup.nutriments}, rel=0.03)


def test_recipe1m_values_become_per_100_g_and_its_totals_are_no_serving():
    soup = sample("recipe1m_with_nutritional_info.json")[0]
    assert measures(soup)[0] == ("oil, olive", 2, "tbsp")
    assert (soup.ingredients[0].grams, soup.ingredients[0].nutriments["energy_kcal"]) == (27, pytest.approx(884))
    assert soup.nutriments == {}


def test_a_table_of_tags_is_refused():
    with pytest.raises(RecipeError, match=r"'lentil'.*full_format_recipes\.json"):
        sample("epicurious_epi_r.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", gzip.compress(LINES)),
        ("a.jsonl.xz", lzma.compress(LINES)),
        ("A.JSONL.BZ2", bz2.compress(LINES)),
        ("a.tar.gz", tarred("./export/a.jsonl", LINES)),
        ("a.zip", zipped({"__MACOSX/._a.json": b"\0", "photo.jpg": b"\xff", "b.zip": zipped({"a.jsonl": LINES})})),
        ("no-suffix", LINES),
        ("lines.json", b"\n" + LINES.replace(b"\n", b"\r\n\r\n")),
        ("utf16.json", json.dumps(DICTS, ensure_ascii=False).encode("utf-16")),
        ("array.jsonl", json.dumps(DICTS, indent=2)),
        ("pretty.jsonl", "\n".join(json.dumps(record, indent=2) for record in DICTS)),
        ("envelope.json", json.dumps({"count": 2, "results": DICTS, "next": None}, indent=2)),
        ("envelope-line.json", json.dumps({"name": "My book", "recipes": DICTS})),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_containers(tmp_path, name, content):
    assert_canonical(saved(tmp_path, name, content))


@pytest.mark.parametrize("chunk", [1, 7, 64])
def test_json_is_the_same_wherever_the_buffer_ends(tmp_path, monkeypatch, chunk):
    monkeypatch.setattr(json_files, "_CHUNK", chunk)
    assert_canonical(saved(tmp_path, "a.json", json.dumps({"count": 123456.5, "ok": True, "items": DICTS})))


@pytest.mark.parametrize("content", [LINES, gzip.compress(LINES), zipped({"a.jsonl": LINES})], ids=["", "gz", "zip"])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert_canonical("-")


@pytest.mark.parametrize("separator", ",;\t|")
def test_a_sheet_with_a_title_a_margin_and_a_total(tmp_path, separator):
    header, soup, crumble, blank = sheet_rows()
    rows = [["Recipes, 2026"], [], [cell.upper() for cell in header], soup, blank, crumble, ["Total", "10"]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(["", "", *row] for row in rows)
    assert_canonical(saved(tmp_path, "a.csv", text.getvalue()))


def test_numbered_columns(tmp_path):
    (recipe,) = read_recipes(saved(tmp_path, "a.csv", "Dish,Ingredient 1,Ingredient 2,Step 1\nEgg,1 egg,,Boil.\n"))
    assert recipe.to_dict() == {"title": "Egg", "ingredients": ["1 egg"], "steps": ["Boil."]}


def test_xlsx_reads_every_sheet_of_recipes_and_no_other(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    header, soup, crumble, _ = sheet_rows()
    soup[4:6] = [315, 8.5]
    sheets = {"Shopping": [["Ingredients"], ["milk"]], "A": [["Soups"], header, soup], "B": [header, crumble]}
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert_canonical(tmp_path / "a.xlsx")


def test_parquet_in_the_plain_shape(tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.Table.from_pylist([record | {"photo": b"\xff"} for record in DICTS]), tmp_path / "a")
    assert_canonical(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", "", "found no recipes"),
        ("a.json", '[{"@type": "WebPage", "name": "Home"}]', "found no recipes"),
        ("a.json", '[{"title": "Tea"}, {"title": "Co', "record 2: not valid JSON"),
        ("a.json", '[{"title": "Tea"}', "cut short"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", '[{"title": "Tea"}, {"id": 7, "steps": 5}]', r"record 2 \(id 7\): steps"),
        ("a.json", '[{"title": "Crème"}]'.encode("cp1252"), "record 1: the text is not UTF-8"),
        ("a.csv", "title\nCrème".encode("cp1252"), "row 2: the text is not UTF-8"),
        ("a.csv", "Gericht;Zutaten\nSuppe;Salz", "columns 'Gericht', 'Zutaten'"),
        ("a.csv", "title,ingredients\nSoup,1 onion, chopped", "row 2: 3 cells under 2 columns"),
        ("a.csv", 'title,ingredients\nSoup,"1 onion\nTea,water', "row 2: not valid CSV"),
        ("a.csv", "title,ingredients,Ingredients\nSoup,a,b", "same name"),
        ("a.csv", "recipe,ingredient,amount\nSoup,salt,1", "no ingredients"),
        ("a.jsonl.gz", gzip.compress(LINES)[:-20], "damaged or cut short"),
        ("a.zip", zipped({"a.jsonl": LINES})[:-20], "damaged or cut short"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0\0", "Save it as .xlsx"),
        ("a.html", "<!doctype html>", "JSON-LD"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(RecipeError, match=f"{name}.*{message}"):
        list(read_recipes(saved(tmp_path, name, content)))


@pytest.mark.parametrize(
    ("front", "message"),
    [("title: Soup: red", "not valid YAML"), ("a: &a [1]\nb: *a", "aliases"), ("a: " + "[" * 300, "brackets")],
    ids=["invalid", "alias", "deep"],
)
def test_bad_cooklang_front_matter(tmp_path, front, message):
    pytest.importorskip("cooklang")
    with pytest.raises(RecipeError, match=message):
        list(read_recipes(saved(tmp_path, "a.cook", f"---\n{front}\n---\nBoil @water{{}}.")))


def test_a_missing_file(tmp_path):
    with pytest.raises(RecipeError, match=r"gone\.json.*No such file"):
        list(read_recipes(tmp_path / "gone.json"))


def test_skipping_lists_each_bad_record_and_keeps_positions(tmp_path):
    saved(tmp_path, "a.jsonl", b'{"title": \n{"title": "Tea"}\n{"title": "\xe8"}\n{"@type": "WebPage"}\n{}\n')
    saved(tmp_path, "b.zip", b"PK\x03\x04 damaged")
    saved(tmp_path, "c.json", '{"title": "Toast"}')
    skipped = []
    read = [(number, recipe.title) for number, recipe in read_numbered(tmp_path, on_bad=skipped.append)]
    assert read == [(2, "Tea"), (7, "Toast")]
    for error, place in zip(skipped, ["line 1", "line 3", "line 4", "line 5", "b.zip"], strict=True):
        assert place in str(error)


def test_a_file_that_is_cut_short_is_not_skipped(tmp_path):
    with pytest.raises(RecipeError, match="not valid JSON"):
        list(read_recipes(saved(tmp_path, "a.json", json.dumps(DICTS)[:-30]), on_bad=[].append))


def test_a_missing_extra_is_named_and_never_skipped(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cooklang", None)
    with pytest.raises(RecipeError, match=r'pip install ".\[cooklang\]"'):
        list(read_recipes(FORMATS / "cooklang", on_bad=[].append))


@pytest.mark.parametrize("pack", [gzip.compress, lambda content: zipped({"a.json": content})])
def test_limits_on_archives_hold_even_when_skipping(tmp_path, monkeypatch, pack):
    monkeypatch.setattr(containers, "FREE_UNPACKED_BYTES", 10_000)
    with pytest.raises(RecipeError, match="unpacks to more than"):
        list(read_recipes(saved(tmp_path, "a", pack(b"[" + b" " * 1_000_000)), on_bad=[].append))
    content = LINES
    for _ in range(containers.MAX_LAYERS + 1):
        content = pack(content)
    with pytest.raises(RecipeError, match="nested deeper"):
        list(read_recipes(saved(tmp_path, "b", content), on_bad=[].append))


@pytest.mark.parametrize("content", ['["' + "x" * 5000, "title\n" + "x" * 5000], ids=["json", "csv"])
def test_an_endless_record_is_refused(tmp_path, monkeypatch, content):
    for module in (records, json_files):
        monkeypatch.setattr(module, "MAX_RECORD", 1000)
    with pytest.raises(RecipeError, match="longer than the limit"):
        list(read_recipes(saved(tmp_path, "a", content)))


def test_the_example_file():
    recipes = list(read_recipes(Path(__file__).parents[1] / "examples" / "recipes.json"))
    assert len({recipe.id for recipe in recipes}) == 12
    assert all(recipe.title and recipe.ingredients and recipe.steps for recipe in recipes)
