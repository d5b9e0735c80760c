// The result type of each composite. Messages name no op, since ONNX users meet them at their own nodes.

#include "tilewright/tt/Composites.h"

#include "tilewright/tensor/Rank.h"
#include "tilewright/tt/Scalar.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int64_t kLargestExtent = INT32_MAX;
constexpr int64_t kMostElements = int64_t{1} << 36;

/// Reports an error, and stands for "no" as either kind of result.
struct Refusal {
  template <typename... Parts>
  explicit Refusal(Operation *op, Parts &&...parts) {
    (emitError(op->getLoc()) << ... << std::forward<Parts>(parts));
  }
  operator bool() const { return false; }
  operator RankedTensorType() const { return {}; }
};

/// A refusal of extents, which may concern only a branch that is never taken. Its diagnostic has metadata to say so.
template <typename... Parts>
Refusal misfit(Operation *op, Parts &&...parts) {
  ScopedDiagnosticHandler mark(op->getContext(), [](Diagnostic &said) {
    said.getMetadata().emplace_back(StringRef("misfit"));
    return failure();
  });
  return Refusal(op, std::forward<Parts>(parts)...);
}

RankedTensorType resultType(Operation *op, ArrayRef<int64_t> shape, Type element) {
  if (const char *problem = shapeProblem(shape))
    return Refusal(op, "the result's shape ", describe(shape), " ", problem);
  return RankedTensorType::get(shape, element);
}

bool checkAxis(Operation *op, int64_t axis, Value input) {
  int64_t rank = typeOf(input).getRank();
  if (axis < -rank || axis >= rank)
    return Refusal(op, "axis ", axis, " is out of range for shape ", describe(shapeOf(input)));
  return true;
}

/// Whether all `tensors` have one element type, of the accepted kinds.
bool checkElements(Operation *op, ValueRange tensors, ElementwiseFunction::Kinds accepts) {
  using enum ElementwiseFunction::Kinds;
  Type element = elementTypeOf(tensors.front());
  for (Value tensor : tensors)
    if (elementTypeOf(tensor) != element)
      return Refusal(op, "element types ", element, " and ", elementTypeOf(tensor), " differ");
  if (!(accepts & (isa<FloatType>(element) ? Floats : element.isInteger(1) ? Booleans : Integers)))
    return Refusal(op, "the operation is not defined on elements of type ", element);
  return true;
}

bool checkList(Operation *op, StringRef name, ArrayRef<int64_t> values, size_t count, int64_t lowest) {
  if (values.size() != count)
    return Refusal(op, name, " ", describe(values), " must have ", count, " entries");
  if (llvm::any_of(values, [&](int64_t value) { return value < lowest || value > kLargestExtent; }))
    return Refusal(op, name, " ", describe(values), " must lie between ", lowest, " and ", kLargestExtent);
  return true;
}

bool checkBroadcast(Operation *op, ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  if (broadcastShapes(from, to) != Shape(to))
    return misfit(op, "shape ", describe(from), " does not broadcast to ", describe(to));
  return true;
}

bool checkReduction(Operation *op, StringRef kind, Value input) {
  if (!llvm::is_contained({"sum", "mean", "max", "min", "prod"}, kind))
    return Refusal(op, "unknown reduction '", kind, "'; the kinds are sum, mean, max, min and prod");
  bool orders = kind == "max" || kind == "min";
  return checkElements(op, input, orders ? ElementwiseFunction::Anything : ElementwiseFunction::Numbers);
}

bool checkIndices(Operation *op, Value indices) {
  Type element = elementTypeOf(indices);
  if (!element.isSignlessInteger(32) && !element.isSignlessInteger(64))
    return Refusal(op, "indices must be i32 or i64, not ", element);
  return true;
}

/// Whether each of `indices` can replace one coordinate of its own position in `input`.
bool checkElementIndices(Operation *op, Value input, Value indices, int64_t axis) {
  Shape shape(shapeOf(input));
  shape[fromFront(axis, shape.size())] = kLargestExtent;
  if (!llvm::all_of_zip(shapeOf(indices), shape, std::less_equal<>()))
    return misfit(op, "indices ", describe(shapeOf(indices)), " do not fit in shape ", describe(shapeOf(input)));
  return true;
}

