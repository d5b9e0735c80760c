// State lies in one buffer, whichever schedule or entry point reads its first corner.

#include "tilewright/passes/Extents.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/State.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

struct EntryPoint {
  func::FuncOp function;
  Signature signature;
  bool hasChanged = false;
};

/// An argument or a result.
struct Port {
  EntryPoint *entry;
  unsigned number;
  bool isResult;

  OpOperand &returned() const { return entry->function.front().getTerminator()->getOpOperand(number); }
  Value value() const { return isResult ? returned().get() : entry->function.getArgument(number); }
  std::vector<ExtentFormula> &extents() const {
    return (isResult ? entry->signature.outputs : entry->signature.inputs)[number];
  }
  bool isOpen(size_t axis) const { return axis < extents().size() && (isResult || !extents()[axis].isConstant()); }
};

/// Pads or cuts the ends of all axes.
Value resized(OpBuilder &builder, Value tensor, ArrayRef<int64_t> shape) {
  if (shapeOf(tensor) == shape)
    return tensor;
  Shape growth;
  for (auto [to, from] : llvm::zip_equal(shape, shapeOf(tensor)))
    growth.push_back(to - from);
  return PadOp::create(builder, tensor.getLoc(), typeOf(tensor).clone(shape), tensor, Shape(shape.size(), 0), growth,
                       nullptr);
}

/// The argument of which `tensor` is a first corner, or a padded one; or null.
BlockArgument argumentUnder(Value tensor) {
  auto isZero = [](int64_t amount) { return amount == 0; };
  for (PadOp pad; (pad = tensor.getDefiningOp<PadOp>()) && llvm::all_of(pad.getLow(), isZero);)
    tensor = pad.getInput();
  return dyn_cast<BlockArgument>(tensor);
}

void widenArgument(const Port &port, ArrayRef<int64_t> shape) {
  Value argument = port.value();
  RankedTensorType old = typeOf(argument);
  argument.setType(old.clone(shape));
  auto builder = OpBuilder::atBlockBegin(&port.entry->function.front());
  if (Value corner = resized(builder, argument, old.getShape()); corner != argument)
    argument.replaceAllUsesExcept(corner, corner.getDefiningOp());
}

/// Whether `places` are an extent of the signature, or count on from one, as those do at which the importer appends.
bool followsExtent(Value places, const Signature &signature) {
  if (auto reshape = places.getDefiningOp<ReshapeOp>())
    places = reshape.getInput();
  if (auto sum = places.getDefiningOp<ElementwiseOp>();
      sum && sum.getFunction() == "add" &&
      isa_and_present<IotaOp, arith::ConstantOp>(sum.getInputs()[1].getDefiningOp()))
    places = sum.getInputs()[0];
  auto extent = dyn_cast<BlockArgument>(places);
  return extent && extent.getArgNumber() >= signature.inputs.size();
}

void widenResult(const Port &port, StringRef state, ArrayRef<int64_t> shape) {
  Value result = port.value();
  for (int64_t extent : port.extents().empty() ? shapeOf(result) : ArrayRef<int64_t>())
    port.extents().push_back(ExtentFormula::constant(extent));
  OpBuilder builder(port.returned().getOwner());
  auto scatter = result.getDefiningOp<ScatterOp>();
  auto place = scatter ? scatter.getIndices().getDefiningOp<BroadcastOp>() : nullptr;
  BlockArgument argument = place ? argumentUnder(scatter.getInput()) : nullptr;
  if (!argument || argument != argumentNamed(port.entry->function, state) || shapeOf(argument) != shape ||
      !followsExtent(place.getInput(), port.entry->signature)) {
    port.returned().set(resized(builder, result, shape));
    return;
  }
  builder.setInsertionPoint(scatter);
  Shape slice(shape);
  slice[scatter.getAxis()] = shapeOf(place)[scatter.getAxis()];
  Value places = BroadcastOp::create(builder, place.getLoc(), typeOf(place).clone(slice), place.getInput());
  Value whole = ScatterOp::create(builder, scatter.getLoc(), argument.getType(), scatter.getKind(), argument, places,
                                  resized(builder, scatter.getUpdates(), slice), scatter.getAxis());
  result.replaceAllUsesWith(resized(builder, whole, shapeOf(result)));
  port.returned().set(whole);
}

