#include "passes/precision/Fidelity.h"
#include "passes/precision/Readers.h"
#include "passes/precision/Roundings.h"
#include "tilewright/passes/Precision.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/Scalar.h"
#include "tilewright/tt/Simplify.h"
#include "tilewright/tt/State.h"
#include "tilewright/tt/StoredData.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <bit>

namespace tilewright {
#define GEN_PASS_DEF_CHOOSEPRECISIONPASS
#include "tilewright/passes/Precision.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// A matrix product that a model spells as a sum of a broadcast product is one all the same.
void joinProduct(GenericOp sum) {
  if (!sum.isReduction() || sum.getInputs().size() != 1 || !isa<YieldOp>(sum.getBody().front().front()))
    return;
  Access terms = Access::of(sum.getInputs()[0]);
  auto map = terms.source.getDefiningOp<GenericOp>();
  if (!map || map.isReduction() || map.getNumResults() != 1 || !terms.isPlain() || !terms.source.hasOneUse() ||
      !sum.getInputs()[0].hasOneUse() || llvm::any_of(map.getInputs(), [](Value operand) {
        return typeOf(Access::of(operand).source).getNumElements() >= typeOf(operand).getNumElements();
      }))
    return;
  OpBuilder builder(sum);
  auto operands = llvm::map_to_vector(map.getInputs(), [&](Value operand) {
    return buildView(builder, map.getLoc(), operand, terms.map, terms.shape);
  });
  auto epilogue = copyOf(sum.getEpilogue());
  GenericOp product = rebuildGeneric(builder, sum, operands, copyOf(map.getBody()), sum.getEpilogueInputs(),
                                     sum.getEpilogue().empty() ? nullptr : ScalarBuilder(epilogue));
  if (isFloatProduct(product))
    sum->replaceAllUsesWith(product);
}

/// Whether the left operand meets several columns of the right one, which could share exponents.
bool hasColumns(GenericOp product) {
  Access left = Access::of(product.getInputs()[0]);
  return llvm::any_of(llvm::enumerate(product.getParallelShape()),
                      [&](auto extent) { return extent.value() > 1 && !left.dependsOn(extent.index()); });
}

bool isHuge(const APFloat &value) {
  return &value.getSemantics() == &APFloat::IEEEsingle() && !withinBFloat16(value).bitwiseIsEqual(value);
}

bool holdsHugeNumber(Value constant) {
  if (auto splat = dyn_cast_if_present<FloatAttr>(splatOf(constant)))
    return isHuge(splat.getValue());
  std::optional<StoredData> data = StoredData::of(constant);
  return data && llvm::any_of(llvm::seq(typeOf(constant).getNumElements()), [&](int64_t position) {
           return isHuge(APFloat(std::bit_cast<float>(static_cast<uint32_t>(data->bitsAt(position)))));
         });
}

/// Cuts off what would round up to an infinity.
void saturate(GenericOp map) {
  Operation *yield = &map.getBody().front().back();
  OpBuilder builder(yield);
  for (OpOperand &result : yield->getOpOperands()) {
    Scalar value(builder, result.get());
    if (!value.type().isF32())
      continue;
    Scalar bits = value.bitcast(builder.getI32Type());
    result.set((value.abs() > 0x1.FEp127).select((bits & -(1 << 16)).bitcast(value.type()), value).value());
  }
}

class Chooser {
public:
  Chooser(func::FuncOp function, Format general)
      : function_(function), general_(general), exactness_(function, general), roundings_(function, exactness_) {}

