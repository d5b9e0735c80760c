// RUN: tt-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error@+1 {{needs a number from 0 to 999, not 1000}}
  %base = tensix.argument 1000
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs dst_sections from 1 to 2, not 3}}
  tensix.begin dst_sections 3
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs a number from 0 to 11, not 12}}
  %fifo = tensix.fifo 12 reader -> unpack at 524288 pages 2 of 2048
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{must lead from reader or pack, to unpack or writer}}
  %fifo = tensix.fifo 0 math -> unpack at 524288 pages 2 of 2048
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs an address and a page size that are multiples of 16}}
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 2 of 2040
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs at least one page, and all of them between}}
  %fifo = tensix.fifo 0 reader -> unpack at 1024 pages 2 of 2048
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs at least one page, and all of them between}}
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 500 of 2048
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs at least one page, and all of them between}}
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 0 of 2048
  return
}

// -----

func.func @f(%passed: !tensix.fifo) {
  // expected-error@+1 {{needs the result of a tensix.fifo itself}}
  tensix.push %passed
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{cannot handle bfp8, whose elements share exponents}}
  %bits = tensix.fetch l1 bfp8 %x[%x] element %x
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{cannot handle bfp8, whose elements share exponents}}
  tensix.clear_padding bfp8 %x rows %x columns %x
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{cannot handle bfp8, whose elements share exponents}}
  tensix.pack bfp8 0 into %x
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{has the mode transposed only for bf16}}
  tensix.load f32 transposed %x into 0
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs a slot from 0 to 7, not 8}}
  tensix.load f32 plain %x into 8
  return
}

// -----

func.func @f(%x: i32) {
  tensix.begin dst_sections 2
  // expected-error@+1 {{needs a slot from 0 to 3, not 4}}
  tensix.pack f32 4 into %x
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs a width from 1 to 8, not 0}}
  tensix.clear width 0
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs right tiles of bf16, bfp8 or bfp4}}
  tensix.matmul %x, f32 plain %x depth 1 width 1 phases 2
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs plain or transposed right tiles}}
  tensix.matmul %x, bf16 row %x depth 1 width 1 phases 2
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs a depth from 1 to 1024, not 0}}
  tensix.matmul %x, bf16 plain %x depth 0 width 1 phases 2
  return
}

// -----

func.func @f(%x: i32) {
  tensix.begin dst_sections 2
  // expected-error@+1 {{needs a width from 1 to 4, not 5}}
  tensix.matmul %x, bf16 plain %x depth 1 width 5 phases 2
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs phases from 1 to 4, not 5}}
  tensix.matmul %x, bf16 plain %x depth 1 width 1 phases 5
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs an opcode below 0xC0, or the core would run it as RISC-V code}}
  tensix.issue 0xC0000000
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{'MATMUL' is not a Tensix instruction}}
  tensix.issue MATMUL
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{MVMUL has no field 'row'}}
  tensix.issue MVMUL(row=8)
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{'addressMode' holds at most 3, not 4}}
  tensix.issue MVMUL(addressMode=4)
  return
}

// -----

func.func @main(%n: i32) {
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 2 of 2048
  // expected-error @+1 {{needs a FIFO that is `shared on` a NoC}}
  tensix.send %fifo bytes %n to %n counter %n group %n to %n
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{needs reads in flight from 1 to 64, not 0}}
  tensix.begin dst_sections 1 in_flight 0
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs a window of 11 numbers}}
  tensix.window_load %x at %x, %x, %x window [1, 7] fill 0 into 0
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs periods of which each divides the next, and jumps that never lead back}}
  tensix.window_load %x at %x, %x, %x window [1, 7, 0, 50, 0, 1073741824, 0, 8192, 7, 1, 7] fill 0 into 0
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs three sweeps of four numbers, of which only the first moves along a line}}
  tensix.window_matmul %x at %x, %x, %x window [1, 14, 0, 196, 0, 1073741824, 0, 8192, 14, 1, 14]
      sweeps [3, 448, 0, 1, 3, 32, 1, 0, 1, 0, 0, 0], bf16 plain %x width 1 phases 2
  return
}

// -----

func.func @f(%x: i32) {
  // expected-error@+1 {{needs periods of which each divides the next}}
  tensix.window_matmul %x at %x, %x, %x window [1, 14, 0, 1073741824, 0, 196, 0, 8192, 14, 1, 14]
      sweeps [13, 32, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0], bf16 plain %x width 1 phases 2
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{needs two different slots}}
  tensix.top_k 1 into 1
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{must lead from reader to unpack if it is shared}}
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 2 of 2048 shared on 1
  return
}

// -----

func.func @main() {
  // expected-error @+1 {{multiples of 32 if it is shared}}
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 2 of 2064 shared on 1
  return
}

// -----

func.func @main() {
  %fifo = tensix.fifo 0 reader -> unpack at 524288 pages 2 of 2048 shared on 0
  // expected-error @+1 {{needs a FIFO that is not shared}}
  tensix.push %fifo
  return
}
