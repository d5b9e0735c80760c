#include "passes/mapping/Relay.h"

#include "passes/mapping/Costs.h"
#include "passes/mapping/Work.h"

using namespace mlir;

namespace tilewright::tt {

std::optional<Relay> Relay::of(const Alignment &operand, int64_t reads) {
  constexpr int64_t kMostCopies = 8;
  Value source = operand.read.access.source;
  auto producer = source.getDefiningOp<GenericOp>();
  if (!producer || producer.getSplits() || !operand.read.access.indices.empty() ||
      llvm::is_contained({ReadKind::Row, ReadKind::Elements}, operand.read.kind))
    return std::nullopt;
  Triple tiles = tilesIn(shapeOf(source));
  // Each copy gets a row of the grid, whose links its answers take.
  int64_t count = llvm::product_of(tiles), spacing = std::max(count, kGridWidth);
  int64_t copies = std::min(workersOf(producer) / spacing, kMostCopies), links = servingLinksOf(operand);
  size_t single = llvm::find(tiles, 1) - tiles.begin();
  if (copies < 2 || single == tiles.size())
    return std::nullopt;
  int64_t tileCycles = operand.bytesPerTile / kLinkBytesPerCycle;
  Relay relay{Deal::cutting(tiles, tiles, {tiles[kRows] * tiles[kColumns], tiles[kColumns], 1}),
              kStageCycles / 2 + (copies * count / links + reads / copies) * tileCycles};
  std::tie(relay.deal.parts[single], relay.deal.each[single], relay.deal.steps[single]) =
      std::tuple(copies, 0, spacing);
  return 3 * relay.cycles < 2 * reads / links * tileCycles ? std::optional(relay) : std::nullopt;
}

} // namespace tilewright::tt
