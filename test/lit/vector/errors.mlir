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

// -----

// Nothing but Dst survives a transpose, and the first 36 results are all still needed after the last.
func.func @too_many_spills() {
  // expected-error @below {{36 values spill from the vector registers, but the scratch slots hold 33}}
  tensix.sweep [] by [] scratch 6 {
    %x = tensix.lanes load() with [0] : i32
    %a:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %b:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %c:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %d:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %e:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %f:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %g:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %h:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %i:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %j:4 = tensix.lanes transpose(%x, %x, %x, %x) : i32, i32, i32, i32
    %s0 = tensix.lanes mad(%a#0, %a#1, %j#0) : i32
    %s1 = tensix.lanes mad(%a#2, %a#3, %s0) : i32
    %s2 = tensix.lanes mad(%b#0, %b#1, %s1) : i32
    %s3 = tensix.lanes mad(%b#2, %b#3, %s2) : i32
    %s4 = tensix.lanes mad(%c#0, %c#1, %s3) : i32
    %s5 = tensix.lanes mad(%c#2, %c#3, %s4) : i32
    %s6 = tensix.lanes mad(%d#0, %d#1, %s5) : i32
    %s7 = tensix.lanes mad(%d#2, %d#3, %s6) : i32
    %s8 = tensix.lanes mad(%e#0, %e#1, %s7) : i32
    %s9 = tensix.lanes mad(%e#2, %e#3, %s8) : i32
    %s10 = tensix.lanes mad(%f#0, %f#1, %s9) : i32
    %s11 = tensix.lanes mad(%f#2, %f#3, %s10) : i32
    %s12 = tensix.lanes mad(%g#0, %g#1, %s11) : i32
    %s13 = tensix.lanes mad(%g#2, %g#3, %s12) : i32
    %s14 = tensix.lanes mad(%h#0, %h#1, %s13) : i32
    %s15 = tensix.lanes mad(%h#2, %h#3, %s14) : i32
    %s16 = tensix.lanes mad(%i#0, %i#1, %s15) : i32
    %s17 = tensix.lanes mad(%i#2, %i#3, %s16) : i32
    tensix.lanes store(%s17) with [0]
  }
  return
}