RankedTensorType gathered(Operation *op, Value input, ArrayRef<int64_t> shape) {
  if (typeOf(input).getNumElements() == 0 && !llvm::is_contained(shape, 0))
    return misfit(op, "there is nothing to gather in shape ", describe(shapeOf(input)));
  return resultType(op, shape, elementTypeOf(input));
}

template <typename Op>
SlidingWindow windowOf(Op op, ArrayRef<int64_t> sizes) {
  auto filled = [](std::optional<ArrayRef<int64_t>> given, size_t count, int64_t usual) {
    return given ? Shape(*given) : Shape(count, usual);
  };
  return {Shape(sizes), filled(op.getStrides(), sizes.size(), 1), filled(op.getDilations(), sizes.size(), 1),
          filled(op.getPads(), 2 * sizes.size(), 0)};
}

bool checkSpatial(Operation *op, Value tensor) {
  if (typeOf(tensor).getRank() < 3)
    return Refusal(op, "shape ", describe(shapeOf(tensor)), " has no spatial dimension after its first two");
  return true;
}

RankedTensorType slide(Operation *op, Value input, int64_t channels, const SlidingWindow &window, bool ceil) {
  ArrayRef<int64_t> spatial = shapeOf(input).drop_front(2);
  size_t rank = spatial.size();
  if (!checkList(op, "window", window.sizes, rank, 1) || !checkList(op, "strides", window.strides, rank, 1) ||
      !checkList(op, "dilations", window.dilations, rank, 1) || !checkList(op, "pads", window.pads, 2 * rank, 0))
    return {};
  Shape shape{shapeOf(input)[0], channels};
  for (auto [i, extent] : llvm::enumerate(spatial)) {
    int64_t stride = window.strides[i];
    int64_t slack = extent + window.before(i) + window.after(i) - window.span(i) + (ceil ? stride - 1 : 0);
    if (slack < 0)
      return misfit(op, "window ", describe(window.sizes), " does not fit the padded input ", describe(spatial));
    int64_t last = slack / stride;
    shape.push_back(ceil && last * stride >= extent + window.before(i) ? last : last + 1);
  }
  return resultType(op, shape, elementTypeOf(input));
}

RankedTensorType inferNorm(Operation *op, int64_t axis) {
  Value input = op->getOperand(0);
  bool valid = checkElements(op, op->getOperands(), ElementwiseFunction::Floats) && checkAxis(op, axis, input) &&
               llvm::all_of(op->getOperands(),
                            [&](Value operand) { return checkBroadcast(op, shapeOf(operand), shapeOf(input)); });
  return valid ? typeOf(input) : nullptr;
}

RankedTensorType inferSearch(Operation *op, Value input, int64_t axis) {
  if (!checkElements(op, input, ElementwiseFunction::Numbers) || !checkAxis(op, axis, input))
    return {};
  Shape shape(shapeOf(input));
  auto *searched = shape.begin() + fromFront(axis, shape.size());
  if (*searched == 0)
    return misfit(op, "axis ", axis, " is empty, so no element can win");
  shape.erase(searched);
  return resultType(op, shape, IntegerType::get(op->getContext(), 64));
}

} // namespace

const char *shapeProblem(ArrayRef<int64_t> shape) {
  if (shape.size() > kMaxRank)
    return "has more than 64 dimensions";
  int64_t elements = 1;
  for (int64_t extent : shape) {
    if (extent < 0)
      return "has a negative extent";
    if (extent > kLargestExtent || extent > kMostElements / elements)
      return "is too large for any device";
    elements *= std::max<int64_t>(extent, 1);
  }
  return nullptr;
}

std::string describe(ArrayRef<int64_t> values) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleaveComma(values.take_front(kMaxRank), stream);
  return "[" + text + (values.size() > kMaxRank ? ", ...]" : "]");
}

