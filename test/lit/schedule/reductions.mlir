// RUN: tt-opt %s --split-input-file --tt-pipeline='precision=bf16 to=planned' | FileCheck %s

// One tile of results would keep one worker busy. The parts go to that one.
// CHECK-LABEL: @to_one
// CHECK: {splits = [[PARTS:[2-7][0-9]]] : i64}
// CHECK-NEXT: sched.write {{.*}} through {{.*}} sharding = <parts [1, 1, 1]
// CHECK: sched.wait for grid
// CHECK: {combines = [[PARTS]] : i64}
func.func @to_one(%x: tensor<32x32000xf32>) -> tensor<32xf32> {
  %y = tt.reduce sum %x axes [1] : (tensor<32x32000xf32>) -> tensor<32xf32>
  return %y : tensor<32xf32>
}

// -----

// Each worker that has computed a part needs the whole. It gets all parts, which spares a second barrier.
// CHECK-LABEL: @to_all
// CHECK: {splits = 8 : i64}
// CHECK-NEXT: sched.write {{.*}} sharding = <parts [1, 9, 8] block [1, 1, 0]
// CHECK: sched.wait for peers
// CHECK-NOT: sched.wait
!t = tensor<288x4096xf32>
func.func @to_all(%x: !t) -> !t {
  %most = tt.reduce max %x axes [1] keep : (!t) -> tensor<288x1xf32>
  %gaps = tt.elementwise sub %x, %most : (!t, tensor<288x1xf32>) -> !t
  %y = math.sin %gaps : !t
  return %y : !t
}
