"""tt-accuracy: its reference is right, and it blames the node that loses the accuracy, not those that inherit that."""

import json

import numpy as np
import onnx
import pytest
from harness import ToolError, build, ints, name_nodes, normal, reference, run, tool
from ranges import declare

RNG = np.random.default_rng(0)


def measure(folder, model, inputs, *options):
    name_nodes(model.graph)
    onnx.save(model, folder / "model.onnx")
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
    files = [f"--input={name}={folder / name}.npy" for name in inputs]
    text = tool("tt-accuracy", folder / "model.onnx", *files, f"--report={folder / 'report.json'}", *options)
    return text, json.loads((folder / "report.json").read_text())


def layers(count):
    """More nodes than one program takes."""
    body = " ".join(f"p{n} = MatMul(h{n}, w{n}) t{n} = Tanh(p{n}) h{n + 1} = Add(t{n}, h{n})" for n in range(count))
    inputs = {"h0": normal(RNG, 19, 64)}
    weights = {f"w{n}": RNG.standard_normal((64, 64), np.float32) / 16 for n in range(count)}
    return build(f"{body} y = Softmax(h{count})", inputs, weights), inputs


@pytest.mark.parametrize("culprit", ["p1", "p11"])
def test_the_node_in_bfp4_is_named_first(tmp_path, culprit):
    text, report = measure(tmp_path, *layers(13), "--precision=bf16", f"--precision={culprit}=bfp4")
    assert text.startswith(f"First node with an own relative error over 0.02: {culprit} (")
    assert text.split("  node\n")[1].splitlines()[0].endswith(f"  {culprit}")
    nodes = {node["name"]: node for node in report["nodes"]}
    assert [name for name, node in nodes.items() if node["own"]["relative"] > 0.02] == [culprit]
    assert len(nodes) == 40 and nodes[culprit.replace("p", "t")]["total"]["relative"] > 0.05


def test_raising_a_node_removes_its_error(tmp_path):
    _, report = measure(tmp_path, *layers(2), "--precision=bfp4", "--precision=p0=f32")
    errors = {node["name"]: node["own"]["relative"] for node in report["nodes"]}
    assert errors["p0"] < 0.005 < 0.05 < errors["p1"]


def test_the_errors_are_those_against_onnx_runtime(tmp_path):
    body = """picked = Gather(table, ids) image = Reshape(picked, shape) c = Conv<pads=[1,1,1,1]>(image, kernel)
              n = LayerNormalization(c, scale) masked = Where(keep, n, lowest) y = Softmax(masked) top = ArgMax(y)"""
    inputs = {"ids": RNG.integers(0, 50, 21), "keep": np.arange(11) < 8}
    weights = {"table": normal(RNG, 50, 11), "shape": ints(1, 3, 7, 11), "kernel": normal(RNG, 5, 3, 3, 3)}
    weights |= {"scale": normal(RNG, 11), "lowest": np.finfo(np.float32).min}
    model = build(body, inputs, weights, outputs=("y", "top"))
    text, report = measure(tmp_path, model, inputs)
    assert text.count(": none\n") == 2 and max(node["total"]["relative"] for node in report["nodes"]) < 1e-5

    _, report = measure(tmp_path, model, inputs, "--precision=bf16")
    expected = reference(model, inputs)[0]
    error = run(model, inputs, "bf16").outputs[0] - expected
    measured = {"absolute": np.abs(error).max(), "relative": np.linalg.norm(error) / np.linalg.norm(expected)}
    assert report["outputs"][0] == {"name": "y", "total": pytest.approx(measured, rel=0.01)}
    assert max(node["own"]["absolute"] for node in report["nodes"]) < 1


def test_a_missing_input_is_named(tmp_path):
    with pytest.raises(ToolError, match=r"input 'h0', f32\[19, 64\], is missing"):
        measure(tmp_path, layers(1)[0], {})
    assert not (tmp_path / "report.json").exists()


def culprits_in(report):
    return [node["name"] for node in report["nodes"] if node["own"]["relative"] > 0.02]


def test_ranges_are_compared_at_the_shapes_of_the_inputs(tmp_path):
    weights = {"w": RNG.standard_normal((64, 64), np.float32) / 8, "none": np.float32(0)}
    body = """p = MatMul(x, w) y = Softmax<axis=0>(p) big = Greater(x, none) z = NonZero(big)"""
    model, inputs = declare("float[n, 64] x", body, weights, "yz"), {"x": normal(RNG, 19, 64)}
    flags = ["--dim=n=1..100", "--schedules=2", "--precision=bf16", "--precision=p=bfp4", "--device=sim:fast,garbage"]
    _, report = measure(tmp_path, model, inputs, *flags)
    assert culprits_in(report) == ["p"]
    errors = {output["name"]: output["total"]["relative"] for output in report["outputs"]}
    assert 0.05 < errors["y"] < 0.3 and errors["z"] == 0
    with pytest.raises(ToolError, match="outside its range 1..10"):
        measure(tmp_path, model, inputs, "--dim=n=1..10", "--schedules=1")


def test_nodes_in_loops_and_in_the_side_that_is_taken_are_compared(tmp_path):
    body = """y, all = Loop(k, "", x) <body = step (int64 i, bool go, float[19, 64] h)
        => (bool on, float[19, 64] next, float[19, 64] t) { on = Identity(go) p = MatMul(h, w) t = Tanh(p)
        late = Greater(i, zero) next = If<then_branch = a () => (float[19, 64] sum) { sum = Add(t, x) },
                                          else_branch = b () => (float[19, 64] less) { less = Sub(t, x) }>(late) }>"""
    weights = {"w": RNG.standard_normal((64, 64), np.float32) / 8, "zero": np.int64(0)}
    inputs = {"x": normal(RNG, 19, 64), "k": np.array(3)}
    model = build(body, inputs, weights, ("y", "all"))
    _, report = measure(tmp_path, model, inputs, "--bound=4", "--precision=bf16", "--precision=p=bfp4")
    assert culprits_in(report) == ["p"]
    assert {"t", "sum", "less"} <= {node["name"] for node in report["nodes"]}
    _, report = measure(tmp_path, model, {**inputs, "k": np.array(1)}, "--bound=4")
    assert "sum" not in {node["name"] for node in report["nodes"]}
    assert [output["total"]["relative"] < 1e-5 for output in report["outputs"]] == [True, True]
