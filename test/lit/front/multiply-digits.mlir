// RUN: tt-opt %s --split-input-file --tt-decompose --tt-multiply-digits | FileCheck %s

// A word has six digits, and the pairs of each place are one sum.
// CHECK-LABEL: @words
// CHECK: tt.generic domain [256, 256, 128]
// CHECK: multiplies bf16 in lofi
// CHECK: tt.generic domain [256, 256, 768]
// CHECK: multiplies bf16 in lofi
// CHECK-NOT: multiplies
func.func @words(%a: tensor<256x100xi32>, %b: tensor<100x256xi32>) -> tensor<256x256xi32> {
  %y = tt.matmul %a, %b : (tensor<256x100xi32>, tensor<100x256xi32>) -> tensor<256x256xi32>
  return %y : tensor<256x256xi32>
}

// -----

// A byte has two.
// CHECK-LABEL: @bytes
// CHECK-COUNT-3: multiplies bf16 in lofi
// CHECK-NOT: multiplies
!t = tensor<512x512xi32>
func.func @bytes(%a: tensor<512x512xi8>) -> !t {
  %wide = tt.cast %a : (tensor<512x512xi8>) -> !t
  %y = tt.matmul %wide, %wide : (!t, !t) -> !t
  return %y : !t
}

// -----

// All columns are alike.
// CHECK-LABEL: @repeated
// CHECK-NOT: multiplies
!t = tensor<256x256xi32>
func.func @repeated(%a: !t, %column: tensor<256x1xi32>) -> !t {
  %b = tt.broadcast %column : (tensor<256x1xi32>) -> !t
  %y = tt.matmul %a, %b : (!t, !t) -> !t
  return %y : !t
}

// -----

// Cutting would take longer than multiplying.
// CHECK-LABEL: @small
// CHECK-NOT: multiplies
func.func @small(%a: tensor<4x4xi32>) -> tensor<4x4xi32> {
  %y = tt.matmul %a, %a : (tensor<4x4xi32>, tensor<4x4xi32>) -> tensor<4x4xi32>
  return %y : tensor<4x4xi32>
}
