#pragma once

#include "tilewright/tensix/KernelOps.h"
#include "tilewright/tensix/Marks.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <array>

namespace tilewright {

inline constexpr std::array kThreads = {tensix::Thread::Reader, tensix::Thread::Unpack, tensix::Thread::Math,
                                        tensix::Thread::Pack, tensix::Thread::Writer};

/// The routine of the device library that does `thread`'s share of a `tensix` operation; empty if it has none.
llvm::StringRef routineOf(mlir::Operation *op, tensix::Thread thread);

/// Whether `thread` has a share in a `tensix` operation.
bool takesPart(mlir::Operation *op, tensix::Thread thread);

/// Whether that share needs the operands: the math thread never sees an address in L1.
bool needsOperands(mlir::Operation *op, tensix::Thread thread);

/// The thread that a function has been split for.
std::optional<tensix::Thread> threadOf(mlir::func::FuncOp function);

/// Whether a function's body is a kernel of the reader alone.
bool runsAlone(mlir::Block &kernel);

} // namespace tilewright
