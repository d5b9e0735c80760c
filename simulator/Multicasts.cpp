#include "simulator/Multicasts.h"

#include <algorithm>

namespace tilewright::simulator {

std::optional<Coordinate> MulticastsUnderWay::add(Coordinate sender, const Routers &routers, bool reservesPath,
                                                  bool isLinked) {
  std::optional<Coordinate> met;
  for (Transaction &other : transactions_) {
    if (other.isOpen && other.sender == sender) {
      other.isOpen = isLinked;
      ++other.packets;
      return std::nullopt;
    }
    if ((reservesPath || other.reservesPath) && (routers & other.routers).any())
      met = other.sender;
  }
  transactions_.push_back({sender, routers, reservesPath, isLinked, 1});
  return met;
}

void MulticastsUnderWay::remove(Coordinate sender) {
  auto oldest = std::ranges::find(transactions_, sender, &Transaction::sender);
  if (--oldest->packets == 0 && !oldest->isOpen)
    transactions_.erase(oldest);
}

} // namespace tilewright::simulator
