"""What ONNX's published cases leave out, against ONNX Runtime: folded at compile time, and on the device."""

import harness
import numpy as np
import onnx
import pytest
from checking import check, check_model, floats, normal, rng
from harness import ints


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 5, 7), (2, 3, 4, 7)]),
        ("ij,jk", [(3, 4), (4, 5)]),
        ("ba", [(3, 4)]),
        ("i,j->ji", [(3,), (4,)]),
        ("iji->j", [(4, 3, 4)]),
        ("...ii ->...i", [(2, 5, 5)]),
        ("...ij,...jk->...ik", [(2, 1, 3, 4), (1, 5, 4, 2)]),
        ("ab,bc,cd,b->da", [(2, 3), (3, 4), (4, 5), (3,)]),
        ("ij,kl->", [(2, 3), (4, 5)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = {f"x{i}": normal(*shape) for i, shape in enumerate(shapes)}
    expected = [np.asarray(np.einsum(equation, *inputs.values()))]
    check(f'y = Einsum<equation="{equation}">({", ".join(inputs)})', inputs, expected=expected)


@pytest.mark.parametrize(("length", "count", "largest"), [(19, 19, 1), (1000, 3, 1), (1000, 6, 0), (300, 70, 0)])
def test_top_k_with_ties(length, count, largest):
    x = np.round(normal(2, length, 3) * 2)
    x[0, 5:, 0] = -np.inf if largest else np.inf
    check(f"v, i = TopK<axis=1, largest={largest}>(x, k)", {"x": x}, {"k": ints(count)}, outputs="v i", tolerance=0)


@pytest.mark.parametrize("length", [19, 300])
def test_top_k_of_wide_integers(length):
    check("v, i = TopK(x, k)", {"x": rng.integers(-9, 9, (2, length)) << 30}, {"k": ints(3)}, outputs="v i")


@pytest.mark.parametrize("reduction", ["none", "add", "mul", "max", "min"])
def test_scatter_with_repeats_and_fewer_columns(reduction):
    inputs = {"x": normal(5, 37), "i": rng.integers(-5, 5, (7, 33)), "u": normal(7, 33)}
    check(f'y = ScatterElements<reduction="{reduction}">(x, i, u)', inputs)


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_scatter_slices_of_wide_integers(reduction):
    inputs = {"x": rng.integers(-(2**60), 2**60, (3, 4, 5)), "i": ints(2, -1, 0, 1).reshape(2, 1, 2)}
    check(f'y = ScatterND<reduction="{reduction}">(x, i, u)', inputs | {"u": rng.integers(-(2**60), 2**60, (2, 1, 5))})


@pytest.mark.parametrize(
    ("body", "index"),
    [("y = Gather(x, i)", 4), ("y = Gather(x, i)", 2**32), ("y = ScatterElements(x, i, u)", -5)],
)
def test_an_index_out_of_range_fails_the_call(body, index):
    inputs = {"x": normal(4), "i": ints(index), "u": normal(1)}
    with pytest.raises(harness.ToolError, match="index"):
        harness.run(harness.build(body, inputs), inputs)


@pytest.mark.parametrize("order", [0, 1])
def test_max_pool_indices_skip_padding(order):
    body = f"y, i = MaxPool<kernel_shape=[3,2], pads=[1,1,1,0], strides=[2,1], storage_order={order}>(x)"
    check(body, {"x": np.round(normal(1, 2, 5, 4))}, outputs="y i", tolerance=0)


@pytest.mark.parametrize(
    ("operator", "gates", "attributes"),
    [
        ("RNN", 1, 'activations=["Relu", "Sigmoid"]'),
        ("GRU", 3, "linear_before_reset=1"),
        ("GRU", 3, "clip=0.5"),
        ("LSTM", 4, "clip=1.5"),
        ("LSTM", 4, "input_forget=1"),
    ],
)
def test_bidirectional_layers_with_lengths(operator, gates, attributes):
    inputs = {"x": normal(3, 2, 5), "n": np.array([3, 2], np.int32), "h": normal(2, 2, 4)}
    weights = {"w": normal(2, gates * 4, 5), "r": normal(2, gates * 4, 4), "b": normal(2, gates * 8)}
    node = f'{operator}<direction="bidirectional", hidden_size=4, {attributes}>(x, w, r, b, n, h)'
    check(f"y, last = {node}", inputs, weights, outputs="y last")


EDGES = [
    0,
    1,
    -1,
    7,
    -7,
    127,
    -128,
    255,
    2**15,
    2**31 - 1,
    -(2**31),
    2**32 - 1,
    2**32,
    2**40 + 3,
    -(2**53) - 1,
    2**63 - 1,
]


@pytest.mark.parametrize("kind", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
def test_integers_at_their_edges(kind):
    a = np.array(EDGES).astype(kind).reshape(-1, 1)
    b = a.reshape(-1)
    divisor = np.where((b == 0) | (b == np.array(-1).astype(kind)), np.array(3, kind), b)
    rest = np.fmod(a, divisor)
    results = {
        "Add(a, b)": a + b,
        "Sub(a, b)": a - b,
        "Mul(a, b)": a * b,
        "Div(a, d)": (a - rest) // divisor,
        "Mod(a, d)": a % divisor,
        "Max(a, b)": np.maximum(a, b),
        "Less(a, b)": a < b,
        "Abs(b)": np.abs(b),
        "Cast<to=1>(b)": b.astype(np.float32),
        "Cast<to=7>(b)": b.astype(np.int64),
        "Cast<to=9>(b)": b != 0,
        "ArgMin<keepdims=0>(b)": np.asarray(np.argmin(b)),
        "ReduceMax<keepdims=0>(b)": np.asarray(b.max()),
    }
    names = [f"y{i}" for i in range(len(results))]
    body = " ".join(f"{name} = {node}" for name, node in zip(names, results, strict=True))
    check(body, {"a": a, "b": b, "d": divisor}, outputs=" ".join(names), expected=list(results.values()), tolerance=0)


@pytest.mark.parametrize("kind", ["uint8", "uint64"])
def test_shifts_by_any_amount(kind):
    x, by = np.array(EDGES).astype(kind).reshape(-1, 1), np.array([0, 1, 7, 8, 31, 32, 33, 63, 64, 200], kind)
    body = 'l = BitShift<direction="LEFT">(x, by) r = BitShift<direction="RIGHT">(x, by)'
    check(body, {"x": x, "by": by}, outputs="l r", expected=[x << by, x >> by])


def test_every_f16_and_the_ties_between():
    bits = np.arange(2**16, dtype=np.uint16)
    bits = bits[~np.isnan(bits.view(np.float16))]
    halves = bits.view(np.float16)
    with np.errstate(all="ignore"):
        between = np.append((halves[1:].astype(np.float32) + halves[:-1]) / 2, floats(65519, 65520, np.nan))
        expected = [halves, bits, between.astype(np.float16)]
    body = "decoded = BitCast<to=10>(bits) encoded = BitCast<to=4>(halves) rounded = Cast<to=10>(between)"
    inputs = {"bits": bits, "halves": halves, "between": between}
    check(body, inputs, opset=26, outputs="decoded encoded rounded", expected=expected, tolerance=0)


def test_quantizing_next_to_ties():
    scale = np.random.default_rng(1).uniform(0.001, 1, 64).astype(np.float32)
    x = (np.arange(255, dtype=np.float32)[:, None] + 0.5) * scale
    check("y = QuantizeLinear(x, scale)", {"x": x, "scale": scale}, expected=[np.rint(x / scale).astype(np.uint8)])


@pytest.mark.parametrize("last", [0, 1])
def test_argmax_with_nan_and_infinity(last):
    x = floats(np.nan, 1, np.inf, 1, np.nan, 1, -np.inf, -np.inf, np.nan, -0.0, 0, -0.0).reshape(4, 3)
    check(f"y = ArgMax<axis=1, select_last_index={last}>(x)", {"x": x})


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Upsample<scales=[1.0, 1.0, 2.0, 3.0]>(x)"),
        (7, "y = Clip<min=-0.5>(x)"),
        (9, "y = Slice<starts=[1, -3], ends=[9, -1], axes=[1, 3]>(x)"),
        (9, 'y = Pad<pads=[0, 0, 2, 1, 0, 0, 1, 3], mode="reflect">(x)'),
        (9, "y, unused = TopK<k=2>(x)"),
        (11, "y = Softmax(x)"),
        (11, "u = Unsqueeze<axes=[-1, 0]>(x) y = Squeeze<axes=[0]>(u)"),
        (11, "unused, y = Split<axis=2, split=[1, 3]>(x)"),
        (11, "y = ReduceSum<axes=[1, -1]>(x)"),
        (20, "y = GlobalLpPool<p=3>(x)"),
    ],
)
def test_older_forms(opset, body):
    check(body, {"x": normal(2, 3, 4, 5)}, opset=opset)


@pytest.mark.parametrize(
    ("node", "weights"),
    [
        ("Conv<group=2, dilations=[2,1], strides=[1,3], pads=[2,0,1,1]>", (6, 2, 3, 2)),
        ('Conv<group=4, auto_pad="SAME_LOWER", strides=[2,2]>', (4, 1, 2, 3)),
        ("ConvTranspose<group=2, strides=[2,3], pads=[1,0,0,2], output_padding=[1,1]>", (4, 3, 3, 4)),
        ("ConvTranspose<group=2, strides=[2,3], pads=[1,4,2,0], output_padding=[1,2]>", (4, 3, 4, 6)),
        ("ConvTranspose<strides=[2,2], dilations=[1,2], output_shape=[14,13]>", (4, 5, 2, 2)),
    ],
)
def test_grouped_convolutions(node, weights):
    check(f"y = {node}(x, w)", {"x": normal(2, 4, 7, 6)}, {"w": normal(*weights)})


SPELLED_OUT = {
    "gelu": "d = Div(x, root) e = Erf(d) g = Add(e, one) p = Mul(x, g) y = Mul(p, half)",
    "gelu_tanh": "h = Mul(x, half) c = Pow(x, three) m = Mul(c, small) a = Add(x, m) s = Mul(a, slope) t = Tanh(s) "
    "g = Add(t, one) y = Mul(h, g)",
    "layer_norm": "m = ReduceMean(x, last) c = Sub(x, m) s = Pow(c, two) v = ReduceMean(s, last) e = Add(v, small) "
    "d = Sqrt(e) y = Div(c, d)",
    "rms_norm": "s = Mul(x, x) v = ReduceMean(s, last) e = Add(small, v) d = Sqrt(e) r = Div(one, d) y = Mul(r, x)",
    "softmax": "m = ReduceMax(x, last) c = Sub(x, m) e = Exp(c) s = ReduceSum(e, last) y = Div(e, s)",
}


@pytest.mark.parametrize("name", SPELLED_OUT)
def test_spelled_out_composites(name):
    numbers = {"root": 2**0.5, "one": 1, "half": 0.5, "two": 2, "three": 3, "small": 0.044715}
    weights = {name: np.float32(value) for name, value in (numbers | {"slope": (2 / np.pi) ** 0.5}).items()}
    check(SPELLED_OUT[name], {"x": normal(3, 19)}, weights | {"last": ints(-1)})


def test_a_branch_chosen_by_shape():
    body = """rows = Shape<end=1>(x) single = Equal(rows, one) negated = Neg(x)
        y = If<then_branch = yes () => (int64[2, ?] a) { a = NonZero(x) },
               else_branch = no () => (float[2, 3] b) { b = Add(negated, negated) }>(single)"""
    x = normal(2, 3)
    check(body, {"x": x}, {"one": ints(1)}, expected=[-2 * x])


def test_functions_with_defaults_and_omitted_inputs():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 20, "own" : 1]>
        main (float[5] x, float top) => (float[5] y) { a = own.Twice<slope=0.5>(x, top) y = own.Leak(a) }
        <domain: "own", opset_import: ["" : 20, "own" : 1]>
        Twice <slope> (x, top) => (y) { a = own.Leak<slope: float = @slope>(x, top) y = Add(a, a) }
        <domain: "own", opset_import: ["" : 20]>
        Leak <slope: float = 0.25> (x, top) => (y) { a = LeakyRelu<alpha: float = @slope>(x) y = Clip(a, "", top) }""")
    check_model(model, {"x": floats(-4, -1, 0, 1, 4), "top": np.array(2, np.float32)}, 0, [floats(-1, -0.25, 0, 2, 4)])


def test_nodes_in_any_order():
    check("y = Add(a, b) b = Neg(a) a = Exp(x)", {"x": normal(3)}, expected=[np.zeros(3, np.float32)])
