"""The programs that users of the vendor's stack have reported, and the paths that random programs are too small for."""

import re

import numpy as np
import onnx
import pytest
from harness import ToolError, build, check, ints, normal, run, tool

PRECISIONS = pytest.mark.parametrize("precision", ["f32", "bf16"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("width", [32000, 50257])
def test_argmax_takes_the_first_of_equals(rng, width):
    x = normal(rng, 32, width)
    x[0, -1] = x[1, 0] = 64
    x[2, [257, width - 3]] = 64
    x[3] = -1 - np.abs(x[3]).round()
    check("y = ArgMax<axis=-1, keepdims=0>(x)", {"x": x}, precision="bf16")


@PRECISIONS
@pytest.mark.parametrize("shape", [(1, 1, 19, 19), (8, 49, 49)])
def test_masked_fill_of_odd_rows(rng, shape, precision):
    inputs = {"x": normal(rng, *shape), "mask": rng.random(shape) < 0.4}
    check("y = Where(mask, fill, x)", inputs, {"fill": np.float32(-100)}, precision=precision, exact=True)


def test_rows_wider_than_l1(rng):
    inputs = {"x": normal(rng, 3, 400_009), "pick": ints(2, 0, -2)}
    check("picked = Gather(x, pick) y = Neg(picked)", inputs, precision="f32", exact=True)


@PRECISIONS
def test_split_heads(rng, precision):
    body = """q0, k0, v0 = Split<axis=-1, num_outputs=3>(x)
        q1 = Reshape(q0, shape)  q = Transpose<perm=[0,2,1,3]>(q1)
        k1 = Reshape(k0, shape)  k = Transpose<perm=[0,2,3,1]>(k1)
        v1 = Reshape(v0, shape)  v = Transpose<perm=[0,2,1,3]>(v1)"""
    weights = {"shape": ints(2, 70, 3, 64)}
    check(body, {"x": normal(rng, 2, 70, 576)}, weights, precision=precision, exact=True, outputs="qkv")


@pytest.mark.parametrize("precision", ["f32", "bf16", "bfp8"])
def test_convolution_with_channels_last(rng, precision):
    body = """planes = Transpose<perm=[0,3,1,2]>(x)
        result = Conv<pads=[1,1,1,1]>(planes, w, b)
        y = Transpose<perm=[0,2,3,1]>(result)"""
    weights = {"w": normal(rng, 40, 64, 3, 3, scale=0.04), "b": normal(rng, 40)}
    check(body, {"x": normal(rng, 2, 14, 14, 64)}, weights, precision=precision)


@pytest.mark.parametrize("precision", ["bf16", "bfp8"])
@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 500, 2500), (300, 300, 300), (2500, 70, 33), (64, 9000, 100), (500, 33, 1100)]
)
def test_matmul_with_epilogue(rng, rows, depth, columns, precision):
    inputs = {"x": normal(rng, rows, depth), "skip": normal(rng, rows, columns)}
    weights = {"w": normal(rng, depth, columns, scale=depth**-0.5), "b": normal(rng, columns)}
    body = "p = MatMul(x, w)  q = Add(p, b)  r = Relu(q)  y = Add(r, skip)"
    check(body, inputs, weights, precision=precision)


def test_integer_matmul_is_exact(rng):
    inputs = {name: rng.integers(-3000, 3000, shape, np.int32) for name, shape in [("a", (33, 70)), ("b", (70, 19))]}
    check("y = MatMul(a, b)", inputs, precision="bf16")


def test_f32_matmul_keeps_all_bits():
    a = np.zeros((1, 40), np.float32)
    a[0, [0, 39]] = -(1 + 2**-23), 1
    check("y = MatMul(a, b)", {"a": a, "b": np.ones((40, 1), np.float32)}, exact=True)


@pytest.mark.parametrize("axes", [[0], [1], [2], [0, 1, 2]])
def test_split_reductions(rng, axes):
    shape = [3, 3, 3]
    shape[axes[-1]] = 5003
    inputs = {"x": rng.integers(-1000, 1000, shape, np.int32)}
    check("y = ReduceSum(x, axes)", inputs, {"axes": ints(*axes)})


