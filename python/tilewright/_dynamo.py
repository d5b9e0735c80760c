"""The back end of `torch.compile(model, backend="tilewright")`, for inference.

Dynamo passes a graph its weights as inputs, and may leave sizes open. A binary has both built in, so each graph is
compiled when it is first called with other weights, shapes or numbers.
"""

import atexit
import functools
import tempfile
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from tilewright._compile import compile, export
from tilewright._model import Device
from tilewright._native import Error

MOST_BINARIES = 8
"""For each graph. They hold the device's memory."""


def _is_weight(value: Any) -> bool:
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def _is_input(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not _is_weight(value)


def _key(value: Any) -> Any:
    if _is_weight(value):
        return id(value), value.data_ptr(), 0 if value.is_inference() else value._version
    return (value.shape, value.dtype) if isinstance(value, torch.Tensor) else value


@functools.cache
def _device(name: str, target: str) -> Device:
    """All graphs share one, as a card is opened only once."""
    return Device(name)


atexit.register(_device.cache_clear)


class _Specialized(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A graph as a function from tensors to tensors, with all else fixed."""

    def __init__(self, graph: Callable[..., Sequence[Any]], arguments: Sequence[Any]) -> None:
        super().__init__()
        self.graph = graph
        self.weights = {number: f"weight{number}" for number, value in enumerate(arguments) if _is_weight(value)}
        for number, name in self.weights.items():
            self.register_buffer(name, arguments[number].detach())
        self.numbers = {n: value for n, value in enumerate(arguments) if not isinstance(value, torch.Tensor)}
        self.count = len(arguments)
        # Tracing restores a module's attributes, but not what a closure holds.
        fixed_results: dict[int, Any] = {}
        self.fixed_results: Callable[[], dict[int, Any]] = lambda: fixed_results

    def forward(self, *inputs: Any) -> tuple[Any, ...]:
        fixed = self.numbers | {number: getattr(self, name) for number, name in self.weights.items()}
        rest = iter(inputs)
        results = self.graph(*(fixed[number] if number in fixed else next(rest) for number in range(self.count)))
        self.fixed_results().update({n: each for n, each in enumerate(results) if not isinstance(each, torch.Tensor)})
        return tuple(result for result in results if isinstance(result, torch.Tensor))


def _specialize(graph: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Callable[..., list[Any]]:
    module = _Specialized(graph, arguments).eval()
    # The same tensor may be passed twice, which the next call need not do.
    examples = [value.detach().clone() for value in arguments if _is_input(value)]
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder, torch.no_grad():
        source = Path(folder, "graph.onnx")
        signature = export(module, examples, source).exported_program.graph_signature
        if signature.user_inputs_to_mutate or signature.buffers_to_mutate:
            raise Error("the graph changes an input or a buffer in place; return the new value, or call model.eval()")
        model = compile(source, **options)
    fixed_results = sorted(module.fixed_results().items())
    # While these live, no other weight can take their ids.
    weights = [value for value in arguments if _is_weight(value)]

    def call(*inputs: Any, _weights: Any = weights) -> list[Any]:
        outputs = model(*inputs)
        results = [torch.as_tensor(output) for output in (outputs if isinstance(outputs, tuple) else (outputs,))]
        for number, value in fixed_results:
            results.insert(number, value)
        return results

    return call


def backend(graph: Any, example_inputs: Sequence[Any], options: dict[str, Any] | None = None) -> Callable[..., Any]:
    """`options` are keywords of `tilewright.compile`."""
    options = dict(options or {})
    if isinstance(device := options.get("device", "sim"), str):
        options["device"] = _device(device, str(options.get("target", "n150")))
    binaries: OrderedDict[Any, Callable[..., list[Any]]] = OrderedDict()

    def call(*arguments: Any) -> list[Any]:
        key = tuple(map(_key, arguments))
        binary = binaries.pop(key, None) or _specialize(graph, arguments, options)
        binaries[key] = binary
        if len(binaries) > MOST_BINARIES:
            binaries.popitem(last=False)
        return binary(*filter(_is_input, arguments))

    # Dynamo never lets go of this, and a card should be stopped before the process ends.
    weakref.finalize(call, binaries.clear)
    weakref.finalize(call, options.clear)
    return call
