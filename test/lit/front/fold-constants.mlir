// RUN: tt-opt %s --tt-decompose --tt-fold-constants | FileCheck %s

// CHECK-LABEL: @product
// CHECK-NEXT: arith.constant dense<{{\[}}[7, 10], [15, 22]]>
// CHECK-NEXT: return
func.func @product() -> tensor<2x2xi64> {
  %a = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %0 = tt.matmul %a, %a : (tensor<2x2xi64>, tensor<2x2xi64>) -> tensor<2x2xi64>
  return %0 : tensor<2x2xi64>
}

// CHECK-LABEL: @booleans
// CHECK-NEXT: arith.constant dense<[true, false, false]>
func.func @booleans() -> tensor<3xi1> {
  %i = tt.iota : tensor<3xi32>
  %one = arith.constant dense<1> : tensor<i32>
  %0 = tt.elementwise lt %i, %one : (tensor<3xi32>, tensor<i32>) -> tensor<3xi1>
  return %0 : tensor<3xi1>
}

// CHECK-LABEL: @views_stay
// CHECK: tt.view
func.func @views_stay() -> tensor<2x2xf32> {
  %a = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %0 = tt.transpose %a [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return %0 : tensor<2x2xf32>
}

// CHECK-LABEL: @a_large_mask_stays
// CHECK: tt.generic domain [4096, 4096]
func.func @a_large_mask_stays() -> tensor<4096x4096xi1> {
  %i = tt.iota : tensor<4096xi32>
  %j = tt.reshape %i : (tensor<4096xi32>) -> tensor<4096x1xi32>
  %0 = tt.elementwise le %i, %j : (tensor<4096xi32>, tensor<4096x1xi32>) -> tensor<4096x4096xi1>
  return %0 : tensor<4096x4096xi1>
}
