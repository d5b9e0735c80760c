"""Compiles and runs programs with our tools, which must be on the PATH."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from programs import Program, Workload
from toolchain import Array

DRAM_BYTES_PER_CYCLE = 288
LINK_BYTES_PER_CYCLE = 12.5

# The most links that a chip of each machine has.
LINKS = {"--target=n300": 2, "--target=t3000": 6, "--target=galaxy": 16}

Result = TypeVar("Result")


class Failure(Exception):
    """A program did not compile, did not run, or gave a wrong result."""


@dataclass
class Finished:
    """A process, with what it and its children have used. Processor time is far steadier than the wall clock."""

    seconds: float
    megabytes: float
    output: str


@dataclass
class Measurement:
    cycles: int
    limit: int
    limited_by: str
    dram_bytes: int
    compiler: Finished
    simulator: Finished


def run(*command: str | Path) -> Finished:
    # A child's peak memory starts at that of its parent, so GNU time stands between it and this process.
    with tempfile.NamedTemporaryFile("r") as report:
        timed = ["time", "--format=%U %S %M", f"--output={report.name}", *command]
        result = subprocess.run(timed, capture_output=True, text=True)
        if result.returncode:
            raise Failure(result.stderr.strip() or f"{command[0]} ended with status {result.returncode}")
        user, system, kibibytes = map(float, report.read().split())
    return Finished(user + system, kibibytes * 1024 / 1e6, result.stdout)


def check(got: Array, expected: Array, largest_error: float) -> None:
    if got.shape != expected.shape:
        raise Failure(f"the result has shape {got.shape}, not {expected.shape}")
    if expected.dtype.kind != "f":
        if wrong := np.count_nonzero(got != expected):
            raise Failure(f"{wrong} of {got.size} results are wrong")
    elif not (error := np.linalg.norm(got - expected) / np.linalg.norm(expected)) <= largest_error:
        raise Failure(f"the result is wrong by {error:.1%}")


@dataclass
class Saved:
    """A program as files, which can be compiled and simulated many times. Only `folder` holds state."""

    folder: Path

    @classmethod
    def write(cls, workload: Workload, folder: Path) -> Self:
        folder, inputs = folder.resolve(), []
        for index, (tensor, array) in enumerate(workload.inputs.items()):
            np.save(folder / f"input{index}.npy", array)
            inputs.append(f"--input={tensor}={folder}/input{index}.npy")
        arguments = {"tt-compile": [str(workload.model.absolute()), *workload.options], "tt-exec": inputs}
        (folder / "arguments.json").write_text(json.dumps(arguments))
        return cls(folder)

    def command(self, tool: str) -> list[str]:
        return [tool, *json.loads((self.folder / "arguments.json").read_text())[tool]]

    def compile(self, *options: str) -> Finished:
        return run(*self.command("tt-compile"), "-o", self.folder / "model.ttb", *options)

    def simulate(self, *options: str) -> Finished:
        report = f"--report={self.folder}/report.json"
        return run(*self.command("tt-exec"), self.folder / "model.ttb", report, *options)

    def report(self) -> Any:
        """That of the last simulation."""
        return json.loads((self.folder / "report.json").read_text())


def save(program: Program, folder: Path) -> Saved:
    """Computes no reference."""
    folder.mkdir(parents=True, exist_ok=True)
    return Saved.write(program.build(folder), folder)


def save_all(programs: Mapping[str, Program], folder: Path) -> dict[str, Saved]:
    """Each in a folder of its own, named after it."""
    return {name: save(program, folder / re.sub(r"\W+", "_", name)) for name, program in programs.items()}


@contextmanager
def simulated(program: Program) -> Iterator[Saved]:
    """Its results are not checked."""
    with tempfile.TemporaryDirectory() as folder:
        saved = save(program, Path(folder))
        saved.compile()
        saved.simulate()
        yield saved


def on_all_cores(function: Callable[[Program], Result], programs: Mapping[str, Program]) -> dict[str, Result]:
    """Tries every program, and then fails with the names of all that have failed."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        futures = {name: pool.submit(function, program) for name, program in programs.items()}
        try:
            errors = {name: future.exception() for name, future in futures.items()}
        finally:
            # An interrupt must not wait for the programs that have not begun.
            pool.shutdown(cancel_futures=True)
    if failures := [f"{name}: {error}" for name, error in errors.items() if isinstance(error, Failure)]:
        raise Failure("\n".join(failures))
    return {name: future.result() for name, future in futures.items()}


def measure(program: Program) -> Measurement:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        workload = program.build(folder)
        saved = Saved.write(workload, folder)
        compiler = saved.compile()
        outputs = {folder / f"output{index}.npy": expected for index, expected in enumerate(workload.reference())}
        simulator = saved.simulate(*(f"--output={path}" for path in outputs))
        for path, expected in outputs.items():
            check(np.load(path), expected, workload.largest_error)
        report = saved.report()

    links = max(LINKS.get(option, 1) for option in workload.options)
    limits = {
        "matrix": report["least_matrix_cycles"],
        "vector": report["least_vector_cycles"],
        "DRAM": report["least_dram_bytes"] / DRAM_BYTES_PER_CYCLE,
        "Ethernet": report["least_ethernet_bytes"] / (LINK_BYTES_PER_CYCLE * links),
    }
    unit = max(limits, key=limits.__getitem__)
    return Measurement(report["cycles"], round(limits[unit]), unit, report["dram_bytes"], compiler, simulator)
