"""How tiles travel between workers: forwarding, pushes, rows that stay, and waits for peers."""

import re

import numpy as np
import onnx
import pytest
from harness import build, devices, plan_of, reference, tool


def signs(rng, *shape, density=1.0):
    return (rng.integers(-1, 2, shape) * (rng.random(shape) < density)).astype(np.float32)


def run_plan(folder, plan, model, inputs):
    """All sums are small integers, so the results are exact."""
    (folder / "plan.mlir").write_text(plan)
    tool("tt-compile", folder / "plan.mlir", "-o", folder / "model.ttb")
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
    files = [*(f"--input={folder / name}.npy" for name in inputs), f"--output={folder / 'y.npy'}"]
    for device in [*devices("n150"), "sim:jitter=1"]:
        tool("tt-exec", folder / "model.ttb", *files, f"--device={device}")
        np.testing.assert_array_equal(np.load(folder / "y.npy"), reference(model, inputs)[0])


@pytest.mark.parametrize(
    "shapes",
    [((256, 256), (256, 256)), ((18, 128, 256), (18, 256, 32)), ((2300, 70), (70, 45)), ((19, 300), (300, 2290))],
)
def test_what_is_multicast_can_be_forwarded(rng, tmp_path, shapes):
    inputs = {name: signs(rng, *shape) for name, shape in zip("ab", shapes, strict=True)}
    model = build("y = MatMul(a, b)", inputs)
    plan = plan_of(model, "bf16").replace("multicast<", "forwarding<")
    assert "forwarding<" in plan
    run_plan(tmp_path, plan, model, inputs)


def test_each_means_is_right_wherever_some_prices_favour_it(rng, tmp_path):
    inputs = {"x": signs(rng, 1490, 200, density=0.2), "u": signs(rng, 200, 530, density=0.2)}
    body = "a = MatMul(x, u)  b = Sign(a)  c = MatMul(b, v)  m = ReduceMax(c, last)  d = Sub(c, m)  y = MatMul(d, w)"
    weights = {"v": signs(rng, 530, 390, density=0.1), "w": signs(rng, 390, 250, density=0.01), "last": np.array([-1])}
    model = build(body, inputs, weights)
    onnx.save(model, tmp_path / "model.onnx")
    primitives = tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", "--emit=primitives")
    (tmp_path / "model.mlir").write_text(primitives.replace('stage = "primitives"', 'stage = "planned"'))
    unseen = {"forwarding<", "stays = true", "wait for peers", r"write .* through .* block \[\d+, \d+, 0\]"}
    for seed in range(100):
        plan = tool("tt-opt", tmp_path / "model.mlir", f"--tt-schedule=misprice={seed}")
        if seen := {means for means in unseen if re.search(means, plan)}:
            run_plan(tmp_path, plan, model, inputs)
            unseen -= seen
        if not unseen:
            break
    assert not unseen


def test_a_row_s_statistics_wait_only_for_that_row(rng, kernels):
    inputs = {"x": rng.standard_normal((128, 384), np.float32)}
    weights = {"w": rng.standard_normal((384, 384), np.float32), "g": np.ones(384, np.float32)}
    assert "tensix.meet" in kernels("p = MatMul(x, w)  y = LayerNormalization(p, g)", inputs, weights)
