"""Between the caller's tensors and the plain arrays of the native module. Nothing is copied that is contiguous.

NumPy is imported late, since each of the wheel's commands imports this package.
"""

import sys
from typing import Any


def is_torch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def adapt(value: Any) -> tuple[Any, bool, bool]:
    """A contiguous array, whether it holds the bits of bf16, and whether the value was PyTorch's."""
    if is_torch(value):
        torch = sys.modules["torch"]
        is_bf16 = value.dtype is torch.bfloat16
        array = (value.view(torch.int16) if is_bf16 else value).numpy(force=True)
        return array if array.flags.c_contiguous else array.copy(), is_bf16, True
    import numpy as np

    array = np.asarray(value)
    if array.dtype.name == "bfloat16":
        return np.asarray(array.view(np.uint16), order="C"), True, False
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"]), False, False


def present(array: Any, is_bf16: bool, as_torch: bool) -> Any:
    if as_torch:
        torch = sys.modules["torch"]
        return torch.from_numpy(array).view(torch.bfloat16) if is_bf16 else torch.from_numpy(array)
    if is_bf16:
        import ml_dtypes

        return array.view(ml_dtypes.bfloat16)
    return array


def as_torch(value: Any) -> Any:
    if is_torch(value):
        return value
    array, is_bf16, _ = adapt(value)
    return present(array.copy(), is_bf16, as_torch=True)
