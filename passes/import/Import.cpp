#include "tilewright/passes/Import.h"

#include "lib/linalg/OpenShapes.h"
#include "lib/onnx/Importer.h"
#include "lib/stablehlo/Import.h"
#include "passes/import/Functions.h"
#include "tilewright/linalg/Import.h"
#include "tilewright/tt/Composites.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;

namespace tilewright {

#define GEN_PASS_DEF_IMPORTPASS
#include "tilewright/passes/Import.h.inc"

namespace {

/// Those of other dialects, such as JAX's, mean nothing to later passes.
SmallVector<NamedAttribute> ours(ArrayRef<NamedAttribute> attributes) {
  return llvm::filter_to_vector(attributes, [](NamedAttribute attribute) {
    return attribute.getName().getValue().starts_with("tt.") || attribute.getName().getValue().starts_with("tensix.");
  });
}

void copyAttributes(func::FuncOp from, ModuleOp to) {
  func::FuncOp function = *to.getOps<func::FuncOp>().begin();
  function.setName(from.getName());
  function->setDiscardableAttrs(ours(from->getDiscardableAttrDictionary().getValue()));
  for (unsigned number = 0; number < from.getNumArguments(); ++number)
    function.setArgAttrs(number, ours(function_interface_impl::getArgAttrs(from, number)));
  for (unsigned number = 0; number < from.getNumResults(); ++number)
    function.setResultAttrs(number, ours(function_interface_impl::getResultAttrs(from, number)));
  for (NamedAttribute attribute : ours(from->getParentOp()->getAttrs()))
    if (!to->hasAttr(attribute.getName()))
      to->setAttr(attribute.getName(), attribute.getValue());
}

struct ImportPass : impl::ImportPassBase<ImportPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override { registerInputDialects(registry); }

  LogicalResult importInPlace(ModuleOp module) {
    InputExtents extents{.schedules = {.most = 1}};
    for (const std::string &binding : dimensions)
      if (absl::Status status = extents.bind(binding, "dim"); !status.ok())
        return emitError(module.getLoc(), std::string(status.message()));
    if (!isGraph(module))
      return dimensions.empty() ? importLinalg(module)
                                : emitError(module.getLoc(), "dim binds symbolic dimensions, but no input has a ?");
    std::vector<OwningOpRef<ModuleOp>> imported = importGraphs("the model", module, extents);
    if (imported.empty())
      return failure();
    if (imported.size() > 1 && !extents.ranges.empty())
      return emitError(module.getLoc(), "a module whose extents vary holds one function");
    module.getBody()->clear();
    module->setAttrs(imported[0].get()->getAttrs());
    for (OwningOpRef<ModuleOp> &each : imported)
      module.getBody()->getOperations().splice(module.end(), each->getBody()->getOperations());
    return success();
  }

  void runOnOperation() override {
    if (failed(importInPlace(getOperation())))
      signalPassFailure();
  }
};

} // namespace

void registerInputDialects(DialectRegistry &registry) {
  registerLinalgInput(registry);
  importer::hlo::registerSyntax(registry);
}

bool isGraph(ModuleOp module) {
  auto hasOpenShape = [](TypeRange types) {
    return llvm::any_of(
        types, [](Type type) { return isa<RankedTensorType>(type) && !cast<ShapedType>(type).hasStaticShape(); });
  };
  return module
      .walk([&](Operation *op) {
        auto function = dyn_cast<func::FuncOp>(op);
        // JAX's function may do no more than return its arguments.
        bool isFound = importer::hlo::isStablehlo(op) || op->hasAttr("mhlo.num_replicas") ||
                       (function && hasOpenShape(function.getArgumentTypes())) ||
                       (isa<tt::Composite>(op) && hasOpenShape(op->getResultTypes()));
        return isFound ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

std::vector<OwningOpRef<ModuleOp>> importGraphs(StringRef path, ModuleOp module, const InputExtents &extents) {
  if (failed(importer::lowerToLinalg(module)))
    return {};
  std::vector<OwningOpRef<ModuleOp>> modules;
  for (func::FuncOp function : module.getOps<func::FuncOp>()) {
    if (function.isPrivate())
      continue;
    std::optional<importer::Model> model = importer::modelOf(function);
    std::vector<OwningOpRef<ModuleOp>> schedules;
    if (model)
      schedules = importer::importSchedules(path, *model, extents, *module.getContext());
    if (schedules.empty())
      return {};
    for (OwningOpRef<ModuleOp> &schedule : schedules) {
      copyAttributes(function, *schedule);
      if (failed(importer::translateLinalg(*schedule)) || failed(verify(*schedule)))
        return {};
      modules.push_back(std::move(schedule));
    }
  }
  if (modules.empty())
    emitError(module.getLoc(), "a model is a func.func that is not private, but this has none");
  return modules;
}

} // namespace tilewright
