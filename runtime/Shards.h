#pragma once

// Splitting a tensor over the chips of a mesh, and joining it again.

#include "tilewright/binary/Binary.h"

namespace tilewright::runtime {

/// For each different shard of a binding, the chips that hold it, in rising order.
std::vector<std::vector<uint32_t>> holdersOf(const Binding &binding, const Mesh &mesh);

/// A chip's shard, padded with zeros.
std::vector<std::byte> cutShard(const Binding &binding, const Mesh &mesh, uint32_t chip,
                                std::span<const std::byte> whole);
void pasteShard(const Binding &binding, const Mesh &mesh, uint32_t chip, std::span<const std::byte> shard,
                std::span<std::byte> whole);

} // namespace tilewright::runtime