  void run() {
    SmallVector<GenericOp> generics(function_.getOps<GenericOp>());
    if (general_ != Format::F32) {
      roundGivenTensors();
      for (GenericOp generic : generics)
        choose(generic);
    }
    for (GenericOp generic : generics)
      if (isFloatProduct(generic))
        chooseUnit(generic);
    roundForFidelity(function_);
  }

private:
  void roundGivenTensors() {
    auto mark = UnitAttr::get(function_.getContext());
    for (BlockArgument argument : function_.getArguments()) {
      if (holdsFloats(argument) && !exactness_.keeps(argument))
        function_.setArgAttr(argument.getArgNumber(), kRoundedAttribute, mark);
      else if (elementTypeOf(argument).isF32())
        mayBeHuge_.insert(argument);
    }
    for (arith::ConstantOp constant : function_.getOps<arith::ConstantOp>()) {
      if (holdsFloats(constant) && !exactness_.keeps(constant))
        constant->setAttr(kRoundedAttribute, mark);
      else if (elementTypeOf(constant).isF32() && holdsHugeNumber(constant))
        mayBeHuge_.insert(constant);
    }
    // State lies alike as a result and as an argument.
    for (OpOperand &result : function_.front().back().getOpOperands()) {
      unsigned number = result.getOperandNumber();
      BlockArgument fed = argumentFedBy(function_, number);
      if (function_.getResultAttr(number, kFeedsAttribute) && holdsFloats(result.get()) &&
          !function_.getResultAttr(number, kVariableAttribute) &&
          (fed ? isRounded(fed) : !function_.getResultAttr(number, kPreciseAttribute)))
        function_.setResultAttr(number, kRoundedAttribute, mark);
    }
  }

  void choose(GenericOp generic) {
    Region *finish = generic.isReduction() ? &generic.getEpilogue() : &generic.getBody();
    for (Region &region : generic->getRegions())
      for (Operation &op : region.getOps())
        choose(&op, /*staysPrecise=*/&region == finish && roundings_.isStatistic(generic));
    bool isMask = givesHugeNumber(generic);
    if (!roundings_.rounds(generic) || (isMask && generic.isReduction())) {
      if (isMask)
        mayBeHuge_.insert_range(llvm::make_filter_range(generic.getResults(), holdsFloats));
      return;
    }
    generic.setResultFormat(Format::BF16);
    if (isMask)
      saturate(generic);
  }

  /// A mask is picked, added to something or multiplied by another. It is not offset or scaled by a number.
  bool givesHugeNumber(GenericOp generic) {
    auto isMask = [&](Value operand) {
      auto fill = dyn_cast_if_present<FloatAttr>(Access::of(operand).fill);
      return mayBeHuge_.contains(sourceOf(operand)) || (fill && isHuge(fill.getValue()) && !isRounded(operand));
    };
    if (generic.isReduction())
      return !isFloatProduct(generic) && llvm::any_of(generic->getOperands(), isMask);
    DenseSet<Value> huge;
    for (auto [argument, input] : llvm::zip_equal(generic.getBody().getArguments(), generic.getInputs()))
      if (isMask(input))
        huge.insert(argument);
    auto isKnown = [&](Value scalar) { return huge.contains(scalar); };
    auto isOrdinary = [&](Value scalar) { return scalar.getDefiningOp<arith::ConstantOp>() && !isKnown(scalar); };
    for (Operation &op : generic.getBody().front().without_terminator()) {
      auto constant = dyn_cast<arith::ConstantFloatOp>(op);
      if ((constant && isHuge(constant.value())) || llvm::any_of(alternativesOf(op.getResult(0)), isKnown) ||
          (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp>(op) &&
           llvm::any_of(op.getOperands(), isKnown) && llvm::none_of(op.getOperands(), isOrdinary)))
        huge.insert(op.getResult(0));
    }
    return llvm::any_of(generic.getBody().front().back().getOperands(), isKnown);
  }

  void choose(Operation *op, bool staysPrecise) {
    if (op->getNumResults() != 1 || !isa<FloatType>(op->getResult(0).getType()))
      return;
    Value scalar = op->getResult(0);
    if (auto constant = dyn_cast<arith::ConstantFloatOp>(op);
        constant && isHuge(constant.value()) && !exactness_.decides(scalar))
      constant.setValueAttr(FloatAttr::get(scalar.getType(), withinBFloat16(constant.value())));
    auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
    // A statistic is only the better for not being rounded to the model's narrow type.
    if (!flagged || (!isa<arith::TruncFOp>(op) && (isa<CastOpInterface>(op) || staysPrecise)) ||
        !exactness_.mayBeCoarse(scalar))
      return;
    // Whether an activation outgrows f16 depends on its noise.
    bool keepsRange = scalar.getType().isF32() || exactness_.origins().of(scalar).origin != Origin::Activation;
    arith::FastMathFlagsAttr given = flagged.getFastMathFlagsAttr();
    arith::FastMathFlags flags = (given ? given.getValue() : arith::FastMathFlags::none) | arith::FastMathFlags::afn |
                                 (keepsRange ? arith::FastMathFlags::none : arith::FastMathFlags::ninf);
    op->setAttr(flagged.getFastMathAttrName(), arith::FastMathFlagsAttr::get(op->getContext(), flags));
  }

