"""Compiles attention_argmax.mlir, runs it on random inputs and checks the result against NumPy."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from toolchain import Array, argument_parser, call, compile_model, describe_report

LENGTH, WIDTH, VOCABULARY = 19, 64, 32_000
TOLERANCE = 1e-5


def make_inputs() -> dict[str, Array]:
    random = np.random.default_rng(0)
    inputs: dict[str, Array] = {
        name: random.standard_normal((LENGTH, WIDTH), np.float32) for name in ("query", "key", "value")
    }
    inputs["mask"] = np.tri(LENGTH, dtype=bool)
    inputs["vocabulary"] = random.standard_normal((WIDTH, VOCABULARY), np.float32)
    return inputs


def reference(query: Array, key: Array, value: Array, mask: Array, vocabulary: Array) -> tuple[Array, Array]:
    """The same program in double precision."""
    scores = np.where(mask, query.astype(np.float64) @ key.T / np.sqrt(WIDTH), -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    context = weights / weights.sum(axis=-1, keepdims=True) @ value
    return context, (context @ vocabulary).argmax(axis=-1)


def main() -> None:
    device = argument_parser(__doc__).parse_args().device
    inputs = make_inputs()
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "attention_argmax.ttb")
        compile_model(Path(__file__).with_suffix(".mlir"), binary, "--precision=f32")
        result = call(binary, device, inputs, ["context", "tokens"])
    print(f"Ran it on {device} in {result.seconds:.1f} s ({describe_report(result.report)}).\n")

    context, tokens = result.outputs
    expected_context, expected_tokens = reference(**inputs)
    error = np.abs(context - expected_context).max()
    print("Tokens from the device:", *(f"{token:5}" for token in tokens))
    print("Tokens from NumPy:     ", *(f"{token:5}" for token in expected_tokens))
    print(f"Largest error in the attention's output: {error:.1e} (at most {TOLERANCE:.0e} is allowed)\n")
    if not (error <= TOLERANCE and np.array_equal(tokens, expected_tokens)):
        sys.exit("FAILED: the result differs from the reference.")
    print("The result matches the reference.")


if __name__ == "__main__":
    main()
