#include "tilewright/onnx/Import.h"

#include "lib/onnx/CarriedTypes.h"
#include "lib/onnx/Graph.h"
#include "lib/onnx/Importer.h"
#include "lib/onnx/LiveExtents.h"
#include "tilewright/support/Suggest.h"
#include "tilewright/tt/Composites.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

constexpr int64_t kNewestOpset = 29;
constexpr int64_t kUnbound = -1;

/// Builds the function around the model's graph.
class Importer {
public:
  Importer(StringRef path, const Model &model, MLIRContext &context) : path_(path), model_(model), builder_(&context) {}

  /// Adds to `extents` the dimensions that follow from its shapes.
  OwningOpRef<ModuleOp> run(InputExtents &extents) {
    OwningOpRef<ModuleOp> module = ModuleOp::create(locate(path_));
    builder_.setInsertionPointToEnd(module->getBody());
    function_ = func::FuncOp::create(builder_, locate(path_), "main", builder_.getFunctionType({}, {}));
    builder_.setInsertionPointToEnd(function_.addEntryBlock());
    live_.emplace(function_, extents);
    if (model_.opset < 1 || model_.opset > kNewestOpset) {
      error(path_) << "opset " << model_.opset << " is not supported; export the model for opset 6 to " << kNewestOpset;
      return nullptr;
    }
    // The nodes are looked at even if an input is wrong, so that one run reports all that it can.
    Scope scope{.opset = model_.opset, .kept = &extents.keptWeights};
    bool hasInputs = succeeded(addInputs(scope, extents));
    Draws draws{extents.seedInput.empty() ? nullptr : scope.values.lookup(extents.seedInput)};
    if (failed(translateGraph(builder_, model_, scope, *live_, draws)) || !hasInputs || failed(addOutputs(scope)))
      return nullptr;
    if (!draws.unseeded.empty())
      emitWarning(locate(*draws.unseeded.begin()))
          << "this node has no seed, and draws the same numbers in every call; --seed-input=NAME adds an input for one";
    IRRewriter rewriter(builder_);
    (void)runRegionDCE(rewriter, function_.getBody());
    return succeeded(live_->finish(std::move(inputExtents_))) ? std::move(module) : nullptr;
  }

  std::vector<Work> takeWork() { return live_->takeWork(); }

private:
  Location locate(StringRef name) { return locationNamed(name, *builder_.getContext()); }
  InFlightDiagnostic error(StringRef place) { return emitError(locate(place)); }

  DictionaryAttr nameAttribute(StringRef name) {
    return builder_.getDictionaryAttr(builder_.getNamedAttr(tt::kNameAttribute, builder_.getStringAttr(name)));
  }

  LogicalResult addInputs(Scope &scope, InputExtents &extents) {
    // An input with an initializer is a weight, which old models had to list.
    llvm::StringSet<> weights(llvm::from_range, llvm::make_first_range(model_.graph.initializers));
    SmallVector<Declaration, 0> inputs;
    llvm::copy_if(model_.graph.inputs, std::back_inserter(inputs),
                  [&](const Declaration &input) { return !weights.contains(input.name); });
    if (!extents.seedInput.empty())
      inputs.push_back({extents.seedInput, builder_.getI32Type(), std::vector<Declaration::Dimension>()});
    for (const Declaration &input : inputs)
      scope.values[input.name] = nullptr;
    if (failed(readShapes(inputs, extents)))
      return failure();
    LogicalResult bound = bind(inputs, extents);
    SmallVector<DictionaryAttr> attributes;
    for (const Declaration &input : inputs) {
      if (!input.element || !input.dimensions)
        return error(input.name) << "an input must be a tensor of known rank, of floats, integers or booleans";
      if (isLowBit(input.element))
        return error(input.name) << "an input cannot hold " << input.element << "; only weights and inner tensors can";
      tt::Shape shape = llvm::map_to_vector(*input.dimensions, [](const auto &dimension) { return dimension.extent; });
      if (llvm::is_contained(shape, kUnbound))
        continue;
      if (const char *problem = tt::shapeProblem(shape))
        return error(input.name) << "shape " << tt::describe(shape) << " " << problem;
      Value argument = function_.front().addArgument(RankedTensorType::get(shape, input.element), locate(input.name));
      if (std::exchange(scope.values[input.name], marked(input, argument)))
        return error(input.name) << "the model has two inputs of this name";
      attributes.push_back(nameAttribute(input.name));
    }
    function_.setType(builder_.getFunctionType(function_.front().getArgumentTypes(), {}));
    function_.setAllArgAttrs(attributes);
    return bound;
  }

