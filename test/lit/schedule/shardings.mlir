// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=planned' | FileCheck %s

// A row of tiles for each worker.
// CHECK-LABEL: @dense
// CHECK: sched.compute sharding<parts [1, 72, 1] block [1, 1, 8]
// CHECK-NOT: splits
!t = tensor<2304x256xf32>
func.func @dense(%x: !t) -> !t {
  %y = tt.softmax %x axis 1 : !t
  return %y : !t
}

// -----

// The grid's rows share one operand, and its columns the other, each on a NoC of its own.
// CHECK-LABEL: @multicasts
// CHECK: sched.compute sharding<parts [1, 9, 8] block [1, 8, 8] strides [0, 8, 1]>
// CHECK-DAG: multicast<noc = 0
// CHECK-DAG: multicast<noc = 1
!a = tensor<2304x1024xf32>
!b = tensor<1024x2048xf32>
func.func @multicasts(%a: !a, %b: !b) -> tensor<2304x2048xf32> {
  %y = tt.matmul %a, %b : (!a, !b) -> tensor<2304x2048xf32>
  return %y : tensor<2304x2048xf32>
}

// -----

// A map takes the product's sharding, so that it reads in place.
// CHECK-LABEL: @like_operand
// CHECK: sched.compute sharding<[[SHARDING:[^>]*]]> blocking
// CHECK-NOT: sched.wait
// CHECK: sched.compute sharding<[[SHARDING]]> order
// CHECK: sched.read %{{.*}} in_place
// CHECK: math.exp
!c = tensor<2304x2048xf32>
func.func @like_operand(%a: tensor<2304x1024xf32>, %b: tensor<1024x2048xf32>) -> (!c, !c) {
  %p = tt.matmul %a, %b : (tensor<2304x1024xf32>, tensor<1024x2048xf32>) -> !c
  %y = math.exp %p : !c
  %z = math.tanh %p : !c
  return %y, %z : !c, !c
}

// -----

// No blocks share 13x11 tiles out evenly, but interleaving leaves no worker more than two.
// CHECK-LABEL: @interleaved
// CHECK: sched.compute order<numbering = bank_affinity>
!t = tensor<416x352xf32>
func.func @interleaved(%x: !t) -> !t {
  %t = math.sin %x : !t
  %y = math.powf %t, %x : !t
  return %y : !t
}
