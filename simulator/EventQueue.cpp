#include "simulator/EventQueue.h"

#include <bit>

namespace tilewright::simulator {

void EventQueue::unlink(Event &event, Event *previous) {
  size_t index = event.due_ % kSlots;
  Slot &slot = slots_[index];
  (previous ? previous->next_ : slot.first) = event.next_;
  if (slot.last == &event)
    slot.last = previous;
  if (!slot.first)
    occupied_[index / 64] &= ~(uint64_t{1} << index % 64);
  event.scheduled_ = false;
  --size_;
}

void EventQueue::cancel(Event &event) {
  if (!event.scheduled_)
    return;
  Event *previous = nullptr;
  for (Event *each = slots_[event.due_ % kSlots].first; each != &event; each = each->next_)
    previous = each;
  unlink(event, previous);
}

Time EventQueue::drawJitter(Time typical) {
  uint64_t bits = random_ ? (*random_)() : 0;
  // Each doubling of the range is half as likely as the one before.
  int doublings = std::countr_zero(bits | 1U << 9);
  return doublings == 0 ? 0 : (bits >> 32) % (typical << doublings >> 1);
}

void EventQueue::skipToOccupiedSlot() {
  uint64_t ahead = 0;
  while (!(ahead = occupied_[now_ % kSlots / 64] >> now_ % 64))
    now_ += 64 - now_ % 64;
  now_ += std::countr_zero(ahead);
}

void EventQueue::fireNext() {
  assert(!empty());
  for (;; ++now_) {
    skipToOccupiedSlot();
    Event *previous = nullptr;
    for (Event *event = slots_[now_ % kSlots].first; event; previous = event, event = event->next_) {
      if (event->due_ == now_) {
        unlink(*event, previous);
        return event->fire();
      }
    }
  }
}

} // namespace tilewright::simulator
