"""Compiles models for Tenstorrent's Wormhole, and calls them with NumPy arrays or PyTorch tensors."""

from typing import TYPE_CHECKING, Any

from tilewright._compile import compile
from tilewright._model import Call, Device, Entry, Model, TensorSpec, load
from tilewright._native import Error
from tilewright._native import version as __version__
from tilewright._tools import PREFIX

__all__ = ["PREFIX", "Call", "Device", "Entry", "Error", "Model", "TensorSpec", "__version__", "compile", "load"]

if TYPE_CHECKING:
    from tilewright._language.loading import from_pretrained as from_pretrained
    from tilewright._language.model import LanguageModel as LanguageModel
else:

    def __getattr__(name: str) -> Any:
        """These two need an extra of the wheel, which takes seconds to import."""
        if name not in ("from_pretrained", "LanguageModel"):
            raise AttributeError(f"module 'tilewright' has no attribute '{name}'")
        try:
            from tilewright._language import loading
        except ModuleNotFoundError as error:
            raise Error(f"language models need {error.name}: pip install 'tilewright[transformers]'") from error
        return getattr(loading, name)
