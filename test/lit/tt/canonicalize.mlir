// RUN: tt-opt %s --canonicalize --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @reshape_cancels
// CHECK-NEXT: return %arg0
func.func @reshape_cancels(%x: tensor<6x19xf32>) -> tensor<6x19xf32> {
  %flat = tt.view %x map affine_map<(i) -> (i floordiv 19, i mod 19)> : (tensor<6x19xf32>) -> tensor<114xf32>
  %y = tt.view %flat map affine_map<(i, j) -> (i * 19 + j)> : (tensor<114xf32>) -> tensor<6x19xf32>
  return %y : tensor<6x19xf32>
}

// CHECK-LABEL: @slice_of_pad
// CHECK-NEXT: tt.view %arg0 map affine_map<(d0) -> (d0 + 1)> : (tensor<4xf32>) -> tensor<3xf32>
func.func @slice_of_pad(%x: tensor<4xf32>) -> tensor<3xf32> {
  %padded = tt.view %x map affine_map<(i) -> (i - 1)> guard affine_map<(i) -> (i - 1, 4 - i)> fill 0.0 : f32
      : (tensor<4xf32>) -> tensor<6xf32>
  %y = tt.view %padded map affine_map<(i) -> (i + 2)> : (tensor<6xf32>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}

// CHECK-LABEL: @inputs_are_pruned
// CHECK: ins(%arg0 : tensor<4xf32>)
// CHECK: arith.constant 2.0
func.func @inputs_are_pruned(%x: tensor<4xf32>, %unused: tensor<4xf32>) -> tensor<4xf32> {
  %two = arith.constant dense<2.0> : tensor<4xf32>
  %y = tt.generic domain [4] ins(%x, %two, %x, %unused : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %c: f32, %d: f32):
    %r = math.fma %a, %b, %c : f32
    tt.yield %r : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @empty_sum
// CHECK-NEXT: arith.constant dense<0.0{{.*}}> : tensor<3xf32>
func.func @empty_sum(%x: tensor<3x0xf32>) -> tensor<3xf32> {
  %sum = tt.generic domain [3, 0] ins(%x : tensor<3x0xf32>) {
  ^bb0(%value: f32):
    tt.yield %value : f32
  } reduce 1 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<3xf32>
  return %sum : tensor<3xf32>
}
