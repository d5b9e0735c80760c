#include "passes/driver/Probe.h"

#include "passes/front/Decompose.h"
#include "tilewright/passes/Control.h"
#include "tilewright/passes/Pipeline.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <deque>

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

bool holdsFloats(Value tensor) { return isa<FloatType>(elementTypeOf(tensor)) && typeOf(tensor).getNumElements() > 0; }

bool onlyMoves(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  return isa_and_present<ViewOp>(op) || (generic && !generic.isReduction() && generic.getInputs().size() == 1 &&
                                         isa<YieldOp>(generic.getBody().front().front()));
}

/// The tensor whose elements `tensor` rearranges, or a view that may leave some of them out.
Value originOf(Value tensor) {
  while (onlyMoves(tensor.getDefiningOp())) {
    Access access = Access::of(tensor);
    if (!access.indices.empty() ||
        llvm::product_of(withoutRepeats(access).first.shape) < typeOf(access.source).getNumElements())
      break;
    tensor = access.source == tensor ? tensor.getDefiningOp()->getOperand(0) : access.source;
  }
  return tensor;
}

/// What a node makes on its way is its own matter.
bool leavesItsNode(Value result) {
  SetVector<Operation *> readers(result.user_begin(), result.user_end());
  for (size_t next = 0; next < readers.size(); ++next)
    if (onlyMoves(readers[next]))
      readers.insert_range(readers[next]->getUsers());
  return llvm::any_of(readers, [&](Operation *reader) {
    return isa<func::ReturnOp>(reader) || (!onlyMoves(reader) && reader->getLoc() != result.getLoc());
  });
}

Finiteness finitenessOfConstant(Value tensor) {
  const llvm::fltSemantics &format = cast<FloatType>(elementTypeOf(tensor)).getFloatSemantics();
  uint64_t infinity = APFloat::getInf(format).bitcastToAPInt().getZExtValue(), largest = 0;
  uint64_t unsignedBits = llvm::maskTrailingOnes<uint64_t>(APFloat::getSizeInBits(format) - 1);
  if (TypedAttr splat = splatOf(tensor))
    largest = bitsOf(splat) & unsignedBits;
  else if (std::optional<ConstantData> data = ConstantData::of(tensor))
    for (int64_t position = 0, count = data->type().getNumElements(); position < count; ++position)
      largest = std::max(largest, data->bitsAt(position) & unsignedBits);
  return largest > infinity ? Finiteness::Nan : largest == infinity ? Finiteness::Infinite : Finiteness::Finite;
}

/// The same elements, each once, and before a rounding to bf16 could turn a NaN into an infinity.
Value inspectable(OpBuilder &builder, Value tensor) {
  if (tensor.getDefiningOp<ViewOp>()) {
    Access access = withoutRepeats(Access::of(tensor)).first;
    access.fill = access.fill ? builder.getZeroAttr(elementTypeOf(tensor)) : nullptr;
    return access.build(builder, tensor.getLoc());
  }
  auto generic = tensor.getDefiningOp<GenericOp>();
  if (!generic || !generic.getResultFormat() || generic.getOperandFormat())
    return tensor;
  auto unrounded = cast<GenericOp>(builder.clone(*generic));
  unrounded.removeResultFormatAttr();
  return unrounded.getResult(cast<OpResult>(tensor).getResultNumber());
}

/// One i32.
Value buildFiniteness(const Emitter &emit, Value tensor) {
  Value grades = emit.map(shapeOf(tensor), tensor, [&](Scalars x) {
    constexpr int32_t kInfinity = 0x7F800000;
    Type word = emit.builder().getI32Type();
    Scalar size = x[0].to(emit.builder().getF32Type()).bitcast(word) & INT32_MAX;
    return (size >= kInfinity).to(word) + (size > kInfinity).to(word);
  });
  return emit.reshape(emit.reduce(grades, nullptr, {"max", shapeOf(tensor).size()}), 1);
}

/// Watches one flat function: a model, or a segment of one.
class Prober {
public:
  /// Adds the function's lookouts to the model's.
  Prober(func::FuncOp model, std::vector<Lookout> &lookouts)
      : model_(model), builder_(model), lookouts_(lookouts), first_(lookouts.size()) {
    // What a later segment reads of an input is a variable there.
    for (OpOperand &result : returned()->getOpOperands()) {
      auto input = dyn_cast<BlockArgument>(result.get());
      if (!input || isVariable(input) || !model.getResultAttr(result.getOperandNumber(), kVariableAttribute) ||
          !holdsFloats(input) || found_.contains(input))
        continue;
      builder_.setInsertionPointToStart(&model.front());
      add(input.getLoc(), input, "input '" + argumentNameOf(model, input.getArgNumber()) + "' holds", false);
    }
    for (GenericOp generic : llvm::to_vector(model_.getOps<GenericOp>())) {
      if (onlyMoves(generic))
        continue;
      // At once, so that no tensor lives longer for being watched.
      builder_.setInsertionPointAfter(generic);
      for (OpOperand &operand : generic->getOpOperands())
        watchOperand(generic, originOf(operand.get()), generic.getOperandFormat() && operand.getOperandNumber() < 2);
      for (Value result : llvm::make_filter_range(generic.getResults(), holdsFloats))
        if (leavesItsNode(result))
          add(generic, result, "makes", /*isProductOperand=*/false);
    }
  }

