"""The wheel's module, with JAX."""

import numpy as np
import pytest
import tilewright

jax = pytest.importorskip("jax")
rng = np.random.default_rng(0)


def layer(weights, x, unused):
    return {"sum": x.sum(), "y": jax.nn.relu(x @ weights["w"] + weights["bias"][0])}


def test_trees_become_named_inputs():
    weights = {"w": rng.standard_normal((5, 3), np.float32), "bias": [rng.standard_normal(3, np.float32)]}
    arguments = {"weights": weights, "x": jax.numpy.ones((2, 5)), "unused": np.int32(0)}
    model = tilewright.compile(layer, arguments, output_names=["total", "y"])
    (entry,) = model.entries.values()
    assert [each.name for each in entry.inputs + entry.outputs] == "weights.bias.0 weights.w x unused total y".split()
    for got, right in zip(model(*jax.tree.leaves([*arguments.values()])), layer(**arguments).values(), strict=True):
        np.testing.assert_allclose(got, right, atol=1e-5)


def test_symbolic_dimensions():
    def function(x, y):
        scores = jax.nn.softmax(x @ y.T)
        return scores @ y, (x[1:] * y[:-1]).reshape(-1), jax.numpy.arange(x.shape[0]) + scores.argmax(1)

    rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 4"), np.float32)
    model = tilewright.compile(function, [rows, rows], dims={"n": (1, 40)}, options=["--schedules=1"])
    for count in (1, 33):
        x, y = rng.standard_normal((2, count, 4), np.float32)
        for got, right in zip(model(x, y), function(x, y), strict=True):
            np.testing.assert_allclose(got, right, atol=1e-5)
    with pytest.raises(tilewright.Error, match="needs"):
        model(x, y[:5])
    with pytest.raises(tilewright.Error, match=r"symbolic dimensions, which are: \['n'\]"):
        tilewright.compile(function, [rows, rows])


def test_arguments_may_lie_on_a_device_of_jax():
    x = jax.device_put(np.arange(4, dtype=np.float32), jax.devices()[0])
    np.testing.assert_array_equal(tilewright.compile(lambda x: x * 2, x)(np.asarray(x)), x * 2)
