"""The HTTP interface, through the real command and real clients, on loopback."""

import asyncio
import base64
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import numpy as np
import openai
import pytest
from starlette.testclient import TestClient

from recipe_embed import RecipeError
from recipe_embed.cli import main
from recipe_embed.cli.serve import KEY_VARIABLE
from recipe_embed.server import bodies
from recipe_embed.server.app import create_app
from recipe_embed.server.schema import ENDPOINTS
from recipe_embed.server.workers import Workers

KEY = "a-test-key"
AUTHORIZED = {"Authorization": f"Bearer {KEY}"}
TOAST = {"title": "Toast"}


@contextmanager
def running():
    command = [sys.executable, "-m", "recipe_embed", "serve", "--port=0", "--device=cpu", "--max-request-mb=1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {KEY_VARIABLE: KEY}) as process:
        try:
            line = process.stderr.readline()
            assert KEY not in line
            yield process, int(re.search(r"http://127\.0\.0\.1:(\d+) with an API key", line)[1])
        finally:
            process.kill()


@pytest.fixture(scope="module")
def port():
    with running() as (_, port):
        yield port


@pytest.fixture(scope="module")
def openai_client(port):
    direct = openai.DefaultHttpxClient(trust_env=False)
    with openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key=KEY, max_retries=0, http_client=direct) as made:
        yield made


def in_process(embedder, **settings):
    return TestClient(create_app(embedder, threads=2, max_bytes=2**22, **settings), "http://localhost:8000")


@pytest.fixture(scope="module")
def client(embedder):
    return in_process(embedder)


def post(port, path, body, headers=AUTHORIZED):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def vectors_of(response):
    assert response.status_code == 200, response.text
    return np.array(response.json()["vectors"], np.float32)


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


@pytest.mark.parametrize("options", [{}, {"dim": 64}, {"precision": "int8"}, {"dim": 64, "precision": "binary"}])
def test_vectors_equal_the_sdks(client, embedder, recipes, options):
    expected = embedder.encode(recipes, **options)
    assert np.array_equal(vectors_of(client.post("/v1/recipes", json={"recipes": recipes, **options})), expected)
    assert np.array_equal(vectors_of(client.post("/v1/recipes", json=recipes, params=options)), expected)
    answer = client.post("/v1/queries", json={"queries": ["soup", "crème brûlée"], **options})
    assert np.array_equal(vectors_of(answer), embedder.encode_query(["soup", "crème brûlée"], **options))
    assert answer.json()["model_id"] == embedder.model_id


def test_large_requests_keep_their_order(client, embedder):
    texts = [f"soup number {number} {'!' * 50}" for number in range(150)]
    assert np.array_equal(vectors_of(client.post("/v1/queries", json={"queries": texts})), embedder.encode_query(texts))


def test_no_items_give_no_vectors(client):
    assert client.post("/v1/recipes", json=[]).json()["vectors"] == []
    assert client.post("/v1/embeddings", json={"model": "query", "input": []}).json()["data"] == []


def test_broken_emoji_and_a_byte_order_mark_are_read(client, embedder):
    answer = client.post("/v1/queries", content=b'\xef\xbb\xbf{"queries": "soup \\ud83c"}')
    assert np.array_equal(vectors_of(answer), embedder.encode_query(["soup \ud83c"]))


@pytest.mark.parametrize("encoding", [{}, {"encoding_format": "float"}, {"encoding_format": "base64"}])
def test_openai_client(openai_client, embedder, recipes, encoding):
    def embed(model, texts, **more):
        data = openai_client.embeddings.create(model=model, input=texts, **encoding, **more).data
        assert [item.index for item in data] == list(range(len(data)))
        if encoding.get("encoding_format") == "base64":  # asked for by name, it is left to the caller to decode
            return np.array([np.frombuffer(base64.b64decode(item.embedding), "<f4") for item in data])
        return np.array([item.embedding for item in data], np.float32)

    assert np.array_equal(embed("query", "lentil soup"), embedder.encode_query(["lentil soup"]))
    assert np.array_equal(
        embed("query", ["a", "b"], dimensions=32, user="u"), embedder.encode_query(["a", "b"], dim=32)
    )
    assert np.array_equal(embed("recipe", [json.dumps(recipe) for recipe in recipes]), embedder.encode(recipes))
    plain = {"title": "Toast", "ingredients": ["1 slice bread"], "steps": ["Toast it."]}
    assert np.array_equal(embed("recipe", "Toast\n1 slice bread\nToast it."), embedder.encode([plain]))


