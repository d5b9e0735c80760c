// RUN: tt-opt %s --tensix-split-threads --split-input-file --verify-diagnostics

// expected-error@+1 {{a program needs a function @main without arguments}}
module {
  func.func @main(%x: i32) {
    return
  }
}

// -----

// expected-error@+1 {{must have one block and no results}}
func.func @main() -> i32 {
  %w = tensix.worker
  return %w : i32
}

// -----

func.func @main() {
  // expected-error@+1 {{must be a call of a kernel from @main}}
  call @main() : () -> ()
  return
}

// -----

func.func @main() {
  // expected-error@+1 {{cannot run on a worker}}
  scf.execute_region {
    scf.yield
  }
  return
}

// -----

func.func @main() {
  %w = tensix.worker
  // expected-error@+1 {{gives a value that the writer thread needs but cannot compute}}
  %tile = tensix.fetch dram i32 %w[%w] element %w
  tensix.write %w, dram i32 %w[%tile] offset %w bytes %w
  return
}
