#include "codegen/program/Emit.h"
#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tt/Operators.h"
#include "tilewright/tt/Primitives.h"

#include "mlir/Interfaces/CallInterfaces.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;

namespace tilewright {
namespace {

void appendNodes(Location location, std::vector<std::string> &nodes) {
  if (auto fused = dyn_cast<FusedLoc>(location)) {
    for (Location part : fused.getLocations())
      appendNodes(part, nodes);
    return;
  }
  auto named = location->findInstanceOf<NameLoc>();
  std::string node = named ? named.getName().str() : tt::placeNameOf(location);
  if (!isa<UnknownLoc>(location) && !llvm::is_contained(nodes, node))
    nodes.push_back(node);
}

} // namespace

std::optional<StringRef> regionOf(CallOpInterface call, const SymbolTable &symbols) {
  auto callee = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
  StringRef kernel = callee ? callee.getLeafReference().strref() : "";
  // A kernel that runs alone has no other copies.
  if (!kernel.consume_back(".reader") || !symbols.lookup((kernel + ".writer").str()))
    return std::nullopt;
  return kernel;
}

std::vector<KernelCall> listRegions(ModuleOp module) {
  SymbolTable symbols(module);
  auto main = symbols.lookup<FunctionOpInterface>("main.reader");
  std::vector<KernelCall> regions;
  for (Block &block : main.getFunctionBody()) {
    for (auto call : block.getOps<CallOpInterface>()) {
      std::optional<StringRef> kernel = regionOf(call, symbols);
      if (!kernel)
        continue;
      KernelCall &region =
          regions.emplace_back(KernelCall{.kernel = kernel->str(), .operators = tt::operatorsOf(call.getLoc())});
      appendNodes(call.getLoc(), region.nodes);
      if (auto cycles = call->getAttrOfType<IntegerAttr>(tensix::kPredictedCyclesAttribute))
        region.predictedCycles = cycles.getInt();
    }
  }
  return regions;
}

} // namespace tilewright
