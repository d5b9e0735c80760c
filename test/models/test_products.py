"""How matrix products are fed. Small whole numbers make every result exact."""

import re

import numpy as np
import onnx
import pytest
from harness import build, check, ints, normal, reference, run, tool


def signs(rng, *shape, density=0.1):
    return (rng.choice([-1, 1], shape) * (rng.random(shape) < density)).astype(np.float32)


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 96, 4700), (5, 64, 6144), (280, 100, 1530), (570, 64, 2790), (290, 70, 250)]
)
def test_every_strip_is_computed_wherever_a_worker_starts(rng, rows, depth, columns):
    inputs = {"a": signs(rng, rows, depth), "b": signs(rng, depth, columns), "c": signs(rng, rows, columns)}
    check("p = MatMul(a, b)  y = Add(p, c)", inputs, precision="bf16", exact=True)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize(("batches", "tokens"), [(16, 197), (23, 70), (100, 33)])
def test_batches_share_a_panel_of_weights(rng, precision, batches, tokens):
    inputs = {"x": signs(rng, batches, tokens, 96), "q": signs(rng, batches, 8, 256, density=0.05)}
    body = "n = Neg(x)  k = MatMul(n, w)  t = Transpose<perm=[0,2,1]>(k)  y = MatMul(q, t)"
    check(body, inputs, {"w": signs(rng, 96, 256)}, precision=precision, exact=True)


def test_a_bias_of_zeros_leaves_the_residual_to_the_matrix_unit(rng, kernels):
    inputs = {"x": signs(rng, 70, 96), "r": signs(rng, 70, 64)}
    weights = {"w": signs(rng, 96, 64), "b": np.zeros(64, np.float32)}
    assert "tensix.map" not in kernels("p = MatMul(x, w)  s = Add(p, b)  y = Add(s, r)", inputs, weights, exact=True)


def test_all_workers_store_a_view_that_few_would_piece_together(rng, kernels):
    body = "s = Reshape(x, split)  t = Transpose<perm=[0,2,4,1,3,5]>(s)  p = Reshape(t, patches)  y = MatMul(p, w)"
    weights = {"split": ints(8, 3, 14, 16, 14, 16), "patches": ints(-1, 768), "w": signs(rng, 768, 768)}
    text = kernels(body, {"x": signs(rng, 8, 3, 224, 224)}, weights, exact=True)
    assert "lanewise domain [1568, 768]" in text


@pytest.mark.parametrize(
    ("batches", "groups", "members", "rows"), [(1, 2, 4, 1), (3, 4, 8, 1), (5, 1, 7, 1), (2, 3, 2, 5)]
)
def test_heads_that_share_keys_are_rows_of_one_product(rng, kernels, batches, groups, members, rows):
    inputs = {"q": signs(rng, batches, groups * members, rows, 64), "k": signs(rng, batches, groups, 1, 300, 64)}
    weights = {"wide": ints(batches, groups, members, 300, 64), "heads": ints(batches, -1, 300, 64)}
    body = "e = Expand(k, wide)  r = Reshape(e, heads)  t = Transpose<perm=[0,1,3,2]>(r)  y = MatMul(q, t)"
    assert re.search(rf"contract domain \[.*\b{members * rows}, ", kernels(body, inputs, weights, exact=True))


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("heads", [3, 12, 35])
def test_heads_that_share_indices_are_gathered_by_rows(rng, kernels, precision, heads):
    inputs = {"x": np.round(normal(rng, heads, 70, 100, scale=9)), "at": rng.integers(-100, 100, (1, 70, 90))}
    body = "n = Neg(x)  all = Expand(at, shape)  y = GatherElements<axis=2>(n, all)"
    text = kernels(body, inputs, {"shape": ints(heads, 70, 90)}, precision, exact=True)
    assert not re.search(r"tensix.fetch .*(bf16|f32)", text)


TAILS = ["y = Add(b, z)", "t = Abs(b)  y = Neg(t)", "y = Mul(p, z)", "y = Relu(b)"]


@pytest.mark.parametrize("seed", range(16))
def test_any_blocking_gives_the_same_result(tmp_path, seed):
    """Puts a drawn blocking in place of the planner's."""
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.integers(200, 700), rng.choice([rng.integers(2, 200), 577, 600]), rng.integers(100, 400)
    inputs = {"x": signs(rng, rows, depth), "z": signs(rng, rows, columns, density=0.9)}
    weights = {"c": signs(rng, columns, density=0.9)}
    (weights if seed % 8 < 4 else inputs)["w"] = signs(rng, depth, columns)
    model = build(f"p = MatMul(x, w)  b = Add(p, c)  {TAILS[seed % 4]}", inputs, weights)
    onnx.save(model, tmp_path / "model.onnx")
    ir = tmp_path / "model.mlir"
    ir.write_text(tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=primitives"))
    dealt = tool("tt-opt", ir, "--tt-legalize-layout", "--tt-add-norms", "--tt-shard")

    height, width = [(1, 1), (1, 4), (2, 2), (3, 1), (2, 1), (1, 3), (5, 1)][rng.integers(7)]
    steps = -(-depth // 32)
    page = rng.choice([1, rng.integers(1, min(steps, 5) + 1)])
    keeps = -(-steps // page) <= 8 and rng.random() < 0.6
    strips, streams = (rng.integers(1, 3), "false") if keeps else (1, "true")
    blocking = f"blocking<width = {width}, strips = {strips}, depth = {page}, streams = {streams}, height = {height}>"
    ir.write_text(re.sub(r"blocking<.*?>", blocking, dealt).replace('stage = "primitives"', 'stage = "planned"'))
    planned = tool("tt-opt", ir, "--tt-plan-memory")
    assert f"depth = {page}" in planned
    [y] = run((planned, 1), inputs, "bf16").outputs
    np.testing.assert_array_equal(y, reference(model, inputs)[0])
