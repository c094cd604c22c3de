"""What requests and responses hold. The OpenAPI schema is made from these classes."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WithJsonSchema

from recipe_embed.errors import RecipeError
from recipe_embed.output import Precision

MAX_ITEMS = 2048  # as in OpenAI's API, whose clients batch to fit it
_MAX_CONTAINERS = 1_000_000  # 32 MB of "{}," would parse to 800 MB
Kind = Literal["query", "recipe"]
Body = TypeVar("Body", bound=BaseModel)

_TEXTS = {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}, "maxItems": MAX_ITEMS}]}
# The SDK checks the items, and knows more shapes of recipe than a schema could list.
Texts = Annotated[
    list[Any],
    Field(max_length=MAX_ITEMS),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    WithJsonSchema(_TEXTS),
]
Record = Annotated[Any, WithJsonSchema({"type": "object"})]
_EXAMPLE = {"title": "Lentil soup", "servings": 4, "ingredients": ["250 g red lentils"], "steps": ["Simmer."]}


class Options(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    dim: int | None = Field(default=None, description="Keep only the first dimensions.")
    precision: Precision = Field(default="float32", description="binary packs 8 dimensions into each number.")


class RecipesRequest(Options):
    recipes: list[Record] = Field(max_length=MAX_ITEMS, description="In any known shape.", examples=[[_EXAMPLE]])


class QueriesRequest(Options):
    queries: Texts = Field(examples=[["cosy vegetarian stew"]])


class VectorsResponse(BaseModel):
    model_id: str = Field(description="Compare only vectors of one model id.")
    vectors: list[list[float]] = Field(description="One for each item, in order.")


class EmbeddingsRequest(BaseModel):
    model_config = ConfigDict(strict=True)  # other fields are passed over, since clients add their own

    model: Kind = Field(description="Whether the strings are search queries, or recipes as JSON or plain text.")
    input: Texts
    dimensions: int | None = None
    encoding_format: Literal["float", "base64"] | None = None


class Embedding(BaseModel):
    object: Literal["embedding"]
    index: int
    embedding: list[float] | str = Field(description="A string is base64 of little-endian float32.")


class EmbeddingsResponse(BaseModel):
    object: Literal["list"]
    data: list[Embedding]
    model: Kind
    model_id: str
    usage: dict[str, int] = Field(description="prompt_tokens and total_tokens, which both count words.")


class ModelsResponse(BaseModel):
    object: Literal["list"]
    data: list[dict[str, str | int]]


class HealthResponse(BaseModel):
    status: Literal["ok"]
    model_id: str
    dim: int
    device: str


class Error(BaseModel):
    message: str = Field(description="Starts with the field or header at fault.")
    type: str


class ErrorResponse(BaseModel):
    error: Error


def read_json(text: str | bytes, place: str) -> Any:
    """Unlike orjson, json lets NaN and broken emoji through to the SDK, which treats them as it does in a file."""
    brackets = text.count("{") + text.count("[") if isinstance(text, str) else text.count(b"{") + text.count(b"[")
    if brackets > _MAX_CONTAINERS:
        raise RecipeError(f"{place}: over {_MAX_CONTAINERS:,} objects and arrays. Send fewer items at a time")
    try:
        return json.loads(text, strict=False)
    except RecursionError:
        raise RecipeError(f"{place}: JSON that is nested too deeply") from None
    except ValueError as error:
        raise RecipeError(f"{place}: not valid JSON ({error})") from None


def validated(form: type[Body], fields: Any, parameters: Mapping[str, str]) -> Body:
    """The body's fields, and those of the URL's query string, as a `form`."""
    if not isinstance(fields, dict):
        raise RecipeError(f"body: expected a JSON object, with the fields {', '.join(form.model_fields)}")
    from_url = {key: int(text) if text.isdecimal() and len(text) < 10 else text for key, text in parameters.items()}
    fields = from_url | fields
    # Found here, since pydantic would build an error for each of a million unknown fields.
    unknown = next((key for key in fields if key not in form.model_fields), None)
    if unknown is not None and form.model_config.get("extra") == "forbid":
        raise RecipeError(f"{unknown[:80]}: unknown field. The fields are {', '.join(form.model_fields)}")
    try:
        return form.model_validate({key: fields[key] for key in form.model_fields if key in fields})
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise RecipeError(f"{first['loc'][0]}: {first['msg']}") from None
