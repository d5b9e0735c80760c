#include "tilewright/chip/Disassemble.h"

#include "tilewright/chip/Instructions.h"

#include <fmt/core.h>

namespace tilewright::wormhole {

std::string disassemble(uint32_t word) {
  if (const InstructionInfo *info = findInstruction(opcodeOf(word))) {
    std::string text = info->name;
    uint32_t unexplained = word & 0xFFFFFF;
    for (const InstructionField &field : *info) {
      uint32_t value = field.extract(word);
      unexplained &= ~(value << field.shift);
      if (value != 0)
        text += value < 256 ? fmt::format(" {}={}", field.name, value) : fmt::format(" {}={:#x}", field.name, value);
    }
    if (unexplained == 0)
      return text;
  }
  return fmt::format(".tensix {:#010x}", word);
}

} // namespace tilewright::wormhole
