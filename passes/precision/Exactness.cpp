#include "passes/precision/Exactness.h"

#include "passes/precision/PositionBiases.h"
#include "passes/precision/Readers.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Whether a layer reads `tensor`, or a norm or softmax among others. Following a need into such activations would
/// take the whole network to f32, and leave them as noisy as they were.
bool isShared(Value tensor) {
  SmallVector<OpOperand *> reads = Readers(tensor).operands;
  return llvm::any_of(reads, [&](OpOperand *read) {
    return isProductOperand(read) || (reads.size() > 1 && cast<GenericOp>(read->getOwner()).isReduction());
  });
}

bool feedsProduct(Operation *op) {
  SetVector<Operation *> later(op->user_begin(), op->user_end());
  for (size_t next = 0; next < later.size(); ++next) {
    if (auto generic = dyn_cast<GenericOp>(later[next]); generic && generic.isSumOfProducts())
      return true;
    later.insert_range(later[next]->getUsers());
  }
  return false;
}

/// Whether `generic` adds up the elements of an input, which would be a count if that is a mask held in floats: more of
/// them than bf16 can count for the caller, or in a step of a cumulative sum.
bool mayCount(GenericOp generic, const Origins &origins) {
  OpResult result = generic->getResult(0);
  if (origins.of(result).origin != Origin::Data || !scalarOf(result).getDefiningOp<arith::AddFOp>())
    return false;
  if (generic.isReduction())
    return !isFloatProduct(generic) && llvm::product_of(generic.getReducedShape()) > kLargestCountOfBFloat16 &&
           Readers(result).isReturned;
  ValueRange terms = generic.getInputs();
  return terms.size() == 2 && sourceOf(terms[0]) == sourceOf(terms[1]) &&
         Access::of(terms[0]).isPlain() != Access::of(terms[1]).isPlain();
}

bool testsForNan(Operation *op) {
  using enum arith::CmpFPredicate;
  auto comparison = dyn_cast<arith::CmpFOp>(op);
  return comparison
             ? comparison.getLhs() == comparison.getRhs() || llvm::is_contained({UNO, ORD}, comparison.getPredicate())
             : isa<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp>(op);
}

/// Whether `scalar` is an element of an input of the function, just as the host has rounded it.
bool comesFromHost(GenericOp generic, Value scalar) {
  auto argument = dyn_cast<BlockArgument>(scalar);
  return argument && argument.getParentRegion() == &generic.getBody() &&
         isa<BlockArgument>(generic.getInputs()[argument.getArgNumber()]);
}

} // namespace

Exactness::Exactness(func::FuncOp function, Format general)
    : function_(function), origins_(function), kept_(findPositionBiases(function, origins_)) {
  for (GenericOp generic : function.getOps<GenericOp>()) {
    findDecisions(generic);
    keepOperands(generic, general);
  }
  for (BlockArgument argument : function.getArguments()) {
    if (function.getArgAttr(argument.getArgNumber(), kPreciseAttribute))
      require(argument, Bits);
    if (function.getArgAttr(argument.getArgNumber(), kVariableAttribute))
      kept_.insert(argument);
  }
  for (OpOperand &result : function.front().back().getOpOperands()) {
    bool isPrecise = function.getResultAttr(result.getOperandNumber(), kPreciseAttribute) != nullptr;
    // State lies as all that take or feed it have agreed.
    auto given = dyn_cast<BlockArgument>(sourceOf(result.get()));
    bool fillsVariable = function.getResultAttr(result.getOperandNumber(), kVariableAttribute) &&
                         !(given && function.getArgAttr(given.getArgNumber(), kStateAttribute));
    if (isPrecise || fillsVariable || origins_.of(result.get()).isDiscrete())
      kept_.insert(sourceOf(result.get()));
    if (isPrecise && function.getResultAttr(result.getOperandNumber(), kFeedsAttribute))
      require(result.get(), Bits);
  }
  while (!pending_.empty()) {
    auto [value, need] = pending_.pop_back_val();
    isa<RankedTensorType>(value.getType()) ? followTensor(value, need) : followScalar(value, need);
  }
}

bool Exactness::keeps(Value tensor) const {
  Value source = sourceOf(tensor);
  return holdsFloats(source) && kept_.contains(source) &&
         (!origins_.of(source).fitsBFloat16() || Readers(source).hasPreciseFill);
}

bool Exactness::needsVectorUnit(GenericOp product) const {
  return origins_.kindOf(product) == ProductKind::Whole || exactProducts_.contains(product);
}

void Exactness::keepOperands(GenericOp generic, Format general) {
  bool isRaised = general != Format::F32 && wantsFullPrecision(generic, general);
  bool isDiscrete = llvm::any_of(generic.getResults(),
                                 [&](Value result) { return holdsFloats(result) && origins_.of(result).isDiscrete(); });
  for (Value operand : generic->getOperands()) {
    Value source = sourceOf(operand);
    if ((isDiscrete && origins_.of(operand).isDiscrete()) || (isRaised && !source.getDefiningOp<GenericOp>()))
      kept_.insert(source);
  }
  // A count, and an integer that is only converted, stay exact even among other data.
  for (OpResult result : generic->getResults())
    if ((generic.isReduction() && origins_.of(result).origin == Origin::Position) || mayCount(generic, origins_) ||
        isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(scalarOf(result).getDefiningOp()))
      kept_.insert(result);
  if (!isRaised)
    return;
  kept_.insert_range(generic.getResults());
  generic.walk([&](Operation *op) { deciding_.insert_range(op->getResults()); });
}

