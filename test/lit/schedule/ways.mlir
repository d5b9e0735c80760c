// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=planned' | FileCheck %s

// CHECK-LABEL: @held
// CHECK: sched.copy resident %{{.*}} to %[[HELD:[0-9]+]]
// CHECK: sched.read %[[HELD]] in_place
func.func @held(%x: tensor<32x1024xf32>) -> tensor<32x4608xf32> {
  %w = arith.constant dense_resource<w> : tensor<1024x4608xf32>
  %y = tt.matmul %x, %w : (tensor<32x1024xf32>, tensor<1024x4608xf32>) -> tensor<32x4608xf32>
  return %y : tensor<32x4608xf32>
}

// -----

// CHECK-LABEL: @kept
// CHECK: %[[INPUT:.*]] = sched.buffer input
// CHECK: sched.read %[[KEPT:[0-9]+]] in_place through {{.*}} from %[[INPUT]]
// CHECK-NOT: sched.read %[[INPUT]]{{ }}
// CHECK: sched.read %[[KEPT]] in_place :
!t = tensor<2304x2048xf32>
func.func @kept(%x: !t) -> !t {
  %most = tt.reduce max %x axes [1] keep : (!t) -> tensor<2304x1xf32>
  %y = tt.elementwise sub %x, %most : (!t, tensor<2304x1xf32>) -> !t
  return %y : !t
}

// -----

// The input would cross DRAM sixteen times.
// CHECK-LABEL: @staged
// CHECK: %[[INPUT:.*]] = sched.buffer input
// CHECK: sched.read %[[INPUT]]{{ }}
// CHECK: sched.write %{{.*}} to %[[STAGED:[0-9]+]] {{.*}} in l1
// CHECK: sched.wait for grid
// CHECK: sched.read %[[STAGED]] through
func.func @staged(%x: tensor<1024x1024xf32>) -> tensor<16x1024x1024xf32> {
  %all = tt.broadcast %x : (tensor<1024x1024xf32>) -> tensor<16x1024x1024xf32>
  %y = math.exp %all : tensor<16x1024x1024xf32>
  return %y : tensor<16x1024x1024xf32>
}

// -----

// Each worker needs one matrix three times, and nobody else does.
// CHECK-LABEL: @staged_by_rows
// CHECK: %[[INPUT:.*]] = sched.buffer input
// CHECK: sched.read %[[INPUT]]{{ }}
// CHECK: sched.write %{{.*}} to %[[STAGED:[0-9]+]] {{.*}} sharding = <parts [72, 1, 1]
// CHECK-NOT: sched.wait
// CHECK-COUNT-3: sched.read %[[STAGED]] in_place
!t = tensor<72x256x256xf32>
func.func @staged_by_rows(%x: !t) -> !t {
  %square = tt.matmul %x, %x : (!t, !t) -> !t
  %y = tt.matmul %square, %x : (!t, !t) -> !t
  return %y : !t
}

// -----

// One worker has the maxima, and all need them.
// CHECK-LABEL: @relayed
// CHECK: sched.write %{{.*}} to %[[RELAYED:[0-9]+]] {{.*}} sharding = <parts [8, 1, 1] block [0, 1, 1]
// CHECK: sched.wait for grid
// CHECK: sched.read %[[RELAYED]]
func.func @relayed(%x: tensor<1x32x16384xf32>) -> tensor<1x32x16384xf32> {
  %y = tt.softmax %x axis 2 : tensor<1x32x16384xf32>
  return %y : tensor<1x32x16384xf32>
}

// -----

// Each worker reads from all others, which would crowd one NoC.
// CHECK-LABEL: @both_nocs
// CHECK: sched.wait for grid
// CHECK: sched.read {{.*}} both_nocs : {{.*}} in l1
!t = tensor<2304x2304xf32>
func.func @both_nocs(%x: !t) -> tensor<2304xf32> {
  %shares = tt.softmax %x axis 1 : !t
  %turned = tt.transpose %shares [1, 0] : (!t) -> !t
  %both = arith.mulf %shares, %turned : !t
  %y = tt.reduce max %both axes [1] : (!t) -> tensor<2304xf32>
  return %y : tensor<2304xf32>
}

// -----

// One DRAM channel has the mask, and all need it twice.
// CHECK-LABEL: @staged_in_copies
// CHECK: %[[MASK:.*]] = sched.buffer input at 1
// CHECK: sched.read %[[MASK]]{{ }}
// CHECK: sched.write %{{.*}} to %[[STAGED:[0-9]+]] {{.*}} sharding = <parts [8, 1, 1] block [0, 1, 1]
// CHECK: sched.wait for grid
// CHECK-COUNT-2: sched.read %[[STAGED]] through
!t = tensor<72x32x32xf32>
func.func @staged_in_copies(%x: !t, %mask: tensor<32x32xf32>) -> !t {
  %masked = tt.elementwise add %x, %mask : (!t, tensor<32x32xf32>) -> !t
  %y = tt.softmax %masked axis 2 : !t
  return %y : !t
}

// -----

// Each tile of the two vectors is needed for 48 of the pairs.
// CHECK-LABEL: @spread
// CHECK: sched.write %{{.*}} to %[[SPREAD:[0-9]+]] {{.*}}tensor<1x1536xi32{{.*}} in l1, sharding = <parts [1, {{[0-9]+}}, {{[0-9]+}}] block [1, 0,
// CHECK: sched.read %[[SPREAD]] in_place
// CHECK: tt.generic reduce_{{.*}} domain [{{.*}}1536]
func.func @spread(%column: tensor<1536x1xi32>, %row: tensor<1x1536xi32>) -> tensor<1536xi32> {
  %pairs = tt.elementwise xor %column, %row : (tensor<1536x1xi32>, tensor<1x1536xi32>) -> tensor<1536x1536xi32>
  %y = tt.reduce sum %pairs axes [1] : (tensor<1536x1536xi32>) -> tensor<1536xi32>
  return %y : tensor<1536xi32>
}
