// Models work out shapes in small tensors of integers. Following that arithmetic tells which extents are equal, and
// their bounds.

#include "lib/onnx/LiveExtents.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

using Range = Extent::Range;

/// Enough for the pads of any tensor.
constexpr int64_t kMostElements = 128;
/// These bound the work on long chains. Beyond them, a tensor counts as data of which nothing is known.
constexpr int kDeepestArithmetic = 256, kDeepestRange = 8;
constexpr size_t kMostTerms = 64;

bool isFollowed(Value tensor) {
  return tt::elementTypeOf(tensor).isInteger() && tt::typeOf(tensor).getNumElements() <= kMostElements;
}

bool onlyMoves(Operation *op) {
  return isa_and_present<tt::ReshapeOp, tt::BroadcastOp, tt::TransposeOp, tt::SliceOp, tt::ConcatOp>(op);
}

Range rangeOfType(Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  if (width >= 32)
    return {};
  return width == 1 || type.isUnsignedInteger() ? Range{0, (1 << width) - 1}
                                                : Range{-(1 << (width - 1)), (1 << (width - 1)) - 1};
}

bool holds(Type type, Range range) {
  unsigned width = std::min(type.getIntOrFloatBitWidth(), 63U);
  bool isUnsigned = width == 1 || type.isUnsignedInteger();
  int64_t highest = static_cast<int64_t>(llvm::maxUIntN(isUnsigned ? width : width - 1));
  return type.isSignlessInteger(64) || (range.lowest >= (isUnsigned ? 0 : -highest - 1) && range.highest <= highest);
}

Shape numbersOf(Value constant) {
  tt::ConstantData data = *tt::ConstantData::of(underlyingConstant(constant));
  Type type = tt::elementTypeOf(constant);
  unsigned width = type.isUnsignedInteger() || type.isInteger(1) ? 64 : type.getIntOrFloatBitWidth();
  Shape numbers;
  for (int64_t position = 0; position < data.type().getNumElements(); ++position)
    numbers.push_back(llvm::SignExtend64(data.bitsAt(position), width));
  return numbers;
}

Range rangeOf(Value tensor, int depth);

/// Whatever the result's type can hold.
Range rangeOfResult(Operation *op, int depth) {
  auto operand = [&](unsigned i) { return rangeOf(op->getOperand(i), depth); };
  auto either = [](Range a, Range b) { return Range{std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)}; };
  int64_t count = tt::typeOf(op->getResult(0)).getNumElements();
  if (isa<tt::IotaOp>(op))
    return {0, count - 1};
  if (isa<tt::ArgmaxOp, tt::ArgminOp, tt::TopKOp>(op) && !op->hasAttr("values"))
    return {0, *llvm::max_element(tt::shapeOf(op->getOperand(0))) - 1};
  if (isa<tt::CastOp, tt::GatherOp, tt::GatherNdOp>(op) || (onlyMoves(op) && op->getNumOperands() == 1))
    return operand(0);
  if (auto reduce = dyn_cast<tt::ReduceOp>(op); reduce && reduce.getKind() != "prod" && count > 0) {
    int64_t terms = tt::typeOf(reduce.getInput()).getNumElements() / count;
    Extent sum = Extent::element(nullptr, 0, 0, "", operand(0)) * (reduce.getKind() == "sum" ? terms : 1);
    return terms > 0 ? Range{sum.lowest(), sum.highest()} : Range();
  }
  auto map = dyn_cast<tt::ElementwiseOp>(op);
  StringRef function = map ? map.getFunction() : "";
  if (function == "select")
    return either(operand(1), operand(2));
  if (!llvm::is_contained({"min", "max", "add", "sub"}, function))
    return {};
  Extent a = Extent::element(nullptr, 0, 0, "", operand(0)), b = Extent::element(nullptr, 0, 1, "", operand(1));
  Extent result = function == "min"   ? a.atMost(b)
                  : function == "max" ? a.atLeast(b)
                  : function == "add" ? a + b
                                      : a - b;
  return {result.lowest(), result.highest()};
}

Range rangeOf(Value tensor, int depth) {
  Type type = tt::elementTypeOf(tensor);
  if (!type.isInteger())
    return {};
  if (underlyingConstant(tensor) && tt::typeOf(tensor).getNumElements() > 0) {
    auto [lowest, highest] = std::ranges::minmax(numbersOf(tensor));
    auto limited = [](int64_t end) { return std::clamp(end, -Extent::kUnbounded, Extent::kUnbounded); };
    return {limited(lowest), limited(highest)};
  }
  Operation *op = tensor.getDefiningOp();
  Range range = op && depth > 0 ? rangeOfResult(op, depth - 1) : Range();
  bool hasEnd = range.lowest > -Extent::kUnbounded || range.highest < Extent::kUnbounded;
  bool isOpenWord = type.isSignlessInteger(32) && isa_and_present<tt::ElementwiseOp>(op) &&
                    llvm::is_contained({"min", "max"}, cast<tt::ElementwiseOp>(op).getFunction());
  return hasEnd && (holds(type, range) || isOpenWord) ? range : rangeOfType(type);
}