def test_openai_client_lists_models_and_raises_its_own_errors(openai_client):
    assert [model.id for model in openai_client.models.list()] == ["query", "recipe"]
    with pytest.raises(openai.BadRequestError, match=r"model: .*query.*recipe"):
        openai_client.embeddings.create(model="text-embedding-3-small", input="soup")
    with pytest.raises(openai.AuthenticationError):
        openai_client.with_options(api_key="wrong").embeddings.create(model="query", input="soup")


BAD = [
    ("recipes", "", "body: not valid JSON"),
    ("recipes", b"\xff\xfe\xfd", "body: not valid JSON"),
    ("recipes", "[" * 100_000, "body: JSON that is nested too deeply"),
    ("recipes", "[" + "9" * 5000 + "]", "body: not valid JSON"),
    ("recipes", "3", "body: expected a JSON object"),
    ("recipes", TOAST, "recipes: missing"),
    ("recipes", {"recipes": "examples/recipes.json"}, "recipes: "),
    ("recipes", ["examples/recipes.json"], "recipes[0]: expected a dict"),
    ("recipes", [TOAST] * 2049, "recipes: List should have at most 2048"),
    ("recipes", [TOAST] * 700 + [{"title": 3}] * 200, "recipes[700] (title"),
    ("recipes", '[{"title": "Toast", "nutriments": {"fat_g": Infinity}}]', "recipes[0] (title 'Toast'): nutriments"),
    ("recipes", '[{"steps": ' + "[" * 600 + '"a"' + "]" * 600 + "}]", "recipes[0]: steps"),
    ("recipes", {"recipes": [TOAST], "dims": 3}, "dims: unknown field"),
    ("recipes", {"recipes": [TOAST], "\ud83c": 3}, "\ud83c: unknown field"),
    ("recipes", {"recipes": [TOAST], "dim": True}, "dim: "),
    ("recipes", {"recipes": [TOAST], "dim": float("nan")}, "dim: "),
    ("recipes", {"recipes": [], "dim": 10**30}, "dim: "),
    ("recipes", {"recipes": [TOAST], "precision": "\ud83c"}, "precision: "),
    ("recipes?dim=many", [TOAST], "dim: "),
    ("queries", {}, "queries: Field required"),
    ("queries", {"queries": ["soup"] * 100 + [" "]}, "queries[100]: empty"),
    ("queries", {"queries": [None]}, "queries[0]: expected text"),
    ("embeddings", {"input": "soup"}, "model: Field required"),
    ("embeddings", {"model": "query", "input": ["soup", ""]}, "input[1]: empty"),
    ("embeddings", {"model": "query", "input": [[1, 2]]}, "input[0]: expected a string, not tokens"),
    ("embeddings", {"model": "query", "input": "soup", "dimensions": 0}, "dimensions: "),
    ("embeddings", {"model": "query", "input": "soup", "encoding_format": "hex"}, "encoding_format: "),
    ("embeddings", {"model": "recipe", "input": ["Toast", ""]}, "input[1]: empty"),
    ("embeddings", {"model": "recipe", "input": '{"title": "Toa'}, "input[0]: not valid JSON"),
    ("embeddings", {"model": "recipe", "input": "x" * 1_000_001}, "input[0]: 1,000,001 characters"),
    ("embeddings", {"model": "recipe", "input": "x\n" * 5001}, "input[0]: 5,001 lines"),
    ("recipes", "[" + "{}," * 1_000_000 + "{}]", "body: over 1,000,000 objects"),
    ("photos", {"url": "dinner.jpg"}, "body: expected the photo's own bytes"),
    ("photos?url=dinner.jpg", "", "url: unknown field"),
]


@pytest.mark.parametrize(("path", "body", "start"), BAD, ids=range(len(BAD)))
def test_bad_input_is_refused_by_name(client, path, body, start):
    content = body if isinstance(body, str | bytes) else json.dumps(body)
    status, message = refusal(client.post(f"/v1/{path}", content=content))
    assert (status, message[: len(start)]) == (400, start)


