"""What exporters leave in a file: old opsets, f64, large constants, sequences and loops."""

import numpy as np
import pytest
from checking import check, check_refused, floats, normal
from harness import check as check_on_device
from harness import ints


@pytest.mark.parametrize(
    ("node", "shape", "formula"),
    [
        ("Sub<broadcast=1, axis=1>", (3,), lambda x, w: x - w[:, None]),
        ("Mul<broadcast=1, consumed_inputs=[0, 0]>", (3,), lambda x, w: x * w),
        ("Less<broadcast=1, axis=0>", (3, 3), lambda x, w: x < w[..., None]),
        ("PRelu", (3,), lambda x, w: np.where(x < 0, x * w[:, None], x)),
    ],
)
def test_broadcasts_of_opset_6(node, shape, formula):
    x, w = normal(3, 3, 3), normal(*shape)
    check(f"y = {node}(x, w)", {"x": x}, {"w": w}, opset=6, expected=[formula(x, w)], on_device=False)


def test_layers_of_opset_6():
    x, w, c = normal(2, 3), normal(3, 4), np.abs(normal(4))
    body = "p = Gemm<broadcast=1>(x, w, c) y = BatchNormalization<is_test=1, epsilon=0.0>(p, c, c, c, c)"
    check(body, {"x": x}, {"w": w, "c": c}, opset=6, expected=[x @ w * np.sqrt(c) + c], on_device=False)


def test_statistics_for_each_element():
    weights = {name: np.abs(normal(3, 4)) for name in "sbmv"}
    check("y = BatchNormalization<spatial=0>(x, s, b, m, v)", {"x": normal(2, 3, 4)}, weights, opset=7, on_device=False)


RELATIONS = {"Less": np.less, "Equal": np.equal, "GreaterOrEqual": np.greater_equal}
BOUNDS = np.array([0.03, 0.1, 0.5, -2.5, 1e-50, -1e-50, 2**24 + 1, 1e300, -1e300, np.inf, np.nan])


@pytest.mark.parametrize(
    "x",
    [
        floats(0.03, 0.1, 0.5, 0, 2**24, np.inf, -np.inf, np.nan),
        np.int32([0, 1, -2, -3, 2**24, 2**24 + 1, 2**31 - 1]),
        np.uint8([0, 1, 255]),
    ],
)
def test_comparisons_in_f64(x):
    body = "d = Cast<to=11>(x) c = Unsqueeze(d, one) "
    body += " ".join(f"a{name} = {name}(c, bounds) b{name} = {name}(bounds, c)" for name in RELATIONS)
    column = x.astype(np.float64)[:, None]
    expected = [result for holds in RELATIONS.values() for result in (holds(column, BOUNDS), holds(BOUNDS, column))]
    outputs = " ".join(f"a{name} b{name}" for name in RELATIONS)
    check(body, {"x": x}, {"bounds": BOUNDS, "one": ints(1)}, outputs=outputs, expected=expected)


def test_casts_through_f64():
    body = "d = Cast<to=11>(x) e = Cast<to=11>(h) t = Transpose(d) y = Cast<to=7>(t) z = Greater(d, e) n = IsNaN(e)"
    check(body, {"x": normal(3, 5) * 1e6, "h": np.float16([0, 1, np.nan, -3, 9])}, outputs="y z n")


def test_positions_in_a_large_constant():
    body = """r = Range(zero, many, one) m = Mod(r, seven) g = Reshape(m, shape) b = Equal(g, zero) p = NonZero(b)
        y = Add(x, p)"""
    weights = {"zero": np.int64(0), "many": np.int64(3000), "one": np.int64(1), "seven": np.int64(7)}
    check(body, {"x": ints(1)}, weights | {"shape": ints(5, 20, 30)}, on_device=False)


