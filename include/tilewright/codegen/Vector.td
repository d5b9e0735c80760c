#ifndef TILEWRIGHT_CODEGEN_VECTOR_TD
#define TILEWRIGHT_CODEGEN_VECTOR_TD

include "mlir/Pass/PassBase.td"

def SelectVector : Pass<"tensix-select-vector", "::mlir::func::FuncOp"> {
  let summary = "Selects vector instructions for scalar arithmetic";
  let description = [{
    Replaces each `tensix.map` and `tensix.reduce` with `tensix.sweep`s, expanding the operations that the vector unit
    lacks. A `tensix.product` becomes two sweeps and a `tensix.diagonal_product`. It is an error for a region to hold
    an operation or a type that cannot be selected.
  }];
}

def AllocateVector : Pass<"tensix-allocate-vector", "::mlir::func::FuncOp"> {
  let summary = "Assigns the vector unit's eight registers";
  let description = [{
    Replaces each `tensix.sweep` with a `tensix.repeat`. Where the modelled cycles gain, it interleaves trips and keeps
    constants in registers across them. It is an error to spill without scratch slots, or more than those hold.
  }];
}

def ScheduleVector : Pass<"tensix-schedule-vector", "::mlir::func::FuncOp"> {
  let summary = "Orders vector instructions around their hazards, and emits their loops";
  let description = [{
    Replaces each `tensix.repeat` and `tensix.diagonal_product` with `tensix.issue`, `tensix.issue_word` and `scf.for`.
    The code waits for the matrix unit before it starts, and makes the matrix unit wait for it. It needs and leaves all
    lanes enabled, the Dst counter at zero, and an address mode 4 that moves nothing. It overwrites address modes 5
    and 6 and the REPLAY buffer.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"];
}

#endif
