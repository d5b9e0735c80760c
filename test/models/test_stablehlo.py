"""StableHLO that JAX does not write: other ops, and mistakes, which no verifier finds before the importer does."""

import harness
import numpy as np
import pytest

rng = np.random.default_rng(0)
TYPES = "!x = tensor<3x5xf32>\n!line = tensor<5xf32>\n!scalar = tensor<f32>\n!i = tensor<i32>\n"


def function(body, results):
    values, types = (", ".join(each) for each in (results, results.values()))
    return f"""{TYPES}func.func @main(%x: !x) -> ({types}) {{
      %one = stablehlo.constant dense<1.0> : !scalar
      %i = stablehlo.constant dense<1> : !i
      {body}
      return {values} : {types} }}"""


def test_ops_of_other_front_ends():
    body = """%ones = stablehlo.broadcast %one, sizes = [5] : (!scalar) -> !line
      %sums = stablehlo.dot %x, %ones : (!x, !line) -> tensor<3xf32>
      %normal:3 = "stablehlo.batch_norm_training"(%x, %ones, %ones) {epsilon = 0.5 : f32, feature_index = 1}
          : (!x, !line, !line) -> (!x, !line, !line)
      %mapped = "stablehlo.map"(%x) ({
        ^bb0(%a: !scalar):
          %b = stablehlo.add %a, %one : !scalar
          stablehlo.return %b : !scalar
      }) {dimensions = dense<[0, 1]> : tensor<2xi64>} : (!x) -> !x
      %first = stablehlo.reduce(%x init: %one) across dimensions = [0] : (!x, !scalar) -> !line
        reducer(%a: !scalar, %b: !scalar) {
          %isOne = stablehlo.compare EQ, %a, %one : (!scalar, !scalar) -> tensor<i1>
          %c = stablehlo.select %isOne, %b, %a : tensor<i1>, !scalar
          stablehlo.return %c : !scalar
        }"""
    results = {"%sums": "tensor<3xf32>", "%normal#0": "!x", "%normal#2": "!line", "%mapped": "!x", "%first": "!line"}
    x = harness.normal(rng, 3, 5)
    expected = [x.sum(1), (x - x.mean(0)) / np.sqrt(x.var(0) + 0.5) + 1, x.var(0), x + 1, x[0]]
    for got, right in zip(harness.run((function(body, results), 5), {"x": x}).outputs, expected, strict=True):
        harness.compare(got, right, 1e-5)


GATHER = '"stablehlo.gather"(%x, %i) {{dimension_numbers = #stablehlo.gather<{}>, slice_sizes = array<i64: 3, 5>}}'


@pytest.mark.parametrize(
    ("op", "message"),
    [
        ("stablehlo.fft %x, type = FFT, length = [5] : !x", "stablehlo.fft is not supported"),
        ("stablehlo.custom_call @lapack(%x) : (!x) -> !x", "the custom call 'lapack' is not supported"),
        ("stablehlo.add %x : !x", "stablehlo.add takes 2 operands"),
        ("stablehlo.abs %x {fast} : !x", "attribute 'fast' of stablehlo.abs is not supported"),
        ("stablehlo.transpose %x, dims = [1, 0] : (!x) -> !x", "needs 5 to equal 3"),
        ("stablehlo.reverse %x, dims = [1, 1] : !x", "must be distinct axes below 2"),
        ("stablehlo.broadcast_in_dim %x, dims = [0] : (!x) -> !x", "an entry for each axis"),
        ("stablehlo.slice %x [0:4, 0:5] : (!x) -> !x", "needs 4 to be at most 3"),
        ("stablehlo.pad %x, %one, low = [0], high = [0], interior = [0] : (!x, !scalar) -> !x", "must be 2 numbers"),
        ("stablehlo.dynamic_slice %x, %i, sizes = [3, 5] : (!x, !i) -> !x", "one integer as its start"),
        (GATHER.format("offset_dims = [0], start_index_map = [0]") + " : (!x, !i) -> !x", "do not suit the operands"),
        ('"stablehlo.sort"(%x) : (!x) -> !x', "needs a region 0 with 2 inputs"),
        ('"stablehlo.case"(%i) ({ %z = stablehlo.abs %x : !x }) : (!i) -> !x', "one block that ends by returning"),
        ("func.call @main(%x) : (!x) -> !x  %z = stablehlo.abs %y : !x", "at most 64 deep"),
    ],
)
def test_mistakes_are_named(op, message):
    with pytest.raises(harness.ToolError, match=message):
        harness.run((function(f"%y = {op}", {"%y": "!x"}), 1), {})
