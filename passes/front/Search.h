#pragma once

// Looking for the best element of a line, as argmax does and top-k does many times.

#include "passes/front/Emitter.h"

namespace tilewright::tt {

/// Which value wins a search, and which index wins a tie.
struct Order {
  bool largest;
  bool last = false;
};

/// A value that is no NaN, and its i32 index.
struct Candidate {
  Scalar value, index;
};

Scalar beats(Candidate a, Candidate b, Order order);
mlir::TypedAttr worstValue(const Emitter &emit, mlir::Type element, Order order);

/// Finds the best candidate over the trailing `dimensions`. The first input has the type of the candidates' values.
mlir::ValueRange findBest(const Emitter &emit, mlir::ValueRange inputs, int64_t dimensions, Order order,
                          llvm::function_ref<Candidate(Scalars)> candidate, ScalarBuilder epilogue = nullptr);

/// The element of `indices` beside the best of `values` over their trailing `dimensions`, as i64.
mlir::Value search(const Emitter &emit, mlir::Value values, mlir::Value indices, int64_t dimensions, Order order);

/// A float that needs only bf16's precision leaves room for its index in the same word. One comparison of such keys
/// decides both the order and the ties.
class Keys {
public:
  static constexpr int64_t kLargestBound = 1 << 16;

  /// The indices lie below `bound`.
  Keys(int64_t bound, Order order);
  static bool canHold(const Emitter &emit, mlir::Type element, int64_t bound);

  /// The better candidate has the greater key, in sign and magnitude.
  Scalar of(Scalar value, Scalar index) const;
  Scalar indexOf(Scalar key) const { return flipIndex(key) & indexMask_; }
  Scalar valueOf(Scalar key, mlir::Type element) const;

private:
  Scalar flipIndex(Scalar word) const { return (order_.last ? word < 0 : word >= 0).select(word ^ indexMask_, word); }

  double indexMask_;
  Order order_;
};

/// The greater of two words in sign and magnitude, for which the vector unit has one instruction.
Scalar greaterKey(Scalar a, Scalar b);

/// The index of the best value along the last axis, as i64.
mlir::Value searchByKeys(const Emitter &emit, mlir::Value values, Order order);

} // namespace tilewright::tt
