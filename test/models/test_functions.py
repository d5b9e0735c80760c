"""Each math function's worst error, from the ONNX operator to the output file. -s prints a table of them.

Under bf16 a function gets every bf16 value. In f32 it gets a sample, which TILEWRIGHT_SAMPLE_TILES makes larger; from
128 tiles on, that holds every bf16 value too.
"""

import math
import os

import numpy as np
import pytest
from harness import build, run

SAMPLE = 1024 * int(os.environ.get("TILEWRIGHT_SAMPLE_TILES", "8"))
EVERY_BF16 = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
SMALLEST, LARGEST = 2.0**-126, 2.0**128
erf, erfc = np.vectorize(math.erf), np.vectorize(math.erfc)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softplus(x):
    return np.logaddexp(x, 0)


def elu(x):
    return np.where(x < 0, np.expm1(x), x)


def gelu(x):
    return np.maximum(x, -1e300) / 2 * erfc(-x / math.sqrt(2))


def gelu_tanh(x):
    return x * sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))


# The operator, its exact value, the range that gets half of the sample, and its bound in ULP of f32.
FUNCTIONS = {
    "Reciprocal": (lambda x: 1 / x, 4, 1),
    "Sqrt": (np.sqrt, 4, 1.5),
    "Exp": (np.exp, 90, 2),
    "Log": (np.log, 3, 1),
    "Erf": (erf, 4, 2.5),
    "Tanh": (np.tanh, 5, 1.5),
    "Sin": (np.sin, 10, 3),
    "Cos": (np.cos, 10, 3),
    "Tan": (np.tan, 10, 5),
    "Asin": (np.arcsin, 1, 5),
    "Acos": (np.arccos, 1, 5),
    "Atan": (np.arctan, 4, 4),
    "Sinh": (np.sinh, 90, 5),
    "Cosh": (np.cosh, 90, 5),
    "Asinh": (np.arcsinh, 4, 4),
    "Acosh": (np.arccosh, 4, 4),
    "Atanh": (np.arctanh, 1, 4),
    "Sigmoid": (sigmoid, 90, 4),
    "Softplus": (softplus, 90, 4),
    "Softsign": (lambda x: x / (1 + np.abs(x)), 4, 2),
    "Elu": (elu, 4, 2),
    "Selu": (lambda x: np.where(x < 0, np.float32(1.67326319) * np.expm1(x), x) * np.float32(1.05070102), 4, 4),
    "HardSwish": (lambda x: x * np.clip(x + 3, 0, 6) / 6, 4, 4),
    "Mish": (lambda x: x * np.tanh(softplus(x)), 95, 6),
    "Gelu": (gelu, 14, 6),
    # The exponential magnifies the rounding of the cubic, which reaches 88 in the negative tail.
    'Gelu<approximate="tanh">': (gelu_tanh, 11, 256),
}


def sample(reach):
    rng = np.random.default_rng(0)
    grid = EVERY_BF16[:: max(1, (2 << 16) // SAMPLE)]
    count = (SAMPLE - len(grid)) // 2
    anywhere = rng.integers(0, 1 << 32, count, dtype=np.uint32).view(np.float32)
    return np.concatenate([grid, anywhere, rng.uniform(-reach, reach, count).astype(np.float32)])


def flushed(x):
    return np.where(np.abs(x) < SMALLEST, np.copysign(0, x), x).astype(np.float64)


def errors(got, exact, bits):
    """In units in the last place of a float with so many significant bits. A denormal may be given as zero."""
    result, target = np.clip(flushed(got), -LARGEST, LARGEST), np.clip(exact, -LARGEST, LARGEST)
    distance = np.where(result == 0, np.maximum(np.abs(target) - SMALLEST, 0), np.abs(result - target))
    error = np.ldexp(distance, bits - np.clip(np.frexp(np.maximum(np.abs(target), SMALLEST))[1], -125, 128))
    return np.where(np.isnan(got) | np.isnan(exact), np.where(np.isnan(got) == np.isnan(exact), 0, np.inf), error)


def coarse_errors(got, x, function):
    """Under bf16, a NaN may become an infinity on the way in and on the way out, and -0 becomes 0."""
    candidates = []
    for meaning in (np.nan, np.inf, -np.inf):
        exact = function(np.where(np.isnan(x), meaning, x + 0))
        candidates.append(np.where(np.isnan(exact) & np.isinf(got), 0, errors(got, exact, 8)))
    return np.min(candidates, axis=0)


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_worst_error(operator):
    function, reach, bound = FUNCTIONS[operator]
    worst = {}
    for precision, x in (("f32", sample(reach)), ("bf16", EVERY_BF16)):
        inputs = {"x": x.reshape(-1, 256)}
        got = run(build(f"y = {operator}(x)", inputs), inputs, precision).outputs[0].ravel()
        with np.errstate(all="ignore"):
            exact = function(flushed(x))
            error = errors(got, exact, 24) if precision == "f32" else coarse_errors(got, flushed(x), function)
        at = error.argmax()
        worst[precision] = (error[at], f"{precision}: {x[at]!r} gives {got[at]!r}, not {exact[at]!r}")
    print(f"\n| {operator} | {worst['f32'][0]:.2f} | {worst['bf16'][0]:.2f} |")
    assert worst["f32"][0] <= bound and worst["bf16"][0] <= 1, worst
