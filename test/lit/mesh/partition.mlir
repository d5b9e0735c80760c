// RUN: tt-opt %s --split-input-file --tt-decompose --tt-choose-precision=precision=bf16 --tt-legalize-types \
// RUN:   --canonicalize --tt-partition \
// RUN:   --mlir-print-local-scope | tt-opt --split-input-file --mlir-print-local-scope | FileCheck %s

// A large batch is split, and nothing crosses chips.
// CHECK-LABEL: @data_parallel
// CHECK-SAME: tensor<8x128xi32> {{[^#]*}}#tt.split<0 along both by 8>
// CHECK-SAME: -> (tensor<8x128x256xf32> {{[^#]*}}#tt.split<0 along both by 8>
// CHECK-NOT: tt.exchange
module attributes {tt.target = #tt.target<name = "mesh", architecture = "wormhole", workerRows = 9, meshRows = 2, meshColumns = 4>} {
  func.func @data_parallel(%ids: tensor<64x128xi32>, %table: tensor<999x256xf32>, %w: tensor<256x256xf32> {tt.shard = "_,_"})
      -> tensor<64x128x256xf32> {
    %x = tt.gather %table[%ids] axis 0 : (tensor<999x256xf32>, tensor<64x128xi32>) -> tensor<64x128x256xf32>
    %h = tt.matmul %x, %w : (tensor<64x128x256xf32>, tensor<256x256xf32>) -> tensor<64x128x256xf32>
    %keys = tt.transpose %h [0, 2, 1] : (tensor<64x128x256xf32>) -> tensor<64x256x128xf32>
    %scores = tt.matmul %h, %keys : (tensor<64x128x256xf32>, tensor<64x256x128xf32>) -> tensor<64x128x128xf32>
    %y = tt.matmul %scores, %h : (tensor<64x128x128xf32>, tensor<64x128x256xf32>) -> tensor<64x128x256xf32>
    return %y : tensor<64x128x256xf32>
  }
}

// -----

// With a small batch, the first weights are split by columns and the second by rows.
// CHECK-LABEL: @tensor_parallel
// CHECK-SAME: tensor<1024x1024xf32> {{[^#]*}}#tt.split<1 along both by 1024>
// CHECK-SAME: tensor<1024x1024xf32> {{[^#]*}}#tt.split<0 along both by 1024>
// CHECK: tt.exchange scatter
// CHECK-NOT: tt.exchange
module attributes {tt.target = #tt.target<name = "mesh", architecture = "wormhole", workerRows = 9, meshRows = 2, meshColumns = 4>} {
  func.func @tensor_parallel(%x: tensor<32x1024xf32>, %up: tensor<1024x8192xf32>, %down: tensor<8192x1024xf32>)
      -> tensor<32x1024xf32> {
    %h = tt.matmul %x, %up : (tensor<32x1024xf32>, tensor<1024x8192xf32>) -> tensor<32x8192xf32>
    %a = math.tanh %h : tensor<32x8192xf32>
    %y = tt.matmul %a, %down : (tensor<32x8192xf32>, tensor<8192x1024xf32>) -> tensor<32x1024xf32>
    return %y : tensor<32x1024xf32>
  }
}

// -----

// From one split to another, each chip sends only what the other needs. An uneven piece is whole tiles.
// CHECK-LABEL: @swap
// CHECK: tt.exchange scatter {{.*}} dimension 1 along second : (tensor<32x128xf32>) -> tensor<2x32x64xf32>
// CHECK-NOT: tt.exchange
module attributes {tt.target = #tt.target<name = "mesh", architecture = "wormhole", workerRows = 9, meshRows = 1, meshColumns = 2>} {
  func.func @swap(%x: tensor<64x101xf32> {tt.shard = "01,_"}) -> tensor<64x101xf32> {
    %y = tt.shard %x "_,1" : tensor<64x101xf32>
    return %y : tensor<64x101xf32>
  }
}

// -----

// CHECK-LABEL: @weights
// CHECK: tt.piece {{.*}} : (tensor<1x2x2xf32>) -> tensor<2xf32>
module attributes {tt.target = #tt.target<name = "mesh", architecture = "wormhole", workerRows = 9, meshRows = 1, meshColumns = 2>} {
  func.func @weights(%x: tensor<3xf32> {tt.shard = "1"}) -> (tensor<3xf32> {tt.shard = "1"}) {
    %w = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32>
    %y = arith.addf %x, %w : tensor<3xf32>
    return %y : tensor<3xf32>
  }
}
