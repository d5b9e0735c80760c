// RUN: tt-opt %s --tt-legalize-types --verify-diagnostics

func.func @composite(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{needs tt-decompose to run first}}
  %0 = tt.softmax %x axis 0 : tensor<4xf32>
  return %0 : tensor<4xf32>
}
