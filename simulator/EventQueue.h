#pragma once

#include "simulator/Timing.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <memory>
#include <random>
#include <vector>

namespace tilewright::simulator {

class Event {
public:
  Event() = default;
  Event(const Event &) = delete;
  virtual ~Event() = default;

  virtual void fire() = 0;
  bool isScheduled() const { return scheduled_; }
  Time due() const { return due_; }

private:
  friend class EventQueue;
  Event *next_ = nullptr;
  Time due_ = 0;
  bool scheduled_ = false;
};

/// Fires events in order of time, and those of one cycle in the order in which they were scheduled. It is a timing
/// wheel: an event more than one turn ahead stays in its slot until its turn comes.
class EventQueue {
public:
  /// One that keeps no time stays at 0, and fires events in the order in which they were scheduled.
  explicit EventQueue(bool keepsTime = true) : keepsTime_(keepsTime), slots_(keepsTime ? kSlots : 1) {}

  bool keepsTime() const { return keepsTime_; }
  Time now() const { return now_; }
  bool empty() const { return size_ == 0; }

  /// A time in the past means now.
  void schedule(Event &event, Time time) {
    assert(!event.scheduled_);
    event.due_ = keepsTime_ ? std::max(time, now_) : 0;
    event.next_ = nullptr;
    event.scheduled_ = true;
    size_t index = event.due_ % kSlots;
    Slot &slot = slots_[index];
    (slot.first ? slot.last->next_ : slot.first) = &event;
    slot.last = &event;
    occupied_[index / 64] |= uint64_t{1} << index % 64;
    ++size_;
  }

  void cancel(Event &event);

  /// From now on jitter() is random.
  void randomise(uint64_t seed) { random_ = std::make_unique<std::mt19937_64>(seed); }
  /// A further delay for something that takes about `typical` cycles: often none, and now and then very long.
  Time jitter(Time typical) { return random_ ? drawJitter(typical) : 0; }

  /// The queue must not be empty.
  void fireNext();

private:
  static constexpr size_t kSlots = 4096;

  struct Slot {
    Event *first = nullptr;
    Event *last = nullptr;
  };

  void unlink(Event &event, Event *previous);
  void skipToOccupiedSlot();
  Time drawJitter(Time typical);

  bool keepsTime_;
  Time now_ = 0;
  size_t size_ = 0;
  std::vector<Slot> slots_;
  std::unique_ptr<std::mt19937_64> random_;
  std::array<uint64_t, kSlots / 64> occupied_{};
};

} // namespace tilewright::simulator
