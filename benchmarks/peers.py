"""The contenders of compare.py, and what each does in a process of its own.

Each library is imported by the one contender that needs it, so that nobody's start is slowed by another's. The
MiniLM peers all cut a text at 256 tokens, as that model's authors do.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from workload import WARM_UP, Plain, as_text

MINILM, MINILM_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
ONNX_FP32, ONNX_INT8 = "onnx/model.onnx", "onnx/model_quantized.onnx"
_TOKENS = 256
_BATCH = 2  # on a CPU, ONNX Runtime was no faster on 1, 8 or 32
Folders = dict[str, str]


class Encoders(NamedTuple):
    """Each takes a list, and gives a vector for each item."""

    recipes: Callable[[list[Plain]], Any]
    queries: Callable[[list[str]], Any]


def ours(folders: Folders) -> Encoders:
    from recipe_embed import RecipeEmbedder

    embedder = RecipeEmbedder(device="cpu")
    return Encoders(embedder.encode, embedder.encode_query)


def sentence_transformers(dtype: str, folders: Folders) -> Encoders:
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folders["minilm"], device="cpu", model_kwargs={"dtype": getattr(torch, dtype)})
    return _of_text(lambda texts: model.encode(texts, batch_size=16, convert_to_tensor=True).float().numpy())


def fastembed(file: str, folders: Folders) -> Encoders:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    # Registered rather than built in, so that it can run ONNX Runtime's int8 graph too.
    TextEmbedding.add_custom_model(MINILM_ONNX, PoolingType.MEAN, True, ModelSource(hf=MINILM_ONNX), 384, file)
    model = TextEmbedding(MINILM_ONNX, specific_model_path=folders["onnx"], threads=_cores(), cuda=False)
    model.model.tokenizer.enable_truncation(_TOKENS)
    return _of_text(_by_length(lambda texts: list(model.embed(texts, batch_size=_BATCH))))


def onnx_runtime(folders: Folders) -> Encoders:
    import onnxruntime as ort

    @cache
    def runner(threads: int) -> Callable[[dict[str, Any]], Any]:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        session = ort.InferenceSession(Path(folders["onnx"], ONNX_INT8), options, ["CPUExecutionProvider"])
        return lambda feeds: session.run(None, feeds)[0]

    return _of_streams(runner, folders)


def openvino(folders: Folders) -> Encoders:
    silence_openvino()
    import threading

    from openvino import Core

    @cache
    def runner(threads: int) -> Callable[[dict[str, Any]], Any]:
        settings = {"NUM_STREAMS": str(_cores() // threads), "INFERENCE_NUM_THREADS": _cores()}
        model = Core().compile_model(folders["openvino"], "CPU", settings)
        request = cache(lambda _thread: model.create_infer_request())
        return lambda feeds: request(threading.get_ident()).infer(feeds)[0]

    return _of_streams(runner, folders)


def optimum(folders: Folders) -> Encoders:
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(folders["optimum"], file_name="model_quantized.onnx")
    tokenizer = AutoTokenizer.from_pretrained(folders["minilm"])

    def batch(texts: list[str]) -> Any:
        feeds = tokenizer(texts, padding=True, truncation=True, max_length=_TOKENS, return_tensors="np")
        return (model(**feeds).last_hidden_state * feeds["attention_mask"][..., None]).sum(1)

    def encode(texts: list[str]) -> list[Any]:
        return [vector for start in range(0, len(texts), _BATCH) for vector in batch(texts[start : start + _BATCH])]

    return _of_text(_by_length(encode))


def spec(folders: Folders) -> Encoders:
    """In bfloat16 or float32, whichever the processor is faster in."""
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
    import torch

    from recipe_embed.features import featurise
    from recipe_embed.recipe import iter_recipes
    from training.checkpoint import Checkpoint
    from training.layers import Dense
    from training.precision import fast_type, mixed_precision

    encoder = Checkpoint.load(Path(folders["spec"])).encoder()
    for module in encoder.model.modules():
        if isinstance(module, Dense):
            module.to(fast_type("cpu"))  # once, where autocast would do it in every call

    def in_chunks(encode: Callable[[list[Any]], torch.Tensor], items: list[Any]) -> Any:
        with torch.inference_mode(), mixed_precision("cpu"):
            return torch.cat([encode(items[start : start + 32]) for start in range(0, len(items), 32)]).float().numpy()

    def recipes(some: list[Plain]) -> torch.Tensor:
        return encoder(list(map(featurise, iter_recipes(some)))).recipes

    def queries(some: list[str]) -> torch.Tensor:
        return encoder.model.query(encoder.texts([(query, encoder.model.dims.layers) for query in some]))

    return Encoders(partial(in_chunks, recipes), partial(in_chunks, queries))


CONTENDERS: dict[str, tuple[str, Callable[[Folders], Encoders]]] = {
    "ours": ("recipe-embed", ours),
    "ort": ("ONNX Runtime int8", onnx_runtime),
    "openvino": ("OpenVINO int8", openvino),
    "fastembed-int8": ("fastembed int8", partial(fastembed, ONNX_INT8)),
    "fastembed-fp32": ("fastembed fp32", partial(fastembed, ONNX_FP32)),
    "optimum": ("Optimum int8", optimum),
    "st-bf16": ("sentence-transformers bf16", partial(sentence_transformers, "bfloat16")),
    "st-fp32": ("sentence-transformers fp32", partial(sentence_transformers, "float32")),
    "spec": ("spec configuration, PyTorch", spec),
}


def silence_openvino() -> None:
    """Importing OpenVINO or NNCF sends a usage report, unless the package that sends it seems to be missing."""
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def text_feeder(folder: str) -> Callable[[str], dict[str, Any]]:
    """From one text to BERT's inputs, unpadded."""
    import numpy as np
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(Path(folder, "tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_TOKENS)

    def feeds(text: str) -> dict[str, Any]:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}

    return feeds


def _cores() -> int:
    return int(os.environ["OMP_NUM_THREADS"])  # compare.py sets it, to the cores that recipe-embed uses


def _of_text(encode: Callable[[list[str]], Any]) -> Encoders:
    return Encoders(lambda recipes: encode(list(map(as_text, recipes))), encode)


def _by_length(encode: Callable[[list[str]], list[Any]]) -> Callable[[list[str]], list[Any]]:
    """Spares a library that pads its batches most of the padding."""

    def run(texts: list[str]) -> list[Any]:
        ordered = sorted(texts, key=len)
        vectors = dict(zip(ordered, encode(ordered), strict=True))
        return [vectors[text] for text in texts]

    return run


def _of_streams(runner: Callable[[int], Callable[[dict[str, Any]], Any]], folders: Folders) -> Encoders:
    """One text gets every core. Several get an unpadded stream on each core. `runner` takes a stream's threads."""
    from concurrent.futures import ThreadPoolExecutor

    feeds, pool = text_feeder(folders["onnx"]), ThreadPoolExecutor(_cores())

    def vector(run: Callable[[dict[str, Any]], Any], text: str) -> Any:
        return run(feeds(text))[0].mean(0)

    def encode(texts: list[str]) -> list[Any]:
        if len(texts) == 1:
            return [vector(runner(_cores()), texts[0])]
        return list(pool.map(partial(vector, runner(1)), texts))

    return _of_text(encode)


def _latency(encode: Callable[[list[Any]], Any], items: list[Any], seconds: float) -> float:
    """The median over the items, or over as many as there is time for."""
    times: list[float] = []
    for item in items:
        start = time.perf_counter()
        encode([item])
        times.append(time.perf_counter() - start)
        if sum(times) > seconds and len(times) >= 9:
            break
    return sorted(times)[len(times) // 2]


def _measure(encoders: Encoders, task: dict[str, Any]) -> dict[str, Any]:
    import numpy as np

    seconds = task["seconds"]
    encoders.queries(["toast"])
    recipe = _latency(encoders.recipes, task["singles"], seconds / 2)
    query = _latency(encoders.queries, task["titles"], seconds / 4)
    encoders.recipes([WARM_UP, WARM_UP | {"title": "Warm toast"}] * _cores())  # opens the streams
    time.sleep(0.3)  # idle threads spin for a while
    bulk = task["bulk"][: max(16, int(seconds / recipe))]
    start = time.perf_counter()
    encoders.recipes(bulk)
    rate = len(bulk) / (time.perf_counter() - start)
    titles, untitled = np.array(encoders.queries(task["titles"])), np.array(encoders.recipes(task["untitled"]))
    scores = titles @ (untitled / np.linalg.norm(untitled, axis=1, keepdims=True)).T
    ranks = len(scores) - (scores < scores.diagonal()[:, None]).sum(1)  # ties count against it
    return {"rate": rate, "bulk": len(bulk), "recipe": recipe, "query": query, "ranks": ranks.tolist()}


def _work(name: str, folders: str) -> None:
    """Says when the first vector is there. Then, if standard input holds a task, prints the measurements."""
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)  # some libraries print
        encoders = CONTENDERS[name][1](json.loads(folders))
        encoders.recipes([WARM_UP])
        print("ready", file=answers, flush=True)
        if task := sys.stdin.read():
            json.dump(_measure(encoders, json.loads(task)), answers)


if __name__ == "__main__":
    _work(*sys.argv[1:])
