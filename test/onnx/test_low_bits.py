"""Numbers of few bits, as types and packed into words, against ONNX's reference implementation."""

import folding
import harness
import ml_dtypes
import numpy as np
import onnx
import pytest
from checking import build, by_onnx, check, check_refused, floats, normal, rng

INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
FLOATS = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
]


def every(kind):
    bits = (ml_dtypes.iinfo if kind in INTEGERS else ml_dtypes.finfo)(kind).bits
    return np.arange(2**bits, dtype=np.uint8).view(kind)


def number_of(kind):
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))


@pytest.mark.parametrize("kind", [*INTEGERS, *FLOATS, ml_dtypes.float8_e8m0fnu])
def test_every_value_as_a_weight(kind):
    w = np.resize(every(kind), (3, 87))
    body = "t = Transpose(w) c = Cast<to=1>(t) y = Mul(x, c)"
    check(body, {"x": floats(1)}, {"w": w}, opset=25, expected=[w.T.astype(np.float32)], tolerance=0, on_device=False)


@pytest.mark.parametrize("kind", [ml_dtypes.int4, ml_dtypes.uint2, ml_dtypes.float8_e4m3fn])
def test_weights_in_blocks(kind):
    codes = every(kind)[np.isfinite(every(kind).astype(np.float32))]
    zeros = rng.choice(codes, (3, 33)) if kind in INTEGERS else np.zeros((3, 33), kind)
    weights = {"q": rng.choice(codes, (70, 33)), "s": normal(3, 33), "z": zeros}
    body = "w = DequantizeLinear<axis=0, block_size=32>(q, s, z) y = MatMul(x, w)"
    check(body, {"x": normal(5, 70)}, weights, opset=25, expected=by_onnx)


@pytest.mark.parametrize(
    "body",
    [
        "w = DequantizeLinear<axis=0, block_size=32, output_dtype=1>(q, halves, z) y = MatMul(x, w)",
        "y = com.microsoft.MatMulNBits<K=512, N=512, bits=2, block_size=32>(x, bytes, s, zeros)",
        'w = DequantizePacked<format="gguf:q2_0", shape=[512, 512]>(blocks) y = MatMul(x, w)',
    ],
)
def test_large_weights_are_dequantized_once(body, tmp_path):
    weights = {"q": rng.choice(every(ml_dtypes.int4), (512, 512)), "z": rng.choice(every(ml_dtypes.int4), (16, 512))}
    weights |= {"halves": normal(16, 512).astype(np.float16), "s": normal(512, 16)}
    shapes = {"bytes": (512, 16, 8), "zeros": (512, 4), "blocks": 512 * 8 * 18}
    weights |= {name: rng.integers(0, 256, shape, np.uint8) for name, shape in shapes.items()}
    model = build(body, {"x": normal(1, 512)}, weights, opset=29)
    assert folding.legalized(model, tmp_path).count("tt.generic") == 1


@pytest.mark.parametrize(
    ("product", "shapes"),
    [("MatMulInteger", [(5, 70), (70, 33)]), ("ConvInteger<pads=[1, 1]>", [(1, 9, 8), (4, 9, 3)])],
)
def test_products_of_bytes_that_become_floats(product, shapes, tmp_path):
    x, w = (rng.integers(0, 256, shape, np.uint8) for shape in shapes)
    body, inputs = f"p = {product}(x, w, z, z) y = Cast<to=1>(p)", {"x": x, "z": np.array(200, np.uint8)}
    check(body, inputs, {"w": w}, tolerance=0)
    onnx.save(build(body, inputs, {"w": w}), tmp_path / "model.onnx")
    assert "multiplies" in harness.tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=primitives")


@pytest.mark.parametrize("kind", INTEGERS + FLOATS)
def test_quantizing_at_values_and_ties(kind):
    values = np.sort(every(kind).astype(np.float32))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    x = np.concatenate([values, ties, ties * np.float32(1.0001), values[-1] * floats(1.03, 1.2, -9)]) * 2
    body = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z)"
    check(body, {"x": x}, {"s": np.float32(2), "z": np.zeros((), kind)}, opset=25, expected=by_onnx, tolerance=0)


@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("kind", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
def test_casts_beyond_the_range(kind, saturate):
    x = floats(np.nan, np.inf, -np.inf, 464, 465, -61439, 61440, 1e38, 1e-9)
    body = f"q = Cast<to={number_of(kind)}, saturate={saturate}>(x) y = Cast<to=1>(q)"
    check(body, {"x": x}, opset=25, expected=by_onnx, tolerance=0, on_device=False)


def test_a_cast_to_four_bits_wraps():
    x = np.int32([7, 8, -9, 200])
    check("q = Cast<to=22>(x) y = Cast<to=6>(q)", {"x": x}, opset=25, expected=[np.int32([7, -8, 7, -8])])


@pytest.mark.parametrize(
    ("attributes", "radix"),
    [("bits=2", 4), ("bits=7", 128), ("bits=8", 256), ("radix=3, group_size=39", 3), ("radix=5, group_size=3", 5)],
)
@pytest.mark.parametrize("word", [np.uint8, np.uint32])
def test_packing_and_back(attributes, radix, word):
    body = f"p = Pack<axis=1, output_type={number_of(word)}, {attributes}>(x) y = Unpack<axis=1, {attributes}>(p, n)"
    x = rng.integers(0, radix, (2, 45, 3), np.uint8)
    check(body, {"x": x}, {"n": np.int64(45)}, opset=29, outputs="p y", expected=by_onnx, on_device=False)


BLOCKS = {
    32: {"q4_0": 18, "q4_1": 20, "q5_0": 22, "q5_1": 24, "q8_0": 34, "q8_1": 36, "iq4_nl": 18, "mxfp4": 17},
    64: {"q2_0": 18},
    128: {"q1_0": 18},
    256: {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "iq4_xs": 136, "tq2_0": 66},
}


def test_block_formats():
    formats = [(name, elements, size) for elements, sizes in BLOCKS.items() for name, size in sizes.items()]
    body = " ".join(
        f'y{name} = DequantizePacked<format="gguf:{name}", shape=[8, {elements}]>({name})'
        for name, elements, _ in formats
    )
    inputs = {name: rng.integers(0, 256, 8 * size, np.uint8) for name, _, size in formats}
    outputs = " ".join(f"y{name}" for name in inputs)
    check(body, inputs, opset=29, outputs=outputs, expected=by_onnx, tolerance=0, on_device=False)


def test_a_format_with_a_codebook_is_refused():
    body = 'y = DequantizePacked<format="gguf:iq1_s", shape=[256]>(x)'
    check_refused("format 'gguf:iq1_s' is not supported", body, {"x": np.zeros(50, np.uint8)}, opset=29)
