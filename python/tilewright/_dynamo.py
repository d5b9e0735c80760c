"""The back end of `torch.compile(model, backend="tilewright")`, for inference.

Dynamo passes a graph its weights as inputs, and may leave sizes open. A binary has its weights built in, and takes a
range of each open size. So a graph is compiled when it is first called with other weights or numbers, or with a shape
beyond those ranges.
"""

import atexit
import functools
import inspect
import warnings
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import onnx_ir
import torch
import torch._inductor

from tilewright import _cache
from tilewright._compile import compile
from tilewright._graphs import Numbers, changed_inputs, replace_data
from tilewright._model import Device
from tilewright._native import Error
from tilewright._sizes import Ranges, Sizes
from tilewright._weights import fingerprint

MOST_BINARIES = 8
"""For each graph. They hold the device's memory."""


class _Roles:
    """What each argument of a graph is to its binary. One that the graph changes is an input, and an output too."""

    def __init__(self, graph: Any, arguments: Sequence[Any]) -> None:
        self.changed = changed_inputs(graph)
        tensors = {number: value for number, value in enumerate(arguments) if isinstance(value, torch.Tensor)}
        self.weights = {
            number
            for number, value in tensors.items()
            if isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")
        } - set(self.changed)
        self.inputs = sorted(tensors.keys() - self.weights)

    def check(self, arguments: Sequence[Any]) -> None:
        if not self.changed:
            return
        memories = Counter(each.untyped_storage()._cdata for each in arguments if isinstance(each, torch.Tensor))
        if any(memories[arguments[number].untyped_storage()._cdata] > 1 for number in self.changed):
            raise Error("the model changes an input in place that shares its memory with another; pass a clone")


def _key(position: int, value: Any, roles: _Roles, sizes: Sizes) -> Any:
    if position in roles.weights:
        return fingerprint(value)
    if isinstance(value, torch.Tensor):
        return *(None if (position, axis) in sizes.axes else each for axis, each in enumerate(value.shape)), value.dtype
    # 1, 1.0 and True are equal, as are 0.0 and -0.0, and a NaN is not even equal to itself.
    return None if position in sizes.numbers else repr(value)


@functools.cache
def _device(name: str, target: str) -> Device:
    """All graphs share one, as a card is opened only once."""
    return Device(name)


atexit.register(_device.cache_clear)


class _Argument(NamedTuple):
    """A result that is one of the arguments itself."""

    position: int


class _Specialized(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A graph as a function from tensors to tensors, with all else fixed."""

    def __init__(
        self, graph: Callable[..., Sequence[Any]], arguments: Sequence[Any], roles: _Roles, sizes: Sizes
    ) -> None:
        super().__init__()
        self.graph, self.extents, self.changed = graph, dict(sizes.numbers), roles.changed
        self.weights = {number: f"weight{number}" for number in sorted(roles.weights)}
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
        arguments = [fixed[number] if number in fixed else next(rest) for number in range(self.count)]
        for number, (position, axis) in self.extents.items():
            arguments[number] = arguments[position].shape[axis]
        for number in self.changed:
            arguments[number] = arguments[number].clone()
        results = self.graph(*arguments)
        changed = {id(arguments[number]): number for number in self.changed}
        outputs = []
        for position, result in enumerate(results):
            if not isinstance(result, torch.Tensor):
                self.fixed_results()[position] = result
            elif id(result) in changed:
                self.fixed_results()[position] = _Argument(changed[id(result)])
            elif id(result._base) in changed:
                raise Error("the model returns a view of an input that it changes in place; return a clone")
            else:
                outputs.append(result)
        return *outputs, *(arguments[number] for number in self.changed)


class _Binary:
    def __init__(
        self, graph: Any, arguments: Sequence[Any], roles: _Roles, sizes: Sizes, ranges: Ranges, options: dict[str, Any]
    ) -> None:
        module = _Specialized(graph, arguments, roles, sizes).eval()
        inputs, self._roles = roles.inputs, roles
        dims = {f"{inputs.index(position)}.{axis}": ranges[symbol] for (position, axis), symbol in sizes.axes.items()}
        options = {**options, "dims": dims}
        with torch.no_grad():
            self._model = compile(module, [arguments[number] for number in inputs], **options)
        self._fixed_results, self._sizes, self.ranges = module.fixed_results(), sizes, ranges

    def __call__(self, arguments: Sequence[Any]) -> list[Any]:
        outputs = self._model(*(arguments[number] for number in self._roles.inputs))
        results = [torch.as_tensor(output) for output in (outputs if isinstance(outputs, tuple) else (outputs,))]
        with torch.no_grad():
            for number in reversed(self._roles.changed):
                arguments[number].copy_(results.pop())
        for number, value in sorted((self._fixed_results | self._sizes.results(arguments)).items()):
            results.insert(number, arguments[value.position] if isinstance(value, _Argument) else value)
        return results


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
    options = {"cache": _cache.default_folder()} | _own_options(options or {})
    if isinstance(device := options.get("device", "sim"), str):
        options["device"] = _device(device, str(options.get("target", "n150")))
    binaries: OrderedDict[Any, _Binary] = OrderedDict()

    replace_data(graph)
    numbers = Numbers(graph)
    roles = _Roles(graph, numbers.unwrap(example_inputs))
    own_weights = [*graph.parameters(), *graph.buffers()]

    sizes = Sizes(graph, [number in roles.inputs for number in range(len(example_inputs))])

    def find(arguments: Sequence[Any]) -> _Binary:
        key = *(_key(*each, roles, sizes) for each in enumerate(arguments)), *map(fingerprint, own_weights)
        binary = binaries.pop(key, None)
        ranges = sizes.ranges(arguments, binary.ranges if binary else {})
        if not binary or any(highest > binary.ranges[symbol][1] for symbol, (_, highest) in ranges.items()):
            try:
                binary = _Binary(graph, arguments, roles, sizes, ranges, options)
            except (Error, torch.onnx.OnnxExporterError, onnx_ir.passes.PassError) as error:
                if not ranges:
                    raise
                sizes.fix()
                binary = find(arguments)
                warnings.warn(
                    f"each shape is compiled by itself, as a range fails: {error}", RuntimeWarning, stacklevel=2
                )
                return binary
        binaries[key] = binary
        if len(binaries) > MOST_BINARIES:
            binaries.popitem(last=False)
        return binary

    def call(*given: Any) -> list[Any]:
        arguments = numbers.unwrap(given)
        # Python's own arithmetic, as between two breaks of a graph, has nothing for the device.
        if numbers.are_all_results and not any(isinstance(value, torch.Tensor) for value in arguments):
            return numbers.wrap(graph(*arguments))
        roles.check(arguments)
        return numbers.wrap(find(arguments)(arguments))

    # Dynamo never lets go of this, and a card should be stopped before the process ends.
    weakref.finalize(call, binaries.clear)
    weakref.finalize(call, options.clear)
    return call
