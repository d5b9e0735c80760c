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
    # No reduction is like this one, so it takes its steps in order.
    best, place = start, first
    for step, row in enumerate(x):
        best, place = row - best, np.where(row > best, step, place)
    check(tmp_path, over_columns("subf"), inputs, {"most": best, "where": place})


def test_reductions_by_other_combiners(tmp_path, rng):
    x, start = rng.integers(-(2**31), 2**31, (3, 37, 2), np.int32), np.int32([[5, -1], [-9, 0], [-1, 7]])
    terms = np.concatenate([start[:, None], x], 1)
    expected = {"xori": np.bitwise_xor.reduce(terms, 1), "maxui": terms.view(np.uint32).max(1).view(np.int32)}
    expected |= {"andi": np.bitwise_and.reduce(terms, 1), "subi": start - x.sum(1, np.int32)}
    body = "".join(
        f"""%{op} = linalg.reduce ins(%x : !x) outs(%start : !start) dimensions = [1] (%term: i32, %sum: i32) {{
          %next = arith.{op} %sum, %term : i32
          linalg.yield %next : i32
        }}\n"""
        for op in expected
    )
    check(tmp_path, body, {"x": x, "start": start}, expected)


def test_pack_and_unpack(tmp_path, rng):
    x, fill = normal(rng, 3, 37, 10), np.float32(-2)
    tiles = np.pad(x, [(0, 0), (0, 3), (0, 2)], constant_values=fill).reshape(3, 5, 8, 3, 4).transpose(3, 0, 1, 4, 2)
    order = "outer_dims_perm = [2, 0, 1] inner_dims_pos = [2, 1] inner_tiles = [4, 8]"
    body = f"""%empty = tensor.empty() : !tiles
      %value = tensor.extract %fill[] : !fill
      %tiles = linalg.pack %x padding_value(%value : f32) {order} into %empty : !x -> !tiles
      %back = linalg.unpack %given {order} into %x : !given -> !back"""
    check(tmp_path, body, {"x": x, "fill": fill, "given": -tiles}, {"tiles": tiles, "back": -x})


def test_insertions_gathers_and_scatters(tmp_path, rng):
    x, patch, at = normal(rng, 4, 9, 35), normal(rng, 3, 4), np.int32([[2, 1], [30, 3], [0, 0]])
    expected = {name: x.copy() for name in ("one", "part", "scattered")}
    expected["one"][1, 2, 34] = patch[1, 2]
    expected["part"][1, 2:8:2, 1:5] = patch
    expected["scattered"][at[:, 1], :, at[:, 0]] = x[0, :, :3].T
    expected |= {"picked": x[at[:, 1], :, at[:, 0]], "pair": np.float32([patch[1, 2], 7])}
    body = """%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %last = arith.constant 34 : index
      %seven = arith.constant 7.0 : f32
      %two = tensor.extract %at[%c0, %c0] : !at
      %unit = tensor.extract %at[%c0, %c1] : !at
      %i = arith.index_cast %two : i32 to index
      %j = arith.index_cast %unit : i32 to index
      %value = tensor.extract %patch[%j, %i] : !patch
      %one = tensor.insert %value into %x[%j, %i, %last] : !x
      %part = tensor.insert_slice %patch into %x[1, %i, %j] [1, 3, 4] [1, 2, 1] : !patch into !x
      %second = tensor.extract_slice %at[0, 1] [3, 1] [1, 1] : !at to tensor<3x1xi32>
      %first = tensor.extract_slice %at[0, 0] [3, 1] [1, 1] : !at to tensor<3x1xi32>
      %places = tensor.concat dim(1) %second, %first : (tensor<3x1xi32>, tensor<3x1xi32>) -> !at
      %picked = tensor.gather %x[%places] gather_dims([0, 2]) : (!x, !at) -> !picked
      %scattered = tensor.scatter %lines into %x[%places] scatter_dims([0, 2]) unique : (!lines, !x, !at) -> !x
      %pair = tensor.from_elements %value, %seven : !pair"""
    check(tmp_path, body, {"x": x, "patch": patch, "at": at, "lines": x[0, :, :3].T.copy()}, expected)


