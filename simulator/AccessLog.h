#pragma once

#include "simulator/Timing.h"

#include <array>

namespace tilewright::simulator {

struct Access {
  /// When a store was issued, or when a load's value arrives.
  Time time = 0;
  uint32_t address = 0;
  uint8_t bytes = 0;
  bool isStore = false;

  bool overlaps(uint32_t start, uint32_t size) const { return address - start < size || start - address < bytes; }
};

/// A core's latest loads and stores. The simulator performs them in order; this tells where silicon might not have
/// (TensixTile/BabyRISCV/MemoryOrdering.md). Recording is cheap, and the rare questions pay.
class AccessLog {
public:
  static constexpr uint32_t kEntries = 32;

  void record(Access access) { entries_[count_++ % kEntries] = access; }
  uint32_t count() const { return count_; }
  /// Age 1 is the latest.
  const Access &before(uint32_t age) const { return entries_[(count_ - age) % kEntries]; }

  /// A matching store that a load from `address` can overtake in the store queue.
  template <typename Predicate>
  const Access *queuedStore(uint32_t address, Time now, Predicate matches) const {
    for (uint32_t age = 1; age <= kEntries; ++age) {
      const Access &store = before(age);
      if (!store.isStore)
        continue;
      if (store.address == address || store.time + timing::kStoreLands <= now || hasLeftQueue(age, 0))
        break;
      if (matches(store))
        return &store;
    }
    return nullptr;
  }

  /// A matching store that may not have taken effect yet, because nothing has been read back from its region.
  template <typename Predicate>
  const Access *pendingStore(Time now, Predicate matches) const {
    for (uint32_t age = 1; age <= kEntries; ++age) {
      const Access &store = before(age);
      if (store.isStore && store.time + timing::kStoreLands > now && matches(store) && !wasReadBack(age, now))
        return &store;
    }
    return nullptr;
  }

private:
  /// Whether the store of age `store` was sent ahead of the load of age `load`, where 0 is a load to come.
  bool hasLeftQueue(uint32_t store, uint32_t load) const;
  bool wasReadBack(uint32_t store, Time now) const;

  uint32_t count_ = 0;
  std::array<Access, kEntries> entries_{};
};

} // namespace tilewright::simulator
