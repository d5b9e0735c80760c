// RUN: tt-opt %s --tensix-check=explain --split-input-file --verify-diagnostics -o /dev/null

// Worker 71 runs off the end of a buffer, in the second call alone.
func.func private @copy(%from: i32) {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 2048 : i32
  %to = arith.constant 524288 : i32
  %tile = tensix.worker
  tensix.begin dst_sections 1
  // expected-error @+1 {{on worker 71 at (25,26), tensix.read reaches tile 71 of short, which has 71}}
  tensix.read %to, dram bf16 %from[%tile] offset %zero bytes %bytes
  tensix.end
  return
}
func.func @main() {
  %base = tensix.argument 2
  %long = tensix.buffer constant dram bf16 %base tiles 72 named "long"
  %short = tensix.buffer constant dram bf16 %base tiles 71 named "short"
  call @copy(%long) : (i32) -> ()
  // expected-note @+1 {{in @copy}}
  call @copy(%short) : (i32) -> ()
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 32 : i32
  %to = arith.constant 524304 : i32
  %from = tensix.argument 2
  tensix.begin dst_sections 1
  // expected-error @+1 {{do not agree modulo 32}}
  tensix.read %to, dram bf16 %from[%zero] offset %zero bytes %bytes
  tensix.end
  return
}

// -----

// Each worker reads what its neighbour has filled.
func.func @main() {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %bytes = arith.constant 32 : i32
  %own = arith.constant 524288 : i32
  %copy = arith.constant 589824 : i32
  %worker = tensix.worker
  %next = arith.xori %worker, %one : i32
  tensix.begin dst_sections 1
  tensix.fill %own, %zero times %bytes
  tensix.end
  tensix.begin dst_sections 1
  // expected-error @+1 {{reads L1 in worker 0, where worker 0 may still be writing L1 for line}}
  tensix.read %copy, l1 bf16 %own[%next] offset %zero bytes %bytes
  tensix.end
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %words = arith.constant 512 : i32
  %address = arith.constant 524288 : i32
  %a = tensix.buffer temporary l1 bf16 %address tiles 72 named "a"
  %b = tensix.buffer temporary l1 bf16 %address tiles 72 named "b"
  tensix.begin dst_sections 1
  tensix.fill %a, %zero times %words
  tensix.end
  tensix.begin dst_sections 1
  tensix.fill %b, %zero times %words
  tensix.end
  tensix.begin dst_sections 1
  tensix.acquire_dst
  // expected-error-re @+1 {{reads a in worker 0, where line {{.*}} has put b in the meantime}}
  tensix.load bf16 plain %a into 0
  tensix.commit_dst
  tensix.release_dst
  tensix.end
  return
}

// -----

func.func @main() {
  %base = tensix.argument 2
  // expected-error @+1 {{declares y, but nothing writes its tile 0}}
  %y = tensix.buffer result dram bf16 %base tiles 1 named "y"
  return
}

// -----

// The counts balance, but the reader fills the FIFOs in one order and the writer empties them in the other.
func.func @main() {
  tensix.begin dst_sections 1
  %a = tensix.fifo 0 reader -> writer at 524288 pages 1 of 2048
  %b = tensix.fifo 1 reader -> writer at 589824 pages 1 of 2048
  %0 = tensix.reserve %a
  tensix.push %a
  // expected-error @+1 {{would hang: the reader thread of worker 0 waits for page 0 of FIFO 0 to be freed, and the writer thread of worker 0 waits for page 0 of FIFO 1 to be filled}}
  %1 = tensix.reserve %a
  tensix.push %a
  %2 = tensix.reserve %b
  tensix.push %b
  %3 = tensix.front %b
  tensix.pop %b
  %4 = tensix.front %a
  tensix.pop %a
  %5 = tensix.front %a
  tensix.pop %a
  tensix.end
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %worker = tensix.worker
  %others = arith.cmpi ne, %worker, %zero : i32
  scf.if %others {
    // expected-error @+1 {{would hang: worker 0 does not come here}}
    tensix.barrier
  }
  return
}

