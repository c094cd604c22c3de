"""Refusals, all in the form that OpenAI's clients read."""

import json
from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    error = {"message": message, "type": "invalid_request_error" if status < 500 else "server_error"}
    # Not orjson: a message may quote half an emoji from the request.
    return Response(json.dumps({"error": error}), status, headers, "application/json")


async def refuse_input(_request: Request, error: Exception) -> Response:
    return error_response(400, str(error))


async def refuse_request(_request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    hint = ". GET /openapi.json lists the endpoints" if error.status_code in (404, 405) else ""
    return error_response(error.status_code, error.detail + hint, error.headers)
