// An f64 becomes the i64 of its bits. The ops that only move, compare or convert it are written in integer arithmetic.

#include "passes/front/Emitter.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {

#define GEN_PASS_DEF_LEGALIZEDOUBLESPASS
#include "tilewright/passes/Front.h.inc"

namespace {

constexpr int kFraction = 52, kBias = 1023;
/// Of an f32, the fraction is shorter and the bias smaller by this much.
constexpr int kExtraFraction = 29, kExtraBias = 896;
constexpr double kSign = -0x1p63, kUnit = 0x1p52, kInfinity = 0x7FF * kUnit, kSingleInfinity = 0x7F800000;

bool holdsDoubles(Type type) { return getElementTypeOrSelf(type).isF64(); }

Scalar isNegative(Scalar bits) { return bits.asUnsigned(false) < 0; }
Scalar magnitudeOf(Scalar bits) { return bits & ~bits.like(kSign); }
Scalar isNan(Scalar bits) { return magnitudeOf(bits) > kInfinity; }
Scalar significandOf(Scalar bits) { return (bits & (kUnit - 1)) | kUnit; }

/// Shifts by 1 to 63 bits, and rounds to nearest even; or to odd, after which a second rounding is still right.
Scalar shiftRounding(Scalar x, Scalar amount, bool toOdd = false) {
  Scalar kept = x >> amount, rest = x - (kept << amount), half = x.like(1) << (amount - 1);
  return toOdd ? (rest != 0).select(kept | 1, kept) : (rest + (kept & 1) > half).select(kept + 1, kept);
}

Scalar widen(Scalar real) {
  OpBuilder &builder = real.builder();
  Scalar word = real.to(builder.getF32Type()).bitcast(builder.getI32Type()).asUnsigned(), size = word & INT32_MAX;
  Type wide = builder.getIntegerType(64, /*isSigned=*/false);
  // A subnormal number is shifted until it has a leading one.
  Scalar shift = size.apply("math.ctlz").max(8) - 8;
  Scalar bias = (size >= kSingleInfinity).select(size.like(0x700), size.like(kExtraBias) - shift);
  Scalar bits = ((size << shift).to(wide) << kExtraFraction) + (bias.to(wide) << kFraction);
  return (size == 0).select(bits.like(0), bits) | ((word >> 31).to(wide) << 63);
}

Scalar narrow(Scalar bits, Type type) {
  OpBuilder &builder = bits.builder();
  Scalar size = magnitudeOf(bits), exponent = size >> kFraction, isNormal = exponent > kExtraBias;
  Scalar amount = (bits.like(kExtraFraction + kExtraBias + 1) - exponent).min(63);
  Scalar rounded = shiftRounding(isNormal.select(size - kExtraBias * kUnit, significandOf(bits)),
                                 isNormal.select(bits.like(kExtraFraction), amount), /*toOdd=*/!type.isF32());
  Scalar word = isNan(bits).select(bits.like(0x7FC00000), rounded.min(kSingleInfinity)) | (bits >> 63 << 31);
  return word.to(builder.getI32Type()).bitcast(builder.getF32Type()).to(type);
}

Scalar fromInteger(Scalar number, bool isSigned) {
  Type wide = number.builder().getI64Type();
  if (number.type() != wide)
    number = number.apply(isSigned ? "arith.extsi" : "arith.extui", {}, wide);
  Scalar size = number.asUnsigned(!isSigned).abs().asUnsigned(), zeros = size.apply("math.ctlz").min(63);
  Scalar bits =
      ((size.like(kBias + 62) - zeros) << kFraction) + shiftRounding(size << zeros, size.like(63 - kFraction));
  bits = (size == 0).select(size, bits);
  return isSigned ? bits | (number & kSign) : bits;
}

Scalar toInteger(Scalar bits, Type type) {
  Scalar exponent = magnitudeOf(bits) >> kFraction, whole = bits.like(kBias + kFraction), size = significandOf(bits);
  size = (exponent > whole).select(size << (exponent - whole).min(63), size >> (whole - exponent).min(63));
  Scalar number = isNegative(bits).select(-size, size);
  return type == number.type() ? number : number.apply("arith.trunci", {}, type);
}

/// Orders all numbers, with -0 below 0 if it `partsZeros`.
Scalar keyOf(Scalar bits, bool partsZeros) {
  Scalar size = magnitudeOf(bits);
  return isNegative(bits).select(partsZeros ? ~size : -size, size).asUnsigned(false);
}

Scalar compare(arith::CmpFPredicate predicate, Scalar a, Scalar b) {
  auto holdsFor = [&](double left) {
    return a.constant(a.builder().getBoolAttr(arith::applyCmpPredicate(predicate, APFloat(left), APFloat(0.0))));
  };
  Scalar left = keyOf(a, false), right = keyOf(b, false);
  Scalar ordered = (left < right).select(holdsFor(-1), (left == right).select(holdsFor(0), holdsFor(1)));
  return (isNan(a) | isNan(b)).select(holdsFor(NAN), ordered);
}

Scalar extreme(Operation *op, Scalar a, Scalar b) {
  Scalar isLess = keyOf(a, true) < keyOf(b, true);
  Scalar chosen = isa<arith::MaximumFOp>(op) ? isLess.select(b, a) : isLess.select(a, b);
  return isNan(a).select(a, isNan(b).select(b, chosen));
}

TypedAttr bitsAttribute(Attribute number) {
  auto real = dyn_cast<FloatAttr>(number);
  return real && real.getType().isF64() ? Builder(real.getContext()).getI64IntegerAttr(bitsOf(real))
                                        : cast<TypedAttr>(number);
}

/// What takes the place of a scalar op whose operands are bits already. Nothing if it is arithmetic.
std::optional<Scalar> replacementOf(OpBuilder &builder, Operation *op) {
  auto x = llvm::map_to_vector(op->getOperands(), [&](Value value) { return Scalar(builder, value, true); });
  Type type = op->getResult(0).getType();
  return llvm::TypeSwitch<Operation *, std::optional<Scalar>>(op)
      .Case([&](arith::ConstantOp constant) {
        return Scalar(builder, arith::ConstantOp::create(builder, op->getLoc(), bitsAttribute(constant.getValue())));
      })
      .Case([&](arith::BitcastOp) { return x[0]; })
      .Case([&](arith::SelectOp) { return x[0].select(x[1], x[2]); })
      .Case([&](arith::ExtFOp) { return widen(x[0]); })
      .Case([&](arith::TruncFOp) { return narrow(x[0], type); })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) { return fromInteger(x[0], isa<arith::SIToFPOp>(op)); })
      .Case<arith::FPToSIOp, arith::FPToUIOp>([&](auto) { return toInteger(x[0], type); })
      .Case([&](arith::CmpFOp comparison) { return compare(comparison.getPredicate(), x[0], x[1]); })
      .Case<arith::MaximumFOp, arith::MinimumFOp>([&](auto) { return extreme(op, x[0], x[1]); })
      .Case([&](arith::NegFOp) { return x[0] ^ kSign; })
      .Case([&](math::AbsFOp) { return magnitudeOf(x[0]); })
      .Case([&](math::IsNaNOp) { return isNan(x[0]); })
      .Case([&](math::IsInfOp) { return magnitudeOf(x[0]) == kInfinity; })
      .Default(std::nullopt);
}

