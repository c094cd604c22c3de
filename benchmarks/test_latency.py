"""The latency of every public call and command, on small and large inputs.

    pytest benchmarks [--recipes FILE] [--scale 0.1] [--photos] [--benchmark-json OUT]

Within a process, no recipe is parsed or embedded twice. A command's time includes the start of its process.
"""

import io
import json
import subprocess
import sys
from contextlib import closing
from http.client import HTTPConnection
from itertools import islice

import numpy as np
import pytest
from files import write
from serve_load import KEY, server
from workload import WARM_UP, as_text, lines_of

from recipe_embed import Recipe, RecipeIndex, parse_ingredient, read_recipes

SMALL = 32  # sizes above this follow --scale
FILTERS = {"exclude": ["nuts"], "limits": {"energy_kcal": (None, 600)}}


@pytest.fixture(scope="session")
def sized(scaled):
    return lambda size: size if size <= SMALL else max(scaled(size), SMALL + 1)


@pytest.fixture(scope="session")
def lines(fresh):
    supply = (line for recipes in iter(lambda: fresh(1), None) for line in lines_of(recipes[0]) if is_food(line))
    return lambda count: list(islice(supply, count))


@pytest.fixture(scope="session")
def queries(fresh):
    return lambda count: [recipe.get("title") or as_text(recipe)[:40] for recipe in fresh(count)]


def is_food(line):
    """Not a heading, as far as one can tell without parsing it, which would put it in the cache."""
    return line[:1].isdigit() and not line.endswith(":")


def one_or_all(items):
    return items[0] if len(items) == 1 else items


def python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def command(arguments):
    return python("-m", "recipe_embed", *arguments)


@pytest.mark.parametrize(("size", "rounds"), [(1, 1000), (SMALL, 100), (2000, 3)])
def test_encode(measure, embedder, fresh, sized, size, rounds):
    vectors = measure(embedder.encode, lambda: one_or_all(fresh(sized(size))), rounds, sized(size))
    assert vectors.size == sized(size) * embedder.dim


@pytest.mark.parametrize(("size", "rounds"), [(SMALL, 20), (2000, 2)])
def test_encode_batches(measure, embedder, fresh, sized, size, rounds):
    def rows(recipes):
        return sum(map(len, embedder.encode_batches(recipes)))

    assert measure(rows, lambda: iter(fresh(sized(size))), rounds, sized(size)) == sized(size)


@pytest.mark.parametrize(("size", "rounds"), [(1, 500), (500, 3)])
def test_encode_query(measure, embedder, queries, sized, size, rounds):
    vectors = measure(embedder.encode_query, lambda: one_or_all(queries(sized(size))), rounds, sized(size))
    assert vectors.size == sized(size) * embedder.dim


@pytest.mark.parametrize(("size", "rounds"), [(1, 1000), (2000, 3)])
def test_encode_ingredient(measure, embedder, lines, sized, size, rounds):
    vectors = measure(embedder.encode_ingredient, lambda: one_or_all(lines(sized(size))), rounds, sized(size))
    assert len(np.atleast_2d(vectors)) == sized(size)


@pytest.mark.parametrize(
    ("size", "pixels", "rounds"), [(1, (640, 480), 20), (1, (4000, 3000), 5), (16, (640, 480), 3)], ids=str
)
def test_encode_image(measure, embedder, pytestconfig, size, pixels, rounds):
    if not pytestconfig.getoption("photos"):
        pytest.skip("pass --photos, which downloads 813 MB")
    from PIL import Image

    def jpeg():
        patches = Image.fromarray(chance.integers(256, size=(60, 80, 3), dtype=np.uint8))
        patches.resize(pixels).save(file := io.BytesIO(), "JPEG", quality=90)
        return file.getvalue()

    def photos():
        return one_or_all([jpeg() for _ in range(size)])

    chance = np.random.default_rng(0)
    embedder.encode_image(photos())
    assert measure(embedder.encode_image, photos, rounds, size).size == size * embedder.dim


@pytest.mark.parametrize(("size", "rounds"), [(1, 2000), (2000, 3)])
def test_parse_ingredient(measure, embedder, lines, sized, size, rounds):
    assert any(measure(lambda some: list(map(parse_ingredient, some)), lambda: lines(sized(size)), rounds, sized(size)))


@pytest.mark.parametrize(("size", "rounds"), [(1, 500), (500, 3)])
def test_estimate_nutriments(measure, embedder, fresh, sized, size, rounds):
    def estimate(recipes):
        return [Recipe.from_dict(recipe).estimate_nutriments() for recipe in recipes]

    assert len(measure(estimate, lambda: fresh(sized(size)), rounds, sized(size))) == sized(size)


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv", "parquet"])
@pytest.mark.parametrize(("size", "rounds"), [(10, 20), (1000, 2)])
def test_read_recipes(measure, embedder, fresh, sized, tmp_path, suffix, size, rounds):
    def saved(recipes):
        recipes = [recipe | {"ingredients": lines_of(recipe)} for recipe in recipes]  # a CSV cell holds only text
        write(tmp_path / "recipes.jsonl", recipes)  # from which Parquet is made
        return write(tmp_path / f"recipes.{suffix}", recipes)

    def read(path):
        return list(read_recipes(path))

    read(saved([WARM_UP]))  # imports the format's library
    assert len(measure(read, lambda: saved(fresh(sized(size))), rounds, sized(size))) == sized(size)


