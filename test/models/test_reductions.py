"""Reductions and norms whose plain form would leave the tiles nearly empty, or cut them apart."""

import re

import numpy as np
import pytest
from harness import build, check, compare, ints, normal, plan_of, reference, run, tool

PRECISIONS = ["f32", "bf16"]


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    ("shape", "groups"),
    [((1, 320, 16, 16), 32), ((2, 48, 13, 19), 1), ((3, 30, 77), 6), ((2, 24, 7, 7), 24), ((2, 64, 3), 4)],
)
def test_a_group_norm_as_pytorch_exports_it(rng, kernels, shape, groups, precision):
    channels, ones = shape[1], [1] * (len(shape) - 2)
    weights = {
        "w": normal(rng, channels, channels, *ones, scale=channels**-0.5),
        "b": normal(rng, channels),
        "rows": ints(shape[0], groups, -1),
        "image": ints(*shape),
        "one": normal(rng, groups) if groups == 6 else np.ones(groups, np.float32),
        "zero": np.zeros(groups, np.float32),
        "scale": normal(rng, channels, *ones),
    }
    body = """c = Conv(x, w, b)  r = Reshape(c, rows)  n = InstanceNormalization(r, one, zero)  i = Reshape(n, image)
        s = Mul(i, scale)  y = Conv(s, w)"""
    text = kernels(body, {"x": normal(rng, *shape)}, weights, precision)
    length = np.prod(shape[1:]) // groups
    assert length < 100 or groups == channels or not re.search(rf"domain \[[\d, ]*\b{length}\]", text)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_layer_norm_over_merged_axes_keeps_its_weights_in_order(rng, precision):
    weights = {"rows": ints(6, 4 * 35), "scale": normal(rng, 4 * 35), "bias": normal(rng, 4 * 35)}
    body = "t = Abs(x)  r = Reshape(t, rows)  y = LayerNormalization(r, scale, bias)"
    check(body, {"x": normal(rng, 2, 12, 35)}, weights, precision=precision)


@pytest.mark.parametrize("operator", ["ReduceSum", "ReduceMax", "ReduceL1"])
@pytest.mark.parametrize(("shape", "axes"), [((300, 301), [0, 1]), ((1, 32 * 4100), [1]), ((5, 9, 2000), [1, 2])])
def test_a_few_results_of_many_terms_fill_their_tiles(rng, kernels, operator, shape, axes):
    x = rng.integers(-9, 10, shape).astype(np.float32)
    body, weights = f"y = {operator}(x, axes)", {"axes": ints(*axes)}
    plan = kernels(body, {"x": x}, weights, "f32", exact=True, assume=["reduction in two steps: yes"])
    # Two steps, either of which the workers may split once more.
    assert plan.count("} reduce ") - plan.count("splits = ") == 2


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("last", [0, 1])
def test_a_tie_in_a_split_search_falls_as_in_a_whole_one(rng, last, precision):
    x = rng.integers(0, 50, (1, 32 * 4100)).astype(np.float32)
    check(f"y = ArgMax<axis=1, select_last_index={last}>(x)", {"x": x}, precision=precision)


def test_a_statistic_that_all_workers_read_is_relayed(rng, kernels):
    weights = {"scale": normal(rng, 32), "bias": normal(rng, 32)}
    text = kernels("y = InstanceNormalization(x, scale, bias)", {"x": normal(rng, 1, 32, 128, 128)}, weights)
    assert re.search(r"parts \[8, 1, 1\] block \[0, 1, 1\]", text)


def test_a_mask_that_all_workers_read_is_staged_in_copies(rng, kernels):
    text = kernels("t = Add(x, mask)  y = Softmax(t)", {"x": normal(rng, 72, 32, 32), "mask": normal(rng, 32, 32)})
    assert re.search(r"parts \[8, 1, 1\] block \[0, 1, 1\]", text)


def test_a_norm_looks_up_its_embeddings_once(rng, kernels):
    weights = {"table": normal(rng, 1000, 256), "scale": normal(rng, 256)}
    body = "e = Gather(table, ids)  y = LayerNormalization(e, scale)"
    assert kernels(body, {"ids": rng.integers(-1000, 1000, (3, 70))}, weights).count("bounds [1000]") == 1


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("kept", "summed"), [(300, 4000), (10, 1500), (10, 4096), (200, 1536), (70, 700)])
def test_partial_results_are_whole_where_they_lose_their_sharding(rng, tmp_path, kept, summed, axis):
    """They do when allocation finds no gap for them, which takes a far larger model."""
    inputs = {"x": np.round(normal(rng, *((kept, summed) if axis else (summed, kept))))}
    model = build("y = ReduceSum(x, axis)", inputs, {"axis": ints(axis)})
    plan = next(
        plan for place in range(9) if re.search(r"splits = .*\n.*sharding", plan := plan_of(model, "f32", place))
    )
    buffer = re.search(r"splits = .*\n.* to (%\d+)", plan)[1]
    plan = re.sub(rf"({buffer} .* in l1), sharding = <.*?>", r"\1", plan.replace("allocated synchronized", ""))
    channel = "%far = sched.channel operands at 600000 pages 2 of 4096"
    plan, moved = re.subn(rf"(%\d+ = sched.read {buffer}) in_place", rf"{channel} \1 through %far", plan)
    assert moved == 1
    (tmp_path / "model.mlir").write_text(plan)
    planned = tool("tt-opt", tmp_path / "model.mlir", "--sched-allocate", "--sched-synchronize")
    compare(run((planned, 1), inputs).outputs[0], reference(model, inputs)[0], 0)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("shape", [(2, 32, 2), (3, 5, 16), (2, 3, 4, 48), (32, 3, 7)])
def test_a_sum_of_products_over_all_axes(rng, shape, precision):
    inputs = {name: np.abs(normal(rng, *shape)) for name in "ab"}
    check("m = Mul(a, b) y = ReduceSum<keepdims = 0>(m)", inputs, precision=precision)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("width", [1, 31, 33, 257])
def test_what_lies_beyond_a_row_adds_nothing_to_its_sum(rng, width, precision):
    # Padding is zero, so its reciprocal is infinite.
    x = rng.uniform(1, 2, (40, width)).astype(np.float32)
    body = "r = Reciprocal(x)  s = ReduceSum(r, last)  p = MatMul(r, w)  y = Add(p, s)"
    check(body, {"x": x}, {"last": ints(1), "w": normal(rng, width, 8)}, precision=precision)


def test_every_part_of_a_long_line_of_booleans_counts():
    """State lies in one row of tiles, so the parts of its reduction lie along the columns."""
    source = """func.func @main(%x: tensor<1x600xi1> {tt.state}) -> tensor<1xi1> {
      %y = tt.reduce max %x axes [1] : (tensor<1x600xi1>) -> tensor<1xi1>
      return %y : tensor<1xi1>
    }"""
    for place in (521, 599, 600):
        assert run((source, 1), {"x": np.arange(600)[None] == place}).outputs[0].tolist() == [place < 600]
