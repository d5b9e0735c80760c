#include "passes/tiling/LegalizeLayout.h"

#include "passes/rewrite/Slabs.h"
#include "passes/rewrite/StoredViews.h"
#include "passes/rewrite/Unfuse.h"
#include "passes/tiling/AddNorms.h"
#include "passes/tiling/Exchanges.h"
#include "passes/tiling/LayoutChooser.h"
#include "passes/tiling/Patches.h"
#include "passes/tiling/Transposes.h"
#include "tilewright/passes/State.h"
#include "tilewright/passes/Tiling.h"
#include "tilewright/tensix/Dialect.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/State.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace tilewright {
#define GEN_PASS_DEF_LEGALIZELAYOUT
#include "tilewright/passes/Tiling.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// The search over geometries grows with the fourth power of the rank.
constexpr int64_t kMaxRank = 12;

bool isEmpty(Value tensor) { return typeOf(tensor).getNumElements() == 0; }

LogicalResult checkStorable(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  Type element = type ? type.getElementType() : nullptr;
  if (!type || !type.hasStaticShape() || type.getEncoding() ||
      !(element.isF32() || element.isSignlessInteger(32) || element.isSignlessInteger(1)))
    return emitError(tensor.getLoc(), "cannot lay out ")
           << tensor.getType() << "; only static tensors of f32, i32 and i1";
  std::optional<int64_t> elements = countElements(type.getShape());
  if (!tensor.getDefiningOp<ViewOp>() && (!elements || *elements > kMaxStoredElements))
    return emitError(tensor.getLoc(), "the model is too large for the device: ")
           << type << " has more than " << kMaxStoredElements << " elements";
  if (llvm::count_if(type.getShape(), [](int64_t extent) { return extent != 1; }) > kMaxRank)
    return emitError(tensor.getLoc()) << type << " has more than " << kMaxRank << " dimensions that are longer than 1";
  return success();
}

/// Gives each result a copy of its own, which later goes again if it is needless.
DenseSet<Operation *> copyResults(func::ReturnOp returned) {
  DenseSet<Operation *> copies;
  OpBuilder builder(returned);
  for (OpOperand &result : returned->getOpOperands()) {
    if (isEmpty(result.get()))
      continue;
    result.set(buildCopy(builder, result.get().getLoc(), result.get()));
    copies.insert(result.get().getDefiningOp());
  }
  return copies;
}

/// Builds the tiled program beside the original one, and then removes the original.
class Rewriter {
public:
  Rewriter(func::FuncOp function, Choices &choices)
      : function_(function), returned_(cast<func::ReturnOp>(function.front().getTerminator())), builder_(returned_),
        choices_(choices), chooser_(copyResults(returned_), choices.estimates) {}

  void run() {
    storeGathersAcrossBatches();
    SmallVector<Operation *> originals = allOps();
    unsigned arguments = function_.getNumArguments();
    for (unsigned number = 0; number < arguments; ++number)
      function_.front().addArgument(function_.getArgument(number).getType(), function_.getArgument(number).getLoc());

    for (BlockArgument argument : function_.front().getArguments().take_front(arguments))
      if (function_.getArgAttr(argument.getArgNumber(), kStateAttribute) && !isEmpty(argument))
        place(argument, nullptr);
    for (Operation *op : originals) {
      if (auto generic = dyn_cast<GenericOp>(op); generic && !generic->use_empty())
        rewrite(generic);
      if (auto exchange = dyn_cast<ExchangeOp>(op); exchange && !exchange->use_empty())
        chooser_.arrangements.try_emplace(
            exchange, layOutExchange(builder_, exchange, fromArrangement(Access::of(exchange.getInput()), nullptr)));
    }

    for (BlockArgument argument : function_.front().getArguments().take_front(arguments)) {
      if (!function_.getArgAttr(argument.getArgNumber(), kTypeAttribute))
        function_.setArgAttr(argument.getArgNumber(), kTypeAttribute, TypeAttr::get(argument.getType()));
      if (!isEmpty(argument))
        place(argument, nullptr);
    }
    for (OpOperand &result : returned_->getOpOperands()) {
      Value tensor = result.get();
      if (!function_.getResultAttr(result.getOperandNumber(), kTypeAttribute))
        function_.setResultAttr(result.getOperandNumber(), kTypeAttribute, TypeAttr::get(tensor.getType()));
      result.set(isEmpty(tensor)
                     ? arith::ConstantOp::create(builder_, tensor.getLoc(), ConstantData::attribute(typeOf(tensor), {}))
                     : chooser_.arrangements[tensor].tensor);
      if (function_.getResultAttr(result.getOperandNumber(), kFeedsAttribute) && !isEmpty(tensor) &&
          !function_.getResultAttr(result.getOperandNumber(), kUpdatesAttribute))
        result.set(retile(builder_, result.get(), chooser_.plainLayoutOf(tensor).domain,
                          function_.getResultAttr(result.getOperandNumber(), kRoundedAttribute)
                              ? Format::BF16
                              : exactFormatOf(elementTypeOf(tensor))));
    }
    for (auto ops = allOps(); Operation *op : llvm::reverse(ops))
      if (op->use_empty())
        op->erase();
    function_.front().eraseArguments(0, arguments);
    function_.setFunctionType(
        builder_.getFunctionType(function_.front().getArgumentTypes(), returned_.getOperandTypes()));
  }

private:
  SmallVector<Operation *> allOps() {
    return llvm::to_vector(llvm::make_pointer_range(function_.front().without_terminator()));
  }

