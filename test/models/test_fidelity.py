"""What each fidelity gives: no drift, its own error, and the same arithmetic at every size."""

import numpy as np
import onnx
import pytest
from harness import ToolError, build, normal, reference, run, tool


def error_and_gain(got, expected):
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    return np.linalg.norm(got - expected) / np.linalg.norm(expected), np.vdot(got, expected) / np.vdot(
        expected, expected
    )


ERRORS = {"lofi": (1e-2, 1.6e-2), "hifi2": (3e-3, 5e-3), "hifi3": (1e-3, 1.9e-3), "hifi4": (1e-3, 1.9e-3)}


@pytest.mark.parametrize("fidelity", ERRORS)
@pytest.mark.parametrize("constant", ["", "a", "b"])
def test_a_product_has_its_fidelitys_error_and_no_drift(rng, fidelity, constant):
    operands = {"a": normal(rng, 200, 300), "b": normal(rng, 300, 150)}
    inputs = {name: value for name, value in operands.items() if name != constant}
    model = build("y = MatMul(a, b)", inputs, {name: operands[name] for name in constant})
    [y] = run(model, inputs, "bf16", flags=[f"--fidelity={fidelity}"]).outputs
    error, gain = error_and_gain(y, operands["a"] @ operands["b"])
    assert ERRORS[fidelity][0] < error < ERRORS[fidelity][1]
    assert abs(gain - 1) < 5e-4


@pytest.mark.parametrize("precision", ["bf16", "bfp8", "bfp4"])
def test_one_phase_does_not_drift_with_weights_of_few_bits(rng, precision):
    inputs, right = {"x": normal(rng, 200, 300)}, rng.integers(-3, 4, (300, 150)).astype(np.float32)
    [y] = run(build("y = MatMul(x, w)", inputs, {"w": right}), inputs, precision, flags=["--fidelity=lofi"]).outputs
    error, gain = error_and_gain(y, inputs["x"] @ right)
    assert error < ERRORS["hifi2"][1]
    assert abs(gain - 1) < 5e-4


@pytest.mark.parametrize(
    ("precision", "fidelity", "most"), [("bf16", "hifi3", 0.015), ("bf16", "hifi2", 0.025), ("bfp8", "lofi", 0.08)]
)
def test_a_deep_network_keeps_its_size(rng, precision, fidelity, most):
    layers = " ".join(f"c{i} = Conv<pads=[1,1,1,1]>(h{i}, w{i})  h{i + 1} = Relu(c{i})" for i in range(12))
    weights = {f"w{i}": (rng.standard_normal((64, 64, 3, 3)) / 288**0.5).astype(np.float32) for i in range(12)}
    inputs = {"h0": normal(rng, 1, 64, 12, 12)}
    model = build(f"{layers} y = Identity(h12)", inputs, weights)
    [y] = run(model, inputs, precision, flags=[f"--fidelity={fidelity}"]).outputs
    error, gain = error_and_gain(y, reference(model, inputs)[0])
    assert error < most
    assert abs(gain - 1) < most / 3


@pytest.mark.parametrize("fidelity", ["lofi", "hifi3"])
@pytest.mark.parametrize("body", ["y = MatMul(x, w)", "t = Transpose(x)  p = MatMul(v, t)  y = Transpose(p)"])
def test_no_size_changes_how_weights_are_rounded(rng, fidelity, body):
    weights = normal(rng, 1056, 1056)
    seen = []
    for rows, depth, columns in [(32, 1056, 1056), (1, 1023, 1056), (1500, 32, 32), (3, 64, 48)]:
        inputs, part = {"x": np.eye(rows, depth, dtype=np.float32)}, weights[:depth, :columns]
        model = build(body, inputs, {"w": part, "v": part.T.copy()})
        seen.append(run(model, inputs, "bfp8", flags=[f"--fidelity={fidelity}"]).outputs[0][0, :32])
    assert not np.array_equal(seen[0], weights[0, :32])
    np.testing.assert_array_equal(seen, [seen[0]] * len(seen))


