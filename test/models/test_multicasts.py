"""Products whose multicasts would meet if the compiler did not keep them apart."""

import json

import numpy as np
import onnx
import pytest
from harness import build, reference, tool


def small_integers(rng, *shape):
    return rng.integers(-1, 2, shape).astype(np.float32)


def run_exactly(folder, body, shapes, outputs, flags=(), devices=("sim",)):
    """Returns the reports. The sums are small integers, so that bf16 holds them."""
    rng = np.random.default_rng(1)
    inputs = {name: small_integers(rng, *shape) for name, shape in shapes.items()}
    model = build(body, inputs, outputs=outputs)
    onnx.save(model, folder / "model.onnx")
    tool("tt-compile", folder / "model.onnx", "--precision=bf16", "-o", folder / "model.ttb", *flags)
    arguments = [f"--output={folder / name}.npy" for name in outputs]
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
        arguments.append(f"--input={folder / name}.npy")
    reports = []
    for device in devices:
        tool("tt-exec", folder / "model.ttb", *arguments, f"--device={device}", f"--report={folder / 'report.json'}")
        for name, expected in zip(outputs, reference(model, inputs), strict=True):
            np.testing.assert_array_equal(np.load(folder / f"{name}.npy"), expected)
        reports.append(json.loads((folder / "report.json").read_text()))
    return reports


@pytest.mark.parametrize(
    ("body", "shapes", "outputs"),
    [
        pytest.param("y = MatMul(a, b)", {"a": (256, 256), "b": (256, 256)}, ["y"], id="rows and columns"),
        pytest.param("y = MatMul(a, b)", {"a": (18, 128, 256), "b": (18, 256, 32)}, ["y"], id="half rows"),
        pytest.param("y = MatMul(a, b)", {"a": (4, 128, 256), "b": (4, 256, 128)}, ["y"], id="blocks"),
        pytest.param(
            "y = MatMul(a, b) z = MatMul(c, d)",
            {"a": (32, 128), "b": (128, 2048), "c": (288, 128), "d": (128, 256)},
            ["y", "z"],
            id="independent products",
        ),
    ],
)
def test_no_reservation_is_refused_under_jitter(tmp_path, body, shapes, outputs):
    reports = run_exactly(tmp_path, body, shapes, outputs, devices=["sim", "sim:jitter=1", "sim:garbage,jitter=2"])
    assert [report["refused_multicasts"] for report in reports] == [0, 0, 0]


def test_a_throttled_product_rests_and_keeps_its_bits(tmp_path):
    product = ("y = MatMul(a, b)", {"a": (512, 512), "b": (512, 512)}, ["y"])
    (plain,), (throttled,) = (run_exactly(tmp_path, *product, flags) for flags in ([], ["--throttle"]))
    assert throttled["cycles"] > plain["cycles"]