  /// Copies on both sides are free to turn. They come before any choice, so that producers do not leave a flat tensor.
  void storeGathersAcrossBatches() {
    for (ViewOp view : llvm::to_vector(function_.getOps<ViewOp>())) {
      auto [access, expansion] = withoutRepeats(Access::of(view));
      if (view->use_empty() || !gathersAcrossBatches(access, view.getLoc(), choices_))
        continue;
      OpBuilder builder(view);
      access.source = buildCopy(builder, view.getLoc(), access.source);
      chooser_.ruleOutFlat(access.source.getDefiningOp<GenericOp>());
      Value gathered = buildCopy(builder, view.getLoc(), access.build(builder, view.getLoc()));
      view.replaceAllUsesWith(buildView(builder, view.getLoc(), gathered, expansion, shapeOf(view)));
    }
  }

  RankedTensorType tiledType(ArrayRef<int64_t> shape, Type element, Format format) {
    return RankedTensorType::get(shape, element, TilesAttr::get(builder_.getContext(), format));
  }

  Value pack(const Access &access, Format format, Location location) {
    return WeightsOp::create(builder_, location, tiledType(access.shape, elementTypeOf(access.source), format),
                             access.build(builder_, location));
  }

  /// The padding at the end of a flat geometry has no elements behind it.
  Access guardOvershoot(Access access, const Geometry &geometry, int64_t elements) {
    if (geometry.isFlat && elements % kTileSide != 0 && access.dependsOn(1)) {
      MLIRContext *context = builder_.getContext();
      access.guard.push_back(elements - 1 - linearize(dimensionsUpTo(2, context), geometry.domain, context));
      access.fill = access.fill ? access.fill : builder_.getZeroAttr(elementTypeOf(access.source));
    }
    return access;
  }

  /// The arrangement of an argument or a constant is made when it is first needed.
  const Arrangement &place(Value tensor, const Geometry *layout) {
    auto [entry, isNew] = chooser_.arrangements.try_emplace(tensor);
    if (!isNew)
      return entry->second;
    layout = layout ? layout : &chooser_.plainLayoutOf(tensor);
    auto argument = dyn_cast<BlockArgument>(tensor);
    Format format = formatOf(tensor);
    Value tiled;
    if (argument) {
      tiled = function_.front().getArgument(function_.front().getNumArguments() / 2 + argument.getArgNumber());
      tiled.setType(tiledType(layout->domain, elementTypeOf(tensor), format));
    } else {
      Access access = layout->ofInput(Access::identity(tensor));
      tiled = pack(guardOvershoot(access, *layout, typeOf(tensor).getNumElements()), format, tensor.getLoc());
    }
    return entry->second = {layout->domain, format, layout->toPhysical, tiled};
  }

  Access fromArrangement(Access access, const Geometry *layout) {
    for (Access &index : access.indices)
      index = fromArrangement(index, nullptr);
    const Arrangement &arrangement = place(access.source, layout);
    return access.rebased(arrangement.tensor, arrangement.toPhysical);
  }

  Access fromDelivery(const Access &logical, const Delivery &delivery, Location location) {
    Access access = fromArrangement(logical, delivery.sourceLayout);
    if (!delivery.turnsSource)
      return access;
    ArrayRef<int64_t> shape = shapeOf(access.source);
    Arrangement turned = Arrangement{Shape(shape), {}, builder_.getMultiDimIdentityMap(shape.size())}.turned();
    return access.rebased(buildTransposed(builder_, location, access.source), turned.toPhysical);
  }