std::optional<Shape> broadcastShapes(ArrayRef<int64_t> first, ArrayRef<int64_t> second) {
  if (first.size() < second.size())
    std::swap(first, second);
  Shape shape(first);
  for (auto [extent, other] : llvm::zip(llvm::reverse(shape), llvm::reverse(second))) {
    if (extent == 1)
      extent = other;
    else if (other != 1 && other != extent)
      return std::nullopt;
  }
  return shape;
}

Type signless(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return tensor.clone(signless(tensor.getElementType()));
  return isa<IntegerType>(type) ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth()) : type;
}

SlidingWindow SlidingWindow::of(ConvOp op) { return windowOf(op, shapeOf(op.getWeights()).drop_front(2)); }
SlidingWindow SlidingWindow::of(PoolOp op) { return windowOf(op, op.getWindow()); }

RankedTensorType ElementwiseOp::inferType() {
  const ElementwiseFunction *function = ElementwiseFunction::find(getFunction());
  if (!function)
    return Refusal(*this, "unknown element-wise function '", getFunction(), "'");
  if (getInputs().size() != function->arity)
    return Refusal(*this, "'", getFunction(), "' takes ", function->arity, " operands, not ", getInputs().size());
  bool chooses = function->form == ElementwiseFunction::Choice;
  if (chooses && !elementTypeOf(getInputs()[0]).isInteger(1))
    return Refusal(*this, "the condition must be i1, not ", elementTypeOf(getInputs()[0]));
  if (!checkElements(*this, getInputs().drop_front(chooses), function->accepts))
    return {};
  Shape shape;
  for (Value input : getInputs()) {
    std::optional<Shape> joint = broadcastShapes(shape, shapeOf(input));
    if (!joint)
      return misfit(*this, "shapes ", describe(shape), " and ", describe(shapeOf(input)), " do not broadcast");
    shape = *joint;
  }
  bool tests = function->form == ElementwiseFunction::Test;
  return resultType(*this, shape, tests ? IntegerType::get(getContext(), 1) : elementTypeOf(getInputs().back()));
}

RankedTensorType CastOp::inferType() { return typeOf(getInput()).clone(elementTypeOf(getResult())); }

RankedTensorType BitcastOp::inferType() {
  Type from = elementTypeOf(getInput()), to = elementTypeOf(getResult());
  if (std::max(from.getIntOrFloatBitWidth(), 8U) != std::max(to.getIntOrFloatBitWidth(), 8U))
    return Refusal(*this, "element types ", from, " and ", to, " differ in width");
  return typeOf(getInput()).clone(to);
}

RankedTensorType MatmulOp::inferType() {
  if (!checkElements(*this, getOperands(), ElementwiseFunction::Numbers))
    return {};
  ArrayRef<int64_t> left = shapeOf(getLeft()), right = shapeOf(getRight());
  auto batchOf = [](ArrayRef<int64_t> shape) { return shape.drop_back(std::min<size_t>(2, shape.size())); };
  std::optional<Shape> shape = broadcastShapes(batchOf(left), batchOf(right));
  if (left.empty() || right.empty() || !shape || left.back() != right[batchOf(right).size()])
    return misfit(*this, "cannot multiply matrices of shapes ", describe(left), " and ", describe(right));
  if (left.size() > 1)
    shape->push_back(left[left.size() - 2]);
  if (right.size() > 1)
    shape->push_back(right.back());
  return resultType(*this, *shape, elementTypeOf(getLeft()));
}

RankedTensorType ConvOp::inferType() {
  if (!checkElements(*this, getOperands(), ElementwiseFunction::Numbers) || !checkSpatial(*this, getInput()) ||
      !checkSpatial(*this, getWeights()))
    return {};
  int64_t groups = getGroups().value_or(1), channels = shapeOf(getInput())[1];
  ArrayRef<int64_t> weights = shapeOf(getWeights());
  if (groups < 1 || channels % groups || weights[0] % groups || weights[1] != channels / groups)
    return misfit(*this, "weights ", describe(weights), " do not suit ", channels, " channels in ", groups, " groups");
  if (getBias() && shapeOf(getBias()) != weights.take_front())
    return Refusal(*this, "the bias must have shape [", weights[0], "], not ", describe(shapeOf(getBias())));
  return slide(*this, getInput(), weights[0], SlidingWindow::of(*this), /*ceil=*/false);
}