// -----

module attributes {tt.target = #tt.target<name = "harvested", architecture = "wormhole", workerRows = 8>} {
  func.func @main() {
    %zero = arith.constant 0 : i32
    %last = arith.constant 71 : i32
    %bytes = arith.constant 2048 : i32
    tensix.begin dst_sections 1
    %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 1 of 2048 shared on 1
    %page = tensix.reserve %fifo
    // expected-error @+1 {{is aimed at worker 71, but the chip has 64}}
    tensix.send %fifo bytes %zero to %bytes counter %zero group %zero to %last
    tensix.end
    return
  }
}

// -----

// An index from data is proved once it is checked, unless the bound is wrong.
func.func @main() {
  %zero = arith.constant 0 : i32
  %four = arith.constant 4 : i32
  %five = arith.constant 5 : i32
  %bytes = arith.constant 4096 : i32
  %to = arith.constant 524288 : i32
  %base = tensix.argument 2
  %table = tensix.buffer constant dram i32 %base tiles 4 named "table"
  tensix.begin dst_sections 1
  %index = tensix.fetch dram i32 %table[%zero] element %zero
  %right = tensix.check_index %index bound %four message %zero
  %wrong = tensix.check_index %index bound %five message %zero
  tensix.read %to, dram i32 %table[%right] offset %zero bytes %bytes
  // expected-remark @+1 {{left to run-time checks, since its address depends on data}}
  tensix.read %to, dram i32 %table[%wrong] offset %zero bytes %bytes
  // expected-remark @+1 {{its address depends on data}}
  tensix.read %to, dram i32 %table[%index] offset %zero bytes %bytes
  tensix.end
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %many = arith.constant 2000000000 : i32
  %to = arith.constant 524288 : i32
  // expected-remark @+1 {{it takes too long to follow}}
  tensix.begin dst_sections 1
  scf.for %round = %zero to %many step %one : i32 {
    tensix.fill %to, %round times %one
  }
  tensix.end
  return
}

// -----

// The loop stops one tile short.
func.func private @sum(%from: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %bytes = arith.constant 2048 : i32
  %to = arith.constant 524288 : i32
  tensix.begin dst_sections 1
  scf.for %tile = %zero to %two step %one : i32 {
    tensix.read %to, dram bf16 %from[%tile] offset %zero bytes %bytes
  }
  tensix.end
  return
}
func.func @main() {
  %base = tensix.argument 2
  %x = tensix.buffer constant dram bf16 %base tiles 3 named "x"
  call @sum(%x) {tensix.needs = array<i64: 2>} : (i32) -> ()
  // expected-error @+2 {{needs 3 tiles of x, but uses only 2}}
  // expected-note @+1 {{in @sum}}
  call @sum(%x) {tensix.needs = array<i64: 3>} : (i32) -> ()
  return
}

// -----

// Both tiles reach the page, but the first is loaded twice.
func.func private @pair(%from: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %bytes = arith.constant 2048 : i32
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 1 of 4096
  %first = tensix.reserve %fifo
  %second = arith.addi %first, %bytes : i32
  tensix.read %first, dram bf16 %from[%zero] offset %zero bytes %bytes
  tensix.read %second, dram bf16 %from[%one] offset %zero bytes %bytes
  tensix.push %fifo
  %page = tensix.front %fifo
  tensix.acquire_dst
  tensix.load bf16 plain %page into 0
  tensix.load bf16 plain %page into 1
  tensix.commit_dst
  tensix.release_dst
  tensix.pop %fifo
  tensix.end
  return
}
func.func @main() {
  %base = tensix.argument 2
  %x = tensix.buffer constant dram bf16 %base tiles 2 named "x"
  // expected-error @+2 {{needs 2 tiles of x, but uses only 1}}
  // expected-note @+1 {{in @pair}}
  call @pair(%x) {tensix.needs = array<i64: 2>} : (i32) -> ()
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %half = arith.constant 2048 : i32
  %bytes = arith.constant 4096 : i32
  %base = tensix.argument 2
  %x = tensix.buffer constant dram f32 %base tiles 1 named "x"
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 1 of 8192
  %first = tensix.reserve %fifo
  %second = arith.addi %first, %half : i32
  tensix.read %first, dram f32 %x[%zero] offset %zero bytes %bytes
  // expected-error @+1 {{puts a tile at byte 2048 of a page, over one of x that nothing has taken}}
  tensix.read %second, dram f32 %x[%zero] offset %zero bytes %bytes
  tensix.end
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %half = arith.constant 2048 : i32
  %bytes = arith.constant 4096 : i32
  %base = tensix.argument 2
  %x = tensix.buffer constant dram f32 %base tiles 1 named "x"
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 1 of 8192
  %empty = tensix.reserve %fifo
  tensix.read %empty, dram f32 %x[%zero] offset %zero bytes %bytes
  tensix.push %fifo
  %page = tensix.front %fifo
  %middle = arith.addi %page, %half : i32
  tensix.acquire_dst
  // expected-error @+1 {{takes bytes 2048 to 6144 of a page of FIFO 0, which cuts a tile of x in two}}
  tensix.load f32 plain %middle into 0
  tensix.end
  return
}

