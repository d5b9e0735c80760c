#include "tilewright/target/Peers.h"

#include <algorithm>

namespace tilewright {
namespace {

constexpr size_t kWordBits = 32;

size_t wordsForEachOf(size_t workers) { return (workers + kWordBits - 1) / kWordBits; }

} // namespace

std::vector<int32_t> wordsOf(const Peers &peers) {
  std::vector<int32_t> words;
  for (const WorkerSet &set : peers)
    for (size_t word = 0; word < wordsForEachOf(peers.size()); ++word)
      words.push_back(static_cast<int32_t>((set >> word * kWordBits & WorkerSet(UINT32_MAX)).to_ulong()));
  return words;
}

std::optional<Peers> peersIn(std::span<const int32_t> words, size_t workers) {
  size_t each = wordsForEachOf(workers);
  if (words.size() != workers * each)
    return std::nullopt;
  Peers peers(workers);
  for (size_t worker = 0; worker < workers; ++worker) {
    for (size_t word = 0; word < each; ++word)
      peers[worker] |= WorkerSet(static_cast<uint32_t>(words[worker * each + word])) << word * kWordBits;
    if (peers[worker][worker] || (peers[worker] >> workers).any())
      return std::nullopt;
  }
  return peers;
}

Peers reversed(const Peers &peers) {
  Peers waiting(peers.size());
  for (size_t worker = 0; worker < peers.size(); ++worker)
    for (size_t peer = 0; peer < peers.size(); ++peer)
      waiting[peer][worker] = peers[worker][peer];
  return waiting;
}

size_t mostPeersOf(const Peers &peers) {
  size_t most = 0;
  for (const Peers &sets : {peers, reversed(peers)})
    for (const WorkerSet &set : sets)
      most = std::max(most, set.count());
  return most;
}

} // namespace tilewright
