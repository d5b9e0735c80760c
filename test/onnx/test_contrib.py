"""ONNX Runtime's own operators, against ONNX Runtime."""

import harness
import numpy as np
import onnx
import pytest
from checking import build, check, check_model, check_refused, normal, rng
from harness import ints


def words(*values):
    return np.array(values, np.int32)


def codes(*shape, kind=np.uint8):
    # ONNX Runtime's products of full bytes saturate on some CPUs.
    return rng.integers(-60 if kind == np.int8 else 0, 60, shape, kind)


def check_node(node, inputs, weights=None, outputs="y", **options):
    check(f"{outputs.replace(' ', ', ')} = com.microsoft.{node}", inputs, weights, outputs=outputs, **options)


@pytest.mark.parametrize(
    "node",
    [
        "Gelu(x)",
        "BiasGelu(x, b)",
        "FastGelu(x, b)",
        "QuickGelu(x)",
        "SkipLayerNormalization<epsilon=0.01>(x, s, g, b, b)",
        "FusedMatMul<alpha=0.5, transB=1>(x, s)",
        "FusedMatMul<transA=1, transBatchA=1, transBatchB=1>(x, x)",
        'FusedGemm<activation="LeakyRelu", activation_alpha=0.2, transA=1>(s, s, b)',
        'FusedConv<activation="Clip", activation_params=[-0.5, 1.0], pads=[1, 1]>(x, w, c, x)',
    ],
)
def test_fused_layers(node):
    inputs = {"x": normal(2, 5, 12), "s": normal(5, 12)}
    check_node(node, inputs, {"g": normal(12), "b": normal(12), "w": normal(5, 5, 3), "c": normal(5)})


@pytest.mark.parametrize(
    ("node", "plain"),
    [
        ("BiasAdd(x, b, x)", "s = Add(x, b) y = Add(s, x)"),
        ("BiasSplitGelu(x, b)", "s = Add(x, b) l, r = Split<axis=2, num_outputs=2>(s) g = Gelu(r) y = Mul(l, g)"),
    ],
)
def test_layers_that_only_gpus_have(node, plain):
    inputs = {"x": normal(2, 5, 12), "b": normal(12)}
    check_node(node, inputs, expected=harness.reference(build(plain, inputs), inputs), on_device=False)


def test_simplified_norms():
    body = """y, , , sum = com.microsoft.SkipSimplifiedLayerNormalization(x, s, g, b)
        z = SimplifiedLayerNormalization<epsilon=0.1>(x, g)"""
    check(body, {"x": normal(2, 5, 12), "s": normal(2, 5, 12)}, {"g": normal(12), "b": normal(12)}, outputs="y sum z")


@pytest.mark.parametrize("operands", ["ids, kinds, w, p, s, g, b, mask", "ids, , w, p, , g, b, , kinds"])
def test_embeddings(operands):
    inputs = {"ids": rng.integers(0, 9, (2, 4), np.int32), "kinds": rng.integers(0, 2, (2, 4), np.int32)}
    inputs["mask"] = words([1, 1, 1, 0], [1, 0, 0, 0])
    weights = {"w": normal(9, 8), "p": normal(6, 8), "s": normal(2, 8), "g": normal(8), "b": normal(8)}
    check_node(f"EmbedLayerNormalization({operands})", inputs, weights, "y count sum")


def test_quantized_embeddings():
    inputs = {"ids": rng.integers(0, 9, (2, 4), np.int32), "kinds": rng.integers(0, 2, (2, 4), np.int32)}
    tables = {"w": codes(9, 8), "p": codes(6, 8), "s": codes(2, 8), "g": codes(8), "b": codes(8)}
    scales = {f"{name}_scale": np.abs(normal()) for name in tables}
    zeros = {f"{name}_zero": codes() for name in tables}
    operands = ", ".join([*inputs, *tables, "kinds", *scales, *zeros])
    check_node(f"QEmbedLayerNormalization({operands})", inputs, tables | scales | zeros, "y count", on_device=False)


