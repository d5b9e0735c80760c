"""Compiles models for Tenstorrent's Wormhole, and calls them with NumPy arrays or PyTorch tensors."""

from tilewright._compile import compile
from tilewright._model import Call, Device, Entry, Model, TensorSpec, load
from tilewright._native import Error
from tilewright._native import version as __version__
from tilewright._tools import PREFIX

__all__ = ["PREFIX", "Call", "Device", "Entry", "Error", "Model", "TensorSpec", "__version__", "compile", "load"]