  void chooseUnit(GenericOp product) {
    Format format = chosenPrecisionOf(product, general_);
    if (format == Format::F32 || exactness_.needsVectorUnit(product))
      return;
    auto isWeights = [&](unsigned operand) { return isConstant(sourceOf(product.getInputs()[operand])); };
    // Only weights on the right can share exponents, and the first phases see fewer of that operand's bits.
    if (isWeights(0) && product.getReduced() == 1 &&
        (format != Format::BF16 || chosenFidelityOf(product) < Fidelity::HiFi3))
      product.getInputsMutable().assign(llvm::to_vector_of<Value>(llvm::reverse(product.getInputs())));
    // Either would cost a count its exactness.
    bool counts = exactness_.origins().kindOf(product) == ProductKind::Count;
    product.setOperandFormat(counts || !isWeights(1) || !hasColumns(product) ? Format::BF16 : format);
    if (Fidelity fidelity = chosenFidelityOf(product);
        fidelity > Fidelity::HiFi3 || (fidelity < Fidelity::HiFi3 && !counts))
      product.setPhases(fidelity);
    for (OpOperand &operand : product.getInputsMutable()) {
      Access access = Access::of(operand.get());
      // Weights are packed for each product anew.
      if (isRounded(access.source) || isConstant(sourceOf(access.source)))
        continue;
      OpBuilder builder(product);
      access.source = roundedCopyOf(builder, access.source);
      operand.set(access.build(builder, product.getLoc()));
    }
  }

  /// The matrix unit takes no f32.
  Value roundedCopyOf(OpBuilder &builder, Value tensor) {
    Value &copy = copies_[tensor];
    if (copy)
      return copy;
    copy = buildCopy(builder, tensor.getLoc(), tensor);
    copy.getDefiningOp<GenericOp>().setResultFormat(Format::BF16);
    if (mayBeHuge_.contains(sourceOf(tensor)))
      saturate(copy.getDefiningOp<GenericOp>());
    return copy;
  }

  func::FuncOp function_;
  Format general_;
  Exactness exactness_;
  Roundings roundings_;
  /// The tensors in f32 that may hold the lowest float, with which models mask.
  DenseSet<Value> mayBeHuge_;
  DenseMap<Value, Value> copies_;
};

struct ChoosePrecisionPass : impl::ChoosePrecisionPassBase<ChoosePrecisionPass> {
  using ChoosePrecisionPassBase::ChoosePrecisionPassBase;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    std::optional<Format> general = parsePrecision(precision);
    if (!general) {
      function.emitError("unknown precision '") << precision << "'; use f32, bf16, bfp8 or bfp4";
      return signalPassFailure();
    }
    auto isTensor = llvm::IsaPred<RankedTensorType>;
    if (!function.getBody().hasOneBlock() || !llvm::all_of(function.getArgumentTypes(), isTensor) ||
        llvm::any_of(function.getOps(), [&](Operation &op) { return !llvm::all_of(op.getResultTypes(), isTensor); })) {
      function.emitError("needs tt-decompose to run first");
      return signalPassFailure();
    }
    if (function->hasAttr(kPrecisionAttribute))
      return;
    function->setAttr(kPrecisionAttribute, StringAttr::get(&getContext(), precision));
    if (general != Format::F32 || function->getParentOp()->hasAttr(kNodePrecisionsAttribute)) {
      // Equal nodes become one, so that they are rounded alike.
      simplifyPrimitives(function);
      for (GenericOp generic : llvm::to_vector(function.getOps<GenericOp>()))
        joinProduct(generic);
      simplifyPrimitives(function);
      Chooser(function, *general).run();
    }
    function.walk([](Operation *op) { op->removeAttr(kRoleAttribute); });
  }
};

} // namespace
} // namespace tilewright::tt
