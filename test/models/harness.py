"""Compiles ONNX models with tt-compile, runs them with tt-exec, and compares them with ONNX Runtime."""

import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

# ttsim has one build for each machine.
TTSIM_VARIABLES = {"n150": "TTSIM_LIB", "n300": "TTSIM_X2_LIB", "t3000": "TTSIM_X8_LIB", "galaxy": "TTSIM_X32_LIB"}
# The largest error allowed in an element, as a share of the largest expected value.
TOLERANCES = {"f32": 1e-5, "bf16": 3e-2, "bfp8": 5e-2}


@dataclass
class Run:
    outputs: list
    report: dict
    memory_map: str


def normal(rng, *shape, scale=1.0):
    """Values that bf16 holds exactly."""
    values = np.asarray(scale * rng.standard_normal(shape), np.float32)
    return np.asarray(values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


def ints(*values):
    return np.array(values, np.int64)


def build(body, inputs, weights=None, outputs=("y",), opset=20):
    """A model from statements in ONNX's text syntax, over named inputs and weights."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> main () => () {{ {body} }}')
    for name, value in inputs.items():
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, value.shape))
    for name, value in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)


def name_nodes(graph):
    """After their first outputs, also within branches and loops."""
    for node in graph.node:
        node.name = node.output[0]
        for attribute in node.attribute:
            name_nodes(attribute.g)


def reference(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


class ToolError(Exception):
    pass


def tool(name, *arguments):
    done = subprocess.run([name, *arguments], capture_output=True, text=True, timeout=600, check=False)
    if done.returncode != 0:
        raise ToolError(done.stderr)
    return done.stdout


def devices(target):
    """In the built-in one, all padding and free memory starts as NaN."""
    library = os.environ.get(TTSIM_VARIABLES.get(target, ""))
    return ["sim:garbage"] + ([f"ttsim:{library}"] if library else [])


def narrowed(text, worker_rows):
    return re.sub(r"workerRows = \d+", f"workerRows = {worker_rows}", text)


def run(model, inputs, precision="f32", target="n150", pins=None, *, worker_rows=None, flags=()):
    """Runs on each device, demands the same bits from all, and returns what the built-in one gave.

    The model is ONNX, or the text of a function in MLIR with a number of results. With few `worker_rows`, the program
    gets only so much of the chip, and outgrows its L1 at sizes that are quick to simulate.
    """
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, onnx.ModelProto):
            source, results = folder / "model.onnx", len(model.graph.output)
            onnx.save(model, source)
        else:
            source, results = folder / "model.mlir", model[1]
            source.write_text(model[0])
        options = [f"--shard={tensor}={spec}" for tensor, spec in (pins or {}).items()]
        options += [f"--precision={precision}", f"--target={target}", *flags]
        if worker_rows:
            text = tool("tt-compile", source, "--emit=tt", *options)
            source, options = folder / "narrow.mlir", []
            source.write_text(narrowed(text, worker_rows))
        tool("tt-compile", source, "-o", folder / "model.ttb", *options)
        memory_map = tool("tt-objdump", "--memory-map", folder / "model.ttb") if worker_rows else ""
        arguments = [folder / "model.ttb", f"--report={folder / 'report.json'}"]
        for number, value in enumerate(inputs.values()):
            np.save(folder / f"in{number}.npy", value)
            arguments.append(f"--input={folder / f'in{number}.npy'}")
        paths = [folder / f"out{number}.npy" for number in range(results)]
        arguments += [f"--output={path}" for path in paths]
        runs = []
        for device in devices(target):
            tool("tt-exec", *arguments, f"--device={device}")
            runs.append(
                Run([np.load(path) for path in paths], json.loads((folder / "report.json").read_text()), memory_map)
            )
    for other in runs[1:]:
        assert [y.tobytes() for y in other.outputs] == [y.tobytes() for y in runs[0].outputs], "the devices disagree"
    assert runs[0].report["launches"] == 1
    assert runs[0].report["accumulator_errata"] == 0
    assert runs[0].report["refused_multicasts"] == 0
    return runs[0]


def plan_of(model, precision, place=0, assume=(), worker_rows=None):
    """The plan so many places behind the best, if the rewrites `assume` some answers. `run` goes on from it."""
    with tempfile.TemporaryDirectory() as name:
        source, ir = Path(name) / "model.onnx", Path(name) / "model.mlir"
        onnx.save(model, source)
        text = tool("tt-compile", source, f"--precision={precision}", "--emit=primitives")
        if worker_rows:
            text = narrowed(text, worker_rows)
        ir.write_text(text.replace('stage = "primitives"', 'stage = "planned"'))
        answers = "".join(f' assume="{answer}"' for answer in assume)
        return tool("tt-opt", ir, f"--tt-schedule=plan={place}{answers}")


def compare(got, expected, tolerance):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind == "f" and tolerance:
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * largest)
    else:
        np.testing.assert_array_equal(got, expected)


def check(body, inputs, weights=None, *, precision="f32", exact=False, outputs=("y",), target="n150", pins=None):
    model = build(body, inputs, weights, outputs)
    result = run(model, inputs, precision, target, pins)
    for got, expected in zip(result.outputs, reference(model, inputs), strict=True):
        compare(got, expected, 0 if exact else TOLERANCES[precision])
    return result
