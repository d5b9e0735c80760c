// RUN: tt-opt %s --tt-decompose --canonicalize --tt-fuse | FileCheck %s

// CHECK-LABEL: @chain
// CHECK: tt.generic domain [19, 49] ins(%arg0, %arg1
// CHECK: arith.mulf
// CHECK-NEXT: math.exp
// CHECK-NOT: tt.generic
func.func @chain(%a: tensor<19x49xf32>, %b: tensor<19x49xf32>) -> tensor<19x49xf32> {
  %product = arith.mulf %a, %b : tensor<19x49xf32>
  %y = math.exp %product : tensor<19x49xf32>
  return %y : tensor<19x49xf32>
}

// CHECK-LABEL: @into_reduction
// CHECK: tt.generic
// CHECK: math.exp
// CHECK: } reduce 1
// CHECK-NOT: tt.generic
func.func @into_reduction(%x: tensor<19x49xf32>) -> tensor<19xf32> {
  %e = math.exp %x : tensor<19x49xf32>
  %y = tt.reduce sum %e axes [1] : (tensor<19x49xf32>) -> tensor<19xf32>
  return %y : tensor<19xf32>
}

// The exponential would run once for each column of the product, so it stays outside. The tanh moves in.
// CHECK-LABEL: @around_product
// CHECK: tt.generic domain [64, 64]
// CHECK: math.exp
// CHECK: tt.generic domain [64, 64, 64]
// CHECK: } then {
// CHECK: math.tanh
// CHECK-NOT: tt.generic
func.func @around_product(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %e = math.exp %a : tensor<64x64xf32>
  %p = tt.matmul %e, %b : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %y = math.tanh %p : tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// Seven inputs do not fit in Dst.
// CHECK-LABEL: @many_inputs
// CHECK-COUNT-2: tt.generic
// CHECK-NOT: tt.generic
!t = tensor<8xf32>
func.func @many_inputs(%a: !t, %b: !t, %c: !t, %d: !t, %e: !t, %f: !t, %g: !t) -> !t {
  %0 = arith.addf %a, %b : !t
  %1 = arith.addf %0, %c : !t
  %2 = arith.addf %1, %d : !t
  %3 = arith.addf %2, %e : !t
  %4 = arith.addf %3, %f : !t
  %5 = arith.addf %4, %g : !t
  return %5 : !t
}
