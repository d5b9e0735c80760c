"""Corners of the operators' texts that ONNX's published cases do not reach."""

import harness
import numpy as np
import pytest
from checking import build, by_onnx, check, check_refused, floats, normal, rng
from harness import ints

RAMP = np.arange(1, 7, dtype=np.float32).reshape(1, 1, 6)


def words(*values):
    return np.array(values, np.int32)


def whole_powers():
    """Every whole power that f32 holds of small bases, with whole, fractional and negative exponents."""
    triples = [
        (sign * float(root**degree), count / degree, float((sign * root) ** count))
        for root in [*range(2, 130), 255, 1000, 4095, 4096]
        for degree in (1, 2, 4, 8)
        for sign in ((1, -1) if degree == 1 else (1,))
        for count in range(100)
        if root**degree <= 2**24 and root**count < (2**100 if degree == 1 else 2**20)
        if int(np.float32(root**count)) == root**count
    ]
    triples += [(1 / x, -y, power) for x, y, power in triples if np.frexp(abs(x))[0] == 0.5]
    return np.array(triples, np.float32).T.copy()


def test_whole_powers_are_exact():
    x, exponent, power = whole_powers()
    check("y = Pow(x, e)", {"x": x, "e": exponent}, expected=[power], tolerance=0)


def test_whole_powers_with_constant_exponents_are_exact():
    x, exponent, power = whole_powers()
    chosen = dict(enumerate([-9, -2, -1.5, -1, -0.5, 0.25, 0.5, 1.5, 2, 5, 9, 24]))
    check(
        " ".join(f"y{i} = Pow(x{i}, e{i})" for i in chosen),
        {f"x{i}": x[exponent == e] for i, e in chosen.items()},
        {f"e{i}": np.float32(e) for i, e in chosen.items()},
        outputs=" ".join(f"y{i}" for i in chosen),
        expected=[power[exponent == e] for e in chosen.values()],
        tolerance=0,
    )


@pytest.mark.parametrize(
    ("base", "exponent", "power"),
    [
        (words(3, -2, 5, 9, -1, 2), floats(19, 31, -1, 1.5, 101, 0.5), words(3**19, -(2**31), 0, 27, -1, 1)),
        (ints(3, -7), floats(39, 21), ints(3**39, -(7**21))),
        (words(2, 0, -1, -1, 7), ints(-(2**32), 2**32, 2**32 + 1, -3, 11), words(0, 0, -1, -1, 7**11)),
        (ints(3, -1), np.array([39, 2**64 - 1], np.uint64), ints(3**39, -1)),
        (floats(-1, -1, -3), ints(2**24 + 1, 2**40, 5), floats(-1, 1, -243)),
        (np.float16([-1, 2]), words(2049, 11), np.float16([-1, 2048])),
    ],
)
def test_powers_of_mixed_types(base, exponent, power):
    check("y = Pow(x, e)", {"x": base, "e": exponent}, expected=[power], tolerance=0)


@pytest.mark.parametrize(
    "attributes",
    ["is_causal=1", "left_window_size=1", "left_window_size=0, right_window_size=2", "is_causal=1, left_window_size=2"],
)
def test_attention_to_a_partly_filled_cache(attributes):
    mask = normal(4, 5, 7)
    mask[1, 2], mask[2, :, :4] = -np.inf, -np.inf
    inputs = {"q": normal(3, 4, 5, 8), "k": normal(3, 2, 9, 8), "v": normal(3, 2, 9, 3), "m": mask, "n": ints(7, 2, 0)}
    body = f"y, , , p = Attention<qk_matmul_output_mode=3, {attributes}>(q, k, v, m, , , n)"
    check(body, inputs, opset=25, outputs="y p", expected=by_onnx)


@pytest.mark.parametrize("kind", [np.bool_, np.float32])
def test_a_query_that_sees_no_key_in_bf16(kind):
    is_visible = np.tri(40, 70, -2, np.bool_)
    mask = is_visible if kind == np.bool_ else np.where(is_visible, 0, -np.inf).astype(kind)
    inputs = {"q": normal(1, 2, 40, 32), "k": normal(1, 2, 70, 32), "v": normal(1, 2, 70, 32), "m": mask}
    model = build("y = Attention(q, k, v, m)", inputs, opset=23)
    (y,) = harness.run(model, inputs, "bf16").outputs
    harness.compare(y, by_onnx(model, inputs)[0], harness.TOLERANCES["bf16"])
    assert not y[:, :, :2].any()


def test_whole_powers_that_become_integers_in_bf16():
    x, exponent, power = whole_powers()
    inputs = {"x": x[abs(power) < 2**62], "e": exponent[abs(power) < 2**62]}
    (y,) = harness.run(build("p = Pow(x, e) y = Cast<to=7>(p)", inputs), inputs, "bf16").outputs
    np.testing.assert_array_equal(y, power[abs(power) < 2**62].astype(np.int64))


def test_a_window_that_leaves_the_keys():
    inputs = {"q": normal(1, 1, 5, 8), "k": normal(1, 1, 3, 8)}
    check("y = Attention<left_window_size=1>(q, k, k)", inputs, opset=25, expected=by_onnx)


