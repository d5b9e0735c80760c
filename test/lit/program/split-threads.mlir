// RUN: tt-opt %s --tensix-split-threads --split-input-file | FileCheck %s --implicit-check-not="{{ tensix\.[^t]}}"

// Each thread keeps its own operations, and the arithmetic that they need.

// CHECK: module attributes {other.kept = 7 : i32}
module attributes {other.kept = 7 : i32} {
  // CHECK-LABEL: func.func private @kernel.reader(
  // CHECK-SAME: tensix.thread = "reader"
  // CHECK: tensix.begin
  // CHECK: tensix.fifo 0
  // CHECK: scf.for
  // CHECK-NEXT: arith.muli
  // CHECK-NEXT: tensix.reserve
  // CHECK-NEXT: tensix.read
  // CHECK-NEXT: tensix.push
  // CHECK: tensix.end

  // CHECK-LABEL: func.func private @kernel.unpack(
  // CHECK: tensix.begin
  // CHECK: tensix.fifo 0
  // CHECK: scf.for
  // CHECK-NEXT: %[[PAGE:.*]] = tensix.front
  // CHECK-NEXT: tensix.load bf16 plain %[[PAGE]]
  // CHECK-NEXT: tensix.pop
  // CHECK-NEXT: tensix.commit_dst
  // CHECK: tensix.end

  // CHECK-LABEL: func.func private @kernel.math(
  // CHECK: tensix.begin
  // CHECK: scf.for
  // CHECK-NEXT: tensix.acquire_dst
  // CHECK-NEXT: %[[UNUSED:.*]] = arith.constant 0
  // CHECK-NEXT: tensix.load bf16 plain %[[UNUSED]]
  // CHECK-NEXT: tensix.issue SFPNOP
  // CHECK-NEXT: tensix.commit_dst
  // CHECK: tensix.end

  // CHECK-LABEL: func.func private @kernel.pack(
  // CHECK: tensix.begin
  // CHECK: tensix.fifo 1
  // CHECK: scf.for
  // CHECK-NEXT: tensix.commit_dst
  // CHECK-NEXT: tensix.reserve
  // CHECK-NEXT: tensix.pack
  // CHECK-NEXT: tensix.push
  // CHECK-NEXT: tensix.release_dst
  // CHECK: tensix.end

  // CHECK-LABEL: func.func private @kernel.writer(
  // CHECK: tensix.begin
  // CHECK: tensix.fifo 1
  // CHECK: scf.for
  // CHECK-NEXT: tensix.front
  // CHECK-NEXT: tensix.write
  // CHECK-NEXT: tensix.pop
  // CHECK: tensix.end
  func.func private @kernel(%from: i32, %to: i32, %tiles: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %bytes = arith.constant 2048 : i32
    tensix.begin dst_sections 2
    %in = tensix.fifo 0 reader -> unpack at 524288 pages 2 of 2048
    %out = tensix.fifo 1 pack -> writer at 528384 pages 2 of 2048
    scf.for %t = %c0 to %tiles step %c1 : i32 {
      %square = arith.muli %t, %t : i32
      %empty = tensix.reserve %in
      tensix.read %empty, l1 bf16 %from[%square] offset %c0 bytes %bytes
      tensix.push %in
      tensix.acquire_dst
      %full = tensix.front %in
      tensix.load bf16 plain %full into 0
      tensix.pop %in
      tensix.issue SFPNOP
      tensix.commit_dst
      %free = tensix.reserve %out
      tensix.pack bf16 0 into %free
      tensix.push %out
      tensix.release_dst
      %result = tensix.front %out
      tensix.write %result, l1 bf16 %to[%t] offset %c0 bytes %bytes
      tensix.pop %out
    }
    tensix.end
    return
  }

  // CHECK-LABEL: func.func @main.reader()
  // CHECK-NEXT: tensix.worker
  // CHECK-NEXT: call @kernel.reader(
  // CHECK-NEXT: tensix.barrier
  // CHECK-LABEL: func.func @main.unpack()
  // CHECK-COUNT-4: tensix.worker
  // CHECK-NEXT: call @kernel.writer(
  func.func @main() {
    %w = tensix.worker
    call @kernel(%w, %w, %w) : (i32, i32, i32) -> ()
    tensix.barrier
    return
  }
}

// -----

// A loop carries only the values that its thread needs.

// CHECK-LABEL: func.func @main.reader()
// CHECK: tensix.worker
// CHECK: %{{.*}}:2 = scf.while
// CHECK: tensix.fetch
// CHECK: tensix.fill

// CHECK-LABEL: func.func @main.unpack()
// CHECK-NEXT: return

// CHECK-LABEL: func.func @main.math()
// CHECK: tensix.worker
// CHECK: scf.while ({{[^,]*}}) : (i32) -> i32
// CHECK: tensix.issue NOP

// CHECK-LABEL: func.func @main.pack()
// CHECK-LABEL: func.func @main.writer()
func.func @main() {
  %c1 = arith.constant 1 : i32
  %w = tensix.worker
  %last:2 = scf.while (%i = %c1, %link = %c1) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi slt, %i, %w : i32
    scf.condition(%more) %i, %link : i32, i32
  } do {
  ^bb0(%i: i32, %link: i32):
    %linked = tensix.fetch l1 i32 %c1[%c1] element %link
    tensix.issue NOP
    %next = arith.addi %i, %c1 : i32
    scf.yield %next, %linked : i32, i32
  }
  tensix.fill %c1, %last#1 times %c1
  return
}
