"""The faster ways to place work on the chip. Each test shows that its way was taken, and that the result is right."""

import re

import numpy as np
import onnx
import pytest
from harness import TOLERANCES, ToolError, build, check, compare, devices, ints, normal, reference, run, tool


def layers(rng, count, width):
    body = " ".join(f"p{i} = MatMul(x{i}, w{i})  x{i + 1} = Tanh(p{i})" for i in range(count))
    weights = {f"w{i}": normal(rng, width, width, scale=width**-0.5) for i in range(count)}
    return f"{body} y = Identity(x{count})", weights


def test_small_weights_stay_in_l1(rng):
    body, weights = layers(rng, 2, 200)
    inputs = {"x0": normal(rng, 70, 200)}
    model = build(body, inputs, weights)
    result = run(model, inputs, "bf16")
    compare(result.outputs[0], reference(model, inputs)[0], TOLERANCES["bf16"])
    assert result.report["dram_bytes"] <= 2 * 2 * 96 * 224


def test_weights_come_back_after_another_entry_point(rng, tmp_path):
    x, expected = normal(rng, 64, 160), {}
    for name in ("first", "second"):
        body, weights = layers(rng, 2, 160)
        model = build(body, {"x0": x}, weights)
        onnx.save(model, tmp_path / f"{name}.onnx")
        [expected[name]] = reference(model, {"x0": x})
    np.save(tmp_path / "x.npy", x)
    binary, calls = tmp_path / "both.ttb", ["first", "first", "second", "first", "second", "second"]
    tool("tt-compile", tmp_path / "first.onnx", tmp_path / "second.onnx", "--precision=bf16", "-o", binary)
    assert "endPreparation" in tool("tt-objdump", binary)
    files = [f"--input=x0={tmp_path / 'x.npy'}", f"--collect=y={tmp_path / 'y.npy'}"]
    for device in devices("n150"):
        tool("tt-exec", binary, f"--device={device}", *files, *(f"--call={name}" for name in calls))
        compare(np.load(tmp_path / "y.npy"), np.stack([expected[name] for name in calls]), TOLERANCES["bf16"])


def test_weights_beyond_l1_are_prefetched(rng, kernels, tmp_path):
    body, weights = layers(rng, 28, 1280)
    plan = kernels(body, {"x0": normal(rng, 3, 1280)}, weights)
    assert any("resident" not in line for line in re.findall(r"sched\.copy .*", plan))

    program = tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=tensix")
    (tmp_path / "wrong.mlir").write_text(re.sub(r"tensix\.await_prefetch .*", "", program))
    with pytest.raises(ToolError, match=r"a tensix\.await_prefetch is missing"):
        tool("tt-opt", tmp_path / "wrong.mlir", "--tensix-check")


@pytest.mark.parametrize("shape", [(333, 1500, 421), (1200, 2100, 390), (50, 2100, 1300)])
def test_a_product_starts_on_its_first_pages(rng, kernels, shape):
    rows, depth, columns = shape
    text = kernels("y = MatMul(a, b)", {"a": normal(rng, rows, depth), "b": normal(rng, depth, columns)})
    assert int(re.search(r"blocking<.*?depth = (\d+)", text)[1]) < depth / 32


def test_many_tiles_come_over_both_nocs(rng, kernels):
    body = "a = Softmax(x)  t = Transpose<perm=[1,0,2]>(a)  y = Softmax<axis=1>(t)"
    assert "either_way" in kernels(body, {"x": normal(rng, 64, 64, 300)}, precision="f32")


@pytest.mark.parametrize("precision", ["bf16", "bfp8"])
def test_bias_residual_and_relu_cost_no_vector_work(rng, kernels, precision):
    body = "p = MatMul(x, w)  b = Add(p, c)  r = Add(b, z)  y = Relu(r)"
    inputs = {"x": normal(rng, 300, 130), "z": normal(rng, 300, 270)}
    text = kernels(body, inputs, {"w": normal(rng, 130, 270, scale=0.1), "c": normal(rng, 270)}, precision)
    assert "rectifies" in text
    assert "tensix.map" not in text


def test_an_activation_runs_beside_the_matrix_unit(rng, kernels):
    text = kernels(
        "p = MatMul(x, w)  y = Gelu(p)", {"x": normal(rng, 600, 400)}, {"w": normal(rng, 400, 700, scale=0.05)}
    )
    assert "tensix.before_pack" in text