  /// Also notes the extents for the signature.
  Value marked(const Declaration &input, Value argument) {
    LiveAxes axes;
    std::vector<ExtentFormula> formulas;
    bool varies = false;
    for (const Declaration::Dimension &dimension : *input.dimensions) {
      const auto *range = varying_.find(dimension.symbol);
      bool isFixed = range == varying_.end();
      axes.emplace_back(isFixed ? dimension.extent : range->second, dimension.extent);
      formulas.push_back(isFixed ? ExtentFormula::constant(dimension.extent)
                                 : ExtentFormula::variable(range - varying_.begin()));
      varies |= !isFixed;
    }
    inputExtents_.push_back(varies ? formulas : std::vector<ExtentFormula>());
    return live_->mark(builder_, argument, {axes});
  }

  /// A dimension without a name is called after its input and axis, as in `x.0`.
  static std::string symbolOf(const Declaration &input, size_t axis) {
    const std::string &symbol = (*input.dimensions)[axis].symbol;
    return symbol.empty() ? input.name + "." + std::to_string(axis) : symbol;
  }

  /// Adds the dimensions that follow from the given shapes.
  LogicalResult readShapes(ArrayRef<Declaration> inputs, InputExtents &extents) {
    auto names = llvm::map_to_vector(inputs, [](const Declaration &input) { return StringRef(input.name); });
    for (size_t unnamed = 0; const auto &[name, shape] : extents.shapes) {
      size_t number = name.empty() ? unnamed++ : llvm::find(names, name) - names.begin();
      if (number >= inputs.size())
        return error(path_) << (name.empty() ? "there are more shapes than inputs"
                                             : "there is no input named '" + name + "'" + suggest(name, names))
                            << "; the inputs are: " << llvm::join(names, ", ");
      const Declaration &input = inputs[number];
      auto refuse = [&, &shape = shape] {
        return error(input.name) << "shape " << tt::describe(shape) << " does not fit: ";
      };
      if (!input.dimensions)
        continue;
      if (input.dimensions->size() != shape.size())
        return refuse() << "the input has " << input.dimensions->size() << " dimensions";
      for (auto [axis, dimension] : llvm::enumerate(*input.dimensions)) {
        if (auto range = extents.ranges.find(symbolOf(input, axis));
            dimension.extent < 0 && range != extents.ranges.end()) {
          auto [lowest, highest] = range->second;
          if (shape[axis] < lowest || shape[axis] > highest)
            return refuse() << "dimension '" << range->first << "' has the range " << lowest << ".." << highest;
          continue;
        }
        int64_t extent = dimension.extent >= 0
                             ? dimension.extent
                             : extents.dimensions.try_emplace(symbolOf(input, axis), shape[axis]).first->second;
        if (extent != shape[axis])
          return refuse() << "dimension '" << symbolOf(input, axis) << "' is " << extent;
      }
    }
    return success();
  }

  /// Gives each symbolic dimension its extent, or the highest of its range.
  LogicalResult bind(MutableArrayRef<Declaration> inputs, const InputExtents &extents) {
    llvm::StringMap<int64_t> given = extents.dimensions;
    for (const auto &[name, range] : extents.ranges)
      given[name] = range.second;
    SmallVector<std::string> symbols;
    bool isBound = true;
    for (Declaration &input : inputs) {
      if (!input.dimensions)
        continue;
      for (auto [axis, dimension] : llvm::enumerate(*input.dimensions)) {
        std::string symbol = dimension.symbol = dimension.extent < 0 ? symbolOf(input, axis) : "";
        if (dimension.extent >= 0)
          continue;
        dimension.extent = given.contains(symbol) ? given.at(symbol) : kUnbound;
        if (llvm::is_contained(symbols, symbol))
          continue;
        symbols.push_back(symbol);
        if (auto range = extents.ranges.find(symbol); range != extents.ranges.end())
          varying_[symbol] = live_->addDimension({symbol, range->second.first, range->second.second});
        if (!given.contains(symbol)) {
          error(input.name) << "dimension '" << symbol << "' is symbolic; bind it with --dim " << symbol
                            << "=N, or =LOW..HIGH if it is to vary";
          isBound = false;
        }
      }
    }
    for (StringRef name : given.keys())
      if (!llvm::is_contained(symbols, name))
        return error(path_) << "no input has a dimension '" << name << "'" << suggest(name, symbols)
                            << "; the symbolic ones are: " << (symbols.empty() ? "none" : llvm::join(symbols, ", "));
    return success(isBound);
  }

  /// For ops that belong to no node of the model.
  LogicalResult asNode(StringRef name, function_ref<void(Node &)> build) {
    NodeData data{name.str(), "Output"};
    Surroundings surroundings{.graph = model_.graph, .live = *live_};
    Node node(data, model_.opset, builder_, {}, surroundings);
    build(node);
    return failure(node.hasFailed());
  }

