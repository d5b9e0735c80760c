"""The shortcuts that the vector unit takes for bf16 searches and for narrow integers."""

import numpy as np
import pytest
from harness import build, check, ints, normal, run


def awkward_rows(width):
    """Ties of either sign, zeros of both signs, and infinities."""
    rng = np.random.default_rng(0)
    x = normal(rng, 9, width).round()
    x[1], x[2] = -1 - np.abs(x[1]), 1 + np.abs(x[2])
    x[3] = np.where(rng.random(width) < 0.5, -0.0, 0.0)
    x[4], x[5] = -np.inf, np.inf
    x[6, rng.integers(0, width, 6)] = [np.inf, -np.inf] * 3
    x[7, -1], x[8, -1] = 64, -64
    return x


@pytest.mark.parametrize("operator", ["ArgMax", "ArgMin"])
@pytest.mark.parametrize(("axis", "width", "last"), [(1, 1, 0), (1, 77, 1), (0, 77, 0), (1, 65536, 0), (1, 65537, 1)])
def test_search(operator, axis, width, last):
    x = awkward_rows(width)
    inputs = {"x": x if axis else np.ascontiguousarray(x.T)}
    check(f"y = {operator}<axis={axis}, select_last_index={last}>(x)", inputs, precision="bf16")


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k(largest):
    body = f"y, i = TopK<largest={largest}>(x, k)"
    check(body, {"x": awkward_rows(300)}, {"k": ints(7)}, precision="bf16", exact=True, outputs="yi")


def test_a_nan_never_becomes_finite_in_bf16():
    inputs = {"x": np.full((2, 40), np.nan, np.float32)}
    assert np.isnan(run(build("y = Identity(x)", inputs), inputs, "bf16").outputs[0]).all()
    assert not np.isfinite(run(build("y = Add(x, x)", inputs), inputs, "bf16").outputs[0]).any()


def test_bytes_multiply_faster_than_words():
    rng = np.random.default_rng(0)
    x, w = rng.integers(0, 256, (40, 250), np.uint8), rng.integers(0, 256, (250, 33), np.uint8)
    x[0], w[:, 0] = 0, 255
    narrow = check("y = MatMulInteger(x, w, zero)", {"x": x, "zero": np.array(255, np.uint8)}, {"w": w})
    wide = check("y = MatMul(x, w)", {"x": x.astype(np.int32) << 12}, {"w": w.astype(np.int32)})
    assert 4 * narrow.report["cycles"] < wide.report["cycles"]