LogicalResult fit(StringRef state, ArrayRef<Port> ports) {
  const Port *model = llvm::find_if(ports, [](const Port &port) { return !port.isResult && !port.extents().empty(); });
  if (model == ports.end())
    model = llvm::find_if(ports, [](const Port &port) { return !port.isResult; });
  if (model == ports.end() || llvm::all_of(ports, [](const Port &port) { return port.extents().empty(); }))
    return success();
  Shape shape(shapeOf(model->value()));
  auto suits = [&](const Port &port) {
    ArrayRef<int64_t> own = shapeOf(port.value());
    return own.size() == shape.size() && elementTypeOf(port.value()) == elementTypeOf(model->value()) &&
           llvm::all_of(llvm::seq(own.size()), [&](size_t axis) {
             return model->isOpen(axis) ? port.isResult || port.isOpen(axis)
                                        : own[axis] == shape[axis] || (port.isOpen(axis) && own[axis] < shape[axis]);
           });
  };
  SmallVector<Port> sharing = llvm::filter_to_vector(ports, suits);
  for (const Port &port : sharing) {
    size_t dimensions = port.entry->signature.dimensions.size();
    if (!llvm::all_of(port.extents(), [&](const ExtentFormula &extent) { return extent.isValid(dimensions); }))
      return emitError(port.entry->function.getLoc())
             << "output '" << resultNameOf(port.entry->function, port.number) << "' cannot feed '" << state
             << "': its shape comes from data, and the next call must be planned before that is known";
    for (auto [extent, own] : llvm::zip_equal(shape, shapeOf(port.value())))
      extent = std::max(extent, own);
  }
  for (const Port &port : sharing) {
    port.isResult ? widenResult(port, state, shape) : widenArgument(port, shape);
    port.entry->hasChanged = true;
  }
  return success();
}

} // namespace

LogicalResult fitGrowingState(ArrayRef<func::FuncOp> entryPoints) {
  std::vector<EntryPoint> entries;
  for (func::FuncOp function : entryPoints) {
    Signature fixed;
    fixed.inputs.resize(function.getNumArguments());
    fixed.outputs.resize(function.getNumResults());
    Signature own = Signature::of(function->getParentOfType<ModuleOp>()).value_or(fixed);
    // A damaged signature is refused later.
    if (function.isExternal() || own.inputs.size() > function.getNumArguments() ||
        own.outputs.size() > function.getNumResults())
      return success();
    entries.push_back({function, own});
  }
  // Each state's arguments come before its results.
  std::map<std::string, SmallVector<Port>> states;
  for (EntryPoint &entry : entries)
    for (unsigned number = 0; number < entry.signature.inputs.size(); ++number)
      states[argumentNameOf(entry.function, number)].push_back({&entry, number, false});
  for (EntryPoint &entry : entries)
    for (unsigned number = 0; number < entry.signature.outputs.size(); ++number)
      if (auto fed = entry.function.getResultAttrOfType<StringAttr>(number, kFeedsAttribute))
        states[fed.str()].push_back({&entry, number, true});
  for (const auto &[state, ports] : states)
    if (ports.back().isResult && failed(fit(state, ports)))
      return failure();

  for (auto &[function, signature, hasChanged] : entries) {
    if (!hasChanged)
      continue;
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function.front())))
      if (isOpTriviallyDead(&op))
        op.erase();
    function.setType(FunctionType::get(function.getContext(), function.front().getArgumentTypes(),
                                       function.front().getTerminator()->getOperandTypes()));
    signature.writeTo(function->getParentOfType<ModuleOp>());
  }
  return success();
}

} // namespace tilewright
