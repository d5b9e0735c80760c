#include "tilewright/onnx/Import.h"

#include "lib/onnx/Node.h"
#include "tilewright/tt/Composites.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"

#include <queue>

using namespace mlir;

namespace tilewright::importer {
namespace {

constexpr int64_t kNewestOpset = 27;

const Operator *findOperator(StringRef name) {
  for (ArrayRef<Operator> table : {elementwiseOperators(), shapeOperators(), indexingOperators(), reductionOperators(),
                                   contractionOperators(), resizeOperators()})
    for (const Operator &entry : table)
      if (entry.name == name)
        return &entry;
  return nullptr;
}

class Importer {
public:
  Importer(StringRef path, const Model &model, MLIRContext &context) : path_(path), model_(model), builder_(&context) {}

  OwningOpRef<ModuleOp> run(const llvm::StringMap<int64_t> &dimensions) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(locate(path_));
    builder_.setInsertionPointToEnd(module->getBody());
    function_ = func::FuncOp::create(builder_, locate(path_), "main", builder_.getFunctionType({}, {}));
    builder_.setInsertionPointToEnd(function_.addEntryBlock());
    if (failed(checkOperators()) || failed(addInitializers()) || failed(addInputs(dimensions)) || failed(addNodes()) ||
        failed(addOutputs()))
      return nullptr;
    IRRewriter rewriter(builder_);
    (void)runRegionDCE(rewriter, function_.getBody());
    return module;
  }

private:
  Location locate(StringRef name) { return locationNamed(name, *builder_.getContext()); }
  InFlightDiagnostic error(StringRef place) { return emitError(locate(place)); }

  DictionaryAttr nameAttribute(StringRef name) {
    return builder_.getDictionaryAttr(builder_.getNamedAttr(tt::kNameAttribute, builder_.getStringAttr(name)));
  }

  LogicalResult define(StringRef name, Value value) {
    if (!values_.try_emplace(name, value).second)
      return error(name) << "the model defines this tensor twice";
    return success();
  }

  LogicalResult checkOperators() {
    bool allKnown = true;
    for (const NodeData &node : model_.nodes)
      if (!findOperator(node.operatorName)) {
        error(node.name) << "operator " << node.operatorName << " is not supported";
        allKnown = false;
      }
    if (allKnown && (model_.opset < 1 || model_.opset > kNewestOpset))
      return error(path_) << "opset " << model_.opset << " is not supported; the newest is " << kNewestOpset;
    return success(allKnown);
  }

  LogicalResult addInitializers() {
    for (const auto &[name, data] : model_.initializers)
      if (failed(define(name, buildConstant(builder_, locate(name), data))))
        return failure();
    return success();
  }

  LogicalResult addInputs(const llvm::StringMap<int64_t> &dimensions) {
    // An input with an initializer is a weight, which old models had to list.
    SmallVector<Declaration, 0> inputs;
    llvm::copy_if(model_.inputs, std::back_inserter(inputs),
                  [&](const Declaration &input) { return !values_.contains(input.name); });
    if (failed(bind(inputs, dimensions)))
      return failure();
    SmallVector<DictionaryAttr> attributes;
    for (const Declaration &input : inputs) {
      Shape shape = llvm::map_to_vector(*input.dimensions, [](const auto &dimension) { return dimension.extent; });
      if (const char *problem = tt::shapeProblem(shape))
        return error(input.name) << "shape " << tt::describe(shape) << " " << problem;
      Value argument = function_.front().addArgument(RankedTensorType::get(shape, input.element), locate(input.name));
      if (failed(define(input.name, argument)))
        return failure();
      attributes.push_back(nameAttribute(input.name));
    }
    function_.setType(builder_.getFunctionType(function_.front().getArgumentTypes(), {}));
    function_.setAllArgAttrs(attributes);
    return success();
  }

  /// Gives each symbolic dimension its extent. One without a name is called after its input and axis, as in `x.0`.
  LogicalResult bind(MutableArrayRef<Declaration> inputs, const llvm::StringMap<int64_t> &given) {
    SmallVector<std::string> symbols;
    bool isBound = true;
    for (Declaration &input : inputs) {
      if (!input.element || !input.dimensions)
        return error(input.name) << "an input must be a tensor of known rank, of floats, integers or booleans";
      for (auto [axis, dimension] : llvm::enumerate(*input.dimensions)) {
        if (dimension.extent >= 0)
          continue;
        std::string symbol = dimension.symbol.empty() ? input.name + "." + std::to_string(axis) : dimension.symbol;
        dimension.extent = given.lookup(symbol);
        if (llvm::is_contained(symbols, symbol))
          continue;
        symbols.push_back(symbol);
        if (!given.contains(symbol)) {
          error(input.name) << "dimension '" << symbol << "' is symbolic; bind it with --dim " << symbol << "=N";
          isBound = false;
        }
      }
    }
    for (StringRef name : given.keys())
      if (!llvm::is_contained(symbols, name))
        return error(path_) << "no input has a dimension '" << name
                            << "'; the symbolic ones are: " << (symbols.empty() ? "none" : llvm::join(symbols, ", "));
    return success(isBound);
  }

