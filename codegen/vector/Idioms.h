// Groups of scalar ops that the vector unit does better as one.
#pragma once

#include "mlir/IR/Operation.h"

namespace tilewright::vector {

struct Gelu {
  mlir::Value argument;
  /// Its `erf` or `erfc`.
  mlir::Operation *function;
};

/// If `op` finishes one.
std::optional<Gelu> matchGelu(mlir::Operation *op);

/// Whether `op` is `(a & b) < 0 ? min(a, b) : max(a, b)`, the greater of two words in sign and magnitude.
bool isGreaterBySignAndMagnitude(mlir::Operation *op);

/// The size `|x|` and the rate, if `op` is `exp(|x| * -rate)` for a rate of ordinary size.
std::optional<std::pair<mlir::Value, float>> matchDecay(mlir::Operation *op);

} // namespace tilewright::vector
