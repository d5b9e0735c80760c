"""What exporters spell out runs as fast as the operator that it stands for, and logits keep their precision."""

import numpy as np
import pytest
from harness import build, compare, ints, normal, reference, run

HEADS = " ".join(
    f"{x}0 = MatMul(x, w{x}) {x}1 = Reshape({x}0, heads) {x} = Transpose<perm=[0,2,1,3]>({x}1)" for x in "qkv"
)
ATTENTION = HEADS + " y = Attention(q, k, v, mask)"
# The operator, and how an exporter writes it.
FORMS = {
    "gelu": ("y = Gelu(x)", "d = Div(x, root) e = Erf(d) g = Add(e, one) p = Mul(x, g) y = Mul(p, half)"),
    "gelu_tanh": (
        'y = Gelu<approximate="tanh">(x)',
        """h = Mul(x, half) c = Pow(x, three) m = Mul(c, cubic) a = Add(x, m) s = Mul(a, slope) t = Tanh(s)
        g = Add(t, one) y = Mul(h, g)""",
    ),
    "layer_norm": (
        "y = LayerNormalization(x, gamma, beta)",
        """m = ReduceMean(x, last) c = Sub(x, m) s = Pow(c, two) v = ReduceMean(s, last) e = Add(v, epsilon)
        d = Sqrt(e) n = Div(c, d) g = Mul(n, gamma) y = Add(g, beta)""",
    ),
    "rms_norm": (
        "y = RMSNormalization(x, gamma)",
        """s = Pow(x, two) v = ReduceMean(s, last) e = Add(v, epsilon) d = Sqrt(e) r = Div(one, d) n = Mul(x, r)
        y = Mul(gamma, n)""",
    ),
    "softmax": (
        "y = Softmax(x)",
        "m = ReduceMax(x, last) c = Sub(x, m) e = Exp(c) s = ReduceSum(e, last) y = Div(e, s)",
    ),
    "eager_attention": (
        ATTENTION,
        HEADS
        + """ t = Transpose<perm=[0,2,3,1]>(k1) s = MatMul(q, t) d = Div(s, eight) m = Add(d, mask) p = Softmax(m)
        y = MatMul(p, v)""",
    ),
    "scaled_dot_product_attention": (
        ATTENTION,
        HEADS
        + """ t = Transpose<perm=[0,1,3,2]>(k) a = Mul(q, share) b = Mul(t, share) s = MatMul(a, b) m = Add(s, mask)
        p = Softmax(m) n = IsNaN(p) safe = Where(n, zero, p) y = MatMul(safe, v)""",
    ),
}
NUMBERS = {"zero": 0, "half": 0.5, "one": 1, "two": 2, "three": 3, "eight": 8, "root": 2**0.5, "share": 8**-0.5}
NUMBERS |= {"epsilon": 1e-5, "cubic": 0.044715, "slope": (2 / np.pi) ** 0.5}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("name", FORMS)
def test_a_spelled_out_form_is_as_fast_as_its_operator(rng, name, precision):
    inputs = {"x": normal(rng, 1, 128, 128)}
    weights = {key: np.float32(value) for key, value in NUMBERS.items()}
    weights |= {f"w{x}": normal(rng, 128, 128, scale=0.1) for x in "qkv"}
    weights |= {"gamma": normal(rng, 128), "beta": normal(rng, 128), "mask": normal(rng, 128, 128)}
    weights |= {"last": ints(-1), "heads": ints(1, 128, 2, 64)}
    operator, spelled = (run(build(body, inputs, weights, opset=23), inputs, precision) for body in FORMS[name])
    compare(spelled.outputs[0], operator.outputs[0], 1e-5 if precision == "f32" else 3e-2)
    # Replacing NaN is work that the operator does not do.
    allowance = 1.05 if "IsNaN" in FORMS[name][1] else 1.01
    assert spelled.report["cycles"] <= allowance * operator.report["cycles"]


@pytest.mark.parametrize("target", ["n150", "n300"])
@pytest.mark.parametrize("product", ["x = Gemm<transB=1>(h, rows, bias)", "p = MatMul(h, columns) x = Add(bias, p)"])
def test_an_offset_that_all_logits_share_costs_no_precision(rng, product, target):
    h, rows = normal(rng, 5, 70), rng.normal(0, 0.1, (1000, 70)).astype(np.float32)
    h[:, 3], rows[:, 3] = 300, rng.normal(-0.7, 0.001, 1000)
    weights = {"rows": rows, "columns": rows.T.copy(), "bias": normal(rng, 1000)}
    body = product + " best = ArgMax<axis=1>(x) shares = Softmax(x)"
    model = build(body, {"h": h}, weights, ["x", "best", "shares"])
    logits, best, shares = run(model, {"h": h}, "bf16", target).outputs
    wanted, _, wanted_shares = reference(model, {"h": h})
    compare(logits, wanted, 1e-2)
    compare(logits - logits.mean(1, keepdims=True), wanted - wanted.mean(1, keepdims=True), 1e-2)
    compare(best, logits.argmax(1, keepdims=True), 0)
    compare(shares, wanted_shares, 3e-2)
