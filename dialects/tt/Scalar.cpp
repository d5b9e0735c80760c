#include "tilewright/tt/Scalar.h"

#include "tilewright/tt/Composites.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {

TypedAttr numberAttribute(Type type, double number) {
  if (isa<FloatType>(type))
    return FloatAttr::get(type, number);
  APInt bits(64, static_cast<int64_t>(number), /*isSigned=*/true);
  return IntegerAttr::get(type, bits.sextOrTrunc(type.getIntOrFloatBitWidth()));
}

std::optional<double> Scalar::known() const {
  if (FloatAttr number; matchPattern(value_, m_Constant(&number)))
    return number.getValueAsDouble();
  if (IntegerAttr number; matchPattern(value_, m_Constant(&number)))
    return number.getValue().roundToDouble(!isUnsigned_);
  return std::nullopt;
}

Scalar Scalar::constant(TypedAttr attribute) const {
  return {*builder_, arith::ConstantOp::create(*builder_, value_.getLoc(), attribute), isUnsigned_};
}

Scalar Scalar::like(double number) const { return constant(numberAttribute(type(), number)); }

Scalar Scalar::resolve(Operand operand) const {
  return operand.scalar_.value_ ? operand.scalar_ : like(operand.number_);
}

Scalar Scalar::apply(StringRef name, Scalars others, Type result) const {
  OperationState state(value_.getLoc(), name);
  state.addOperands(value_);
  for (Scalar other : others)
    state.addOperands(other.value_);
  state.addTypes(result ? result : type());
  return {*builder_, builder_->create(state)->getResult(0), isUnsigned_};
}

Scalar Scalar::to(Type target) const {
  Type plain = signless(target);
  bool toUnsigned = target.isUnsignedInteger();
  unsigned from = type().getIntOrFloatBitWidth(), into = plain.getIntOrFloatBitWidth();
  auto by = [&](StringRef name) { return apply(name, {}, plain).asUnsigned(toUnsigned); };
  if (plain == type())
    return asUnsigned(toUnsigned);
  if (into == 1)
    return *this != 0;
  if (from == 1)
    return select(constant(numberAttribute(plain, 1)), 0).asUnsigned(toUnsigned);
  if (!isa<FloatType>(plain)) {
    if (isFloat())
      return by(toUnsigned ? "arith.fptoui" : "arith.fptosi");
    return by(into < from ? "arith.trunci" : isUnsigned_ ? "arith.extui" : "arith.extsi");
  }
  if (!isFloat())
    return by(isUnsigned_ ? "arith.uitofp" : "arith.sitofp");
  if (std::optional<double> number = known())
    return constant(numberAttribute(plain, *number));
  if (from == into)
    return to(builder_->getF32Type()).to(plain);
  return by(into < from ? "arith.truncf" : "arith.extf");
}

Scalar Scalar::binary(Operand other, StringRef onFloats, StringRef onSigned, StringRef onUnsigned) const {
  StringRef name = isFloat() ? onFloats : isUnsigned_ && !onUnsigned.empty() ? onUnsigned : onSigned;
  return apply(("arith." + name).str(), resolve(other));
}

Scalar Scalar::compare(Operand other, StringRef relation) const {
  Value right = resolve(other).value_;
  if (isFloat()) {
    auto predicate = arith::symbolizeCmpFPredicate(((relation == "ne" ? "u" : "o") + relation).str());
    return {*builder_, arith::CmpFOp::create(*builder_, value_.getLoc(), *predicate, value_, right)};
  }
  StringRef prefix = relation == "eq" || relation == "ne" ? "" : isUnsigned_ ? "u" : "s";
  auto predicate = arith::symbolizeCmpIPredicate((prefix + relation).str());
  return {*builder_, arith::CmpIOp::create(*builder_, value_.getLoc(), *predicate, value_, right)};
}

Scalar Scalar::operator/(Operand other) const {
  Scalar divisor = resolve(other);
  if (std::optional<double> number = divisor.known(); number && type().isF32())
    if (APFloat inverse(0.0F); APFloat(static_cast<float>(*number)).getExactInverse(&inverse))
      return *this * inverse.convertToFloat();
  return binary(divisor, "divf", "divsi", "divui");
}

Scalar Scalar::operator-() const { return isFloat() ? apply("arith.negf") : like(0) - *this; }
Scalar Scalar::operator~() const { return *this ^ -1; }
Scalar Scalar::operator+(Operand other) const { return binary(other, "addf", "addi"); }
Scalar Scalar::operator-(Operand other) const { return binary(other, "subf", "subi"); }
Scalar Scalar::operator*(Operand other) const { return binary(other, "mulf", "muli"); }
Scalar Scalar::operator%(Operand other) const { return binary(other, "remf", "remsi", "remui"); }
Scalar Scalar::operator&(Operand other) const { return binary(other, {}, "andi"); }
Scalar Scalar::operator|(Operand other) const { return binary(other, {}, "ori"); }
Scalar Scalar::operator^(Operand other) const { return binary(other, {}, "xori"); }
Scalar Scalar::operator<<(Operand other) const { return binary(other, {}, "shli"); }
Scalar Scalar::operator>>(Operand other) const { return binary(other, {}, "shrsi", "shrui"); }
Scalar Scalar::operator==(Operand other) const { return compare(other, "eq"); }
Scalar Scalar::operator!=(Operand other) const { return compare(other, "ne"); }
Scalar Scalar::operator<(Operand other) const { return compare(other, "lt"); }
Scalar Scalar::operator<=(Operand other) const { return compare(other, "le"); }
Scalar Scalar::operator>(Operand other) const { return compare(other, "gt"); }
Scalar Scalar::operator>=(Operand other) const { return compare(other, "ge"); }

Scalar Scalar::max(Operand other) const {
  return type().isInteger(1) ? *this | other : binary(other, "maximumf", "maxsi", "maxui");
}

Scalar Scalar::min(Operand other) const {
  return type().isInteger(1) ? *this & other : binary(other, "minimumf", "minsi", "minui");
}

Scalar Scalar::abs() const { return isFloat() ? apply("math.absf") : isUnsigned_ ? *this : apply("math.absi"); }
Scalar Scalar::isNan() const { return apply("math.isnan", {}, builder_->getI1Type()); }
Scalar Scalar::reciprocal() const { return like(1) / *this; }

Scalar Scalar::select(Scalar ifTrue, Operand ifFalse) const {
  return apply("arith.select", {ifTrue, ifTrue.resolve(ifFalse)}, ifTrue.type()).asUnsigned(ifTrue.isUnsigned_);
}

} // namespace tilewright::tt
