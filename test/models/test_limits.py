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


def test_recurrent_steps_have_no_limit():
    weights = [onnx.numpy_helper.from_array(np.ones((1, 1, 1), np.float32), "w")]
    model = save([[10**7, 1, 1]], [make_node("RNN", ["x0", "w", "w"], ["y"], hidden_size=1)], weights=weights)
    compile_(model)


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


def chain(first, link, length, use):
    """Each alias stands in the next."""
    kind = first[0]
    links = "".join(f"{kind}a{i + 1} = {link.replace('@', f'{kind}a{i}')}\n" for i in range(length))
    return f"{kind}a0 = {first[1:]}\n{links}" + identity_in_mlir([2]).replace("> }", f"> }} {use}{kind}a{length})")


LOCATION = '#loc("m.py":1:1)'
TOO_MUCH = {
    "locations": (chain(LOCATION, 'loc("node"(@))', 100_000, "loc("), "line 1025 nests more than 2048 deep"),
    "call sites": (chain(LOCATION, "loc(callsite(@ at @))", 60, "loc("), "stands for more than 10000000 others"),
    "arrays": (chain("#1", "[@]", 100_000, "//"), "nests more than 2048 deep"),
    "types": (chain("!f32", "tuple<@>", 100_000, "//"), "nests more than 2048 deep"),
    "sums": (f"#m = affine_map<(a, b) -> (a{' + b floordiv 3 + a' * 100_000})>", "more than 2048 operators"),
    "regions": ("module {" * 100_000 + "}" * 100_000, "nests more than 256 deep"),
}


@pytest.mark.parametrize("name", ["tt-compile", "tt-opt"])
@pytest.mark.parametrize("case", TOO_MUCH)
def test_aliases_and_expressions(tmp_path, name, case):
    text, message = TOO_MUCH[case]
    (tmp_path / "model.mlir").write_text(text)
    assert_refused(message, tool, name, "model.mlir", "-o", "out")
    assert not (tmp_path / "out").exists()


def test_the_longest_chain_of_locations(tmp_path):
    (tmp_path / "model.mlir").write_text(chain(LOCATION, 'loc("node"(@))', 1023, "loc("))
    tool("tt-opt", "model.mlir", "--emit-bytecode", "-o", "model.mlirbc")
    for name in ("model.mlir", "model.mlirbc"):
        compile_(name)


def bytecode(locations=0, modules=1):
    """Modules within each other, at a name within names. MLIR's own tools overflow their stack on the way there."""

    def numbers(*values):
        return b"".join(
            b"\0" + value.to_bytes(8, "little") if value > 127 else bytes([value * 2 + 1]) for value in values
        )

    def section(kind, body):
        return bytes([kind]) + numbers(len(body)) + body

    # A string, the unknown location, and then each name location.
    attributes = [numbers(2, 1), numbers(15), *(numbers(14, 0, 1 + inner) for inner in range(locations))]
    offsets = numbers(len(attributes), 0, 0, len(attributes), *(2 * len(each) + 1 for each in attributes))
    module = numbers(0) + b"\x10" + numbers(len(attributes) - 1, 2, 1, 0)
    return (
        b"ML\xefR" + numbers(0) + b"\0"
        + section(0, numbers(2, 7, 8) + b"builtin\0module\0")
        + section(1, numbers(1, 0, 0, 1, 1))
        + section(2, b"".join(attributes))
        + section(3, offsets)
        + section(4, (numbers(2) + module) * modules + numbers(0))
    )  # fmt: skip


@pytest.mark.parametrize("name", ["tt-compile", "tt-opt"])
def test_nested_bytecode(tmp_path, name):
    (tmp_path / "model.mlirbc").write_bytes(bytecode(3, 3))
    assert tool("tt-opt", "model.mlirbc").count("module") == 3
    for sizes, message in [({"locations": 100_000}, "more than 2048 deep"), ({"modules": 100_000}, "256 deep")]:
        (tmp_path / "model.mlirbc").write_bytes(bytecode(**sizes))
        assert_refused(message, tool, name, "model.mlirbc", "-o", "out")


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
