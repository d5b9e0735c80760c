#include "lib/stablehlo/Operators.h"

#include "lib/stablehlo/Import.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace tilewright::importer::hlo {
namespace {

const Translation *findTranslation(StringRef name) {
  name.consume_front("stablehlo.");
  for (TranslationTable *table : {elementwiseOperators, shapeOperators, contractionOperators, reductionOperators,
                                  indexingOperators, controlOperators})
    for (const Translation &entry : table())
      if (entry.name == name)
        return &entry;
  return nullptr;
}

bool isPlain(Type type) {
  Type element = cast<RankedTensorType>(type).getElementType();
  return element.isF16() || element.isBF16() || element.isF32() || element.isF64() ||
         (element.isInteger() && llvm::is_contained({1U, 8U, 16U, 32U, 64U}, element.getIntOrFloatBitWidth()));
}

Tensor translate(Node &node) {
  StringRef name = node.data().operatorName;
  const Translation *entry = findTranslation(name);
  if (!entry)
    return node.fail(name + " is not supported; docs/stablehlo.md lists the ops that are");
  Operation *op = opOf(node);
  node.require(entry->operands == Operator::kAny || entry->operands == node.data().inputs.size(),
               name + " takes " + Twine(entry->operands) + " operands");
  for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()), llvm::to_vector(op->getResultTypes())))
    node.require(isa<RankedTensorType>(type) && isPlain(type),
                 name + " needs tensors of booleans, integers of 8 to 64 bits, or floats of 16 to 64");
  if (!node.require(op->getNumResults() > 0 || name == "stablehlo.custom_call", name + " has no result"))
    return {};
  node.ignore({"result_accuracy"});
  Tensors results = entry->translate(node);
  if (op->getNumResults() == 0)
    return node.scalar(0);
  if (!node.require(results.size() == op->getNumResults(), name + " gives " + Twine(results.size()) + " results here"))
    return {};
  for (auto [number, result, type] : llvm::enumerate(results, op->getResultTypes())) {
    // A scalar may stand for a whole tensor in a region, and a loop may give an update just one slice to fill.
    auto declared = cast<RankedTensorType>(type);
    if (declared.getRank() > 0 && name != "stablehlo.dynamic_update_slice")
      result = conform(node, result, declared);
    node.setOutput(number, result);
  }
  return results.front();
}

const Operator kOperator{"the op", 0, Operator::kAny, translate};

/// The fields of a structure become attributes of their own. Those of other dialects only annotate.
void addAttributes(NamedAttrList &all, Attribute dictionary) {
  auto given = dyn_cast_if_present<DictionaryAttr>(dictionary);
  for (NamedAttribute attribute : given ? given.getValue() : ArrayRef<NamedAttribute>()) {
    StringRef name = attribute.getName();
    Builder builder(dictionary.getContext());
    std::optional<SmallVector<int64_t>> numbers = numbersIn(attribute.getValue());
    if (name.ends_with("dimension_numbers"))
      addAttributes(all, attribute.getValue());
    else if (numbers && isa<IntegerAttr>(attribute.getValue()))
      all.set(name, builder.getI64IntegerAttr(numbers->front()));
    else if (!name.contains('.'))
      all.set(name, numbers ? builder.getDenseI64ArrayAttr(*numbers) : attribute.getValue());
  }
}

bool appendFormula(std::string &text, Value value, Block *block) {
  constexpr size_t kLongest = 256;
  if (value.getParentBlock() != block || text.size() > kLongest)
    return false;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    text += std::to_string(argument.getArgNumber());
    return true;
  }
  Operation *op = value.getDefiningOp();
  auto direction = dyn_cast_if_present<StringAttr>(attributeOf(op, "comparison_direction"));
  auto order = dyn_cast_if_present<StringAttr>(attributeOf(op, "compare_type"));
  if (!isStablehlo(op) || (order && order == "TOTALORDER"))
    return false;
  text += direction ? direction.getValue() : op->getName().stripDialect();
  for (OpOperand &operand : op->getOpOperands())
    if (!appendFormula(text += operand.getOperandNumber() ? "," : "(", operand.get(), block))
      return false;
  text += ")";
  return true;
}

