// RUN: tt-opt %s --split-input-file --verify-diagnostics

func.func @shared_exponents(%x: tensor<4xf32>) {
  // expected-error @below {{can only round its results to bf16}}
  %y = tt.generic domain [4] ins(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } rounds_to bfp8 -> tensor<4xf32>
  return
}

// -----

func.func @stored_wider(%x: tensor<4x4xf32, #tt.tiles<f32>>) {
  // expected-error @below {{rounds its results to bf16, but stores one in another format}}
  %y = tt.generic lanewise domain [4, 4] ins(%x : tensor<4x4xf32, #tt.tiles<f32>>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } rounds_to bf16 -> tensor<4x4xf32, #tt.tiles<f32>>
  return
}

// -----

func.func @no_product(%x: tensor<4xf32>) {
  // expected-error @below {{can only multiply a sum of products of f32, in bf16, bfp8 or bfp4}}
  %y = tt.generic domain [4] ins(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } multiplies bf16 -> tensor<4xf32>
  return
}

// -----

func.func @scalar(%x: f32) {
  // expected-error @below {{can only round to f32 or bf16}}
  %y = tt.round %x to bfp4
  return
}
