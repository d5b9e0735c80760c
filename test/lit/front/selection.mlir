// Each method of a top-k is taken where it pays by far.
// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=primitives' | FileCheck %s

// A value and its index share a word, which the vector unit sorts.
// CHECK-LABEL: @sorting
// CHECK: tt.generic domain [32, 16384]
// CHECK: {top_k}
func.func @sorting(%x: tensor<32x16384xf32>) -> tensor<32x32xi64> {
  %y = tt.top_k 32 of %x axis 1 : (tensor<32x16384xf32>) -> tensor<32x32xi64>
  return %y : tensor<32x32xi64>
}

// -----

// A word has no room for an index, which takes a second sort. Each keeps two tiles.
// CHECK-LABEL: @sorting_twice
// CHECK-COUNT-2: {top_k} -> tensor<32x32xi32>, tensor<32x32xi32>
func.func @sorting_twice(%x: tensor<32x1024xi32>) -> tensor<32x40xi64> {
  %y = tt.top_k 40 of %x axis 1 : (tensor<32x1024xi32>) -> tensor<32x40xi64>
  return %y : tensor<32x40xi64>
}

// -----

// A few results take a search each.
// CHECK-LABEL: @rounds
// CHECK-COUNT-2: tt.generic domain [32, 1024]
// CHECK-NOT: {top_k}
func.func @rounds(%x: tensor<32x1024xi32>) -> tensor<32x2xi64> {
  %y = tt.top_k 2 of %x axis 1 : (tensor<32x1024xi32>) -> tensor<32x2xi64>
  return %y : tensor<32x2xi64>
}

// -----

// Many compare the leaders of groups, and never all pairs of a line.
// CHECK-LABEL: @groups
// CHECK: tt.generic domain [32, 256, 16]
// CHECK-NOT: domain [32, 4096, 4096]
func.func @groups(%x: tensor<32x4096xi32>) -> tensor<32x100xi64> {
  %y = tt.top_k 100 of %x axis 1 : (tensor<32x4096xi32>) -> tensor<32x100xi64>
  return %y : tensor<32x100xi64>
}
