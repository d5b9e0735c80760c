"""Extents that the inputs' shapes tell, within ranges."""

import re

import numpy as np
import pytest
from harness import TOLERANCES, ToolError, compare, ints, normal, reference, tool
from onnx import numpy_helper
from ranges import Binary, declare

rng = np.random.default_rng(0)
NUMBERS = {f"k{value}".replace("-", "m"): ints(value) for value in (-3, -1, 0, 1, 2, 3, 5, 6)}
WEIGHTS = NUMBERS | {
    "zero": np.int64(0),
    "one": np.int64(1),
    "far": ints(2**63 - 1),
    "near": ints(-(2**63)),
    "w": normal(rng, 6, 6),
    "g": normal(rng, 6),
    "table": normal(rng, 40, 6),
    "half": np.float32(0.5),
    "yes": np.array(True),
    "hidden": np.float32(-np.inf),
    "double": np.float32([1, 1, 2, 3]),
    "halve": np.float32([1, 1, 0.5, 1]),
    "factors": ints(1, 1, 2, 2),
    "pads": ints(0, 2, 1, 1, 3, 0),
    "filters": normal(rng, 4, 3, 3, 3),
    "spreaders": normal(rng, 3, 2, 4, 3),
    "c": normal(rng, 3),
}
SIZES = "b = Shape<end=1>(x) s = Shape<start=1, end=2>(x) n = Squeeze(s) "

# Each is of x, which is [b, s, 6].
SEQUENCES = {
    "sums": "y = ReduceSum(x, k1) z = ReduceMean<keepdims=0>(x) u = ReduceLogSumExp(x, k0)",
    "extremes": "y = ReduceMax(x, k1) z = ArgMin<axis=1>(x) f = Floor(x) u = ArgMax<axis=1, select_last_index=1>(f)",
    "integers": """i = Cast<to=6>(x) y = ReduceMin(i, k1) z = ReduceProd(i, k0)
        p = Greater(x, half) u = ReduceMin(p, k1)""",
    "attention": "t = Transpose<perm=[0,2,1]>(x) q = MatMul(x, t) p = Softmax(q) y = MatMul(p, x) z = MatMul(t, x)",
    "masked attention": """t = Transpose<perm=[0,2,1]>(x) q = MatMul(x, t) h = Mul(q, half) m = ReduceMax(t, k1)
        a = Add(h, m) y = Softmax(a) p = Greater(m, half) n = Or(p, yes) e = Where(n, q, hidden) z = Softmax(e)""",
    "norms": "y = LayerNormalization(x, g) z = LayerNormalization<axis=1>(x, g) u = LogSoftmax<axis=1>(x)",
    "merged rows": "f = Flatten<axis=2>(x) m = MatMul(f, w) h = Shape(x) y = Reshape(m, h) z = Softmax<axis=0>(m)",
    "heads": SIZES + "h = Concat<axis=0>(b, km1, k2, k3) r = Reshape(x, h) y = Transpose<perm=[0,2,1,3]>(r)",
    "rows across": SIZES + "h = Concat<axis=0>(s, k3, b, km1) y = Reshape(x, h) z = Reshape(x, km1)",
    "slices": "y = Slice(x, km3, far, k1) z = Slice(x, k1, km1, k1, k2) u = Slice(x, km1, near, k1, km1)",
    "last token": "l = Neg(one) y = Gather<axis=1>(x, l) z = Gather<axis=1>(x, zero)",
    "joins": "m = ReduceMax(x, k1) y = Concat<axis=1>(m, x, m, m, x) z = Concat<axis=1>(x, m) u = Concat<axis=0>(x, x)",
    "pads": 'y = Pad(x, pads, half) z = Pad<mode="edge">(x, pads)',
    "positions": SIZES
    + "r = Range(zero, n, one) e = Gather(table, r) y = Add(x, e) z = Slice(table, k0, s) u = Size(x)",
    "causal mask": SIZES + "h = Concat<axis=0>(s, s) o = ConstantOfShape<value=float[1] {1}>(h) y = Trilu<upper=0>(o)",
    "expanded": SIZES + "h = Concat<axis=0>(b, k1, k1) y = Expand(w, h) r = Concat<axis=0>(k2, b, k1) z = Tile(x, r)",
    "running sums": "y = CumSum(x, one) z = CumSum<reverse=1, exclusive=1>(x, one)",
    "top-k": "y, z = TopK<axis=1>(x, k1) u, v = TopK<axis=0, largest=0>(x, k1)",
    "own elements": """i = ArgMax<axis=1>(x) y = GatherElements<axis=1>(x, i)
        n = Neg(y) z = ScatterElements<axis=1>(x, i, n)""",
    "einsum": 'y = Einsum<equation="bsh,bth->st">(x, x)',
}

