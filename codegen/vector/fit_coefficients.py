"""Fits the polynomials of the vector unit's math functions. Needs numpy.

Usage: python fit_coefficients.py | clang-format-22 > Coefficients.h
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Curve = Callable[[np.ndarray], np.ndarray]
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
PRECISE, COARSE = 1.5e-8, 1.5e-3


@dataclass
class Fit:
    """The polynomial `p` that minimises the largest `weight * |p - target|` from `low` to `high`."""

    name: str
    meaning: str
    low: float
    high: float
    degree: int
    budget: float
    target: Curve
    weight: Curve | None = None  # By default the error is relative.


def minimax(basis: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Lawson's algorithm: least squares, reweighted by the error until that is level."""
    weights = np.ones(len(target))
    for _ in range(200):
        root = np.sqrt(weights)
        solution = np.linalg.lstsq(basis * root[:, None], target * root, rcond=None)[0]
        weights *= np.abs(basis @ solution - target) + 1e-30
        weights /= weights.sum()
    return np.asarray(solution)


def shorten(value: float) -> float:
    """The nearest value that one SFPLOADI makes: an fp16, or a bf16 outside its range."""
    fraction, exponent = math.frexp(value)
    bits = 11 if -14 < exponent < 17 else 8
    return math.ldexp(round(fraction * 2**bits), exponent - bits)


def solve(fit: Fit) -> tuple[list[float], float]:
    """Rounds one coefficient at a time and refits the lower ones, keeping it short if the budget allows."""
    x = fit.low + (fit.high - fit.low) * (1 - np.cos(np.linspace(1e-3, np.pi - 1e-3, 600))) / 2
    weight = np.abs(fit.weight(x) if fit.weight else 1 / fit.target(x))
    basis, rest = np.vander(x, fit.degree + 1) * weight[:, None], fit.target(x) * weight
    coefficients = []
    while basis.size:
        best, column, basis = minimax(basis, rest)[0], basis[:, 0], basis[:, 1:]
        error = rest - shorten(best) * column
        if basis.size:
            error -= basis @ minimax(basis, error)
        coefficients.append(shorten(best) if np.abs(error).max() < fit.budget else float(np.float32(best)))
        rest = rest - coefficients[-1] * column
    return coefficients, np.abs(rest).max()


def remainder_fit(
    name: str, meaning: str, function: Curve, span: tuple[float, float], degree: int, budget: float
) -> Fit:
    """Fits `function(x) = x + x^2 p(x)`."""
    return Fit(name, meaning, *span, degree, budget, lambda x: (function(x) - x) / x**2, lambda x: x**2 / function(x))


def odd_fit(name: str, meaning: str, function: Curve, high: float, degree: int, budget: float) -> Fit:
    """Fits `function(x) = x + x^3 p(x^2)`."""
    return Fit(
        name,
        meaning,
        0,
        high**2,
        degree,
        budget,
        lambda s: (function(s**0.5) / s**0.5 - 1) / s,
        lambda s: s**1.5 / function(s**0.5),
    )


def saturating_fit(name: str, meaning: str, function: Curve, high: float, degree: int) -> Fit:
    """Fits `function(x) = x p(x)`, pulled above 1 at the end so that a clamp makes it exactly 1."""
    return Fit(name, meaning, 0, high, degree, COARSE, lambda x: (function(x) + 2e-3 * (x / high) ** 8) / x)


def scaled_erfc(u: np.ndarray) -> np.ndarray:
    x = 2 * (1 + u) / (1 - u)
    return np.asarray(erfc(x) * np.exp(x * x) * (x + 2))


def scaled_normal_tail(u: np.ndarray) -> np.ndarray:
    x = 3 * (1 + u) / (1 - u)
    return np.asarray(erfc(x * 0.5**0.5) / 2 * np.exp(x * x / 2) * (x + 3))


