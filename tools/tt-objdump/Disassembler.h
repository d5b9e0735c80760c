#pragma once

#include "tilewright/binary/Binary.h"

#include "llvm/Support/raw_ostream.h"

namespace tilewright::objdump {

/// Lists the RV32IM and Tensix instructions of the code segments: all of them, or those of one symbol.
void disassemble(const Binary &binary, const MemoryRange *only, llvm::raw_ostream &out);

} // namespace tilewright::objdump
