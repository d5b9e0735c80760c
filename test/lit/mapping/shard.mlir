// RUN: tt-opt %s --tt-decompose --tt-settle-precision=precision=bf16 --canonicalize --tt-fuse --tt-legalize-layout \
// RUN:   --tt-shard | FileCheck %s

// CHECK-LABEL: @whole_grid
// CHECK: deal = #tt.deal<parts [1, 9, 8] each [1, 4, 4] steps [0, 8, 1]>
func.func @whole_grid(%a: tensor<1152x512xf32>, %b: tensor<512x1024xf32>) -> tensor<1152x1024xf32> {
  %y = tt.matmul %a, %b : (tensor<1152x512xf32>, tensor<512x1024xf32>) -> tensor<1152x1024xf32>
  return %y : tensor<1152x1024xf32>
}

// One tile of results would keep one worker busy.
// CHECK-LABEL: @wide_row
// CHECK: splits = {{[3-7][0-9]}} : i64} -> tensor<32x[[PARTS:[0-9]+]]xf32
// CHECK: tt.generic reduce_columns domain [32, 1, [[PARTS]]]
func.func @wide_row(%x: tensor<32x32000xf32>) -> tensor<32xf32> {
  %y = tt.reduce sum %x axes [1] : (tensor<32x32000xf32>) -> tensor<32xf32>
  return %y : tensor<32xf32>
}

// CHECK-LABEL: @many_rows
// CHECK-NOT: splits
func.func @many_rows(%x: tensor<4608x64xf32>) -> tensor<4608xf32> {
  %y = tt.reduce sum %x axes [1] : (tensor<4608x64xf32>) -> tensor<4608xf32>
  return %y : tensor<4608xf32>
}

// Each worker keeps its rows through all four generics.
// CHECK-LABEL: @neighbours
// CHECK-COUNT-4: {deal = #tt.deal<parts [1, 72, 1] each [1, 1,
func.func @neighbours(%x: tensor<2304x256xf32>) -> tensor<2304x256xf32> {
  %y = tt.softmax %x axis 1 : tensor<2304x256xf32>
  return %y : tensor<2304x256xf32>
}
