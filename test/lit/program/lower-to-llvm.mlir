// RUN: tt-opt %s --tensix-lower-to-llvm | FileCheck %s

// CHECK: module attributes {other.kept = 7 : i32}
module attributes {other.kept = 7 : i32} {
  func.func private @issueWord(i32)

  // A run of instructions is one piece of assembly, each word rotated left by two bits.
  // CHECK-LABEL: llvm.func @run
  // CHECK: llvm.inline_asm has_side_effects {{.*}}".word 0x8000000\0A.word 0x3C000002", "~{memory}"
  // CHECK: llvm.cond_br
  // CHECK: llvm.sdiv
  // CHECK: llvm.call @issueWord
  // CHECK-NEXT: llvm.inline_asm has_side_effects {{.*}}".word 0x98000020"
  func.func @run(%from: i32, %to: i32) {
    tensix.issue NOP
    tensix.issue SFPNOP
    scf.for %i = %from to %to step %from : i32 {
      %word = arith.floordivsi %i, %to : i32
      func.call @issueWord(%word) : (i32) -> ()
      tensix.issue MVMUL(dst=8)
    }
    return
  }
}