void Exactness::findDecisions(GenericOp generic) {
  for (Region &region : generic->getRegions())
    for (Operation &op : region.getOps())
      if (op.getNumOperands() > 0 && isa<FloatType>(op.getOperand(0).getType()))
        findDecision(generic, &op);
}

void Exactness::findDecision(GenericOp generic, Operation *op) {
  auto requireOperands = [&](unsigned need) {
    for (Value operand : op->getOperands())
      require(operand, need);
  };
  if (auto role = op->getAttrOfType<StringAttr>(kRoleAttribute)) {
    if (role == kExactSearchRole)
      requireOperands(Insists);
    for (Value input : role == kSearchRole ? generic.getInputs() : ValueRange()) {
      if (Facts facts = origins_.of(input); facts.isDiscrete() || (facts.origin == Origin::Data && facts.isCombined))
        require(input, Bits);
      else
        searched_.insert(sourceOf(input));
    }
  } else if (testsForNan(op)) {
    requireOperands(Nan | Insists);
  } else if (isa<arith::CmpFOp>(op)) {
    // Rounding keeps a sign.
    for (int side : {0, 1})
      if (Value other = op->getOperand(1 - side);
          matchPattern(op->getOperand(side), m_AnyZeroFloat()) &&
          (origins_.of(other).origin == Origin::Activation || comesFromHost(generic, other)))
        return;
    requireOperands(Bits);
  } else if (isa<arith::BitcastOp>(op)) {
    Value joined = op->getBlock()->back().getOperand(0);
    if (!joined.getDefiningOp<arith::BitcastOp>() || alternativesOf(joined).empty())
      requireOperands(Nan | Insists);
  } else if (isa<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp, arith::RemFOp, arith::FPToSIOp,
                 arith::FPToUIOp>(op)) {
    requireOperands(Bits);
  } else if (isa<math::SinOp, math::CosOp>(op)) {
    requireOperands(Angle);
  } else if (isa<math::PowFOp>(op) && !matchPattern(op->getOperand(1), m_Constant())) {
    // The exponent may decide the sign, and multiplies the base's error.
    requireOperands(Bits);
  }
}

void Exactness::require(Value value, unsigned need) {
  if (isa<FloatType>(getElementTypeOrSelf(value)) && required_.insert({value, need}).second)
    pending_.emplace_back(value, need);
}

void Exactness::followTensor(Value tensor, unsigned need) {
  Value source = sourceOf(tensor);
  if (source != tensor)
    return require(source, need);
  Facts facts = origins_.of(tensor);
  if (facts.origin == Origin::Activation && !(need & Insists) && !facts.hasExactElements && isShared(tensor) &&
      !Readers(tensor).hasPreciseFill)
    return;
  kept_.insert(tensor);
  if (tensor.getDefiningOp<GenericOp>())
    return require(scalarOf(cast<OpResult>(tensor)), need);
  if (!isa<BlockArgument>(tensor) || !function_.getArgAttr(cast<BlockArgument>(tensor).getArgNumber(), kStateAttribute))
    return;
  for (OpOperand &result : function_.front().back().getOpOperands())
    if (argumentFedBy(function_, result.getOperandNumber()) == tensor)
      require(result.get(), need);
}

/// A layer that reads the inputs has no noise but its own. That matters to an angle, and if no layer adds more later.
bool Exactness::meetsNeedExactly(GenericOp layer, unsigned need) const {
  Origin left = origins_.of(layer.getInputs()[0]).origin, right = origins_.of(layer.getInputs()[1]).origin;
  return std::max(left, right) == Origin::Data && need != Insists && ((need & Angle) || !feedsProduct(layer));
}

void Exactness::followScalar(Value scalar, unsigned need) {
  if (Operation *op = scalar.getDefiningOp()) {
    // A coarse function adds less error than an activation has already, but it may lose a NaN.
    if (origins_.of(scalar).origin != Origin::Activation || (need & Nan) || !isa<math::MathDialect>(op->getDialect()))
      deciding_.insert(scalar);
    SmallVector<Value> alternatives = alternativesOf(scalar);
    for (Value operand : alternatives.empty() ? ValueRange(op->getOperands()) : ValueRange(alternatives))
      require(operand, alternatives.empty() && !isa<arith::TruncFOp>(op) ? need & ~Insists : need);
    return;
  }
  auto generic = cast<GenericOp>(scalar.getParentRegion()->getParentOp());
  unsigned number = cast<BlockArgument>(scalar).getArgNumber();
  if (scalar.getParentRegion() == &generic.getBody())
    return require(generic.getInputs()[number], need);
  unsigned accumulators = generic.getIdentities()->size();
  if (scalar.getParentRegion() == &generic.getEpilogue())
    return require(number < accumulators ? generic.getCombiner().front().back().getOperand(number)
                                         : generic.getEpilogueInputs()[number - accumulators],
                   need);
  if (isFloatProduct(generic)) {
    ProductKind kind = origins_.kindOf(generic);
    if (kind == ProductKind::Layer && !meetsNeedExactly(generic, need))
      return;
    if (kind == ProductKind::Layer || kind == ProductKind::Coordinates)
      exactProducts_.insert(generic);
  }
  require(generic.getBody().front().back().getOperand(number % accumulators), need);
}

} // namespace tilewright::tt
