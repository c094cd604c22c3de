"""The table of endpoints, and the OpenAPI document that describes it."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any, NamedTuple

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from recipe_embed.server import bodies, endpoints

_REFERENCE = "#/components/schemas/{model}"


class Endpoint(NamedTuple):
    method: str
    path: str
    handle: Callable[[Any], endpoints.Answer]  # takes a Call for POST, and the embedder for GET
    response: type[BaseModel]
    request: type[BaseModel] | None = None  # a POST without one takes a photo


ENDPOINTS = (
    Endpoint("POST", "/v1/recipes", endpoints.recipes, bodies.VectorsResponse, bodies.RecipesRequest),
    Endpoint("POST", "/v1/queries", endpoints.queries, bodies.VectorsResponse, bodies.QueriesRequest),
    Endpoint("POST", "/v1/photos", endpoints.photos, bodies.VectorsResponse),
    Endpoint("POST", "/v1/embeddings", endpoints.embeddings, bodies.EmbeddingsResponse, bodies.EmbeddingsRequest),
    Endpoint("GET", "/v1/models", endpoints.models, bodies.ModelsResponse),
    Endpoint("GET", "/health", endpoints.health, bodies.HealthResponse),
)


def openapi() -> dict[str, Any]:
    forms: list[type[BaseModel]] = [bodies.ErrorResponse]
    forms += [form for endpoint in ENDPOINTS for form in (endpoint.request, endpoint.response) if form]
    _, schemas = models_json_schema([(form, "validation") for form in forms], ref_template=_REFERENCE)
    return {
        "openapi": "3.1.0",
        "info": {"title": "recipe-embed", "version": version("recipe-embed")},
        "paths": {endpoint.path: {endpoint.method.lower(): _operation(endpoint)} for endpoint in ENDPOINTS},
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}, {}],
    }


def _operation(endpoint: Endpoint) -> dict[str, Any]:
    operation: dict[str, Any] = {
        "operationId": endpoint.handle.__name__,
        "description": endpoint.handle.__doc__,
        "responses": {
            "200": {"description": "The answer", "content": _json_of(endpoint.response)},
            "default": {"description": "A refusal", "content": _json_of(bodies.ErrorResponse)},
        },
    }
    if endpoint.request:
        operation["requestBody"] = {"required": True, "content": _json_of(endpoint.request)}
    elif endpoint.method == "POST":
        file = {"schema": {"type": "string", "format": "binary"}}
        operation["requestBody"] = {"required": True, "content": {"application/octet-stream": file}}
        options = bodies.Options.model_json_schema()["properties"]
        operation["parameters"] = [{"name": name, "in": "query", "schema": kind} for name, kind in options.items()]
    return operation


def _json_of(form: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=form.__name__)}}}
