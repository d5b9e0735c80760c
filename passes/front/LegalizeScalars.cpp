#include "passes/front/LegalizeScalars.h"

#include "passes/front/Emitter.h"
#include "passes/front/Folder.h"
#include "passes/front/Wide.h"
#include "tilewright/tensor/Tiles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;

namespace tilewright::tt {
namespace {

unsigned widthOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }
bool isNarrow(Type type) { return type.isInteger(8) || type.isInteger(16); }

Type wordType(Type type) {
  Builder builder(type.getContext());
  return isLegalType(type) ? type : isHalf(type) ? Type(builder.getF32Type()) : builder.getI32Type();
}

bool hasFlag(Operation *op, arith::FastMathFlags flag) {
  auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
  arith::FastMathFlagsAttr flags = flagged ? flagged.getFastMathFlagsAttr() : nullptr;
  return flags && bitEnumContainsAll(flags.getValue(), flag);
}

/// Rounds an f32 to the nearest value of `op`'s type, ties to even. That of a coarse op need only overflow.
Scalar roundAsResultOf(Operation *op, Scalar real) {
  Type type = op->getResult(0).getType();
  if (!isHalf(type))
    return real;
  auto overflowing = [&](Scalar rounded, double from) {
    return !type.isF16() || hasFlag(op, arith::FastMathFlags::ninf)
               ? rounded
               : (real.abs() >= from).select(real * INFINITY, rounded);
  };
  if (hasFlag(op, arith::FastMathFlags::afn))
    return overflowing(real, kCoarseHalfOverflow);
  int dropped = type.isF16() ? 13 : 16;
  Scalar bits = real.bitcast(real.builder().getI32Type()).asUnsigned();
  bits = (bits + ((1 << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) & -(1 << dropped);
  Scalar rounded = bits.bitcast(real.type());
  if (type.isF16())
    rounded = (real.abs() < 0x1p-14).select((real * 0x1p24).apply("math.roundeven") * 0x1p-24, rounded);
  return real.isNan().select(real, overflowing(rounded, 65520));
}

/// The f16 exponent's bias falls short of f32's by this much, in the place of an f32's exponent.
constexpr int kRebias = (127 - 15) << 23;

/// The 16 bits of the f16 or bf16 value that `real` holds.
Scalar encodeHalf(Type type, Scalar real) {
  Scalar bits = real.bitcast(real.builder().getI32Type()).asUnsigned();
  if (type.isBF16())
    return bits >> 16;
  Scalar magnitude = bits & INT32_MAX, normal = (magnitude - kRebias) >> 13;
  Scalar encoded = (normal > 0x7FFF).select(normal | 0x7C00, normal) & 0x7FFF;
  encoded = (magnitude < kRebias + (1 << 23)).select((real.abs() * 0x1p24).to(bits.type()), encoded);
  return encoded | ((bits >> 16) & 0x8000);
}

/// The f32 that holds the f16 or bf16 value with these 16 bits.
Scalar decodeHalf(Type type, Scalar bits) {
  Type real = bits.builder().getF32Type();
  if (type.isBF16())
    return (bits << 16).bitcast(real);
  Scalar magnitude = bits.asUnsigned(false) & 0x7FFF;
  Scalar decoded = (magnitude << 13) + (magnitude >= 0x7C00).select(bits.like(2 * kRebias), kRebias);
  decoded = (magnitude < 0x400).select((magnitude.to(real) * 0x1p-24).bitcast(bits.type()), decoded);
  return (decoded | ((bits & 0x8000) << 16)).bitcast(real);
}

/// Whether the op reads its integer operands as signed.
bool readsSigned(Operation *op) {
  using enum arith::CmpIPredicate;
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return llvm::is_contained({slt, sle, sgt, sge}, compare.getPredicate());
  return isa<arith::DivSIOp, arith::RemSIOp, arith::MaxSIOp, arith::MinSIOp, arith::ShRSIOp, arith::ExtSIOp,
             arith::SIToFPOp, math::AbsIOp>(op);
}

/// Whether the low bits of the result depend only on the low bits of this operand.
bool ignoresHighBits(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp,
             arith::TruncIOp>(op) ||
         (isa<arith::ShLIOp>(op) && operand.getOperandNumber() == 0);
}

Words wordsOf(Wide wide, bool isExtension = false) { return {wide.low().value(), wide.high().value(), isExtension}; }

class Legalizer {
public:
  explicit Legalizer(OpBuilder &builder) : builder_(builder) {}

  SmallVector<Words> run(Region &region, ArrayRef<Words> arguments) {
    for (auto [argument, words] : llvm::zip_equal(region.getArguments(), arguments))
      words_[argument] = words;
    for (Operation &op : region.front().without_terminator()) {
      Words words = legalize(&op);
      words_[op.getResult(0)] = words;
    }
    return llvm::map_to_vector(region.front().getTerminator()->getOperands(),
                               [&](Value value) { return words_.lookup(value); });
  }

private:
  Words legalize(Operation *op) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      return legalizeNumber(constant);
    bool isLegal = llvm::all_of(op->getOperandTypes(), isLegalType) && llvm::all_of(op->getResultTypes(), isLegalType);
    if (isa<CastOpInterface>(op) && (!isLegal || isa<arith::ExtSIOp>(op)))
      return convert(op);
    if (op->getOperands().back().getType().isInteger(64))
      return legalizeWide(op);

    // The old op's promises about overflow do not hold of a word whose high bits are arbitrary.
    Operation *copy = builder_.clone(*op);
    if (!isLegal && isa<arith::ArithIntegerOverflowFlagsInterface>(op))
      copy->setAttr("overflowFlags",
                    builder_.getAttr<arith::IntegerOverflowFlagsAttr>(arith::IntegerOverflowFlags::none));
    builder_.setInsertionPoint(copy);
    for (OpOperand &operand : op->getOpOperands())
      copy->setOperand(operand.getOperandNumber(), word(operand).value());
    builder_.setInsertionPointAfter(copy);
    for (auto [old, result] : llvm::zip_equal(op->getResults(), copy->getResults())) {
      result.setType(wordType(old.getType()));
      words_[old] = {result};
    }
    Scalar result(builder_, copy->getResult(0));
    if (isa<math::CountLeadingZerosOp>(op) && !isLegal)
      result = result - (32 - widthOf(op->getResult(0)));
    return {(isa<arith::SelectOp>(op) ? result : roundAsResultOf(op, result)).value()};
  }

  Words legalizeNumber(arith::ConstantOp op) {
    auto words = llvm::map_to_vector(legalizeConstant(op.getValue()), [&](TypedAttr word) -> Value {
      return arith::ConstantOp::create(builder_, op.getLoc(), word);
    });
    if (words.size() == 1)
      return {words[0]};
    return {words[0], words[1], llvm::isInt<32>(bitsOf(op.getValue()))};
  }

  /// The operand's low word, extended as far as its op needs.
  Scalar word(OpOperand &operand) {
    Scalar low(builder_, words_.lookup(operand.get()).low, !readsSigned(operand.getOwner()));
    bool extends = isNarrow(operand.get().getType()) && !ignoresHighBits(operand);
    return extends ? extendLowBits(low, widthOf(operand.get())) : low;
  }

  Wide wide(Value value) {
    Words words = words_.lookup(value);
    return {Scalar(builder_, words.low), Scalar(builder_, words.high)};
  }

  Words convert(Operation *op) {
    Value source = op->getOperand(0);
    Type target = op->getResult(0).getType(), integer = builder_.getI32Type();
    Scalar value = word(op->getOpOperand(0));
    if (isa<arith::BitcastOp>(op)) {
      value = value.isFloat() ? encodeHalf(source.getType(), value) : value;
      return {(isHalf(target) ? decodeHalf(target, value) : value).value()};
    }
    bool isSigned = readsSigned(op);
    if (widthOf(source) == 1)
      value = value.select(value.constant(numberAttribute(integer, isSigned ? -1 : 1)), 0).asUnsigned(!isSigned);
    if (isa<FloatType>(target)) {
      bool needsBothWords = widthOf(source) == 64 && !(isSigned && words_.lookup(source).isExtension);
      return {
          roundAsResultOf(op, needsBothWords ? wide(source).toFloat(isSigned) : value.to(wordType(target))).value()};
    }
    if (target.isInteger(64))
      return value.isFloat() ? wordsOf(Wide::truncate(value))
                             : wordsOf(Wide::extend(value), isSigned || widthOf(source) < 32);
    if (value.isFloat())
      value = value.apply(op->getName().getStringRef(), {}, integer);
    return {(target.isInteger(1) ? value.apply("arith.trunci", {}, target) : value).value()};
  }

  Scalar compare(arith::CmpIOp op, Wide a, Wide b) {
    using enum arith::CmpIPredicate;
    arith::CmpIPredicate predicate = op.getPredicate();
    if (llvm::is_contained({sgt, ugt, sle, ule}, predicate))
      std::swap(a, b);
    Scalar holds = predicate == eq || predicate == ne ? a.equals(b) : a.isBelow(b, readsSigned(op));
    return llvm::is_contained({ne, sle, ule, sge, uge}, predicate) ? ~holds : holds;
  }

  Words legalizeWide(Operation *op) {
    ValueRange operands = op->getOperands().take_back(2);
    Wide a = wide(operands.front()), b = wide(operands.back());
    bool isSigned = readsSigned(op);
    bool bothExtend = llvm::all_of(operands, [&](Value value) { return words_.lookup(value).isExtension; });
    if (auto comparison = dyn_cast<arith::CmpIOp>(op)) {
      if (!bothExtend)
        return {compare(comparison, a, b).value()};
      return {
          arith::CmpIOp::create(builder_, op->getLoc(), comparison.getPredicate(), a.low().value(), b.low().value())};
    }
    if (isa<arith::SelectOp>(op))
      return wordsOf(Wide::select(word(op->getOpOperand(0)), a, b), bothExtend);
    if (isa<arith::MinSIOp, arith::MinUIOp>(op))
      return wordsOf(Wide::select(a.isBelow(b, isSigned), a, b), bothExtend);
    if (isa<arith::MaxSIOp, arith::MaxUIOp>(op))
      return wordsOf(Wide::select(a.isBelow(b, isSigned), b, a), bothExtend);
    if (StringRef name = op->getName().getStringRef(); isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
      return wordsOf({a.low().apply(name, b.low()), a.high().apply(name, b.high())}, bothExtend);
    if (isa<arith::AddIOp>(op))
      return wordsOf(a + b);
    if (isa<arith::SubIOp>(op))
      return wordsOf(a - b);
    if (isa<arith::MulIOp>(op))
      return wordsOf(a * b);
    if (isa<arith::DivSIOp, arith::DivUIOp>(op))
      return wordsOf(a.divide(b, isSigned).first);
    if (isa<arith::RemSIOp, arith::RemUIOp>(op))
      return wordsOf(a.divide(b, isSigned).second);
    if (isa<arith::ShLIOp>(op))
      return wordsOf(a.shiftLeft(b.low()));
    if (isa<arith::ShRSIOp, arith::ShRUIOp>(op))
      return wordsOf(a.shiftRight(b.low(), isSigned));
    if (isa<math::AbsIOp>(op))
      return wordsOf(a.abs());
    assert(isa<math::CountLeadingZerosOp>(op) && "isLegalizableOp admits no other op on 64 bits");
    return wordsOf(Wide::extend(a.leadingZeros()), true);
  }

  OpBuilder &builder_;
  DenseMap<Value, Words> words_;
};

} // namespace

bool isLegalType(Type type) { return type.isF32() || type.isSignlessInteger(32) || type.isSignlessInteger(1); }

bool isLegalizableType(Type type) {
  return isLegalType(type) || isHalf(type) || (type.isSignlessInteger() && (isNarrow(type) || type.isInteger(64)));
}

bool isLegalizableOp(Operation *op) {
  if (!isSupportedScalarOp(op))
    return false;
  unsigned width = widthOf(op->getResult(0));
  return isa<arith::BitcastOp>(op) ? width == 16 || width == 32 : !isa<arith::MulUIExtendedOp>(op) || width == 32;
}

SmallVector<TypedAttr, 2> legalizeConstant(TypedAttr scalar) {
  Type type = scalar.getType();
  if (isLegalType(type))
    return {scalar};
  if (auto real = dyn_cast<FloatAttr>(scalar))
    return {FloatAttr::get(wordType(type), real.getValueAsDouble())};
  APInt bits = cast<IntegerAttr>(scalar).getValue().sext(64);
  SmallVector<TypedAttr, 2> words{IntegerAttr::get(wordType(type), bits.trunc(32))};
  if (type.isInteger(64))
    words.push_back(IntegerAttr::get(wordType(type), bits.extractBits(32, 32)));
  return words;
}

Scalar extendLowBits(Scalar word, unsigned width) {
  return word.isUnsigned() ? word & ((1 << width) - 1) : word << (32 - width) >> (32 - width);
}

SmallVector<Words> legalizeScalars(OpBuilder &builder, Region &region, ArrayRef<Words> arguments) {
  return Legalizer(builder).run(region, arguments);
}

} // namespace tilewright::tt