void turnIntoBits(Value value) {
  Type bits = IntegerType::get(value.getContext(), 64);
  if (auto tensor = dyn_cast<RankedTensorType>(value.getType()); holdsDoubles(value.getType()))
    value.setType(tensor ? tensor.clone(bits) : bits);
}

LogicalResult legalize(Operation *op) {
  OpBuilder builder(op);
  if (isa<GenericOp>(op->getParentOp())) {
    std::optional<Scalar> replacement = replacementOf(builder, op);
    if (!replacement)
      return emitError(op->getLoc(), "the device has no arithmetic on 64-bit floats, which it can only move, compare "
                                     "and cast; convert the model to f32");
    op->getResult(0).replaceAllUsesWith(replacement->value());
    op->erase();
    return success();
  }
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    RankedTensorType type = typeOf(constant).clone(builder.getI64Type());
    TypedAttr splat = splatOf(constant);
    std::optional<ConstantData> data = splat ? std::nullopt : ConstantData::of(constant);
    if (!splat && !data)
      return emitError(op->getLoc(), "this constant's elements cannot be read");
    constant.setValueAttr(splat ? DenseElementsAttr::get(type, Attribute(bitsAttribute(splat)))
                                : ConstantData::attribute(type, data->bytes()));
  } else if (auto view = dyn_cast<ViewOp>(op); view && view.getFill()) {
    view.setFillAttr(bitsAttribute(*view.getFill()));
  } else if (auto generic = dyn_cast<GenericOp>(op); generic && generic.isReduction()) {
    generic.setIdentitiesAttr(builder.getArrayAttr(llvm::map_to_vector(
        generic.getIdentitiesAttr(), [](Attribute identity) -> Attribute { return bitsAttribute(identity); })));
  }
  llvm::for_each(op->getResults(), turnIntoBits);
  return success();
}

LogicalResult legalizeFunction(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool readsDoubles = llvm::any_of(op->getOperandTypes(), holdsDoubles) && !op->hasTrait<OpTrait::IsTerminator>();
    if (readsDoubles || llvm::any_of(op->getResultTypes(), holdsDoubles) || isa<GenericOp>(op))
      ops.push_back(op);
  });
  for (auto [number, type] : llvm::enumerate(function.getArgumentTypes()))
    if (holdsDoubles(type) && !function.getArgAttr(number, kTypeAttribute))
      function.setArgAttr(number, kTypeAttribute, TypeAttr::get(type));
  for (auto [number, type] : llvm::enumerate(function.getResultTypes()))
    if (holdsDoubles(type) && !function.getResultAttr(number, kTypeAttribute))
      function.setResultAttr(number, kTypeAttribute, TypeAttr::get(type));
  function.walk([](Block *block) { llvm::for_each(block->getArguments(), turnIntoBits); });
  if (!llvm::all_of(ops, [](Operation *op) { return succeeded(legalize(op)); }))
    return failure();
  function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                     function.front().getTerminator()->getOperandTypes()));
  return success();
}

struct LegalizeDoublesPass : impl::LegalizeDoublesPassBase<LegalizeDoublesPass> {
  void runOnOperation() override {
    if (getOperation().getBody().hasOneBlock() && failed(legalizeFunction(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