/// Whether sums and products of a few such cannot overflow their coefficients.
bool isModest(const Extent &extent) {
  return llvm::isInt<32>(extent.constant()) && extent.terms().size() <= kMostTerms &&
         llvm::all_of(extent.terms(), [](const Extent::Term &term) { return llvm::isInt<32>(term.coefficient); });
}

std::optional<Extent> apply(StringRef function, ArrayRef<Extent> x, bool areBooleans) {
  if (function == "select" && x[0].known())
    return x[x[0] == 0 ? 2 : 1];
  if (function == "min" || function == "max")
    return function == "min" ? x[0].atMost(x[1]) : x[0].atLeast(x[1]);
  if (!llvm::all_of(x, isModest))
    return std::nullopt;
  if (function == "add" || function == "sub" || function == "neg")
    return function == "add" ? x[0] + x[1] : function == "sub" ? x[0] - x[1] : 0 - x[0];
  if (function == "mul" || (function == "and" && areBooleans))
    return x[0] * x[1];
  if (areBooleans && (function == "not" || function == "or"))
    return function == "not" ? 1 - x[0] : x[0].atLeast(x[1]);
  // The others are put in terms of differences, which must not overflow.
  if (!llvm::all_of(x, std::mem_fn(&Extent::fitsWord)))
    return std::nullopt;
  if (function == "select")
    return x[2] + x[0] * (x[1] - x[2]);
  if (function == "abs" || function == "relu")
    return x[0].atLeast(function == "abs" ? 0 - x[0] : 0);
  if (function == "eq" || function == "ne")
    return function == "eq" ? (x[0] - x[1]).isZero() : 1 - (x[0] - x[1]).isZero();
  if (function == "lt" || function == "ge")
    return function == "lt" ? (x[0] - x[1]).isNegative() : 1 - (x[0] - x[1]).isNegative();
  if (function == "gt" || function == "le")
    return function == "gt" ? (x[1] - x[0]).isNegative() : 1 - (x[1] - x[0]).isNegative();
  if (!llvm::is_contained({"div", "rem", "mod"}, function) || x[1].lowest() < 0)
    return std::nullopt;
  Extent towardZero = function == "mod" ? x[0] : x[0] + x[0].isNegative() * (x[1] - 1);
  Extent quotient = x[0].over(x[1]).value_or(towardZero.floorDiv(x[1]));
  if (function == "div")
    return quotient;
  // The bounds change nothing, but cannot be seen from the difference.
  return (x[0] - quotient * x[1]).clamp(function == "mod" || x[0].lowest() >= 0 ? 0 : 1 - x[1], x[1] - 1);
}

/// Numbers the elements of some tensors, so that moving the numbers shows where the elements go.
class Numbering {
public:
  explicit Numbering(Node &node) : node_(node) {}

  Tensor add(const LiveShape &elements, Integers shape) {
    Tensor numbers = node_.vector(axesFrom(std::ssize(all_), std::ssize(all_) + std::ssize(elements))).reshape(shape);
    all_.append(elements);
    return numbers;
  }

  std::optional<LiveShape> read(Tensor numbers) const {
    numbers = node_.fold(numbers);
    if (!numbers)
      return std::nullopt;
    return LiveShape(llvm::map_to_vector(numbersOf(numbers.value()), [&](int64_t number) { return all_[number]; }));
  }

private:
  Node &node_;
  LiveShape all_;
};

} // namespace

Range rangeOfElements(Value tensor) { return rangeOf(tensor, kDeepestRange); }

