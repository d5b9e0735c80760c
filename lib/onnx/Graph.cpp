#include "lib/onnx/Graph.h"

#include "lib/onnx/ErrorTally.h"
#include "lib/onnx/Node.h"

#include "llvm/Support/SaveAndRestore.h"

#include <queue>

using namespace mlir;

namespace tilewright::importer {
namespace {

/// Functions may call each other, so a small file can stand for any number of nodes.
constexpr int kDeepestNesting = 64;
constexpr int64_t kMostNodes = 1'000'000;

const Operator *findOperator(StringRef name) {
  for (OperatorTable *table : {elementwiseOperators,      shapeOperators,
                               indexingOperators,         reductionOperators,
                               contractionOperators,      resizeOperators,
                               attentionOperators,        recurrentOperators,
                               quantizedOperators,        controlOperators,
                               sequenceOperators,         samplingOperators,
                               signalOperators,           lossOperators,
                               packedOperators,           contribFusedOperators,
                               contribAttentionOperators, contribQuantizedOperators,
                               selectionOperators,        randomOperators})
    for (const Operator &entry : table())
      if (entry.name == name)
        return &entry;
  return nullptr;
}

/// What to try in place of an operator that is not supported.
StringRef adviceFor(StringRef name) {
  if (name.starts_with("com.microsoft.nchwc"))
    return "it is laid out for one CPU, so have ONNX Runtime optimise no further than ORT_ENABLE_EXTENDED";
  if (name.starts_with("com.microsoft"))
    return "export the model without ONNX Runtime's optimisations";
  if (name.starts_with("ai.onnx"))
    return "only ONNX's default domain is read";
  if (name.contains('.'))
    return "define it as a function in the model";
  if (name.starts_with("Optional"))
    return "keep to plain tensors";
  return "express it in the operators of docs/operators.md, or end the model before it";
}

/// The tensors that a node reads, in its branches too.
void appendUses(const NodeData &node, SmallVectorImpl<StringRef> &uses) {
  llvm::append_range(uses, node.inputs);
  for (const Graph &branch : node.branches) {
    for (const NodeData &inner : branch.nodes)
      appendUses(inner, uses);
    for (const Declaration &output : branch.outputs)
      uses.push_back(output.name);
  }
}

/// Each node after those that it reads, in the file's order where that allows. Nodes behind a cycle are left out.
std::vector<const NodeData *> inOrderOfUse(ArrayRef<NodeData> nodes) {
  llvm::StringMap<SmallVector<size_t>> readers;
  for (const NodeData &node : nodes)
    for (StringRef output : node.outputs)
      readers.try_emplace(output);
  readers.erase("");
  std::vector<size_t> missing(nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (auto [i, node] : llvm::enumerate(nodes)) {
    SmallVector<StringRef> uses;
    appendUses(node, uses);
    for (StringRef use : uses)
      if (auto found = readers.find(use); found != readers.end()) {
        found->second.push_back(i);
        ++missing[i];
      }
    if (missing[i] == 0)
      ready.push(i);
  }
  std::vector<const NodeData *> order;
  while (!ready.empty()) {
    order.push_back(&nodes[ready.top()]);
    ready.pop();
    for (StringRef output : order.back()->outputs)
      for (size_t reader : std::exchange(readers[output], {}))
        if (--missing[reader] == 0)
          ready.push(reader);
  }
  return order;
}

std::optional<Value> lookUp(const Scope &scope, StringRef name) {
  if (auto found = scope.values.find(name); found != scope.values.end())
    return found->second;
  return scope.outer ? lookUp(*scope.outer, name) : std::nullopt;
}

/// Counts nodes, with calls expanded and without branches, but no further than just past the limit.
class NodeCounter {
public:
  explicit NodeCounter(const Model &model) : model_(model) {}

  int64_t count(const Graph &graph, int depth = 0) {
    // A function that calls itself finds 0 here. It is refused later, as is one that lies too deep.
    if (auto [entry, isNew] = counts_.try_emplace(&graph, 0); !isNew || depth > kDeepestNesting)
      return entry->second;
    int64_t total = std::ssize(graph.nodes);
    for (const NodeData &node : graph.nodes)
      if (auto function = model_.functions.find(node.operatorName); function != model_.functions.end())
        total += count(function->second.body, depth + 1);
    return counts_[&graph] = std::min(total, kMostNodes + 1);
  }

private:
  const Model &model_;
  DenseMap<const Graph *, int64_t> counts_;
};

class Translator {
public:
  Translator(OpBuilder &builder, const Model &model, LiveExtents &live, Draws &draws)
      : builder_(builder), model_(model), live_(live), draws_(draws), errors_(*builder.getContext()) {}

  bool hasFailed() const { return hasFailed_; }

  /// Returns the graph's outputs.
  SmallVector<Value> addGraph(const Graph &graph, Scope &scope) {
    for (const auto &[name, data] : graph.initializers)
      define(scope, name, buildConstant(builder_, locate(name), data));
    std::vector<const NodeData *> order = inOrderOfUse(graph.nodes);
    if (order.size() < graph.nodes.size()) {
      DenseSet<const NodeData *> reached(order.begin(), order.end());
      error(llvm::find_if(graph.nodes, [&](const NodeData &node) { return !reached.contains(&node); })->name)
          << "the node depends on a cycle in the graph";
      return {};
    }
    for (const NodeData *node : order) {
      if (hasStopped_)
        return {};
      SmallVector<Value> outputs = addNode(bind(*node, scope), node->branches, graph, scope);
      outputs.resize(node->outputs.size());
      for (auto [name, value] : llvm::zip_equal(node->outputs, outputs))
        if (!name.empty())
          define(scope, name, value);
    }
    return llvm::map_to_vector(graph.outputs, [&](const Declaration &output) {
      std::optional<Value> value = lookUp(scope, output.name);
      if (!value)
        error(output.name) << "nothing defines this output";
      return value.value_or(nullptr);
    });
  }

private:
  Location locate(StringRef name) { return locationNamed(name, *builder_.getContext()); }

  InFlightDiagnostic error(StringRef place) {
    hasFailed_ = true;
    return emitError(locate(place));
  }

  void define(Scope &scope, StringRef name, Value value) {
    if (value && scope.kept && scope.kept->contains(name))
      value = keepConstant(builder_, locate(name), value);
    if (!scope.values.try_emplace(name, value).second)
      error(name) << "the model defines this tensor twice";
  }

  /// The node without its branches, as it stands in one call of the function around it.
  NodeData bind(const NodeData &node, const Scope &scope) {
    NodeData bound{node.name, node.operatorName, node.inputs, node.outputs, node.attributes, {}, node.op, node.entry};
    if (!scope.call)
      return bound;
    bound.name = scope.call->name + "/" + node.name;
    for (std::string &input : bound.inputs)
      if (llvm::is_contained(scope.omitted, input))
        input.clear();
    NamedAttrList attributes;
    for (NamedAttribute attribute : node.attributes) {
      auto reference = dyn_cast<FlatSymbolRefAttr>(attribute.getValue());
      if (Attribute value = reference ? scope.call->attributes.get(reference.getValue()) : attribute.getValue())
        attributes.set(attribute.getName(), value);
    }
    bound.attributes = attributes.getDictionary(builder_.getContext());
    return bound;
  }

  /// Returns the node's outputs; none after an error here or in what it reads.
  SmallVector<Value> addNode(const NodeData &data, ArrayRef<Graph> branches, const Graph &graph, const Scope &scope) {
    llvm::SaveAndRestore<const NodeData *> blamed(errors_.node, &data);
    if (++nodes_ > kMostNodes || depth_ > kDeepestNesting) {
      hasStopped_ = true;
      error(data.name) << "a model may have at most " << kMostNodes << " nodes, in functions and branches at most "
                       << kDeepestNesting << " deep";
      return {};
    }
    SmallVector<Value> inputs;
    bool areKnown = true;
    for (StringRef name : data.inputs) {
      std::optional<Value> value = name.empty() ? Value() : lookUp(scope, name);
      if (!value)
        error(data.name) << "nothing defines input '" << name << "'";
      inputs.push_back(value.value_or(nullptr));
      areKnown &= name.empty() || inputs.back();
    }
    if (auto function = model_.functions.find(data.operatorName); function != model_.functions.end())
      return addCall(data, inputs, function->second);
    const Operator *entry = data.entry ? data.entry : findOperator(data.operatorName);
    if (!entry) {
      error(data.name) << "operator " << data.operatorName << " is not supported; " << adviceFor(data.operatorName);
      return {};
    }
    if (!areKnown)
      return {};
    auto inlineGraph = [&](const Graph &branch, ArrayRef<Value> arguments) {
      return addBranch(branch, arguments, scope);
    };
    Surroundings surroundings{graph, inlineGraph, branches, live_, &draws_};
    Node node(data, scope.opset, builder_, inputs, surroundings);
    SmallVector<Value> outputs = llvm::to_vector(node.translate(*entry));
    hasFailed_ |= node.hasFailed();
    return node.hasFailed() ? SmallVector<Value>() : outputs;
  }

  std::optional<SmallVector<Value>> addBranch(const Graph &branch, ArrayRef<Value> arguments, const Scope &outer) {
    Scope scope{outer.opset, {}, &outer, outer.call, outer.omitted, outer.kept};
    for (auto [input, argument] : llvm::zip_equal(branch.inputs, arguments))
      define(scope, input.name, argument);
    // An error in a result that nothing reads must still end a loop, which would else repeat it.
    bool hadFailed = std::exchange(hasFailed_, false);
    SmallVector<Value> results = addNested(branch, scope);
    bool areKnown = !hasFailed_ && results.size() == branch.outputs.size() && !llvm::is_contained(results, Value());
    // The branch's node fails in its turn, unless it was only an attempt.
    hasFailed_ = hadFailed;
    return areKnown ? std::optional(results) : std::nullopt;
  }

  SmallVector<Value> addCall(NodeData call, ArrayRef<Value> inputs, const Function &function) {
    if (inputs.size() > function.body.inputs.size() || call.outputs.size() > function.body.outputs.size()) {
      error(call.name) << "function " << call.operatorName << " has only " << function.body.inputs.size()
                       << " inputs and " << function.body.outputs.size() << " outputs";
      return {};
    }
    NamedAttrList attributes(function.defaults);
    for (NamedAttribute given : call.attributes)
      attributes.set(given.getName(), given.getValue());
    call.attributes = attributes.getDictionary(builder_.getContext());
    Scope scope{function.opset, {}, nullptr, &call};
    for (auto [i, input] : llvm::enumerate(function.body.inputs))
      if (i < inputs.size() && !call.inputs[i].empty())
        define(scope, input.name, inputs[i]);
      else
        scope.omitted.push_back(input.name);
    return addNested(function.body, scope);
  }

  SmallVector<Value> addNested(const Graph &graph, Scope &scope) {
    llvm::SaveAndRestore deeper(depth_, depth_ + 1);
    return addGraph(graph, scope);
  }

  OpBuilder &builder_;
  const Model &model_;
  LiveExtents &live_;
  Draws &draws_;
  ErrorTally errors_;
  int depth_ = 0;
  int64_t nodes_ = 0;
  bool hasFailed_ = false, hasStopped_ = false;
};

} // namespace

LogicalResult translateGraph(OpBuilder &builder, const Model &model, Scope &scope, LiveExtents &live, Draws &draws) {
  if (NodeCounter(model).count(model.graph) > kMostNodes)
    return emitError(builder.getBlock()->getParentOp()->getLoc())
           << "a model may have at most " << kMostNodes << " nodes, with each call of a function expanded";
  Translator translator(builder, model, live, draws);
  translator.addGraph(model.graph, scope);
  return failure(translator.hasFailed());
}

} // namespace tilewright::importer
