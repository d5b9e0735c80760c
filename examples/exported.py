"""Exports a classifier from PyTorch, runs it, and checks its logits against ONNX Runtime's."""

import argparse
import copy
import sys
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime
import toolchain
import torch
from accuracy import Accuracy, judge
from toolchain import Array

# PyTorch has no bfp8 to compare with.
BOUNDS = {"bf16": None, "bfp8": Accuracy(error=0.14, gain=1.03)}


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = toolchain.argument_parser(description)
    parser.add_argument("--onnx", type=Path, metavar="FILE", help="keeps the exported model in this file")
    parser.add_argument("--precision", choices=BOUNDS, default="bf16")
    return parser


def export(model: torch.nn.Module, inputs: Mapping[str, Array], path: Path) -> None:
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(), (), path, kwargs=tensors, input_names=list(inputs), output_names=["logits"], verbose=False
        )


def logits_in_bf16(model: torch.nn.Module, inputs: Mapping[str, Array]) -> Array:
    tensors = {name: torch.from_numpy(array) for name, array in inputs.items()}
    tensors = {name: each.bfloat16() if each.is_floating_point() else each for name, each in tensors.items()}
    with torch.no_grad():
        logits: Array = copy.deepcopy(model).bfloat16()(**tensors).logits.float().numpy()
    return logits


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
    print("The logits, against ONNX Runtime's in f32:")
    if not judge(result.outputs[0], expected, logits_in_bf16(model, inputs), BOUNDS[arguments.precision]):
        sys.exit("FAILED: the logits differ from the reference.")
    return result.outputs[0], expected


def show_likeliest(logits: Array, expected: Array, labels: Mapping[int, str]) -> None:
    powers = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5].tolist():
        print(f"  {powers[index] / powers.sum():6.1%}  {labels[index]}")
    if logits.argmax() != expected.argmax():
        sys.exit(f"FAILED: ONNX Runtime's first choice is '{labels[int(expected.argmax())]}'.")
