"""The fp16 graphs against ONNX Runtime's CUDA kernels. A node with no kernel would move to the CPU without a word."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from recipe_embed.bundles import DEFAULT_BUNDLE, open_bundle

OPSET = 20
ATTENTION = "com.microsoft.MultiHeadAttention"
FLOATS = {TensorProto.FLOAT16, TensorProto.FLOAT}
INTEGERS = {TensorProto.INT32, TensorProto.INT64}
EVERY = FLOATS | INTEGERS | {TensorProto.INT8, TensorProto.UINT8, TensorProto.BOOL}

# The types that an operator's data may have at opset 20, from the CUDAExecutionProvider section of
# docs/OperatorKernels.md in microsoft/onnxruntime, at commit 008eeb9. Look an operator up there before adding it.
KERNELS = {
    operator: types
    for operators, types in [
        ("Cast Concat Expand Gather Identity Reshape Shape Slice Split Squeeze Transpose Unsqueeze", EVERY),
        ("Add Div Greater Less Max Min Mul Pow ReduceMax ReduceSum Sub Where", FLOATS | INTEGERS),
        ("BatchNormalization Exp Gelu LayerNormalization MatMul ReduceL2 Relu Softmax Sqrt", FLOATS),
        (f"{ATTENTION} com.microsoft.FastGelu", FLOATS),
        ("ReduceLogSumExp", FLOATS),  # this one from the provider's own list, in cuda_execution_provider.cc
        ("Clip", FLOATS | {TensorProto.INT64}),
        ("Range", {TensorProto.FLOAT} | INTEGERS),
    ]
    for operator in operators.split()
}


def operator_of(node):
    return f"{node.domain}.{node.op_type}".lstrip(".")


def load(path):
    return onnx.load(path, load_external_data=False)


def types_of(model):
    """Each value's type. ONNX cannot infer through com.microsoft, whose operators here keep their input's type."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    for node in copy.graph.node:
        if node.domain:
            node.CopyFrom(helper.make_node("Identity", node.input[:1], node.output[:1]))
    graph = onnx.shape_inference.infer_shapes(copy).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    return types | {tensor.name: tensor.data_type for tensor in graph.initializer}


def computing_nodes(graph):
    """All but the nodes that are folded at load, and those that only work out a shape."""
    exempt = {"", *(tensor.name for tensor in graph.initializer)}
    for node in graph.node:
        makes_tensor = node.op_type in ("Range", "Expand", "ConstantOfShape")
        if node.op_type == "Shape" or (exempt.issuperset(node.input) and not makes_tensor):
            exempt.update(node.output)
        else:
            yield node


def without_kernels(model):
    types = types_of(model)
    used = {(operator_of(node), types[node.input[node.op_type == "Where"]]) for node in computing_nodes(model.graph)}
    return {(name, TensorProto.DataType.Name(kind)) for name, kind in used if kind not in KERNELS.get(name, ())}


def check_kernels(bundle):
    paths = sorted(bundle.glob("*.fp16.onnx"))
    assert {"fusion.fp16.onnx", "query.fp16.onnx"} <= {path.name for path in paths}
    for path in paths:
        model = load(path)
        assert {opset.domain: opset.version for opset in model.opset_import} == {"": OPSET, "com.microsoft": 1}
        assert not without_kernels(model), path.name


def check_attention(bundle):
    """Every full layer is one MultiHeadAttention. BERT's last layer has a single query, and so one plain Softmax."""
    dims = open_bundle(bundle).dims
    depths = {dims[role] for role in ("name_depth", "title_depth", "steps_depth", "layers")}
    expected = {f"bert{depth}": (depth - 1, 1) for depth in depths} | {"fusion": (dims["set_layers"], 0)}
    for name, counts in expected.items():
        model = load(bundle / f"{name}.fp16.onnx")
        types, operators = types_of(model), list(map(operator_of, model.graph.node))
        assert (operators.count(ATTENTION), operators.count("Softmax")) == counts, name
        for node in model.graph.node:
            if operator_of(node) == ATTENTION:
                # The fused kernels need fp16 and take key lengths, but no bias on the scores.
                assert [types.get(value) for value in node.input] == [TensorProto.FLOAT16] * 3 + [
                    None,
                    TensorProto.INT32,
                ]


@pytest.mark.parametrize("check", [check_kernels, check_attention])
def test_the_shipped_graphs(check):
    check(DEFAULT_BUNDLE)


@pytest.mark.parametrize("check", [check_kernels, check_attention])
def test_newly_exported_graphs(check, tiny_bundle):
    check(tiny_bundle)


def test_the_photo_graph_has_only_fused_attention():
    """Apart from the pooling, which has a single query."""
    operators = list(map(operator_of, load(DEFAULT_BUNDLE / "photo.fp16.onnx").graph.node))
    assert (operators.count(ATTENTION), operators.count("Softmax")) == (12, 1)


@pytest.mark.parametrize(
    ("operator", "inputs", "expected"),
    [
        ("Clip", ["x", "constant"], {("Clip", "INT32")}),
        ("BitwiseAnd", ["x", "constant"], {("BitwiseAnd", "INT32")}),
        ("Max", ["x", "constant"], set()),
        ("BitwiseAnd", ["constant", "constant"], set()),
        ("BitwiseAnd", ["shape", "shape"], set()),
    ],
)
def test_a_missing_operator_or_type_is_found(operator, inputs, expected):
    nodes = [helper.make_node("Shape", ["x"], ["shape"]), helper.make_node(operator, inputs, ["y"])]
    x = helper.make_tensor_value_info("x", TensorProto.INT32, ["batch"])
    graph = helper.make_graph(nodes, "small", [x], [], [numpy_helper.from_array(np.array(1, np.int32), "constant")])
    assert without_kernels(helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)])) == expected
