import numpy as np
import onnx
import pytest
from harness import TOLERANCES, build, compare, reference, run, tool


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
