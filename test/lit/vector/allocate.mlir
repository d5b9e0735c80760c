// RUN: tt-opt %s --tensix-allocate-vector | tt-opt | FileCheck %s

// Two trips become one, and the constant is loaded before the loop.
// CHECK-LABEL: @scale
// CHECK-NEXT: tensix.repeat [16] by [4] setup {
// CHECK-NEXT:   SFPLOADI(immediate=0x4049)
// CHECK-NEXT:   SFPLOADI(mode=10 immediate=0xfdb)
// CHECK-NEXT:   SFPCONFIG(vd=11)
// CHECK-NEXT: } each {
// CHECK-COUNT-2: SFPMAD({{.*}}vb=11 vc=9
// CHECK-NOT:     SFPLOADI
func.func @scale() {
  tensix.sweep [32] by [2] {
    %x = tensix.lanes load() with [0] : i32
    %pi = tensix.lanes constant() with [0x40490FDB] : i32
    %zero = tensix.lanes constant() with [0] : i32
    %y = tensix.lanes mad(%x, %pi, %zero) : i32
    tensix.lanes store(%y) with [0]
  }
  return
}

// The addition sets the lane flags itself, and only the chosen lanes load the scalar.
// CHECK-LABEL: @choose
// CHECK-SAME: (%[[SCALAR:.*]]: i32)
// CHECK:      each {
// CHECK-NEXT:   SFPLOAD(mode=4)
// CHECK-NEXT:   SFPIADD(immediate=5 vd=1 mode=1)
// CHECK-NEXT:   tensix.issue_half {{.*}}, %[[SCALAR]]
// CHECK-NEXT:   tensix.issue_half {{.*}}, %[[SCALAR]]
// CHECK-NEXT:   SFPENCC
// CHECK-NEXT:   SFPSTORE(mode=4)
func.func @choose(%scalar: i32) {
  tensix.sweep [] by [] {
    %x = tensix.lanes load() with [0] : i32
    %sum = tensix.lanes add_immediate(%x) with [5] : i32
    %fill = tensix.lanes broadcast(%scalar) : i32
    %y = tensix.lanes choose(%sum, %fill, %x) with [0] : i32
    tensix.lanes store(%y) with [0]
  }
  return
}

// A transpose takes all the registers, so the value that outlives it goes to the first scratch slot.
// CHECK-LABEL: @spill
// CHECK:      SFPNOT
// CHECK:      SFPSTORE({{.*}}dst=0x180)
// CHECK:      SFPTRANSP
// CHECK:      SFPLOAD({{.*}}dst=0x180)
func.func @spill() {
  tensix.sweep [] by [] scratch 6 {
    %x = tensix.lanes load() with [0] : i32
    %kept = tensix.lanes not(%x) : i32
    %rows:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %y = tensix.lanes xor(%rows#1, %kept) : i32
    tensix.lanes store(%y) with [0]
  }
  return
}
