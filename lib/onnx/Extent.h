#pragma once

#include "tilewright/binary/ExtentFormula.h"

#include "mlir/IR/Value.h"

#include <memory>

namespace tilewright::importer {

/// A whole number that may be known only at run time, with its range. It is a polynomial in a normal form, so that
/// extents which a model works out in different ways, such as `b * s * 12 / b` and `12 * s`, compare equal.
class Extent {
public:
  /// Both ends are included. An end of this size stands for none.
  static constexpr int64_t kUnbounded = int64_t{1} << 62;
  struct Range {
    int64_t lowest = -kUnbounded, highest = kUnbounded;
  };

  /// What a polynomial cannot say.
  struct Atom;
  struct Term {
    int64_t coefficient;
    llvm::SmallVector<std::shared_ptr<const Atom>, 2> atoms;
  };

  Extent(int64_t number = 0) : constant_(number) {}
  explicit Extent(std::shared_ptr<const Atom> atom) : terms_{{1, {std::move(atom)}}} {}
  /// One of the dimensions that the inputs' shapes tell.
  static Extent dimension(int64_t number, llvm::StringRef name, Range range);
  /// An element of a tensor. `serial` tells it from all others.
  static Extent element(mlir::Value tensor, int64_t position, int64_t serial, llvm::StringRef name, Range range);

  std::optional<int64_t> known() const { return terms_.empty() ? std::optional(constant_) : std::nullopt; }
  int64_t lowest() const;
  int64_t highest() const;
  /// Whether it and each of its terms fit an i32.
  bool fitsWord() const;
  bool comesFromData() const;
  int64_t constant() const { return constant_; }
  llvm::ArrayRef<Term> terms() const { return terms_; }

  /// Equal for equal normal forms.
  uint64_t hash() const;
  /// For messages.
  std::string text() const;
  /// Of one that does not come from data.
  ExtentFormula formula() const;

  friend bool operator==(const Extent &a, const Extent &b) { return a.equals(b); }
  friend Extent operator+(const Extent &a, const Extent &b) { return a.plus(b); }
  friend Extent operator*(const Extent &a, const Extent &b) { return a.times(b); }
  friend Extent operator-(const Extent &a, const Extent &b) { return a + b * -1; }
  /// Rounds down. A divisor below 1 counts as 1.
  Extent floorDiv(const Extent &divisor) const;
  Extent ceilDiv(const Extent &divisor) const { return (*this + divisor - 1).floorDiv(divisor); }
  /// The quotient, if it is a polynomial.
  std::optional<Extent> over(const Extent &divisor) const;
  Extent atMost(const Extent &limit) const;
  Extent atLeast(const Extent &limit) const;
  Extent clamp(const Extent &lowest, const Extent &highest) const { return atLeast(lowest).atMost(highest); }
  /// The same number as one term, whose products with others are not multiplied out.
  Extent sealed() const;
  /// 1 or 0.
  Extent isNegative() const { return (0 - *this).clamp(0, 1); }
  Extent isZero() const { return 1 - isNegative() - (0 - *this).isNegative(); }

private:
  bool equals(const Extent &other) const;
  Extent plus(const Extent &other) const;
  Extent times(const Extent &other) const;
  void add(const Term &term);
  /// Looks into minima and maxima up to `depth` deep.
  int64_t highest(int depth) const;
  /// A number, if the range allows only one.
  Extent settled() const;
  static Extent combine(ExtentFormula::Operation operation, const Extent &first, const Extent &second, Range range);

  int64_t constant_ = 0;
  /// The leading one first.
  llvm::SmallVector<Term, 0> terms_;
};

struct Extent::Atom {
  /// A dimension or an element is a variable, and the others have two operands.
  ExtentFormula::Operation operation;
  Extent first, second;
  /// Of an element.
  mlir::Value tensor;
  /// Of the dimension, or of the element in its tensor.
  int64_t number = 0;
  Range range;
  bool comesFromData = false;
  uint64_t hash = 0;
  std::string text;
};

/// A shape whose extents may vary.
struct LiveShape : llvm::SmallVector<Extent, 4> {
  using Base = llvm::SmallVector<Extent, 4>;

  LiveShape() = default;
  LiveShape(std::initializer_list<Extent> extents) : Base(extents) {}
  LiveShape(const Extent &extent) : Base{extent} {}
  LiveShape(int64_t extent) : Base{Extent(extent)} {}
  template <std::ranges::range Extents>
  LiveShape(const Extents &extents) : Base(std::begin(extents), std::end(extents)) {}

  /// The extents, if all are numbers.
  std::optional<llvm::SmallVector<int64_t, 6>> known() const;
  /// Of the extents from `first` to just before `end`.
  Extent product(size_t first = 0, size_t end = SIZE_MAX) const;
  /// "[2, n + 1]".
  std::string text() const;
};

} // namespace tilewright::importer
