// RUN: tt-opt %s --tt-decompose | FileCheck %s

!row = tensor<2x19xf32>
!each = tensor<2x1xf32>
!one = tensor<f32>

// CHECK-LABEL: @gelu
// CHECK: tt.generic
// CHECK: math.erfc
// CHECK-NOT: tt.generic
func.func @gelu(%x: !row) -> !row {
  %root = arith.constant dense<1.41421354> : !one
  %one = arith.constant dense<1.0> : !one
  %half = arith.constant dense<0.5> : !one
  %0 = tt.elementwise div %x, %root : (!row, !one) -> !row
  %1 = tt.elementwise erf %0 : (!row) -> !row
  %2 = tt.elementwise add %1, %one : (!row, !one) -> !row
  %3 = tt.elementwise mul %x, %2 : (!row, !row) -> !row
  %4 = tt.elementwise mul %3, %half : (!row, !one) -> !row
  return %4 : !row
}

// CHECK-LABEL: @another_constant_is_no_gelu
// CHECK: math.erf %
func.func @another_constant_is_no_gelu(%x: !row) -> !row {
  %root = arith.constant dense<1.4142> : !one
  %one = arith.constant dense<1.0> : !one
  %half = arith.constant dense<0.5> : !one
  %0 = tt.elementwise div %x, %root : (!row, !one) -> !row
  %1 = tt.elementwise erf %0 : (!row) -> !row
  %2 = tt.elementwise add %1, %one : (!row, !one) -> !row
  %3 = tt.elementwise mul %x, %2 : (!row, !row) -> !row
  %4 = tt.elementwise mul %3, %half : (!row, !one) -> !row
  return %4 : !row
}

// CHECK-LABEL: @norm
// CHECK: math.rsqrt
// CHECK-NOT: arith.divf
func.func @norm(%x: !row) -> !row {
  %epsilon = arith.constant dense<1.0e-5> : !one
  %0 = tt.elementwise mul %x, %x : (!row, !row) -> !row
  %1 = tt.reduce mean %0 axes [-1] keep : (!row) -> !each
  %2 = tt.elementwise add %1, %epsilon : (!each, !one) -> !each
  %3 = tt.elementwise sqrt %2 : (!each) -> !each
  %4 = tt.elementwise div %x, %3 : (!row, !each) -> !row
  return %4 : !row
}

// One division for each row.
// CHECK-LABEL: @softmax
// CHECK: arith.divf
// CHECK-NEXT: tt.yield
// CHECK-NEXT: -> tensor<2xf32>
// CHECK-NOT: arith.divf
func.func @softmax(%x: !row) -> !row {
  %0 = tt.reduce max %x axes [1] keep : (!row) -> !each
  %1 = tt.elementwise sub %x, %0 : (!row, !each) -> !row
  %2 = tt.elementwise exp %1 : (!row) -> !row
  %3 = tt.reduce sum %2 axes [-1] keep : (!row) -> !each
  %4 = tt.elementwise div %2, %3 : (!row, !each) -> !row
  return %4 : !row
}
