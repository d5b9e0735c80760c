// RUN: tt-opt %s --split-input-file --tt-pipeline="precision=bf16 to=planned" | tt-opt --split-input-file \
// RUN:   --tt-lower-to-tensix | FileCheck %s

// CHECK: tt.manifest = {{.*}}inputs = {{\[\[}}"input0", tensor<256x256xf32>
// CHECK: func.func private @contract0
// CHECK-DAG: tensix.send
// CHECK-DAG: tensix.matmul {{.*}} phases 3
// CHECK-DAG: math.tanh
// CHECK: func.func @main()
// CHECK: tensix.argument
func.func @product(%a: tensor<256x256xf32>, %b: tensor<256x256xf32>) -> tensor<256x256xf32> {
  %p = tt.matmul %a, %b : (tensor<256x256xf32>, tensor<256x256xf32>) -> tensor<256x256xf32>
  %y = math.tanh %p : tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// -----

// Generics that differ only in their tensors share a kernel.
// CHECK: func.func private @map0
// CHECK-NOT: func.func private
// CHECK-COUNT-2: call @map0
func.func @twins(%a: tensor<64xf32>, %b: tensor<64xf32>) -> (tensor<64xf32>, tensor<64xf32>) {
  %0 = math.exp %a : tensor<64xf32>
  %1 = math.exp %b : tensor<64xf32>
  return %0, %1 : tensor<64xf32>, tensor<64xf32>
}

// -----

// CHECK: func.func private @reduce0
// CHECK: tensix.position columns
// CHECK: arith.constant 19
// CHECK: tensix.reduce columns
func.func @masks_padding(%x: tensor<32x19xf32>) -> tensor<32xf32> {
  %y = tt.reduce sum %x axes [1] : (tensor<32x19xf32>) -> tensor<32xf32>
  return %y : tensor<32xf32>
}

// -----

// CHECK: "index {} is out of range for a dimension of extent 100, in line
// CHECK: func.func private @copy0
// CHECK: tensix.check_index
// CHECK-NOT: tensix.load
func.func @gathers(%table: tensor<100x64xf32>, %ids: tensor<500xi32>) -> tensor<500x64xf32> {
  %y = tt.gather %table[%ids] axis 0 : (tensor<100x64xf32>, tensor<500xi32>) -> tensor<500x64xf32>
  return %y : tensor<500x64xf32>
}