def test_layer_keeps_activations_on_chip(rng):
    body = """u = MatMul(x, up)  g = Gelu(u)  d = MatMul(g, down)  r = Add(d, x)
        n = LayerNormalization(r, gamma, beta)  y = Softmax(n)"""
    x = normal(rng, 128, 256)
    weights = {"up": normal(rng, 256, 1024, scale=0.06), "down": normal(rng, 1024, 256, scale=0.03)}
    weights |= {"gamma": normal(rng, 256, scale=0.3), "beta": normal(rng, 256, scale=0.3)}
    result = check(body, {"x": x}, weights, precision="bf16")
    once = 2 * (2 * x.size + sum(value.size for value in weights.values()))
    assert result.report["dram_bytes"] <= 1.1 * once


@pytest.mark.parametrize("index", [10, -11, 2**40])
def test_index_out_of_range_fails_the_call(rng, index):
    inputs = {"table": normal(rng, 10, 40), "pick": ints(0, index)}
    with pytest.raises(ToolError, match="out of range for a dimension of extent 10"):
        run(build("y = Gather(table, pick)", inputs), inputs)


def test_results_may_be_arguments_constants_or_each_other(rng):
    body = "same = Identity(x)  known = Identity(w)  y = Neg(x)  again = Identity(y)  twin = Neg(x)"
    weights = {"w": normal(rng, 3, 5)}
    check(body, {"x": normal(rng, 5, 33)}, weights, exact=True, outputs=["same", "known", "y", "again", "twin"])


def test_a_long_chain_of_shuffles(rng):
    # Composed into one view, its index expression would double in length thirty times.
    steps = [f"t{i} = Transpose(r{i})  r{i + 1} = Reshape(t{i}, shape{i % 2})" for i in range(30)]
    weights = {"shape0": ints(7, 30), "shape1": ints(10, 21)}
    check(" ".join(steps), {"r0": normal(rng, 6, 35)}, weights, exact=True, outputs=["r30"])


def test_high_rank_with_shared_arguments(rng):
    body = (
        "t = Transpose<perm=[6,1,4,3,2,5,0,7]>(a)  s = Add(t, b)  m = ReduceMax(s, axes)  p = Mul(m, a)  y = Sub(p, b)"
    )
    inputs = {name: normal(rng, 2, 3, 2, 2, 2, 3, 2, 2) for name in "ab"}
    check(body, inputs, {"axes": ints(1, 4)})


@pytest.mark.parametrize(("channels", "taps", "stride", "pad"), [(3, 7, 2, 3), (3, 4, 4, 0), (20, 3, 1, 1)])
def test_few_channels_are_not_copied_element_by_element(rng, tmp_path, channels, taps, stride, pad):
    body = f"""c = Conv<strides=[{stride},{stride}], pads=[{pad},{pad},{pad},{pad}]>(x, w)
        y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(c)"""
    weights = {"w": normal(rng, 32, channels, taps, taps, scale=0.1)}
    inputs = {"x": normal(rng, 1, channels, 44, 52)}
    check(body, inputs, weights, precision="bf16")
    onnx.save(build(body, inputs, weights), tmp_path / "model.onnx")
    assert "tensix.fetch" not in tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=tensix")


def test_a_copy_reads_its_own_repeat_of_a_statistic(rng):
    body = "all = Concat<axis=0>(x, w)  s = ReduceSumSquare(all)  y = Expand(s, shape)"
    check(body, {"x": normal(rng, 33)}, {"w": normal(rng, 96), "shape": ints(17, 32)})


def test_bfp4_holds_small_whole_weights_exactly(rng):
    # With a 7 in every block of 16, the shared exponent makes a step of 1.
    w = rng.integers(-7, 8, (70, 96)).astype(np.float32)
    w[:, ::16] = 7
    check("y = MatMul(x, w)", {"x": np.eye(70, dtype=np.float32)}, {"w": w}, precision="bfp4", exact=True)


def test_a_node_has_a_precision_of_its_own(rng, tmp_path):
    inputs, weights = {"x": normal(rng, 256, 96)}, {"v": normal(rng, 96, 288), "w": normal(rng, 288, 64)}
    onnx.save(build("h = MatMul(x, v)  y = MatMul(h, w)", inputs, weights), tmp_path / "model.onnx")
    choices = ["--precision=bf16", "--precision=MatMul:h=f32", "--precision=*:y=bfp4"]
    kernels = tool("tt-compile", tmp_path / "model.onnx", *choices, "--emit=tensix")
    assert kernels.count("tensix.product") > 0
    assert kernels.count("tensix.matmul") == len(re.findall(r"tensix.matmul \S+ bfp4", kernels)) > 0
