#include "lib/onnx/Node.h"

#include "lib/onnx/CarriedTypes.h"
#include "lib/onnx/Padded.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Marks.h"
#include "tilewright/tt/Operators.h"
#include "tilewright/tt/Scalar.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Results up to this size are computed on import, since they may be shapes. Larger ones wait for tt-fold-constants.
constexpr int64_t kMostEagerElements = 1024;

bool isFoldable(Value tensor) {
  Value bits = underlyingConstant(tensor);
  return bits && !bits.getDefiningOp()->hasAttr(tt::kKeptAttribute);
}

Attribute attributeFor(Builder &builder, const Setting &setting) {
  auto make = llvm::makeVisitor(
      [&](bool isPresent) -> Attribute { return isPresent ? builder.getUnitAttr() : nullptr; },
      [&](int64_t number) -> Attribute { return builder.getIntegerAttr(builder.getIntegerType(64, true), number); },
      [&](float number) -> Attribute { return builder.getF32FloatAttr(number); },
      [&](StringRef text) -> Attribute { return builder.getStringAttr(text); },
      [&](Integers numbers) -> Attribute { return builder.getDenseI64ArrayAttr(numbers); },
      [](TypedAttr attribute) -> Attribute { return attribute; });
  return std::visit(make, setting.value);
}

/// The ops that `tensor` comes from; or else one input of the model, or one value of a branch, a loop or a foreign op,
/// on which it depends.
std::variant<SmallVector<Operation *>, Value> originsOf(Value tensor) {
  llvm::SetVector<Operation *> ops;
  for (SmallVector<Value> open{tensor}; !open.empty();) {
    Value value = open.pop_back_val();
    if (!isa_and_present<tt::Composite, tt::IotaOp, arith::ConstantOp>(value.getDefiningOp()))
      return value;
    if (ops.insert(value.getDefiningOp()))
      llvm::append_range(open, ops.back()->getOperands());
  }
  return SmallVector<Operation *>(ops.begin(), ops.end());
}

} // namespace

Value buildConstant(OpBuilder &builder, Location location, const TensorData &data) {
  Value bits = arith::ConstantOp::create(builder, location, data.elements);
  return bits.getType() == data.type ? bits : tt::CastOp::create(builder, location, data.type, bits);
}

Value keepConstant(OpBuilder &builder, Location location, Value tensor) {
  Value bits = underlyingConstant(tensor);
  if (!bits)
    return tensor;
  Value kept =
      buildConstant(builder, location, {bits.getDefiningOp<arith::ConstantOp>().getValue(), tt::typeOf(tensor)});
  underlyingConstant(kept).getDefiningOp()->setAttr(tt::kKeptAttribute, builder.getUnitAttr());
  return kept;
}

Node::Node(const NodeData &data, int64_t opset, OpBuilder &builder, ArrayRef<Value> inputs,
           const Surroundings &surroundings)
    : data_(data), opset_(opset), builder_(builder),
      location_(tt::withOperator(locationNamed(data.name, *builder.getContext()), data.operatorName)), inputs_(inputs),
      surroundings_(surroundings), outputs_(data.outputs.size()) {}

Tensor Node::fail(const Twine &message) {
  if (!std::exchange(hasFailed_, true))
    emitError(location_, message);
  return {*this, nullptr};
}

bool Node::require(bool condition, const Twine &message) {
  if (!condition)
    fail(message);
  return !hasFailed_;
}

void Node::requireEqual(const Extent &left, const Extent &right) { live().require(*this, left, right, true); }
void Node::requireAtMost(const Extent &left, const Extent &right) { live().require(*this, left, right, false); }

int64_t Node::checkedAxis(int64_t axis, int64_t rank) {
  bool isValid = require(axis >= -rank && axis < rank,
                         "axis " + Twine(axis) + " is out of range for " + Twine(rank) + " dimensions");
  return isValid ? tt::fromFront(axis, rank) : 0;
}

bool Node::checkShape(Integers shape) {
  if (const char *problem = tt::shapeProblem(shape))
    fail("shape " + tt::describe(shape) + " " + problem);
  return !hasFailed_;
}

bool Node::checkSteps(int64_t steps) {
  constexpr int64_t kMostSteps = 1024;
  return require(steps <= kMostSteps, "this " + data_.operatorName +
                                          " cannot run as a loop on the device, and unrolled it takes at most " +
                                          Twine(kMostSteps) + " steps; docs/control-flow.md says what a loop may do");
}

bool Node::attempt(function_ref<void()> translate) {
  if (hasFailed_)
    return false;
  ScopedDiagnosticHandler silence(builder_.getContext(), [](Diagnostic &) { return success(); });
  translate();
  return !std::exchange(hasFailed_, false);
}

