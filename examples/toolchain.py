"""Calls tt-compile and tt-exec, which must be on the PATH, with NumPy arrays."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass
class Call:
    outputs: list[Array]
    report: dict[str, int]
    seconds: float


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="sim", help="sim (the default, built in) or ttsim:PATH")
    return parser


def run_tool(*command: str | Path) -> float:
    """Returns the seconds that the tool took. If it fails, it has said why, and this process ends too."""
    start = time.perf_counter()
    try:
        status = subprocess.run(command).returncode
    except FileNotFoundError:
        sys.exit(f"error: {command[0]} is not on the PATH; ./dev build puts it in build/bin")
    if status:
        sys.exit(status if status > 0 else f"error: {command[0]} was ended by signal {-status}")
    return time.perf_counter() - start


def compile_model(model: Path, binary: Path, *options: str) -> None:
    seconds = run_tool("tt-compile", model, "-o", binary, *options)
    print(f"Compiled {model.name} to a binary of {binary.stat().st_size:,} bytes in {seconds:.1f} s.", flush=True)


def call(binary: Path, device: str, inputs: Mapping[str, Array], outputs: Sequence[str]) -> Call:
    """Runs the binary once, with the files in its folder."""
    report = binary.with_name("report.json")
    files = {name: binary.with_name(f"{name}.npy") for name in (*inputs, *outputs)}
    for name, array in inputs.items():
        np.save(files[name], array)
    options = [f"--{'input' if name in inputs else 'output'}={name}={path}" for name, path in files.items()]
    seconds = run_tool("tt-exec", binary, f"--device={device}", f"--report={report}", *options)
    return Call([np.load(files[name]) for name in outputs], json.loads(report.read_text()), seconds)


def describe_report(report: Mapping[str, int]) -> str:
    labels = {"launches": "launches", "cycles": "modelled cycles", "dram_bytes": "DRAM bytes"}
    return "; ".join(f"{label}: {report[key]:,}" for key, label in labels.items() if key in report)
