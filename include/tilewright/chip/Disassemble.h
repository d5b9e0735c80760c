#pragma once

#include <cstdint>
#include <string>

namespace tilewright::wormhole {

/// An unrotated Tensix word as "MVMUL addressMode=1 dst=8". Fields that are zero are left out, and a word that the
/// instruction table cannot account for is shown as ".tensix 0x...".
std::string disassemble(uint32_t word);

} // namespace tilewright::wormhole