Value Node::anyInput(size_t i) {
  return hasInput(i) ? inputs_[i] : fail("input " + Twine(i) + " of " + data_.operatorName + " is missing").value();
}

Tensor Node::asTensor(Value value) {
  if (value && !isa<RankedTensorType>(value.getType()))
    return fail(data_.operatorName + " got a sequence in place of a tensor");
  return {*this, value};
}

Tensor Node::input(size_t i) { return asTensor(anyInput(i)); }

SmallVector<Tensor> Node::inputs(size_t first) {
  SmallVector<Tensor> present;
  for (size_t i = first; i < inputs_.size(); ++i)
    if (hasInput(i))
      present.push_back(input(i));
  return present;
}

bool Node::isConstantInput(size_t i) const { return hasInput(i) && underlyingConstant(inputs_[i]); }

Value Node::constantInput(size_t i) {
  if (!input(i) || !require(input(i).size() <= kMostEagerElements,
                            "input '" + data_.inputs[i] + "' is too long for a shape or a setting"))
    return nullptr;
  Tensor known = requireConstant(input(i), "input '" + data_.inputs[i] + "'");
  return known ? underlyingConstant(known.value()) : nullptr;
}

Tensor Node::fold(Tensor x) {
  if (hasFailed_ || underlyingConstant(x.value()))
    return x;
  if (x.varies())
    return {*this, nullptr};
  auto origins = originsOf(x.value());
  auto *ops = std::get_if<SmallVector<Operation *>>(&origins);
  if (!ops || isLowBit(x.element()))
    return {*this, nullptr};
  llvm::sort(*ops, [](Operation *a, Operation *b) {
    return a->getBlock() == b->getBlock() ? a->isBeforeInBlock(b)
                                          : a->getParentRegion()->isProperAncestor(b->getParentRegion());
  });
  IRMapping known;
  for (Operation *op : *ops) {
    Value result = op->getResult(0);
    if (underlyingConstant(result))
      continue;
    TypedAttr elements;
    if (isa<tt::IotaOp>(op))
      elements = tt::ConstantData::attribute(tt::typeOf(result), tt::ConstantData::of(result)->bytes());
    else if (FailureOr<TypedAttr> value = evaluateComposite(builder_.clone(*op, known)); !(hasFailed_ = failed(value)))
      elements = *value;
    if (!elements)
      return {*this, nullptr};
    known.map(result, buildConstant(builder_, location_, {elements, tt::typeOf(result)}));
  }
  return {*this, known.lookup(x.value())};
}

Tensor Node::requireConstant(Tensor x, const Twine &what) {
  Tensor known = fold(x);
  if (known || hasFailed_)
    return hasFailed_ ? Tensor(*this, nullptr) : known;
  auto origins = originsOf(x.value());
  std::string need =
      (what + " of " + data_.operatorName + " must be a constant, since it is needed at compile time, but ").str();
  auto *argument = std::get_if<Value>(&origins);
  if (argument && !(isa<BlockArgument>(*argument) && isa<func::FuncOp>(argument->getParentBlock()->getParentOp())))
    return fail(need + "it comes from a branch or a loop that runs on the device");
  if (x.varies() || (argument && live().isHiddenInput(cast<BlockArgument>(*argument))))
    return fail(need + "it depends on an extent that varies");
  if (argument)
    return fail(need + "it depends on the values of the model's input '" +
                cast<NameLoc>(argument->getLoc()).getName().getValue() + "'");
  return fail(need + "it is too large to compute on import; make it an initializer");
}

const Graph *Node::branch(StringRef name, size_t inputs, size_t outputs) {
  consulted_.insert(name);
  ArrayRef<Graph> branches = surroundings_.branches;
  const Graph *found = llvm::find_if(branches, [&](const Graph &graph) { return graph.name == name; });
  bool suits = found != branches.end() && found->inputs.size() == inputs && found->outputs.size() == outputs;
  return require(suits, data_.operatorName + " needs a " + name + " with " + Twine(inputs) + " inputs and " +
                            Twine(outputs) + " outputs")
             ? found
             : nullptr;
}

SmallVector<Value> Node::inlineGraph(const Graph &graph, ArrayRef<Value> arguments) {
  std::optional<SmallVector<Value>> results = hasFailed_ ? std::nullopt : surroundings_.inlineGraph(graph, arguments);
  hasFailed_ = !results;
  return results.value_or(SmallVector<Value>(graph.outputs.size()));
}

Shape Node::constantIntegers(size_t i) {
  Value tensor = constantInput(i);
  if (!tensor || !require(!input(i).isFloat(), "input '" + data_.inputs[i] + "' must hold integers"))
    return {};
  tt::ConstantData elements = *tt::ConstantData::of(tensor);
  unsigned width = input(i).element().isUnsignedInteger() ? 64 : elements.type().getElementTypeBitWidth();
  Shape values;
  for (int64_t position = 0; position < input(i).size(); ++position)
    values.push_back(llvm::SignExtend64(elements.bitsAt(position), width));
  return values;
}

