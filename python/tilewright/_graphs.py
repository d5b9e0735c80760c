"""Rewrites what Dynamo puts into a graph, and the exporter or the device cannot take."""

from collections.abc import Sequence
from typing import Any

import torch


def replace_data(graph: Any) -> None:
    for node in graph.graph.find_nodes(op="call_function", target=torch._C._autograd._get_data_attr):
        node.target = torch.detach
    graph.recompile()


def changed_inputs(graph: Any) -> list[int]:
    """The positions of the tensors that the graph writes to, such as a static cache; but for a module's own."""
    return [
        position
        for position, node in enumerate(graph.graph.find_nodes(op="placeholder"))
        if isinstance(example := node.meta.get("example_value"), torch.Tensor)
        and example._version > 0
        and not isinstance(example, torch.nn.Parameter)
        and "_buffers" not in node.name
    ]


class Numbers:
    """Dynamo wraps a float that has had two values in a tensor, both ways. This makes the graph do without."""

    def __init__(self, graph: Any) -> None:
        self._arguments, self._results = set(), set()
        for position, node in enumerate(graph.graph.find_nodes(op="placeholder")):
            if node.users and all((user.op, user.target) == ("call_method", "item") for user in node.users):
                self._arguments.add(position)
                for user in list(node.users):
                    user.replace_all_uses_with(node)
                    graph.graph.erase_node(user)
        output = graph.graph.output_node()
        results = list(output.args[0])
        self.are_all_results = True
        for position, node in enumerate(results):
            if node.target is torch.scalar_tensor and node.kwargs.get("dtype") is torch.float64:
                self._results.add(position)
                results[position] = node.args[0]
            elif isinstance(node.meta.get("example_value"), torch.Tensor):
                self.are_all_results = False
        output.args = (tuple(results),)
        graph.recompile()

    def unwrap(self, arguments: Sequence[Any]) -> list[Any]:
        return [value.item() if position in self._arguments else value for position, value in enumerate(arguments)]

    def wrap(self, results: Sequence[Any]) -> list[Any]:
        return [
            torch.scalar_tensor(value, dtype=torch.float64) if position in self._results else value
            for position, value in enumerate(results)
        ]