# Each is of x, which is [b, 3, h, w].
IMAGES = {
    "strided convolution": "y = Conv<pads=[1,1,1,1], strides=[2,1]>(x, filters) z = GlobalAveragePool(y)",
    "same padding": 'y = Conv<auto_pad="SAME_UPPER", strides=[2,2]>(x, filters)',
    "transposed convolution": "y = ConvTranspose<strides=[2,2], pads=[1,0,1,1]>(x, spreaders)",
    "pools": """y = MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,0], ceil_mode=1>(x)
        z = AveragePool<kernel_shape=[3,3], strides=[2,1], pads=[1,1,1,1]>(x)
        u = AveragePool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1, count_include_pad=1>(x)""",
    "resizing": """y = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, "", double)
        z = Resize<mode="linear">(x, "", halve)
        s = Shape(x) t = Mul(s, factors) u = Resize<mode="cubic">(x, "", "", t)""",
    "instance norm": "y = InstanceNormalization(x, c, c)",
}


def model_of(signature, body):
    words = set(re.findall(r"\w+", body))
    weights = {name: value for name, value in WEIGHTS.items() if name in words}
    return declare(signature, body, weights, [name for name in "yzuv" if name in words])


def values(*shape):
    return {"x": rng.standard_normal(shape, np.float32) * 2}


@pytest.mark.parametrize("name", SEQUENCES)
def test_sequences_of_any_length(name, tmp_path):
    model = model_of("float[B, S, 6] x", SEQUENCES[name])
    binary = Binary(tmp_path, model, "--dim=B=1..3", "--dim=S=1..37", "--schedules=1")
    binary.check(values(2, 5, 6), values(1, 1, 6), values(3, 37, 6))


@pytest.mark.parametrize("name", IMAGES)
def test_images_of_any_size(name, tmp_path):
    model = model_of("float[B, 3, H, W] x", IMAGES[name])
    binary = Binary(tmp_path, model, "--dim=B=1..2", "--dim=H=3..12", "--dim=W=3..35", "--schedules=1")
    binary.check(values(1, 3, 3, 4), values(2, 3, 8, 33), values(1, 3, 12, 35))


@pytest.mark.parametrize("target", ["n150", "n300"])
def test_garbage_stays_out_of_the_matrix_unit(target, tmp_path):
    model = model_of("float[B, S, 6] x", SEQUENCES["attention"])
    flags = ["--dim=B=1..4", "--dim=S=1..100", "--precision=bf16", "--schedules=1"]
    calls = [{"x": normal(rng, *shape, 6)} for shape in [(1, 3), (3, 70)]]
    Binary(tmp_path, model, *flags, target=target).check(*calls, tolerance=TOLERANCES["bf16"])


def test_an_extent_may_be_zero(tmp_path):
    model = model_of("float[S, 6] x", "y = Concat<axis=0>(x, w) z = ReduceSum(x, k0) u = Relu(x)")
    Binary(tmp_path, model, "--dim=S=0..4").check(values(0, 6), values(4, 6))


def test_attention_to_nothing_gives_zeros(tmp_path):
    model = model_of("float[S, 6] x", "t = Transpose(x) q = MatMul(w, t) p = Softmax(q) y = MatMul(p, x)")
    [[y]] = Binary(tmp_path, model, "--dim=S=0..4").call(values(0, 6))
    compare(y, np.zeros((6, 6), np.float32), 0)


