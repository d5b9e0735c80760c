// RUN: tt-opt %s --tensix-schedule-vector --canonicalize | FileCheck %s

// The second load fills one stall, and nothing is left for the other.
// CHECK-LABEL: @stalls
// CHECK:      STALLWAIT(block=0x182 condition=128)
// CHECK-NEXT: SETC16(word=2 value=1)
// CHECK-NEXT: SETC16(word=28 value=2)
// CHECK-NEXT: REPLAY(count=6 execute=1 record=1)
// CHECK-NEXT: SFPLOAD(mode=4)
// CHECK-NEXT: SFPMULI
// CHECK-NEXT: SFPLOAD(vd=1 mode=4 dst=64)
// CHECK-NEXT: SFPMAD(va=1 vb=1 vd=2)
// CHECK-NEXT: SFPNOP
// CHECK-NEXT: SFPSTORE(vd=2 mode=4 addressMode=1)
// CHECK-NEXT: scf.for {{.*}} to %c31_i32
// CHECK-NEXT:   REPLAY(count=6)
// CHECK-NEXT: }
// CHECK-NEXT: SETRWC(mask=4)
// CHECK-NEXT: STALLWAIT(block=194 condition=0x4000)
// CHECK-NEXT: SETC16(word=2)
func.func @stalls() {
  tensix.repeat [32] by [2] setup {
  } each {
    tensix.issue SFPLOAD(mode=4)
    tensix.issue SFPMULI(immediate=0x4000)
    tensix.issue SFPLOAD(vd=1 mode=4 dst=64)
    tensix.issue SFPMAD(va=1 vb=1 vd=2)
    tensix.issue SFPSTORE(vd=2 mode=4)
  }
  return
}

// CHECK-LABEL: @hazards
// CHECK:      SFPSWAP
// CHECK-NEXT: SFPNOP
// CHECK-NEXT: SFPSHFT2
// CHECK-NEXT: SFPNOP
// CHECK-NEXT: SFPNOT
// CHECK-NEXT: SFPSTORE
// CHECK-COUNT-4: SFPNOP
// CHECK-NEXT: SFPLOAD
func.func @hazards() {
  tensix.repeat [] by [] setup {
  } each {
    tensix.issue SFPSWAP(vc=1 mode=1)
    tensix.issue SFPSHFT2(vd=2 mode=3)
    tensix.issue SFPNOT(vc=1 vd=3)
    tensix.issue SFPSTORE(vd=3 mode=4)
    tensix.issue SFPLOAD(vd=4 mode=4)
  }
  return
}

// The column moves on by one in the inner loop, and by 14 more to the next face.
// CHECK-LABEL: @nest
// CHECK:      REPLAY(count=2 record=1)
// CHECK-NEXT: SFPSTORE(vd=7 mode=4 addressMode=1)
// CHECK-NEXT: SFPIADD(immediate=1 vc=7 vd=7 mode=5)
// CHECK-NEXT: scf.for
// CHECK-NEXT:   scf.for
// CHECK-NEXT:     REPLAY(count=2)
// CHECK-NEXT:   }
// CHECK-NEXT:   INCRWC(dst=12)
// CHECK-NEXT:   SFPIADD(immediate=14 vc=7 vd=7 mode=5)
func.func @nest() {
  tensix.repeat [2, 2] by [16, 2] column 7 setup {
  } each {
    tensix.issue SFPSTORE(vd=7 mode=4)
  }
  return
}

// Neighbours share their waits.
// CHECK-LABEL: @products
// CHECK:     STALLWAIT
// CHECK-NOT: STALLWAIT
// CHECK:     scf.for {{.*}} to %c8_i32
// CHECK-NOT: STALLWAIT
// CHECK:     scf.for {{.*}} to %c2_i32
// CHECK:     STALLWAIT
func.func @products() {
  tensix.diagonal_product f32 0, 4 into 1
  tensix.diagonal_product f32 2, 4 into 3 rows 1
  return
}
