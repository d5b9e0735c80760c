"""Extents and places that a call computes from the values of its inputs."""

import re

import numpy as np
import onnx
import pytest
from harness import ToolError, ints, normal, tool
from ranges import Binary, declare

rng = np.random.default_rng(1)
WEIGHTS = {"k0": ints(0), "k1": ints(1), "k4": ints(4), "km2": ints(-2), "half": np.float32(0.5), "zero": np.int64(0)}
WEIGHTS |= {"one": np.int64(1)}


def compiled(folder, signature, body, *flags):
    words = set(re.findall(r"\w+", body))
    weights = {name: value for name, value in WEIGHTS.items() if name in words}
    return Binary(folder, declare(signature, body, weights, [name for name in "yzuv" if name in words]), *flags)


# Each is of x, which is [7, 6], and of the integers i.
COMPUTED = {
    "window": ("j = Add(i, k4) y = Slice(x, i, j) z = ReduceSum(y, k0)", [], [[1], [5], [-6], [-2], [9]]),
    "slice": (
        "a, b = Split<num_outputs=2>(i) y = Slice(x, a, b, k1) z = Slice(x, a, b, k0, km2)",
        [],
        [[1, 5], [-1, -(2**63)], [-100, 2**62], [3, 3]],
    ),
    "pad": ("y = Pad(x, i, half)", ["--bound=12"], [[1, 0, 2, 6], [-2, 3, 1, -1], [0, 0, 0, 0]]),
    "reflect": ('y = Pad<mode="reflect">(x, i)', ["--bound=16"], [[1, 0, 2, 5], [0, 0, 0, 0]]),
    "reshape": ("y = Reshape(x, i) z = ReduceMax(y, k0)", [], [[6, 7], [-1, 2], [0, -1], [1, 42]]),
    "expand": ("m = ReduceMax(x, k0) y = Expand(m, i)", ["--bound=5"], [[3, 1], [5, 6], [1, 1]]),
    "tile": ("y = Tile(x, i)", ["--bound=3"], [[2, 1], [1, 3], [0, 1]]),
    "range": ("a, b, c = Split<num_outputs=3>(i) y = Range(a, b, c)", ["--bound=Range*=9"], [[2, 9, 3], [5, -3, -1]]),
    "top-k": ("y, z = TopK(x, i)", [], [[1], [4], [6]]),
    "split": ("y, z = Split(x, i)", [], [[2, 5], [7, 0]]),
}


@pytest.mark.parametrize("name", COMPUTED)
def test_computed_shapes(name, tmp_path):
    body, flags, cases = COMPUTED[name]
    binary = compiled(tmp_path, f"float[7, 6] x, int64[{len(cases[0])}] i", body, *flags)
    binary.check(*({"x": rng.standard_normal((7, 6), np.float32), "i": ints(*case)} for case in cases))


def test_a_count_of_flags_bounds_itself(tmp_path):
    body = "p = Greater(x, half) c = Cast<to=7>(p) n = ReduceSum<keepdims=0>(c) y = Range(zero, n, one)"
    binary = compiled(tmp_path, "float[n] x", body, "--dim=n=1..50")
    assert "within [50]" in binary.signature()
    binary.check({"x": normal(rng, 9)}, {"x": np.ones(50, np.float32)})


def test_a_short_mask_is_counted_by_one_reduction(tmp_path):
    """With a kernel for each pair of flags, the code would not fit the device."""
    body = "p = Greater(x, half) q = Not(p) a = Compress(x, p) b = Compress(x, q) c = Unsqueeze(a, k1) d = Sub(c, b)"
    binary = compiled(tmp_path, "float[60] x", body + " y = Flatten<axis=0>(d)")
    binary.check({"x": normal(rng, 60)})


def test_an_extent_without_a_bound_names_its_flag(tmp_path):
    with pytest.raises(ToolError, match=re.escape("nothing bounds it; pass --bound 'Range:y=N'")):
        compiled(tmp_path, "int64 n", "y = Range(zero, n, one)")
    binary = compiled(tmp_path, "int64 n", "y = Range(zero, n, one)", "--bound=Range:y=10")
    binary.check({"n": np.array(10)}, {"n": np.array(-3)})
    with pytest.raises(ToolError, match="an extent of 11 exceeds the bound 10 of node 'Range:y'"):
        binary.call({"n": np.array(11)})


def test_a_shape_that_does_not_fit_fails_the_call(tmp_path):
    binary = compiled(tmp_path, "float[7, 6] x, int64[2] i", "y = Reshape(x, i)")
    for shape in ([5, 8], [-1, 5], [-1, -1], [-6, -7], [2**40, 1]):
        with pytest.raises(ToolError, match="node 'Reshape:y' needs"):
            binary.call({"x": normal(rng, 7, 6), "i": ints(*shape)})


