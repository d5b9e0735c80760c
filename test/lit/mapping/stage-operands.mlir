// RUN: tt-opt %s --tt-decompose --canonicalize --tt-fuse --tt-legalize-layout --tt-shard --tt-stage-operands \
// RUN:   | FileCheck %s

!t = tensor<512x512xf32>

// CHECK-LABEL: @read_twice
// CHECK: %[[COPY:.*]] = tt.generic lanewise {{.*}} ins(%arg0 :
// CHECK-NOT: %arg0
// CHECK: ins(%[[COPY]] :
// CHECK-NOT: %arg0
// CHECK: ins(%[[COPY]] :
func.func @read_twice(%x: !t) -> (!t, !t) {
  %a = math.exp %x : !t
  %b = math.tanh %x : !t
  return %a, %b : !t, !t
}

// CHECK-LABEL: @read_once
// CHECK: tt.generic
// CHECK-NOT: tt.generic
func.func @read_once(%x: !t) -> !t {
  %y = math.exp %x : !t
  return %y : !t
}
