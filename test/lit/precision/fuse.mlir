// RUN: tt-opt %s --tt-decompose --tt-choose-precision=precision=bf16 --tt-fuse | FileCheck %s -DFORMAT=bf16
// RUN: tt-opt %s --tt-decompose --tt-choose-precision --tt-fuse | FileCheck %s -DFORMAT=f32

// Each reader computes the product anew, and rounds it as storing it would have.
// CHECK-LABEL: @recomputed
// CHECK: %[[FIRST:.*]] = arith.mulf
// CHECK: tt.round %[[FIRST]] to [[FORMAT]]
// CHECK: %[[SECOND:.*]] = arith.mulf
// CHECK: tt.round %[[SECOND]] to [[FORMAT]]
func.func @recomputed(%a: tensor<8xf32>, %b: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) {
  %p = arith.mulf %a, %b : tensor<8xf32>
  %y = arith.addf %p, %a : tensor<8xf32>
  %z = arith.subf %p, %b : tensor<8xf32>
  return %y, %z : tensor<8xf32>, tensor<8xf32>
}
