"""The contract of the narrow precisions, from docs/numerics.md. Inputs here have all the bits of an f32."""

import numpy as np
import onnx
import pytest
from harness import build, check, compare, ints, normal, reference, run, tool

RNG = np.random.default_rng(0)
LOWEST = np.finfo(np.float32).min


def real(*shape, scale=1.0):
    return (scale * RNG.standard_normal(shape)).astype(np.float32)


def floats(*values):
    return np.array(values, np.float32)


def mask(*shape, share=0.7):
    return RNG.random(shape) < share


def holed(values, hole):
    return np.where(mask(*values.shape, share=0.1), np.float32(hole), values)


def number(value):
    return np.float32(value)


POSITIONS = np.arange(3000, 3070).reshape(1, 70)
RATES = (1e4 ** -(np.arange(16) / 16)).astype(np.float32)
ROTARY = 4e-3

# Each is the statements, the inputs, the weights, and the largest error as a share of the largest result.
DECISIONS = {
    "threshold_on_an_input": ("y = Greater(x, t)", {"x": 0.3 + real(40, 50, scale=1e-3)}, {"t": number(0.3)}, 0),
    "sign_of_a_difference": (
        "d = Sub(x, t) y = Sign(d)",
        {"x": 5 + real(40, 50, scale=1e-3)},
        {"t": 5 + real(50, scale=1e-3)},
        0,
    ),
    "floor_of_a_quotient": (
        "q = Div(x, b) y = Floor(q)",
        {"x": np.arange(2000, dtype=np.float32).reshape(40, 50), "b": np.arange(1, 51, dtype=np.float32)},
        {},
        0,
    ),
    "fraction": ("f = Floor(x) y = Sub(x, f)", {"x": real(40, 50, scale=500)}, {}, 4e-3),
    "remainder": ("y = Mod<fmod=1>(x, b)", {"x": real(40, 50, scale=1e4)}, {"b": number(360)}, 4e-3),
    "index_from_a_float": (
        "s = Mul(x, n) i = Cast<to=7>(s) y = Gather(table, i)",
        {"x": RNG.random(100, np.float32)},
        {"n": number(2000), "table": RNG.permutation(2000)},
        0,
    ),
    "sentinel_in_an_input": (
        "m = Equal(x, missing) y = Where(m, zero, x)",
        {"x": holed(real(40, 50), -9999)},
        {"missing": number(-9999), "zero": number(0)},
        0,
    ),
    "lowest_float_as_a_sentinel": ("y = Equal(x, low)", {"x": holed(real(40, 50), LOWEST)}, {"low": LOWEST}, 0),
    "sentinel_among_activations": (
        "p = MatMul(x, w) s = Where(m, p, missing) z = MatMul(s, w) e = Equal(s, missing) f = IsInf(z) y = Or(e, f)",
        {"x": real(40, 64), "m": mask(40, 64)},
        {"w": real(64, 64), "missing": number(-999)},
        0,
    ),
    "sentinel_in_padding": (
        "c = Cast<to=1>(m) p = Pad(c, pads, missing) y = Equal(p, missing)",
        {"m": mask(40, 50)},
        {"pads": ints(1, 2, 3, 4), "missing": number(-999)},
        0,
    ),
    "nan_through_moves": (
        "t = Transpose(x) c = Concat<axis=0>(t, t) r = Relu(c) y = IsNaN(r)",
        {"x": holed(real(40, 50), np.nan)},
        {},
        0,
    ),
    "nan_is_no_infinity": (
        "t = Transpose(x) y = IsInf(t)",
        {"x": holed(holed(real(40, 50), np.nan), np.inf)},
        {},
        0,
    ),
    "nan_in_a_sum": ("s = ReduceSum(x, axis) y = IsNaN(s)", {"x": holed(real(90, 5), np.nan)}, {"axis": ints(1)}, 0),
    "nan_made_after_a_product": (
        "p = MatMul(x, w) z = Mul(p, m) q = Div(z, z) n = IsNaN(q) s = ReduceMax(q) f = IsNaN(s) y = And(n, f)",
        {
            "x": 1 + RNG.random((40, 64), np.float32),
            "m": mask(40, 64, share=0.5).astype(np.float32) * floats(0, *[1] * 63),
        },
        {"w": 1 + RNG.random((64, 64), np.float32)},
        0,
    ),
    "mean_without_nans": (
        "n = IsNaN(x) k = Not(n) c = Cast<to=1>(k) f = Where(n, zero, x) s = ReduceSum(f, axis) "
        "count = ReduceSum(c, axis) y = Div(s, count)",
        {"x": holed(3 + real(8, 700), np.nan)},
        {"zero": number(0), "axis": ints(1)},
        4e-3,
    ),
    "large_integers": ("y = Cast<to=1>(i)", {"i": RNG.integers(0, 1 << 24, (40, 50))}, {}, 0),
    "differences_of_positions": (
        "p = Cast<to=1>(i) t = Transpose(p) d = Sub(p, t) a = Abs(d) y = Mul(a, x)",
        {"i": POSITIONS, "x": real(70, 70)},
        {},
        1e-2,
    ),
    "one_hot_by_equal": (
        "p = Cast<to=1>(i) e = Equal(p, classes) y = Cast<to=1>(e)",
        {"i": RNG.integers(0, 1000, (40, 1))},
        {"classes": np.arange(1000, dtype=np.float32)},
        0,
    ),
    "count": ("c = Cast<to=1>(m) y = ReduceSum(c, axis)", {"m": mask(9, 3001)}, {"axis": ints(1)}, 0),
    "mean_of_a_mask": ("c = Cast<to=1>(m) y = ReduceMean(c, axis)", {"m": mask(9, 3001)}, {"axis": ints(1)}, 1e-6),
    "cumulative_sum_of_a_mask": (
        "c = Cast<to=1>(m) y = CumSum(c, axis)",
        {"m": mask(3, 900)},
        {"axis": np.int64(1)},
        0,
    ),
    "cumulative_sum_of_a_float_mask": (
        "s = CumSum(m, axis) y = Cast<to=7>(s)",
        {"m": mask(3, 900).astype(np.float32)},
        {"axis": np.int64(1)},
        0,
    ),
    "counts_of_a_float_mask": (
        "y = ReduceSum(m, axes) v = CumSum(m, axis)",
        {"m": mask(3, 900).astype(np.float32)},
        {"axes": ints(1), "axis": np.int64(1)},
        0,
    ),
    "index_by_a_product_of_floats": (
        "p = MatMul(a, indices) y = Cast<to=7>(p)",
        {"a": np.eye(1000, dtype=np.float32)[RNG.integers(0, 1000, 40)]},
        {"indices": np.arange(1000, dtype=np.float32).reshape(1000, 1)},
        0,
    ),
    "floor_after_a_large_bias": (
        "p = MatMul(x, w) s = Add(p, bias) y = Floor(s)",
        {"x": RNG.integers(-2, 3, (40, 64)).astype(np.float32)},
        {"w": RNG.integers(-1, 2, (64, 64)).astype(np.float32), "bias": np.arange(64, dtype=np.float32) + 1000.5},
        0,
    ),
    "counts_by_a_product": (
        "a = Cast<to=1>(m) b = Transpose(a) y = MatMul(a, b)",
        {"m": mask(40, 1500)},
        {},
        0,
    ),
    "long_sums_of_small_numbers": (
        "a = Cast<to=1>(m) y = MatMul(a, w)",
        {"m": mask(33, 20000)},
        {"w": RNG.integers(-3, 17, (20000, 40)).astype(np.float32)},
        0,
    ),
    "positions_by_a_triangle": (
        "a = Cast<to=1>(m) y = MatMul(a, upper)",
        {"m": mask(4, 600).astype(np.int64)},
        {"upper": np.triu(np.ones((600, 600), np.float32))},
        0,
    ),
    "index_by_a_product": (
        "a = Cast<to=1>(m) p = MatMul(a, indices) y = Cast<to=7>(p)",
        {"m": np.eye(1000, dtype=bool)[RNG.integers(0, 1000, 40)]},
        {"indices": np.arange(1000, dtype=np.float32).reshape(1000, 1)},
        0,
    ),
    "last_position": (
        "c = Cast<to=1>(m) p = Mul(c, steps) y = ArgMax<axis=1>(p)",
        {"m": mask(9, 2000)},
        {"steps": np.arange(2000, dtype=np.float32)},
        0,
    ),
    "top_of_positions": (
        "p = Cast<to=1>(i) y, places = TopK(p, k)",
        {"i": RNG.permutation(5000).reshape(2, 2500)},
        {"k": ints(5)},
        0,
    ),
    "top_of_thresholded_scores": (
        "g = Greater(x, t) s = Where(g, x, zero) top, y = TopK(x, k) v = GatherElements<axis=1>(s, y)",
        {"x": 1 + RNG.permutation(2000).reshape(2, 1000).astype(np.float32) / 1e5},
        {"t": number(1.01), "zero": number(0), "k": ints(5)},
        0,
    ),
    "threshold_after_a_norm": (
        "n = LayerNormalization(x, one) y = Greater(n, t)",
        {"x": 3000 + RNG.integers(-3, 4, (40, 64)).astype(np.float32)},
        {"one": np.ones(64, np.float32), "t": number(0.123)},
        0,
    ),
    "rotary_by_a_product": (
        "p = Cast<to=1>(i) t = MatMul(rates, p) u = Transpose(t) both = Concat<axis=1>(u, u) y = Cos(both)",
        {"i": POSITIONS},
        {"rates": RATES.reshape(16, 1)},
        ROTARY,
    ),
    "rotary_by_einsum": (
        't = Einsum<equation="bi,j->bij">(p, rates) s = Sin(t) y = Mul(s, x)',
        {"p": POSITIONS.astype(np.float32), "x": np.ones((1, 70, 16), np.float32)},
        {"rates": RATES},
        ROTARY,
    ),
    "rotary_of_two_axes": (
        "t = MatMul(p, rates) y = Sin(t)",
        {"p": RNG.integers(0, 2000, (70, 2)).astype(np.float32)},
        {"rates": np.stack([RATES, RATES[::-1]])},
        ROTARY,
    ),
    "angles_of_many_positions": (
        "p = Cast<to=1>(i) t = MatMul(p, rates) y = Sin(t)",
        {"i": RNG.integers(0, 500, (70, 40))},
        {"rates": real(40, 32, scale=0.2)},
        ROTARY,
    ),
    "angles_from_a_table": (
        "t = Gather(angles, i) y = Cos(t)",
        {"i": POSITIONS - 2500},
        {"angles": np.outer(np.arange(600, dtype=np.float32), RATES)},
        ROTARY,
    ),
    "table_too_large_to_fold": (
        "p = Range(zero, end, one) q = Unsqueeze(p, axis) t = Mul(q, rates) s = Sin(t) y = Add(s, x)",
        {"x": np.zeros((1, 16), np.float32)},
        {"zero": number(0), "end": number(6000), "one": number(1), "axis": ints(1), "rates": RATES},
        ROTARY,
    ),
    "scores_with_sloped_positions": (
        "c = CumSum(m, last) p = Cast<to=1>(c) b = Mul(p, slopes) t = MatMul(x, w) s = Add(t, b) y = Softmax(s)",
        {"x": real(2, 8, 32), "w": real(32, 900, scale=0.1), "m": np.ones((1, 900), np.int64)},
        {"last": np.int64(-1), "slopes": floats(0.7, 0.35).reshape(2, 1, 1)},
        1e-2,
    ),
    "scores_with_folded_positions": (
        "t = MatMul(x, w) s = Add(t, b) y = Softmax(s)",
        {"x": real(8, 32), "w": real(32, 900, scale=0.1)},
        {"b": np.arange(900, dtype=np.float32) * number(0.7)},
        1e-2,
    ),
    "buckets_of_distances": (
        "d = Cast<to=1>(i) r = Div(d, near) l = Log(r) s = Mul(l, scale) y = Cast<to=7>(s)",
        {"i": np.arange(9, 2009).reshape(40, 50)},
        {"near": number(8.01), "scale": number(8 / np.log(16))},
        0,
    ),
    "affine_coordinates": (
        "g = MatMul(points, theta) y = Floor(g)",
        {"theta": floats(1.25, 0.125, -0.375, 0.75, 300.0625, 700.03125).reshape(3, 2)},
        {"points": np.concatenate([RNG.integers(0, 999, (500, 2)), np.ones((500, 1))], 1).astype(np.float32)},
        0,
    ),
    "fourier_features": (
        "u = MatMul(x, rates) s = Sin(u) y = MatMul(s, w)",
        {"x": real(40, 16)},
        {"rates": real(16, 32, scale=60), "w": np.eye(32, dtype=np.float32) / 2},
        1e-2,
    ),
    "integers_from_a_product_of_inputs": (
        "p = MatMul(a, b) y = Cast<to=7>(p)",
        {name: RNG.integers(0, 300, (40, 40)).astype(np.float32) for name in "ab"},
        {},
        0,
    ),
    "nan_through_a_product": (
        "p = MatMul(x, w) y = IsNaN(p)",
        {"x": holed(real(40, 12), np.nan)},
        {"w": real(12, 20)},
        0,
    ),
    "powers_of_positions": (
        "y = Pow(base, x)",
        {"base": floats(-1, -0.999, 0.999).reshape(3, 1), "x": np.arange(300, 340, dtype=np.float32)},
        {},
        4e-3,
    ),
    "nearest_neighbours": (
        "d = Sub(x, points) s = ReduceSumSquare<keepdims=0>(d, axis) y = ArgMin<axis=1>(s)",
        {"x": real(40, 1, 3, scale=100)},
        {"points": real(500, 3), "axis": ints(2)},
        0,
    ),
    "floor_in_a_model_of_f16": (
        "q = Div(x, b) y = Floor(q)",
        {"x": np.arange(2000, dtype=np.float16).reshape(40, 50), "b": np.full(50, 4, np.float16)},
        {},
        0,
    ),
    "quantiser_of_an_input": (
        "y = QuantizeLinear(x, scale)",
        {"x": RNG.random((40, 50), np.float32)},
        {"scale": number(1 / 255)},
        0,
    ),
    "compared_mask_of_the_lowest_float": (
        "e = Equal(m, low) s = Add(x, m) p = Softmax(s) y = Where(e, p, x)",
        {"x": real(4, 50), "m": np.full((4, 50), LOWEST)},
        {"low": LOWEST},
        4e-3,
    ),
}