@pytest.mark.parametrize("tokens", [97, 160])
def test_attention_hands_its_rows_on(rng, kernels, tokens):
    body = "s = MatMul(q, k)  scaled = Mul(s, scale)  p = Softmax(scaled)  y = MatMul(p, v)"
    shapes = {"q": (36, tokens, 40), "k": (36, 40, tokens), "v": (36, tokens, 40)}
    inputs = {name: normal(rng, *shape) for name, shape in shapes.items()}
    assert "one_row" in kernels(body, inputs, {"scale": np.float32(0.16)})


def test_a_deep_sum_is_split(rng, kernels):
    text = kernels("y = MatMul(a, b)", {"a": normal(rng, 20, 32768), "b": normal(rng, 32768, 40)})
    assert len(re.findall(r"tt\.generic", text)) > 1


VIEWS = {
    "transpose": ("y = Transpose(x)", {}),
    "slice": ("y = Slice(x, a, b, c)", {"a": ints(3), "b": ints(190), "c": ints(1)}),
    "stride": ("y = Slice(x, a, b, c, d)", {"a": ints(1), "b": ints(200), "c": ints(1), "d": ints(3)}),
    "flip": ("y = Slice(x, a, b, c, a)", {"a": ints(-1), "b": ints(-999), "c": ints(1)}),
    "pad": ("y = Pad(x, p)", {"p": ints(1, 2, 3, 5)}),
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_views_of_columns_keep_every_bit_without_element_copies(rng, kernels, view, dtype):
    x = rng.integers(0, 0x7F000000, (210, 200)).astype(np.uint32) | rng.integers(0, 2, (210, 200), np.uint32) << 31
    body, weights = VIEWS[view]
    x = (x | 0x00800000).view(dtype)
    assert "tensix.fetch" not in kernels(body, {"x": x}, weights, "f32", exact=True)


def test_many_gathered_columns_go_through_a_transpose(rng):
    inputs, weights = {"x": normal(rng, 400, 400)}, {"at": rng.permutation(400)}
    assert check("y = Gather<axis=1>(x, at)", inputs, weights, precision="bf16", exact=True).report["cycles"] < 60_000


def test_rows_are_cut_shorter_without_element_copies(rng, kernels):
    weights = {"shape": ints(-1, 49), "w": normal(rng, 49, 64)}
    text = kernels("a = Softmax(x)  t = Reshape(a, shape)  y = MatMul(t, w)", {"x": normal(rng, 200, 490)}, weights)
    assert "tensix.fetch" not in text


@pytest.mark.parametrize(
    ("before", "after"), [((300, 500), (1200, 125)), ((1200, 125), (300, 500)), ((400, 210), (280, 300))]
)
@pytest.mark.parametrize("first", ["Identity", "Softmax"])
def test_rows_are_cut_anew_without_element_copies(rng, kernels, before, after, first):
    body = f"a = {first}(x)  t = Reshape(a, shape)  s = Mul(t, scale)  y = Softmax(s)"
    text = kernels(body, {"x": normal(rng, *before)}, {"shape": ints(*after), "scale": np.float32(3)}, "f32")
    assert "tensix.fetch" not in text
    assert not re.search(r"lanewise domain \[\d{3,}, (\d+, )*\d{3,}, 1\]", text)


def test_a_pixel_shuffle_needs_no_element_copies(rng, kernels):
    body = 'a = Softmax(x)  t = DepthToSpace<blocksize=2, mode="CRD">(a)  y = Softmax(t)'
    assert "tensix.fetch" not in kernels(body, {"x": normal(rng, 1, 32, 45, 50)})


@pytest.mark.parametrize("shape", [(8, 64, 256), (300, 700, 900), (20, 1500, 2100)])
def test_bfp4_weights_can_be_streamed(rng, shape):
    rows, depth, columns = shape
    x, w = (rng.integers(-1, 2, each).astype(np.float32) for each in ((rows, depth), (depth, columns)))
    check("p = MatMul(x, w)  y = Relu(p)", {"x": x}, {"w": w}, precision="bfp4", exact=True)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_odd_rows_are_repeated_without_element_copies(rng, kernels, precision):
    text = kernels("y = Tile(x, repeats)", {"x": normal(rng, 150, 203)}, {"repeats": ints(2, 3)}, precision, exact=True)
    assert "tensix.fetch" not in text


def test_many_repeats_need_no_element_copies(rng, kernels):
    text = kernels("y = Tile(x, repeats)", {"x": normal(rng, 100, 49)}, {"repeats": ints(5, 7)}, exact=True)
    assert "tensix.fetch" not in text


def test_a_convolution_is_shuffled_in_bf16_without_element_copies(rng, kernels):
    x, w = (rng.integers(-1, 2, shape).astype(np.float32) for shape in ((1, 32, 64, 64), (64, 32, 3, 3)))
    body = 't = Conv<pads=[1, 1, 1, 1]>(x, w)  u = DepthToSpace<blocksize=2, mode="CRD">(t)  y = Relu(u)'
    text = kernels(body, {"x": x}, {"w": w}, exact=True)
    assert "tensix.fetch" not in text
    assert "#tt.tiles<f32>" not in text


def test_rows_behind_one_index_are_read_together(rng):
    x, at = np.round(normal(rng, 2, 40, 23, 64, scale=9)), rng.integers(-40, 40, 70)
    weights = {"w": np.eye(64, dtype=np.float32)}
    body = "a = MatMul(x, w)  g = Gather<axis=1>(a, at)  y = MatMul(g, w)"
    check(body, {"x": x, "at": at}, weights, precision="bf16", exact=True)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_lone_row_is_repeated_only_where_it_is_broadcast(rng, precision):
    body = "h = MatMul(x, w)  a = Tanh(h)  g = MatMul(a, w)  y = Softmax(g)  z = Add(m, a)"
    inputs = {"x": normal(rng, 1, 200), "m": normal(rng, 45, 200)}
    check(body, inputs, {"w": normal(rng, 200, 200, scale=0.07)}, precision=precision, outputs=("y", "z"))


def test_gathered_elements_are_spread_over_the_workers(rng):
    inputs = {"x": normal(rng, 32, 4000), "at": rng.integers(0, 4000, (32, 32))}
    model = build("y = GatherElements<axis=1>(x, at)", inputs)
    result = run(model, inputs, "bf16")
    compare(result.outputs[0], reference(model, inputs)[0], 0)
    # One worker would wait 500 modelled cycles for each of the 1,024.
    assert result.report["cycles"] < 100_000


@pytest.mark.parametrize("channels", [20, 45, 91])
def test_odd_channels_are_padded_with_zeros(rng, kernels, channels):
    body = "e = Abs(x)  y = Conv<pads=[1,1,1,1], strides=[1,2]>(e, w)"
    weights = {"w": normal(rng, 33, channels, 3, 3, scale=0.05)}
    inputs = {"x": normal(rng, 2, channels, 9, 12)}
    text = kernels(body, inputs, weights, "f32", assume=["channels padded to whole tiles: yes"])
    assert re.search(rf"contract .*, {9 * -(-channels // 32) * 32}\]", text)


def test_code_goes_on_at_the_end_of_l1(rng, tmp_path):
    widths = range(33, 113)
    body = " ".join(f"p{n} = MatMul(x{n}, w{n})  x{n + 1} = Sin(p{n})" for n in widths) + " y = Identity(x113)"
    inputs = {"x33": normal(rng, 5, 33)}
    model = build(body, inputs, {f"w{n}": normal(rng, n, n + 1, scale=n**-0.5) for n in widths})
    compare(run(model, inputs).outputs[0], reference(model, inputs)[0], 10 * TOLERANCES["f32"])
    onnx.save(model, tmp_path / "model.onnx")
    tool("tt-compile", tmp_path / "model.onnx", "-o", tmp_path / "model.ttb")
    sizes = dict(re.findall(r"(0x\w+) +(\d+)  code$", tool("tt-objdump", "--memory-map", tmp_path / "model.ttb"), re.M))
    assert len(sizes) == 2
    assert sum(map(int, sizes.values())) > 192 << 10

    # Where too little room was left, memory is planned anew.
    cramped, planned, x, y = (tmp_path / name for name in ("cramped.mlir", "planned.mlir", "x.npy", "y.npy"))
    tool("tt-compile", tmp_path / "model.onnx", "--emit=primitives", "-o", cramped)
    text = cramped.read_text()
    cramped.write_text(re.sub(r"(module .*attributes \{)", r"\1tt.code_reserve = 0, ", text))
    tool("tt-compile", cramped, "--emit=planned", "-o", planned)
    with pytest.raises(ToolError, match="the program's code takes"):
        tool("tt-compile", planned, "-o", tmp_path / "model.ttb")
    tool("tt-compile", cramped, "-o", tmp_path / "model.ttb")
    np.save(x, inputs["x33"])
    tool("tt-exec", tmp_path / "model.ttb", f"--input={x}", f"--output={y}")
    compare(np.load(y), reference(model, inputs)[0], 10 * TOLERANCES["f32"])


def test_a_small_table_is_looked_up_by_rows_before_a_transpose(rng, kernels):
    inputs = {"table": np.round(normal(rng, 32, 12, scale=9)), "at": rng.integers(0, 32, (100, 90))}
    text = kernels("g = Gather(table, at)  y = Transpose<perm=[2,0,1]>(g)", inputs, exact=True)
    assert not re.search(r"tensix.fetch .*bf16", text)


def test_a_large_gather_of_constants_is_folded(rng, kernels):
    weights = {"table": normal(rng, 12, 700), "at": rng.integers(0, 700, (197, 197))}
    text = kernels("g = Gather<axis=1>(table, at)  y = Add(x, g)", {"x": normal(rng, 12, 197, 197)}, weights)
    assert "tensix.fetch" not in text


@pytest.mark.parametrize(("heads", "tokens", "width"), [(24, 197, 64), (6, 1500, 32), (2, 4810, 40)])
def test_attention_keeps_its_scores_from_dram_however_long_or_odd(rng, kernels, heads, tokens, width):
    """Those of the last outgrow L1, so they must pass row by row."""
    body = "t = Transpose<perm=[0,2,1]>(k)  s = MatMul(q, t)  p = Softmax(s)  y = MatMul(p, v)"
    inputs = {name: normal(rng, heads, tokens, width, scale=0.5) for name in "qkv"}
    spaces = re.findall(rf"= sched\.buffer .*{tokens}x{tokens}xf32.* in (l1|dram)", kernels(body, inputs))
    assert set(spaces) == {"l1"}


@pytest.mark.parametrize(("precision", "clears"), [("bf16", 1), ("f32", 2)])
def test_the_matrix_unit_needs_zeros_in_one_factor(rng, kernels, precision, clears):
    inputs = {"a": np.round(normal(rng, 70, 45)), "b": np.round(normal(rng, 45, 50))}
    text = kernels("y = MatMul(a, b)", inputs, precision=precision, exact=True)
    assert len(set(re.findall(r"tensix.clear_padding .*?(%c\d+_i32\S* \w* ?%c\d+)", text))) == clears


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("factor", [2, 3, 4])
@pytest.mark.parametrize("width", [16, 21])
def test_interleaved_rows_are_joined_to_others(rng, precision, factor, width):
    inputs = {"x": np.round(normal(rng, 5, width, factor * 32)), "z": np.round(normal(rng, 5, factor * width, 48))}
    weights = {"rows": ints(5, factor * width, 32), "w": np.eye(80, dtype=np.float32)}
    body = "n = Neg(x)  r = Reshape(n, rows)  c = Concat<axis=2>(z, r)  y = MatMul(c, w)"
    check(body, inputs, weights, precision=precision, exact=True)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("columns", [40, 70, 97])
def test_a_broadcast_column_is_whole_wherever_a_worker_starts_its_row(rng, precision, columns):
    shapes = {"x": (1, columns, 14, 16), "a": (1, 1, 14, 16), "b": (1, columns, 14, 1), "c": (1, 1, 1, 16)}
    inputs = {name: np.round(normal(rng, *shape)) for name, shape in shapes.items()}
    weights = {
        "d": np.round(normal(rng, columns, 1, 5, 5, scale=0.4)),
        "w": np.eye(columns, dtype="f")[..., None, None],
    }
    body = f"""u = Conv<group={columns}, pads=[2,2,2,2]>(x, d)  v = Add(u, x)  p = Add(v, a)  q = Add(p, b)
        r = Add(q, c)  y = Conv(r, w)"""
    check(body, inputs, weights, precision=precision, exact=True)


def test_a_gather_from_one_repeated_number(rng):
    body = "m = ReduceMax<keepdims=0>(x)  e = Expand(m, five)  g = Gather(e, at)  y = Add(g, x)"
    check(body, {"x": normal(rng, 64, 64), "at": rng.integers(0, 5, (64, 64))}, {"five": ints(5)}, exact=True)


@pytest.mark.parametrize("shape", [(64, 64), (8, 128, 128), (72, 64, 64)])
def test_a_region_takes_only_its_own_rows_of_what_it_keeps(rng, shape):
    """The softmax would keep `x` in L1 row by row, but the product needs all its rows at once."""
    check("p = Softmax(x)  y = MatMul(p, x)", {"x": normal(rng, *shape)}, precision="bf16")
