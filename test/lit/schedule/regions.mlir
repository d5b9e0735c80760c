// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=planned' | FileCheck %s

// Each worker takes its rows through all generics, and stores only the one that it is at.
// CHECK-LABEL: @one_region
// CHECK: sched.buffer temporary {{.*}} one_row = true
// CHECK: sched.region
// CHECK-NEXT: sched.channel handover
// CHECK-NOT: sched.{{region|wait}}
!t = tensor<9216x1024xf32>
func.func @one_region(%x: !t) -> !t {
  %y = tt.softmax %x axis 1 : !t
  return %y : !t
}

// -----

// Each product needs tiles from other workers, so it ends its region.
// CHECK-LABEL: @barriers
// CHECK: sched.region
// CHECK-COUNT-2: sched.wait for {{grid|peers}}
// CHECK-NOT: sched.wait
!t = tensor<256x256xf32>
func.func @barriers(%x: !t) -> !t {
  %0 = tt.matmul %x, %x : (!t, !t) -> !t
  %1 = tt.matmul %0, %0 : (!t, !t) -> !t
  %2 = tt.matmul %1, %1 : (!t, !t) -> !t
  return %2 : !t
}

// -----

// CHECK-LABEL: @independent
// CHECK-NOT: sched.wait
!t = tensor<64x64xf32>
func.func @independent(%a: !t, %b: !t) -> (!t, !t) {
  %0 = math.exp %a : !t
  %1 = math.exp %b : !t
  return %0, %1 : !t, !t
}