std::optional<LiveShape> LiveExtents::workOut(Node &node, Operation *op) {
  if (!op || !isa<tt::Composite>(op) || depth_ > kDeepestArithmetic || !llvm::all_of(op->getOperands(), isFollowed))
    return std::nullopt;
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Value result = op->getResult(0);
  Type type = tt::elementTypeOf(result);
  Numbering numbering(node);
  auto numbered = [&](Value operand) { return numbering.add(elementsOf(node, {node, operand}), tt::shapeOf(operand)); };

  if (onlyMoves(op) || (isa<tt::GatherOp>(op) && underlyingConstant(op->getOperand(1)))) {
    SmallVector<Value> operands(op->getOperands());
    for (Value &operand : MutableArrayRef(operands).drop_back(isa<tt::GatherOp>(op)))
      operand = numbered(operand).value();
    if (node.hasFailed())
      return std::nullopt;
    Operation *moved = node.builder().clone(*op);
    moved->setOperands(operands);
    moved->getResult(0).setType(tt::typeOf(result).clone(node.builder().getI64Type()));
    return numbering.read({node, moved->getResult(0)});
  }

  SmallVector<LiveShape, 3> operands;
  auto reduce = dyn_cast<tt::ReduceOp>(op);
  auto map = dyn_cast<tt::ElementwiseOp>(op);
  if (!map && !isa<tt::CastOp>(op) && !(reduce && tt::typeOf(result).getNumElements() == 1))
    return std::nullopt;
  for (Value operand : op->getOperands()) {
    std::optional<LiveShape> elements =
        map ? numbering.read(numbered(operand).broadcast(tt::shapeOf(result))) : elementsOf(node, {node, operand});
    if (!elements || elements->empty())
      return std::nullopt;
    // The device reduces data in one step, and would add up a polynomial's terms one by one.
    if (reduce && !shapes_.contains(operand) && llvm::any_of(*elements, std::mem_fn(&Extent::comesFromData)) &&
        reduce.getKind() == "sum")
      return std::nullopt;
    operands.push_back(*elements);
  }
  LiveShape elements;
  for (size_t i = 0; i < operands[0].size(); ++i) {
    SmallVector<Extent, 3> x;
    for (const LiveShape &operand : operands)
      x.push_back(operand[i]);
    std::optional<Extent> element = x[0];
    if (map)
      element = apply(map.getFunction(), x, tt::elementTypeOf(op->getOperands().back()).isInteger(1));
    else if (reduce && i > 0)
      element = apply(reduce.getKind() == "sum"    ? "add"
                      : reduce.getKind() == "prod" ? "mul"
                                                   : reduce.getKind(),
                      {elements.pop_back_val(), x[0]}, false);
    else if (type.isInteger(1))
      element = apply("ne", {x[0], 0}, false);
    // The device would wrap it.
    if (!element || !holds(type, {element->lowest(), element->highest()}))
      return std::nullopt;
    elements.push_back(*element);
  }
  return elements;
}

LiveShape LiveExtents::elementsOf(Node &node, Tensor x) {
  Value tensor = x.value();
  if (!x || !node.require(x.size() <= kMostElements && !x.isFloat(), "a shape or a place must be a few integers"))
    return {};
  if (underlyingConstant(tensor))
    return numbersOf(tensor);
  if (auto found = elements_.find(tensor); found != elements_.end())
    return found->second;
  std::optional<LiveShape> elements = workOut(node, tensor.getDefiningOp());
  if (!elements) {
    auto source = tensor.getLoc()->findInstanceOf<NameLoc>();
    std::string name = "a value of '" + (source ? source.getName().str() : "") + "'";
    Range range = rangeOfElements(tensor);
    elements.emplace();
    for (int64_t position = 0; position < x.size(); ++position)
      elements->push_back(Extent::element(tensor, position, ++serial_, name, range));
  }
  return elements_[tensor] = *elements;
}

Tensor LiveExtents::tensorOf(Node &node, const LiveShape &elements, Integers shape, Type element) {
  if (std::optional<Shape> numbers = elements.known())
    return node.vector(*numbers).reshape(shape).cast(element);
  llvm::SaveAndRestore following(isFollowing_, true);
  auto scalars = llvm::map_to_vector(elements, [&](const Extent &each) { return scalarOf(node, each, element); });
  Tensor tensor = (scalars.size() == 1 ? scalars[0] : node.stack(scalars, 0)).reshape(shape);
  if (tensor) {
    elements_[tensor.value()] = elements;
    shapes_.insert(tensor.value());
  }
  return tensor;
}

Tensor LiveExtents::followShapes(Node &node, Tensor result) {
  Operation *op = result.value().getDefiningOp();
  if (isFollowing_ || !isFollowed(result.value()) ||
      llvm::none_of(op->getOperands(), [&](Value operand) { return shapes_.contains(operand); }))
    return result;
  llvm::SaveAndRestore following(isFollowing_, true);
  std::optional<LiveShape> elements = workOut(node, op);
  if (!elements)
    return result;
  // The runtime works out single numbers. The device does a vector's arithmetic sooner than it joins its elements.
  if (elements->known() || (elements->size() == 1 && !elements->front().comesFromData()))
    return tensorOf(node, *elements, result.shape(), result.element());
  elements_[result.value()] = *elements;
  shapes_.insert(result.value());
  return result;
}

} // namespace tilewright::importer
