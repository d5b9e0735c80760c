"""Products of f32, which the matrix unit takes digit by digit unless the device finds that too coarse."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build, run, tool

ROWS, DEPTH, COLUMNS = 80, 500, 45
UNIT = 2.0**-24


def floats(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def multiply(body, inputs, target="n150"):
    """By digits, though the product is too small to gain by them."""
    with tempfile.TemporaryDirectory() as name:
        source, ir = Path(name) / "model.onnx", Path(name) / "model.mlir"
        onnx.save(build(body, inputs), source)
        tool("tt-compile", source, "--emit=tt", f"--target={target}", "-o", ir)
        text = tool("tt-opt", ir, "--tt-decompose", "--tt-multiply-digits=always")
    assert "tt.fallback" in text
    return run((text, 1), inputs, target=target, worker_rows=1).outputs[0]


def check_product(a, b, units, **options):
    """Each result must lie within so many units of 2^-24 of the sum of its terms' sizes."""
    y = multiply("y = MatMul(a, b)", {"a": a, "b": b}, **options)
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert (np.abs(y - a @ b) <= units * UNIT * (np.abs(a) @ np.abs(b))).all()


@pytest.mark.parametrize("target", ["n150", "n300"])
def test_lines_of_any_scale_are_better_than_the_vector_unit_makes_them(rng, target):
    a = floats(rng, 2 * ROWS, DEPTH) * np.exp2(rng.uniform(-50, 50, (2 * ROWS, 1))).astype(np.float32)
    b = floats(rng, DEPTH, COLUMNS) * np.exp2(rng.uniform(-40, 40, COLUMNS)).astype(np.float32)
    a[3], b[:, 40] = 0, 0
    # Summing in order errs by over 2 units somewhere.
    check_product(a, b, 0.75, target=target)


def test_a_large_layer_takes_digits_by_itself(rng):
    a, b = floats(rng, 384, 400), floats(rng, 400, 384)
    result = run(build("y = MatMul(a, b)", {"a": a}, {"b": b}), {"a": a}, worker_rows=1)
    assert result.report["least_matrix_cycles"] > 0
    a, b = a.astype(np.float64), b.astype(np.float64)
    assert (np.abs(result.outputs[0] - a @ b) <= UNIT * (np.abs(a) @ np.abs(b))).all()


def test_sums_that_cancel(rng):
    a, b = floats(rng, ROWS, DEPTH // 2), floats(rng, DEPTH // 2, COLUMNS)
    check_product(np.hstack([a, a]), np.vstack([b, -np.nextafter(b, 0)]), 0.1)


@pytest.mark.parametrize("depth", [2048, 2049])
def test_the_largest_digits_stay_exact(rng, depth):
    a = rng.integers(60, 63, (32, depth)).astype(np.float32) * rng.choice([-1, 1], (32, 1)).astype(np.float32)
    b = rng.integers(29, 32, (depth, 32)).astype(np.float32)
    y = multiply("y = MatMul(a, b)", {"a": a, "b": b})
    np.testing.assert_array_equal(y, a.astype(np.int64) @ b.astype(np.int64))


def test_a_wide_range(rng):
    check_product(*(rng.lognormal(0, 4, shape).astype(np.float32) for shape in [(ROWS, DEPTH), (DEPTH, COLUMNS)]), 64)


def test_one_result_of_only_small_terms(rng):
    a, b = floats(rng, ROWS, DEPTH), floats(rng, DEPTH, COLUMNS)
    a[-1, 1:] *= 1e-9
    b[0, -1] = 0
    # In the row's other results, each of the sums in f32 may lose a unit. Digits would lose thousands in that one.
    check_product(a, b, 64)


def test_lines_beyond_the_range_of_scales(rng):
    a, b = floats(rng, ROWS, DEPTH), floats(rng, DEPTH, COLUMNS)
    check_product(a * np.float32(2**100), b * np.float32(2**-100), 8)


def test_denormals_count_as_zero(rng):
    a, b = floats(rng, ROWS, DEPTH), floats(rng, DEPTH, COLUMNS) * np.float32(2**50)
    a[5] = 1e-40
    y = multiply("y = MatMul(a, b)", {"a": a, "b": b})
    assert not y[5].any() and y[6].all()


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_values_that_are_not_finite(rng, value):
    a, b = floats(rng, ROWS, DEPTH), floats(rng, DEPTH, COLUMNS)
    a[77, 499], b[:, 9] = value, 0
    y = multiply("y = MatMul(a, b)", {"a": a, "b": b})
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(y, a.astype(np.float64) @ b, rtol=0, atol=1e-4)


def test_a_padded_convolution_with_a_bias(rng):
    x, w, bias = floats(rng, 2, 64, 5, 6), floats(rng, 40, 64, 3, 3), floats(rng, 40)
    x[1] *= 1000
    y = multiply("t = Conv<pads=[1, 1, 1, 1]>(x, w, b) y = Relu(t)", {"x": x, "w": w, "b": bias})
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    sums, sizes = (np.einsum("nchwij,fcij->nfhw", f(windows), f(w), optimize=True) for f in (np.positive, np.abs))
    assert (np.abs(y - np.maximum(sums + bias[:, None, None], 0)) <= 0.75 * UNIT * sizes).all()
