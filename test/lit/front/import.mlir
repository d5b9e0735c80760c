// RUN: tt-opt %s --split-input-file --verify-diagnostics --tt-import | FileCheck %s
// RUN: echo 'func.func @main(%%x: tensor<?x4xf32>) -> tensor<?x4xf32> { %%y = tosa.abs %%x : (tensor<?x4xf32>) -> tensor<?x4xf32> return %%y : tensor<?x4xf32> }' \
// RUN:   | tt-opt --tt-import=dim=input0.0=1..9 | FileCheck %s --check-prefix=OPEN

// OPEN: tt.extents
// OPEN: func.func @main(%{{.*}}: tensor<9x4xf32>)

// A call is inlined, and broadcasts are left to the composite.
// CHECK-LABEL: func.func @scaled(
// CHECK: tt.elementwise mul %arg0, %{{.*}} : (tensor<40x50xf32>, tensor<f32>)
// CHECK-NOT: func.func private
func.func @scaled(%x: tensor<40x50xf32>) -> tensor<40x50xf32> {
  %y = call @twice(%x) : (tensor<40x50xf32>) -> tensor<40x50xf32>
  return %y : tensor<40x50xf32>
}
func.func private @twice(%x: tensor<40x50xf32>) -> tensor<40x50xf32> {
  %two = "stablehlo.constant"() <{value = dense<2.0> : tensor<f32>}> : () -> tensor<f32>
  %all = stablehlo.broadcast_in_dim %two, dims = [] : (tensor<f32>) -> tensor<40x50xf32>
  %y = stablehlo.multiply %x, %all : tensor<40x50xf32>
  return %y : tensor<40x50xf32>
}

// -----

// A loop that counts needs no decision, and what it only hands on is not carried.
// CHECK-LABEL: func.func @counted(
// CHECK: scf.for {{.*}} -> (tensor<i32>, tensor<4xf32>)
func.func @counted(%x: tensor<4xf32>, %w: tensor<4xf32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %last:3 = stablehlo.while(%i = %zero, %now = %x, %same = %w) : tensor<i32>, tensor<4xf32>, tensor<4xf32> cond {
    %end = stablehlo.constant dense<8000> : tensor<i32>
    %on = stablehlo.compare LT, %i, %end, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %on : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %j = stablehlo.add %i, %one : tensor<i32>
    %next = stablehlo.multiply %now, %same : tensor<4xf32>
    stablehlo.return %j, %next, %same : tensor<i32>, tensor<4xf32>, tensor<4xf32>
  }
  return %last#1 : tensor<4xf32>
}

// -----

func.func @complex(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs tensors of known rank that hold floats, integers or booleans}}
  %y = stablehlo.complex %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xcomplex<f32>>
  return
}
