"""The sizes that Dynamo has left open in a graph."""

from collections.abc import Sequence
from typing import Any

import torch

Ranges = dict[Any, tuple[int, int]]
"""The lowest and the highest value of each symbol."""

SHORTEST_RANGE = 32
"""Up to a tile's side, a longer range costs next to nothing."""


def _expression(size: Any) -> Any:
    return size.node.expr if isinstance(size, torch.SymInt) else None


class Sizes:
    """Those that are the extent of some input can vary in one binary. Any other number is built in."""

    def __init__(self, graph: Any, are_inputs: Sequence[bool]) -> None:
        examples = [node.meta.get("example_value") for node in graph.graph.find_nodes(op="placeholder")]
        self.axes: dict[tuple[int, int], Any] = {}
        """From the position of an argument and one of its axes to the symbol."""
        self._limits = {}
        for position, example in enumerate(examples):
            for axis, size in enumerate(example.shape if are_inputs[position] and example is not None else ()):
                if (symbol := _expression(size)) is not None and symbol.is_Symbol:
                    self.axes[position, axis] = symbol
                    self._limits[symbol] = size.node.shape_env.var_to_range[symbol]
        places = {symbol: place for place, symbol in self.axes.items()}
        self.numbers = {n: places[_expression(each)] for n, each in enumerate(examples) if _expression(each) in places}
        """The arguments that only repeat an extent, with its place."""
        results = [node.meta.get("example_value") for node in graph.graph.output_node().args[0]]
        self._results = {n: each for n, each in enumerate(results) if isinstance(each, torch.types.py_sym_types)}
        self._symbols = {n: _expression(each) for n, each in enumerate(examples) if _expression(each) is not None}
        known = set(places) | set(self._symbols.values())
        if any(
            not isinstance(each, torch.SymInt) or each.node.expr.free_symbols - known for each in self._results.values()
        ):
            self.fix()

    def fix(self) -> None:
        """Builds all sizes in from now on."""
        self.axes, self.numbers, self._results = {}, {}, {}

    def values(self, arguments: Sequence[Any]) -> dict[Any, int]:
        return {symbol: arguments[position].shape[axis] for (position, axis), symbol in self.axes.items()}

    def results(self, arguments: Sequence[Any]) -> dict[int, int]:
        """The graph's results that are computed from sizes alone, by their positions."""
        if not self._results:
            return {}
        values = self.values(arguments) | {symbol: arguments[n] for n, symbol in self._symbols.items()}
        return {n: int(each.node.expr.subs(values)) for n, each in self._results.items()}

    def ranges(self, arguments: Sequence[Any], earlier: Ranges) -> Ranges:
        """As `mark_dynamic` gave them. One without an end grows to twice what a call has needed, when it must."""
        ranges = {}
        for symbol, value in self.values(arguments).items():
            limits = self._limits[symbol]
            highest = earlier.get(symbol, (0, -1))[1]
            if limits.upper.is_Integer and limits.upper < 2**31:
                highest = int(limits.upper)
            elif value > highest:
                highest = max(SHORTEST_RANGE, 1 << (2 * value - 1).bit_length())
            ranges[symbol] = (min(int(limits.lower), value), highest)
        return ranges
