// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=planned' | FileCheck %s

// A subblock of several tiles unpacks each operand less often. The panel stays for all rows, and pages shorter than
// the contracted length let the product start early.
// CHECK-LABEL: @panel_stays
// CHECK: blocking<width = {{[2-8]}}, subblocks = {{[0-9]+}}, depth = {{[0-9]|[12][0-9]}}{{(, height = [0-9])?}}>
func.func @panel_stays(%a: tensor<4608x1024xf32>, %b: tensor<1024x4096xf32>) -> tensor<4608x4096xf32> {
  %y = tt.matmul %a, %b : (tensor<4608x1024xf32>, tensor<1024x4096xf32>) -> tensor<4608x4096xf32>
  return %y : tensor<4608x4096xf32>
}

// -----

// L1 cannot hold even one column of the right operand. Nor can it hold a staged copy, which would otherwise be faster.
// CHECK-LABEL: @panel_streams
// CHECK: blocking<{{.*}}streams = true
func.func @panel_streams(%a: tensor<4608x24576xf32>, %b: tensor<24576x2048xf32>) -> tensor<4608x2048xf32> {
  %y = tt.matmul %a, %b : (tensor<4608x24576xf32>, tensor<24576x2048xf32>) -> tensor<4608x2048xf32>
  return %y : tensor<4608x2048xf32>
}