@pytest.mark.parametrize("field", ["id", "title", "ingredients", "steps", "servings", "nutriments", "tags", "@graph"])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"name": ', "}"), ('{"@graph": ', "}")])
def test_nesting_that_json_still_reads_is_no_server_error(client, field, opening, closing):
    for depth in (400, 900):
        body = f'[{{"name": "Toast", "{field}": {opening * depth}"egg"{closing * depth}}}]'
        response = client.post("/v1/recipes", content=body)
        assert response.status_code == 400 or np.isfinite(vectors_of(response)).all()


def test_other_refusals_have_the_same_form(client):
    assert refusal(client.get("/docs"))[0] == 404
    assert refusal(client.get("/v1/recipes"))[0] == 405
    assert refusal(client.post("/v1/recipes", content=b"", headers={"Content-Encoding": "gzip"}))[0] == 415


@pytest.mark.parametrize("chunked", [False, True])
def test_size_cap(port, chunked):
    def status(size):
        body = b"[]".ljust(size)
        return post(port, "/v1/recipes", io.BytesIO(body) if chunked else body)[0]

    assert (status(2**20), status(2**20 + 1), status(2**23)) == (200, 413, 413)


def test_a_declared_size_is_refused_before_the_body_comes(port):
    status, answer = post(port, "/v1/recipes", None, AUTHORIZED | {"Content-Length": str(10**12)})
    assert (status, answer["error"]["message"][:23]) == (413, "body: the limit is 1 MB")


def test_key(embedder):
    keyed = in_process(embedder, key=KEY)
    for wrong in (b"", b"Bearer ", KEY.encode(), f"Basic {KEY}".encode(), f"Bearer {KEY}x".encode(), b"Bearer \xe9"):
        assert keyed.post("/v1/recipes", json=[], headers={"Authorization": wrong}).status_code == 401
    assert keyed.get("/v1/models").status_code == 401
    behind_proxy = {"Authorization": f"bearer {KEY}", "Host": "embed.test", "Origin": "https://app.test"}
    assert keyed.post("/v1/recipes", json=[], headers=behind_proxy).status_code == 200
    assert keyed.get("/health").status_code == keyed.get("/openapi.json").status_code == 200


@pytest.mark.parametrize(
    ("headers", "local_status", "open_status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200, 200),
        ({"Host": "[::1]:8000"}, 200, 200),
        ({"Host": "LOCALHOST"}, 200, 200),
        ({"Host": "rebound.test:8000"}, 403, 200),
        ({"Host": "127.0.0.1.rebound.test"}, 403, 200),
        ({"Host": "["}, 403, 200),
        ({"Origin": "https://page.test", "Content-Type": "text/plain"}, 403, 403),
        ({"Origin": "null"}, 403, 403),
    ],
)
def test_web_pages_cannot_use_a_server_without_a_key(client, embedder, headers, local_status, open_status):
    assert client.post("/v1/recipes", content="[]", headers=headers).status_code == local_status
    opened = in_process(embedder, local_only=False)
    assert opened.post("/v1/recipes", content="[]", headers=headers).status_code == open_status


@pytest.mark.parametrize(
    ("arguments", "variable", "message"),
    [
        (["--host=0.0.0.0"], None, "lets other machines in"),
        (["--host=::"], None, "lets other machines in"),
        ([], " ", f"{KEY_VARIABLE}: the key is empty"),
        (["--api-key="], KEY, "--api-key: the key is empty"),
        (["--api-key=clé"], None, "--api-key: expected ASCII"),
    ],
)
def test_unsafe_settings_stop_the_command(monkeypatch, capsys, arguments, variable, message):
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("it went on to listen"))
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    if variable:
        monkeypatch.setenv(KEY_VARIABLE, variable)
    assert main(["serve", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_a_missing_extra_is_named_and_other_commands_do_not_need_it():
    code = "import sys; sys.modules['starlette'] = None; from recipe_embed.cli import main; sys.exit(main(['serve']))"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 1
    assert 'pip install ".[serve]"' in result.stderr


class PhotoEmbedder:
    """Stands in for the image encoder, whose weights are a download."""

    model_id, device = "photos", "cpu"

    def __init__(self, error=None):
        self.error, self.calls = error, []

    def encode_image(self, image, *, dim, precision):
        self.calls.append((image, dim, precision))
        if self.error:
            raise RecipeError(self.error)
        return np.array([3, 4], np.int8)


def test_a_photo_reaches_the_embedder_as_bytes_even_if_it_spells_a_path():
    embedder = PhotoEmbedder()
    answer = in_process(embedder).post("/v1/photos?dim=2&precision=int8", content="dinner.jpg")
    assert answer.json() == {"model_id": "photos", "vectors": [[3, 4]]}
    assert embedder.calls == [(b"dinner.jpg", 2, "int8")]


def test_photo_errors_tell_the_clients_fault_from_the_servers(caplog):
    bad_photo = in_process(PhotoEmbedder("image: not an image")).post("/v1/photos", content=b"x")
    assert refusal(bad_photo) == (400, "body: not an image")
    no_weights = in_process(PhotoEmbedder("backbone: cannot read /private/file")).post("/v1/photos", content=b"x")
    assert no_weights.status_code == 501
    assert "/private" not in no_weights.text
    assert "/private/file" in caplog.text


def test_answers_fit_the_schema(client):
    schema = client.get("/openapi.json").json()
    named = schema["components"]["schemas"]
    assert set(re.findall(r'#/components/schemas/(\w+)"', json.dumps(schema))) == set(named)
    examples = {
        "/v1/recipes": {"recipes": named["RecipesRequest"]["properties"]["recipes"]["examples"][0]},
        "/v1/queries": {"queries": named["QueriesRequest"]["properties"]["queries"]["examples"][0]},
        "/v1/embeddings": {"model": "query", "input": "soup"},
    }
    for endpoint in ENDPOINTS:
        assert endpoint.method.lower() in schema["paths"][endpoint.path]
        if endpoint.path != "/v1/photos":
            answer = client.request(endpoint.method, endpoint.path, json=examples.get(endpoint.path)).json()
            assert endpoint.response.model_validate(answer).model_dump() == answer
    bodies.ErrorResponse.model_validate(client.get("/nothing").json())


def test_32_clients_each_get_their_own_vectors(port, embedder, recipes):
    batches = [[recipe | {"title": f"Dish {client}"} for recipe in recipes[: 1 + client % 8]] for client in range(32)]
    texts = [json.dumps(batch).ljust(10_000 * (client % 2)) for client, batch in enumerate(batches)]  # small and large
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda text: post(port, "/v1/recipes", text), texts))
    for batch, (status, answer) in zip(batches, answers, strict=True):
        assert status == 200
        assert np.array_equal(np.float32(answer["vectors"]), embedder.encode(batch))


