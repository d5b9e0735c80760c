"""The matrix unit turns a sum that cancels to minus one unit in the last place into about -16. The harness demands
that the simulator counts none; these inputs are made to cancel so."""

import numpy as np
import pytest
from harness import build, normal, run


def cancelling(rng, rows, depth):
    """Each row has two terms that cancel, and a third that is 2^21 to 2^25 times smaller, anywhere along it."""
    left = np.zeros((rows, depth), np.float32)
    for row in left:
        first = rng.integers(depth)
        near = (first + rng.choice(np.arange(1, 25), 2, replace=False)) % depth
        far = rng.choice(np.delete(np.arange(depth), first), 2, replace=False)
        size = 2.0 ** rng.choice([rng.integers(-20, 20), -55, 58], p=[0.8, 0.1, 0.1])
        row[[first, *(near if rng.random() < 0.7 else far)]] = size, -size, -size * 2.0 ** -rng.integers(21, 26)
    return left


def powers(rng, *shape):
    return (2.0 ** rng.integers(-1, 2, shape)).astype(np.float32)


def assert_close(got, left, right, added=0.0):
    """Within bf16's rounding of the result, and the error that docs/numerics.md allows the sum."""
    exact = left.astype(np.float64) @ right + added
    norms = np.linalg.norm(left.astype(np.float64), axis=-1)[..., None] * np.linalg.norm(right, axis=-2)[..., None, :]
    np.testing.assert_array_less(np.abs(got - exact), 2.0**-8 * np.abs(exact) + 2.0**-18 * norms + 1e-37)


@pytest.mark.parametrize("precision", ["bf16", "bfp8", "bfp4"])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(200, 64, 70), (97, 45, 33), (33, 4500, 40), (700, 19, 300)])
def test_sums_that_cancel_against_weights(rng, precision, rows, depth, columns):
    inputs, right = {"x": cancelling(rng, rows, depth)}, np.repeat(powers(rng, 1, columns), depth, axis=0)
    [y] = run(build("y = MatMul(x, w)", inputs, {"w": right}), inputs, precision).outputs
    assert_close(y, inputs["x"], right)


@pytest.mark.parametrize("fidelity", ["lofi", "hifi2", "hifi3", "hifi4"])
@pytest.mark.parametrize("precision", ["bf16", "bfp8", "bfp4"])
def test_sums_that_cancel_in_each_fidelity(rng, precision, fidelity):
    inputs = {
        "x": cancelling(rng, 130, 70),
        "k": cancelling(rng, 40, 70).T.copy(),
        "q": powers(rng, 33, 1).repeat(70, 1),
    }
    right = np.repeat(powers(rng, 1, 50), 70, axis=0)
    model = build("y = MatMul(x, w)  z = MatMul(q, k)", inputs, {"w": right}, outputs=("y", "z"))
    y, z = run(model, inputs, precision, flags=[f"--fidelity={fidelity}"]).outputs
    assert_close(y, inputs["x"], right)
    assert_close(z, inputs["q"], inputs["k"])


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "depth", "columns"), [(70, 64, 200), (33, 83, 45), (40, 4256, 33)])
def test_sums_that_cancel_in_the_right_operand(rng, transposed, rows, depth, columns):
    right = np.stack([cancelling(rng, columns, depth).T for _ in range(3)])
    inputs = {
        "x": np.repeat(powers(rng, 3, rows, 1), depth, axis=2),
        "k": right.swapaxes(1, 2) if transposed else right,
    }
    body = f"t = Transpose<perm={[0, 2, 1] if transposed else [0, 1, 2]}>(k)  y = MatMul(x, t)"
    [y] = run(build(body, inputs), inputs, "bf16").outputs
    assert_close(y, inputs["x"], right)