  /// Joins its findings to those of the segments that have run before it, in a variable. The last segment returns them,
  /// and nothing else.
  void report(bool isFirst, bool isLast) {
    if (pieces_.empty() && !isFirst && !isLast)
      return;
    builder_.setInsertionPoint(returned());
    // The function's own location is a path, which must not reach the binary.
    Emitter emit(builder_, pieces_.empty() ? builder_.getUnknownLoc() : pieces_.back().getLoc());
    StringAttr name = builder_.getStringAttr("variable of sightings");
    SmallVector<DictionaryAttr> arguments, results;
    model_.getAllArgAttrs(arguments);
    model_.getAllResultAttrs(results);
    Value seen;
    if (isFirst) {
      seen = placed(emit);
    } else {
      Value before = model_.front().addArgument(RankedTensorType::get(std::ssize(lookouts_), builder_.getI32Type()),
                                                emit.location());
      arguments.push_back(variablePort(model_, before, name, /*isWritten=*/false));
      seen = pieces_.empty() ? before : joined(emit, before);
    }
    if (isLast) {
      returned()->setOperands(seen);
      results = {builder_.getDictionaryAttr({})};
    } else {
      returned()->insertOperands(returned()->getNumOperands(), seen);
      results.push_back(variablePort(model_, seen, name, /*isWritten=*/true));
    }
    model_.setFunctionType(builder_.getFunctionType(model_.front().getArgumentTypes(), returned()->getOperandTypes()));
    model_.setAllArgAttrs(arguments);
    model_.setAllResultAttrs(results);
    eraseUnused(model_.front());
  }

private:
  Operation *returned() { return model_.front().getTerminator(); }

  bool isVariable(Value tensor) {
    auto argument = dyn_cast<BlockArgument>(tensor);
    return argument && model_.getArgAttr(argument.getArgNumber(), kVariableAttribute);
  }

  /// Its findings among zeros for all other lookouts.
  Value placed(const Emitter &emit) {
    auto zeros = [&](size_t count) { return emit.splat(static_cast<int64_t>(count), builder_.getI32IntegerAttr(0)); };
    SmallVector<Value> all = pieces_;
    if (first_ > 0)
      all.insert(all.begin(), zeros(first_));
    if (size_t later = lookouts_.size() - first_ - pieces_.size())
      all.push_back(zeros(later));
    return concatenate(emit, all, 0);
  }

  /// In a loop, the first nodes get what the last have made in the round before. So a finding counts only if it is
  /// worse than all so far, or is one of a product's operand.
  Value joined(const Emitter &emit, Value before) {
    Value worst = emit.reshape(emit.reduce(before, nullptr, {"max", 1}), 1);
    for (auto [piece, lookout] : llvm::zip_first(pieces_, llvm::drop_begin(lookouts_, first_)))
      if (!lookout.isMultiplied)
        piece = emit.map(1, {piece, worst}, [](Scalars x) { return (x[0] > x[1]).select(x[0], x[0].like(0)); });
    return emit.map(shapeOf(before), {placed(emit), before},
                    [](Scalars x) { return (x[0] > x[1]).select(x[0], x[1]); });
  }

  void watchOperand(GenericOp reader, Value tensor, bool isProductOperand) {
    if (!holdsFloats(tensor))
      return;
    Value source = Access::of(tensor).source;
    if (!isConstant(source)) {
      if (isProductOperand || (isa<BlockArgument>(source) && !isVariable(source) && !found_.contains(tensor)))
        add(reader, tensor, "meets", isProductOperand);
      return;
    }
    // An infinite constant is often a mere bound or fill, and counts once it shows in a result.
    auto [known, isNew] = constants_.try_emplace(source);
    known->second = isNew ? finitenessOfConstant(source) : known->second;
    if (known->second == Finiteness::Nan || (known->second == Finiteness::Infinite && isProductOperand))
      add(reader, tensor, "meets", isProductOperand);
  }

  void add(GenericOp node, Value tensor, StringRef verb, bool isProductOperand) {
    add(node.getLoc(), tensor, placeNameOf(node.getLoc()) + " " + verb, isProductOperand);
  }

  void add(Location location, Value tensor, const Twine &text, bool isProductOperand) {
    Value &finiteness = found_[tensor];
    if (!finiteness)
      finiteness = buildFiniteness(Emitter(builder_, location), inspectable(builder_, tensor));
    pieces_.push_back(finiteness);
    lookouts_.push_back({(text + " {}").str(), isProductOperand});
  }

  func::FuncOp model_;
  OpBuilder builder_;
  DenseMap<Value, Value> found_;
  DenseMap<Value, Finiteness> constants_;
  std::vector<Lookout> &lookouts_;
  /// The place of its own among them.
  size_t first_;
  SmallVector<Value> pieces_;
};

} // namespace

FailureOr<std::vector<Lookout>> turnIntoProbe(ModuleOp model, StringRef precision) {
  func::FuncOp function = *model.getOps<func::FuncOp>().begin();
  for (unsigned number : llvm::seq(function.getNumResults()))
    function.removeResultAttr(number, kFeedsAttribute);
  PassManager outline(model.getContext()), passes(model.getContext());
  outline.addPass(createOutlineSegments());
  addPassesThroughPrecision(passes.nest<func::FuncOp>(), precision);
  if (failed(outline.run(model)))
    return failure();
  SmallVector<ModuleOp> parts = flatPartsOf(model);
  if (failed(agreeOnState(parts, precision)))
    return failure();
  std::vector<Lookout> lookouts;
  std::deque<Prober> probers;
  for (ModuleOp part : parts) {
    if (failed(passes.run(part)))
      return failure();
    probers.emplace_back(*part.getOps<func::FuncOp>().begin(), lookouts);
  }
  if (!lookouts.empty())
    for (Prober &prober : probers)
      prober.report(&prober == &probers.front(), &prober == &probers.back());
  return lookouts;
}

} // namespace tilewright
