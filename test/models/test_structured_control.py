"""Branches and loops in MLIR: `scf`, and TOSA's equivalents."""

import numpy as np
import pytest
from harness import run

ROWS_OF_POWERS = """
func.func @main(%x: tensor<40x33xf32>, %count: tensor<i32>) -> (tensor<40x33xf32>, tensor<f32>) {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %start = arith.constant 1.0 : f32
  %word = tensor.extract %count[] : tensor<i32>
  %end = arith.index_cast %word : i32 to index
  %y, %last = scf.for %i = %zero to %end step %one iter_args(%rows = %x, %gain = %start) -> (tensor<40x33xf32>, f32) {
    %row = tensor.extract_slice %x[%i, 0] [1, 33] [1, 1] : tensor<40x33xf32> to tensor<33xf32>
    %gains = tensor.splat %gain : tensor<33xf32>
    %scaled = arith.mulf %row, %gains : tensor<33xf32>
    %next = tensor.insert_slice %scaled into %rows[%i, 0] [1, 33] [1, 1] : tensor<33xf32> into tensor<40x33xf32>
    %doubled = arith.addf %gain, %gain : f32
    scf.yield %next, %doubled : tensor<40x33xf32>, f32
  }
  %gain = tensor.from_elements %last : tensor<f32>
  return %y, %gain : tensor<40x33xf32>, tensor<f32>
}"""

COLLATZ = """
func.func @main(%first: tensor<i64>) -> tensor<i32> {
  %zero = arith.constant 0 : i32
  %step = arith.constant 1 : i32
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  %start = tensor.extract %first[] : tensor<i64>
  %last, %steps = scf.while (%n = %start, %count = %zero) : (i64, i32) -> (i64, i32) {
    %on = arith.cmpi sgt, %n, %one : i64
    scf.condition(%on) %n, %count : i64, i32
  } do {
  ^bb0(%n: i64, %count: i32):
    %odd = arith.trunci %n : i64 to i1
    %next = scf.if %odd -> i64 {
      %thrice = arith.muli %n, %three : i64
      %raised = arith.addi %thrice, %one : i64
      scf.yield %raised : i64
    } else {
      %half = arith.shrsi %n, %one : i64
      scf.yield %half : i64
    }
    %more = arith.addi %count, %step : i32
    scf.yield %next, %more : i64, i32
  }
  %y = tensor.from_elements %steps : tensor<i32>
  return %y : tensor<i32>
}"""

TOSA_BRANCH = """
func.func @main(%c: tensor<i1>, %a: tensor<5x7xf32>, %b: tensor<5x7xf32>) -> tensor<5x7xf32> {
  %y = tosa.cond_if %c : tensor<i1> -> tensor<5x7xf32> {
    %sum = tosa.add %a, %b : (tensor<5x7xf32>, tensor<5x7xf32>) -> tensor<5x7xf32>
    tosa.yield %sum : tensor<5x7xf32>
  } else {
    tosa.yield %b : tensor<5x7xf32>
  }
  return %y : tensor<5x7xf32>
}"""


@pytest.mark.parametrize(("count", "target"), [(0, "n150"), (3, "n300")])
def test_a_loop_over_rows(rng, count, target):
    x = rng.standard_normal((40, 33)).astype(np.float32)
    y, gain = run((ROWS_OF_POWERS, 2), {"x": x, "count": np.array(count, np.int32)}, target=target).outputs
    x[:count] *= np.exp2(np.arange(count, dtype=np.float32))[:, None]
    np.testing.assert_array_equal(y, x)
    assert gain == 2**count


def test_a_branch_in_a_loop_of_scalars():
    assert run((COLLATZ, 1), {"first": np.array(5, np.int64)}, flags=["--watch"]).outputs[0] == 5


@pytest.mark.parametrize("adds", [False, True])
def test_a_branch_of_tosa(rng, adds):
    a, b = rng.standard_normal((2, 5, 7)).astype(np.float32)
    y = run((TOSA_BRANCH, 1), {"c": np.array(adds), "a": a, "b": b}, worker_rows=1).outputs[0]
    np.testing.assert_array_equal(y, a + b if adds else b)
