import numpy as np
import onnx
import pytest
from harness import TOLERANCES, build, compare, plans_of, reference, run, tool


@pytest.fixture(name="rng")
def seeded():
    return np.random.default_rng(0)


@pytest.fixture(name="kernels")
def checked_kernels(tmp_path):
    """Checks a model's result, and gives its plan and its kernels as text."""

    def kernels(body, inputs, weights=None, precision="bf16", exact=False):
        model = build(body, inputs, weights)
        [got], [expected] = run(model, inputs, precision).outputs, reference(model, inputs)
        compare(got, expected, 0 if exact else TOLERANCES[precision])
        onnx.save(model, tmp_path / "model.onnx")
        command = ["tt-compile", tmp_path / "model.onnx", f"--precision={precision}"]
        return "".join(tool(*command, f"--emit={stage}") for stage in ("planned", "tensix"))

    return kernels


@pytest.fixture(name="plans")
def checked_plans():
    """Checks a model's result under several of the plans that the scheduler has tried, and gives those as text."""

    def plans(body, inputs, weights=None, precision="bf16", exact=False, places=range(4)):
        model = build(body, inputs, weights)
        texts, [expected] = plans_of(model, precision, places), reference(model, inputs)
        for text in texts:
            compare(run((text, 1), inputs, precision).outputs[0], expected, 0 if exact else TOLERANCES[precision])
        return texts

    return plans
