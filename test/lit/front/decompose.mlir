// Composites print and parse back before they are decomposed.
// RUN: tt-opt %s | tt-opt --tt-decompose --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @matmul
// CHECK: %[[LEFT:.*]] = tt.view %arg0 map affine_map<(d0, d1, d2, d3) -> (d0, d1, d3)>
// CHECK: %[[RIGHT:.*]] = tt.view %arg1 map affine_map<(d0, d1, d2, d3) -> (d3, d2)>
// CHECK: tt.generic domain [2, 3, 5, 4] ins(%[[LEFT]], %[[RIGHT]] :
// CHECK: arith.mulf
// CHECK: reduce 1 from [0.000000e+00 : f32]
// CHECK: arith.addf
func.func @matmul(%a: tensor<2x3x4xf32>, %b: tensor<4x5xf32>) -> tensor<2x3x5xf32> {
  %0 = tt.matmul %a, %b : (tensor<2x3x4xf32>, tensor<4x5xf32>) -> tensor<2x3x5xf32>
  return %0 : tensor<2x3x5xf32>
}

// CHECK-LABEL: @conv
// CHECK: tt.view %arg0 map affine_map<(d0, d1, d2, d3, d4) -> (d0, d3, d2 * 2 + d4 - 1)> guard {{.*}} fill 0.0
// CHECK: %[[SUMS:.*]] = tt.generic domain [2, 4, 4, 3, 3]
// CHECK: reduce 2
// CHECK: tt.generic domain [2, 4, 4] ins(%[[SUMS]],
func.func @conv(%x: tensor<2x3x8xf32>, %w: tensor<4x3x3xf32>, %b: tensor<4xf32>) -> tensor<2x4x4xf32> {
  %0 = tt.conv %x, %w, %b strides [2] dilations [1] pads [1, 1] groups 1
      : (tensor<2x3x8xf32>, tensor<4x3x3xf32>, tensor<4xf32>) -> tensor<2x4x4xf32>
  return %0 : tensor<2x4x4xf32>
}

// The first window has one element, and so has the one that `ceil` adds.
// CHECK-LABEL: @mean_pool
// CHECK: dense<[1.000000e+00, 2.000000e+00, 1.000000e+00]>
func.func @mean_pool(%x: tensor<1x1x4xf32>) -> tensor<1x1x3xf32> {
  %0 = tt.pool mean %x window [2] strides [2] pads [1, 0] ceil : (tensor<1x1x4xf32>) -> tensor<1x1x3xf32>
  return %0 : tensor<1x1x3xf32>
}

// CHECK-LABEL: @softmax_in_half
// CHECK: arith.extf
// CHECK: tt.generic domain [3, 19]
// CHECK: arith.maximumf {{.*}} : f32
// CHECK: math.exp
// CHECK: arith.addf
// CHECK: then
// CHECK: arith.divf
// CHECK: arith.mulf
// CHECK: arith.truncf
func.func @softmax_in_half(%x: tensor<19x3xf16>) -> tensor<19x3xf16> {
  %0 = tt.softmax %x axis 0 : tensor<19x3xf16>
  return %0 : tensor<19x3xf16>
}

// CHECK-LABEL: @unsigned_argmax(%arg0: tensor<19xi8> {tt.type = tensor<19xui8>})
// CHECK: tt.iota : tensor<19xi32>
// CHECK: reduce 1 from [0 : i8, 2147483647 : i32]
// CHECK: arith.cmpi ugt, {{.*}} : i8
// CHECK: arith.cmpi slt, {{.*}} : i32
func.func @unsigned_argmax(%x: tensor<19xui8>) -> tensor<i64> {
  %0 = tt.argmax %x axis 0 : (tensor<19xui8>) -> tensor<i64>
  return %0 : tensor<i64>
}

// CHECK-LABEL: @movement_is_one_view
// CHECK-NEXT: tt.view %arg0 map affine_map<(d0, d1) -> (d1, d0 * -2 + 5)>
// CHECK-NEXT: return
func.func @movement_is_one_view(%x: tensor<4x6xf32>) -> tensor<3x4xf32> {
  %0 = tt.transpose %x [1, 0] : (tensor<4x6xf32>) -> tensor<6x4xf32>
  %1 = tt.slice %0 starts [5, 0] sizes [3, 4] steps [-2, 1] : (tensor<6x4xf32>) -> tensor<3x4xf32>
  return %1 : tensor<3x4xf32>
}

// CHECK-LABEL: @even_indices_need_no_gather
// CHECK-NEXT: tt.view %arg0 map affine_map<(d0) -> (d0 * 3 + 1)>
func.func @even_indices_need_no_gather(%x: tensor<8xf32>) -> tensor<3xf32> {
  %indices = arith.constant dense<[1, 4, -1]> : tensor<3xi64>
  %0 = tt.gather %x[%indices] axis 0 : (tensor<8xf32>, tensor<3xi64>) -> tensor<3xf32>
  return %0 : tensor<3xf32>
}

// CHECK-LABEL: @whole_rows_are_searched_once
// CHECK: tt.generic domain [8, 1, 2]
// CHECK: arith.maxsi
// CHECK: tt.view %arg2[
func.func @whole_rows_are_searched_once(%x: tensor<8x64xf32>, %i: tensor<2x1xi32>, %u: tensor<2x64xf32>)
    -> tensor<8x64xf32> {
  %0 = tt.broadcast %i : (tensor<2x1xi32>) -> tensor<2x64xi32>
  %1 = tt.scatter replace %x[%0], %u axis 0
      : (tensor<8x64xf32>, tensor<2x64xi32>, tensor<2x64xf32>) -> tensor<8x64xf32>
  return %1 : tensor<8x64xf32>
}

// CHECK-LABEL: @arith_on_tensors
// CHECK: tt.generic domain [4] ins(%arg0 :
// CHECK: math.tanh %{{.*}} : f32
func.func @arith_on_tensors(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = math.tanh %x : tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @empty
// CHECK-NEXT: arith.constant dense<> : tensor<0x4xf32>
func.func @empty(%x: tensor<4xf32>) -> tensor<0x4xf32> {
  %0 = tt.broadcast %x : (tensor<4xf32>) -> tensor<0x4xf32>
  return %0 : tensor<0x4xf32>
}