SmallVector<double> Node::constantNumbers(size_t i) {
  auto type = dyn_cast<FloatType>(input(i).element());
  if (!type)
    return llvm::to_vector_of<double>(constantIntegers(i));
  Value tensor = constantInput(i);
  SmallVector<double> values;
  if (!tensor)
    return values;
  tt::ConstantData elements = *tt::ConstantData::of(tensor);
  for (int64_t position = 0; position < input(i).size(); ++position)
    values.push_back(
        APFloat(type.getFloatSemantics(), APInt(type.getWidth(), elements.bitsAt(position))).convertToDouble());
  return values;
}

int64_t Node::constantInteger(size_t i) {
  Shape values = constantIntegers(i);
  return require(values.size() == 1, "input " + Twine(i) + " must hold one integer") ? values.front() : 0;
}

LiveShape Node::extents(size_t i) {
  Tensor x = input(i);
  return x.isFloat() || fold(x) ? constantIntegers(i) : live().elementsOf(*this, x);
}

Extent Node::extent(size_t i) {
  LiveShape values = extents(i);
  return require(values.size() == 1, "input " + Twine(i) + " must hold one integer") ? values.front() : 0;
}

template <typename Kind>
Kind Node::attribute(StringRef name, StringRef kind, bool isRequired) {
  consulted_.insert(name);
  auto found = data_.attributes.getAs<Kind>(name);
  require(found || (!isRequired && !has(name)), data_.operatorName + " needs " + kind + " as attribute '" + name + "'");
  return found;
}

int64_t Node::integer(StringRef name, std::optional<int64_t> usual) {
  auto found = attribute<IntegerAttr>(name, "an integer", !usual);
  return found ? found.getInt() : usual.value_or(0);
}

float Node::real(StringRef name, std::optional<float> usual) {
  auto found = attribute<FloatAttr>(name, "a float", !usual);
  return found ? found.getValue().convertToFloat() : usual.value_or(0);
}

Shape Node::integers(StringRef name, std::optional<Integers> usual) {
  auto found = attribute<DenseI64ArrayAttr>(name, "a list of integers", !usual);
  return Shape(found ? found.asArrayRef() : usual.value_or(Integers()));
}

SmallVector<double> Node::reals(StringRef name) {
  auto found = attribute<DenseF32ArrayAttr>(name, "a list of floats", /*isRequired=*/true);
  return found ? llvm::to_vector_of<double>(found.asArrayRef()) : SmallVector<double>();
}

StringRef Node::text(StringRef name) {
  auto found = attribute<StringAttr>(name, "a string", /*isRequired=*/true);
  return found ? found.getValue() : "";
}

SmallVector<StringRef> Node::texts(StringRef name) {
  auto found = attribute<ArrayAttr>(name, "a list of strings", /*isRequired=*/true);
  if (!found || !require(llvm::all_of(found, llvm::IsaPred<StringAttr>), "attribute '" + name + "' must hold strings"))
    return {};
  return llvm::to_vector(found.getAsValueRange<StringAttr>());
}

Tensor Node::tensor(StringRef name) {
  std::optional<TensorData> data = TensorData::fromAttribute(attribute<ArrayAttr>(name, "a tensor", true));
  return data ? constant(*data) : fail("attribute '" + name + "' must be a tensor");
}

StringRef Node::choice(StringRef name, ArrayRef<StringRef> allowed) {
  auto found = attribute<StringAttr>(name, "a string", /*isRequired=*/false);
  if (found && require(llvm::is_contained(allowed, found.getValue()),
                       name + " '" + found.getValue() + "' is not supported; use one of " + llvm::join(allowed, ", ")))
    return found.getValue();
  return allowed.front();
}

Type Node::elementType(StringRef name, Type usual) {
  int64_t number = usual ? integer(name, 0) : integer(name);
  Type type = number == 0 ? usual : elementTypeFor(number, *builder_.getContext());
  return require(type != nullptr, unsupportedType(number)) ? type : builder_.getF32Type();
}

