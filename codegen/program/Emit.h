#pragma once

// The two halves of emitImage.

#include "tilewright/codegen/Program.h"

#include "mlir/Interfaces/CallInterfaces.h"

namespace tilewright {

/// Compiles the module's LLVM functions, with the device library's inline routines, to an ELF object.
llvm::FailureOr<llvm::SmallString<0>> compileObject(mlir::ModuleOp module);

/// Links such an object with the rest of the device library.
llvm::FailureOr<Image> linkImage(llvm::StringRef object, const Chip &chip, uint32_t dataEnd, mlir::Location location,
                                 std::optional<uint32_t> *outgrown);

/// The kernel that a call of the reader names, if all threads run it.
std::optional<llvm::StringRef> regionOf(mlir::CallOpInterface call, const mlir::SymbolTable &symbols);
/// In the order in which they stand in the program.
std::vector<KernelCall> listRegions(mlir::ModuleOp module);

/// What tensix-note-live-ranges has found.
std::vector<LiveRange> readLiveRanges(mlir::ModuleOp module);

/// The device library, in both forms.
std::span<const std::byte> deviceLibraryBitcode();
std::span<const std::byte> deviceLibraryObject();

inline llvm::StringRef asText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

} // namespace tilewright
