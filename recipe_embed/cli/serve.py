"""`recipe-embed serve`."""

import argparse
import ipaddress
import os
import re
import socket

from recipe_embed.cli import options
from recipe_embed.cli.terminal import report
from recipe_embed.embedder import RecipeEmbedder
from recipe_embed.errors import RecipeError
from recipe_embed.extras import require
from recipe_embed.streams import usable_cores

KEY_VARIABLE = "RECIPE_EMBED_API_KEY"


def register(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    """Add the command."""
    summary = "embed recipes, queries and photos over HTTP"
    parser = subparsers.add_parser("serve", help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=_port, default=8000, help="0 takes any free port (default: 8000)")
    keys = parser.add_mutually_exclusive_group()
    keys.add_argument(
        "--api-key", metavar="KEY", help=f"require this key. Prefer {KEY_VARIABLE}, which other users cannot see"
    )
    keys.add_argument("--allow-no-key", action="store_true", help="listen beyond this machine even without a key")
    parser.add_argument(
        "--max-request-mb", type=options.positive_integer, default=32, metavar="MB", help="(default: 32)"
    )
    options.add_model_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    """Check the settings, load the model, and answer requests until stopped."""
    for module in ("pydantic", "starlette", "uvicorn"):
        require(module, "serve")
    from recipe_embed.server.app import create_app, serve

    key = _key(arguments.api_key)
    family, address = _resolve(arguments.host, arguments.port)
    is_loopback = ipaddress.ip_address(address[0]).is_loopback
    if not (is_loopback or key or arguments.allow_no_key):
        raise RecipeError(
            f"--host {arguments.host} lets other machines in. Set {KEY_VARIABLE}, or pass --allow-no-key if you trust"
            " all that can reach this one"
        )
    embedder = RecipeEmbedder(arguments.model, device=arguments.device, threads=1)
    _warm_up(embedder)
    app = create_app(
        embedder,
        threads=arguments.threads or usable_cores(),
        max_bytes=arguments.max_request_mb * 2**20,
        key=key,
        local_only=is_loopback and not arguments.allow_no_key,
    )
    with socket.create_server(address, family=family, backlog=2048) as listener:
        # asyncio sets this only on sockets that it made itself. Without it, a small answer takes 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{address[0]}]" if family == socket.AF_INET6 else address[0]
        url = f"http://{host}:{listener.getsockname()[1]}"
        report(f"serving {embedder.model_id} on {url} {'with' if key else 'without'} an API key")
        serve(app, listener)


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise argparse.ArgumentTypeError(f"expected a number from 0 to 65535, got {text!r}")
    return int(text)


def _key(given: str | None) -> str | None:
    """An empty key is usually an unset shell variable, and must not leave the server open."""
    source, key = (KEY_VARIABLE, os.environ.get(KEY_VARIABLE)) if given is None else ("--api-key", given)
    if key is not None and not re.fullmatch(r"[!-~]+", key := key.strip()):
        raise RecipeError(f"{source}: {'expected ASCII without spaces' if key else 'the key is empty'}")
    return key


def _resolve(host: str, port: int) -> tuple[socket.AddressFamily, tuple[str, int]]:
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        raise RecipeError(f"--host: cannot listen on {host!r}: {error}") from None
    family, *_, address = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    return family, (str(address[0]), port)


def _warm_up(embedder: RecipeEmbedder) -> None:
    """Open the graphs now, so that a server that is healthy is also ready."""
    embedder.encode({"title": "Toast", "ingredients": ["1 slice bread"], "steps": ["Toast it."]})
    embedder.encode_query("toast")