TypedAttr splatIn(Tensor x) {
  Value constant = x && !x.varies() ? underlyingConstant(x.value()) : nullptr;
  return constant ? tt::splatOf(constant) : nullptr;
}

} // namespace

Attribute attributeOf(Operation *op, StringRef name) {
  auto properties = dyn_cast_if_present<DictionaryAttr>(op->getPropertiesAsAttribute());
  return properties && properties.contains(name) ? properties.get(name) : op->getDiscardableAttr(name);
}

Attribute constantOf(Operation *op) {
  return isOp(op, "constant") && op->getNumResults() == 1 ? attributeOf(op, "value") : nullptr;
}

void describe(Operation *op, NodeData &node) {
  NamedAttrList attributes;
  auto name = dyn_cast_if_present<StringAttr>(attributeOf(op, "name"));
  auto function = dyn_cast_if_present<FlatSymbolRefAttr>(attributeOf(op, "decomposition"));
  node.entry = &kOperator;
  if (!isOp(op, "composite") || !name || !function) {
    addAttributes(attributes, op->getPropertiesAsAttribute());
    addAttributes(attributes, op->getDiscardableAttrDictionary());
  } else if (name.getValue().starts_with("chlo.") && findTranslation(name)) {
    node.operatorName = name.str();
    addAttributes(attributes, attributeOf(op, "composite_attributes"));
  } else {
    node.operatorName = ("@" + function.getValue()).str();
    node.entry = nullptr;
  }
  node.attributes = attributes.getDictionary(op->getContext());
}

Shape axesOf(Node &node, StringRef name, int64_t rank) {
  Shape axes = node.integers(name, Shape());
  bool areValid = std::ssize(otherAxes(rank, axes)) + std::ssize(axes) == rank;
  return node.require(areValid, name + " " + tt::describe(axes) + " must be distinct axes below " + Twine(rank))
             ? axes
             : Shape();
}

Shape listOf(Node &node, StringRef name, int64_t count, int64_t lowest, std::optional<int64_t> usual) {
  Shape numbers = node.integers(name, Shape());
  if (numbers.empty() && usual)
    numbers.assign(count, *usual);
  bool suits = std::ssize(numbers) == count &&
               llvm::all_of(numbers, [&](int64_t number) { return number >= lowest && number <= INT32_MAX; });
  return node.require(suits, name + " " + tt::describe(numbers) + " must be " + Twine(count) + " numbers from " +
                                 Twine(lowest) + " to " + Twine(INT32_MAX))
             ? numbers
             : Shape(count, 1);
}

Shape otherAxes(int64_t rank, Integers axes) {
  return llvm::filter_to_vector<6>(axesFrom(0, rank), [&](int64_t axis) { return !llvm::is_contained(axes, axis); });
}

LiveShape extentsAlong(Tensor x, Integers axes) {
  return llvm::map_to_vector(axes, [&](int64_t axis) { return x.liveExtent(axis); });
}

Tensor inOrder(Tensor x, Integers order) { return order == Integers(axesFrom(0, x.rank())) ? x : x.transpose(order); }

Tensor fromOrder(Node &node, Tensor x, Integers order) {
  if (!node.require(std::ranges::is_permutation(order, axesFrom(0, x.rank())),
                    "the numbers of the dimensions do not suit the operands"))
    return {node, nullptr};
  return inOrder(x, invertPermutationVector(order));
}

Tensor reshaped(Node &node, Tensor x, const LiveShape &shape) {
  auto earlier = x && !x.varies() ? x.value().getDefiningOp<tt::ReshapeOp>() : nullptr;
  return (earlier ? Tensor(node, earlier.getInput()) : x).reshape(shape);
}

Tensor compact(Node &node, Tensor x) {
  if (TypedAttr element = splatIn(x); element && x.rank() > 0) {
    auto type = RankedTensorType::get({}, element.getType());
    return node.constant({DenseElementsAttr::get(type, Attribute(element)), type.clone(x.element())});
  }
  auto repeated = x ? x.value().getDefiningOp<tt::BroadcastOp>() : nullptr;
  return repeated ? compact(node, {node, repeated.getInput()}) : x;
}

