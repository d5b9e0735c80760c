"""Collectives, and reductions over a dimension that is split across chips."""

import json

import numpy as np
import onnx
import pytest
from harness import build, check, compare, ints, normal, run, tool

SHAPES = {"n300": (1, 2), "t3000": (2, 4)}
AXES = {"first": (0,), "second": (1,), "both": (0, 1)}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tensor(shape, element):
    return f"tensor<{'x'.join(map(str, shape))}x{element}>"


def collectives(chips):
    """The text of each collective, and what it makes of the list of a group's tensors."""
    shifted = [(rank + 1) % chips for rank in range(chips)]
    return {
        "all_gather %x axis 1": lambda xs: [np.concatenate(xs, 1)] * chips,
        'all_reduce "sum" %x': lambda xs: [sum(xs)] * chips,
        'reduce_scatter "max" %x axis 0': lambda xs: np.split(np.max(xs, 0), chips),
        "all_to_all %x split -1 concat 0": lambda xs: np.split(np.concatenate(xs), chips, 1),
        f"permute %x to {shifted}": lambda xs: [xs[-1], *xs[:-1]],
        f"permute %x to {shifted[:-1] + [-1]}": lambda xs: [np.zeros_like(xs[0]), *xs[:-1]],
    }


@pytest.mark.parametrize(
    ("target", "along", "piece", "element"),
    [
        ("n300", "first", (3, 5), "f32"),
        ("n300", "second", (6, 10), "i64"),
        ("n300", "both", (64, 64), "f32"),
        ("t3000", "first", (2, 64), "i32"),
        ("t3000", "both", (8, 256), "f32"),
    ],
)
def test_collectives(rng, target, along, piece, element):
    mesh = SHAPES[target]
    groups = np.moveaxis(np.arange(np.prod(mesh)).reshape(mesh), AXES[along], range(-len(AXES[along]), 0))
    groups = groups.reshape(-1, np.prod([mesh[axis] for axis in AXES[along]]))
    scale = 2**33 + 1 if element == "i64" else 1
    pieces = (rng.integers(-99, 99, (groups.size, *piece)) * scale).astype(element[0] + str(int(element[1:]) // 8))
    lines, types, expected = [], [], []
    for number, (text, model) in enumerate(collectives(groups.shape[1]).items()):
        results = {chip: y for group in groups for chip, y in zip(group, model(list(pieces[group])), strict=True)}
        expected.append(np.concatenate([results[chip] for chip in range(groups.size)]))
        types.append(tensor(results[0].shape, element))
        lines.append(f"%y{number} = tt.{text} along {along} : ({tensor(piece, element)}) -> {types[-1]}")
    pin = '{tt.shard = "01,_"}'
    source = f"""
        func.func @main(%x: {tensor(piece, element)} {pin}) -> ({", ".join(f"{each} {pin}" for each in types)})
            attributes {{tt.per_chip}} {{
          {" ".join(lines)}
          return {", ".join(f"%y{number}" for number in range(len(types)))} : {", ".join(types)}
        }}"""
    outputs = run((source, len(types)), {"x": np.concatenate(pieces)}, target=target).outputs
    for got, wanted in zip(outputs, expected, strict=True):
        compare(got, wanted, 0)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("body", "exact"),
    [
        ("y = ArgMax<axis=1>(x)", True),
        ("y = ArgMin<axis=1, select_last_index=1>(x)", True),
        ("y, i = TopK(x, k)", True),
        ("y = Softmax(x)", False),
        ("y = LayerNormalization(x, scale)", False),
    ],
)
def test_a_split_reduction_exchanges_only_partial_results(rng, body, exact, precision):
    x = normal(rng, 32, 20001)
    if exact:
        x = np.round(x) - 8
        # Ties within one chip and across chips, and a winner next to the padding.
        x[0, [7, 9, 15000]] = x[1, [12000, 19000]] = x[2, -1] = -1
    weights = {"k": ints(2), "scale": normal(rng, 20001)}
    outputs = ("y", "i") if "TopK" in body else ("y",)
    result = check(
        body, {"x": x}, weights, precision=precision, exact=exact, outputs=outputs, target="n300", pins={"x": "_,1"}
    )
    assert 0 < result.report["ethernet_bytes"] < x.size // 4


def test_a_table_split_by_rows_stays_where_it_is(rng):
    table, rows = normal(rng, 3001, 64), ints(0, 3000, -1, 1504, 1503, -3001)
    result = check("y = Gather(w, i)", {"i": rows}, {"w": table}, exact=True, target="n300", pins={"w": "1,_"})
    assert 0 < result.report["ethernet_bytes"] < table.nbytes // 16


def test_a_product_ignores_the_padding_of_an_uneven_split(rng):
    weights = {"up": normal(rng, 40, 75, scale=0.1), "down": normal(rng, 75, 33, scale=0.1)}
    # The padding of `h` is zero, so that of `a` is infinite.
    body = "h = MatMul(x, up) s = Mul(h, h) a = Log(s) y = MatMul(a, down)"
    check(body, {"x": normal(rng, 5, 40)}, weights, target="n300", pins={"up": "_,1", "down": "1,_"})


def test_indices_in_the_padding_fail_no_call(rng):
    body = "shifted = Sub(i, offset) y = Gather(w, shifted)"
    weights = {"w": normal(rng, 10, 32), "offset": np.int64(1000)}
    check(body, {"i": ints(1000, 1009, 1003)}, weights, exact=True, target="n300", pins={"i": "1", "y": "1,_"})


def test_the_padding_of_thin_products_stays_off_the_links(rng):
    inputs = {"a": normal(rng, 32, 2, 4, 32), "b": normal(rng, 32, 2, 32, 32, scale=0.2)}
    weights = {"rows": ints(32, 256)}
    pins = {"a": "_,1,_,_", "b": "_,1,_,_", "flat": "_,_"}
    body = "p = MatMul(a, b) flat = Reshape(p, rows)"
    result = check(body, inputs, weights, precision="bf16", outputs=["flat"], target="n300", pins=pins)
    assert result.report["ethernet_bytes"] < 1.1 * 2 * result.outputs[0].size


def test_small_collectives_answer_soon(rng):
    reduced = check(
        "y = ReduceSum(a, axis)",
        {"a": normal(rng, 2, 32, 64)},
        {"axis": ints(0)},
        precision="bf16",
        target="n300",
        pins={"a": "01,_,_", "y": "_,_,_"},
    )
    assert reduced.report["cycles"] <= 5000
    inputs, pins = {"a": normal(rng, 256, 32)}, {"a": "01,_", "y": "_,_"}
    gathered = check("y = Identity(a)", inputs, precision="bf16", exact=True, target="t3000", pins=pins)
    assert gathered.report["cycles"] <= 8000


def test_a_described_mesh(rng, tmp_path):
    description = tmp_path / "three.json"
    description.write_text(json.dumps({"mesh": [1, 3]}))
    pins = {"x": "1,_", "y": "_,1"}
    check("y = Neg(x)", {"x": normal(rng, 100, 96)}, exact=True, target=str(description), pins=pins)


def exchanges_of(folder, model, target, pins, precision):
    onnx.save(model, folder / "model.onnx")
    options = [f"--shard={name}={spec}" for name, spec in pins.items()] + [f"--precision={precision}"]
    text = tool("tt-compile", folder / "model.onnx", f"--target={target}", "--emit=primitives", *options)
    return [line for line in text.splitlines() if "tt.exchange" in line]


def test_a_large_torus_scatters_along_one_axis_after_the_other(rng, tmp_path):
    target = tmp_path / "torus.json"
    target.write_text(json.dumps({"mesh": [4, 3], "links": 1, "rings": [True, True]}))
    inputs, pins = {"x": normal(rng, 12 * 32, 12 * 64)}, {"x": "01,_", "y": "_,01"}
    first, second = exchanges_of(tmp_path, build("y = Neg(x)", inputs), target, pins, "f32")
    assert "along first" in first and "along second" in second
    check("y = Neg(x)", inputs, exact=True, target=str(target), pins=pins)


def test_a_kernel_runs_during_an_exchange_that_it_does_not_need(rng):
    inputs = {"a": normal(rng, 2, 256, 512), "b": normal(rng, 2, 512, 512)}
    pins = {"a": "1,_,_", "b": "1,_,_"}

    def cycles(body, *outputs):
        wanted = pins | {name: {"y": "_,_,_", "z": "1,_,_"}[name] for name in outputs}
        return check(body, inputs, outputs=outputs, target="n300", pins=wanted).report["cycles"]

    exchange, kernel = cycles("y = Neg(a)", "y"), cycles("z = Sin(b)", "z")
    assert cycles("y = Neg(a) z = Sin(b)", "y", "z") < exchange + kernel - min(exchange, kernel) / 2


@pytest.mark.parametrize(
    ("collective", "columns"), [("all_gather %s axis 1", 512), ("all_to_all %s split 1 concat 1", 256)]
)
def test_a_large_exchange_travels_in_two_chunks(rng, tmp_path, collective, columns):
    piece, moved = tensor((2048, 256), "f32"), tensor((2048, columns), "f32")
    source = f"""
        func.func @main(%x: {piece} {{tt.shard = "_,1"}}) -> (tensor<2048xf32> {{tt.shard = "1"}})
            attributes {{tt.per_chip}} {{
          %e = math.exp %x : {piece}
          %s = math.sin %e : {piece}
          %moved = tt.{collective} along both : ({piece}) -> {moved}
          %t = math.cos %moved : {moved}
          %y = tt.reduce mean %t axes [1] : ({moved}) -> tensor<2048xf32>
          return %y : tensor<2048xf32>
        }}"""
    (tmp_path / "model.mlir").write_text(source)
    assert tool("tt-compile", tmp_path / "model.mlir", "--target=n300", "--emit=primitives").count("tt.exchange") == 2
    x = normal(rng, 2048, 512, scale=0.5)
    terms = np.cos(np.sin(np.exp(x)))
    quarters = np.split(terms, 4, 1)
    seen = [terms, terms] if columns == 512 else [np.hstack(quarters[rank::2]) for rank in range(2)]
    compare(run((source, 1), {"x": x}, target="n300").outputs[0], np.concatenate([t.mean(1) for t in seen]), 1e-5)


@pytest.mark.parametrize(
    "body",
    [
        "y = ConvTranspose(x, w, z)",
        "n = Neg(z) y = Conv(x, w, n)",
        "y = BatchNormalization(x, z, z, z, variance)",
        "same = Identity(variance) y = InstanceNormalization(x, same, z)",
    ],
)
def test_a_pin_finds_a_weight_that_the_import_would_fold(rng, body):
    weights = {"w": normal(rng, 64, 64, 1, 1), "z": normal(rng, 64), "variance": np.full(64, 2, np.float32)}
    check(body, {"x": normal(rng, 1, 64, 4, 4)}, weights, target="n300", pins={"same" if "same" in body else "z": "1"})
