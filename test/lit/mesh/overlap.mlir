// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=f32 to=primitives' | FileCheck %s

// What needs no exchange moves before what does.
// CHECK-LABEL: @independent
// CHECK: tt.exchange gather
// CHECK: math.sin
// CHECK: math.exp
module attributes {tt.target = #tt.target<name = "mesh", architecture = "wormhole", workerRows = 9, meshRows = 1, meshColumns = 2>} {
  func.func @independent(%x: tensor<32x32xf32>) -> (tensor<64x32xf32>, tensor<32x32xf32>) attributes {tt.per_chip} {
    %all = tt.all_gather %x axis 0 along both : (tensor<32x32xf32>) -> tensor<64x32xf32>
    %y = math.exp %all : tensor<64x32xf32>
    %z = math.sin %x : tensor<32x32xf32>
    return %y, %z : tensor<64x32xf32>, tensor<32x32xf32>
  }
}

// -----

// The second chunk is made while the first travels, and the first is read while the second does.
// CHECK-LABEL: @chunks
// CHECK: math.sin
// CHECK: tt.exchange gather
// CHECK: math.sin
// CHECK: tt.exchange gather
// CHECK: arith.maximumf
module attributes {tt.target = #tt.target<name = "mesh", architecture = "wormhole", workerRows = 9, meshRows = 1, meshColumns = 2>} {
  func.func @chunks(%x: tensor<2048x256xf32>) -> tensor<2048xf32> attributes {tt.per_chip} {
    %s = math.sin %x : tensor<2048x256xf32>
    %all = tt.all_gather %s axis 1 along both : (tensor<2048x256xf32>) -> tensor<2048x512xf32>
    %y = tt.reduce max %all axes [1] : (tensor<2048x512xf32>) -> tensor<2048xf32>
    return %y : tensor<2048xf32>
  }
}