def test_tosa_scatter_and_a_maximum_without_nan(tmp_path, rng):
    x, rows, i = normal(rng, 2, 5, 35), normal(rng, 2, 2, 35), np.int32([[4, 0], [1, 2]])
    x[0, 1], x[1, 3, 7] = np.nan, np.nan
    y = x.copy()
    np.put_along_axis(y, i[..., None], rows, 1)
    body = """%y = tosa.scatter %x, %i, %rows : (!x, !i, !rows) -> !y
      %most = tosa.reduce_max %x {axis = 2 : i32, nan_mode = IGNORE} : (!x) -> !most"""
    check(tmp_path, body, {"x": x, "i": i, "rows": rows}, {"y": y, "most": np.fmax.reduce(x, 2, keepdims=True)})


def test_functions_that_the_vector_unit_lacks(tmp_path, rng):
    x = np.abs(normal(rng, 40)) + 0.5
    expected = {"atan": np.arctan(x), "exp2": np.exp2(x), "log10": np.log10(x), "round": np.floor(x + 0.5)}
    body = "".join(f"%{name} = linalg.map {{math.{name}}} ins(%x : !x) outs(%x : !x)\n" for name in expected)
    check(tmp_path, body, {"x": x}, expected)


def check_open(folder, body, inputs, outputs, ranges, calls):
    """`inputs` and `outputs` have types with ?, and each call its inputs and its expected outputs."""
    aliases = "".join(f"!{name} = tensor<{kind}>\n" for name, kind in (inputs | outputs).items())
    arguments = ", ".join(f'%{name}: !{name} {{tt.name = "{name}"}}' for name in inputs)
    values, types = (", ".join(mark + name for name in outputs) for mark in "%!")
    indices = "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(3))
    source, binary = folder / "model.mlir", folder / "model.ttb"
    source.write_text(
        f"{aliases}func.func @main({arguments}) -> ({types}) {{ {indices}{body}\n return {values} : {types} }}"
    )
    harness.tool("tt-compile", source, "-o", binary, "--schedules=1", *(f"--dim={each}" for each in ranges))
    for given, expected in calls:
        for name, array in zip(inputs, given, strict=True):
            np.save(folder / f"{name}.npy", array)
        files = [f"--{'input' if name in inputs else 'output'}={folder / name}.npy" for name in inputs | outputs]
        for device in harness.devices("n150"):
            harness.tool("tt-exec", binary, f"--device={device}", *files)
            for name, array in zip(outputs, expected, strict=True):
                harness.compare(np.load(folder / f"{name}.npy"), array, 1e-5)


def test_tosa_with_open_dimensions(tmp_path, rng):
    body = """%zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
      %sum = tosa.add %a, %b : (!a, !b) -> !sum
      %most = tosa.reduce_max %sum {axis = 1 : i32} : (!sum) -> !most
      %best = tosa.argmax %sum {axis = 1 : i32} : (!sum) -> !best
      %turned = tosa.transpose %a {perms = array<i32: 0, 2, 1>} : (!a) -> tensor<?x6x?xf32>
      %p = tosa.matmul %turned, %sum, %zero, %zero : (tensor<?x6x?xf32>, !sum, tensor<1xf32>, tensor<1xf32>) -> !p
      %shape = tosa.const_shape {values = dense<[-1, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
      %flat = tosa.reshape %sum, %shape : (!sum, !tosa.shape<2>) -> !flat
      %both = tosa.concat %a, %sum {axis = 1 : i32} : (!a, !sum) -> !both"""

    def call(batch, rows):
        a, b = normal(rng, batch, rows, 6), normal(rng, 1, rows, 1)
        both, best = np.concatenate([a, a + b], 1), (a + b).argmax(1).astype(np.int32)
        return (a, b), (
            a + b,
            (a + b).max(1, keepdims=True),
            best,
            a.swapaxes(1, 2) @ (a + b),
            (a + b).reshape(-1, 3),
            both,
        )

    outputs = {"sum": "?x?x6xf32", "most": "?x1x6xf32", "best": "?x6xi32", "p": "?x6x6xf32", "flat": "?x3xf32"}
    outputs |= {"both": "?x?x6xf32"}
    inputs, ranges = {"a": "?x?x6xf32", "b": "1x?x1xf32"}, ["a.0=1..3", "a.1=1..40", "b.1=1..40"]
    check_open(tmp_path, body, inputs, outputs, ranges, [call(2, 33), call(1, 1), call(3, 40)])


