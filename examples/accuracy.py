"""Judges a result against its f32 reference. A correlation would miss one that is too small throughout."""

from dataclasses import dataclass

import numpy as np
from toolchain import Array


@dataclass
class Accuracy:
    error: float
    """The length of the difference, over that of the reference."""
    gain: float
    """The multiple of the reference that comes closest."""

    def __str__(self) -> str:
        return f"relative error {self.error:.3%}, gain {self.gain:.4f}"

    def is_within(self, bound: "Accuracy") -> bool:
        return self.error <= bound.error and abs(self.gain - 1) <= abs(bound.gain - 1)

    def doubled(self) -> "Accuracy":
        """Twice the error. A gain may be right by chance, so it also gets the room of the error itself."""
        return Accuracy(2 * self.error, 1 + max(2 * abs(self.gain - 1), self.error))


def measure(got: Array, expected: Array) -> Accuracy:
    got, expected = got.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    energy = float(expected @ expected)
    return Accuracy(float(np.linalg.norm(got - expected)) / energy**0.5, float(got @ expected) / energy)


def judge(got: Array, expected: Array, pytorch: Array | None = None, bound: Accuracy | None = None) -> bool:
    """Prints the figures. Without a `bound`, it is twice the error of what PyTorch gives in bf16."""
    ours = measure(got, expected)
    print(f"  {'this device:':<28}{ours}")
    if pytorch is not None:
        theirs = measure(pytorch, expected)
        print(f"  {'PyTorch in bf16 on the CPU:':<28}{theirs}")
        bound = bound or theirs.doubled()
    assert bound
    print(f"  {'allowed:':<28}relative error {bound.error:.3%}, gain 1 +- {abs(bound.gain - 1):.4f}")
    return ours.is_within(bound)
