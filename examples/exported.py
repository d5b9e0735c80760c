"""Exports a classifier from PyTorch, runs it, and checks its logits against ONNX Runtime's."""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import toolchain
import torch
from toolchain import Array

LEAST_CORRELATION = {"bf16": 0.999, "bfp8": 0.99}


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = toolchain.argument_parser(description)
    parser.add_argument("--onnx", type=Path, metavar="FILE", help="keeps the exported model in this file")
    parser.add_argument("--precision", choices=LEAST_CORRELATION, default="bf16")
    return parser


def export(model: torch.nn.Module, inputs: Mapping[str, Array], path: Path) -> None:
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(), (), path, kwargs=tensors, input_names=list(inputs), output_names=["logits"], verbose=False
        )


def logits_of(
    model: torch.nn.Module, inputs: Mapping[str, Array], arguments: argparse.Namespace
) -> tuple[Array, Array]:
    """What the device gives, and what ONNX Runtime gives."""
    with tempfile.TemporaryDirectory() as folder:
        exported, binary = arguments.onnx or Path(folder, "model.onnx"), Path(folder, "model.ttb")
        export(model, inputs, exported)
        toolchain.compile_model(exported, binary, f"--precision={arguments.precision}")
        result = toolchain.call(binary, arguments.device, inputs, ["logits"])
        expected = onnxruntime.InferenceSession(exported, providers=["CPUExecutionProvider"]).run(None, inputs)[0]
    print(f"A call on {arguments.device} took {result.seconds:.1f} s ({toolchain.describe_report(result.report)}).")
    correlation = np.corrcoef(result.outputs[0].ravel(), expected.ravel())[0, 1]
    least = LEAST_CORRELATION[arguments.precision]
    print(f"Correlation with ONNX Runtime: {correlation:.6f} (at least {least} is required)")
    if not correlation >= least:
        sys.exit("FAILED: the logits differ from the reference.")
    return result.outputs[0], expected


def show_likeliest(logits: Array, expected: Array, labels: Mapping[int, str]) -> None:
    powers = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5].tolist():
        print(f"  {powers[index] / powers.sum():6.1%}  {labels[index]}")
    if logits.argmax() != expected.argmax():
        sys.exit(f"FAILED: ONNX Runtime's first choice is '{labels[int(expected.argmax())]}'.")
