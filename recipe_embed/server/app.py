"""The ASGI application, and the server that runs it."""

import socket
from functools import partial
from typing import Any

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.server.access import Access
from recipe_embed.server.endpoints import Call
from recipe_embed.server.errors import refuse_input, refuse_request
from recipe_embed.server.schema import ENDPOINTS, Endpoint, openapi
from recipe_embed.server.workers import Spread, Workers
from recipe_embed.streams import quick_switches

_TURN_ITEMS = {"cpu": 64, "cuda": 1024}  # of one request, before another has its turn
_SMALL_BODY = 8192  # bytes: some queries, or a recipe or two


def create_app(
    embedder: RecipeEmbedder, *, threads: int, max_bytes: int, key: str | None = None, local_only: bool = True
) -> Starlette:
    """`embedder` should have one thread, since the app spreads the work over `threads` itself."""
    workers = Workers(threads, _TURN_ITEMS[embedder.device])

    async def answer(endpoint: Endpoint, request: Request) -> Response:
        if endpoint.method == "GET":
            return _json(endpoint.handle(embedder))
        body = await _body(request, max_bytes)

        def handle(spread: Spread) -> Response:
            return _json(endpoint.handle(Call(embedder, body, request.query_params, spread)))

        # A photo's size says little about its work.
        return await workers.run(handle, is_small=len(body) <= _SMALL_BODY and endpoint.request is not None)

    routes = [Route(endpoint.path, partial(answer, endpoint), methods=[endpoint.method]) for endpoint in ENDPOINTS]
    # There is no page that displays the schema: the usual ones run scripts from a CDN.
    routes.append(Route("/openapi.json", _json(openapi()), methods=["GET"]))
    return Starlette(
        routes=routes,
        middleware=[Middleware(Access, key=key, local_only=local_only)],
        exception_handlers={RecipeError: refuse_input, HTTPException: refuse_request},
    )


def serve(app: Starlette, listener: socket.socket) -> None:
    """Answer until SIGINT or SIGTERM, then finish the requests in hand."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws="none",
        proxy_headers=False,
        timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection, or their next request is lost
        timeout_graceful_shutdown=30,  # else a client that never ends its body would keep the server up
    )
    with quick_switches():
        uvicorn.Server(config).run([listener])


async def _body(request: Request, max_bytes: int) -> bytes:
    too_large = HTTPException(413, f"body: the limit is {max_bytes / 2**20:g} MB. Send fewer items at a time")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Content-Encoding: send the body uncompressed")
    body = bytearray()
    try:
        async for chunk in request.stream():  # a chunked body declares no length
            body += chunk
            if len(body) > max_bytes:
                raise too_large
    except ClientDisconnect:
        raise HTTPException(400, "body: cut short") from None
    return bytes(body)


def _json(answer: dict[str, Any]) -> Response:
    return Response(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")
