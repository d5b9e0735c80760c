"""Products of whole numbers, which the matrix unit takes digit by digit."""

import numpy as np
import pytest
from harness import build, run

# Each digit of this word is -32.
EXTREME = np.int32(np.uint32(-sum(32 << 6 * place for place in range(6)) % 2**32).view(np.int32))


def words(rng, *shape):
    return rng.integers(-(2**31), 2**31, shape, np.int32)


def on_matrix_unit(body, inputs, weights=None, **options):
    result = run(build(body, inputs, weights), inputs, **options)
    assert result.report["least_matrix_cycles"] > 0
    return result.outputs[0]


@pytest.mark.parametrize("target", ["n150", "n300"])
@pytest.mark.parametrize("are_weights", [False, True])
def test_words_wrap(rng, are_weights, target):
    a, b = words(rng, 2, 170, 145), words(rng, 145, 133)
    given = ({"a": a}, {"b": b}) if are_weights else ({"a": a, "b": b},)
    np.testing.assert_array_equal(on_matrix_unit("y = MatMul(a, b)", *given, target=target), a @ b)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_digits_stay_exact_in_a_long_sum(rng, sign):
    a, b = np.full((64, 4096), EXTREME), np.full((4096, 64), sign * EXTREME)
    a.flat[::97] += 1
    b.flat[::89] = words(rng, len(b.flat[::89]))
    np.testing.assert_array_equal(on_matrix_unit("y = MatMul(a, b)", {"a": a, "b": b}), a @ b)


@pytest.mark.parametrize("tail", ["y = Identity(t)", "y = Cast<to=1>(t)"])
def test_bytes_less_their_zero_points(rng, tail):
    a, b = rng.integers(0, 256, (200, 777), np.uint8), rng.integers(0, 256, (777, 300), np.uint8)
    a[0], b[:, 0] = 0, 255
    inputs = {"a": a, "zero": np.array(255, np.uint8)}
    y = on_matrix_unit(f"t = MatMulInteger(a, b, zero)  {tail}", inputs, {"b": b})
    np.testing.assert_array_equal(y, ((a.astype(np.int32) - 255) @ b).astype(y.dtype))


def test_a_padded_convolution_of_bytes(rng):
    x, w = rng.integers(0, 256, (1, 40, 29, 27), np.uint8), rng.integers(0, 256, (65, 40, 3, 3), np.uint8)
    y = on_matrix_unit("y = ConvInteger<pads=[1, 1, 1, 1]>(x, w, zero)", {"x": x}, {"w": w, "zero": np.uint8(7)})
    padded = np.pad(x[0].astype(np.int32) - 7, [(0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    np.testing.assert_array_equal(y[0], np.einsum("chwij,fcij->fhw", windows, w.astype(np.int32)))


def test_floats_that_may_have_fractions_stay_on_the_vector_unit(rng):
    inputs = {"a": rng.integers(-9, 9, (200, 300)).astype(np.float32)}
    weights = {"b": rng.integers(-9, 9, (300, 200)).astype(np.float32)}
    assert run(build("y = MatMul(a, b)", inputs, weights), inputs).report["least_matrix_cycles"] == 0
