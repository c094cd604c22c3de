"""From a request's bytes to its answer. Nothing here treats a client's string as a path or URL."""

import base64
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

from numpy.typing import NDArray
from starlette.exceptions import HTTPException

from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.recipe import as_recipe
from recipe_embed.server.bodies import (
    EmbeddingsRequest,
    Kind,
    Options,
    QueriesRequest,
    RecipesRequest,
    read_json,
    validated,
)
from recipe_embed.server.recipe_text import recipe_record
from recipe_embed.server.workers import Spread
from recipe_embed.short_texts import iter_queries

Answer = dict[str, Any]


class Call(NamedTuple):
    embedder: RecipeEmbedder
    body: bytes
    parameters: Mapping[str, str]
    spread: Spread


def recipes(call: Call) -> Answer:
    """A vector for each recipe."""
    fields = read_json(call.body, "body")
    if isinstance(fields, dict) and "recipes" not in fields:
        raise RecipeError('recipes: missing. Send {"recipes": [...]}, or just the array')
    request = validated(RecipesRequest, {"recipes": fields} if isinstance(fields, list) else fields, call.parameters)
    return _answer(call, _recipe_vectors(call, request.recipes, "recipes", request))


def queries(call: Call) -> Answer:
    """A vector for each search query, in the recipes' space."""
    request = validated(QueriesRequest, read_json(call.body, "body"), call.parameters)
    return _answer(call, _query_vectors(call, request.queries, request))


def photos(call: Call) -> Answer:
    """A vector for the photo whose file is the request's body, in the recipes' space."""
    options = validated(Options, {}, call.parameters)
    if call.body.startswith((b"--", b"{", b"data:")):
        raise RecipeError("body: expected the photo's own bytes, not a form, JSON or base64. Use curl --data-binary")
    try:
        with _renamed("image", "body"):
            vectors = call.spread(
                lambda _: call.embedder.encode_image(call.body, dim=options.dim, precision=options.precision)[None], 1
            )
    except RecipeError as error:
        if str(error).startswith(("body:", "dim:")):
            raise
        logging.getLogger(__name__).error("cannot embed photos: %s", error)  # it names the server's own files
        raise HTTPException(501, "this server cannot embed photos. Its log says why") from None
    return _answer(call, vectors)


def embeddings(call: Call) -> Answer:
    """OpenAI's embeddings endpoint."""
    request = validated(EmbeddingsRequest, read_json(call.body, "body"), {})
    texts, options = request.input, Options(dim=request.dimensions)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            advice = ", not tokens. In LangChain, set check_embedding_ctx_length=False"
            raise RecipeError(f"input[{position}]: expected a string{advice * isinstance(text, int | list)}")
    with _renamed("dim", "dimensions"), _renamed("queries", "input"):
        if request.model == "query":
            vectors = _query_vectors(call, texts, options)
        else:
            records = [recipe_record(text, f"input[{position}]") for position, text in enumerate(texts)]
            vectors = _recipe_vectors(call, records, "input", options)
    is_base64 = request.encoding_format == "base64"
    rows = [base64.b64encode(row.astype("<f4").tobytes()).decode() if is_base64 else row for row in vectors]
    words = sum(len(text.split()) for text in texts)
    return {
        "object": "list",
        "data": [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)],
        "model": request.model,
        "model_id": call.embedder.model_id,
        "usage": {"prompt_tokens": words, "total_tokens": words},
    }


def models(_embedder: RecipeEmbedder) -> Answer:
    """The values of `model` that /v1/embeddings takes."""
    listed = [{"id": kind, "object": "model", "created": 0, "owned_by": "recipe-embed"} for kind in get_args(Kind)]
    return {"object": "list", "data": listed}


def health(embedder: RecipeEmbedder) -> Answer:
    """The model that is loaded. Needs no key, and does not wait for other requests."""
    return {"status": "ok", "model_id": embedder.model_id, "dim": embedder.dim, "device": embedder.device}


def _recipe_vectors(call: Call, records: list[Any], field: str, options: Options) -> NDArray[Any]:
    def encode(positions: range) -> NDArray[Any]:
        valid = (as_recipe(records[position], f"{field}[{position}]") for position in positions)
        return call.embedder.encode(valid, dim=options.dim, precision=options.precision)

    return call.spread(encode, len(records))


def _query_vectors(call: Call, given: list[Any], options: Options) -> NDArray[Any]:
    texts = list(iter_queries(given))  # checked whole, so that an error counts from the start of the request

    def encode(positions: range) -> NDArray[Any]:
        some = texts[positions.start : positions.stop]
        return call.embedder.encode_query(some, dim=options.dim, precision=options.precision)

    return call.spread(encode, len(texts))


def _answer(call: Call, vectors: NDArray[Any]) -> Answer:
    return {"model_id": call.embedder.model_id, "vectors": vectors}


@contextmanager
def _renamed(argument: str, field: str) -> Iterator[None]:
    """The SDK's errors start with the name of its argument, where the client knows only its request's field."""
    try:
        yield
    except RecipeError as error:
        if not str(error).startswith((f"{argument}:", f"{argument}[")):
            raise
        raise RecipeError(field + str(error).removeprefix(argument)) from None
