"""What a user asks a binary to be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tilewright._native import Error

KINDS = ("attention", "up", "down", "router", "head")
"""Of the weights of products."""
FORMATS = ("f32", "bf16", "bfp8", "bfp4")
FAST = {"attention": "bfp8", "up": "bfp4", "down": "bfp8", "head": "bfp8"}
"""The formats of the vendor's own fast models."""


@dataclass(frozen=True)
class Sizes:
    batch: int
    max_length: int
    chunk: int
    source: tuple[int, ...] | None
    """The shape of one input of the encoder."""
    rank: int = 0
    ranks: int = 1

    @property
    def capacity(self) -> int:
        """The positions of a row in the cache, which are whole chunks."""
        return -(-self.max_length // self.chunk) * self.chunk


@dataclass(frozen=True)
class Request:
    """All that a binary depends on, besides the checkpoint and the tools."""

    sizes: Sizes
    precision: str
    kinds: Mapping[str, str]
    """The precisions of kinds of weights that have their own."""
    target: str
    options: Sequence[str]


def precisions_of(precision: str | Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """That of the whole model, and those of kinds of weights."""
    if isinstance(precision, Mapping):
        for kind, name in precision.items():
            if kind not in KINDS:
                raise Error(f"there is no kind of weights '{kind}'; there are: {', '.join(KINDS)}")
            if name not in FORMATS:
                raise Error(f"unknown precision {name!r} for '{kind}'; use one of: {', '.join(FORMATS)}")
        return "bf16", dict(precision)
    if precision == "fast":
        return "bf16", FAST
    if precision not in FORMATS:
        raise Error(f"unknown precision {precision!r}; use fast, or one of: {', '.join(FORMATS)}")
    # A router has few weights, and a close call changes all that follows.
    return precision, {} if precision == "f32" else {"router": "bf16"}
