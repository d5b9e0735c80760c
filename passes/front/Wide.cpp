#include "passes/front/Wide.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright::tt {

Wide Wide::extend(Scalar word) { return {word, word.isUnsigned() ? word.like(0) : word >> 31}; }

Wide Wide::truncate(Scalar real) {
  Type word = real.builder().getIntegerType(32, /*isSigned=*/false);
  Scalar magnitude = real.abs(), high = (magnitude * 0x1p-32).apply("math.floor");
  return Wide((magnitude - high * 0x1p32).to(word), high.to(word)).negateIf(real < 0);
}

Wide Wide::select(Scalar condition, Wide ifTrue, Wide ifFalse) {
  return {condition.select(ifTrue.low_, ifFalse.low_), condition.select(ifTrue.high_, ifFalse.high_)};
}

Wide Wide::operator+(Wide other) const {
  Scalar low = low_ + other.low_;
  return {low, high_ + other.high_ + (low < low_).to(low.type())};
}

Wide Wide::operator-(Wide other) const {
  return {low_ - other.low_, high_ - other.high_ - (low_ < other.low_).to(low_.type())};
}

Wide Wide::operator*(Wide other) const {
  OpBuilder &builder = low_.builder();
  auto product = arith::MulUIExtendedOp::create(builder, low_.value().getLoc(), low_.value(), other.low_.value());
  return {Scalar(builder, product.getLow()),
          Scalar(builder, product.getHigh()) + low_ * other.high_ + high_ * other.low_};
}

Wide Wide::negateIf(Scalar condition) const { return select(condition, extend(low_.like(0)) - *this, *this); }
Wide Wide::abs() const { return negateIf(isNegative()); }

std::pair<Wide, Wide> Wide::divide(Wide divisor, bool isSigned) const {
  if (isSigned) {
    auto [quotient, rest] = abs().divide(divisor.abs(), false);
    return {quotient.negateIf(isNegative() ^ divisor.isNegative()), rest.negateIf(isNegative())};
  }
  // Long division. The dividend's bits leave a word at the top while the quotient's enter at the bottom.
  Wide rest = extend(low_.like(0));
  Scalar words[] = {high_, low_};
  for (Scalar &word : words)
    for (int bit = 0; bit < 32; ++bit) {
      rest = {(rest.low_ << 1) | (word >> 31), (rest.high_ << 1) | (rest.low_ >> 31)};
      Scalar isShort = rest.isBelow(divisor, false);
      rest = select(isShort, rest, rest - divisor);
      word = (word << 1) | isShort.select(word.like(0), 1);
    }
  return {{words[1], words[0]}, rest};
}

// The bits that cross between words move in two steps, since no single shift may be by 32.
Wide Wide::shiftLeft(Scalar amount) const {
  Scalar within = amount & 31, low = low_ << within;
  Scalar high = (high_ << within) | (low_ >> 1 >> (within ^ 31));
  return select((amount & 32) == 0, {low, high}, {low.like(0), low});
}

Wide Wide::shiftRight(Scalar amount, bool isSigned) const {
  Scalar within = amount & 31, high = high_.asUnsigned(!isSigned) >> within;
  Scalar low = (low_ >> within) | (high_ << 1 << (within ^ 31));
  return select((amount & 32) == 0, {low, high}, extend(high));
}

Scalar Wide::equals(Wide other) const { return (low_ == other.low_) & (high_ == other.high_); }

Scalar Wide::isBelow(Wide other, bool isSigned) const {
  return (high_.asUnsigned(!isSigned) < other.high_) | ((high_ == other.high_) & (low_ < other.low_));
}

Scalar Wide::leadingZeros() const {
  return (high_ == 0).select(low_.apply("math.ctlz") + 32, high_.apply("math.ctlz"));
}

Scalar Wide::toFloat(bool isSigned) const {
  if (isSigned) {
    Scalar magnitude = abs().toFloat(false);
    return isNegative().select(-magnitude, magnitude);
  }
  // The top word, with a last bit that tells whether any below was set, rounds just as the whole number does.
  Type real = low_.builder().getF32Type();
  Scalar shift = high_.apply("math.ctlz");
  Wide top = shiftLeft(shift);
  Scalar scale = ((shift.like(127 + 32) - shift) << 23).bitcast(real);
  return (top.high_ | (top.low_ != 0).to(low_.type())).to(real) * scale;
}

Scalar Wide::saturate() const {
  Scalar fits = high_ == (low_.asUnsigned(false) >> 31);
  return fits.select(low_, (high_.asUnsigned(false) >> 31) ^ INT32_MAX);
}

} // namespace tilewright::tt
