// RUN: tt-opt %s --tt-pipeline=to=planned | FileCheck %s

// The third product reuses the space of the first, since a barrier lies between its last reader and it.
// CHECK-LABEL: @chain
// CHECK-SAME: #tt.tiles<f32, binding>
// CHECK: -> tensor<32x32xf32, #tt.tiles<f32, l1, [[FIRST:[0-9]+]]>>
// CHECK: tt.barrier
// CHECK-NOT: [[FIRST]]>>{{$}}
// CHECK: tt.barrier
// CHECK: -> tensor<32x32xf32, #tt.tiles<f32, l1, [[FIRST]]>>{{$}}
// CHECK: tt.barrier
// CHECK: -> tensor<32x32xf32, #tt.tiles<f32, binding, 1>>
!t = tensor<32x32xf32>
func.func @chain(%x: !t) -> !t {
  %0 = tt.matmul %x, %x : (!t, !t) -> !t
  %1 = tt.matmul %0, %x : (!t, !t) -> !t
  %2 = tt.matmul %1, %x : (!t, !t) -> !t
  %3 = tt.matmul %2, %x : (!t, !t) -> !t
  return %3 : !t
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
