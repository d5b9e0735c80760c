#include "passes/mesh/Divisions.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// As `--shard` takes it.
std::string pinOf(StringRef name, size_t rank, const Splits &partition) {
  SmallVector<StringRef> entries(rank, "_");
  for (const Split &split : partition)
    entries[split.dimension] = std::array{"0", "1", "01"}[static_cast<unsigned>(split.axes)];
  return (name + "=" + llvm::join(entries, ",")).str();
}

std::string line(StringRef title, ArrayRef<std::string> pins) {
  constexpr size_t kMostPins = 8;
  std::string more = pins.size() > kMostPins ? " and " + std::to_string(pins.size() - kMostPins) + " more" : "";
  return pins.empty() ? "" : ("\n  " + title + ": " + llvm::join(pins.take_front(kMostPins), " ") + more).str();
}

SmallVector<std::string> pinsOf(ArrayAttr attributes, TypeRange types) {
  SmallVector<std::string> pins;
  for (auto [number, type] : llvm::enumerate(types)) {
    auto own = cast<DictionaryAttr>(attributes[number]);
    if (auto name = own.getAs<StringAttr>(kNameAttribute); name && !own.contains(kHighWordsAttribute))
      pins.push_back(pinOf(name, cast<ShapedType>(type).getRank(), splitsOf(own.get(kSplitsAttribute))));
  }
  return pins;
}

} // namespace

std::string summarize(ArrayRef<Step> steps, const Plan &plan, const Machine &machine) {
  // The matrix products with weights tell the kind of parallelism, if there are any.
  int64_t byData = 0, byWeights = 0, split = 0;
  SmallVector<std::string> weights;
  for (auto [step, choice] : llvm::zip_equal(steps, plan)) {
    for (const auto &[source, wanted] : choice->reads) {
      auto name = dyn_cast<NameLoc>(source.getLoc());
      std::string pin = name ? pinOf(name.getName(), shapeOf(source).size(), wanted) : "";
      if (name && isConstant(source) && !wanted.empty() && !llvm::is_contained(weights, pin))
        weights.push_back(pin);
    }
    auto generic = dyn_cast<GenericOp>(step.op);
    split += generic && !choice->domain.empty();
    if (!generic || !generic.isSumOfProducts() || choice->domain.empty())
      continue;
    for (const auto &[source, wanted] : choice->reads) {
      auto pin = source.getDefiningOp<ShardOp>();
      if (isConstant(pin ? pin.getInput() : source))
        ++(wanted.empty() ? byData : byWeights);
    }
  }
  StringRef kind = byData > 0 && byWeights > 0 ? "data and tensor parallel"
                   : byWeights > 0             ? "tensor parallel"
                   : byData > 0                ? "data parallel"
                   : split > 0                 ? "split"
                                               : "replicated";
  return (kind + " on " + machine.mesh.shape() + " chips, with about " +
          Twine(llvm::divideCeilSigned(dramBytesOf(steps, plan), 1 << 20)) + " MiB on each" +
          line("split weights", weights))
      .str();
}

std::string summarizeSignature(func::FuncOp function) {
  return line("inputs", pinsOf(function.getArgAttrsAttr(), function.getArgumentTypes())) +
         line("outputs", pinsOf(function.getResAttrsAttr(), function.getResultTypes())) +
         "\n  exchanges: " + std::to_string(llvm::range_size(function.getOps<ExchangeOp>()));
}

} // namespace tilewright::tt
