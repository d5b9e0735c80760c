// RUN: tt-opt %s --tensix-check | FileCheck %s

// A prefetch does not go into the page that the worker's last read filled.
// CHECK: tensix.prefetch
func.func @main() {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %bytes = arith.constant 2048 : i32
  %place = arith.constant 1048576 : i32
  %base = tensix.argument 0
  %weights = tensix.buffer constant dram bf16 %base tiles 2 named "weights"
  %held = tensix.buffer temporary l1 bf16 %place tiles 144 named "held" number 1
  tensix.begin dst_sections 1
  %fifo = tensix.fifo 0 reader -> writer at 524288 pages 2 of 2048
  %page = tensix.reserve %fifo
  tensix.read %page, dram bf16 %weights[%zero] offset %zero bytes %bytes
  tensix.push %fifo
  %full = tensix.front %fifo
  tensix.pop %fifo
  tensix.end
  tensix.begin dst_sections 1
  tensix.prefetch %held pitch 2, bf16 %weights[%zero] pitch 2 rows %one columns %two bytes 2048
  tensix.end
  tensix.await_prefetch %held
  return
}