@pytest.mark.parametrize(("size", "rounds"), [(SMALL, 20), (2000, 2)])
def test_index_build(measure, embedder, fresh, sized, size, rounds):
    """Up to the first answer, since an index puts some of its work off until then."""

    def build(recipes):
        return RecipeIndex(recipes, embedder=embedder).search("soup")

    assert measure(build, lambda: fresh(sized(size)), rounds, sized(size))


@pytest.mark.parametrize("index", [SMALL, 5000], indirect=True, scope="class")
class TestIndex:
    """The number in brackets is the size of the index."""

    @pytest.fixture(scope="class")
    @staticmethod
    def index(request, embedder, fresh, sized):
        index = RecipeIndex(fresh(sized(request.param)), embedder=embedder)
        index.search("soup", **FILTERS)
        return index

    @pytest.mark.parametrize("filters", [{}, FILTERS], ids=["plain", "filtered"])
    def test_index_search(self, measure, index, queries, filters):
        assert len(measure(lambda query: index.search(query, **filters), lambda: queries(1)[0], 200)) <= 10

    def test_index_similar(self, measure, index, fresh):
        assert measure(index.similar, lambda: fresh(1)[0], 200)

    def test_index_duplicates(self, measure, index):
        assert all(len(group) > 1 for group in measure(RecipeIndex.duplicates, lambda: index, 3, len(index)))

    def test_index_save(self, measure, index, tmp_path):
        measure(index.save, lambda: tmp_path / "saved", 5, len(index))
        assert (tmp_path / "saved").exists()

    def test_index_load(self, measure, index, tmp_path):
        index.save(path := tmp_path / "saved")
        loaded = measure(lambda path: RecipeIndex.load(path, embedder=index.embedder), lambda: path, 5, len(index))
        assert len(loaded) == len(index)

    def test_index_add(self, measure, index, fresh):
        """With the search after it, which finishes the work."""
        added = []

        def another():
            added.extend(fresh(1))
            return added[-1]

        assert measure(lambda recipe: index.add(recipe) or index.search("soup"), another, 20)
        index.remove([recipe["id"] for recipe in added])

    def test_index_remove(self, measure, index, fresh):
        def added():
            index.add(recipe := fresh(1)[0])
            index.search("soup")
            return recipe["id"]

        assert measure(lambda id: index.remove(id) or index.search("soup"), added, 20)


@pytest.mark.parametrize(
    "work", ["", f"RecipeEmbedder().encode({WARM_UP})", "RecipeEmbedder().encode_query('soup')"],
    ids=["import", "recipe", "query"],
)  # fmt: skip
def test_cold_start(measure, work):
    program = f"from recipe_embed import RecipeEmbedder\n{work}\nprint('done')"
    assert "done" in measure(lambda program: python("-c", program), lambda: program, 5)


@pytest.mark.parametrize("collection", [10, 3000], indirect=True, scope="class")
class TestCommands:
    """Each round is a new process with empty caches, so here the same recipes can come again."""

    @pytest.fixture(scope="class")
    @staticmethod
    def collection(request, fresh, sized, tmp_path_factory):
        recipes, folder = fresh(sized(request.param)), tmp_path_factory.mktemp("commands")
        return recipes, write(folder / "recipes.jsonl", recipes), 3 if request.param <= SMALL else 1

    @pytest.fixture(scope="class")
    @staticmethod
    def saved_index(collection):
        command(["index", collection[1], "-o", path := collection[1].with_suffix(".index")])
        return path

    @pytest.mark.parametrize(
        ("name", "output"), [("encode", "out.npy"), ("index", "out.index")], ids=["encode", "index"]
    )
    def test_command_writing(self, measure, collection, tmp_path, name, output):
        recipes, file, rounds = collection
        measure(command, lambda: [name, file, "-o", tmp_path / output], rounds, len(recipes))
        assert (tmp_path / output).exists()

    @pytest.mark.parametrize("name", ["search", "similar", "duplicates"])
    @pytest.mark.parametrize("source", ["file", "index"])
    def test_command(self, measure, collection, saved_index, name, source):
        recipes, file, rounds = collection
        more = {"search": ["vegetable soup"], "similar": [recipes[0]["id"]], "duplicates": []}[name]
        arguments = [name, file if source == "file" else saved_index, *more, "--json"]
        assert isinstance(json.loads(measure(command, lambda: arguments, rounds, len(recipes))), list)


def test_serve_start(measure):
    def start_and_stop(model):
        with server(model) as port, closing(HTTPConnection("127.0.0.1", port)) as connection:
            return post(connection, b'{"queries": "soup"}', "queries")

    assert measure(start_and_stop, lambda: None, 3)


@pytest.mark.parametrize(("kind", "size", "rounds"), [("recipes", 1, 200), ("recipes", 250, 5), ("queries", 1, 200)])
def test_serve(measure, fresh, queries, sized, kind, size, rounds):
    def body():
        return json.dumps({kind: (fresh if kind == "recipes" else queries)(sized(size))}).encode()

    with server(None) as port, closing(HTTPConnection("127.0.0.1", port)) as connection:
        post(connection, b'{"queries": "soup"}', "queries")
        answer = measure(lambda body: post(connection, body, kind), body, rounds, sized(size))
    assert len(json.loads(answer)["vectors"]) == sized(size)


def post(connection, body, kind):
    connection.request("POST", f"/v1/{kind}", body, {"Authorization": f"Bearer {KEY}"})
    response = connection.getresponse()
    assert response.status == 200
    return response.read()
