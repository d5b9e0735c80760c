"""Graphs whose paths double with each node, and intermediate tensors that outgrow the device."""

import numpy as np
import onnx
import pytest
from harness import build, check, compare, ints, normal, reference, run, tool

DOUBLING = {
    "gather": "{y} = Gather({x}, {x})",
    "elements": "{y} = GatherElements({x}, {x})",
    "sliced index": "{y}r = Slice({x}, last, before, zero, last) {y} = Gather({x}, {y}r)",
    "padded source": "{y}p = Pad({x}, pads) {y} = Gather({y}p, {x})",
}


@pytest.mark.parametrize("case", DOUBLING)
def test_a_tensor_that_each_gather_reads_twice(rng, case):
    names = ["x", *(f"t{number}" for number in range(39)), "y"]
    body = " ".join(DOUBLING[case].format(x=x, y=y) for x, y in zip(names, names[1:], strict=False))
    weights = {"last": ints(-1), "before": ints(-99), "zero": ints(0), "pads": ints(0, 1)}
    check(body, {"x": rng.permutation(64).astype(np.int32 if case == "elements" else np.int64)}, weights)


ATTENTION = "t = Transpose<perm = [0, 2, 1]>(k) s = MatMul(q, t) m = Add(s, mask) p = Softmax(m) y = MatMul(p, v)"


@pytest.mark.parametrize(("heads", "precision"), [(5, "f32"), (1, "bf16")], ids=["by heads", "by queries"])
def test_slabs_give_the_values_of_the_whole(rng, tmp_path, heads, precision):
    inputs = {name: normal(rng, heads, 150, 8) for name in "qkv"} | {"mask": normal(rng, 150, 150)}
    model = build(ATTENTION, inputs)
    onnx.save(model, tmp_path / "model.onnx")
    options = [f"--precision={precision}", "--emit=primitives", "-o", tmp_path / "whole.mlir"]
    tool("tt-compile", tmp_path / "model.onnx", *options)
    cut = tool("tt-opt", tmp_path / "whole.mlir", f"--tt-cut-slabs=dram-bytes={heads * 150 * 150 * 4}")
    assert f"-> tensor<{heads}x150x150xf32>" not in "".join(line for line in cut.splitlines() if "tt.view" not in line)
    [got], [expected] = run((cut, 1), inputs, precision).outputs, reference(model, inputs)
    compare(got, expected, {"f32": 1e-5, "bf16": 3e-2}[precision])


@pytest.mark.parametrize(("heads", "tokens", "precision"), [(32, 16384, "bf16"), (1, 65536, "f32")])
def test_attention_whose_scores_outgrow_dram_compiles(tmp_path, heads, tokens, precision):
    inputs = {name: np.empty((heads, tokens, 64), np.float32) for name in "qkv"} | {
        "mask": np.empty(tokens, np.float32)
    }
    onnx.save(build(ATTENTION, inputs), tmp_path / "model.onnx")
    plan = tool("tt-compile", tmp_path / "model.onnx", f"--precision={precision}", "--emit=tensix")
    assert "@contract" in plan


def test_many_tensors_wait_long_for_their_readers(rng):
    # As a U-Net's skips do. A core's stack could not hold all their addresses.
    depth = 200
    down = [f"t{level + 1} = MatMul(t{level}, turn)" for level in range(depth)]
    up = [f"m{level} = MatMul(u{level + 1}, turn)  u{level} = Add(m{level}, t{level})" for level in range(depth)]
    body = " ".join(["t0 = Abs(x)", *down, f"u{depth} = Neg(t{depth})", *reversed(up), "y = Neg(u0)"])
    turn = np.eye(32, dtype=np.float32)[rng.permutation(32)]
    check(body, {"x": rng.integers(0, 2, (32, 32)).astype(np.float32)}, {"turn": turn}, precision="bf16", exact=True)