def test_schedules_can_be_watched_tuned_and_profiled(tmp_path):
    model = declare("float[S, 64] x", "y = ReduceSum(x)")
    binary = Binary(tmp_path, model, "--dim=S=1..3000", "--schedules=2", "--watch", "--tune")
    printed = tool("tt-exec", binary.path, "--input=[" + "1," * 127 + "1]", "--profile")
    assert "schedule for" in binary.signature() and printed.startswith("y: f32[1, 1] = [128]\nregion")


def test_merging_and_splitting_dimensions_moves_nothing(tmp_path):
    body = "f = Flatten<axis=2>(x) m = MatMul(f, w) h = Shape(x) y = Reshape(m, h)"
    Binary(tmp_path, model_of("float[B, S, 6] x", body), "--dim=B=1..3", "--dim=S=1..37")
    text = tool("tt-compile", tmp_path / "model.onnx", "--dim=B=1..3", "--dim=S=1..37", "--emit=tt")
    assert set(re.findall(r"= tt\.(\w+)", text)) == {"reshape", "matmul"}


def test_a_vector_of_positions_takes_one_hidden_input(tmp_path):
    model = model_of("float[S, 6] x", "s = Shape<end=1>(x) y = Add(positions, s)")
    model.graph.initializer.append(numpy_helper.from_array(np.arange(64), "positions"))
    Binary(tmp_path, model, "--dim=S=1..9").check(values(4, 6))
    assert tool("tt-compile", tmp_path / "model.onnx", "--dim=S=1..9", "--emit=tt").count('"tt.extent.') == 1


def test_a_short_call_runs_a_schedule_of_its_own(tmp_path):
    model = declare("float[S, 256] x", "y = MatMul(x, w)", {"w": normal(rng, 256, 256, scale=0.06)})
    binary = Binary(tmp_path, model, "--dim=S=1..2048", "--precision=bf16", "--schedules=3")
    assert binary.signature().count("schedule for S=1..") == 2
    binary.check({"x": normal(rng, 20, 256)}, {"x": normal(rng, 2000, 256)}, tolerance=TOLERANCES["bf16"])
    short, long = binary.report["cycles_of_calls"]
    assert short < long
    # They share their weights.
    assert binary.path.stat().st_size < 2 * 256 * 256 * 2 + 200_000


def test_schedules_survive_a_stop_at_a_stage(tmp_path):
    model = declare("float[S, 256] x", "y = MatMul(x, w)", {"w": normal(rng, 256, 256)})
    flags = ["--dim=S=1..2048", "--precision=bf16", "--schedules=2"]
    binary = Binary(tmp_path, model, *flags)
    tool("tt-compile", tmp_path / "model.onnx", *flags, "--emit=planned", "-o", tmp_path / "planned.mlir")
    whole = binary.signature()
    tool("tt-compile", tmp_path / "planned.mlir", "-o", binary.path)
    assert binary.signature() == whole


