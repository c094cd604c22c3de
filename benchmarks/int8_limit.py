"""The int8 matrix operations that a graph does, and how many a core can do. A multiply and its add count as two."""

import json
import math
import tempfile
import timeit
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from recipe_embed.sessions import CPU, Feeds, open_session, ort

_PRODUCTS = ("MatMulIntegerToFloat", "MatMulInteger", "DynamicQuantizeMatMul")
_SHAPES = ((256, 384, 384), (256, 384, 1536), (256, 1536, 384), (1024, 1024, 1024))  # rows, inputs, outputs


def int8_operations(graph: Path, runs: list[Feeds]) -> int:
    """From the shapes that ONNX Runtime's profiler sees, in one run of each size."""
    sizes = [tuple(array.shape for name, array in feeds.items() if name != "texts") for feeds in runs]
    examples, repeats = dict(zip(sizes, runs, strict=True)), Counter(sizes)
    with tempfile.TemporaryDirectory() as folder:
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = ort.InferenceSession(graph, options, [CPU])
        for feeds in examples.values():
            session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    operations = [0]
    for event in events:
        if event["name"] == "model_run":  # recorded as a run ends
            operations.append(0)
        elif event["name"].endswith("_kernel_time") and event["args"]["op_name"] in _PRODUCTS:
            (inputs,), (outputs,) = (event["args"][f"{side}_type_shape"][0].values() for side in ("input", "output"))
            operations[-1] += 2 * inputs[-1] * math.prod(outputs)
    return sum(count * repeats[size] for size, count in zip(examples, operations[:-1], strict=True))


def int8_rate() -> float:
    """Operations per second on one core: the best run of the kernel that the graphs use, over a few shapes."""
    return max(_rate(*shape) for shape in _SHAPES)


def _rate(rows: int, inputs: int, outputs: int) -> float:
    chance = np.random.default_rng(0)
    constants = {"weight": chance.integers(-127, 128, (inputs, outputs), np.int8), "scale": np.ones(1, np.float32)}
    graph = helper.make_graph(
        [helper.make_node(_PRODUCTS[0], ["x", "weight", "scale", "scale"], ["y"], domain="com.microsoft")],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, [rows, inputs])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [rows, outputs])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path := Path(folder) / "product.onnx")
        run = partial(open_session(path, "cpu").run, None, {"x": chance.integers(0, 256, (rows, inputs), np.uint8)})
    return 2 * rows * inputs * outputs / min(timeit.repeat(run, number=1, repeat=50))
