"""Seeded choices of extents, precisions and sizes, for the programs that are drawn."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace

import work
from programs import Graph, Shape

PRECISIONS = {"bf16": 0.63, "bfp8": 0.25, "f32": 0.12}
SIZES = {range(15_000): 0.45, range(15_000, 70_000): 0.43, range(70_000, 200_000): 0.12}
# A chip's cycles for a tile moved, a tile product and another tile operation. They only steer what is drawn.
ROUGH_CYCLES = {"bf16": (12, 1.5, 8), "bfp8": (12, 1.5, 8), "f32": (30, 60, 16)}

Range = tuple[int, int]


class Dice(random.Random):
    def any_extent(self, least: int, most: int) -> int:
        """Log-uniform."""
        return min(most, int(math.exp(self.uniform(math.log(least), math.log(most + 1)))))

    def extent(self, least: int, most: int) -> int:
        """Half of them fill whole tiles, where the range allows it."""
        extent = self.any_extent(least, most)
        aligned = round(extent / work.TILE) * work.TILE
        return aligned if self.random() < 0.5 and least <= aligned <= most else extent

    def round_extent(self, least: int, most: int) -> int:
        """A multiple of 16 or 32, or a power of two."""
        extent = self.any_extent(least, most)
        nearest = [round(extent / 16) * 16, round(extent / 32) * 32, 2 ** round(math.log2(extent))]
        return self.choice([each for each in nearest if least <= each <= most] or [1 << most.bit_length() - 1])

    def extents(self, *ranges: Range) -> Shape:
        return tuple(self.extent(*each) for each in ranges)

    def precision(self, allowed: Sequence[str] = tuple(PRECISIONS)) -> str:
        return self.choices(allowed, [PRECISIONS[each] for each in allowed])[0]

    def size(self) -> range:
        """Rough cycles. Log-uniform extents alone give mostly programs that are all latency."""
        return self.choices([*SIZES], [*SIZES.values()])[0]


def in_precision(graph: Graph, precision: str) -> Graph:
    return replace(graph, precision=precision, options=["--fidelity=lofi"] if precision == "bfp8" else [])


def rough_cycles(graph: Graph) -> int:
    counted, (move, product, other) = work.count(graph), ROUGH_CYCLES[graph.precision]
    return round(counted.moved * move + counted.products * product + counted.others * other)