MASKS = {
    "ends": words(2, 7),
    "bounds": words(7, 5, 1, 3),
    "keys": words([0, 1, 1, 0, 1, 1, 1], [1, 1, 0, 0, 0, 0, 0]),
    "pairs": rng.integers(0, 2, (2, 4, 7), np.int32) | words(1, 0, 0, 0, 0, 0, 0),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
def test_self_attention_with_a_past(mask, causal):
    inputs = {"x": normal(2, 4, 6), "m": MASKS[mask], "past": normal(2, 2, 3, 3, 4)}
    node = f"Attention<num_heads=3, unidirectional={causal}>(x, w, b, m, past)"
    check_node(node, inputs, {"w": normal(6, 36) / 2, "b": normal(36)}, "y present", on_device=mask == "ends")


def test_self_attention_with_wider_values():
    node = "Attention<num_heads=2, qkv_hidden_sizes=[8, 8, 12], scale=0.1, mask_filter_value=-2.0>(x, w, b, m, , a)"
    inputs = {"x": normal(2, 7, 6), "m": MASKS["keys"], "a": normal(1, 2, 7, 7)}
    check_node(node, inputs, {"w": normal(6, 28), "b": normal(28)}, on_device=False)


@pytest.mark.parametrize("mask", ["ends", "keys", "pairs"])
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention_with_a_past(mask, causal):
    inputs = {name: normal(2, 4, 12) for name in "qkv"} | {"m": MASKS[mask], "a": normal(2, 1, 4, 7)}
    inputs |= {"pk": normal(2, 3, 3, 4), "pv": normal(2, 3, 3, 4)}
    node = f"MultiHeadAttention<num_heads=3, unidirectional={causal}>(q, k, v, b, m, a, pk, pv)"
    check_node(node, inputs, {"b": normal(36)}, "y keys values", on_device=False)


@pytest.mark.parametrize("shape", [(2, 3, 7, 4), (2, 7, 12)])
def test_cross_attention(shape):
    inputs = {"q": normal(2, 4, 12), "k": normal(*shape), "v": normal(*shape)}
    check_node("MultiHeadAttention<num_heads=3>(q, k, v, b)", inputs, {"b": normal(36)})
    body = "y = com.microsoft.MultiHeadAttention<num_heads=3, unidirectional=1>(q, k, v)"
    check_refused("a new key for each query", body, inputs)


@pytest.mark.parametrize(
    ("attributes", "shape", "positions"),
    [
        ("interleaved=1", (2, 3, 16), ints(4)),
        ("num_heads=1, rotary_embedding_dim=8", (2, 3, 16), ints([0, 5, 2], [1, 1, 8])),
        ("interleaved=0", (2, 2, 3, 8), ints([0, 5, 2], [1, 1, 8])),
    ],
)
def test_rotary_embedding(attributes, shape, positions):
    inputs, tables = {"x": normal(*shape), "p": positions}, {"cos": normal(9, 4), "sin": normal(9, 4)}
    check_node(f"RotaryEmbedding<{attributes}>(x, p, cos, sin)", inputs, tables, on_device=False)


def grouped(tokens, past, counts):
    batch = len(counts)
    inputs = {"q": normal(batch, tokens, 64), "k": normal(batch, tokens, 32), "v": normal(batch, tokens, 32)}
    inputs["all"] = np.concatenate(list(inputs.values()), -1)
    is_filled = (np.arange(past) < words(*counts)[:, None] - tokens)[:, None, :, None]
    inputs |= {name: normal(batch, 2, past, 16) * is_filled for name in ("pk", "pv")}
    return inputs | {"last": words(*counts) - 1, "a": normal(1, 4, tokens, max(counts))}


@pytest.mark.parametrize(
    ("tokens", "past", "counts"), [(5, 0, [5, 5]), (1, 6, [7, 3]), (1, 9, [4, 6]), (3, 4, [7]), (3, 9, [3])]
)
@pytest.mark.parametrize(
    ("attributes", "operands"),
    [
        ("do_rotary=1, local_window_size=2", "all, , , pk, pv, last, total, cos, sin"),
        ("softcap=2.0, scale=0.5, smooth_softmax=1", "q, k, v, pk, pv, last, total"),
        ("do_rotary=1, rotary_interleaved=1", "q, k, v, pk, pv, last, total, cos, sin, p, a, sink"),
    ],
)
def test_group_query_attention(attributes, operands, tokens, past, counts):
    inputs = grouped(tokens, past, counts) | {"p": rng.integers(0, 7, (len(counts), tokens))}
    weights = {"total": np.int32(max(counts)), "cos": normal(12, 8), "sin": normal(12, 8), "sink": normal(4)}
    node = f"GroupQueryAttention<num_heads=4, kv_num_heads=2, {attributes}>({operands})"
    check_node(node, inputs, weights, "y keys values", on_device=past == 6)


@pytest.mark.parametrize(("past", "present"), [(6, 7), (9, 9)])
def test_the_declared_cache_stands_for_an_unknown_total(past, present):
    inputs = grouped(1, past, [7]) | {"total": np.array(7, np.int32)}
    node = "GroupQueryAttention<num_heads=4, kv_num_heads=2>(q, k, v, pk, pv, last, total)"
    model = build(f"y, keys, values = com.microsoft.{node}", inputs, outputs="y keys")
    model.graph.output[1].type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [1, 2, present, 16]))
    check_model(model, inputs, on_device=False)