@pytest.mark.parametrize(
    ("body", "shapes", "left"),
    [
        ("y = MatMul(w, x)", [(128, 64), (128, 1), (128, 300)], (64, 128)),
        ("y = Conv(x, w)", [(1, 64, 8, 8), (1, 64, 1, 1), (1, 64, 30, 30)], (64, 64, 1, 1)),
        ("y = Conv<group=64>(x, w)", [(1, 64, 4, 4), (1, 64, 30, 30)], (64, 1, 3, 3)),
    ],
)
def test_no_size_takes_weights_out_of_their_format(rng, body, shapes, left):
    weights, seen = {"w": normal(rng, *left)}, []
    for shape in shapes:
        inputs = {"x": np.ones(shape, np.float32)}
        [y] = run(build(body, inputs, weights), inputs, "bfp4").outputs
        seen.append(y.reshape(64, -1)[:, 0])
    np.testing.assert_allclose(seen, [seen[0]] * len(seen), rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize(("spread", "most"), [("uniform", 0.087), ("normal", 0.121)])
def test_weights_in_bfp4_keep_their_size(rng, spread, most):
    """Uniform ones, as PyTorch starts from, often lie just below a power of two, where the format ends."""
    weights = (rng.uniform(-1, 1, (256, 256)) if spread == "uniform" else normal(rng, 256, 256)).astype(np.float32)
    inputs = {"x": np.eye(256, dtype=np.float32)}
    [y] = run(build("y = MatMul(x, w)", inputs, {"w": weights}), inputs, "bfp4").outputs
    error, gain = error_and_gain(y, weights)
    assert error < most
    assert abs(gain - 1) < 2.5e-3


def test_nodes_may_have_a_fidelity_of_their_own(rng):
    inputs, right = {"x": normal(rng, 100, 200)}, normal(rng, 200, 90)
    model = build("y = MatMul(x, w)  z = MatMul(x, v)", inputs, {"w": right, "v": -right}, outputs=("y", "z"))
    model.graph.node[0].name, model.graph.node[1].name = "rough", "fine"
    y, z = run(model, inputs, "bf16", flags=["--fidelity=lofi", "--fidelity=fi*=hifi4"]).outputs
    assert error_and_gain(y, inputs["x"] @ right)[0] > ERRORS["lofi"][0]
    assert error_and_gain(-z, inputs["x"] @ right)[0] < ERRORS["hifi4"][1]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("hifi", "unknown fidelity 'hifi'; use lofi"), ("nobody=lofi", "--fidelity: the model has no node 'nobody'")],
)
def test_a_wrong_fidelity_is_refused(rng, tmp_path, flag, message):
    onnx.save(build("y = MatMul(x, x)", {"x": normal(rng, 8, 8)}), tmp_path / "model.onnx")
    with pytest.raises(ToolError, match=message):
        tool("tt-compile", tmp_path / "model.onnx", f"--fidelity={flag}", "-o", tmp_path / "model.ttb")
    assert not (tmp_path / "model.ttb").exists()


@pytest.mark.parametrize("fidelity", ["lofi", "hifi2"])
def test_only_a_gelu_after_one_phase_is_rough(fidelity):
    # The product only copies, and its result is an output, so that the GELU's own error shows.
    inputs = {"x": np.linspace(-12, 12, 64 * 96, dtype=np.float32).reshape(64, 96)}
    model = build("p = MatMul(x, w)  y = Gelu(p)", inputs, {"w": np.eye(96, dtype=np.float32)}, outputs=("p", "y"))
    p, y = run(model, inputs, "bf16", flags=[f"--fidelity={fidelity}"]).outputs
    [exact] = reference(build("y = Gelu(p)", {"p": p}), {"p": p})
    excess = np.abs(y - exact) - 2**-7 * np.abs(exact)
    assert np.all(excess <= (2**-9 * np.abs(p) if fidelity == "lofi" else 1e-6))
    assert (excess.max() > 1e-4) == (fidelity == "lofi")


def test_a_gelu_of_other_data_beside_one_phase_is_not_rough():
    inputs = {"x": np.tile(np.linspace(-4, -2, 64, dtype=np.float32), (32, 1))}
    model = build("p = MatMul(x, w)  s = Add(x, p)  y = Gelu(s)", inputs, {"w": np.eye(64, dtype=np.float32) * 1e-5})
    [y] = run(model, inputs, "bf16", flags=["--fidelity=lofi"]).outputs
    # Rounding an argument of 4 to bf16 moves the result by 3%.
    np.testing.assert_allclose(y, reference(model, inputs)[0], rtol=0.05)
