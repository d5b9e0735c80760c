"""--watch and tt-accuracy name the first node with a NaN or an infinity, and change no result."""

import json
import subprocess

import numpy as np
import onnx
import pytest
from harness import build, devices, name_nodes, normal, tool

RNG = np.random.default_rng(0)
MULTIPLIED = ", which the matrix unit takes for a large number"


def with_value(array, value):
    changed = array.copy()
    changed.flat[-1] = value
    return changed


X, W = np.abs(normal(RNG, 35, 19)) + 1, normal(RNG, 19, 19)
LAYERS = "first = MatMul(x, w) size = Abs(x) log = Log(size) turned = Transpose(log) y = MatMul(first, turned)"
MASKED = "scores = MatMul(x, w) masked = Add(scores, mask) shares = Softmax(masked) y = MatMul(shares, w)"
MASK = with_value(np.zeros(19, np.float32), -np.inf)
LOOP = """y = Loop(steps, "", x) <body = step (int64 i, bool go, float[35, 19] h) => (bool on, float[35, 19] log) {
    top = ReduceMax<keepdims=0>(x) on = Greater(top, least)
    twice = Add(h, h) less = Sub(twice, ten) log = Log(less) }>"""
LOOP_WEIGHTS = {"steps": np.int64(4), "least": np.float32(0), "ten": np.float32(10)}
CASES = {
    "in a later round": (LOOP, X + 10, LOOP_WEIGHTS, ["node 'log' makes a NaN"]),
    "no round has one": (LOOP, X + 10, {**LOOP_WEIGHTS, "ten": np.float32(1)}, []),
    "input of a loop": (LOOP, with_value(X + 10, np.nan), LOOP_WEIGHTS, ["input 'x' holds a NaN"]),
    "none": (LAYERS, X, {"w": W}, []),
    "input": ("relu = Relu(x) y = Sigmoid(relu)", with_value(X, np.nan), {}, ["node 'relu' meets a NaN"]),
    "weight": ("y = MatMul(x, w)", X, {"w": with_value(W, np.nan)}, ["node 'y' meets a NaN" + MULTIPLIED]),
    "made": (
        LAYERS,
        with_value(X, 0),
        {"w": W},
        ["node 'log' makes an infinity", "node 'y' meets an infinity" + MULTIPLIED],
    ),
    "only when rounded": (
        "p = MatMul(x, w) q = MatMul(x, near) d = Sub(p, q) r = Reciprocal(d) y = Tanh(r)",
        X,
        {"w": W, "near": W * np.float32(1.0001)},
        ["node 'r' makes an infinity"],
    ),
    "fused away": ("r = Reciprocal(x) y = Tanh(r)", with_value(X, 0), {}, ["node 'r' makes an infinity"]),
    "mask": (MASKED, X, {"w": W, "mask": MASK}, ["node 'masked' makes an infinity"]),
    "row without keys": (
        MASKED,
        X,
        {"w": W, "mask": np.full(19, -np.inf, np.float32)},
        ["node 'masked' makes an infinity", "node 'shares' makes a NaN", "node 'y' meets a NaN" + MULTIPLIED],
    ),
}


def save(folder, case):
    body, x, weights, sightings = CASES[case]
    model = build(body, {"x": x}, weights)
    name_nodes(model.graph)
    onnx.save(model, folder / "model.onnx")
    np.save(folder / "x.npy", x)
    return sightings


@pytest.mark.parametrize(
    ("case", "target"), [*((case, "n150") for case in CASES), ("made", "n300"), ("in a later round", "n300")]
)
def test_the_watcher_names_the_node_and_keeps_the_bits(tmp_path, case, target):
    sightings = save(tmp_path, case)

    def call(device):
        command = ["tt-exec", "m.ttb", "--input=x.npy", "--output=y.npy", "--report=r.json", f"--device={device}"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        assert json.loads((tmp_path / "r.json").read_text())["launches"] == 1
        return done.stderr.splitlines(), (tmp_path / "y.npy").read_bytes()

    command = [
        "tt-compile",
        tmp_path / "model.onnx",
        "--precision=bf16",
        f"--target={target}",
        "-o",
        tmp_path / "m.ttb",
    ]
    tool(*command)
    _, bits = call("sim")
    tool(*command, "--watch")
    for device in devices(target):
        assert call(device) == ([f"tt-exec: warning: m.ttb: {line}" for line in sightings], bits)


@pytest.mark.parametrize("case", ["none", "weight", "made"])
def test_the_accuracy_tool_names_it_too(tmp_path, case):
    sightings = save(tmp_path, case)
    files = [f"--input={tmp_path / 'x.npy'}", f"--report={tmp_path / 'r.json'}"]
    lines = tool("tt-accuracy", tmp_path / "model.onnx", "--precision=bf16", *files).splitlines()
    assert [line.removeprefix("Not finite: ") for line in lines if line.startswith("Not finite")] == sightings
    assert json.loads((tmp_path / "r.json").read_text())["not_finite"] == sightings
