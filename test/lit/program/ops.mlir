// RUN: tt-opt %s | tt-opt | FileCheck %s

// CHECK-LABEL: @instructions
func.func @instructions() {
  // CHECK-NEXT: tensix.issue SETC16(word=2 value=1)
  tensix.issue SETC16(value=1 word=2)
  // CHECK-NEXT: tensix.issue MVMUL(addressMode=1 dst=24)
  tensix.issue 0x26008018
  // CHECK-NEXT: tensix.issue SFPNOP
  tensix.issue SFPNOP
  // CHECK-NEXT: tensix.issue SFPLOADI(immediate=0x3f80)
  tensix.issue SFPLOADI(vd=0 immediate=16256)
  // A word with bits that the table cannot name stays a number.
  // CHECK-NEXT: tensix.issue 0x8f000001
  tensix.issue 0x8F000001
  return
}

// CHECK-LABEL: @kernel
// CHECK-SAME: (%[[X:.*]]: i32)
func.func @kernel(%x: i32) {
  // CHECK-NEXT: tensix.begin dst_sections 2
  tensix.begin dst_sections 2
  // CHECK-NEXT: tensix.fifo 3 reader -> unpack at 524288 pages 2 of 2048
  %fifo = tensix.fifo 3 reader -> unpack at 524288 pages 2 of 2048
  // CHECK-NEXT: tensix.read %[[X]], dram bfp8 %[[X]][%[[X]]] offset %[[X]] bytes %[[X]]
  tensix.read %x, dram bfp8 %x[%x] offset %x bytes %x
  // CHECK-NEXT: tensix.load bf16 row %[[X]] into 3
  tensix.load bf16 row %x into 3
  // CHECK-NEXT: tensix.matmul %[[X]], bfp8 transposed %[[X]] depth 12 width 4 phases 2
  tensix.matmul %x, bfp8 transposed %x depth 12 width 4 phases 2
  // CHECK-NEXT: tensix.pack f32 1 into %[[X]]
  tensix.pack f32 1 into %x
  tensix.end
  return
}

// CHECK-LABEL: @windows
// CHECK-SAME: (%[[X:.*]]: i32)
func.func @windows(%x: i32) {
  // CHECK-NEXT: tensix.window_load %[[X]] at %[[X]], %[[X]], %[[X]] window [2, 7, 14, {{.*}}] fill 65408 into 1
  tensix.window_load %x at %x, %x, %x window [2, 7, 14, 49, 0, 1073741824, 0, 8192, 14, 2, 14] fill 65408 into 1
  // CHECK-NEXT: tensix.window_matmul {{.*}} sweeps [3, 32, 1, 0, 3, 448, 0, 1, 1, 0, 0, 0], bfp8 plain %[[X]] width 2 phases 2
  tensix.window_matmul %x at %x, %x, %x window [1, 14, 0, 196, 0, 1073741824, 0, 8192, 14, 1, 14]
      sweeps [3, 32, 1, 0, 3, 448, 0, 1, 1, 0, 0, 0], bfp8 plain %x width 2 phases 2
  // CHECK-NEXT: tensix.top_k sorted 1 into 0
  tensix.top_k sorted 1 into 0
  // CHECK-NEXT: tensix.top_k 2 into 0 keeps_rest columns 1
  tensix.top_k 2 into 0 keeps_rest columns 1
  return
}