  LogicalResult addOutputs(const Scope &scope) {
    if (model_.graph.outputs.empty())
      return error(path_) << "the model has no output";
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> attributes;
    for (const Declaration &output : model_.graph.outputs) {
      Value value = scope.values.at(output.name);
      if (!isa<RankedTensorType>(value.getType()))
        return error(output.name) << "an output cannot be a sequence; join it with ConcatFromSequence";
      if (isLowBit(tt::elementTypeOf(value)))
        return error(output.name) << "an output cannot hold " << tt::elementTypeOf(value)
                                  << "; only weights and inner tensors can";
      // The declared shape is not compared, since editing a model's inputs leaves it stale.
      if (output.element && output.element != tt::elementTypeOf(value))
        return error(output.name) << "the graph computes " << value.getType() << ", which is not what it declares";
      if (failed(asNode(output.name, [&](Node &node) { results.push_back(live_->addOutput(node, {node, value})); })))
        return failure();
      attributes.push_back(nameAttribute(output.name));
    }
    if (failed(asNode("extents", [&](Node &node) { results.append(live_->hiddenOutputs(node)); })))
      return failure();
    attributes.resize(results.size(), builder_.getDictionaryAttr({}));
    func::ReturnOp::create(builder_, locate(path_), results);
    function_.setType(builder_.getFunctionType(function_.getArgumentTypes(), ValueRange(results).getTypes()));
    function_.setAllResultAttrs(attributes);
    return success();
  }

  StringRef path_;
  const Model &model_;
  OpBuilder builder_;
  func::FuncOp function_;
  std::optional<LiveExtents> live_;
  /// In the order of the signature's dimensions.
  llvm::MapVector<std::string, Extent, llvm::StringMap<unsigned>> varying_;
  std::vector<std::vector<ExtentFormula>> inputExtents_;
};

/// Null if the model cannot take such extents, as when a window does not fit them.
OwningOpRef<ModuleOp> importSchedule(StringRef path, const Model &model, InputExtents extents,
                                     ArrayRef<DimensionRange> ranges, MLIRContext &context) {
  ScopedDiagnosticHandler silence(&context, [](Diagnostic &) { return success(); });
  for (const DimensionRange &range : ranges)
    extents.ranges[range.name] = {range.lowest, range.highest};
  extents.shapes.clear();
  OwningOpRef<ModuleOp> module = Importer(path, model, context).run(extents);
  if (module) {
    Signature signature = *Signature::of(*module);
    signature.isSchedule = true;
    signature.writeTo(*module);
  }
  return module;
}

} // namespace

std::vector<OwningOpRef<ModuleOp>> importSchedules(StringRef path, const Model &model, InputExtents extents,
                                                   MLIRContext &context) {
  context.loadDialect<func::FuncDialect, tt::TTDialect>();
  Importer whole(path, model, context);
  std::vector<OwningOpRef<ModuleOp>> modules;
  if (!modules.emplace_back(whole.run(extents)))
    return {};
  for (const std::vector<DimensionRange> &ranges : chooseSchedules(*modules[0], whole.takeWork(), extents.schedules))
    if (OwningOpRef<ModuleOp> schedule = importSchedule(path, model, extents, ranges, context))
      modules.push_back(std::move(schedule));
  return modules;
}

} // namespace tilewright::importer

absl::Status tilewright::InputExtents::bind(StringRef binding, StringRef option) {
  auto invalid = [](const Twine &message) { return absl::InvalidArgumentError(message.str()); };
  auto [name, numbers] = binding.rsplit('=');
  auto [low, high] = numbers.contains("..") ? numbers.split("..") : std::pair(numbers, numbers);
  std::pair<int64_t, int64_t> range;
  if (name.empty() || low.getAsInteger(10, range.first) || high.getAsInteger(10, range.second) || range.first < 0)
    return invalid(option + " takes NAME=N with a whole number N, or NAME=LOW..HIGH, not '" + binding + "'");
  if (range.first > range.second)
    return invalid(option + " gives '" + name + "' the range " + numbers + ", which is empty");
  bool agrees = range.first == range.second ? dimensions.try_emplace(name, range.first).first->second == range.first
                                            : ranges.try_emplace(name.str(), range).first->second == range;
  if (!agrees || (dimensions.contains(name) && ranges.contains(name.str())))
    return invalid(option + " gives '" + name + "' two different values");
  return absl::OkStatus();
}

OwningOpRef<ModuleOp> tilewright::importOnnx(StringRef path, const InputExtents &extents, MLIRContext &context,
                                             std::set<std::string> *files) {
  InputExtents alone = extents;
  alone.schedules.most = 1;
  std::vector<OwningOpRef<ModuleOp>> modules = importOnnxSchedules(path, alone, context, files);
  return modules.empty() ? nullptr : std::move(modules[0]);
}

std::vector<OwningOpRef<ModuleOp>> tilewright::importOnnxSchedules(StringRef path, InputExtents extents,
                                                                   MLIRContext &context, std::set<std::string> *files) {
  std::optional<importer::Model> model = importer::Model::read(path, extents.externalData, context);
  if (!model)
    return {};
  if (files)
    files->merge(model->externalFiles);
  return importer::importSchedules(path, *model, std::move(extents), context);
}
