// RUN: tt-opt %s --split-input-file --verify-diagnostics

module attributes {
  other.note = 1,
  tensix.watch,
  tt.node_precisions = [["head*", "f32"]],
  tt.target = #tt.target<name = "t3000", architecture = "wormhole", workerRows = 8, meshRows = 2, meshColumns = 4>
} {
  func.func @main(%x: tensor<4xf32> {tt.name = "x", tt.state}) -> (tensor<4xf32> {tt.feeds = "x"}) {
    return %x : tensor<4xf32>
  }
}

// -----

// expected-error @+1 {{unknown architecture 'mudpuppy'; use wormhole}}
module attributes {tt.target = #tt.target<name = "a", architecture = "mudpuppy", workerRows = 8>} {}

// -----

// expected-error @+1 {{a wormhole has 1 to 10 rows of workers, not 11}}
module attributes {tt.target = #tt.target<name = "a", architecture = "wormhole", workerRows = 11>} {}

// -----

// expected-error @+1 {{a mesh has 1 to 64 chips, not 0x1}}
module attributes {tt.target = #tt.target<name = "a", architecture = "wormhole", workerRows = 8, meshRows = 0>} {}

// -----

// expected-error @+1 {{tt.target must be a #tt.target, not "n300"}}
module attributes {tt.target = "n300"} {}

// -----

// expected-error @+1 {{unknown attribute 'tt.grid_rows'}}
module attributes {tt.grid_rows = 8} {}

// -----

// expected-error @+1 {{tt.node_fidelities must be a list of [node, fidelity]}}
module attributes {tt.node_fidelities = [["head", "hifi9"]]} {}

// -----

// expected-error @+1 {{tt.code_reserve must be an i64 that is not negative, not -1}}
module attributes {tt.code_reserve = -1} {}

// -----

// expected-error @+1 {{unknown attribute 'tt.shards' (did you mean 'tt.shard'?)}}
func.func private @misspelled(tensor<4xf32> {tt.shards = "0"})

// -----

// expected-error @+1 {{tt.feeds belongs on a result, not on an argument}}
func.func private @misplaced(tensor<4xf32> {tt.feeds = "x"})

// -----

// expected-error @+1 {{tt.name must be a string, not 3}}
func.func private @mistyped() -> (tensor<4xf32> {tt.name = 3})

// -----

func.func @role(%a: f32) {
  // expected-error @+1 {{tt.role must be "seam", "search" or "exact_search", not "lead"}}
  %0 = arith.cmpf olt, %a, %a {tt.role = "lead"} : f32
  return
}

// -----

// expected-error @+1 {{tensix.thread must be the name of a thread, not "cook"}}
func.func private @thread() attributes {tensix.thread = "cook"}

// -----

// expected-error @+1 {{tensix.needs belongs on a call, not on an argument}}
func.func private @needs(i32 {tensix.needs = array<i64: 1>})

// -----

// expected-error @+1 {{unknown attribute 'tensix.holders'}}
func.func private @holders() -> (i32 {tensix.holders = 9})

// -----

func.func private @kernel()
func.func @main() {
  // expected-error @+1 {{tensix.predicted_cycles must be an i64 that is not negative}}
  call @kernel() {tensix.predicted_cycles = 1.5} : () -> ()
  return
}