RankedTensorType PoolOp::inferType() {
  bool searches = getKind() == "argmax";
  if (!checkReduction(*this, searches ? "max" : getKind(), getInput()) || !checkSpatial(*this, getInput()))
    return {};
  if (searches && typeOf(getInput()).getNumElements() > kLargestExtent)
    return Refusal(*this, "shape ", describe(shapeOf(getInput())), " has too many elements to number them");
  RankedTensorType type = slide(*this, getInput(), shapeOf(getInput())[1], SlidingWindow::of(*this), getCeil());
  return type && searches ? type.clone(IntegerType::get(getContext(), 64)) : type;
}

RankedTensorType SoftmaxOp::inferType() { return inferNorm(*this, getAxis()); }
RankedTensorType LayerNormOp::inferType() { return inferNorm(*this, getAxis()); }
RankedTensorType RmsNormOp::inferType() { return inferNorm(*this, getAxis()); }
RankedTensorType ArgmaxOp::inferType() { return inferSearch(*this, getInput(), getAxis()); }
RankedTensorType ArgminOp::inferType() { return inferSearch(*this, getInput(), getAxis()); }

RankedTensorType TopKOp::inferType() {
  if (!checkElements(*this, getInput(), ElementwiseFunction::Numbers) || !checkAxis(*this, getAxis(), getInput()))
    return {};
  Shape shape(shapeOf(getInput()));
  int64_t extent = std::exchange(shape[fromFront(getAxis(), shape.size())], getCount());
  if (getCount() < 0 || getCount() > extent)
    return misfit(*this, "cannot take ", getCount(), " of ", extent, " elements");
  return resultType(*this, shape, getValues() ? elementTypeOf(getInput()) : IntegerType::get(getContext(), 64));
}

RankedTensorType ReduceOp::inferType() {
  if (!checkReduction(*this, getKind(), getInput()))
    return {};
  Shape shape(shapeOf(getInput()));
  constexpr int64_t kReduced = -1;
  for (int64_t axis : getAxes()) {
    if (!checkAxis(*this, axis, getInput()))
      return {};
    if (std::exchange(shape[fromFront(axis, shape.size())], kReduced) == kReduced)
      return Refusal(*this, "axes ", describe(getAxes()), " name a dimension twice");
  }
  if (getKeep())
    llvm::replace(shape, kReduced, int64_t{1});
  llvm::erase(shape, kReduced);
  return resultType(*this, shape, elementTypeOf(getInput()));
}

RankedTensorType ReshapeOp::inferType() {
  RankedTensorType type = resultType(*this, shapeOf(getResult()), elementTypeOf(getInput()));
  if (type && type.getNumElements() != typeOf(getInput()).getNumElements())
    return misfit(*this, "cannot reshape ", describe(shapeOf(getInput())), " to ", describe(type.getShape()));
  return type;
}

RankedTensorType BroadcastOp::inferType() {
  if (!checkBroadcast(*this, shapeOf(getInput()), shapeOf(getResult())))
    return {};
  return resultType(*this, shapeOf(getResult()), elementTypeOf(getInput()));
}

RankedTensorType TransposeOp::inferType() {
  ArrayRef<int64_t> shape = shapeOf(getInput()), order = getPermutation();
  auto dimensions = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  if (!std::ranges::is_permutation(order, dimensions))
    return Refusal(*this, describe(order), " is not a permutation of ", shape.size(), " dimensions");
  return resultType(*this, applyPermutation(shape, order), elementTypeOf(getInput()));
}

RankedTensorType SliceOp::inferType() {
  ArrayRef<int64_t> shape = shapeOf(getInput());
  Shape steps = getSteps() ? Shape(*getSteps()) : Shape(shape.size(), 1);
  if (!checkList(*this, "starts", getStarts(), shape.size(), 0) ||
      !checkList(*this, "sizes", getSizes(), shape.size(), 0) ||
      !checkList(*this, "steps", steps, shape.size(), -kLargestExtent))
    return {};
  for (auto [extent, start, size, step] : llvm::zip(shape, getStarts(), getSizes(), steps))
    if (int64_t last = start + (size - 1) * step; size > 0 && (last < 0 || std::max(start, last) >= extent))
      return Refusal(*this, "the slice from ", start, " to ", last, " leaves a dimension of extent ", extent);
  return resultType(*this, getSizes(), elementTypeOf(getInput()));
}

