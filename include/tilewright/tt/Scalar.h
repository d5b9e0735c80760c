#pragma once

#include "mlir/IR/Builders.h"

#include <optional>

namespace tilewright::tt {

/// A value inside a generic. Its operators build the `arith` op that suits its type, so formulas read as formulas.
class Scalar {
public:
  /// Another scalar, or a number that takes this one's type.
  class Operand;

  Scalar() = default;
  Scalar(mlir::OpBuilder &builder, mlir::Value value, bool isUnsigned = false)
      : builder_(&builder), value_(value), isUnsigned_(isUnsigned) {}

  mlir::Value value() const { return value_; }
  mlir::Type type() const { return value_.getType(); }
  mlir::OpBuilder &builder() const { return *builder_; }
  bool isFloat() const { return mlir::isa<mlir::FloatType>(type()); }
  bool isUnsigned() const { return isUnsigned_; }
  Scalar asUnsigned(bool isUnsigned = true) const { return {*builder_, value_, isUnsigned}; }
  /// Its value, if it is a constant.
  std::optional<double> known() const;

  Scalar constant(mlir::TypedAttr attribute) const;
  /// A constant of this one's type.
  Scalar like(double number) const;
  /// The op of this name on this scalar and `others`. The result has this one's type unless `result` is given.
  Scalar apply(llvm::StringRef name, llvm::ArrayRef<Scalar> others = {}, mlir::Type result = {}) const;
  /// Converted as by `tt.cast`; `target` may be unsigned.
  Scalar to(mlir::Type target) const;
  /// The same bits as a signless type of the same width.
  Scalar bitcast(mlir::Type target) const { return target == type() ? *this : apply("arith.bitcast", {}, target); }

  Scalar operator-() const;
  Scalar operator~() const;
  Scalar operator+(Operand other) const;
  Scalar operator-(Operand other) const;
  Scalar operator*(Operand other) const;
  Scalar operator/(Operand other) const;
  Scalar operator%(Operand other) const;
  Scalar operator&(Operand other) const;
  Scalar operator|(Operand other) const;
  Scalar operator^(Operand other) const;
  Scalar operator<<(Operand other) const;
  Scalar operator>>(Operand other) const;
  Scalar operator==(Operand other) const;
  Scalar operator!=(Operand other) const;
  Scalar operator<(Operand other) const;
  Scalar operator<=(Operand other) const;
  Scalar operator>(Operand other) const;
  Scalar operator>=(Operand other) const;
  /// These two propagate NaN.
  Scalar max(Operand other) const;
  Scalar min(Operand other) const;
  Scalar abs() const;
  Scalar isNan() const;
  Scalar reciprocal() const;
  /// For a boolean: `ifTrue` or `ifFalse`.
  Scalar select(Scalar ifTrue, Operand ifFalse) const;

private:
  Scalar resolve(Operand operand) const;
  Scalar binary(Operand other, llvm::StringRef onFloats, llvm::StringRef onSigned,
                llvm::StringRef onUnsigned = {}) const;
  Scalar compare(Operand other, llvm::StringRef relation) const;

  mlir::OpBuilder *builder_ = nullptr;
  mlir::Value value_;
  bool isUnsigned_ = false;
};

class Scalar::Operand {
public:
  Operand(Scalar scalar) : scalar_(scalar) {}
  Operand(double number) : number_(number) {}

private:
  friend Scalar;
  Scalar scalar_;
  double number_ = 0;
};

using Scalars = llvm::ArrayRef<Scalar>;

/// A float or integer attribute of `type`; integers wrap.
mlir::TypedAttr numberAttribute(mlir::Type type, double number);

/// One function of `tt.elementwise`.
struct ElementwiseFunction {
  enum Kinds : uint8_t { Floats = 1, Integers = 2, Booleans = 4, Numbers = 3, Bits = 6, Anything = 7 };
  /// Operands share one element type, which the result has too unless it is a `Test`. A `Choice` starts with a boolean.
  enum Form : uint8_t { Plain, Test, Choice };

  llvm::StringLiteral name;
  unsigned arity;
  Kinds accepts;
  Scalar (*build)(Scalars);
  Form form = Plain;

  static const ElementwiseFunction *find(llvm::StringRef name);
};

} // namespace tilewright::tt
