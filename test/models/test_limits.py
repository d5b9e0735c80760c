"""Input beyond each limit of docs/limits.md gets one short message. Without the limits, most would run for hours."""

import json

import numpy as np
import onnx
import pytest
from harness import ToolError, tool
from onnx.helper import make_node

OPSETS = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("local", 1)]
NEGATE = [make_node("Neg", ["x0"], ["y"])]


@pytest.fixture(autouse=True)
def work_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(shapes, nodes=NEGATE, functions=(), weights=()):
    inputs = [onnx.helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, s) for i, s in enumerate(shapes)]
    graph = onnx.helper.make_graph(nodes, "main", inputs, [onnx.ValueInfoProto(name="y")], weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=OPSETS, functions=functions), "model.onnx")
    return "model.onnx"


def compile_(*arguments):
    tool("tt-compile", *arguments, "-o", "model.ttb")


def assert_refused(message, action, *arguments):
    with pytest.raises(ToolError, match=message) as error:
        action(*arguments)
    assert len(str(error.value)) < 2000


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([[1] * 65], "more than 64 dimensions"),
        ([[1] * 100_000], "more than 64 dimensions"),
        ([[2] * 13], "more than 12 dimensions that are longer than 1"),
        ([[2**31]], "too large for any device"),
        ([[2**16, 2**15]], "more than 2146435072 elements"),
        ([[2**15, 2**16 - 64]], "DRAM holds 12288 MiB"),
        ([[2]] * 996, "997 inputs and outputs"),
    ],
    ids=["rank", "huge rank", "long dimensions", "extent", "elements", "DRAM", "inputs"],
)
def test_tensors(shapes, message):
    assert_refused(message, compile_, save(shapes))


def test_the_last_that_fit():
    compile_(save([[1] * 52 + [2] * 12] + [[2]] * 994))


def nested_functions(depth, calls):
    functions = []
    for level in range(depth):
        callee = {"op_type": f"f{level - 1}", "domain": "local"} if level else {"op_type": "Neg"}
        nodes = [make_node(inputs=[f"a{i}"], outputs=[f"a{i + 1}"], **callee) for i in range(calls)]
        functions.append(onnx.helper.make_function("local", f"f{level}", ["a0"], [f"a{calls}"], nodes, OPSETS))
    return save([[2]], [make_node(f"f{depth - 1}", ["x0"], ["y"], domain="local")], functions)


def test_nodes_are_counted_before_any_is_translated():
    assert_refused("model.onnx: error: a model may have at most 1000000 nodes", compile_, nested_functions(60, 3))


def test_nested_functions():
    compile_(nested_functions(64, 1))
    assert_refused("at most 64 deep", compile_, nested_functions(65, 1))


def test_recurrent_steps():
    weights = [onnx.numpy_helper.from_array(np.ones((1, 1, 1), np.float32), "w")]
    model = save([[1025, 1, 1]], [make_node("RNN", ["x0", "w", "w"], ["y"], hidden_size=1)], weights=weights)
    assert_refused("at most 1024 steps", compile_, model)


def test_resized_extents():
    weights = [onnx.numpy_helper.from_array(np.array([2**23]), "sizes")]
    model = save([[2]], [make_node("Resize", ["x0", "", "", "sizes"], ["y"])], weights=weights)
    assert_refused("cannot be resized to that extent", compile_, model)


def test_entry_points_and_chips(tmp_path):
    assert_refused("at most 256 entry points", compile_, save([[2]]), *(f"--entry=e{i}" for i in range(257)))
    (tmp_path / "target.json").write_text(json.dumps({"mesh": [5, 13]}))
    assert_refused("1 to 64 chips", compile_, "model.onnx", "--target=target.json")


@pytest.mark.parametrize(
    ("before", "opening", "closing", "after"),
    [
        ("#a = ", "[", "]", ""),
        ("", "module {", "}", ""),
        ("!t = ", "tuple<", ">", ""),
        ("#m = affine_map<(d) -> (", "- ", "", "d)>"),
    ],
)
def test_nested_mlir(tmp_path, before, opening, closing, after):
    (tmp_path / "model.mlir").write_text(f"\n{before}{opening * 100_000}{closing * 100_000}{after}")
    assert_refused("line 2 nests more than 256 deep", compile_, "model.mlir")


def identity_in_mlir(shape, name="x"):
    kind = f"tensor<{'x'.join(map(str, [*shape, 'f32']))}>"
    return f'func.func @main(%x: {kind} {{tt.name = "{name}"}}) -> {kind} {{ return %x : {kind} }}'


def test_brackets_in_comments_and_strings_do_not_nest(tmp_path):
    (tmp_path / "model.mlir").write_text(f"// {'(' * 300}\n" + identity_in_mlir([2], '\\"' + "[" * 300))
    compile_("model.mlir")


def test_rank_in_mlir(tmp_path):
    (tmp_path / "model.mlir").write_text(identity_in_mlir([1] * 65))
    assert_refused("more than 64 dimensions", compile_, "model.mlir")


def test_tensor_files_and_calls(tmp_path):
    compile_(save([[2]]))
    header = f"{{'descr': '|u1', 'fortran_order': True, 'shape': (200000,{'1,' * 200_000})}}".encode()
    (tmp_path / "x.npy").write_bytes(b"\x93NUMPY\2\0" + len(header).to_bytes(4, "little") + header + bytes(200_000))
    assert_refused("more than 64 dimensions", tool, "tt-exec", "model.ttb", "--input=x.npy")
    header = json.dumps({"x0": {"dtype": "U8", "shape": [1] * 200_000, "data_offsets": [0, 1]}}).encode()
    (tmp_path / "x.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(1))
    assert_refused("more than 64 dimensions", tool, "tt-exec", "model.ttb", "--input=x.safetensors")
    with (tmp_path / "x.safetensors").open("wb") as file:
        file.write((100_000_001).to_bytes(8, "little"))
        file.truncate(8 + 100_000_001)
    assert_refused("a header may have at most 100000000", tool, "tt-exec", "model.ttb", "--input=x.safetensors")
    assert_refused("from 1 to 1000000", tool, "tt-exec", "model.ttb", "--calls=1000001")
