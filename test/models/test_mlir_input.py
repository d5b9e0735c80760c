"""TOSA and linalg programs, against NumPy."""

import harness
import numpy as np
import pytest
from harness import normal

ELEMENTS = {"float32": "f32", "int32": "i32", "int64": "i64", "int8": "i8"}


def type_of(array):
    return f"tensor<{''.join(f'{extent}x' for extent in array.shape)}{ELEMENTS[array.dtype.name]}>"


def compile_body(folder, body, inputs, expected, *options):
    """In `body`, !name stands for the type of the input or output %name."""
    aliases = "".join(f"!{name} = {type_of(array)}\n" for name, array in (inputs | expected).items())
    arguments = ", ".join(f"%{name}: !{name}" for name in inputs)
    values, types = (", ".join(mark + name for name in expected) for mark in "%!")
    text = f"{aliases}func.func @main({arguments}) -> ({types}) {{ {body}\n return {values} : {types} }}"
    (folder / "model.mlir").write_text(text)
    return harness.tool("tt-compile", folder / "model.mlir", *options)


def check(folder, body, inputs, expected):
    compile_body(folder, body, inputs, expected, "-o", folder / "model.ttb")
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
    files = [f"--{'input' if name in inputs else 'output'}={folder / name}.npy" for name in inputs | expected]
    for device in harness.devices("n150"):
        harness.tool("tt-exec", folder / "model.ttb", f"--device={device}", *files)
        for name, array in expected.items():
            harness.compare(np.load(folder / f"{name}.npy"), array, 1e-5)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_tosa_convolution_and_pooling(tmp_path, rng):
    x, w, b = normal(rng, 1, 6, 6, 3), normal(rng, 5, 3, 3, 3), normal(rng, 5)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    blocks = (np.einsum("nhwcij,fijc->nhwf", windows, w) + b).clip(0, 6).reshape(1, 3, 2, 3, 2, 5)
    window = "kernel = array<i64: 2, 2>, stride = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>"
    body = f"""%zero = "tosa.const"() {{values = dense<0.0> : tensor<1xf32>}} : () -> tensor<1xf32>
      %c = tosa.conv2d %x, %w, %b, %zero, %zero
          {{acc_type = f32, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}}
          : (!x, !w, !b, tensor<1xf32>, tensor<1xf32>) -> tensor<1x6x6x5xf32>
      %r = tosa.clamp %c {{min_val = 0.0 : f32, max_val = 6.0 : f32}} : (tensor<1x6x6x5xf32>) -> tensor<1x6x6x5xf32>
      %most = tosa.max_pool2d %r {{{window}}} : (tensor<1x6x6x5xf32>) -> !most
      %mean = tosa.avg_pool2d %r, %zero, %zero {{acc_type = f32, {window}}}
          : (tensor<1x6x6x5xf32>, tensor<1xf32>, tensor<1xf32>) -> !mean"""
    check(tmp_path, body, {"x": x, "w": w, "b": b}, {"most": blocks.max((2, 4)), "mean": blocks.mean((2, 4))})


@pytest.mark.parametrize(
    ("dtype", "fill"), [(np.float32, "0.0"), (np.float32, "-2.5"), (np.int8, "-128"), (np.int32, None)]
)
def test_tosa_pad(tmp_path, rng, dtype, fill):
    """Without a constant, the value comes from an input."""
    x, given = normal(rng, 2, 4, 35, scale=9).astype(dtype), np.array([fill or 7], float).astype(dtype)
    body = f"""%by = tosa.const_shape {{values = dense<[0, 1, 3, 0, 2, 30]> : tensor<6xindex>}} : () -> !tosa.shape<6>
      %known = "tosa.const"() {{values = dense<{fill or 0}> : !given}} : () -> !given
      %y = tosa.pad %x, %by, %{"known" if fill else "given"} : (!x, !tosa.shape<6>, !given) -> !y"""
    expected = np.pad(x, [(0, 1), (3, 0), (2, 30)], constant_values=given[0])
    check(tmp_path, body, {"x": x, "given": given}, {"y": expected})


