#pragma once

#include "simulator/coprocessor/Coprocessor.h"
#include "test/coprocessor/Program.h"

namespace tilewright::test {

using simulator::Coprocessor;

/// A coprocessor with an L1 and a clock, and nothing else of a tile.
class Bench : Coprocessor::Listener {
public:
  explicit Bench(Coprocessor::Options options = {}) : coprocessor(l1, *this, options) {}

  /// Pushes the steps, each with its index for a pc, as fast as the FIFO takes them. False if it never will.
  bool feed(const Program &program, uint32_t thread = 0);
  /// Waits for the thread as its core would. False if it is stuck.
  bool drain(uint32_t thread = 0);
  /// Loads the data, runs the program to its end, and returns what has become of the data.
  Words run(const Program &program);
  uint32_t wordAt(uint32_t address) const;

  struct Report {
    uint32_t thread, pc;
    std::string text;
  };
  std::vector<Report> reports;
  Coprocessor::Time now = 0;
  absl::Span<uint8_t> l1 = absl::MakeSpan(storage_);
  Coprocessor coprocessor;

private:
  /// Moves to the coprocessor's next event, if it has one.
  bool step();

  void threadProgressed(uint32_t) override {}
  void semaphoreChanged(uint32_t) override {}
  void wroteL1(uint32_t, uint32_t) override {}
  void invalidateInstructionCaches(uint32_t) override {}
  void brokenRule(uint32_t thread, uint32_t pc, std::string rule) override {
    reports.push_back({thread, pc, std::move(rule)});
  }

  /// Shared, because clearing a new one for each of thousands of cases would take most of the time.
  static inline std::vector<uint8_t> storage_ = std::vector<uint8_t>(kL1Bytes);
};

} // namespace tilewright::test
