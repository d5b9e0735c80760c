"""Compiles a model once for ranges of extents, and calls it with inputs of several shapes."""

import json

import numpy as np
import onnx
from harness import TOLERANCES, compare, devices, reference, tool


def declare(signature, body, weights=None, outputs=("y",), opset=20):
    """A model whose inputs are declared in ONNX's text syntax, as in `float[n, 8] x`."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}, "com.microsoft" : 1]>'
    model = onnx.parser.parse_model(f"{header} main ({signature}) => () {{ {body} }}")
    for name, value in (weights or {}).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
    return model


class Binary:
    def __init__(self, folder, model, *flags, target="n150"):
        self.folder, self.model, self.target = folder, model, target
        self.path = folder / "model.ttb"
        onnx.save(model, folder / "model.onnx")
        tool("tt-compile", folder / "model.onnx", "-o", self.path, f"--target={target}", *flags)

    def signature(self):
        return tool("tt-objdump", "--signature", self.path)

    def call(self, *calls, flags=()):
        """The outputs of each call, in one run. All devices must give the same bits, whatever they pad with."""
        arguments, paths = [], []
        for number, inputs in enumerate(calls):
            arguments.append("--calls=1")
            for name, value in inputs.items():
                np.save(self.folder / f"in{number}-{name}.npy", value)
                arguments.append(f"--call-input={name}={self.folder / f'in{number}-{name}.npy'}")
            paths.append([self.folder / f"out{number}-{i}.npy" for i in range(len(self.model.graph.output))])
            arguments += [f"--call-output={path}" for path in paths[-1]]
        runs = []
        for device in reversed(devices(self.target)):
            report = self.folder / "report.json"
            tool("tt-exec", self.path, f"--device={device}", f"--report={report}", *flags, *arguments)
            runs.append([[np.load(path) for path in own] for own in paths])
        assert len({tuple(y.tobytes() for call in run for y in call) for run in runs}) == 1, "the devices disagree"
        self.report = json.loads(report.read_text())
        assert self.report["launches"] == len(calls)
        return runs[0]

    def check(self, *calls, tolerance=TOLERANCES["f32"]):
        for inputs, outputs in zip(calls, self.call(*calls), strict=True):
            for got, expected in zip(outputs, reference(self.model, inputs), strict=True):
                compare(got, expected, tolerance)
