"""`tt-compile --tune`, on models whose plans differ."""

import re
import subprocess

import onnx
import pytest
from harness import TOLERANCES, build, compare, normal, reference, run

MODELS = {
    "convolution": ("y = Conv<pads=[2,0,1,4], dilations=[2,3]>(x, w)", (1, 91, 20, 41), (33, 91, 3, 2)),
    "product": ("p = MatMul(x, w)  y = Softmax(p)", (100, 700), (700, 500)),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_fastest_plan_is_kept(rng, tmp_path, name):
    body, shape, weights = MODELS[name]
    inputs = {"x": normal(rng, *shape)}
    model = build(body, inputs, {"w": normal(rng, *weights, scale=0.03)})
    onnx.save(model, tmp_path / "model.onnx")
    command = ["tt-compile", "model.onnx", "--precision=bf16", "--tune", "--verbose", "-o", "model.ttb"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    assert "skipped" not in log
    trials = [int(cycles) for cycles in re.findall(r"simulated (\d+) modelled cycles", log)]
    assert len(set(trials)) > 1
    assert re.findall(r"(\d+) modelled cycles; kept", log) == [str(min(trials))]

    plain, tuned = (run(model, inputs, "bf16", flags=flags) for flags in ([], ["--tune"]))
    assert (plain.report["cycles"], tuned.report["cycles"]) == (trials[0], min(trials))
    compare(tuned.outputs[0], reference(model, inputs)[0], TOLERANCES["bf16"])
