// A pass that prices work loads the dialects that it needs for that, even if the input has no op of theirs.
// RUN: tt-opt %s --tt-partition | FileCheck %s
// RUN: tt-opt %s --tt-fuse | FileCheck %s
// RUN: tt-opt %s --tt-legalize-layout | FileCheck %s
// RUN: tt-opt %s --tt-schedule | FileCheck %s

// CHECK: func.func @main
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
