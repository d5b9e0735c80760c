// The probe takes the place of the resident weights. Bringing them back is loading, which a report leaves out.

// RUN: tt-compile %s --precision=bf16 -o %t.plain.ttb
// RUN: tt-compile %s --precision=bf16 --watch -o %t.watched.ttb
// RUN: tt-exec %t.plain.ttb --input=[1] --report=%t.plain.json
// RUN: tt-exec %t.watched.ttb --input=[1] --report=%t.watched.json
// RUN: cat %t.plain.json %t.watched.json | FileCheck %s

// CHECK: "dram_bytes": [[BYTES:[0-9]+]],
// CHECK: "dram_bytes": [[BYTES]],
func.func @main(%x: tensor<64x2xf32>) -> tensor<64x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 5.0]]> : tensor<2x2xf32>
  %y = tt.matmul %x, %w : (tensor<64x2xf32>, tensor<2x2xf32>) -> tensor<64x2xf32>
  return %y : tensor<64x2xf32>
}
