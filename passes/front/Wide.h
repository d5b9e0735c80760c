#pragma once

#include "tilewright/tt/Scalar.h"

namespace tilewright::tt {

/// A 64-bit integer as two i32 scalars, with its arithmetic in terms of theirs.
class Wide {
public:
  Wide(Scalar low, Scalar high) : low_(low.asUnsigned()), high_(high.asUnsigned()) {}
  /// Extends by `word`'s signedness.
  static Wide extend(Scalar word);
  /// Rounds an f32 toward zero.
  static Wide truncate(Scalar real);
  static Wide select(Scalar condition, Wide ifTrue, Wide ifFalse);

  Scalar low() const { return low_; }
  Scalar high() const { return high_; }

  Wide operator+(Wide other) const;
  Wide operator-(Wide other) const;
  Wide operator*(Wide other) const;
  Wide abs() const;
  /// The quotient and the remainder.
  std::pair<Wide, Wide> divide(Wide divisor, bool isSigned) const;
  Wide shiftLeft(Scalar amount) const;
  Wide shiftRight(Scalar amount, bool isSigned) const;

  Scalar equals(Wide other) const;
  Scalar isBelow(Wide other, bool isSigned) const;
  Scalar leadingZeros() const;
  /// The nearest f32.
  Scalar toFloat(bool isSigned) const;
  /// The nearest signed i32.
  Scalar saturate() const;

private:
  Scalar isNegative() const { return high_.asUnsigned(false) < 0; }
  Wide negateIf(Scalar condition) const;

  Scalar low_, high_;
};

} // namespace tilewright::tt
