"""Fits the scheduler's prices to the simulator."""

import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from measure import on_all_cores, run, save
from predictions import read_regions
from programs import Program

TABLE = Path(__file__).resolve().parent.parent / "lib/target/WormholePrices.cpp"
# What profiling adds to each region (docs/profiling.md).
PROFILING_CYCLES = 30


def sample(program: Program, folder: Path, misprice: int) -> Path:
    """Leaves there what `fit-prices` reads."""
    saved, primitives, planned = save(program, folder), folder / "primitives.mlirbc", folder / "planned.mlirbc"
    run(*saved.command("tt-compile"), "--emit=primitives", "-o", primitives)
    run("tt-opt", primitives, f"--tt-schedule=misprice={misprice}", "--emit-bytecode", "-o", planned)
    run("tt-compile", planned, "-o", folder / "model.ttb")
    regions = [
        max(region.simulated - PROFILING_CYCLES, 0) for region in read_regions(saved.simulate("--profile").output)
    ]
    saved.simulate()
    (folder / "cycles.txt").write_text(" ".join(map(str, [saved.report()["cycles"], *regions])))
    return folder


def refit(samples: Iterable[Path]) -> None:
    fitted = run("fit-prices", *samples).output
    TABLE.write_text(re.sub(r"(?s)(?<=\{\n).*(?=\};)", lambda _: fitted, TABLE.read_text()))


def fit(programs: Mapping[str, Program]) -> str:
    # A price that is too high keeps its plans from winning, so winners alone would never correct it.
    seeds = {id(program): seed for seed, program in enumerate(programs.values(), 1)}
    with tempfile.TemporaryDirectory() as folder:

        def sample_twice(program: Program) -> list[Path]:
            return [sample(program, Path(tempfile.mkdtemp(dir=folder)), seed) for seed in (0, seeds[id(program)])]

        refit(each for pair in on_all_cores(sample_twice, programs).values() for each in pair)
    return f"Wrote {TABLE.name}. Build again, and update the baseline.\n"