  Value buildOperand(OpOperand &operand, const Geometry &geometry) {
    auto generic = cast<GenericOp>(operand.getOwner());
    Location location = generic.getLoc();
    auto [access, role] = LayoutChooser::inGeometry(operand, geometry);
    Delivery delivery = chooser_.delivery(operand, geometry);
    if (delivery.means == Delivery::Means::Position) {
      // A flat geometry may count past the end.
      int64_t count = rangeOf(access.map.getResult(0), {access.shape}).highest + 1;
      access.source = IotaOp::create(builder_, location, RankedTensorType::get({count}, builder_.getI32Type()),
                                     access.source.getDefiningOp<IotaOp>().getStepsAttr());
      return access.build(builder_, location);
    }
    bool isProductOperand = generic.getOperandFormat() && operand.getOperandNumber() < 2;
    auto supplied = [&](const Access &logical) {
      Access placed = fromDelivery(logical, delivery, location);
      // A table may be kept in f32 for its other readers.
      if (isProductOperand && tilesOf(placed.source).getFormat() == Format::F32) {
        placed.source = buildTiledCopy(builder_, location, Access::identity(placed.source));
        placed.source.setType(tiledType(shapeOf(placed.source), elementTypeOf(placed.source), Format::BF16));
      }
      return placed;
    };
    if (delivery.canGoEitherWay)
      delivery.means = choices_.decide("copied operand", location, delivery.means == Delivery::Means::Copied)
                           ? Delivery::Means::Copied
                           : Delivery::Means::Direct;
    if (delivery.means == Delivery::Means::Direct)
      return supplied(access).build(builder_, location);

    bool isPacked = delivery.means == Delivery::Means::Packed;
    CompactAccess compact(isPacked ? guardOvershoot(access, geometry, llvm::product_of(generic.getDomain()))
                                   : supplied(access),
                          role.axes);
    Value stored;
    if (isPacked) {
      bool isOnTheRight = geometry.tiling == Tiling::Contract && role.axes.row == geometry.domain.size() - 1;
      Format format = !isProductOperand ? formatOf(access.source)
                      : isOnTheRight    ? *generic.getOperandFormat()
                                        : Format::BF16;
      stored = pack(compact.access, format, location);
      stored.getDefiningOp<WeightsOp>().setOnePhase(isProductOperand && isOnTheRight &&
                                                    generic.getFidelity() == Fidelity::LoFi);
    } else {
      stored = buildTiledCopy(builder_, location, compact.access);
    }
    return buildView(builder_, location, stored, compact.expansion, access.shape);
  }

  /// Rows can be gathered by runs, but columns cannot. A view that would be read by elements is stored first, by a copy
  /// that can take it through a transpose.
  const Geometry &chooseAvoidingElements(GenericOp generic) {
    const Geometry &geometry = chooser_.choose(generic);
    bool hasChanged = false;
    for (OpOperand &operand : generic->getOpOperands()) {
      Value view = operand.get();
      Value stored = chooser_.delivery(operand, geometry).isPiecemeal ? storeView(view, generic, choices_) : nullptr;
      if (!stored)
        continue;
      for (OpOperand &use : llvm::make_early_inc_range(view.getUses())) {
        auto reader = dyn_cast<GenericOp>(use.getOwner());
        if (!reader || chooser_.arrangements.contains(reader.getResult(0)))
          continue;
        use.set(stored);
        chooser_.forget(use);
      }
      rewriteCopiesBehind(stored);
      hasChanged = true;
    }
    return hasChanged ? chooser_.choose(generic) : geometry;
  }

  void rewriteCopiesBehind(Value view) {
    auto copy = Access::of(view).source.getDefiningOp<GenericOp>();
    if (!copy || chooser_.arrangements.contains(copy.getResult(0)))
      return;
    chooser_.ruleOutFlat(copy);
    rewriteCopiesBehind(copy.getInputs()[0]);
    rewrite(copy, chooser_.choose(copy));
  }

  /// Estimates see only a generic's own readers, so the scheduler may try another geometry.
  const Geometry *rivalOf(GenericOp generic, const Geometry &geometry) {
    auto ask = [&](StringLiteral topic, LayoutChooser::Filter passes) {
      const Geometry *other = chooser_.runnerUp(generic, passes);
      return other && choices_.decide(topic, generic.getLoc(), false) ? other : nullptr;
    };
    const Geometry *apart =
        geometry.joinsBatches ? ask("batches apart", [](const Geometry &each) { return !each.joinsBatches; }) : nullptr;
    if (apart || !generic.isReduction())
      return apart;
    return ask("second geometry", [&](const Geometry &each) { return !each.hasTilesOf(geometry); });
  }

