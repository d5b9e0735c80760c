// RUN: tt-opt %s --tensix-split-threads --tensix-lower-to-calls | FileCheck %s
// RUN: tt-opt %s --tensix-add-guards --tensix-split-threads --tensix-lower-to-calls | FileCheck %s

// Guards do not part a pair.
// CHECK-LABEL: func.func @main.unpack
// CHECK: call @unpackMatmulPair(
// CHECK-COUNT-5: call @unpackMatmul(
// CHECK-LABEL: func.func @main.math
// CHECK: call @mathMatmulPair(
// CHECK-COUNT-5: call @mathMatmul(
module attributes {tensix.watch} {
  func.func @main() {
    %step = arith.constant 16 : i32
    %upper = arith.constant 524288 : i32
    %lower = arith.constant 526336 : i32
    %worker = tensix.worker
    %shift = arith.muli %worker, %step : i32
    %right = arith.addi %lower, %shift : i32
    tensix.begin dst_sections 1
    tensix.acquire_dst
    tensix.clear width 8
    tensix.matmul %upper, bf16 plain %right depth 1 width 2 phases 2
    tensix.matmul %lower, bf16 plain %right depth 1 width 2 phases 2 into 2
    // The one before is taken, and the next has other right tiles.
    tensix.matmul %upper, bf16 plain %right depth 1 width 2 phases 2 into 4
    tensix.matmul %upper, bf16 plain %lower depth 1 width 2 phases 2 into 6
    // Earlier slots, and then an odd width.
    tensix.matmul %upper, bf16 plain %lower depth 1 width 2 phases 2
    tensix.matmul %upper, bf16 plain %right depth 1 width 3 phases 2
    tensix.matmul %lower, bf16 plain %right depth 1 width 3 phases 2 into 3
    tensix.commit_dst
    tensix.release_dst
    tensix.end
    return
  }
}
