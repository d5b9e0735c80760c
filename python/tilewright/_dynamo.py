"""The back end of `torch.compile(model, backend="tilewright")`, for inference.

Dynamo passes a graph its weights as inputs, and may leave sizes open. A binary has both built in, so each graph is
compiled when it is first called with other weights, shapes or numbers.
"""

import atexit
import functools
import inspect
import weakref
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._inductor

from tilewright._compile import compile
from tilewright._graphs import Numbers, replace_data
from tilewright._model import Device
from tilewright._native import Error
from tilewright._weights import fingerprint

MOST_BINARIES = 8
"""For each graph. They hold the device's memory."""


def _is_weight(value: Any) -> bool:
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


def _is_input(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not _is_weight(value)


def _key(value: Any) -> Any:
    if _is_weight(value):
        return fingerprint(value)
    # 1, 1.0 and True are equal, as are 0.0 and -0.0, and a NaN is not even equal to itself.
    return (value.shape, value.dtype) if isinstance(value, torch.Tensor) else repr(value)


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
            # The exporter would lend the weight itself to NumPy.
            self.register_buffer(name, arguments[number].detach().clone())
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
    with torch.no_grad():
        model = compile(module, list(filter(_is_input, arguments)), **options)
    fixed_results = sorted(module.fixed_results().items())

    def call(*inputs: Any) -> list[Any]:
        outputs = model(*inputs)
        results = [torch.as_tensor(output) for output in (outputs if isinstance(outputs, tuple) else (outputs,))]
        for number, value in fixed_results:
            results.insert(number, value)
        return results

    return call


def _own_options(options: dict[str, Any]) -> dict[str, Any]:
    keywords = [name for name, each in inspect.signature(compile).parameters.items() if each.kind is each.KEYWORD_ONLY]
    for name in options:
        if name not in keywords and name.replace("-", "_") not in torch._inductor.list_options():
            raise Error(f"there is no option '{name}'; the back end takes: {', '.join(keywords)}")
    return {name: value for name, value in options.items() if name in keywords}


def backend(
    graph: Any, example_inputs: Sequence[Any], mode: str | None = None, options: dict[str, Any] | None = None
) -> Callable[..., Any]:
    """`options` are keywords of `tilewright.compile`. `mode` and Inductor's options tune only that compiler."""
    options = _own_options(options or {})
    if isinstance(device := options.get("device", "sim"), str):
        options["device"] = _device(device, str(options.get("target", "n150")))
    binaries: OrderedDict[Any, Callable[..., list[Any]]] = OrderedDict()

    replace_data(graph)
    numbers = Numbers(graph)
    own_weights = [*graph.parameters(), *graph.buffers()]

    def call(*given: Any) -> list[Any]:
        arguments = numbers.unwrap(given)
        # Python's own arithmetic, as between two breaks of a graph, has nothing for the device.
        if numbers.are_all_results and not any(isinstance(value, torch.Tensor) for value in arguments):
            return numbers.wrap(graph(*arguments))
        key = *map(_key, arguments), *map(fingerprint, own_weights)
        binary = binaries.pop(key, None) or _specialize(graph, arguments, options)
        binaries[key] = binary
        if len(binaries) > MOST_BINARIES:
            binaries.popitem(last=False)
        return numbers.wrap(binary(*filter(_is_input, arguments)))

    # Dynamo never lets go of this, and a card should be stopped before the process ends.
    weakref.finalize(call, binaries.clear)
    weakref.finalize(call, options.clear)
    return call
