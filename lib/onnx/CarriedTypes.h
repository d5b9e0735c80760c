#pragma once

// The device has no f64, no floats of 8 bits or fewer, and no integers of 4 or 2 bits. A tensor of such a type is a
// `tt.cast` of its carrier: a tensor of another type with the same values. Whatever reads it reads the carrier instead,
// so the cast dies.

#include "lib/onnx/Node.h"

namespace tilewright::importer {

bool isLowBit(mlir::Type element);
/// The type that carries a low-bit one.
mlir::Type carrierTypeOf(mlir::Type lowBit);
/// The carrier's bytes for `count` elements that are packed as in a file.
std::string unpackLowBits(mlir::Type lowBit, llvm::ArrayRef<char> packed, int64_t count);

/// Null unless `x` has a carrier.
Tensor carrierOf(Node &node, Tensor x);
/// Converts as Cast does. With `saturates`, the largest float stands for what lies beyond it.
Tensor castToLowBit(Node &node, Tensor x, mlir::Type lowBit, bool saturates);

/// What `Node::make` gives if the composite can work on its operands' carriers.
std::optional<Tensor> makeOnCarriers(Node &node, llvm::StringRef name, llvm::ArrayRef<Tensor> operands,
                                     llvm::ArrayRef<Setting> settings, Integers shape, mlir::Type element);

} // namespace tilewright::importer