@pytest.mark.parametrize("coordinates", ["align_corners", "tf_crop_and_resize"])
@pytest.mark.parametrize("scale", [0.3, 0.6, 1.7])
def test_resizing_by_a_scale_that_gives_no_whole_extent(coordinates, scale):
    body = f'y = Resize<mode="linear", coordinate_transformation_mode="{coordinates}">(x, roi, s)'
    check(body, {"x": RAMP}, {"roi": floats(0, 0, 0.2, 1, 1, 0.7), "s": floats(1, 1, scale)}, expected=by_onnx)


@pytest.mark.parametrize("kind", [np.uint8, np.int8])
def test_resized_integers_are_rounded_and_saturate(kind):
    x = np.array([0, 255, 3, 10, 127, 128, 128], np.uint8).astype(kind)
    check('y = Resize<mode="cubic">(x, , s)', {"x": x}, {"s": floats(2)}, expected=by_onnx)


@pytest.mark.parametrize(
    ("attributes", "means"),
    [
        ("kernel_shape=[3]", [2, 4, 5.5]),
        ("kernel_shape=[3], pads=[1, 1]", [1, 3, 5, 3]),
        ("kernel_shape=[2], dilations=[2]", [2, 4, 2.5]),
    ],
)
def test_means_of_overhanging_windows(attributes, means):
    body = f"y = AveragePool<strides=[2], ceil_mode=1, count_include_pad=1, {attributes}>(x)"
    check(body, {"x": RAMP}, expected=[floats(*means).reshape(1, 1, -1)])


HALVES = np.float16([60000, 1])
LARGE = 2**60


@pytest.mark.parametrize(
    ("opset", "body", "x", "weights", "y"),
    [
        (20, 'y = MaxPool<kernel_shape=[2], pads=[1, 1], auto_pad="VALID">(x)', RAMP, {}, RAMP[..., 1:]),
        (20, "y = Squeeze(x, none)", RAMP, {"none": ints()}, RAMP),
        (7, "y = Clip<min=0.0>(x)", floats(np.inf, -1), {}, floats(np.finfo(np.float32).max, 0)),
        (7, "same, y = Dropout(x)", floats(3), {}, floats(1)),
        (9, "y = OneHot(x, n, v)", ints(-1, 1), {"n": ints(2), "v": ints(0, 1)}, ints(0, 0, 0, 1).reshape(2, 2)),
        (20, "y = Shrink<lambd=1.5, bias=1.0>(x)", words(2**24 + 4, -7, 1), {}, words(2**24 + 3, -6, 0)),
        (20, "y = Mean(x, x)", HALVES, {}, HALVES),
        (20, "y = ReduceMean(x)", words(2**30, 2**30, 2**30 + 3), {}, words(2**30 + 1)),
        (20, "y = ReduceL2(x)", words(300_000_003, 400_000_004), {}, words(500_000_005)),
        (20, "y = ReduceL2(x)", words(0, 0), {}, words(0)),
        (23, "y = RMSNormalization(x, s)", floats(1e6, -1e6), {"s": HALVES}, HALVES * np.float16([1, -1])),
        (20, "y = MeanVarianceNormalization<axes: ints = []>(x)", floats(1, 5), {}, floats(-1, 1)),
        (28, "m = Mod(x, d) y = BitCast<to=6>(m)", floats(-4, 4), {"d": floats(2, -2)}, words(0, -(2**31))),
        (
            20,
            "r = Range(a, b, c) y = Add(x, r)",
            ints(0),
            {"a": np.int64(LARGE), "b": np.int64(LARGE + 3), "c": np.int64(2)},
            ints(LARGE, LARGE + 2),
        ),
    ],
)
def test_exact_results(opset, body, x, weights, y):
    check(body, {"x": x}, weights, opset=opset, expected=[y], tolerance=0, on_device=False)


def test_no_fraction_of_a_product_of_integers():
    check_refused("whole numbers", "y = Gemm<alpha=0.5>(x, x)", {"x": words(3).reshape(1, 1)})


def test_an_empty_sequence_ends_in_zeros():
    inputs = {"x": normal(3, 2, 5), "n": words(0, 2), "h": normal(1, 2, 4)}
    body = "all, y, c = LSTM<hidden_size=4>(x, w, r, , n, h, h)"
    check(body, inputs, {"w": normal(1, 16, 5), "r": normal(1, 16, 4)}, outputs="y c", on_device=False)


def test_quantized_rows_times_a_vector():
    x, column, scales = rng.integers(0, 5, (3, 3, 4), np.uint8), np.uint8([1, 0, 2, 1]), floats(1, 2, 4)
    weights = {"w": column, "s": scales, "one": np.float32(1), "z": np.uint8(0)}
    expected = [(x @ column * scales).astype(np.uint8)]
    check("y = QLinearMatMul(x, s, z, w, one, z, one, z)", {"x": x}, weights, expected=expected, on_device=False)