@pytest.mark.parametrize("name", DECISIONS)
@pytest.mark.parametrize(("precision", "target"), [("bf16", "n150"), ("bfp4", "n300")])
def test_what_decides_is_exact(name, precision, target):
    body, inputs, weights, tolerance = DECISIONS[name]
    model = build(body, inputs, weights, ["y", "v"] if " v = " in body else ["y"])
    for got, expected in zip(run(model, inputs, precision, target).outputs, reference(model, inputs), strict=True):
        compare(got, expected, tolerance)


LAYERS = "p = MatMul(x, w) h = Gelu(p) r = Add(h, x) n = LayerNormalization(r, one) a = MatMul(n, w) "
ENDINGS = {
    "relu_by_comparison": "g = Greater(a, zero) k = Where(g, a, zero) y = MatMul(k, w)",
    "argmax": "y = ArgMax<axis=1>(a)",
    "top_k": "y, places = TopK(a, count)",
    "nan_guard": "s = Softmax(a) bad = IsNaN(s) k = Where(bad, zero, s) y = MatMul(k, w)",
    "quantiser": "q = QuantizeLinear(a, scale) d = DequantizeLinear(q, scale) "
    "b = MatMul(d, w) y = QuantizeLinear(b, scale)",
    "threshold": "s = Sigmoid(a) y = Greater(s, scale)",
    "masked_softmax": "m = Cast<to=1>(ids) b = Mul(m, low) s = Add(a, b) k = Softmax(s) y = MatMul(k, w)",
    "cube": "s = Pow(a, three) y = MatMul(s, w)",
    "sine": "s = Sin(a) y = MatMul(s, w)",
}


