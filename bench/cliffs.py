"""Looks for cliffs: pairs of programs that differ by one in one extent, and by much more in their cycles."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import programs
import work
from dice import PRECISIONS, Dice, Range, in_precision, rough_cycles
from measure import on_all_cores, simulated
from programs import Graph, Program
from tables import markdown

LARGEST_STEP = 1.25
WORST_SHOWN = 10


@dataclass
class Family:
    name: str
    """With {} for each extent."""
    build: Callable[..., Graph]
    ranges: Sequence[Range]
    precisions: Sequence[str] = tuple(PRECISIONS)


def convolutions(size: int, stride: int) -> Family:
    build = partial(programs.convolve_planes, size=size, stride=stride)
    name = f"conv{size}x{size}/{stride} {{0}}x{{1}}x{{2}}x{{2}} to {{3}}"
    return Family(name, build, [(1, 8), (3, 512), (7, 64), (8, 512)])


# The groups are drawn equally often.
FAMILIES = [
    [
        Family("matmul {}x{}x{}", programs.matmul, [(8, 2048), (16, 4096), (16, 2048)]),
        Family("linear {}x{}x{}", programs.linear, [(1, 2048), (32, 4096), (32, 4096)]),
        Family("batched_matmul {3}x{0}x{1}x{2}", programs.matmul, [(16, 512)] * 3 + [(2, 128)]),
    ],
    [convolutions(3, 1), convolutions(1, 1), convolutions(3, 2)],
    [
        Family("attention {}x{}x{}x{}", programs.attention, [(1, 64), (1, 512), (16, 1024), (16, 128)]),
        Family(
            "attention {0}x{1}x{1}x{2}",
            lambda heads, tokens, depth: programs.attention(heads, tokens, tokens, depth),
            [(1, 64), (16, 512), (16, 128)],
        ),
    ],
    [
        Family("layer_norm {}x{}", programs.layer_norm, [(1, 4096), (32, 8192)]),
        Family("rms_norm {}x{}", programs.rms_norm, [(1, 4096), (32, 8192)]),
        Family("softmax {}x{}x{}", programs.softmax, [(1, 64), (8, 512), (16, 4096)]),
        Family("group_norm {}x{}x{}x{}", programs.group_norm, [(1, 4), (2, 32), (2, 32), (7, 64)]),
    ],
    # In f32 a top-k takes a round for each result, which is slow to simulate.
    [Family("top {2} of {0}x{1}", programs.top_k, [(1, 256), (256, 65536), (1, 128)], ["bf16", "bfp8"])],
]


@dataclass
class Pair:
    name: str
    """The extent that grows is written as in (32+1)."""
    smaller: Graph
    larger: Graph

    def programs(self) -> dict[str, Program]:
        return {f"{self.name}, smaller": Program(self.smaller), f"{self.name}, larger": Program(self.larger)}


@dataclass
class Step:
    before: int
    after: int
    explained: float
    """The growth in tile operations."""

    @property
    def excess(self) -> float:
        """The factor by which the cycles have grown beyond what is explained, or have fallen."""
        return max(self.after / self.before / self.explained, self.before / self.after)

    @property
    def is_cliff(self) -> bool:
        return self.excess > LARGEST_STEP


def draw_pair(dice: Dice, family: Family) -> Pair:
    precision, size = dice.precision(family.precisions), dice.size()
    # Methods change at round extents.
    axis, draw_extent = dice.randrange(len(family.ranges)), dice.choice([dice.round_extent, dice.any_extent])
    while True:
        before, after = dice.extents(*family.ranges[:axis]), dice.extents(*family.ranges[axis + 1 :])
        extent = draw_extent(*family.ranges[axis])
        smaller, larger = (
            in_precision(family.build(*before, each, *after), precision) for each in (extent, extent + 1)
        )
        if rough_cycles(larger) in size:
            return Pair(f"{family.name.format(*before, f'({extent}+1)', *after)} {precision}", smaller, larger)


def draw(seed: int, count: int) -> list[Pair]:
    dice, groups = Dice(seed), itertools.cycle(FAMILIES)
    pairs: dict[str, Pair] = {}
    while len(pairs) < count:
        pair = draw_pair(dice, dice.choice(next(groups)))
        pairs[pair.name] = pair
    return list(pairs.values())


def programs_of(pairs: Sequence[Pair]) -> dict[str, Program]:
    return {name: program for pair in pairs for name, program in pair.programs().items()}


def count_cycles(program: Program) -> int:
    with simulated(program) as saved:
        return int(saved.report()["cycles"])


def take(pairs: Sequence[Pair]) -> dict[str, Step]:
    cycles, steps = on_all_cores(count_cycles, programs_of(pairs)), {}
    for pair in pairs:
        before, after = (cycles[name] for name in pair.programs())
        steps[pair.name] = Step(before, after, work.count(pair.larger).total / work.count(pair.smaller).total)
    return steps


def describe(steps: Mapping[str, Step]) -> str:
    """Every cliff, and at least the worst few pairs."""
    if not steps:
        return ""
    cliffs = sum(step.is_cliff for step in steps.values())
    rows = [
        {
            "Worst pairs": name,
            "Cycles": step.before,
            "Grown": step.after,
            "Change": f"{step.after / step.before - 1:+.0%}",
            "Tile operations": f"{step.explained - 1:+.0%}",
            "Excess": f"{step.excess:.2f}",
        }
        for name, step in sorted(steps.items(), key=lambda item: -item[1].excess)[: max(cliffs, WORST_SHOWN)]
    ]
    return f"{markdown(rows)}\nCliffs: {cliffs} of {len(steps)} pairs.\n"
