// RUN: tt-opt %s --tensix-select-vector | tt-opt | FileCheck %s

// CHECK-LABEL: @multiply_add
// CHECK-NEXT: tensix.sweep [32] by [2] {
// CHECK-NEXT:   %[[A:.*]] = tensix.lanes load() with [0]
// CHECK-NEXT:   %[[B:.*]] = tensix.lanes load() with [128]
// CHECK-NEXT:   %[[Y:.*]] = tensix.lanes mad(%[[A]], %[[B]], %[[A]])
// CHECK-NEXT:   tensix.lanes store(%[[Y]]) with [64]
// CHECK-NEXT: }
func.func @multiply_add() {
  tensix.map [0, 2] -> [1] {
  ^bb0(%a: f32, %b: f32):
    %product = arith.mulf %a, %b : f32
    %y = arith.addf %product, %a : f32
    tensix.yield %y : f32
  }
  return
}

// CHECK-LABEL: @mask
// CHECK-SAME: (%[[LIMIT:.*]]: i32)
// CHECK-NEXT: tensix.sweep [2, 2, 4, 2] by [32, 16, 4, 2] {
// CHECK-DAG:    tensix.lanes column()
// CHECK-DAG:    tensix.lanes broadcast(%[[LIMIT]])
// CHECK:        tensix.lanes choose
func.func @mask(%limit: i32) {
  tensix.map [0] -> [0] {
  ^bb0(%x: f32):
    %zero = arith.constant 0.0 : f32
    %column = tensix.position columns
    %inside = arith.cmpi slt, %column, %limit : i32
    %y = arith.select %inside, %x, %zero : f32
    tensix.yield %y : f32
  }
  return
}

// Only the steps that take values from Dst look for a NaN.
// CHECK-LABEL: @row_maxima
// CHECK-NEXT: tensix.sweep [2, 4] by [32, 4] {
// CHECK-COUNT-3: tensix.lanes choose
// CHECK-NOT:     tensix.lanes choose
// CHECK-COUNT-7: tensix.lanes rotate
// CHECK-NOT:     tensix.lanes choose
// CHECK-COUNT-4: tensix.lanes store
func.func @row_maxima() {
  tensix.reduce columns [0] {
  ^bb0(%a: f32, %b: f32):
    %y = arith.maximumf %a, %b : f32
    tensix.yield %y : f32
  }
  return
}

// CHECK-LABEL: @product
// CHECK:      tensix.sweep [4, 2] by [16, 2]
// CHECK:      tensix.sweep [32] by [2]
// CHECK:      tensix.diagonal_product f32 0, 4 into 2
func.func @product() {
  tensix.product f32 0, 1 into 2 scratch 4
  return
}

// After a reduction, a map computes one vector for each group of rows that matters.
// CHECK-LABEL: @after_reduction
// CHECK:      tensix.sweep [2] by [4]
// CHECK:      tensix.sweep [2] by [4] {
// CHECK-NEXT:   tensix.lanes load() with [0]
// CHECK-NEXT:   tensix.lanes negate
// CHECK-COUNT-4: tensix.lanes store
func.func @after_reduction() {
  tensix.reduce columns [0] rows 5 {
  ^bb0(%a: f32, %b: f32):
    %y = arith.addf %a, %b : f32
    tensix.yield %y : f32
  }
  tensix.map [0] -> [0] rows 5 {
  ^bb0(%sum: f32):
    %y = arith.negf %sum : f32
    tensix.yield %y : f32
  }
  return
}