@pytest.fixture(scope="module")
def sum_of_three(tmp_path_factory):
    model = declare("float[n, 2] x, float[n, 2] p, float[m, 2] q", "y = Sum(x, p, q)")
    return Binary(tmp_path_factory.mktemp("sum"), model, "--dim=n=2..5", "--dim=m=1..9")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(6, 2), (6, 2), (6, 2)], "dimension 'n' is 6, outside its range 2..5"),
        ([(1, 2), (1, 2), (1, 2)], "dimension 'n' is 1, outside its range 2..5"),
        ([(3, 2), (4, 2), (3, 2)], "dimension 'n' is 3 in input 'x', but 4 in input 'p'"),
        ([(3, 2), (3, 2), (4, 2)], "node 'Sum:y' needs n to equal m, but these are 3 and 4"),
        ([(3, 3), (3, 2), (3, 2)], "input 'x' must be f32[?, 2], not f32[3, 3]"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(sum_of_three, shapes, message):
    with pytest.raises(ToolError, match=re.escape(message)):
        sum_of_three.call({name: np.zeros(shape, np.float32) for name, shape in zip("xpq", shapes, strict=True)})


def test_literals_tell_their_extent(sum_of_three):
    inputs = [f"--input={name}=[1,2,3,4,5,6]" for name in "xpq"]
    assert tool("tt-exec", sum_of_three.path, *inputs) == "y: f32[3, 2] = [3, 6, 9, 12, 15, 18]\n"
    with pytest.raises(ToolError, match=re.escape("output 'y' is f32[3, 2], and should be f32[2, 2]")):
        tool("tt-exec", sum_of_three.path, *inputs, "--expect=[3,6,9,12]")


def test_an_index_beyond_the_extent_fails_the_call(tmp_path):
    binary = Binary(tmp_path, declare("float[n] x, int64[m] i", "y = Gather(x, i)"), "--dim=n=1..9", "--dim=m=1..4")
    binary.check(values(5) | {"i": ints(4, -5, -1)})
    for index in (5, -6):
        with pytest.raises(ToolError, match="an index is out of range for a dimension that varies, in node 'Gather:y'"):
            binary.call(values(5) | {"i": ints(0, index)})


@pytest.mark.parametrize(
    ("body", "flag", "message"),
    [
        ("y = Relu(x)", "--dim=n=5..2", "the range 5..2, which is empty"),
        ("y = Relu(x)", "--dim=n=1..", "takes NAME=N with a whole number N, or NAME=LOW..HIGH"),
        ("y = Squeeze(x)", "--dim=n=1..4", "Squeeze needs a fixed extent here, but n varies"),
        ("y = Add(x, w)", "--dim=n=2..4", "Add needs n to equal 6, which it never is"),
    ],
)
def test_what_cannot_vary_is_refused(body, flag, message, tmp_path):
    with pytest.raises(ToolError, match=re.escape(message)):
        Binary(tmp_path, model_of("float[n, 6] x", body), flag)


OPEN = """func.func @main(%x: tensor<?x?x4xf32> {tt.name = "x"})
    -> (tensor<?x4xf32> {tt.name = "y"}, tensor<?x?x4xf32>) {
  %two = arith.constant dense<2.0> : tensor<f32>
  %rows = tt.reshape %x : (tensor<?x?x4xf32>) -> tensor<?x4xf32>
  %doubled = tt.elementwise mul %rows, %two : (tensor<?x4xf32>, tensor<f32>) -> tensor<?x4xf32>
  %y = tt.softmax %doubled axis 0 : tensor<?x4xf32>
  %rest = tt.slice %x starts [0, 1, 0] sizes [9, 3, 4] : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  %z = tt.pad %rest low [0, 0, 0] high [1, 0, 0] fill(7.0 : f32) : (tensor<?x?x4xf32>) -> tensor<?x?x4xf32>
  return %y, %z : tensor<?x4xf32>, tensor<?x?x4xf32>
}"""


def test_open_dimensions_in_mlir(tmp_path):
    source, binary = tmp_path / "model.mlir", tmp_path / "model.ttb"
    source.write_text(OPEN)
    flags = ["--dim=x.0=1..3", "--dim=x.1=1..9", "--schedules=1", "-o", binary]
    tool("tt-compile", source, *flags)
    for x in (normal(rng, 2, 3, 4), normal(rng, 1, 9, 4)):
        np.save(tmp_path / "x.npy", x)
        files = [f"--output=y={tmp_path / 'y.npy'}", f"--output={tmp_path / 'z.npy'}", f"--input={tmp_path / 'x.npy'}"]
        tool("tt-exec", binary, "--device=sim:garbage", *files)
        powers = np.exp(2 * x.reshape(-1, 4))
        compare(np.load(tmp_path / "y.npy"), powers / powers.sum(0), TOLERANCES["f32"])
        compare(np.load(tmp_path / "z.npy"), np.pad(x[:, 1:4], [(0, 1), (0, 0), (0, 0)], constant_values=7), 0)
    with pytest.raises(ToolError, match="dimension 'x.1' is symbolic"):
        tool("tt-compile", source, flags[0], "-o", binary)
    softmax = "tt.softmax %doubled axis 0 : tensor<?x4xf32>"
    for wrong, message in [
        ('"tt.softmax"(%doubled) : (tensor<?x4xf32>) -> tensor<?x4xf32>', "requires attribute 'axis'"),
        ('"tt.matmul"(%doubled) : (tensor<?x4xf32>) -> tensor<?x4xf32>', "expected 2 operands"),
        (softmax.replace("axis 0", "axis 2"), "axis 2 is out of range"),
    ]:
        source.write_text(OPEN.replace(softmax, wrong))
        with pytest.raises(ToolError, match=re.escape(message)):
            tool("tt-compile", source, *flags)


DECODER = """
    e = Gather(table, token) k = Unsqueeze(e, k1) present = Concat<axis=2>(past, k)
    t = Transpose<perm=[0,1,3,2]>(present) scores = MatMul(k, t) m = Unsqueeze(mask, middle) biased = Add(scores, m)
    p = Softmax(biased) y = MatMul(p, present)"""


def decoder(folder, *flags, target="n150"):
    signature = "int64[B, S] token, float[B, T] mask, float[B, 1, P, 6] past"
    weights = {"table": WEIGHTS["table"], "k1": ints(1), "middle": ints(1, 2)}
    model = declare(signature, DECODER, weights, ["y", "present"])
    return Binary(folder, model, "--feed=present=past", *flags, target=target)


@pytest.mark.parametrize(
    ("flags", "batch", "lengths", "target"),
    [
        (["--dim=B=1", "--dim=S=1"], 1, [1, 1, 1], "n150"),
        (["--dim=B=1..3", "--dim=S=1..40", "--schedules=4"], 2, [31, 1, 1, 3, 1], "n150"),
        (["--dim=B=1", "--dim=S=1"], 1, [1, 1, 1], "n300"),
    ],
)
def test_a_cache_grows(flags, batch, lengths, target, tmp_path):
    binary = decoder(tmp_path, *flags, "--dim=P=0..2047", "--dim=T=1..2048", target=target)
    calls = [
        {"token": rng.integers(0, 40, (batch, length)), "mask": normal(rng, batch, total)}
        for length, total in zip(lengths, np.cumsum(lengths), strict=True)
    ]
    past = np.zeros((batch, 1, 0, 6), np.float32)
    for inputs, outputs in zip(calls, binary.call(*calls, flags=["--zero-state"]), strict=True):
        y, past = reference(binary.model, inputs | {"past": past})
        compare(outputs[0], y, TOLERANCES["f32"])
        compare(outputs[1], past, 0)
    assert ("updates past" in binary.signature()) == (max(lengths) == 1 and target == "n150")


def test_a_full_cache_refuses_the_next_call(tmp_path):
    model = declare("float[1, 4] x, float[P, 4] past", "y = Concat<axis=0>(past, x)")
    binary = Binary(tmp_path, model, "--dim=P=0..2", "--feed=y=past")
    assert tool("tt-exec", binary.path, "--input=x=[1]", "--zero-state", "--calls=3").startswith("y: f32[3, 4]")
    with pytest.raises(ToolError, match=re.escape("call 4: dimension 'P' is 3, outside its range 0..2")):
        tool("tt-exec", binary.path, "--input=x=[1]", "--zero-state", "--calls=4")


def test_an_entry_point_of_fixed_shapes_starts_a_cache(tmp_path):
    for name, signature, body in [
        ("start", "float[2] prompt", "y = Neg(prompt)"),
        ("step", "float[1] x, float[P] past", "y = Concat<axis=0>(past, x)"),
    ]:
        (tmp_path / f"{name}.onnx").write_bytes(declare(signature, body).SerializeToString())
    entries = [tmp_path / "start.onnx", f"--entry=step={tmp_path / 'step.onnx'},P=1..9"]
    tool("tt-compile", *entries, "--feed=y=past", "-o", tmp_path / "both.ttb")
    calls = ["--call=start", "--call-input=[1,2]", "--call=step:2", "--call-input=x=[7]", "--call=step"]
    assert tool("tt-exec", tmp_path / "both.ttb", *calls, "--call-input=x=[9]") == "y: f32[5] = [-1, -2, 7, 7, 9]\n"


def test_the_mean_of_nothing_is_zero(rng, tmp_path):
    body = "y = ReduceMean(x, first) none = Slice(x, first, first) z = ReduceMean(none, first)"
    model = declare("float[n, 3] x", body, {"first": ints(0)}, "yz")
    Binary(tmp_path, model, "--dim=n=0..40", "--schedules=1").check({"x": normal(rng, 0, 3)}, {"x": normal(rng, 7, 3)})
