#include "passes/mapping/Blocking.h"
#include "passes/mapping/Formats.h"
#include "tilewright/passes/State.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

/// Equal for weights that pack to the same tiles on every chip. Empty if the data is missing.
std::vector<uint64_t> describe(WeightsOp weights, bool varies) {
  TileLayout layout = tileLayoutOf(typeOf(weights));
  std::vector<uint64_t> description;
  llvm::append_range(description,
                     std::array<int64_t, 7>{storedTilesOf(weights), weights.getOnePhase(), layout.batch, layout.rows,
                                            layout.columns, static_cast<int64_t>(layout.format),
                                            elementTypeOf(weights).getIntOrFloatBitWidth()});
  Mesh mesh = meshOf(weights);
  for (uint32_t chip = 0; chip < (varies ? mesh.chips() : 1); ++chip) {
    for (Value values : weights->getOperands()) {
      std::optional<ConstantData> data =
          ConstantData::of(Access::of(values), {{mesh.coordinate(chip, 0), mesh.coordinate(chip, 1)}});
      if (!data)
        return {};
      llvm::XXH128_hash_t hash =
          llvm::xxh3_128bits({reinterpret_cast<const uint8_t *>(data->bytes().data()), data->bytes().size()});
      description.insert(description.end(), {hash.low64, hash.high64});
    }
  }
  return description;
}

} // namespace

void WeightPool::place(func::FuncOp entryPoint) {
  // Each kind stays in one piece, as in tt-plan-memory.
  for (std::optional<MeshAxes> axes :
       {std::optional<MeshAxes>(), {MeshAxes::First}, {MeshAxes::Second}, {MeshAxes::Both}}) {
    for (WeightsOp weights : weightsThatVary(entryPoint, axes)) {
      auto [entry, isNew] = addresses_.try_emplace(describe(weights, axes.has_value()), end_);
      if (isNew)
        end_ += shareOf(weights, Memory::Weights);
      else
        weights->setAttr(kBorrowedAttribute, UnitAttr::get(weights.getContext()));
      weights.getResult().setType(typeOf(weights).cloneWithEncoding(
          TilesAttr::get(weights.getContext(), tilesOf(weights).getFormat(), Memory::Weights, entry->second)));
    }
  }
}

} // namespace tilewright
