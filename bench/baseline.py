"""A checked-in table of modelled cycles. The simulator is deterministic, so any difference is a change's effect."""

import csv
import statistics
from collections.abc import Mapping
from pathlib import Path

from measure import measure, on_all_cores
from suites import SUITES

TABLE = Path(__file__).with_suffix(".csv")
# The others take minutes, or download their models.
COVERED = ("speed", "published", "shapes", "neighbours", "large", "examples")
PROGRAMS = {f"{suite}: {name}": program for suite in COVERED for name, program in SUITES[suite].items()}

Cycles = Mapping[str, int]


def read() -> Cycles:
    with TABLE.open(newline="") as file:
        return {row["program"]: int(row["cycles"]) for row in csv.DictReader(file)}


def write(cycles: Cycles) -> None:
    with TABLE.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("program", "cycles"), *cycles.items()])


def take() -> Cycles:
    return on_all_cores(lambda program: measure(program).cycles, PROGRAMS)


def describe_changes(before: Cycles, after: Cycles) -> str:
    """Empty if there are none. The worst come first."""
    ratios = {name: after[name] / before[name] for name in after if name in before}
    lines = [
        f"{ratio - 1:+8.2%}  {name}: {before[name]:,} to {after[name]:,}"
        for name, ratio in sorted(ratios.items(), key=lambda each: -each[1])
        if ratio != 1
    ]
    if lines:
        lines.append(f"{statistics.geometric_mean(ratios.values()) - 1:+8.2%}  by geometric mean")
    lines += [f"{'new':>8}  {name}: {after[name]:,}" for name in after if name not in before]
    lines += [f"{'gone':>8}  {name}" for name in before if name not in after]
    return "".join(f"{line}\n" for line in lines)