def test_tosa_resize(tmp_path, rng):
    x = normal(rng, 1, 4, 3, 2)
    shapes = {"scale": [2, 1, 2, 1], "offset": [0, 0], "border": [0, 0]}
    body = "".join(
        f"%{name} = tosa.const_shape {{values = dense<{v}> : tensor<{len(v)}xindex>}} : () -> !tosa.shape<{len(v)}>\n"
        for name, v in shapes.items()
    )
    body += """%y = tosa.resize %x, %scale, %offset, %border {mode = BILINEAR}
        : (!x, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> !y"""
    y = x
    for axis in (1, 2):
        places = np.arange(2 * y.shape[axis] - 1)
        y = (y.take(places // 2, axis) + y.take((places + 1) // 2, axis)) / 2
    check(tmp_path, body, {"x": x}, {"y": y})


def test_quotients_round_down_and_up(tmp_path):
    a, b = np.array([[7, -7, 7, -7, 6, 0], [2, 2, -2, -2, -3, -5]], np.int32)
    body = """%e = tensor.empty() : !a
      %down = linalg.map {arith.floordivsi} ins(%a, %b : !a, !b) outs(%e : !a)
      %up = linalg.map {arith.ceildivsi} ins(%a, %b : !a, !b) outs(%e : !a)"""
    check(tmp_path, body, {"a": a, "b": b}, {"down": a // b, "up": -(-a // b)})


def test_tosa_products_searches_and_movement(tmp_path, rng):
    a, b, i = normal(rng, 2, 5, 19), normal(rng, 2, 19, 7), rng.integers(0, 5, (2, 3), np.int32)
    a[0, 1, 4] = np.nan
    body = """%zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
      %p = tosa.matmul %a, %b, %zero, %zero : (!a, !b, tensor<1xf32>, tensor<1xf32>) -> !p
      %best = tosa.argmax %a {axis = 2 : i32} : (!a) -> !best
      %most = tosa.reduce_max %a {axis = 2 : i32} : (!a) -> !most
      %rows = tosa.gather %a, %i : (!a, !i) -> !rows
      %back = tosa.reverse %b {axis = 1 : i32} : (!b) -> !b
      %both = tosa.concat %b, %back {axis = 2 : i32} : (!b, !b) -> !both"""
    expected = {"p": a @ b, "best": a.argmax(2).astype(np.int32), "most": a.max(2, keepdims=True)}
    expected |= {"rows": np.take_along_axis(a, i[..., None], 1), "both": np.concatenate([b, b[:, ::-1]], 2)}
    check(tmp_path, body, {"a": a, "b": b, "i": i}, expected)


MATMUL = "%p = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !c) -> !p"


def test_linalg_named_ops_and_slices(tmp_path, rng):
    a, b, c = normal(rng, 5, 35), normal(rng, 35, 7), normal(rng, 5, 7)
    patched = a.copy()
    patched[1, 3:17:2] = b[4]
    body = f"""{MATMUL}
      %soft = linalg.softmax dimension(1) ins(%c : !c) outs(%c : !c) -> !soft
      %row = tensor.extract_slice %b[4, 0] [1, 7] [1, 1] : !b to tensor<7xf32>
      %patched = tensor.insert_slice %row into %a[1, 3] [1, 7] [1, 2] : tensor<7xf32> into !a"""
    expected = {"p": a @ b + c, "soft": np.exp(c) / np.exp(c).sum(1, keepdims=True), "patched": patched}
    check(tmp_path, body, {"a": a, "b": b, "c": c}, expected)


def test_linalg_matmul_reaches_the_matrix_unit(tmp_path):
    x = np.zeros((64, 64), np.float32)
    plan = compile_body(tmp_path, MATMUL, dict.fromkeys("abc", x), {"p": x}, "--precision=bf16", "--emit=planned")
    assert plan.count("tt.generic contract") == 1


def over_columns(step):
    return f"""%most, %where = linalg.generic {{iterator_types = ["reduction", "parallel"],
        indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (j)>]}}
        ins(%x : !x) outs(%start, %first : !start, !first) {{
      ^bb0(%value: f32, %best: f32, %place: i64):
        %i = linalg.index 0 : index
        %here = arith.index_cast %i : index to i64
        %next = arith.{step} %value, %best : f32
        %wins = arith.cmpf ogt, %value, %best : f32
        %chosen = arith.select %wins, %here, %place : i64
        linalg.yield %next, %chosen : f32, i64
      }} -> (!most, !where)"""


def test_argmax_as_torch_mlir_writes_it(tmp_path, rng):
    x, start, first = normal(rng, 40, 3), np.float32([-np.inf, 0, 9]), harness.ints(0, 0, -1)
    inputs = {"x": x, "start": start, "first": first}
    expected = {"most": np.maximum(x.max(0), start), "where": np.where(x.max(0) > start, x.argmax(0), first)}
    check(tmp_path, over_columns("maximumf"), inputs, expected)
    with pytest.raises(harness.ToolError, match=r"model.mlir:\d+:\d+: error: .* reduction that is not supported"):
        compile_body(tmp_path, over_columns("subf"), inputs, expected, "--emit=tt")


def test_a_generic_with_more_tensors_than_dst_holds(tmp_path, rng):
    inputs = {name: normal(rng, 3, 35) for name in "abcdefgh"}
    sums = "\n".join(f"%s{n + 1} = math.fma %s{n}, %half, %x{name} : f32" for n, name in enumerate(inputs))
    body = f"""%y = tt.generic domain [3, 35] ins({", ".join(f"%{n}" for n in inputs)} : {", ".join(["!a"] * 8)}) {{
      ^bb0({", ".join(f"%x{name}: f32" for name in inputs)}):
        %s0 = arith.constant 0.0 : f32
        %half = arith.constant 0.5 : f32
        {sums}
        tt.yield %s8 : f32
      }} reduce 1 from [0.0 : f32] {{
      ^bb0(%left: f32, %right: f32):
        %sum = arith.addf %left, %right : f32
        tt.yield %sum : f32
      }} -> !y"""
    check(tmp_path, body, inputs, {"y": sum(x * 0.5 ** (7 - n) for n, x in enumerate(inputs.values())).sum(1)})
