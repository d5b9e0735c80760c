"""Loaded binaries, and their calls."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilewright import _native
from tilewright._arrays import adapt, present


class TensorSpec(NamedTuple):
    name: str
    type: str
    shape: tuple[int, ...]
    """With -1 for an extent that may vary."""


class Device:
    """`sim`, `ttsim:PATH` or `pcie:N`. Models that are to share a card must share this."""

    def __init__(self, name: str = "sim", timeout: float = 600) -> None:
        self.name = name
        self._native = _native.Device(name, timeout)

    def __repr__(self) -> str:
        return f"tilewright.Device({self.name!r})"


def _results(call: _native.Call, are_bf16: Sequence[bool]) -> Any:
    outputs: list[Any] = call.outputs()
    if warning := call.warning():
        warnings.warn(warning, RuntimeWarning, stacklevel=3)
    as_torch = call.has_torch
    if as_torch or True in are_bf16:
        outputs = [present(output, are_bf16[number], as_torch) for number, output in enumerate(outputs)]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _are_names(names: Any) -> bool:
    return names is None or (not isinstance(names, str) and all(isinstance(name, str) for name in names))


class Call:
    """A call that has been enqueued."""

    def __init__(self, call: _native.Call, are_bf16: Sequence[bool]) -> None:
        self._call, self._are_bf16 = call, are_bf16

    def result(self) -> Any:
        """Waits, and returns the one output or a tuple of them."""
        return _results(self._call, self._are_bf16)

    @property
    def cycles(self) -> int | None:
        """Of the launch, which this waits for. None on a device without timing."""
        return self._call.cycles() or None


class Entry:
    """One entry point of a model."""

    def __init__(self, model: _native.Model, name: str, inputs: list[TensorSpec], outputs: list[TensorSpec]) -> None:
        self.name, self.inputs, self.outputs = name, inputs, outputs
        self._model = model
        self._are_bf16 = [output.type == "bf16" for output in outputs]

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Returns the one output or a tuple of them: PyTorch tensors if an input is one, and else NumPy arrays."""
        return _results(self._model.enqueue(self.name, inputs, named, None, adapt), self._are_bf16)

    def enqueue(
        self,
        /,
        inputs: Mapping[str, Any] | Sequence[Any] = (),
        outputs: Sequence[str] | None = None,
        **named: Any,
    ) -> Call:
        """Starts a call without waiting for it. Only the outputs that are named leave the device; by default all.

        Inputs come as a list, as a dictionary, or as further keywords.
        """
        if not isinstance(inputs, Mapping | Sequence) or not _are_names(outputs):
            raise TypeError(
                "enqueue takes a list or dictionary of inputs, and a list of the outputs' names; "
                "inputs that are named 'inputs' or 'outputs' go in the dictionary"
            )
        positional = () if isinstance(inputs, Mapping) else tuple(inputs)
        for name, value in inputs.items() if isinstance(inputs, Mapping) else ():
            if name in named:
                raise _native.Error(f"input '{name}' is given twice")
            named[name] = value
        call = self._model.enqueue(self.name, positional, named, outputs, adapt)
        is_bf16 = {output.name: output.type == "bf16" for output in self.outputs}
        return Call(call, self._are_bf16 if outputs is None else [is_bf16[name] for name in outputs])

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{name}: {kind}{list(shape)}" for name, kind, shape in specs)
            for specs in (self.inputs, self.outputs)
        )
        return f"{self.name}({inputs}) -> ({outputs})"


class Model:
    """A binary whose code and weights are on a device. Several threads may call it at once."""

    def __init__(self, path: str | os.PathLike[str], device: Device | str = "sim") -> None:
        self.device = Device(device) if isinstance(device, str) else device
        self._native = _native.Model(os.fspath(path), self.device._native)
        self.entries: dict[str, Entry] = {}
        for name, *signature in self._native.entries():
            inputs, outputs = ([TensorSpec(n, kind, tuple(shape)) for n, kind, shape in specs] for specs in signature)
            self.entries[name] = Entry(self._native, name, inputs, outputs)
        first = next(iter(self.entries.values()))
        self._are_bf16 = first._are_bf16

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        """Calls the only entry point."""
        return _results(self._native.enqueue("", inputs, named, None, adapt), self._are_bf16)

    def enqueue(
        self,
        /,
        inputs: Mapping[str, Any] | Sequence[Any] = (),
        outputs: Sequence[str] | None = None,
        **named: Any,
    ) -> Call:
        """Starts a call of the only entry point, as `Entry.enqueue` does."""
        first, *others = self.entries.values()
        if others:
            raise _native.Error(f"the model has {len(self.entries)} entry points, such as '{first.name}'; name one")
        return first.enqueue(inputs, outputs, **named)

    def set(self, name: str, value: Any) -> None:
        """Gives an input a value for all later calls that do not pass it."""
        self._native.set(name, value, adapt)

    def __repr__(self) -> str:
        return f"<tilewright.Model on {self.device.name}: {'; '.join(map(repr, self.entries.values()))}>"


def load(path: str | os.PathLike[str], device: Device | str = "sim") -> Model:
    """Loads a binary from `tt-compile` or `compile`."""
    return Model(path, device)
