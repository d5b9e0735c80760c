"""Tells whether a tensor's values have changed, mostly without reading them.

PyTorch's version counter misses writes through `.data` and by batch norms. But every write ends a storage's
copy-on-write state, which costs no copy while nothing else shares the storage. So that state is set whenever the values
are read, and they are read again only once it has ended.
"""

import contextlib
import ctypes
import hashlib
import weakref
from typing import Any

import torch

_digests: weakref.WeakKeyDictionary[Any, dict[Any, bytes]] = weakref.WeakKeyDictionary()
"""For each storage, those of its views. All graphs share them, as they share its one copy-on-write state."""


def _digest(tensor: Any) -> bytes:
    # Not through NumPy, after which the storage would count as lent to it.
    values = tensor.detach().cpu().contiguous()
    return hashlib.sha256((ctypes.c_char * values.nbytes).from_address(values.data_ptr())).digest()


def _may_be_lent(storage: Any) -> bool:
    """To a NumPy array, whose writes PyTorch does not see. Two users are the tensor and the storage's own object."""
    return not storage.resizable() and bool(torch._C._storage_Use_Count(storage._cdata) > 2)


def fingerprint(tensor: Any) -> Any:
    """Equal for tensors with the same values."""
    storage = tensor.untyped_storage()
    digests = _digests.setdefault(storage, {})
    if not torch._C._is_cow_tensor(tensor):  # type: ignore[attr-defined, unused-ignore]
        digests.clear()
    # The version tells of a write after which something else has set the state again.
    version = 0 if tensor.is_inference() else tensor._version
    view = tensor.shape, tensor.dtype, tensor.stride(), tensor.storage_offset(), version
    if view not in digests:
        digests[view] = _digest(tensor)
        if not _may_be_lent(storage):
            # Memory that PyTorch does not own has no such state, and is read at each call.
            with contextlib.suppress(RuntimeError):
                torch._lazy_clone(tensor.detach())
    return tensor.shape, tensor.dtype, digests[view]
