import numpy as np
import onnx
import pytest
from harness import TOLERANCES, build, compare, plan_of, reference, run, tool


@pytest.fixture(name="rng")
def seeded():
    return np.random.default_rng(0)


@pytest.fixture(name="kernels")
def checked_kernels(tmp_path):
    """Checks a model's result, and gives its plan and its kernels as text.

    With answers to `assume`, those are of a second plan that takes them, whose result is checked too.
    """

    def kernels(body, inputs, weights=None, precision="bf16", exact=False, assume=()):
        model = build(body, inputs, weights)
        [got], [expected] = run(model, inputs, precision).outputs, reference(model, inputs)
        compare(got, expected, 0 if exact else TOLERANCES[precision])
        if assume:
            plan = plan_of(model, precision, assume=assume)
            compare(run((plan, 1), inputs, precision).outputs[0], expected, 0 if exact else TOLERANCES[precision])
            (tmp_path / "plan.mlir").write_text(plan)
            return plan + tool("tt-compile", tmp_path / "plan.mlir", "--emit=tensix")
        onnx.save(model, tmp_path / "model.onnx")
        command = ["tt-compile", tmp_path / "model.onnx", f"--precision={precision}"]
        return "".join(tool(*command, f"--emit={stage}") for stage in ("planned", "tensix"))

    return kernels
