// RUN: tt-opt %s --split-input-file --verify-diagnostics --tensix-select-vector --tensix-allocate-vector

func.func @unknown_function() {
  tensix.map [0] -> [0] {
  ^bb0(%x: f32):
    // expected-error @below {{the vector unit cannot compute math.cbrt of ('f32')}}
    %y = math.cbrt %x : f32
    tensix.yield %y : f32
  }
  return
}

// -----

func.func @wide_type() {
  tensix.map [0] -> [0] {
  ^bb0(%x: i32):
    // expected-error @below {{the vector unit cannot compute arith.extsi of ('i32')}}
    %wide = arith.extsi %x : i32 to i64
    tensix.yield %x : i32
  }
  return
}

// -----

func.func @no_scratch() {
  // expected-error @below {{the vector registers do not suffice, and there are no scratch slots to spill to}}
  tensix.map [0] -> [0] {
  ^bb0(%x: f32):
    %y = math.sin %x : f32
    tensix.yield %y : f32
  }
  return
}

// -----

func.func @transpose_with_position() {
  // expected-error @below {{a transpose needs all eight vector registers}}
  tensix.sweep [2] by [2] {
    %x = tensix.lanes column() : i32
    %y:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    tensix.lanes store(%y#0) with [0]
  }
  return
}
