"""Who may call the server: whoever has the key or, where there is none, programs but not web pages."""

import hashlib
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from recipe_embed.server.errors import error_response

_NEED_NO_KEY = ("/health", "/openapi.json")


class Access:
    """ASGI middleware. It decides from the headers, so that a stranger's body is never held in memory."""

    def __init__(self, app: ASGIApp, key: str | None, local_only: bool) -> None:
        self._app, self._local_only = app, local_only
        self._key_digest = None if key is None else _digest(key)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        if self._key_digest is not None:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            has_key = hmac.compare_digest(_digest(given.strip()), self._key_digest) and scheme.lower() == "bearer"
            if has_key or path in _NEED_NO_KEY:
                return None
            problem = "Authorization: expected 'Bearer ' and the server's API key"
            return error_response(401, problem, {"WWW-Authenticate": "Bearer"})
        # Any page that the user opens can post to this machine, but its browser then adds Origin.
        if "origin" in headers:
            return error_response(403, "Origin: a server without an API key takes no requests from web pages")
        # A page whose own name has been pointed at this machine (DNS rebinding) still sends that name.
        if self._local_only and not _is_local(headers.get("host", "")):
            return error_response(403, "Host: a server without an API key answers only to localhost or 127.0.0.1")
        return None


def _digest(key: str) -> bytes:
    """Digests are all of one length, so the time that a comparison takes does not give away the key's."""
    return hashlib.sha256(key.encode()).digest()


def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