@pytest.mark.parametrize("name", ENDINGS)
def test_decisions_on_activations_leave_the_network_narrow(name, tmp_path):
    body = LAYERS + ENDINGS[name]
    weights = {"w": real(64, 64), "one": real(64), "zero": number(0), "scale": number(0.1), "count": ints(4)}
    inputs = {"x": real(96, 64), "ids": np.ones(64, np.int64)}
    onnx.save(build(body, inputs, weights | {"low": LOWEST, "three": number(3)}), tmp_path / "model.onnx")
    plan = tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=planned")
    assert plan.count("tt.generic contract") == plan.count("multiplies bf16") == body.count("MatMul")
    assert "96x64xf32, #tt.tiles<f32" not in plan


QUANTISERS = {
    "static": "q = QuantizeLinear(a, scale, zero) d = DequantizeLinear(q, scale, zero) y = MatMul(d, w)",
    "dynamic": "q, s, z = DynamicQuantizeLinear(a) p = MatMulInteger(q, codes, z) f = Cast<to=1>(p) "
    "both = Mul(s, scales) y = Mul(f, both)",
}


@pytest.mark.parametrize("name", QUANTISERS)
def test_activations_are_cut_off_but_not_rounded_to_their_codes(name, tmp_path):
    weights = {"w": real(64, 64) / 8, "scale": number(0.01), "zero": np.uint8(50), "scales": np.abs(real(64))}
    weights["codes"] = RNG.integers(-127, 128, (64, 64)).astype(np.int8)
    inputs = {"x": real(40, 64)}
    model = build("a = MatMul(x, w) [quantiser] " + QUANTISERS[name], inputs, weights)
    compare(run(model, inputs, "bf16").outputs[0], reference(model, inputs)[0], 2e-2)
    onnx.save(model, tmp_path / "model.onnx")
    for flags, rounds in [([], False), (["--precision=quantiser=f32"], True)]:
        plan = tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=primitives", *flags)
        assert ("roundeven" in plan) == rounds


