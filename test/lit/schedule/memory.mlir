// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=planned' | FileCheck %s

// CHECK-LABEL: @in_l1
// CHECK: = sched.buffer temporary {{.*}} in l1
// CHECK-NOT: = sched.buffer temporary {{.*}} in dram
// CHECK-COUNT-4: tt.generic contract
!t = tensor<1024x1024xf32>
func.func @in_l1(%x0: !t) -> !t {
  %x1 = tt.matmul %x0, %x0 : (!t, !t) -> !t
  %x2 = tt.matmul %x1, %x1 : (!t, !t) -> !t
  %x3 = tt.matmul %x2, %x2 : (!t, !t) -> !t
  %x4 = tt.matmul %x3, %x3 : (!t, !t) -> !t
  return %x4 : !t
}

// -----

// CHECK-LABEL: @larger_than_l1
// CHECK: sched.buffer temporary at 0 !sched.buffer<tensor<8192x8192xf32, #tt.tiles<bf16>> in dram>
!t = tensor<8192x8192xf32>
func.func @larger_than_l1(%a: tensor<8192x32xf32>, %b: tensor<32x8192xf32>) -> !t {
  %product = tt.matmul %a, %b : (tensor<8192x32xf32>, tensor<32x8192xf32>) -> !t
  %y = tt.matmul %product, %product : (!t, !t) -> !t
  return %y : !t
}

// -----

// The weights take 122 MiB. L1's budget has space for some to stay, and the others arrive during the softmaxes.
// CHECK-LABEL: @beyond_the_budget
// CHECK-DAG: sched.copy resident
// CHECK-DAG: %[[COPY:.*]] = sched.copy %
// CHECK-DAG: sched.wait for itself to end %[[COPY]]
!x = tensor<32x2304xf32>
!w = tensor<2304x2304xf32>
func.func @beyond_the_budget(%x0: !x) -> !x {
  %w0 = arith.constant dense_resource<w0> : !w
  %p0 = tt.matmul %x0, %w0 : (!x, !w) -> !x
  %x1 = tt.softmax %p0 axis 1 : !x
  %w1 = arith.constant dense_resource<w1> : !w
  %p1 = tt.matmul %x1, %w1 : (!x, !w) -> !x
  %x2 = tt.softmax %p1 axis 1 : !x
  %w2 = arith.constant dense_resource<w2> : !w
  %p2 = tt.matmul %x2, %w2 : (!x, !w) -> !x
  %x3 = tt.softmax %p2 axis 1 : !x
  %w3 = arith.constant dense_resource<w3> : !w
  %p3 = tt.matmul %x3, %w3 : (!x, !w) -> !x
  %x4 = tt.softmax %p3 axis 1 : !x
  %w4 = arith.constant dense_resource<w4> : !w
  %p4 = tt.matmul %x4, %w4 : (!x, !w) -> !x
  %x5 = tt.softmax %p4 axis 1 : !x
  %w5 = arith.constant dense_resource<w5> : !w
  %p5 = tt.matmul %x5, %w5 : (!x, !w) -> !x
  %x6 = tt.softmax %p5 axis 1 : !x
  %w6 = arith.constant dense_resource<w6> : !w
  %p6 = tt.matmul %x6, %w6 : (!x, !w) -> !x
  %x7 = tt.softmax %p6 axis 1 : !x
  %w7 = arith.constant dense_resource<w7> : !w
  %p7 = tt.matmul %x7, %w7 : (!x, !w) -> !x
  %x8 = tt.softmax %p7 axis 1 : !x
  %w8 = arith.constant dense_resource<w8> : !w
  %p8 = tt.matmul %x8, %w8 : (!x, !w) -> !x
  %x9 = tt.softmax %p8 axis 1 : !x
  %w9 = arith.constant dense_resource<w9> : !w
  %p9 = tt.matmul %x9, %w9 : (!x, !w) -> !x
  %x10 = tt.softmax %p9 axis 1 : !x
  %w10 = arith.constant dense_resource<w10> : !w
  %p10 = tt.matmul %x10, %w10 : (!x, !w) -> !x
  %x11 = tt.softmax %p10 axis 1 : !x
  %w11 = arith.constant dense_resource<w11> : !w
  %p11 = tt.matmul %x11, %w11 : (!x, !w) -> !x
  %x12 = tt.softmax %p11 axis 1 : !x
  return %x12 : !x
}
