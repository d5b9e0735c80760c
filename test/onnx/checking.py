"""Checks a model folded at compile time and on the device, by default against ONNX Runtime."""

import folding
import harness
import numpy as np
import onnx
import onnx.reference
import pytest

rng = np.random.default_rng(0)


def normal(*shape):
    return harness.normal(rng, *shape)


def floats(*values):
    return np.array(values, np.float32)


def by_onnx(model, inputs):
    """What ONNX's reference implementation computes."""
    with np.errstate(all="ignore"):
        return [np.asarray(y) for y in onnx.reference.ReferenceEvaluator(model).run(None, inputs)]


def check_model(model, inputs, tolerance=1e-5, expected=harness.reference, on_device=True):
    if callable(expected):
        expected = expected(model, inputs)
    for outputs in [folding.evaluate(model, inputs), *([harness.run(model, inputs).outputs] if on_device else [])]:
        for got, right in zip(outputs, expected, strict=True):
            harness.compare(got, right, tolerance)


def build(body, inputs, weights=None, *, opset=20, outputs="y"):
    """A model that declares nothing of its outputs, so that it need not be one that ONNX can infer."""
    opsets = f'"" : {opset}, "com.microsoft" : 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{opsets}]> main () => () {{ {body} }}")
    model.graph.MergeFrom(harness.build("", inputs, weights, outputs.split()).graph)
    return model


def check(body, inputs, weights=None, *, opset=20, outputs="y", **options):
    check_model(build(body, inputs, weights, opset=opset, outputs=outputs), inputs, **options)


def check_refused(message, body, inputs, weights=None, **options):
    with pytest.raises(harness.ToolError, match=message):
        folding.evaluate(build(body, inputs, weights, **options), inputs)