  void rewrite(GenericOp generic) {
    if (chooser_.isNeedlessCopy(generic)) {
      Arrangement arrangement = chooser_.arrangements[Access::of(generic.getInputs()[0]).source];
      chooser_.arrangements[generic.getResult(0)] = arrangement;
      return;
    }
    const Geometry &geometry = chooseAvoidingElements(generic);
    if (const Geometry *other = rivalOf(generic, geometry))
      return rewrite(generic, *other);
    if (!chooser_.findsColumnsInPlace(generic, geometry))
      return rewrite(generic, geometry);
    OpOperand &operand = generic->getOpOperand(0);
    Access access = fromArrangement(Access::of(operand.get()), chooser_.delivery(operand, geometry).sourceLayout);
    chooser_.arrangements[generic.getResult(0)] = {Shape(shapeOf(access.source)), tilesOf(access.source).getFormat(),
                                                   access.map, access.source};
  }

  void rewrite(GenericOp generic, const Geometry &geometry) {
    SmallVector<Value> operands;
    for (OpOperand &operand : generic->getOpOperands())
      operands.push_back(buildOperand(operand, geometry));
    if (geometry.swapsInputs)
      std::swap(operands[0], operands[1]);

    auto tiled = cast<GenericOp>(builder_.clone(*generic));
    tiled->setOperands(operands);
    tiled.setKeepsColumns(false);
    tiled.setDomain(geometry.domain);
    tiled.setReduced(geometry.reduced);
    tiled.setTiling(geometry.tiling);
    for (auto [before, after] : llvm::zip_equal(generic->getResults(), tiled.getResults())) {
      Format format = formatOf(before);
      after.setType(tiledType(geometry.resultShape(), elementTypeOf(before), format));
      chooser_.arrangements[before] = {Shape(geometry.resultShape()), format, geometry.toPhysical, after};
    }
  }

  func::FuncOp function_;
  func::ReturnOp returned_;
  OpBuilder builder_;
  Choices &choices_;
  LayoutChooser chooser_;
};

/// Each result has a buffer of its own, which some generic must fill.
void separateResults(Operation *returned) {
  OpBuilder builder(returned);
  DenseSet<Value> seen;
  for (OpOperand &result : returned->getOpOperands())
    if (Value tensor = result.get(); tilesOf(tensor) && (!isComputed(tensor) || !seen.insert(tensor).second))
      result.set(buildTiledCopy(builder, tensor.getLoc(), Access::identity(tensor)));
}

struct LegalizeLayoutPass : impl::LegalizeLayoutBase<LegalizeLayoutPass> {
  void runOnOperation() override {
    Estimates estimates(getOperation());
    Choices guesses(estimates);
    if (failed(checkPrimitives(getOperation())) || failed(legalizeLayout(getOperation(), guesses)))
      signalPassFailure();
  }
};

} // namespace

LogicalResult checkPrimitives(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("needs a body of one block");
  SmallVector<Value> tensors(function.getArguments());
  for (Operation &op : function.getOps()) {
    if (!isa<GenericOp, ViewOp, IotaOp, ExchangeOp, PieceOp, arith::ConstantOp, func::ReturnOp>(op))
      return op.emitOpError("is not supported here; only tt primitives and constants can be laid out");
    if (auto generic = dyn_cast<GenericOp>(op); generic && !fitsInDst(generic))
      return op.emitOpError("needs more than ")
             << kValueSlots << " tensors in Dst at once; reduce at most three values together";
    llvm::append_range(tensors, op.getResults());
  }
  return success(llvm::all_of(tensors, [](Value tensor) { return succeeded(checkStorable(tensor)); }));
}

LogicalResult legalizeLayout(func::FuncOp function, Choices &choices) {
  storeNestedViews(function);
  storeExchanged(function, choices.estimates);
  Rewriter(function, choices).run();

  // Readers that want a constant in the same form share it.
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  if (failed(joinUpdates(function)))
    return failure();
  separateResults(function.front().getTerminator());
  for (GenericOp generic : llvm::to_vector(function.getOps<GenericOp>())) {
    choosePatches(generic, choices);
    addNorms(generic);
  }
  return success();
}

LogicalResult checkLaidOut(func::FuncOp function) {
  auto isStored = [](Value source) { return tilesOf(source) || source.getDefiningOp<IotaOp>(); };
  for (GenericOp generic : function.getOps<GenericOp>())
    if (!generic.getTiling() || !llvm::all_of(generic.getResults(), tilesOf) ||
        !llvm::all_of(generic->getOperands(),
                      [&](Value operand) { return llvm::all_of(sourcesOf(operand), isStored); }))
      return generic.emitOpError("has no legal layout, though others have");
  return success();
}

} // namespace tilewright::tt
