#include "lib/linalg/Translations.h"

#include "mlir/Dialect/Tosa/IR/TosaOps.h"

#include <cmath>

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright::importer {
namespace {

/// Builds composites in place of one op. Its shapes may have `?`, so each result's type is taken from another's.
class Replacer {
public:
  explicit Replacer(Operation *op) : builder_(op), location_(op->getLoc()) {}

  Value replace(tosa::ArgMaxOp op) {
    Value values = op.getInput();
    RankedTensorType result = typeOf(op);
    auto argmaxOf = [&](Value x) -> Value {
      return ArgmaxOp::create(builder_, location_, result.clone(builder_.getI64Type()), x, op.getAxis(), false);
    };
    if (!isa<FloatType>(elementTypeOf(values)))
      return CastOp::create(builder_, location_, result, argmaxOf(values));
    Value found = argmaxOf(withoutNan(values, -INFINITY));
    if (op.getNanMode() == tosa::NanPropagationMode::PROPAGATE) {
      Value nans = nansOf(values);
      Value any = ReduceOp::create(builder_, location_, result.clone(builder_.getI1Type()), "max", nans,
                                   ArrayRef<int64_t>(op.getAxis()), /*keep=*/false);
      found = select(any, argmaxOf(CastOp::create(builder_, location_, values.getType(), nans)), found);
    }
    return CastOp::create(builder_, location_, result, found);
  }

  /// A reduction that ignores NaN gives one only for a line of nothing else.
  Value replaceIgnoringNan(Operation *op, StringRef kind, int64_t axis) {
    Value values = op->getOperand(0);
    auto reduce = [&](StringRef by, Value x) -> Value {
      return ReduceOp::create(builder_, location_, typeOf(op->getResult(0)).clone(elementTypeOf(x)), by, x,
                              ArrayRef(axis), /*keep=*/true);
    };
    Value best = reduce(kind, withoutNan(values, kind == "max" ? -INFINITY : INFINITY));
    return select(reduce("min", nansOf(values)), number(values, NAN), best);
  }

  Value replace(tosa::ScatterOp op) {
    Value indices = op.getIndices(), updates = op.getInput();
    Shape shape = extendedBy(shapeOf(indices), 1);
    indices = ReshapeOp::create(builder_, location_, typeOf(indices).clone(shape), indices);
    shape.back() = shapeOf(updates).back();
    indices = BroadcastOp::create(builder_, location_, typeOf(indices).clone(shape), indices);
    return ScatterOp::create(builder_, location_, op.getType(), "replace", op.getValuesIn(), indices, updates, 1);
  }

private:
  Value number(Value like, double value) {
    return Emitter(builder_, location_).splat({}, numberAttribute(elementTypeOf(like), value));
  }
  Value select(Value condition, Value ifTrue, Value ifFalse) {
    return ElementwiseOp::create(builder_, location_, ifFalse.getType(), "select",
                                 ValueRange{condition, ifTrue, ifFalse});
  }
  Value nansOf(Value x) {
    return ElementwiseOp::create(builder_, location_, typeOf(x).clone(builder_.getI1Type()), "isnan", x);
  }
  Value withoutNan(Value x, double fill) { return select(nansOf(x), number(x, fill), x); }

  OpBuilder builder_;
  Location location_;
};

bool isPlain(Type type) {
  return isa<RankedTensorType>(type) && cast<RankedTensorType>(type).getElementType().isSignlessIntOrFloat();
}

/// Null if `op` is to stay.
Value replacementOf(Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), isPlain) || !llvm::all_of(op->getResultTypes(), isPlain))
    return nullptr;
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case<tosa::ArgMaxOp, tosa::ScatterOp>([](auto known) { return Replacer(known).replace(known); })
      .Case<tosa::ReduceMaxOp, tosa::ReduceMinOp>([&](auto reduce) -> Value {
        if (reduce.getNanMode() != tosa::NanPropagationMode::IGNORE || !isa<FloatType>(elementTypeOf(reduce)))
          return nullptr;
        return Replacer(op).replaceIgnoringNan(op, isa<tosa::ReduceMaxOp>(op) ? "max" : "min", reduce.getAxis());
      })
      .Default(Value());
}

} // namespace

void replaceByComposites(ModuleOp module) {
  module.walk([](Operation *op) {
    if (Value replacement = replacementOf(op)) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

} // namespace tilewright::importer
