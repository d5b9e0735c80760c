#include "passes/import/Functions.h"

#include "lib/linalg/OpenShapes.h"
#include "lib/onnx/Composites.h"
#include "lib/stablehlo/Import.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

bool holdsNumbers(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return (tensor ? tensor.getElementType() : type).isIntOrIndexOrFloat();
}

/// Nothing unless `value` holds all the numbers of a `type` that we can keep.
std::optional<TensorData> dataOf(Attribute value, Type type) {
  auto typed = dyn_cast<TypedAttr>(value);
  if (!typed || typed.getType() != type || !holdsNumbers(type))
    return std::nullopt;
  RankedTensorType declared = tensorTypeFor(type);
  auto plain = cast<RankedTensorType>(tt::signless(declared));
  unsigned width = plain.getElementTypeBitWidth();
  if (tt::shapeProblem(plain.getShape()) || !llvm::is_contained({1U, 8U, 16U, 32U, 64U}, width))
    return std::nullopt;
  if (isa<IntegerAttr, FloatAttr>(value))
    value = DenseElementsAttr::get(RankedTensorType::get({}, type), value);
  if (auto dense = dyn_cast<DenseElementsAttr>(value))
    return TensorData{dense.getType() == plain ? dense : DenseElementsAttr::getFromRawBuffer(plain, dense.getRawData()),
                      declared};
  auto resource = dyn_cast<DenseResourceElementsAttr>(value);
  if (!resource || std::ssize(resource.getData()) != plain.getNumElements() * llvm::divideCeilSigned(width, 8))
    return std::nullopt;
  return TensorData{DenseResourceElementsAttr::get(plain, resource.getRawHandle()), declared};
}

class Reader {
public:
  std::optional<Model> read(func::FuncOp entry) {
    for (BlockArgument argument : entry.getArguments())
      names_[argument] = tt::argumentNameOf(entry, argument.getArgNumber());
    model_.graph = graphOf(entry.getBody());
    names_.clear();
    SymbolTable table(entry->getParentOp());
    for (size_t next = 0; next < called_.size() && !hasFailed_; ++next) {
      auto function = table.lookup<func::FuncOp>(called_[next]);
      if (!function) {
        entry.emitError() << "there is no function @" << called_[next].getValue();
        return std::nullopt;
      }
      model_.functions["@" + function.getName().str()] = {graphOf(function.getBody()), model_.opset};
    }
    return hasFailed_ ? std::nullopt : std::optional(std::move(model_));
  }

private:
  std::string nameOf(Value value) {
    return names_.try_emplace(value, "%" + std::to_string(names_.size())).first->second;
  }

  void refuse(Operation *op, const Twine &message) {
    if (!std::exchange(hasFailed_, true))
      op->emitOpError(message);
  }

  Graph graphOf(Region &region) {
    Graph graph{regionName(region.getRegionNumber())};
    Operation *last = region.hasOneBlock() && !region.front().empty() ? &region.front().back() : nullptr;
    if (!last || !(last->hasTrait<OpTrait::IsTerminator>() || last->getName().getStringRef() == "stablehlo.return")) {
      refuse(region.getParentOp(), "needs regions of one block that ends by returning");
      return graph;
    }
    for (BlockArgument argument : region.getArguments()) {
      Declaration &input = graph.inputs.emplace_back(Declaration{nameOf(argument)});
      auto type = dyn_cast<RankedTensorType>(argument.getType());
      if (!type || !type.getElementType().isIntOrFloat())
        continue;
      input.element = type.getElementType();
      input.dimensions.emplace();
      for (int64_t extent : type.getShape())
        input.dimensions->push_back({extent});
    }
    for (Operation &op : llvm::make_range(region.front().begin(), last->getIterator()))
      add(graph, &op);
    for (Value result : last->getOperands())
      graph.outputs.push_back({nameOf(result)});
    return graph;
  }

  void add(Graph &graph, Operation *op) {
    if (!llvm::all_of(op->getOperandTypes(), holdsNumbers) || !llvm::all_of(op->getResultTypes(), holdsNumbers))
      return refuse(op, "needs tensors of known rank that hold floats, integers or booleans");
    if (Attribute value = isa<arith::ConstantOp>(op) ? cast<arith::ConstantOp>(op).getValue() : hlo::constantOf(op)) {
      std::optional<TensorData> data = dataOf(value, op->getResult(0).getType());
      if (!data || (isa<FloatType>(data->type.getElementType()) && data->type.getElementTypeBitWidth() < 16))
        return refuse(op, "needs all its elements, as booleans, integers of 8 to 64 bits or floats of 16 to 64");
      graph.initializers.emplace_back(nameOf(op->getResult(0)), *data);
      return;
    }
    auto named = op->getLoc()->findInstanceOf<NameLoc>();
    NodeData node{.name = named ? named.getName().str() : tt::placeNameOf(op->getLoc()),
                  .operatorName = op->getName().getStringRef().str(),
                  .attributes = DictionaryAttr::get(op->getContext()),
                  .op = op};
    SmallVector<Value> inputs(op->getOperands());
    if (auto call = dyn_cast<func::CallOp>(op)) {
      node.operatorName = "@" + call.getCallee().str();
    } else if (hlo::isStablehlo(op)) {
      hlo::describe(op, node);
    } else if (isa<tt::Composite>(op)) {
      node.entry = &kCompositeOperator;
    } else {
      node.entry = &kLinalgOperator;
      inputs = inputsOfLinalgNode(op);
    }
    if (!node.entry)
      called_.insert(StringAttr::get(op->getContext(), node.operatorName.substr(1)));
    if (hlo::isStablehlo(op) || isa<scf::IfOp, scf::WhileOp>(op))
      for (Region &region : op->getRegions())
        if (!region.empty())
          node.branches.push_back(graphOf(region));
    for (Value input : inputs)
      node.inputs.push_back(nameOf(input));
    for (Value result : op->getResults())
      node.outputs.push_back(nameOf(result));
    // A node has an output, if only one that is left out.
    if (node.entry && node.outputs.empty())
      node.outputs.emplace_back();
    graph.nodes.push_back(std::move(node));
  }

  Model model_{.opset = 1};
  DenseMap<Value, std::string> names_;
  SetVector<StringAttr> called_;
  bool hasFailed_ = false;
};

} // namespace

std::optional<Model> modelOf(func::FuncOp entry) { return Reader().read(entry); }

} // namespace tilewright::importer
