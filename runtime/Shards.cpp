#include "runtime/Shards.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace tilewright::runtime {
namespace {

std::vector<int64_t> originOf(const Binding &binding, const Mesh &mesh, uint32_t chip) {
  std::vector<int64_t> origin(binding.shape.size());
  for (const Split &split : binding.splits)
    origin[split.dimension] = mesh.rank(chip, split.axes) * split.extent;
  return origin;
}

/// Calls `copy(offset in the shard, offset in the whole, bytes)` for each run of bytes that both have.
template <typename Copy>
void forEachRun(const Binding &binding, const Mesh &mesh, uint32_t chip, Copy copy) {
  std::vector<int64_t> origin = originOf(binding, mesh, chip), shard = binding.shardShape();
  size_t last = std::ranges::max(binding.splits, {}, &Split::dimension).dimension;
  size_t unit = bytesOf(binding.type) * countElements(std::span(shard).subspan(last + 1)).value_or(0);
  auto visit = [&](auto &self, size_t dimension, int64_t inShard, int64_t inWhole) -> void {
    int64_t count = std::min(shard[dimension], binding.shape[dimension] - origin[dimension]);
    inShard *= shard[dimension];
    inWhole = inWhole * binding.shape[dimension] + origin[dimension];
    if (dimension == last && count > 0 && unit > 0)
      copy(inShard * unit, inWhole * unit, count * unit);
    for (int64_t index = 0; dimension < last && unit > 0 && index < count; ++index)
      self(self, dimension + 1, inShard + index, inWhole + index);
  };
  visit(visit, 0, 0, 0);
}

} // namespace

std::vector<std::vector<uint32_t>> holdersOf(const Binding &binding, const Mesh &mesh) {
  std::map<std::vector<int64_t>, size_t> shardAt;
  std::vector<std::vector<uint32_t>> holders;
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip) {
    auto [entry, isNew] = shardAt.try_emplace(originOf(binding, mesh, chip), holders.size());
    if (isNew)
      holders.emplace_back();
    holders[entry->second].push_back(chip);
  }
  return holders;
}

std::vector<std::byte> cutShard(const Binding &binding, const Mesh &mesh, uint32_t chip,
                                std::span<const std::byte> whole) {
  std::vector<std::byte> shard = Tensor::zeros(binding.type, binding.shardShape()).bytes;
  forEachRun(binding, mesh, chip, [&](size_t inShard, size_t inWhole, size_t bytes) {
    std::memcpy(&shard[inShard], &whole[inWhole], bytes);
  });
  return shard;
}

void pasteShard(const Binding &binding, const Mesh &mesh, uint32_t chip, std::span<const std::byte> shard,
                std::span<std::byte> whole) {
  forEachRun(binding, mesh, chip, [&](size_t inShard, size_t inWhole, size_t bytes) {
    std::memcpy(&whole[inWhole], &shard[inShard], bytes);
  });
}

} // namespace tilewright::runtime