def test_a_first_layer_stays_narrow_if_others_follow_its_decision(tmp_path):
    body = "p = MatMul(x, w) r = Round(p) s = Mul(r, scale) y = MatMul(s, w)"
    onnx.save(build(body, {"x": real(96, 64)}, {"w": real(64, 64), "scale": number(0.1)}), tmp_path / "model.onnx")
    plan = tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=primitives")
    assert plan.count("multiplies bf16") == 2


PRODUCERS = {
    "product_of_elements": "s = Mul(x, w)",
    "function": "e = Tanh(x) s = Mul(e, large)",
    "select": "g = Greater(x, large) s = Where(g, x, low)",
    "matrix_product": "t = MatMul(x, square) s = Mul(t, w)",
    "sum": "t = Unsqueeze(x, last) u = Mul(t, row) s = ReduceSum<keepdims=0>(u, last)",
}


@pytest.mark.parametrize("name", PRODUCERS)
@pytest.mark.parametrize(
    ("precision", "target", "rows"),
    [("f32", "n150", 3), ("bf16", "n150", 3), ("bf16", "n150", 4000), ("bf16", "n300", 300)],
)
def test_all_readers_see_one_value(name, precision, target, rows):
    """Values are so large that the least disagreement between readers would leave no 1 in a row, or an infinity."""
    inputs = {"x": real(rows, 70)}
    weights = {"w": real(70, scale=1e9), "large": number(1.234e9), "low": number(-1e9), "square": real(70, 70)}
    weights |= {"last": ints(-1), "row": real(3, scale=1e9)}
    body = f"{PRODUCERS[name]} m = ReduceMax(s, last) d = Sub(s, m) p = Exp(d) y = ReduceMax(p, last)"
    [got] = run(build(body, inputs, weights), inputs, precision, target).outputs
    np.testing.assert_allclose(got, 1, atol=1e-2)