RankedTensorType PadOp::inferType() {
  Shape shape(shapeOf(getInput()));
  Type element = elementTypeOf(getInput());
  if (!checkList(*this, "low", getLow(), shape.size(), -kLargestExtent) ||
      !checkList(*this, "high", getHigh(), shape.size(), -kLargestExtent))
    return {};
  if (getFill() && (!isa<IntegerAttr, FloatAttr>(*getFill()) || getFill()->getType() != signless(element)))
    return Refusal(*this, "the fill must be a number of type ", signless(element));
  for (auto [extent, low, high] : llvm::zip(shape, getLow(), getHigh()))
    extent += low + high;
  return resultType(*this, shape, element);
}

RankedTensorType ConcatOp::inferType() {
  if (getInputs().empty())
    return Refusal(*this, "there is nothing to concatenate");
  Value first = getInputs().front();
  if (!checkElements(*this, getInputs(), ElementwiseFunction::Anything) || !checkAxis(*this, getAxis(), first))
    return {};
  Shape shape(shapeOf(first));
  int64_t axis = fromFront(getAxis(), shape.size());
  for (Value input : getInputs().drop_front()) {
    Shape other(shapeOf(input));
    if (other.size() == shape.size()) {
      shape[axis] += other[axis];
      other[axis] = shape[axis];
    }
    if (other != shape)
      return misfit(*this, "shapes ", describe(shapeOf(first)), " and ", describe(shapeOf(input)),
                    " differ outside axis ", axis);
  }
  return resultType(*this, shape, elementTypeOf(first));
}

RankedTensorType GatherOp::inferType() {
  if (!checkIndices(*this, getIndices()) || !checkAxis(*this, getAxis(), getInput()))
    return {};
  Shape shape(shapeOf(getInput()));
  ArrayRef<int64_t> indices = shapeOf(getIndices());
  int64_t axis = fromFront(getAxis(), shape.size());
  if (!getElements()) {
    shape.insert(shape.erase(shape.begin() + axis), indices.begin(), indices.end());
    return gathered(*this, getInput(), shape);
  }
  if (!checkElementIndices(*this, getInput(), getIndices(), axis))
    return {};
  return gathered(*this, getInput(), indices);
}

RankedTensorType GatherNdOp::inferType() {
  if (!checkIndices(*this, getIndices()))
    return {};
  ArrayRef<int64_t> input = shapeOf(getInput()), indices = shapeOf(getIndices());
  size_t batch = getBatch();
  if (batch >= indices.size() || indices.back() < 1 || batch + indices.back() > input.size() ||
      input.take_front(batch) != indices.take_front(batch))
    return Refusal(*this, "indices ", describe(indices), " with ", getBatch(),
                   " batch dimensions do not address shape ", describe(input));
  Shape shape(indices.drop_back());
  llvm::append_range(shape, input.drop_front(batch + indices.back()));
  return gathered(*this, getInput(), shape);
}

RankedTensorType ScatterOp::inferType() {
  if (!llvm::is_contained({"replace", "sum", "prod", "max", "min"}, getKind()))
    return Refusal(*this, "unknown scatter '", getKind(), "'; the kinds are replace, sum, prod, max and min");
  if ((getKind() != "replace" && !checkReduction(*this, getKind(), getInput())) ||
      !checkElements(*this, {getInput(), getUpdates()}, ElementwiseFunction::Anything) ||
      !checkIndices(*this, getIndices()) || !checkAxis(*this, getAxis(), getInput()) ||
      !checkElementIndices(*this, getInput(), getIndices(), getAxis()))
    return {};
  if (shapeOf(getUpdates()) != shapeOf(getIndices()))
    return Refusal(*this, "updates ", describe(shapeOf(getUpdates())), " must have the indices' shape ",
                   describe(shapeOf(getIndices())));
  return typeOf(getInput());
}

} // namespace tilewright::tt
