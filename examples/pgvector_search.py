"""Search recipes in PostgreSQL, with pgvector's HNSW index.

    pip install "psycopg[binary]" pgvector
    python examples/pgvector_search.py load examples/recipes.json
    python examples/pgvector_search.py search "cosy vegetarian stew"
    python examples/pgvector_search.py recall QUERIES.txt

The database is the one that PGHOST, PGDATABASE and libpq's other variables name.
"""

import argparse
import sys
import time
from itertools import chain, tee
from pathlib import Path

import psycopg
from pgvector.psycopg import register_vector

from recipe_embed import RecipeEmbedder, RecipeError, read_recipes

EF_SEARCH = 200  # how many candidates a search keeps; pgvector's default of 40 misses more
# Vectors have unit length, so <#>, the negative inner product, orders them as cosine does, and is quicker.
NEAREST = "SELECT number, title, -(vector <#> %(query)s) FROM recipe_vectors ORDER BY vector <#> %(query)s LIMIT 10"
EXACT = "SELECT number FROM recipe_vectors ORDER BY (vector <#> %(query)s) + 0 LIMIT 10"  # + 0 rules out the index


def load(database: psycopg.Connection, embedder: RecipeEmbedder, path: str) -> None:
    """Create the table, fill it and index it, in one transaction."""
    columns = f"number bigint PRIMARY KEY, id text, title text, model_id text, vector vector({embedder.dim})"
    database.execute(f"CREATE TABLE recipe_vectors ({columns})")
    recipes, to_embed = tee(read_recipes(path))
    rows = zip(recipes, chain.from_iterable(embedder.encode_batches(to_embed)), strict=True)
    with database.cursor().copy("COPY recipe_vectors FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(["bigint", "text", "text", "text", "vector"])
        for number, (recipe, vector) in enumerate(rows, 1):
            id = None if recipe.id is None else str(recipe.id)
            copy.write_row((number, id, recipe.title, embedder.model_id, vector))
    database.execute("SET maintenance_work_mem = '1GB'")  # the build is slow once the graph outgrows this
    database.execute("CREATE INDEX ON recipe_vectors USING hnsw (vector vector_ip_ops)")
    database.execute("ANALYZE recipe_vectors")
    print(f"loaded {number:,} recipes")


def search(database: psycopg.Connection, embedder: RecipeEmbedder, text: str) -> None:
    check_model(database, embedder)
    database.execute(f"SET hnsw.ef_search = {EF_SEARCH}")
    for _, title, score in database.execute(NEAREST, {"query": embedder.encode_query(text)}):
        print(f"{score:.3f}  {title!r}")


def recall(database: psycopg.Connection, embedder: RecipeEmbedder, path: str) -> None:
    """The share of the exact top 10 that the index finds, for a file with a query on each line."""
    check_model(database, embedder)
    texts = [line for line in Path(path).read_text("utf-8-sig").splitlines() if line.strip()]
    if not texts:
        raise RecipeError(f"{path}: found no queries")
    queries = [{"query": vector} for vector in embedder.encode_query(texts)]

    def tops(statement: str) -> tuple[list[set[int]], float]:
        start = time.perf_counter()
        found = [{row[0] for row in database.execute(statement, query, prepare=False)} for query in queries]
        return found, 1000 * (time.perf_counter() - start) / len(queries)

    exact, milliseconds = tops(EXACT)
    print(f"{len(queries)} queries, {embedder.model_id}\nexact: {milliseconds:.1f} ms a query")
    database.execute("SET enable_seqscan = off")  # or the planner may scan the table, which always scores 100%
    for candidates in (40, 100, EF_SEARCH, 400):
        database.execute(f"SET hnsw.ef_search = {candidates}")
        found, milliseconds = tops(NEAREST)
        share = sum(len(a & b) for a, b in zip(exact, found, strict=True)) / sum(map(len, exact))
        print(f"ef_search {candidates}: recall@10 {share:.1%}, {milliseconds:.1f} ms a query")


def check_model(database: psycopg.Connection, embedder: RecipeEmbedder) -> None:
    """Vectors of two models cannot be compared."""
    for (stored,) in database.execute("SELECT model_id FROM recipe_vectors LIMIT 1"):
        if stored != embedder.model_id:
            raise RecipeError(f"the table is from {stored}, not {embedder.model_id}. Drop it and load it again")


if __name__ == "__main__":
    commands = {"load": load, "search": search, "recall": recall}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=commands)
    parser.add_argument("argument", help="a file, or the text to search for")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    try:
        with psycopg.connect() as connection:
            connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            register_vector(connection)
            commands[arguments.command](connection, RecipeEmbedder(arguments.model), arguments.argument)
    except (RecipeError, OSError, psycopg.Error) as error:
        sys.exit(str(error))
