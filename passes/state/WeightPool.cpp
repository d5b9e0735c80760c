#include "tilewright/passes/State.h"
#include "tilewright/sched/Ops.h"
#include "tilewright/tt/Formats.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"
#include "tilewright/tt/StoredData.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

std::array<uint64_t, 2> hashOf(const StoredData &data, int64_t elements) {
  constexpr int64_t kElementsAtOnce = 1 << 16;
  auto hashOfAll = [](auto values) {
    return llvm::xxh3_128bits({reinterpret_cast<const uint8_t *>(values.data()), values.size() * sizeof(values[0])});
  };
  std::vector<char> buffer;
  std::vector<llvm::XXH128_hash_t> parts;
  for (int64_t first = 0; first < elements; first += kElementsAtOnce)
    parts.push_back(hashOfAll(data.read(first, std::min(kElementsAtOnce, elements - first), buffer)));
  llvm::XXH128_hash_t hash = hashOfAll(ArrayRef(parts));
  return {hash.low64, hash.high64};
}

/// Equal for the same ops on the same constants, as the schedules of one entry point have. It reads no element.
void identify(Operation *op, std::vector<uint64_t> &identity) {
  for (const void *part :
       std::array<const void *, 3>{op->getName().getAsOpaquePointer(), op->getAttrDictionary().getAsOpaquePointer(),
                                   op->getResult(0).getType().getAsOpaquePointer()})
    identity.push_back(reinterpret_cast<uintptr_t>(part));
  identity.push_back(op->getNumOperands());
  for (Value operand : op->getOperands())
    identify(operand.getDefiningOp(), identity);
}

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
      std::optional<StoredData> data =
          StoredData::of(Access::of(values), {{mesh.coordinate(chip, 0), mesh.coordinate(chip, 1)}});
      if (!data)
        return {};
      llvm::append_range(description, hashOf(*data, typeOf(values).getNumElements()));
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
    std::vector<uint64_t> identity;
    identify(weights, identity);
    auto entry = addresses_.find(identity);
    bool isNew = false;
    if (entry == addresses_.end()) {
      std::tie(entry, isNew) =
          addresses_.try_emplace(describe(weights, variationOf(weights.getValues()).has_value()), end_);
      addresses_[identity] = entry->second;
    }
    end_ += isNew ? sched::bytesOf(buffer) : 0;
    buffer.setBorrowed(!isNew);
    buffer.setAt(entry->second);
  }
}

} // namespace tilewright