@pytest.mark.parametrize("tail", ["y = Add(p, b)", "y = Add(p, r)", "s = Add(p, b)  y = Add(s, r)"])
def test_addends_that_cancel_the_sum_or_each_other(rng, tail):
    rows, columns = 96, 64
    left = np.zeros((rows, 32), np.float32)
    left[:, 0], left[:, 8] = np.arange(rows) % 2, -(2.0 ** -(np.arange(rows) // 2 % 8 + 19.0))
    bias = -(2.0 ** (np.arange(columns) % 4 * 6.0 - 6)).astype(np.float32)
    residual = np.where(np.arange(rows)[:, None] % 2, -1, -bias).astype(np.float32)
    inputs, weights = {"x": left, "r": residual}, {"w": np.ones((32, columns), np.float32), "b": bias}
    [y] = run(build(f"p = MatMul(x, w)  {tail}", inputs, weights), inputs, "bf16").outputs
    added = (bias if "b)" in tail else 0) + (residual if "r)" in tail else 0)
    exact = left.astype(np.float64) @ weights["w"] + added
    np.testing.assert_array_less(np.abs(y - exact), 2.0**-8 * np.abs(exact) + 2.0**-10 * (np.abs(bias) + 1))


@pytest.mark.parametrize(("channels", "groups", "stride"), [(32, 1, 1), (40, 1, 2), (48, 48, 1), (3, 1, 1)])
def test_windows_that_cancel(rng, channels, groups, stride):
    shape = (2, channels, 19, 23)
    image = rng.choice([1, -1, -(2.0**-23), -(2.0**-22), 0], shape, p=[0.03, 0.03, 0.02, 0.02, 0.9]).astype(np.float32)
    inputs, weights = {"x": image}, {"w": np.ones((48, channels // groups, 3, 3), np.float32)}
    body = f"y = Conv<group={groups}, strides=[{stride},{stride}], pads=[1,1,1,1]>(x, w)"
    [y] = run(build(body, inputs, weights), inputs, "bf16").outputs
    padded = np.pad(image.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    sums = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(2, 3)).sum(axis=(4, 5))[
        ..., ::stride, ::stride
    ]
    np.testing.assert_allclose(
        y, np.broadcast_to(sums if groups > 1 else sums.sum(1, keepdims=True), y.shape), atol=1e-3
    )


@pytest.mark.parametrize("is_weights", [False, True])
def test_every_row_and_column_keeps_its_own_precision(rng, is_weights):
    """Also beyond the range in which there are offsets."""
    left = normal(rng, 150, 100) * (2.0 ** np.linspace(-75, 75, 150).round()[:, None]).astype(np.float32)
    right = normal(rng, 100, 81) * (2.0 ** np.linspace(-40, 40, 81).round()).astype(np.float32)
    inputs = {"x": left} if is_weights else {"x": left, "w": right}
    [y] = run(build("y = MatMul(x, w)", inputs, {"w": right} if is_weights else {}), inputs, "bf16").outputs
    exact, sizes = left.astype(np.float64) @ right, np.abs(left.astype(np.float64)) @ np.abs(right)
    np.testing.assert_array_less(np.abs(y - exact), 2.0**-8 * np.abs(exact) + 2.0**-10 * sizes)


@pytest.mark.parametrize("is_weights", [False, True])
@pytest.mark.parametrize("depth", [1000, 4096, 30011])
def test_long_sums_neither_drift_nor_lose_accuracy(rng, is_weights, depth):
    left, right = normal(rng, 64, depth), normal(rng, depth, 96)
    inputs = {"x": left} if is_weights else {"x": left, "w": right}
    [y] = run(build("y = MatMul(x, w)", inputs, {"w": right} if is_weights else {}), inputs, "bf16").outputs
    exact = left.astype(np.float64) @ right
    assert np.linalg.norm(y - exact) / np.linalg.norm(exact) < 2.5e-3
    assert abs(np.vdot(y, exact) / np.vdot(exact, exact) - 1) < 3e-4
    assert abs(np.mean(y - exact)) / exact.std() < 1e-3
