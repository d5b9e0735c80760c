"""Random operators, by their distributions and by what makes them draw anew."""

import math
import subprocess

import harness
import numpy as np
import onnx
from checking import build
from ranges import Binary, declare


def draw(body, inputs=None, weights=None, outputs="y", seed=None):
    inputs = inputs or {"x": np.zeros(1, np.float32)}
    model = build(body, inputs, weights, outputs=outputs)
    if seed is None:
        return harness.run(model, inputs).outputs
    return harness.run(model, inputs | {"seed": np.int32(seed)}, flags=["--seed-input=seed"]).outputs


def assert_uniform(shares):
    """By Kolmogorov's test at a level of 0.1%, and by the correlation of neighbours along each axis."""
    assert np.abs(np.sort(shares, None) - np.linspace(0, 1, shares.size)).max() < 1.95 / shares.size**0.5
    for axis in range(shares.ndim):
        assert abs(np.corrcoef(shares.ravel(), np.roll(shares, 1, axis).ravel())[0, 1]) < 4 / shares.size**0.5


def test_distributions():
    chances, logits = np.float32([[0], [0.2], [1]]).repeat(4000, 1), np.log(np.float32([[1, 2, 5], [6, 1e-30, 2]]))
    body = """u = RandomUniform<shape=[7, 33, 50], low=-2.0, high=6.0>()
        n = RandomNormalLike<mean=3.0, scale=2.0>(chances)
        b = Bernoulli<dtype=9>(chances) m = Multinomial<sample_size=4000>(logits)
        d, mask = Dropout(chances, ratio, on)"""
    inputs = {"chances": chances, "logits": logits, "on": np.array(True)}
    u, n, b, m, d, mask = draw(body, inputs, {"ratio": np.float32(0.75)}, "u n b m d mask", seed=5)
    assert_uniform((u + 2) / 8)
    assert_uniform((1 + np.vectorize(math.erf)((n - 3) / 8**0.5)) / 2)
    assert not b[0].any() and b[2].all() and abs(b[1].mean() - 0.2) < 0.025
    np.testing.assert_allclose([np.bincount(row) / 500 for row in m], np.exp(logits), atol=0.25)
    np.testing.assert_allclose(d, chances * mask * 4, rtol=1e-6)
    assert abs(mask.mean() - 0.25) < 0.02


def test_seeds():
    body = "a = RandomUniform<shape=[99], seed=1.0>() b = RandomUniform<shape=[99], seed=1.0>()"
    body += " c = RandomUniform<shape=[99], seed=2.0>() d = RandomUniform<shape=[99]>() e = RandomUniform<shape=[99]>()"
    first, second = (draw(body, outputs="a b c d e", seed=seed) for seed in (0, 1))
    np.testing.assert_array_equal(first[0], first[1])
    assert len(np.unique(first[1:] + second[1:])) == 8 * 99


def test_a_node_without_any_seed_is_warned_of(tmp_path):
    onnx.save(declare("float[3] x", "y = RandomNormalLike(x)"), tmp_path / "model.onnx")
    done = subprocess.run(["tt-compile", tmp_path / "model.onnx", "--emit=tt"], capture_output=True, text=True)
    assert done.returncode == 0 and "draws the same numbers in every call" in done.stderr


def test_each_step_of_a_loop_draws_anew():
    body = """y = Loop(count, "") <body = step (int64 i, bool go) => (bool on, float[50] row) {
        on = Identity(go) row = RandomUniform<shape=[50], seed=3.0>() }>"""
    for count in (4, 160):
        (y,) = draw(body, weights={"count": np.int64(count)})
        assert len(np.unique(y, axis=0)) == count
    assert_uniform(y)


def test_an_element_is_the_same_whatever_the_extents(tmp_path):
    binary = Binary(
        tmp_path, declare("float[n, 5] x", "y = RandomUniformLike<seed=1.0>(x)"), "--dim=n=1..99", "--schedules=2"
    )
    (few,), (many,) = binary.call(*({"x": np.zeros((rows, 5), np.float32)} for rows in (3, 90)))
    np.testing.assert_array_equal(few, many[:3])


def test_a_narrow_uniform_stays_below_its_end():
    (y,) = draw("u = RandomUniform<shape=[20000], dtype=10, seed=1.0>() y = Cast<to=1>(u)")
    assert y.max() == 1 - 2**-11
