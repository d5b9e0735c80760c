#pragma once

// From the `tensix` dialect to the machine code of the workers (docs/kernels.md).

#include "tilewright/binary/Binary.h"
#include "tilewright/tensix/Marks.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace tilewright {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/codegen/Program.h.inc"

/// Takes a program of kernels to the LLVM dialect.
void addProgramPasses(mlir::OpPassManager &passes);

/// What every worker's L1 holds before a launch.
struct Image {
  std::vector<Segment> segments;
  std::vector<MemoryRange> symbols;
  /// The regions below Chip::dataStart.
  std::vector<MemoryRange> l1Map;
  /// As in Binary.
  uint32_t monitorAddress = 0, watchAddress = 0;
  std::vector<KernelCall> regions;
  std::vector<std::string> sites;
  std::vector<LiveRange> liveRanges;

  void moveInto(Binary &binary);
};

/// Compiles and links the functions of a module that has been through addProgramPasses, and leaves it unchanged.
/// If a larger `tt.code_reserve` could hold code that does not fit, `outgrown` gets one, in place of an error.
llvm::FailureOr<Image> emitImage(mlir::ModuleOp module, std::optional<uint32_t> *outgrown = nullptr);

} // namespace tilewright