def test_large_requests_share_the_cores_and_do_not_hold_up_a_small_one():
    workers, release, busy, threads = Workers(2, 4), threading.Event(), threading.Semaphore(0), set()

    def slow(positions):
        threads.add(threading.get_ident())
        busy.release()
        assert release.wait(30)
        return np.array(positions)

    async def scenario():
        large = asyncio.gather(*(workers.run(lambda spread: spread(slow, 10), False) for _ in range(8)))
        assert await asyncio.to_thread(lambda: busy.acquire(timeout=30) and busy.acquire(timeout=30))
        small = await workers.run(lambda spread: spread(np.array, 2), True)
        release.set()
        return small.tolist(), [rows.tolist() for rows in await large]

    assert asyncio.run(scenario()) == ([0, 1], [list(range(10))] * 8)
    assert len(threads) == 2


@pytest.mark.skipif(os.name == "nt", reason="no SIGTERM")
def test_sigterm_lets_a_request_finish():
    with running() as (process, port), closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        body = json.dumps([TOAST]).encode()
        headers = AUTHORIZED | {"Content-Length": str(len(body)), "Expect": "100-continue"}
        connection.request("POST", "/v1/recipes", None, headers)
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")  # the server has the request in hand
        process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.5)
        connection.send(body)
        assert len(json.loads(connection.getresponse().read())["vectors"]) == 1
        assert (process.wait(30), process.stderr.read()) == (128 + signal.SIGTERM, "")
