"""What PyTorch's export has assumed of extents that vary. Its graph is right only where all of that holds."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

from tilewright._native import Error
from tilewright._sizes import Ranges

MOST_BOXES = 4096


def _holds(condition: Any, whole: Ranges, extents: set[Any]) -> bool:
    """Halves the ranges until their ends prove it. Where one of `extents` is 1 it may fail, as in all exports."""
    boxes = deque([whole])
    for _ in range(MOST_BOXES):
        if not boxes:
            return True
        box = boxes.popleft()
        widest = max(box, key=lambda symbol: box[symbol][1] - box[symbol][0])
        lowest, highest = box[widest]
        if lowest == highest:
            point = {symbol: ends[0] for symbol, ends in box.items()}
            if not condition.subs(point) and all(extent.subs(point) != 1 for extent in extents):
                return False
        elif not bound_sympy(condition, {symbol: ValueRanges(*ends) for symbol, ends in box.items()}).lower:
            middle = (lowest + highest) // 2
            boxes.extend([box | {widest: (lowest, middle)}, box | {widest: (middle + 1, highest)}])
    return False


def _extents_in(program: Any) -> set[Any]:
    tensors = (node.meta.get("val") for node in program.graph.nodes)
    shapes = (tensor.shape for tensor in tensors if isinstance(tensor, torch.Tensor))
    return {size.node.expr for shape in shapes for size in shape if isinstance(size, torch.SymInt)}


def check_ranges(program: Any, ranges: Mapping[tuple[int, int], tuple[str, int, int]]) -> None:
    """`ranges` has the name and the ends of each dimension that varies, by the position of its input and its axis."""
    values = {node.name: node.meta.get("val") for node in program.graph.find_nodes(op="placeholder")}
    inputs = [values[name] for name in program.graph_signature.user_inputs]
    sizes = {place: inputs[place[0]].shape[place[1]].node for place in ranges}
    box: Ranges = {}
    names = {}
    for place, (name, lowest, highest) in ranges.items():
        if (symbol := sizes[place].expr).is_Symbol:
            earlier = box.get(symbol, (2, highest))
            lowest = max(lowest, earlier[0])
            box[symbol] = (lowest, max(lowest, min(highest, earlier[1])))
            names[symbol] = type(symbol)(f"'{name}'", integer=True)

    def refuse(assumption: str) -> Error:
        return Error(f"PyTorch's export assumes that {assumption}, which not all of the range suits; narrow or fix it")

    for place, size in sizes.items():
        if size.expr.free_symbols - box.keys():
            raise refuse(f"'{ranges[place][0]}' has the form {size.expr}")
    shapes, extents = next(iter(sizes.values())).shape_env, _extents_in(program)
    asserted = [each for some in shapes.deferred_runtime_asserts.values() for each in some]
    conditions = [shapes.replace(each.expr) for each in (*shapes.guards, *asserted)]
    for symbol, (_, highest) in box.items():
        limits = shapes.var_to_range[symbol]
        conditions += [symbol >= limits.lower, symbol <= min(limits.upper, highest)]
    for condition in dict.fromkeys(conditions):
        own = {symbol: ends for symbol, ends in box.items() if symbol in condition.free_symbols}
        # The others depend on data, and the graph itself checks them.
        if own and len(own) == len(condition.free_symbols) and not _holds(condition, own, extents):
            raise refuse(str(condition.xreplace(names)))
