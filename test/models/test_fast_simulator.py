"""The simulator without timing gives the bits of the one with it, on any number of threads."""

import json

import numpy as np
import onnx
import pytest
from harness import ToolError, build, ints, normal, tool

DEVICES = ["sim:fast=1", "sim:fast=2,garbage", "sim:fast=9"]


def compile_in(folder, body, inputs, weights, *flags):
    onnx.save(build(body, inputs, weights), folder / "model.onnx")
    tool("tt-compile", folder / "model.onnx", "-o", folder / "model.ttb", *flags)

    def call(device, *more, **given):
        for name, value in (inputs | given).items():
            np.save(folder / f"{name}.npy", value)
        arguments = [f"--input={folder / name}.npy" for name in inputs]
        arguments += [f"--output={folder / 'y.npy'}", f"--report={folder / 'report.json'}"]
        tool("tt-exec", folder / "model.ttb", f"--device={device}", *arguments, *more)
        return np.load(folder / "y.npy").tobytes(), json.loads((folder / "report.json").read_text())

    return call


@pytest.mark.parametrize(
    ("rows", "precision", "target"),
    [(1, "bf16", "n150"), (1, "bfp4", "n150"), (200, "bfp8", "n150"), (33, "f32", "n300"), (64, "bf16", "t3000")],
)
def test_a_layer_has_the_same_bits(tmp_path, rng, rows, precision, target):
    body = """
        x = Gather(table, ids) normed = LayerNormalization(x, scale) wide = MatMul(normed, up) gated = Gelu(wide)
        narrow = MatMul(gated, down) sum = Add(x, narrow) y = Softmax(sum)"""
    weights = {"table": normal(rng, 50, 256), "scale": normal(rng, 256)}
    weights |= {"up": normal(rng, 256, 1024, scale=0.06), "down": normal(rng, 1024, 256, scale=0.03)}
    pins = [] if target == "n150" else ["--shard=up=_,01"]
    flags = [f"--precision={precision}", f"--target={target}", *pins]
    call = compile_in(tmp_path, body, {"ids": rng.integers(0, 50, rows)}, weights, *flags)
    bits, timed = call("sim")
    assert (timed["ethernet_bytes"] > 0) == (target != "n150")
    for device in DEVICES:
        same, report = call(device, "--calls=2")
        assert same == bits
        assert not {"cycles", "cycles_of_calls"} & set(report)


def test_faults_are_reported_and_profiles_refused(tmp_path, rng):
    call = compile_in(tmp_path, "y = Gather(table, ids)", {"ids": ints(1, 2)}, {"table": normal(rng, 5, 40)})
    with pytest.raises(ToolError, match="77"):
        call("sim:fast", ids=ints(1, 77))
    with pytest.raises(ToolError, match="device 'sim:fast' has no timing"):
        call("sim:fast", "--profile")
    with pytest.raises(ToolError, match="jitter needs timing"):
        call("sim:fast,jitter=1")
    with pytest.raises(ToolError, match="fast takes from 1 to 1024 threads"):
        call("sim:fast=0")