def test_linalg_with_open_dimensions(tmp_path, rng):
    body = """%zero = arith.constant 0.0 : f32
      %n = tensor.dim %ids, %c0 : !ids
      %empty = tensor.empty(%n) : !rows
      %rows = linalg.generic {iterator_types = ["parallel", "parallel"],
          indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>]}
          ins(%ids : !ids) outs(%empty : !rows) {
        ^bb0(%id: i64, %unused: f32):
          %i = arith.index_cast %id : i64 to index
          %j = linalg.index 1 : index
          %value = tensor.extract %table[%i, %j] : !table
          linalg.yield %value : f32
        } -> !rows
      %line = tensor.empty() : !mean
      %zeros = linalg.fill ins(%zero : f32) outs(%line : !mean) -> !mean
      %sum = linalg.reduce {arith.addf} ins(%rows : !rows) outs(%zeros : !mean) dimensions = [0]
      %mean = linalg.map ins(%sum : !mean) outs(%line : !mean) (%x: f32, %unused: f32) {
          %whole = arith.index_cast %n : index to i64
          %count = arith.sitofp %whole : i64 to f32
          %share = arith.divf %x, %count : f32
          linalg.yield %share : f32
        }
      %padded = tensor.pad %rows low[1, 0] high[1, 0] {
        ^bb0(%i: index, %j: index):
          tensor.yield %zero : f32
        } : !rows to !rows
      %cleared = linalg.fill ins(%zero : f32) outs(%empty : !rows) -> !rows
      %smooth = linalg.conv_2d ins(%padded, %taps : !rows, !taps) outs(%cleared : !rows) -> !rows
      %fewer = arith.subi %n, %c1 : index
      %tail = tensor.extract_slice %rows[1, 0] [%fewer, 5] [1, 1] : !rows to !rows
      %shifted = tensor.insert_slice %tail into %smooth[0, 0] [%fewer, 5] [1, 1] : !rows into !rows
      %grown = scf.for %step = %c0 to %n step %c1 iter_args(%now = %rows) -> !rows {
          %next = arith.addf %now, %rows : !rows
          scf.yield %next : !rows
        }"""

    def call(count, size):
        ids, table, taps = rng.integers(0, size, count), normal(rng, size, 5), normal(rng, 3, 1)
        rows = table[ids]
        smooth = sum(np.pad(rows, [(1, 1), (0, 0)])[i : i + count] * taps[i] for i in range(3))
        return (ids, table, taps), (
            rows,
            rows.mean(0),
            smooth,
            np.concatenate([rows[1:], smooth[-1:]]),
            rows * (count + 1),
        )

    inputs = {"ids": "?xi64", "table": "?x5xf32", "taps": "3x1xf32"}
    outputs = {"rows": "?x5xf32", "mean": "5xf32", "smooth": "?x5xf32", "shifted": "?x5xf32", "grown": "?x5xf32"}
    ranges, calls = ["ids.0=1..35", "table.0=2..50"], [call(9, 7), call(1, 50), call(35, 2)]
    check_open(tmp_path, body, inputs, outputs, ranges, calls)
    (ids, table, taps), expected = calls[0]
    with pytest.raises(harness.ToolError, match="out of range"):
        check_open(tmp_path, body, inputs, outputs, ranges, [((ids + 6, table, taps), expected)])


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
