// RUN: tt-opt %s --tt-decompose --tt-choose-precision=precision=bfp8 --canonicalize --tt-fuse --tt-legalize-layout \
// RUN:   | FileCheck %s

// Rows of 49 would be padded to 64, so the elements run on in rows of 32.
// CHECK-LABEL: @odd_rows
// CHECK-SAME: tensor<4802x32xf32, #tt.tiles<bf16>> {tt.type = tensor<64x49x49xf32>}
// CHECK: tt.generic lanewise domain [4802, 32]
func.func @odd_rows(%x: tensor<64x49x49xf32>) -> tensor<64x49x49xf32> {
  %y = arith.negf %x : tensor<64x49x49xf32>
  return %y : tensor<64x49x49xf32>
}

// CHECK-LABEL: @linear
// CHECK: tt.weights {{.*}} -> tensor<64x40xf32, #tt.tiles<bfp8>>
// CHECK: tt.generic contract domain [57, 40, 64]
func.func @linear(%x: tensor<3x19x64xf32>) -> tensor<3x19x40xf32> {
  %w = arith.constant dense_resource<w> : tensor<64x40xf32>
  %y = tt.matmul %x, %w : (tensor<3x19x64xf32>, tensor<64x40xf32>) -> tensor<3x19x40xf32>
  return %y : tensor<3x19x40xf32>
}

// CHECK-LABEL: @columns
// CHECK: tt.generic reduce_rows domain [1, 64, 500]
// CHECK: -> tensor<1x64xi32, #tt.tiles<i32>>
func.func @columns(%x: tensor<500x64xi32>) -> tensor<64xi32> {
  %y = tt.reduce sum %x axes [0] : (tensor<500x64xi32>) -> tensor<64xi32>
  return %y : tensor<64xi32>
}
