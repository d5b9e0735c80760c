"""Sums and maxima whose steps the matrix unit takes."""

import numpy as np
import pytest
from harness import build, ints, normal, plan_of, reference, run


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((70, 256), 1), ((3, 45, 333), 2), ((40, 9000), 1), ((320, 100), 0), ((2, 4100, 40), 1), ((2400, 64), 1)],
)
def test_maxima_are_exact(rng, kernels, shape, axis):
    x = normal(rng, *shape) * np.exp2(rng.integers(-40, 40, shape)).astype(np.float32)
    lines = np.moveaxis(x, axis, -1).reshape(-1, shape[axis]).copy()
    # The first lines have no positive element, and no finite one.
    lines[:2] = -np.abs(lines[:2])
    lines[2:3] = -np.inf
    lines[3:4, 17] = np.inf
    x = np.ascontiguousarray(np.moveaxis(lines.reshape(np.moveaxis(x, axis, -1).shape), -1, axis))
    assert "tensix.maxima" in kernels("y = ReduceMax(x, axis)", {"x": x}, {"axis": ints(axis)}, exact=True)


@pytest.mark.parametrize("length", [384, 333, 5000])
def test_a_softmax_adds_up_to_one(rng, length):
    inputs = {"x": normal(rng, 2500 if length < 1000 else 40, length, scale=3)}
    model = build("y = Softmax(x)", inputs)
    assert " safe" in plan_of(model, "bf16")
    result = run(model, inputs, "bf16")
    np.testing.assert_allclose(result.outputs[0], reference(model, inputs)[0], rtol=2**-6)
    np.testing.assert_allclose(result.outputs[0].sum(1), 1, rtol=2**-7)
    assert result.report["accumulator_errata"] == 0


@pytest.mark.parametrize(("body", "precision"), [("y = ReduceSum(x, axis)", "bf16"), ("y = Softmax(x)", "f32")])
def test_sums_that_can_cancel_and_all_of_f32_stay_on_the_vector_unit(rng, kernels, body, precision):
    text = kernels(body, {"x": normal(rng, 200, 256)}, {"axis": ints(1)} if "axis" in body else {}, precision)
    assert "tensix.add " not in text
    assert "tensix.maxima" not in text


@pytest.mark.parametrize("weights", [(300,), (70, 300), (70, 1)])
def test_finite_weights_are_added_on_the_matrix_unit(rng, weights):
    inputs, w = {"x": normal(rng, 60, 70, 300)}, normal(rng, *weights)
    inputs["x"][0] = -w
    inputs["x"][1, 2, 3:5] = np.inf, -np.inf
    model = build("y = Add(x, w)", inputs, {"w": w})
    assert " safe" in plan_of(model, "bf16")
    np.testing.assert_allclose(run(model, inputs, "bf16").outputs[0], inputs["x"] + w, rtol=2**-8)


def test_a_mask_is_added_on_the_vector_unit(rng, kernels):
    mask = np.where(rng.random(300) < 0.5, -np.inf, 0).astype(np.float32)
    assert "tensix.add " not in kernels("y = Add(x, mask)", {"x": normal(rng, 70, 300)}, {"mask": mask})
