#include "tools/tt-objdump/Disassembler.h"

#include "tilewright/chip/Disassemble.h"
#include "tilewright/chip/Instructions.h"

#include "llvm/Demangle/Demangle.h"
#include "llvm/MC/MCAsmInfo.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCInstrAnalysis.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/TargetSelect.h"
#include <fmt/format.h>

#include <map>

namespace tilewright::objdump {
namespace {

using Labels = std::map<uint64_t, std::string>;

const llvm::Target &findTarget(const llvm::Triple &triple) {
  LLVMInitializeRISCVTargetInfo();
  LLVMInitializeRISCVTargetMC();
  LLVMInitializeRISCVDisassembler();
  std::string error;
  return *llvm::TargetRegistry::lookupTarget(triple, error);
}

/// Takes words in the order of their addresses, as the target of a call may be built by two of them.
class Decoder {
public:
  Decoder() { printer_->setPrintBranchImmAsAddress(true); }

  std::string decode(uint32_t word, uint64_t address, const Labels &labels) {
    if (wormhole::isTensixInRiscvStream(word))
      return wormhole::disassemble(wormhole::fromRiscvStream(word));
    llvm::MCInst instruction;
    uint64_t size = 0;
    if (!disassembler_->getInstruction(instruction, size, {reinterpret_cast<const uint8_t *>(&word), sizeof word},
                                       address, llvm::nulls()))
      return fmt::format(".word {:#010x}", word);

    std::string text;
    llvm::raw_string_ostream stream(text);
    printer_->printInst(&instruction, address, "", *subtarget_, stream);
    std::replace(text.begin(), text.end(), '\t', ' ');
    if (uint64_t target = 0; analysis_->evaluateBranch(instruction, address, size, target) && labels.contains(target))
      text += fmt::format(" <{}>", labels.at(target));
    analysis_->updateState(instruction, address);
    return llvm::StringRef(text).trim().str();
  }

private:
  llvm::Triple triple_{"riscv32-unknown-elf"};
  const llvm::Target &target_ = findTarget(triple_);
  std::unique_ptr<llvm::MCRegisterInfo> registers_{target_.createMCRegInfo(triple_)};
  llvm::MCTargetOptions options_;
  std::unique_ptr<llvm::MCAsmInfo> syntax_{target_.createMCAsmInfo(*registers_, triple_, options_)};
  std::unique_ptr<llvm::MCSubtargetInfo> subtarget_{target_.createMCSubtargetInfo(triple_, "generic-rv32", "+m")};
  std::unique_ptr<llvm::MCInstrInfo> instructions_{target_.createMCInstrInfo()};
  llvm::MCContext context_{triple_, syntax_.get(), registers_.get(), subtarget_.get()};
  std::unique_ptr<llvm::MCDisassembler> disassembler_{target_.createMCDisassembler(*subtarget_, context_)};
  std::unique_ptr<llvm::MCInstrAnalysis> analysis_{target_.createMCInstrAnalysis(instructions_.get())};
  std::unique_ptr<llvm::MCInstPrinter> printer_{
      target_.createMCInstPrinter(triple_, 0, *syntax_, *instructions_, *registers_)};
};

} // namespace

void disassemble(const Binary &binary, const MemoryRange *only, llvm::raw_ostream &out) {
  Labels labels;
  for (const MemoryRange &symbol : binary.symbols)
    labels.emplace(symbol.address, llvm::demangle(symbol.name));

  Decoder decoder;
  for (const Segment &segment : binary.segments) {
    for (size_t offset = 0; segment.isCode && offset + sizeof(uint32_t) <= segment.bytes.size();
         offset += sizeof(uint32_t)) {
      uint64_t address = segment.address + offset;
      if (only && address - only->address >= only->size)
        continue;
      if (auto label = labels.find(address); label != labels.end())
        out << '\n' << label->second << ":\n";
      uint32_t word = llvm::support::endian::read32le(&segment.bytes[offset]);
      out << fmt::format("  {:06x}  {:08x}  {}\n", address, word, decoder.decode(word, address, labels));
    }
  }
}

} // namespace tilewright::objdump
