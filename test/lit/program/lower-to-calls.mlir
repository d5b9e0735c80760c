// RUN: tt-opt %s --tensix-lower-to-calls --split-input-file --verify-diagnostics | FileCheck %s

// A kernel that fetches empties the cache, and a FIFO is passed as its number, address, page size and pages.
// CHECK-LABEL: @fetches
// CHECK: call @readerBegin(
// CHECK-NEXT: call @emptyFetchCache()
// CHECK: call @readerReserve(%c3_i32, %c524288_i32, %c2048_i32, %c5_i32)
// CHECK: call @fetch(
// CHECK-NOT: tensix.fifo
func.func @fetches(%x: i32) attributes {tensix.thread = "reader"} {
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 3 reader -> unpack at 524288 pages 5 of 2048
  %page = tensix.reserve %fifo
  %bits = tensix.fetch l1 i32 %x[%x] element %x
  return
}

// CHECK-LABEL: @reloads
// CHECK-NOT: emptyFetchCache
// CHECK: call @argument(
// CHECK: call @fill(
// CHECK: call @argument(
// CHECK: call @fill(
func.func @reloads(%x: i32) attributes {tensix.thread = "reader"} {
  %base = tensix.argument 2
  tensix.begin dst_sections 1
  tensix.fill %x, %base times %x
  tensix.fill %x, %base times %x
  return
}

// One operation is a different routine on each thread. Attributes follow the operands in the order of their names.
// CHECK-LABEL: @unpacks
// CHECK: call @unpackMatmul(%arg0, %arg0, %c12_i32, %c0_i32, %c3_i32, %c2_i32, %c1_i32, %c0_i32_0, %c4_i32)
func.func @unpacks(%x: i32) attributes {tensix.thread = "unpack"} {
  tensix.matmul %x, bfp8 transposed %x depth 12 width 4 phases 3
  return
}

// CHECK-LABEL: @multiplies
// CHECK: call @mathMatmul(%c12_i32, %c0_i32, %c3_i32, %c2_i32, %c1_i32, %c0_i32_0, %c4_i32)
// CHECK-NEXT: tensix.issue NOP
func.func @multiplies(%x: i32) attributes {tensix.thread = "math"} {
  tensix.matmul %x, bfp8 transposed %x depth 12 width 4 phases 3
  tensix.issue NOP
  return
}

// -----

// expected-error@+1 {{belongs to no thread; run tensix-split-threads first}}
func.func @main() {
  return
}

// -----

func.func @main.pack() attributes {tensix.thread = "pack"} {
  // expected-error@+1 {{has no routine on the pack thread}}
  tensix.barrier
  return
}
