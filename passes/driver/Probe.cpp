#include "passes/driver/Probe.h"

#include "passes/front/Decompose.h"
#include "tilewright/passes/Pipeline.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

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

class Prober {
public:
  explicit Prober(func::FuncOp model) : model_(model), builder_(model) {}

  std::vector<Lookout> run() {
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
    if (pieces_.empty())
      return {};
    Operation *returned = model_.front().getTerminator();
    builder_.setInsertionPoint(returned);
    // The function's own location is a path, which must not reach the binary.
    returned->setOperands(concatenate(Emitter(builder_, pieces_.back().getLoc()), pieces_, 0));
    model_.removeResAttrsAttr();
    model_.setFunctionType(builder_.getFunctionType(model_.getArgumentTypes(), returned->getOperandTypes()));
    eraseUnused(model_.front());
    return lookouts_;
  }

private:
  void watchOperand(GenericOp reader, Value tensor, bool isProductOperand) {
    if (!holdsFloats(tensor))
      return;
    Value source = Access::of(tensor).source;
    if (!isConstant(source)) {
      if (isProductOperand || (isa<BlockArgument>(source) && !found_.contains(tensor)))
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
    Value &finiteness = found_[tensor];
    if (!finiteness)
      finiteness = buildFiniteness(Emitter(builder_, node.getLoc()), inspectable(builder_, tensor));
    pieces_.push_back(finiteness);
    lookouts_.push_back({(placeNameOf(node.getLoc()) + " " + verb + " {}").str(), isProductOperand});
  }

  func::FuncOp model_;
  OpBuilder builder_;
  DenseMap<Value, Value> found_;
  DenseMap<Value, Finiteness> constants_;
  std::vector<Lookout> lookouts_;
  SmallVector<Value> pieces_;
};

} // namespace

FailureOr<std::vector<Lookout>> turnIntoProbe(ModuleOp model, StringRef precision) {
  func::FuncOp function = *model.getOps<func::FuncOp>().begin();
  for (unsigned number : llvm::seq(function.getNumResults()))
    function.removeResultAttr(number, kFeedsAttribute);
  PassManager passes(model.getContext());
  addPassesThroughPrecision(passes.nest<func::FuncOp>(), precision);
  if (failed(passes.run(model)))
    return failure();
  return Prober(function).run();
}

} // namespace tilewright
