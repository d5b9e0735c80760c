// RUN: tt-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{uses slot 8, but Dst has 8}}
tensix.map [0] -> [0] scratch 7 {
^bb0(%x: f32):
  tensix.yield %x : f32
}

// -----

func.func @accumulators_out_of_place() {
  // expected-error @+1 {{reduces, so its outputs must be its first inputs}}
  tensix.map [1, 0] -> [0] reduces columns {
  ^bb0(%x: f32, %sum: f32):
    tensix.yield %x : f32
  }
  return
}

// -----

func.func @narrow_floats() {
  // expected-error @+1 {{can be narrow only for i32}}
  tensix.product f32 narrow 0, 1 into 2 scratch 4
  return
}

// -----

// expected-error @below {{uses slot 2 for two things}}
tensix.map [2] -> [0] scratch 1 {
^bb0(%x: f32):
  tensix.yield %x : f32
}

// -----

// expected-error @below {{needs a region that takes 2 values of type f32 or i32}}
tensix.map [0, 1] -> [0] {
^bb0(%x: f32, %y: i1):
  tensix.yield %x : f32
}

// -----

// expected-error @below {{needs a region that yields 2 values of type f32 or i32}}
tensix.map [0] -> [0, 1] {
^bb0(%x: f32):
  tensix.yield %x : f32
}

// -----

// expected-error @below {{must yield the types that it combines}}
tensix.reduce rows [0] {
^bb0(%x: f32, %y: i32):
  tensix.yield %x : f32
}

// -----

// expected-error @below {{multiplies only f32 or i32}}
tensix.product bf16 0, 1 into 2 scratch 4

// -----

// expected-error @below {{uses slot 4 for two things}}
tensix.diagonal_product f32 0, 1 into 4

// -----

// expected-error @below {{may hold only tensix.lanes}}
tensix.sweep [32] by [2] {
  %zero = arith.constant 0 : i32
}

// -----

// expected-error @below {{needs one step for each loop}}
tensix.sweep [4, 8] by [2] {
  %x = tensix.lanes load() with [0] : i32
}

// -----

// expected-error @below {{needs loops that move forward by whole vectors within one slot}}
tensix.sweep [32] by [4] {
  %x = tensix.lanes load() with [0] : i32
}

// -----

// expected-error @below {{needs loops that move the row and column evenly}}
tensix.sweep [32] by [2] {
  %x = tensix.lanes row() : i32
}

// -----

tensix.sweep [32] by [2] {
  %x = tensix.lanes load() with [0] : i32
  // expected-error @below {{mad needs 0 immediates, 3 operands and 1 results}}
  %y = tensix.lanes mad(%x, %x) : i32
}

// -----

tensix.sweep [32] by [2] {
  // expected-error @below {{has an immediate that load cannot encode}}
  %x = tensix.lanes load() with [512] : i32
}

// -----

%outside = arith.constant 0 : i32
tensix.sweep [32] by [2] {
  // expected-error @below {{takes a value from outside the sweep if, and only if, it is a broadcast}}
  tensix.lanes store(%outside) with [0]
}

// -----

// expected-error @below {{may hold only tensix.issue and tensix.issue_half}}
tensix.repeat [32] by [2] setup {
  %zero = arith.constant 0 : i32
} each {
  tensix.issue SFPNOP
}

// -----

// expected-error @below {{keeps a position in register 8, but only those below 8 can be written}}
tensix.repeat [2] by [2] column 8 setup {
  tensix.issue SFPNOP
} each {
  tensix.issue SFPNOP
}
