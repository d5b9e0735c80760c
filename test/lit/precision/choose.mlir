// RUN: tt-opt %s --tt-decompose=coarse --tt-choose-precision=precision=bfp8 | FileCheck %s
// RUN: tt-opt %s --tt-decompose --tt-choose-precision | FileCheck %s --check-prefix=F32
// RUN: not tt-opt %s --tt-decompose --tt-choose-precision=precision=f16 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// F32-NOT: {{rounds_to|multiplies|tt.rounded|afn}}
// UNKNOWN: unknown precision 'f16'; use f32, bf16, bfp8 or bfp4

// Only the last step of a formula is rounded.
// CHECK-LABEL: @layer
// CHECK-SAME: tensor<40x64xf32> {tt.rounded}, %{{.*}}: tensor<64x64xf32> {tt.rounded}
// CHECK: } multiplies bf16 -> tensor<40x64xf32>
// CHECK: math.tanh {{.*}} fastmath<afn>
// CHECK: } rounds_to bf16 -> tensor<40x64xf32>
func.func @layer(%x: tensor<40x64xf32>, %w: tensor<64x64xf32>) -> tensor<40x64xf32> {
  %p = tt.matmul %x, %w : (tensor<40x64xf32>, tensor<64x64xf32>) -> tensor<40x64xf32>
  %y = math.tanh %p : tensor<40x64xf32>
  return %y : tensor<40x64xf32>
}

// CHECK-LABEL: @floor_of_a_quotient
// CHECK-NOT: {{tt.rounded|rounds_to|afn}}
// CHECK: return
func.func @floor_of_a_quotient(%a: tensor<8xf32>, %b: tensor<8xf32>) -> tensor<8xf32> {
  %q = arith.divf %a, %b : tensor<8xf32>
  %y = math.floor %q : tensor<8xf32>
  return %y : tensor<8xf32>
}

// The product rounds its own copy of an input that is kept for a comparison.
// CHECK-LABEL: @kept_operand
// CHECK-SAME: (%[[X:.*]]: tensor<64x64xf32>, %{{.*}}: tensor<64x64xf32>)
// CHECK: %[[COPY:.*]] = tt.generic domain [64, 64] ins(%[[X]] :
// CHECK: } rounds_to bf16
// CHECK: tt.view %[[COPY]]
// CHECK: multiplies bf16 rounds_to bf16
func.func @kept_operand(%x: tensor<64x64xf32>, %w: tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<64x64xi1>) {
  %p = tt.matmul %x, %w : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %c = arith.cmpf olt, %x, %w : tensor<64x64xf32>
  return %p, %c : tensor<64x64xf32>, tensor<64x64xi1>
}

// Masks lose nothing in bf16, but their counts would.
// CHECK-LABEL: @counts
// CHECK: arith.uitofp
// CHECK: } rounds_to bf16
// CHECK: } multiplies bf16 -> tensor<500x500xf32>
func.func @counts(%m: tensor<500x500xi1>) -> tensor<500x500xf32> {
  %x = arith.uitofp %m : tensor<500x500xi1> to tensor<500x500xf32>
  %y = tt.matmul %x, %x : (tensor<500x500xf32>, tensor<500x500xf32>) -> tensor<500x500xf32>
  return %y : tensor<500x500xf32>
}

// CHECK-LABEL: @softmax
// CHECK: arith.maximumf
// CHECK: } rounds_to bf16 -> tensor<8xf32>
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK: } rounds_to bf16 -> tensor<8x70xf32>
// CHECK: arith.divf %{{[^ ]*}}, %{{[^ ]*}} : f32
// CHECK: } -> tensor<8xf32>
func.func @softmax(%x: tensor<8x70xf32>) -> tensor<8x70xf32> {
  %y = tt.softmax %x axis 1 : tensor<8x70xf32>
  return %y : tensor<8x70xf32>
}

// CHECK-LABEL: @spelled_product
// CHECK: } multiplies bf16 rounds_to bf16 -> tensor<40x50xf32>
func.func @spelled_product(%a: tensor<40x1x64xf32>, %b: tensor<1x50x64xf32>) -> tensor<40x50xf32> {
  %m = tt.elementwise mul %a, %b : (tensor<40x1x64xf32>, tensor<1x50x64xf32>) -> tensor<40x50x64xf32>
  %y = tt.reduce sum %m axes [2] : (tensor<40x50x64xf32>) -> tensor<40x50xf32>
  return %y : tensor<40x50xf32>
}
