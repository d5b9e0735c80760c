#include "passes/mapping/MemoryMap.h"

#include "passes/mapping/Formats.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;

namespace tilewright::tt {

void showMemoryMap(func::FuncOp function, InFlightDiagnostic &error) {
  constexpr size_t kMostShown = 12;
  auto bytesOf = [](Value tensor) { return tileLayoutOf(typeOf(tensor)).bytesPerChannel() * kDramChannels; };
  auto mebibytes = [](int64_t bytes) { return llvm::divideCeilSigned(bytes, 1 << 20); };
  SmallVector<Value> tensors(function.getArguments());
  for (Operation &op : function.getOps())
    llvm::append_range(tensors, op.getResults());
  llvm::erase_if(tensors, [](Value tensor) { return !tilesOf(tensor) || tilesOf(tensor).getMemory() == Memory::L1; });
  std::multimap<int64_t, Value, std::greater<>> bySize;
  for (Value tensor : tensors)
    bySize.emplace(bytesOf(tensor), tensor);
  std::multimap<std::pair<Memory, int64_t>, Value> byPlace;
  for (auto [bytes, tensor] : bySize)
    if (byPlace.size() < kMostShown)
      byPlace.emplace(std::pair(tilesOf(tensor).getMemory(), tilesOf(tensor).getAddress()), tensor);

  for (auto [place, tensor] : byPlace) {
    auto [memory, address] = place;
    std::string role =
        memory == Memory::Binding
            ? (isa<BlockArgument>(tensor) ? "an input" : "an output")
            : llvm::formatv("{0} from {1} MiB on", memory == Memory::Weights ? "weights" : "intermediates",
                            mebibytes(address * kDramChannels))
                  .str();
    error.attachNote(tensor.getLoc()) << llvm::formatv(
                                             "{0,6} MiB, {1}: {2:$[x]} in {3}, of {4}", mebibytes(bytesOf(tensor)),
                                             role, llvm::make_range(shapeOf(tensor).begin(), shapeOf(tensor).end()),
                                             stringifyFormat(tilesOf(tensor).getFormat()), placeNameOf(tensor.getLoc()))
                                             .str();
  }
  if (size_t hidden = tensors.size() - byPlace.size())
    error.attachNote() << "and " << hidden << " more that are no larger";
  error.attachNote() << "try a narrower --precision, smaller dimensions, or a --target of more chips";
}

} // namespace tilewright::tt
