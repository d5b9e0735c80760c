#pragma once

// Quantized tensors: a code q stands for (q - zero point) * scale. A zero point may be null, for 0.

#include "lib/onnx/Node.h"

namespace tilewright::importer {

/// Input `i`, a scale or zero point, or null if it is left out. A single one becomes a scalar, and a vector lies along
/// `axis` of `x`.
Tensor parameter(Node &node, size_t i, Tensor x, int64_t axis);
/// In i32 or f32. The constant folder converts a small tensor, but not a far larger view of it.
Tensor inWideType(Node &node, Tensor values);
/// Repeats each of `values` for its block of `extent` elements along `axis`, in i32 or f32.
Tensor spreadOverBlocks(Node &node, Tensor values, int64_t axis, int64_t block, int64_t extent);

/// The codes less their zero point: in i32, or in f32 if either is a float.
Tensor centred(Node &node, Tensor codes, Tensor zero);
/// In f32.
Tensor dequantize(Node &node, Tensor codes, Tensor scale, Tensor zero);
/// The nearest code of `type` to `steps` above the zero point.
Tensor quantize(Node &node, Tensor steps, Tensor zero, mlir::Type type, bool saturates = true);
/// A quotient whose ties fall as they do on a CPU.
inline Tensor divide(Tensor x, Tensor divisor) { return x.apply("div_rounded", {divisor}); }

struct Quantized {
  Tensor codes, scale, zero;
};

/// To bytes, over the range of `x`.
Quantized quantizeDynamically(Node &node, Tensor x);

/// The matrix product of what the codes stand for, in f32. `left` has one scale and zero point; `right` may have one
/// for each column.
Tensor multiplyCodes(Node &node, const Quantized &left, const Quantized &right);

/// `sums` in f32, computed in floats, if it is a product or a convolution of bytes less their zero points; else null.
Tensor productInFloats(Node &node, Tensor sums);

Tensor quantizeLinear(Node &node);
Tensor dequantizeLinear(Node &node);

} // namespace tilewright::importer