@pytest.mark.parametrize(("target", "pins"), [("n150", {}), ("n300", {"x": "1,_", "y": "_,1"})])
def test_size_and_sharding_change_no_bit(target, pins):
    """Rows are independent, and nothing is summed, so a row's bits follow from the roundings alone."""
    body = "a = Mul(x, w) b = Tanh(a) c = Add(b, x) m = ReduceMax(c, last) d = Div(c, m) e = Mul(d, b) y = Sub(e, a)"
    x, weights = real(6000, 128), {"w": real(128), "last": ints(-1)}
    [few] = run(build(body, {"x": x[:2]}, weights), {"x": x[:2]}, "bf16").outputs
    [many] = run(build(body, {"x": x}, weights), {"x": x}, "bf16", target, pins).outputs
    np.testing.assert_array_equal(many[:2], few)


def test_partial_sums_cross_chips_unrounded():
    """Each chip's half of the sum is a thousand times the whole."""
    x = np.concatenate([np.full((32, 512), 2), np.full((32, 512), -2)], 1).astype(np.float32)
    x[:, 0] = 3
    model = build("y = MatMul(x, w)", {"x": x}, {"w": np.ones((1024, 32), np.float32)})
    [got] = run(model, {"x": x}, "bf16", "n300", {"x": "_,1"}).outputs
    np.testing.assert_allclose(got, 1, atol=1e-2)