LOG_SPAN = (0.5**0.5 - 1, 2**0.5 - 1)
FITS = [
    Fit("Exp", "exp(x) = 1 + x p(x)", -1e-3, 0.695, 5, PRECISE, lambda x: np.expm1(x) / x, lambda x: x / np.exp(x)),
    Fit("CoarseExp2", "2^(x + 1/2) = p(x)", -0.5, 0.5, 3, 2e-4, lambda x: 2 ** (x + 0.5)),
    Fit(
        "CoarseMantissaExp2",
        "2^(-x - 1) = p(x), kept inside [1, 2)",
        -2,
        -1,
        3,
        1.2e-4,
        lambda x: 2 ** ((-x - 1) * (1 - 5e-4) + 2.5e-4),
    ),
    remainder_fit("Expm1", "expm1(x) = x + x^2 p(x)", np.expm1, (-1, 1), 7, PRECISE),
    remainder_fit("CoarseExpm1", "expm1(x) = x + x^2 p(x)", np.expm1, (-1, 1), 3, 5e-4),
    remainder_fit("Log1p", "log1p(x) = x + x^2 p(x)", np.log1p, LOG_SPAN, 8, PRECISE),
    remainder_fit("CoarseLog1p", "log1p(x) = x + x^2 p(x)", np.log1p, LOG_SPAN, 2, 6e-4),
    odd_fit("Atanh", "atanh(x) = x + x^3 p(x^2)", np.arctanh, 0.1716, 3, 2e-11),
    odd_fit("Tanh", "tanh(x) = x + x^3 p(x^2)", np.tanh, 1, 6, PRECISE),
    saturating_fit("CoarseTanh", "tanh(x) = x p(x)", np.tanh, 3.75, 7),
    odd_fit("Sin", "sin(x) = x + x^3 p(x^2)", np.sin, np.pi / 2, 4, PRECISE),
    Fit("Erf", "erf(x) = x p(x^2)", 0, 1, 6, PRECISE, lambda s: erf(s**0.5) / s**0.5),
    Fit("ErfTail", "erf(x) = 1 - exp(p(x))", 1, 4, 6, PRECISE, lambda x: np.log(erfc(x)), erfc),
    saturating_fit("CoarseErf", "erf(x) = x p(x)", erf, 2.5, 5),
    Fit("Erfc", "erfc(x) = exp(-x^2) p(u) / (x + 2), for u = (x - 2) / (x + 2)", -1, 0.65, 9, 3e-8, scaled_erfc),
    Fit(
        "CoarseErfc",
        "erfc(x) = 2^(p(x) - 383)",
        0,
        9.2,
        7,
        1.3e-3,
        lambda x: np.log2(erfc(x)) + 383,
        lambda x: np.full_like(x, math.log(2)),
    ),
    Fit(
        "NormalTail",
        "erfc(x / sqrt(2)) / 2 = exp(-x^2 / 2) p(u) / (x + 3), for u = (x - 3) / (x + 3)",
        -1,
        0.63,
        9,
        3e-8,
        scaled_normal_tail,
    ),
    Fit(
        "CoarseNormalTail",
        "8 erfc(x / sqrt(2)) = 2^(p(x) - 383), kept above 8 at 0",
        0,
        13.15,
        7,
        1.4e-3,
        lambda x: np.log2(erfc(x * 0.5**0.5)) + 386 + 2.4e-3 * np.exp(-30 * x),
        lambda x: np.full_like(x, math.log(2)),
    ),
    Fit(
        "RoughNormalTail",
        "-erfc((3 - x) / sqrt(2)) / 2 = x p(x)",
        0,
        3,
        4,
        1.6e-3,
        lambda x: -erfc((3 - x) * 0.5**0.5) / 2 / x,
        lambda x: x,
    ),
    Fit("CoarseReciprocal", "-1 / (2 x) = p(x)", 1, 2, 4, 5e-4, lambda x: -0.5 / x),
]


def inverse_pi(bits: int) -> int:
    """The first bits of 1/pi, by Machin's formula."""
    one = 1 << (2 * bits)
    fifth, rest = (sum((-1) ** k * (one // n ** (2 * k + 1) // (2 * k + 1)) for k in range(bits)) for n in (5, 239))
    return (one << bits) // (16 * fifth - 4 * rest)


def main() -> None:
    print("// Written by fit_coefficients.py. Each polynomial starts with its highest power.\n#pragma once\n")
    print("#include <cstdint>\n\nnamespace tilewright::vector {\n")
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"// {fit.meaning}; fitted from {fit.low:.4g} to {fit.high:.4g}, with error {error:.1e}.")
        print(f"inline constexpr float k{fit.name}[] = {{{', '.join(f'{c:.8e}f' for c in coefficients)}}};")
    words = ", ".join(f"{inverse_pi(224) >> shift & 0xFFFFFFFF:#x}" for shift in range(256, -1, -32))
    print("\n// 1/pi, with the binary point after the second word.")
    print(f"inline constexpr uint32_t kInversePi[] = {{{words}}};")
    print("\n} // namespace tilewright::vector")


if __name__ == "__main__":
    main()
