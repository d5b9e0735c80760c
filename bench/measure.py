"""Compiles and runs one program with our tools, which must be on the PATH."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from programs import Program
from toolchain import Array

DRAM_BYTES_PER_CYCLE = 288
LINK_BYTES_PER_CYCLE = 12.5

# The most links that a chip of each machine has.
LINKS = {"--target=n300": 2, "--target=t3000": 6, "--target=galaxy": 16}
LARGEST_ERROR = 0.03


class Failure(Exception):
    """A program did not compile, did not run, or gave a wrong result."""


@dataclass
class Usage:
    """Of a process and its children. Processor time is far steadier than the wall clock."""

    seconds: float
    megabytes: float


@dataclass
class Measurement:
    cycles: int
    limit: int
    limited_by: str
    dram_bytes: int
    compiler: Usage
    simulator: Usage


def run(*command: str | Path) -> Usage:
    # A child's peak memory starts at that of its parent, so GNU time stands between it and this process.
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--format=%U %S %M", f"--output={report.name}", *command]
        result = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        if result.returncode:
            raise Failure(result.stderr.strip() or f"{command[0]} ended with status {result.returncode}")
        user, system, kibibytes = map(float, report.read().split())
    return Usage(user + system, kibibytes * 1024 / 1e6)


def check(got: Array, expected: Array) -> None:
    if got.shape != expected.shape:
        raise Failure(f"the result has shape {got.shape}, not {expected.shape}")
    if expected.dtype.kind != "f":
        if wrong := np.count_nonzero(got != expected):
            raise Failure(f"{wrong} of {got.size} results are wrong")
    elif not (error := np.linalg.norm(got - expected) / np.linalg.norm(expected)) <= LARGEST_ERROR:
        raise Failure(f"the result is wrong by {error:.1%}")


def measure(program: Program) -> Measurement:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workload = program.build(folder)
        binary, report_file = folder / "model.ttb", folder / "report.json"
        compiler = run("tt-compile", workload.model, "-o", binary, *workload.options)
        files = []
        for index, (tensor, array) in enumerate(workload.inputs.items()):
            np.save(folder / f"input{index}.npy", array)
            files.append(f"--input={tensor}={folder}/input{index}.npy")
        outputs = [folder / f"output{index}.npy" for index in range(len(workload.expected))]
        simulator = run("tt-exec", binary, f"--report={report_file}", *files, *(f"--output={path}" for path in outputs))
        for path, expected in zip(outputs, workload.expected, strict=True):
            check(np.load(path), expected)
        report = json.loads(report_file.read_text())

    links = max(LINKS.get(option, 1) for option in workload.options)
    limits = {
        "matrix": report["least_matrix_cycles"],
        "vector": report["least_vector_cycles"],
        "DRAM": report["least_dram_bytes"] / DRAM_BYTES_PER_CYCLE,
        "Ethernet": report["least_ethernet_bytes"] / (LINK_BYTES_PER_CYCLE * links),
    }
    unit = max(limits, key=limits.__getitem__)
    return Measurement(report["cycles"], round(limits[unit]), unit, report["dram_bytes"], compiler, simulator)
