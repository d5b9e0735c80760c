// RUN: tt-opt %s --split-input-file --tensix-check=explain --verify-diagnostics -o /dev/null

// A buffer that only one side writes may be unwritten afterwards.
func.func private @write(%to: i32) {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 2048 : i32
  %me = tensix.worker
  %first = arith.cmpi eq, %me, %zero : i32
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 1 of 2048
  scf.if %first {
    %empty = tensix.reserve %fifo
    tensix.push %fifo
    %full = tensix.front %fifo
    tensix.write %full, dram bf16 %to[%zero] offset %zero bytes %bytes
    tensix.pop %fifo
  }
  tensix.end
  return
}
func.func @main() {
  %zero = arith.constant 0 : i32
  %scratch = tensix.argument 1
  %input = tensix.argument 2
  %given = tensix.buffer constant dram bf16 %input tiles 1 named "given"
  %made = tensix.buffer temporary dram bf16 %scratch tiles 1 named "made"
  %answer = tensix.decide dram %given
  %holds = arith.cmpi ne, %answer, %zero : i32
  scf.if %holds {
    func.call @write(%made) : (i32) -> ()
    tensix.barrier
  } else {
    tensix.barrier
  }
  // expected-error @below {{reads tile 0 of made, which nothing has written}}
  %again = tensix.decide dram %made
  return
}

// -----

// Worker 0 could change the condition before the others have read it.
func.func private @write(%to: i32) {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 2048 : i32
  %me = tensix.worker
  %first = arith.cmpi eq, %me, %zero : i32
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 1 of 2048
  scf.if %first {
    %empty = tensix.reserve %fifo
    tensix.push %fifo
    %full = tensix.front %fifo
    // expected-error @below {{may still be reading}}
    tensix.write %full, dram bf16 %to[%zero] offset %zero bytes %bytes
    tensix.pop %fifo
  }
  tensix.end
  return
}
func.func @main() {
  %zero = arith.constant 0 : i32
  %scratch = tensix.argument 1
  %flag = tensix.buffer state dram bf16 %scratch tiles 1 named "flag"
  scf.while : () -> () {
    %answer = tensix.decide dram %flag
    %holds = arith.cmpi ne, %answer, %zero : i32
    scf.condition(%holds)
  } do {
    // expected-note @below {{in @write}}
    func.call @write(%flag) : (i32) -> ()
    tensix.barrier
    scf.yield
  }
  return
}

// -----

// A barrier on one side does not cover the other.
func.func private @write(%to: i32) {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 2048 : i32
  %me = tensix.worker
  %first = arith.cmpi eq, %me, %zero : i32
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 1 of 2048
  scf.if %first {
    %empty = tensix.reserve %fifo
    tensix.push %fifo
    %full = tensix.front %fifo
    tensix.write %full, dram bf16 %to[%zero] offset %zero bytes %bytes
    tensix.pop %fifo
  }
  tensix.end
  return
}
func.func @main() {
  %zero = arith.constant 0 : i32
  %scratch = tensix.argument 1
  %input = tensix.argument 2
  %given = tensix.buffer constant dram bf16 %input tiles 1 named "given"
  %made = tensix.buffer temporary dram bf16 %scratch tiles 1 named "made"
  func.call @write(%made) : (i32) -> ()
  %answer = tensix.decide dram %given
  %holds = arith.cmpi ne, %answer, %zero : i32
  scf.if %holds {
    tensix.barrier
  }
  // expected-error @below {{worker 0 may still be writing made}}
  %again = tensix.decide dram %made
  return
}
