"""Resizes, flips and strides that the matrix unit takes as products with zeros and ones; and those that go by runs."""

import numpy as np
import pytest
from harness import ToolError, build, ints, normal, plan_of, reference, run

BY_PRODUCT = ["selecting product: yes"]
MOVES = [
    ("y = Resize(x, , s)", {"s": np.float32([1, 1, 2, 3])}),
    ("y = Resize(x, , s)", {"s": np.float32([1, 1, 0.6, 1.7])}),
    ("y = Slice(x, a, b, c, d)", {"a": ints(-1, -2), "b": ints(-99, -99), "c": ints(2, 3), "d": ints(-1, -3)}),
    ("y = Gather<axis=3>(x, i)", {"i": ints(-1, 7, 7, 0, 33, -45)}),
]


@pytest.mark.parametrize(("body", "weights"), MOVES)
def test_a_selection_keeps_every_bit_at_any_scale(rng, body, weights):
    x = normal(rng, 2, 3, 37, 45) * np.exp2(rng.integers(-90, 120, (2, 3, 37, 45))).astype(np.float32)
    x.flat[::97], x.flat[::101], x.flat[::103] = np.inf, -np.inf, np.uint32(0x7F7F0000).view(np.float32)
    model = build(body, {"x": x}, weights)
    plan = plan_of(model, "bfp8", assume=BY_PRODUCT)
    assert "selects" in plan
    np.testing.assert_array_equal(run((plan, 1), {"x": x}, "bfp8").outputs[0], reference(model, {"x": x})[0])


def test_an_interpolation_selects_its_taps(rng, kernels):
    body, scales = 'y = Resize<mode="linear">(x, , s)', {"s": np.float32([1, 1, 2, 1.5])}
    text = kernels(body, {"x": normal(rng, 1, 5, 33, 50)}, scales, assume=BY_PRODUCT)
    assert "tensix.matmul" in text
    assert "tensix.offset" not in text
    assert "tensix.fetch" not in text


def test_f32_is_never_selected_by_a_product(rng):
    body, weights = MOVES[1]
    with pytest.raises(ToolError, match="no rewrite of this function can assume"):
        plan_of(build(body, {"x": normal(rng, 1, 3, 40, 40)}, weights), "f32", assume=BY_PRODUCT)


@pytest.mark.parametrize(("mode", "precision"), [("reflect", "bf16"), ("edge", "f32"), ("wrap", "bf16")])
def test_a_pad_needs_no_element_copies(rng, kernels, mode, precision):
    body, pads = f'y = Pad<mode="{mode}">(x, p)', {"p": ints(0, 0, 3, 2, 0, 0, 1, 5)}
    assert "tensix.fetch" not in kernels(body, {"x": normal(rng, 1, 8, 67, 70)}, pads, precision, exact=True)


@pytest.mark.parametrize(("block", "mode"), [(3, "CRD"), (2, "DCR")])
def test_a_pixel_shuffle_to_three_channels_of_odd_width_needs_no_element_copies(rng, kernels, block, mode):
    body = f'c = Conv<pads=[1,1,1,1]>(x, w)  y = DepthToSpace<blocksize={block}, mode="{mode}">(c)'
    weights = {"w": normal(rng, 3 * block * block, 32, 3, 3)}
    assert "tensix.fetch" not in kernels(body, {"x": normal(rng, 1, 32, 45, 51)}, weights)


def test_a_rotary_table_is_computed_once_for_all_its_readers(rng):
    body = """p = Cast<to=1>(i)  a = Mul(p, f)  c = Cos(a)  q = Mul(x, c)
              a2 = Mul(p, f)  c2 = Cos(a2)  k = Mul(z, c2)  y = MatMul(q, k)"""
    inputs = {"i": np.arange(64, dtype=np.int32)[:, None], "x": normal(rng, 96, 64, 64), "z": normal(rng, 96, 64, 64)}
    plan = plan_of(build(body, inputs, {"f": normal(rng, 64)}), "bf16")
    [table] = [generic for generic in plan.split("tt.generic")[1:] if "math.cos" in generic]
    assert table.startswith(" lanewise domain [64, 64]")
