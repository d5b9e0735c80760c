// RUN: tt-opt %s --tt-pipeline=to=planned | FileCheck %s

// Each product needs tiles from other workers. The third reuses the space of the first, whose last reader lies behind a
// barrier.
// CHECK-LABEL: @chain
// CHECK-SAME: #tt.tiles<f32, binding>
// CHECK: } -> tensor<64x64xf32, #tt.tiles<f32, l1, [[FIRST:[0-9]+]] deal
// CHECK: tt.barrier
// CHECK: tt.barrier
// CHECK: } -> tensor<64x64xf32, #tt.tiles<f32, l1, [[FIRST]] deal
// CHECK: tt.barrier
// CHECK: } -> tensor<64x64xf32, #tt.tiles<f32, binding, 1>>
!t = tensor<64x64xf32>
func.func @chain(%x: !t) -> !t {
  %0 = tt.matmul %x, %x : (!t, !t) -> !t
  %1 = tt.matmul %0, %0 : (!t, !t) -> !t
  %2 = tt.matmul %1, %1 : (!t, !t) -> !t
  %3 = tt.matmul %2, %2 : (!t, !t) -> !t
  return %3 : !t
}

// CHECK-LABEL: @own_rows
// CHECK-NOT: tt.barrier
func.func @own_rows(%x: tensor<2304x256xf32>) -> tensor<2304x256xf32> {
  %y = tt.softmax %x axis 1 : tensor<2304x256xf32>
  return %y : tensor<2304x256xf32>
}

// CHECK-LABEL: @independent
// CHECK-NOT: tt.barrier
func.func @independent(%a: !t, %b: !t) -> (!t, !t) {
  %0 = math.exp %a : !t
  %1 = math.exp %b : !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @larger_than_l1
// CHECK: -> tensor<8192x8192xf32, #tt.tiles<f32, scratch>>
func.func @larger_than_l1(%a: tensor<8192x32xf32>, %b: tensor<32x8192xf32>) -> tensor<8192x32xf32> {
  %0 = tt.matmul %a, %b : (tensor<8192x32xf32>, tensor<32x8192xf32>) -> tensor<8192x8192xf32>
  %1 = tt.matmul %0, %a : (tensor<8192x8192xf32>, tensor<8192x32xf32>) -> tensor<8192x32xf32>
  return %1 : tensor<8192x32xf32>
}
