"""Each method of a top-k, on lines that are full of ties."""

import numpy as np
import onnx
import pytest
from harness import build, check, ints, normal, run, tool


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize(("shape", "count", "largest"), [((1, 20001), 40, 1), ((2, 3, 1500), 70, 0)])
def test_top_k_ranks_only_the_best_groups(rng, shape, count, largest, precision):
    x = np.round(normal(rng, *shape, scale=3))
    x[..., -1] = 50 if largest else -50
    body = f"y, i = TopK<largest={largest}>(x, k)"
    result = check(body, {"x": x}, {"k": ints(count)}, precision=precision, exact=True, outputs=("y", "i"))
    # Ranking all 20,001 would take 390,000 steps of a tile.
    assert result.report["least_vector_cycles"] < 20_000


@pytest.mark.parametrize(
    ("shape", "axis", "count", "largest"),
    [
        ((32, 16384), 1, 32, 1),
        ((1, 5003), 1, 50, 1),
        ((3, 37, 300), 2, 3, 0),
        ((2, 1001, 45), 1, 97, 0),
        ((2500, 257), 1, 8, 1),
        ((2, 20000), 1, 9, 1),
        ((17, 700), 1, 200, 1),
        ((1000, 60), 1, 8, 1),
        ((9000, 5), 1, 5, 0),
    ],
)
def test_top_k_sorts_within_tiles(rng, tmp_path, shape, axis, count, largest):
    x = np.round(normal(rng, *shape, scale=9))
    x.flat[[0, 7, -1]] = [np.inf, -np.inf, 200 if largest else -200]
    body, weights = f"y, i = TopK<axis={axis}, largest={largest}>(x, k)", {"k": ints(count)}
    check(body, {"x": x}, weights, precision="bf16", exact=True, outputs=("y", "i"))
    onnx.save(build(body, {"x": x}, weights, ("y", "i")), tmp_path / "model.onnx")
    text = tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=tensix")
    assert "tensix.top_k" in text
    assert "tensix.check_index" not in text


def check_by_stable_sort(x, count, largest, precision):
    model = build(f"y, i = TopK<largest={largest}>(x, k)", {"x": x}, {"k": ints(count)}, ("y", "i"))
    values, indices = run(model, {"x": x}, precision).outputs
    reversed_order = -x if x.dtype.kind == "f" else ~x
    expected = np.argsort(reversed_order if largest else x, kind="stable")[..., :count]
    np.testing.assert_array_equal(indices, expected)
    np.testing.assert_array_equal(values, np.take_along_axis(x, expected, -1))


@pytest.mark.parametrize(("shape", "count", "largest"), [((2, 65536), 9, 1), ((1, 128259), 50, 1), ((3, 65537), 33, 0)])
def test_lines_at_and_beyond_the_length_of_keys(rng, shape, count, largest):
    x = np.round(normal(rng, *shape, scale=2))
    x[..., -1] = 50 if largest else -50
    check_by_stable_sort(x, count, largest, "bf16")


@pytest.mark.parametrize("largest", [0, 1])
def test_floats_that_differ_in_their_last_bits(rng, largest):
    x = (1 + rng.integers(0, 400, (32, 1000)) * 2.0**-23).astype(np.float32)
    x[1], x[2, ::2], x[2, 1::2] = -x[1], 0.0, -0.0
    x[3, [5, 900]] = [np.inf, -np.inf]
    check_by_stable_sort(x, 40, largest, "f32")


@pytest.mark.parametrize("largest", [0, 1])
@pytest.mark.parametrize("kind", [np.int32, np.uint32, np.uint8])
def test_integers_of_every_size(rng, kind, largest):
    limits = np.iinfo(kind)
    x = rng.choice(rng.integers(limits.min, limits.max, 60, kind), (20, 777))
    x[0], x[1] = limits.min, limits.max
    x[2, [3, 776]] = [limits.min, limits.max]
    check_by_stable_sort(x, 20, largest, "f32")


def test_a_line_of_one_repeated_value(rng):
    weights = {"shape": ints(40, 3000), "k": ints(40)}
    body = "e = Expand(x, shape)  y, i = TopK(e, k)"
    check(body, {"x": normal(rng, 40, 1)}, weights, precision="bf16", exact=True, outputs=("y", "i"))


def test_the_winners_of_a_single_line_can_be_broadcast(rng):
    body = "v, i = TopK(x, k)  c = Transpose(v)  y = Max(m, c)"
    check(body, {"x": normal(rng, 1, 9000), "m": normal(rng, 40, 70)}, {"k": ints(40)}, precision="bf16", exact=True)


def test_the_top_k_of_computed_constants_is_folded(rng, kernels):
    weights = {"w": normal(rng, 3, 2000), "k": ints(40)}
    body = "n = Neg(w)  v, i = TopK(n, k)  y = Add(x, v)"
    assert "reduce" not in kernels(body, {"x": normal(rng, 3, 40)}, weights, "f32")
