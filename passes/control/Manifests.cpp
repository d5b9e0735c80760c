// passes/lowering/Manifest.cpp writes and reads these fields.

#include "passes/control/Manifests.h"

#include "tilewright/tt/Marks.h"
#include "tilewright/tt/Target.h"

using namespace mlir;

namespace tilewright::control {
namespace {

DictionaryAttr manifestOf(ModuleOp segment) { return segment->getAttrOfType<DictionaryAttr>(tt::kManifestAttribute); }

/// How often a segment runs, if each branch and loop on data runs what it holds `byData` times.
double roundsOf(ModuleOp segment, double byData) {
  double rounds = 1;
  for (Operation *op = segment->getParentOp(); !isa<func::FuncOp>(op); op = op->getParentOp()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    rounds *= loop ? static_cast<double>(loop.getStaticTripCount()->getZExtValue()) : byData;
  }
  return rounds;
}

int64_t totalOf(ArrayRef<ModuleOp> segments, double byData, function_ref<int64_t(DictionaryAttr)> figure) {
  double total = 0;
  for (ModuleOp segment : segments)
    total += roundsOf(segment, byData) * static_cast<double>(figure(manifestOf(segment)));
  return static_cast<int64_t>(std::min(total, 0x1p62));
}

} // namespace

DictionaryAttr joinManifests(ArrayRef<ModuleOp> segments, int64_t start, int64_t end) {
  Builder builder(segments.front());
  NamedAttrList joined(manifestOf(segments.front()));
  joined.set("outputs", manifestOf(segments.back()).get("outputs"));
  joined.set("updated", builder.getDictionaryAttr({}));
  joined.set("scratch_bytes", builder.getI64IntegerAttr(end));
  for (StringRef name : {"predicted_cycles", "slow_products"})
    joined.set(name, builder.getI64IntegerAttr(totalOf(
                         segments, 1, [&](DictionaryAttr own) { return own.getAs<IntegerAttr>(name).getInt(); })));
  // No call can be faster than these, so they count only what is sure to run.
  SmallVector<int64_t> limits(cast<DenseI64ArrayAttr>(joined.get("limits")).asArrayRef());
  for (size_t kind = 0; kind < limits.size(); ++kind)
    limits[kind] =
        totalOf(segments, 0, [&](DictionaryAttr own) { return own.getAs<DenseI64ArrayAttr>("limits")[kind]; });
  joined.set("limits", builder.getDenseI64ArrayAttr(limits));

  llvm::StringMap<SmallVector<Attribute>> lists;
  auto allChips = llvm::maskTrailingOnes<uint64_t>(tt::meshOf(segments.front()).chips());
  for (ModuleOp segment : segments) {
    DictionaryAttr own = manifestOf(segment);
    auto address = own.getAs<IntegerAttr>("weights_address");
    if (segment != segments.front() && !own.getAs<DenseResourceElementsAttr>("weights").empty()) {
      if (address.getInt() == 0)
        joined.set("weights", own.get("weights"));
      else
        lists["chip_weights"].push_back(builder.getArrayAttr(
            {builder.getI64IntegerAttr(static_cast<int64_t>(allChips)), address, own.get("weights")}));
    }
    for (StringRef name : {"chip_weights", "faults", "l1", "dram"})
      llvm::append_range(lists[name], own.getAs<ArrayAttr>(name));
  }
  lists["dram"].push_back(
      builder.getArrayAttr({builder.getStringAttr("scratch variables"), builder.getI64IntegerAttr(start),
                            builder.getI64IntegerAttr(end - start)}));
  for (const auto &[name, list] : lists)
    joined.set(name, builder.getArrayAttr(list));
  return joined.getDictionary(builder.getContext());
}

} // namespace tilewright::control
