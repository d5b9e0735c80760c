#pragma once

#include "test/coprocessor/Program.h"

#include <string>

namespace tilewright::test {

/// Programs that try one instruction or feature on random operands. A variant is one choice of its modes.
struct Family {
  std::string name;
  uint32_t variants;
  /// Appends to a booted program.
  void (*write)(class CaseWriter &writer, Opcode opcode);
  Opcode opcode = NOP;

  Program program(uint32_t variant, uint32_t seed = 0) const;
};

const std::vector<Family> &families();

} // namespace tilewright::test
