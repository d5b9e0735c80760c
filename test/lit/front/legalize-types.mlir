// RUN: tt-opt %s --tt-decompose --tt-legalize-types --canonicalize | FileCheck %s

// CHECK-LABEL: @wide(
// CHECK-SAME: %arg0: tensor<4xi32> {tt.name = "x", tt.type = tensor<4xi64>},
// CHECK-SAME: %arg1: tensor<4xi32> {tt.high_words, tt.name = "x", tt.type = tensor<4xi64>})
// CHECK-SAME: -> (tensor<4xi32> {tt.name = "output0", tt.type = tensor<4xi64>}, tensor<4xi32> {tt.high_words,
// CHECK-NEXT: tt.generic
// CHECK-NOT: i64
// CHECK: arith.mului_extended
// CHECK-NOT: i64
// CHECK: return
func.func @wide(%x: tensor<4xi64> {tt.name = "x"}) -> tensor<4xi64> {
  %0 = arith.muli %x, %x : tensor<4xi64>
  return %0 : tensor<4xi64>
}

// Only the result is cut down to a byte.
// CHECK-LABEL: @narrow(%arg0: tensor<4xi32> {tt.name = "input0", tt.type = tensor<4xui8>})
// CHECK-NOT: arith.andi
// CHECK: arith.addi
// CHECK: arith.andi %{{.*}}, %c255_i32
func.func @narrow(%x: tensor<4xui8>) -> tensor<4xui8> {
  %0 = tt.elementwise add %x, %x : (tensor<4xui8>, tensor<4xui8>) -> tensor<4xui8>
  return %0 : tensor<4xui8>
}

// CHECK-LABEL: @half(%arg0: tensor<4xf32> {tt.name = "input0", tt.type = tensor<4xbf16>})
// CHECK: arith.mulf {{.*}} : f32
// CHECK: arith.andi %{{.*}}, %c-65536_i32
func.func @half(%x: tensor<4xbf16>) -> tensor<4xbf16> {
  %0 = arith.mulf %x, %x : tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// An index saturates, before it is broadcast.
// CHECK-LABEL: @index
// CHECK: tt.generic domain [2] ins(%arg1, %arg2 :
// CHECK: arith.constant 2147483647
// CHECK: tt.view %arg0[{{.*}} : (tensor<9x8xf32>, tensor<2x8xi32>)
func.func @index(%table: tensor<9x8xf32>, %i: tensor<2xi64>) -> tensor<2x8xf32> {
  %0 = tt.gather %table[%i] axis 0 : (tensor<9x8xf32>, tensor<2xi64>) -> tensor<2x8xf32>
  return %0 : tensor<2x8xf32>
}
