"""The files that the manual's examples take for granted."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

sys.path.append(str(Path(__file__).parents[1] / "models"))
from harness import build, ints, reference  # noqa: E402
from ranges import declare  # noqa: E402


def save(folder, name, body, inputs, weights, outputs=("y",)):
    model = build(body, inputs, weights, outputs)
    onnx.save(model, folder / name)
    return reference(model, inputs)[0]


def write_all(folder):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((8, 64), np.float32)
    weights = {"up": rng.standard_normal((64, 256), np.float32) / 8}
    weights["down"] = rng.standard_normal((256, 32), np.float32) / 16
    body = "[first] h = MatMul(x, up) [gelu] g = Gelu(h) [second] y = MatMul(g, down)"
    np.save(folder / "x.npy", x)
    for name in ("model.onnx", "mlp.onnx"):
        np.save(folder / "expected.npy", save(folder, name, body, {"x": x}, weights))
    subprocess.run(["tt-compile", "model.onnx", "-o", "model.ttb"], cwd=folder, check=True)

    np.save(folder / "tall.npy", np.zeros((400, 64), np.float32))
    onnx.save(declare("float[rows, 64] x", body, weights), folder / "rows.onnx")
    ends = {"zero": np.int64(0), "one": np.int64(1)}
    onnx.save(declare("int64 n", "[count] y = Range(zero, n, one)", ends), folder / "count.onnx")

    decoder = declare("float[1, 2] key, float[past, 2] past", "present = Concat<axis=0>(past, key)", {}, ["present"])
    decoder.graph.input[1].name = decoder.graph.node[0].input[0] = "past_key_values.0.key"
    decoder.graph.output[0].name = decoder.graph.node[0].output[0] = "present.0.key"
    onnx.save(decoder, folder / "decoder.onnx")

    table = {"table": rng.permutation(50)}
    np.save(folder / "prompt.npy", ints(3, 1, 4))
    body = "followers = Gather(table, prompt) next_token = ReduceMax(followers)"
    save(folder, "prefill.onnx", body, {"prompt": ints(3, 1, 4)}, table, ["next_token"])
    save(folder, "decode.onnx", "next_token = Gather(table, token)", {"token": ints(0)}, table, ["next_token"])


def stand_in_for_classifier(folder):
    """What the tutorial's first step writes, where PyTorch is missing."""
    rng = np.random.default_rng(0)
    images = rng.random((4, 1, 28, 28), np.float32)
    weights = {"w": rng.standard_normal((784, 10), np.float32) / 200}
    body = "flat = Flatten(images) logits = MatMul(flat, w)"
    np.save(folder / "images.npy", images)
    np.save(folder / "expected.npy", save(folder, "classifier.onnx", body, {"images": images}, weights, ["logits"]))