std::optional<double> numberOf(Node &node, Tensor x) {
  TypedAttr element = splatIn(compact(node, x));
  if (auto real = dyn_cast_if_present<FloatAttr>(element))
    return real.getValueAsDouble();
  if (!element)
    return std::nullopt;
  APInt bits = cast<IntegerAttr>(element).getValue();
  bool isSigned = bits.getBitWidth() > 1 && !x.element().isUnsignedInteger();
  constexpr unsigned kExactBits = 53;
  return (isSigned ? bits.isSignedIntN(kExactBits) : bits.isIntN(kExactBits))
             ? std::optional(bits.roundToDouble(isSigned))
             : std::nullopt;
}

bool isNeutral(Node &node, StringRef kind, Tensor x) {
  TypedAttr element = splatIn(compact(node, x));
  return element && element == splatIn(neutralFor(kind, x));
}

Padding Padding::of(Node &node, int64_t rank) {
  Shape ends = listOf(node, "padding", 2 * rank, -INT32_MAX, 0);
  Padding padding{.interior = Shape(rank, 0)};
  for (auto [i, amount] : llvm::enumerate(ends))
    (i % 2 ? padding.high : padding.low).push_back(amount);
  return padding;
}

Tensor Padding::apply(Tensor x, double fill) const {
  Shape after = high;
  for (auto [axis, gap] : llvm::enumerate(interior)) {
    if (gap == 0 || x.liveExtent(axis).highest() <= 1)
      continue;
    Extent spaced = x.liveExtent(axis) * (gap + 1);
    x = x.unsqueeze(axis + 1).padAxis(axis + 1, 0, gap, fill).reshapeAxes(axis, axis + 2, spaced);
    after[axis] -= gap;
  }
  return low == after && llvm::count(low, 0) == std::ssize(low) ? x : x.pad(low, after, fill);
}

Tensor Padding::apply(Node &node, Tensor x, Tensor fill) const {
  if (std::optional<double> number = numberOf(node, fill))
    return apply(x, *number);
  Tensor isOwn = node.constant({}, node.builder().getI1Type(), 1).broadcast(x.liveShape());
  return apply(isOwn, 0).select(apply(x, 0), fill);
}

Body::Body(Node &node, unsigned number, size_t arguments, size_t results)
    : node_(node), number_(number), results_(results), graph_(node.branch(regionName(number), arguments, results)) {}

Tensors Body::operator()(ArrayRef<Tensor> first, ArrayRef<Tensor> second) const {
  if (node_.hasFailed())
    return SmallVector<Tensor>(results_, Tensor(node_, nullptr));
  return tensorsOf(node_, node_.inlineGraph(*graph_, joined(valuesOf(first), valuesOf(second))));
}

std::string Body::formula() const {
  std::string text;
  Block *block = graph_ ? &opOf(node_)->getRegion(number_).front() : nullptr;
  for (Value result : block ? block->back().getOperands() : ValueRange())
    if (!appendFormula(text += text.empty() ? "" : " ", result, block))
      return "";
  return text;
}

StringRef Body::kind(Type element) const {
  std::string text = formula();
  StringRef name = text;
  bool areBooleans = element.isInteger(1);
  if (!name.consume_back("(0,1)") && !name.consume_back("(1,0)"))
    return "";
  return llvm::StringSwitch<StringRef>(name)
      .Case("add", areBooleans ? "max" : "sum")
      .Case("multiply", areBooleans ? "min" : "prod")
      .Case("maximum", "max")
      .Case("minimum", "min")
      .Case("or", areBooleans ? "max" : "")
      .Case("and", areBooleans ? "min" : "")
      .Default("");
}

SmallVector<Value> valuesOf(ArrayRef<Tensor> tensors) {
  return llvm::to_vector(llvm::map_range(tensors, std::mem_fn(&Tensor::value)));
}

Tensors tensorsOf(Node &node, ArrayRef<Value> values) {
  return llvm::map_to_vector(values, [&](Value value) { return Tensor(node, value); });
}

} // namespace tilewright::importer::hlo
