#include "test/coprocessor/Bench.h"

#include <cstring>

namespace tilewright::test {

bool Bench::step() {
  if (coprocessor.nextEvent() == Coprocessor::kNever)
    return false;
  coprocessor.advance(now = std::max(now, coprocessor.nextEvent()));
  return true;
}

bool Bench::feed(const Program &program, uint32_t thread) {
  for (uint32_t pc = 0; pc < program.steps.size(); ++pc) {
    auto [kind, value, index] = program.steps[pc];
    if (kind != Program::Step::Push && !drain(thread))
      return false;
    if (kind == Program::Step::WriteMopConfig) {
      coprocessor.writeMopConfig(thread, index, value, pc, now);
    } else if (kind == Program::Step::SaveRegister) {
      uint32_t saved = coprocessor.readRegister(thread, index);
      std::memcpy(&l1[value], &saved, sizeof(saved));
    } else {
      Coprocessor::Time taken;
      while ((taken = coprocessor.push(thread, value, pc, now)) == Coprocessor::kNever)
        if (!step())
          return false;
      coprocessor.advance(now = taken + 1);
    }
  }
  return true;
}

bool Bench::drain(uint32_t thread) {
  while (coprocessor.idleTime(thread) == Coprocessor::kNever)
    if (!step())
      return false;
  coprocessor.advance(now = std::max(now, coprocessor.idleTime(thread)));
  return true;
}

Words Bench::run(const Program &program) {
  Words data = program.data;
  std::copy_n(reinterpret_cast<const uint8_t *>(data.data()), 4 * data.size(), &l1[kData]);
  if (!feed(program) || !drain())
    reports.push_back({0, 0, coprocessor.describeWait(0)});
  std::copy_n(&l1[kData], 4 * data.size(), reinterpret_cast<uint8_t *>(data.data()));
  return data;
}

uint32_t Bench::wordAt(uint32_t address) const {
  uint32_t word;
  std::memcpy(&word, &l1[address], sizeof(word));
  return word;
}

} // namespace tilewright::test
