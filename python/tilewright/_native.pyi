from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

_Signature = list[tuple[str, str, list[int]]]
# Gives what is no contiguous array as one, whether that holds the bits of bf16, and whether it was PyTorch's.
_Adapter = Callable[[Any], tuple[NDArray[Any], bool, bool]]

version: str

class Error(RuntimeError): ...

class Device:
    def __init__(self, name: str, timeout: float, /) -> None: ...

class Call:
    @property
    def has_torch(self) -> bool: ...
    def outputs(self) -> list[NDArray[Any]]: ...
    def cycles(self) -> int: ...
    def warning(self) -> str: ...

class Model:
    def __init__(self, path: str, device: Device, /) -> None: ...
    def entries(self) -> list[tuple[str, _Signature, _Signature]]: ...
    def set(self, name: str, value: Any, adapt: _Adapter, /) -> None: ...
    def enqueue(
        self,
        entry: str,
        positional: tuple[Any, ...],
        named: dict[str, Any],
        outputs: Sequence[str] | None,
        adapt: _Adapter,
        /,
    ) -> Call: ...