  /// Translates each node once its inputs exist, in the file's order where that allows.
  LogicalResult addNodes() {
    llvm::StringSet<> produced;
    for (const NodeData &node : model_.nodes)
      produced.insert_range(node.outputs);
    llvm::StringMap<SmallVector<size_t>> waiting;
    std::vector<size_t> missing(model_.nodes.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (auto [i, node] : llvm::enumerate(model_.nodes)) {
      for (StringRef input : node.inputs) {
        if (input.empty() || values_.contains(input))
          continue;
        if (!produced.contains(input))
          return error(node.name) << "nothing defines input '" << input << "'";
        waiting[input].push_back(i);
        ++missing[i];
      }
      if (missing[i] == 0)
        ready.push(i);
    }
    while (!ready.empty()) {
      const NodeData &node = model_.nodes[ready.top()];
      ready.pop();
      if (failed(addNode(node)))
        return failure();
      for (StringRef output : node.outputs)
        for (size_t user : waiting.lookup(output))
          if (--missing[user] == 0)
            ready.push(user);
    }
    for (auto [node, count] : llvm::zip_equal(model_.nodes, missing))
      if (count > 0)
        return error(node.name) << "the node depends on a cycle in the graph";
    return success();
  }

  LogicalResult addNode(const NodeData &data) {
    const Operator &entry = *findOperator(data.operatorName);
    if (size_t count = data.inputs.size(); count < entry.fewestInputs || count > entry.mostInputs) {
      bool tooFew = count < entry.fewestInputs;
      return error(data.name) << entry.name << " has " << count << " inputs, but takes at "
                              << (tooFew ? "least " : "most ") << (tooFew ? entry.fewestInputs : entry.mostInputs);
    }
    auto inputs =
        llvm::map_to_vector(data.inputs, [&](StringRef name) { return name.empty() ? Value() : values_.at(name); });
    Node node(data, model_.opset, builder_, inputs);
    for (size_t i = 0; i < entry.fewestInputs; ++i)
      node.input(i);
    if (node.require(!data.outputs.empty(), "the node has no output"))
      node.setOutput(0, entry.translate(node));
    for (auto [name, value] : llvm::zip_equal(data.outputs, node.finish()))
      if (node.hasFailed() || (!name.empty() && failed(define(name, value))))
        return failure();
    return failure(node.hasFailed());
  }

  LogicalResult addOutputs() {
    if (model_.outputs.empty())
      return error(path_) << "the model has no output";
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> attributes;
    for (const Declaration &output : model_.outputs) {
      Value value = values_.lookup(output.name);
      if (!value)
        return error(output.name) << "nothing defines this output";
      auto agrees = [](const auto &declared, int64_t extent) {
        return declared.extent < 0 || declared.extent == extent;
      };
      if ((output.element && output.element != tt::elementTypeOf(value)) ||
          (output.dimensions && !llvm::all_of_zip(*output.dimensions, tt::shapeOf(value), agrees)))
        return error(output.name) << "the graph computes " << value.getType() << ", which is not what it declares";
      results.push_back(value);
      attributes.push_back(nameAttribute(output.name));
    }
    func::ReturnOp::create(builder_, locate(path_), results);
    function_.setType(builder_.getFunctionType(function_.getArgumentTypes(), ValueRange(results).getTypes()));
    function_.setAllResultAttrs(attributes);
    return success();
  }

  StringRef path_;
  const Model &model_;
  OpBuilder builder_;
  func::FuncOp function_;
  llvm::StringMap<Value> values_;
};

} // namespace
} // namespace tilewright::importer

OwningOpRef<ModuleOp> tilewright::importOnnx(StringRef path, const llvm::StringMap<int64_t> &dimensions,
                                             MLIRContext &context) {
  context.loadDialect<func::FuncDialect, tt::TTDialect>();
  std::optional<importer::Model> model = importer::Model::read(path, context);
  return model ? importer::Importer(path, *model, context).run(dimensions) : nullptr;
}