// -----

// Only the write that a peeked word steers is left to a guard, and the counts are still checked.
func.func @main() {
  %zero = arith.constant 0 : i32
  %bytes = arith.constant 4096 : i32
  %base = tensix.argument 2
  %cache = tensix.buffer state dram i32 %base tiles 4 named "cache"
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 1 of 4096
  %empty = tensix.reserve %fifo
  tensix.push %fifo
  %page = tensix.front %fifo
  %index = tensix.peek %page
  %isValid = arith.cmpi sge, %index, %zero : i32
  scf.if %isValid {
    // expected-remark @+1 {{its address depends on data}}
    tensix.write %page, dram i32 %cache[%index] offset %zero bytes %bytes
  }
  tensix.pop %fifo
  tensix.end
  return
}

// -----

func.func @main() {
  %bytes = arith.constant 4096 : i32
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 1 of 4096
  %empty = tensix.reserve %fifo
  tensix.push %fifo
  %page = tensix.front %fifo
  %beyond = arith.addi %page, %bytes : i32
  // expected-error @+1 {{tensix.peek reaches bytes 4096 to 4100 of a page of FIFO 0, which has 4096}}
  %index = tensix.peek %beyond
  tensix.end
  return
}

// -----

func.func @main() {
  %zero = arith.constant 0 : i32
  %words = arith.constant 512 : i32
  %address = arith.constant 524288 : i32
  %a = tensix.buffer temporary l1 bf16 %address tiles 72 named "a" holders 9
  tensix.begin dst_sections 1
  // expected-error @+1 {{writes a in worker 9, though only 9 workers have a share of it}}
  tensix.fill %a, %zero times %words
  tensix.end
  return
}

// -----

func.func @main() {
  tensix.begin shares_vector dst_sections 2
  tensix.acquire_dst
  tensix.commit_dst
  tensix.before_pack {
    tensix.map [] -> [0] {
      %one = arith.constant 1.0 : f32
      tensix.yield %one : f32
    }
  }
  tensix.release_dst
  tensix.acquire_dst
  // expected-error @+1 {{needs the vector unit while the pack thread may have it}}
  tensix.map [] -> [0] {
    %one = arith.constant 1.0 : f32
    tensix.yield %one : f32
  }
  tensix.commit_dst
  tensix.release_dst
  tensix.end
  return
}

// -----

func.func @main() {
  tensix.begin dst_sections 2
  tensix.acquire_dst
  tensix.map [] -> [0] {
    %one = arith.constant 1.0 : f32
    tensix.yield %one : f32
  }
  tensix.commit_dst
  tensix.before_pack {
    // expected-error @+1 {{needs the vector unit on a second thread, in a kernel that does not share it}}
    tensix.map [] -> [0] {
      %one = arith.constant 1.0 : f32
      tensix.yield %one : f32
    }
  }
  tensix.release_dst
  tensix.end
  return
}