def test_non_zero_and_compress(tmp_path):
    body = "p = Greater(x, half) y = NonZero(p) r = ReduceMax<keepdims=0>(p, k1) z = Compress<axis=0>(x, r)"
    binary = compiled(tmp_path, "float[n, m] x", body, "--dim=n=1..400", "--dim=m=1..3", "--schedules=1")
    binary.check(
        *({"x": x} for x in [normal(rng, 377, 2), np.zeros((2, 3), np.float32), np.ones((400, 3), np.float32)])
    )


@pytest.mark.parametrize("attributes", ["sorted=1", "sorted=0, axis=0", "sorted=1, axis=1"])
def test_unique(attributes, tmp_path):
    binary = compiled(tmp_path, "int64[n, 3] x", f"y, z, u, v = Unique<{attributes}>(x)", "--dim=n=1..20")
    binary.check({"x": rng.integers(-1, 1, (17, 3))}, {"x": rng.integers(0, 99, (2, 3))})


def test_non_max_suppression_without_a_limit(tmp_path):
    corners = rng.uniform(0, 9, (1, 600, 4)).astype(np.float32)
    inputs = {"b": corners, "s": rng.random((1, 1, 600), np.float32) * 0.51, "most": ints(2**63 - 1)}
    signature = "float[1, 600, 4] b, float[1, 1, 600] s, int64[1] most"
    compiled(tmp_path, signature, "y = NonMaxSuppression(b, s, most, half, half)").check(inputs)


def test_non_max_suppression(tmp_path):
    def boxes(count, most):
        corners = rng.uniform(0, 4, (2, count, 4)).astype(np.float32)
        return {"b": corners, "s": rng.random((2, 3, count), np.float32), "most": ints(most)}

    body = "y = NonMaxSuppression(b, s, most, half, half)"
    signature = "float[2, n, 4] b, float[2, 3, n] s, int64[1] most"
    binary = compiled(tmp_path, signature, body, "--dim=n=1..40", "--bound=NonMax*=5", "--schedules=1")
    binary.check(boxes(40, 5), boxes(6, 99), boxes(33, 2), boxes(1, 0))
    with pytest.raises(ToolError, match="step 5 exceeds the bound 5 of node"):
        binary.call(boxes(40, 99))


def test_a_detector_is_one_launch(tmp_path):
    """Two convolutions give a box and two scores for each cell, and the boxes that are kept are gathered."""
    cells = np.stack(np.meshgrid(np.arange(8), np.arange(8)), -1).reshape(1, 64, 2).astype(np.float32)
    weights = {"first": normal(rng, 8, 3, 3, 3, scale=0.3), "head": normal(rng, 6, 8, 3, 3, scale=0.2), "cells": cells}
    weights |= {"flat": ints(1, 6, 64), "parts": ints(2, 2, 2), "most": ints(10), "two": np.int64(2)}
    weights |= {"overlap": np.float32([0.3]), "least": np.float32([0.8])}
    body = """c = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(image, first) r = Relu(c)
        h = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(r, head) f = Reshape(h, flat) t = Transpose<perm=[0, 2, 1]>(f)
        shifts, logs, logits = Split<axis=2>(t, parts) centres = Add(cells, shifts) sizes = Softplus(logs)
        boxes = Concat<axis=2>(centres, sizes) s = Sigmoid(logits) scores = Transpose<perm=[0, 2, 1]>(s)
        kept = NonMaxSuppression<center_point_box=1>(boxes, scores, most, overlap, least)
        places = Gather<axis=1>(kept, two) y = Gather<axis=1>(boxes, places)"""
    binary = Binary(tmp_path, declare("float[1, 3, 32, 32] image", body, weights, ["y", "kept"]))
    binary.check(*({"image": normal(rng, 1, 3, 32, 32, scale=scale)} for scale in (1, 0.4, 0)))


def test_a_count_of_a_few_flags_is_one_reduction(tmp_path):
    onnx.save(declare("bool[40] x", "y = NonZero(x)"), tmp_path / "model.onnx")
    assert tool("tt-compile", tmp_path / "model.onnx", "--emit=tt").count("tt.slice") < 10


def test_a_signal_that_varies_is_thinned_and_transformed(tmp_path):
    weights = {"scales": np.float32([1, 1, 1 / 3]), "axis": ints(1), "step": np.int64(2), "length": np.int64(4)}
    body = """r = Resize<mode="linear">(x, "", scales) s = Squeeze(r, axis) y = STFT(s, step, "", length)"""
    binary = Binary(tmp_path, declare("float[1, 1, n] x", body, weights), "--dim=n=12..99", "--schedules=1")
    binary.check(*({"x": normal(rng, 1, 1, count)} for count in (12, 47, 99)))
