#pragma once

// Who waits for whom at a meeting (docs/kernels.md, "A meeting").

#include <bitset>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tilewright {

/// A bit for each worker. No chip has more.
using WorkerSet = std::bitset<128>;

/// A set for each worker.
using Peers = std::vector<WorkerSet>;

/// As IR holds them: for each worker, as many words as its set takes.
std::vector<int32_t> wordsOf(const Peers &peers);
/// Nothing unless the words are those of so many workers, none of which is its own peer.
std::optional<Peers> peersIn(std::span<const int32_t> words, size_t workers);

/// For each worker, those whose peer it is.
Peers reversed(const Peers &peers);

/// The most peers that a worker has, or is one of.
size_t mostPeersOf(const Peers &peers);

} // namespace tilewright
