#include "simulator/EventQueue.h"

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <set>

namespace tilewright::simulator {
namespace {

TEST(EventQueue, FiresByTimeThenByOrderOfScheduling) {
  struct Probe : Event {
    void fire() override { ++fired; }
    int fired = 0;
  };
  std::mt19937 random(1);
  EventQueue queue;
  std::deque<Probe> probes;
  std::set<std::pair<Time, size_t>> expected;
  for (int step = 0; step < 5000; ++step) {
    if (uint32_t choice = random() % 8; choice < 4 || expected.empty()) {
      // Multiples of 1024 make later turns of the wheel share slots.
      Time time = queue.now() + random() % 3 + random() % 20 * 1024;
      expected.emplace(time, probes.size());
      queue.schedule(probes.emplace_back(), time);
    } else if (choice == 4) {
      size_t index = probes.size() - 1 - random() % std::min<size_t>(probes.size(), 50);
      expected.erase({probes[index].due(), index});
      queue.cancel(probes[index]);
    } else {
      auto [time, index] = expected.extract(expected.begin()).value();
      queue.fireNext();
      ASSERT_EQ(queue.now(), time);
      ASSERT_EQ(probes[index].fired, 1);
    }
    ASSERT_EQ(queue.empty(), expected.empty());
  }
}

} // namespace
} // namespace tilewright::simulator
