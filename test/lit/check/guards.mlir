// RUN: tt-opt %s --tensix-check --tensix-add-guards | FileCheck %s

// Only the read that is not proved gets a guard.
// CHECK: tensix.sites = ["reader thread in @main at line {{[0-9]+}}: tensix.read reaches tile {} of table, which has 4"]
// CHECK-NOT: tensix.buffer
// CHECK-NOT: scf.if
// CHECK: %[[INDEX:.*]] = tensix.fetch
// CHECK: %[[FITS:.*]] = arith.cmpi ule, %[[INDEX]]
// CHECK: scf.if %[[FITS]]
// CHECK-NEXT: tensix.read
// CHECK: tensix.fault reader 0 with %[[INDEX]]
func.func @main() {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 4096 : i32
  %to = arith.constant 524288 : i32
  %base = tensix.argument 2
  %table = tensix.buffer constant dram i32 %base tiles 4 named "table"
  tensix.begin dst_sections 1
  %index = tensix.fetch dram i32 %table[%zero] element %zero
  tensix.read %to, dram i32 %table[%index] offset %zero bytes %bytes
  tensix.end
  return
}
