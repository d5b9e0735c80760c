// RUN: tt-opt %s --split-input-file --verify-diagnostics --allow-unregistered-dialect

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{cannot change the element type from 'f32' to 'i32'}}
  %0 = tt.view %x map affine_map<(i) -> (i)> : (tensor<4xf32>) -> tensor<4xi32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a map from 2 dimensions to 1}}
  %0 = tt.view %x map affine_map<(i) -> (i)> : (tensor<4xf32>) -> tensor<4x1xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs one index tensor and one bound for each symbol}}
  %0 = tt.view %x map affine_map<(i)[s] -> (s)> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>, %i: tensor<4xi32>) {
  // expected-error @+1 {{needs index tensors of the result's shape}}
  %0 = tt.view %x[%i] bounds [4] map affine_map<(i)[s] -> (s)> : (tensor<4xf32>, tensor<4xi32>) -> tensor<5xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a fill value of type 'f32' together with a guard}}
  %0 = tt.view %x map affine_map<(i) -> (i)> guard affine_map<(i) -> (i)> fill 0 : i32 : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{needs a guard over the result's 1 dimensions alone}}
  %0 = tt.view %x map affine_map<(i) -> (i)> guard affine_map<(i, j) -> (j)> fill 0.0 : f32 : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{may only multiply by constants, and divide by positive constants}}
  %0 = tt.view %x map affine_map<(i) -> (i floordiv -2)> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // expected-error @+1 {{reads positions 1 to 4 of dimension 0, which has extent 4}}
  %0 = tt.view %x map affine_map<(i) -> (i + 1)> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>) {
  // expected-error @+1 {{needs a tiled result of its operand's shape and element type}}
  %0 = tt.weights %x : tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs a domain without negative extents, and at least as many as it reduces}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 4 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs a combiner to reduce or to have an epilogue}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } then {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{has epilogue inputs but no epilogue}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 1 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } with(%x : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs inputs of the domain's shape [2, 3, 5]}}
  %0 = tt.generic domain [2, 3, 5] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs epilogue inputs of shape [2, 3]}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 1 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } with(%x : tensor<2x3x4xf32>) then {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs its body to take ('f32')}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs its body to end in tt.yield}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    "other.end"() : () -> ()
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs its combiner's results and its identities to be ('f32')}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 1 from [0 : i32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs results of shape [2, 3] with elements ('f32')}}
  %0 = tt.generic domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 1 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs two result dimensions to be tiled}}
  %0 = tt.generic lanewise domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 2 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{has no reduced dimension to lay along its tiles}}
  %0 = tt.generic reduce_rows domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{needs extent 1 along the tile axis that it reduces}}
  %0 = tt.generic reduce_columns domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 1 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{can only contract a sum of products over one dimension}}
  %0 = tt.generic contract domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } reduce 1 from [0.0 : f32] {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.yield %c : f32
  } -> tensor<2x3xf32>
  return
}

// -----

func.func @main(%x: tensor<2x3x4xf32>) {
  // expected-error @+1 {{can only split a tiled reduction without epilogue, into two or more parts}}
  %0 = tt.generic lanewise domain [2, 3, 4] ins(%x : tensor<2x3x4xf32>) {
  ^bb0(%a: f32):
    tt.yield %a : f32
  } {splits = 2} -> tensor<2x3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  %0 = tt.generic domain [4] ins(%x : tensor<4xf32>) {
  ^bb0(%a: f32):
    // expected-error @+1 {{is no scalar arith or math op}}
    %i = tt.iota : tensor<4xi32>
    tt.yield %a : f32
  } -> tensor<4xf32>
  return
}