def test_a_quantized_cache_is_refused():
    node = 'GroupQueryAttention<num_heads=4, kv_num_heads=2, k_quant_type="PER_TENSOR">(q, k, v, pk, pv, last, last)'
    check_refused("k_quant_type 'PER_TENSOR' is not supported", f"y = com.microsoft.{node}", grouped(1, 2, [3]))


@pytest.mark.parametrize(
    ("bits", "zeros"), [(2, "none"), (2, "packed"), (4, "none"), (4, "packed"), (4, "float"), (8, "packed")]
)
def test_weights_of_few_bits(bits, zeros):
    weights = {"w": rng.integers(0, 256, (33, 3, 4 * bits), np.uint8), "s": normal(33, 3), "b": normal(33)}
    weights |= {"packed": rng.integers(0, 256, (33, -(-3 * bits // 8)), np.uint8), "float": normal(33, 3)}
    node = f'MatMulNBits<K=70, N=33, bits={bits}, block_size=32>(x, w, s, "{zeros.removeprefix("none")}", , b)'
    check_node(node, {"x": normal(2, 5, 70)}, weights)


def test_weights_in_any_order_of_groups():
    weights = {"w": rng.integers(0, 256, (5, 2, 16), np.uint8), "s": normal(10), "g": rng.integers(0, 2, 64, np.int32)}
    check_node("MatMulNBits<K=64, N=5, block_size=32>(x, w, s, , g)", {"x": normal(3, 64)}, weights, on_device=False)


@pytest.mark.parametrize("zeros", ["", ", z"])
@pytest.mark.parametrize("bits", [4, 8])
def test_embeddings_in_blocks(bits, zeros):
    weights = {"w": rng.integers(0, 256, (7, 6 * bits), np.uint8), "s": normal(7, 3)}
    weights["z"] = rng.integers(0, 256, (7, -(-3 * bits // 8)), np.uint8)
    node = f"GatherBlockQuantized<bits={bits}, block_size=16>(w, i, s{zeros})"
    check_node(node, {"i": ints([0, 6], [-2, 3])}, weights, on_device=False)


# No small multiple of their ratio is a tie, which the order of the arithmetic would decide.
SCALES = {"s": np.float32(0.04327), "t": np.float32(0.07129), "z": np.uint8(23), "u": np.uint8(101)}


@pytest.mark.parametrize(
    "node",
    [
        "QLinearAdd(x, s, z, v, t, u, t, u)",
        "QLinearMul(x, s, z, v, t, z, s, u)",
        "QLinearSigmoid(x, t, z, s, u)",
        "QLinearLeakyRelu<alpha=0.3>(x, t, z, s, u)",
        "QLinearSoftmax<axis=2, opset=11>(x, t, z, fine, zero)",
        "QLinearSoftmax<axis=1, opset=13>(x, t, z, fine, zero)",
        "QLinearGlobalAveragePool<channels_last=1>(x, t, z, s, u)",
        "QLinearAveragePool<kernel_shape=[2, 3], pads=[1, 0, 0, 1]>(x, t, z, s, u)",
        "QLinearConcat<axis=1>(s, u, x, t, z, x, s, u)",
        "QLinearWhere(c, x, s, z, v, t, u, t, z)",
        "DequantizeLinear(x, s, z)",
        "QuantizeLinear(f, s, z)",
    ],
)
def test_quantized_layers(node):
    inputs = {"x": codes(2, 3, 4, 5), "v": codes(5), "c": normal(4, 1) > 0, "f": normal(9)}
    check_node(node, inputs, SCALES | {"fine": np.float32(1 / 256), "zero": np.uint8(0)}, on_device=False)


@pytest.mark.parametrize(
    "node",
    [
        "QGemm<alpha=0.5>(x, s, z, w, columns, zeros, c, t, u)",
        "QGemm<transB=1>(x, s, z, x, t, z)",
        "DynamicQuantizeMatMul(f, w, columns, zeros, b)",
        "MatMulIntegerToFloat(x, w, s, columns, z, zeros, b)",
        "QAttention<num_heads=2>(tokens, w, b, s, columns, ends, z, zeros)",
    ],
)
def test_quantized_products(node):
    inputs = {"x": codes(5, 8), "f": normal(2, 5, 8), "tokens": codes(2, 5, 8), "ends": words(5, 2)}
    weights = {"w": codes(8, 24, kind=np.int8), "zeros": codes(24, kind=np.int8) // 8, "b": normal(24)}
    weights |= {"columns": np.abs(normal(24)) / 64, "c": rng.integers(-99, 99, 24, np.int32)}
    check_node(node, inputs, SCALES | weights)