def test_sequences():
    body = """parts = SplitToSequence<axis=1>(x, two) rows = SplitToSequence<keepdims=0>(x)
        last = SequenceAt(parts, back) fewer = SequenceErase(parts, two) more = SequenceInsert(fewer, last, back)
        same = Identity(more) y = ConcatFromSequence<axis=1>(same) z = ConcatFromSequence<axis=-1, new_axis=1>(rows)
        n = SequenceLength(parts) pair = SequenceConstruct(x, last)
        sums = SequenceMap<body = each (float[] a, float[] b) => (float[] c) { c = Add(a, b) }>(pair, last)
        w = ConcatFromSequence<axis=1>(sums)"""
    check(body, {"x": normal(3, 7)}, {"two": np.int64(2), "back": np.int64(-1)}, outputs="y z n w")


@pytest.mark.parametrize("index", [2, 99])
def test_a_branch_that_guards_an_index(index):
    body = """fits = Less(i, size)
        y = If<then_branch = yes () => (float[3] a) { a = Gather(x, i) },
               else_branch = no () => (float[3] b) { b = ReduceMax<keepdims=0>(x, rows) }>(fits)"""
    check_on_device(body, {"x": normal(4, 3), "i": np.array(index)}, {"size": np.int64(4), "rows": ints(0)}, exact=True)


def test_branches_of_different_ranks_need_a_constant_condition():
    body = """y = If<then_branch = yes () => (float[2, 3] a) { a = Neg(x) },
        else_branch = no () => (float b) { b = ReduceMax<keepdims=0>(x) }>(c)"""
    check_refused("both branches must give the same ranks", body, {"x": normal(2, 3), "c": np.array(True)})


def test_a_loop_that_counts():
    body = """none = SequenceEmpty()
        y, list, all = Loop("", yes, x, none) <body = step (int64 i, bool go, float[4] h, seq(float[4]) s)
            => (bool on, float[4] next, seq(float[4]) longer, float[4] shown) {
          on = Less(i, two) next = Mul(h, x) longer = SequenceInsert(s, h) shown = Neg(h) }>
        z = ConcatFromSequence<axis=0>(list)"""
    check(body, {"x": normal(4)}, {"yes": np.bool_(True), "two": np.int64(2)}, outputs="y all z")


@pytest.mark.parametrize(
    ("condition", "message"),
    [("on = Identity(go)", "at most 1024 steps"), ("on = Less(h, x)", "can hand on only plain tensors")],
)
def test_loops_over_sequences_that_cannot_be_unrolled(condition, message):
    body = f"""none = SequenceEmpty()
        y, list = Loop("", yes, x, none) <body = step (int64 i, bool go, float h, seq(float) s)
            => (bool on, float next, seq(float) longer) {{
          {condition} next = Neg(h) longer = SequenceInsert(s, h) }}>"""
    check_refused(message, body, {"x": normal()}, {"yes": np.bool_(True)})


def test_a_scan_along_other_axes():
    body = """last, y = Scan<num_scan_inputs=2, scan_input_axes=[1, 0], scan_input_directions=[1, 0],
        scan_output_axes=[-1], scan_output_directions=[1],
        body = step (float[3] h, float[3] a, float[3] b) => (float[3] next, float[3] shown) {
          p = Mul(h, a) next = Add(p, b) shown = Neg(next) }>(first, x, z)"""
    check(body, {"first": normal(3), "x": normal(3, 5), "z": normal(5, 3)}, outputs="last y", on_device=False)


@pytest.mark.parametrize(
    "activations",
    [
        '["HardSigmoid", "LeakyRelu", "ScaledTanh"], activation_alpha=[0.3, 0.1, 2.0], activation_beta=[0.4, 0.7]',
        '["Softsign", "Elu", "Affine"], activation_alpha=[0.5, 2.0], activation_beta=[0.25]',
        '["HardSigmoid", "ThresholdedRelu", "LeakyRelu"], activation_alpha=[0.2, 0.5]',
    ],
)
def test_activations_of_recurrent_layers(activations):
    weights = {"w": normal(1, 16, 5), "r": normal(1, 16, 4)}
    body = f"y = LSTM<hidden_size=4, activations={activations}>(x, w, r)"
    check(body, {"x": normal(3, 2, 5)}, weights, on_device=False)