std::optional<Shape> Node::list(StringRef name, size_t input) {
  if (hasInput(input))
    return constantIntegers(input);
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

std::optional<LiveShape> Node::liveList(StringRef name, size_t input) {
  return hasInput(input) ? std::optional(extents(input)) : list(name, input);
}

Tensor Node::make(StringRef name, ArrayRef<Tensor> operands, ArrayRef<Setting> settings, Integers shape, Type element) {
  if (!checkShape(shape))
    return {*this, nullptr};
  if (llvm::any_of(operands, std::mem_fn(&Tensor::varies)))
    return makeOnPadded(*this, name, operands, settings, element);
  if (std::optional<Tensor> result = makeOnCarriers(*this, name, operands, settings, shape, element))
    return *result;
  OperationState state(location_, ("tt." + name).str());
  for (Tensor operand : operands)
    state.addOperands(operand.value());
  for (const Setting &setting : settings)
    if (Attribute attribute = attributeFor(builder_, setting))
      state.addAttribute(setting.name, attribute);
  state.addTypes(RankedTensorType::get(shape, element ? element : builder_.getF32Type()));
  Operation *op = builder_.create(state);
  RankedTensorType type = cast<tt::Composite>(op).inferType();
  hasFailed_ = !type;
  if (hasFailed_)
    return {*this, nullptr};
  op->getResult(0).setType(type);
  if (type.getNumElements() > kMostEagerElements || !llvm::all_of(op->getOperands(), isFoldable))
    return live().followShapes(*this, {*this, op->getResult(0)});
  FailureOr<TypedAttr> elements = evaluateComposite(op);
  hasFailed_ = failed(elements);
  return hasFailed_ || *elements ? constant({elements.value_or(nullptr), type}) : Tensor(*this, op->getResult(0));
}

Tensor Node::constant(const TensorData &data) {
  return {*this, hasFailed_ ? nullptr : buildConstant(builder_, location_, data)};
}

Tensor Node::constant(Integers shape, Type element, ArrayRef<double> numbers) {
  if (!checkShape(shape))
    return {*this, nullptr};
  auto type = RankedTensorType::get(shape, tt::signless(element));
  if (element.isF32() && std::ssize(numbers) == type.getNumElements()) {
    std::vector<float> reals(numbers.begin(), numbers.end());
    return constant(
        {tt::ConstantData::attribute(type, {reinterpret_cast<char *>(reals.data()), reals.size() * sizeof(float)}),
         type});
  }
  if (!require(!isLowBit(element), data_.operatorName + " cannot compute in a type of so few bits"))
    return {*this, nullptr};
  SmallVector<Attribute> elements;
  for (double number : numbers.take_front(type.getNumElements()))
    elements.push_back(tt::numberAttribute(type.getElementType(), number));
  return constant({DenseElementsAttr::get(type, elements), type.clone(element)});
}

Tensor Node::vector(Integers values) {
  DenseIntElementsAttr elements = builder_.getI64TensorAttr(values);
  return constant({elements, cast<RankedTensorType>(elements.getType())});
}

Tensor Node::vectorOf(const LiveShape &values) {
  return live().tensorOf(*this, values, std::ssize(values), builder_.getI64Type());
}

Tensor Node::scalar(const Extent &value) { return live().scalarOf(*this, value, builder_.getI32Type()); }

Tensor Node::iota(const Extent &extent) {
  if (!extent.known()) {
    Extent bounded = live().bounded(*this, extent);
    return iota(bounded.highest()).limited(0, bounded);
  }
  int64_t count = extent.constant();
  if (!checkShape(count))
    return {*this, nullptr};
  if (count <= kMostEagerElements)
    return vector(axesFrom(0, count)).cast(builder_.getI32Type());
  return {*this, tt::IotaOp::create(builder_, location_, RankedTensorType::get(count, builder_.getI32Type()))};
}

Tensor Node::stack(ArrayRef<Tensor> pieces, int64_t axis) {
  return concat(llvm::map_to_vector(pieces, [&](Tensor piece) { return piece.unsqueeze(axis); }), axis);
}

void Node::setOutput(size_t i, Tensor tensor) {
  if (wantsOutput(i))
    outputs_[i] = tensor.value();
}

ArrayRef<Value> Node::translate(const Operator &entry) {
  require(inputs_.size() <= entry.mostInputs, entry.name + " takes at most " + Twine(entry.mostInputs) + " inputs");
  for (size_t i = 0; i < entry.fewestInputs; ++i)
    anyInput(i);
  // It only told the first runtimes which buffers to reuse.
  ignore({"consumed_inputs"});
  if (require(!outputs_.empty(), "the node has no output"))
    setOutput(0, entry.translate(*this));
  for (NamedAttribute attribute : data_.attributes)
    require(consulted_.contains(attribute.getName()), "attribute '" + attribute.getName().getValue() + "' of " +
                                                          data_.operatorName +
                                                          " is not supported; docs/operators.md lists the limits");
  for (auto [i, output] : llvm::enumerate(outputs_))
    require(output || !wantsOutput(i),
            "output " + Twine(i) + " of " + data_.operatorName + " is not supported; leave it out");
  return outputs_;
}

} // namespace tilewright::importer
