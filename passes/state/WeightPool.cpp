#include "tilewright/passes/State.h"
#include "tilewright/sched/Ops.h"
#include "tilewright/tt/Formats.h"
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
                     std::array<int64_t, 7>{weights.getNorms(), weights.getOnePhase(), layout.batch, layout.rows,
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
  // They are declared in the order of their addresses, so each kind stays in one piece.
  for (sched::BufferOp buffer : sched::programOf(entryPoint).getOps<sched::BufferOp>()) {
    if (buffer.getRole() != sched::Role::Weights)
      continue;
    auto weights = buffer.getOf().getDefiningOp<WeightsOp>();
    auto [entry, isNew] = addresses_.try_emplace(describe(weights, variationOf(weights.getValues()).has_value()), end_);
    end_ += isNew ? sched::bytesOf(buffer) : 0;
    buffer.setBorrowed(!isNew);
    buffer.setAt(entry->second);
  }
}

} // namespace tilewright