def test_a_model_in_f16_gives_the_program_of_its_original(rng):
    body = "h = MatMul(x, up)  g = Gelu(h)  y = MatMul(g, down)"
    x, weights = normal(rng, 70, 96), {"up": normal(rng, 96, 200, scale=0.1), "down": normal(rng, 200, 96, scale=0.1)}
    runs = []
    for kind in (np.float32, np.float16):
        inputs = {"x": x.astype(np.float16).astype(kind)}
        halves = {name: value.astype(np.float16).astype(kind) for name, value in weights.items()}
        runs.append(run(build(body, inputs, halves), inputs, "bf16"))
    np.testing.assert_array_equal(runs[0].outputs[0].astype(np.float16), runs[1].outputs[0])
    assert runs[0].report["cycles"] == runs[1].report["cycles"]


def test_data_still_overflows_f16_in_bf16():
    inputs = {"x": np.float32([[1e6, -66048, 3, 65280]])}
    check("h = Cast<to=10>(x)  y = Cast<to=1>(h)", inputs, precision="bf16", exact=True)


def test_the_largest_f16_stays_finite():
    check("y = Relu(x)", {"x": np.float16([[65504, -65504, np.inf, 3]])}, precision="bf16", exact=True)
    mask = np.zeros((4, 64), np.float16)
    mask[1] = mask[2, 9:] = 1
    inputs = {"scores": np.zeros((4, 64), np.float16), "mask": mask}
    body = "m = Mul(mask, lowest)  s = Add(scores, m)  y = Softmax(s)"
    check(body, inputs, {"lowest": np.float16(-65504)}, precision="bf16")


def test_the_statistics_of_activations_do_not_overflow_f16(rng):
    x, w = normal(rng, 8, 64, scale=100).astype(np.float16), normal(rng, 64, 64).astype(np.float16)
    body = "p = MatMul(x, w)  s = Mul(p, p)  m = ReduceMean(s, axis)  r = Sqrt(m)  y = Div(p, r)"
    [y] = run(build(body, {"x": x}, {"w": w, "axis": ints(1)}), {"x": x}, "bf16").outputs
    p = x.astype(np.float32) @ w.astype(np.float32)
    compare(y.astype(np.float32), p / np.sqrt((p * p).mean(1, keepdims=True)), 2e-2)


@pytest.mark.parametrize(
    ("kind", "precision"), [(onnx.TensorProto.BFLOAT16, "f32"), (onnx.TensorProto.FLOAT16, "bfp8")]
)
def test_narrow_weights_outside_the_folder_equal_their_wide_copy(tmp_path, kind, precision):
    rng = np.random.default_rng(0)
    narrow = normal(rng, 70, 500).astype(onnx.helper.tensor_dtype_to_np_dtype(kind))
    (path := tmp_path / "weights.bin").write_bytes(narrow.tobytes())
    inputs = {"x": normal(rng, 3, 500)}
    body = "wide = Cast<to = 1>(w) turned = Transpose(wide) padded = Pad(turned, pads) y = MatMul(x, padded)"
    model = build(body, inputs, {"w": narrow.astype(np.float32), "pads": np.array([0, 0, 0, 3])})
    wanted = run(model, inputs, precision).outputs[0]
    del model.graph.value_info[:]
    weights = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weights, "weights.bin")
    weights.external_data[0].value, weights.data_type = str(path), kind
    weights.ClearField("raw_data")
    np.testing.assert_array_equal(run(model, inputs, precision, flags=[f"--external-data={path}"]).outputs[0], wanted)
