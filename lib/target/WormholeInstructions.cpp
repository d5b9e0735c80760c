#include "lib/target/Architectures.h"
#include "tilewright/chip/Disassemble.h"
#include "tilewright/chip/Instructions.h"
#include "tilewright/chip/Wormhole.h"
#include "tilewright/target/InstructionSet.h"

namespace tilewright {
namespace {

using namespace wormhole;

static_assert(kGeneralRegisters == kWritableVectorRegisters && kZeroRegister == kVectorZero &&
              kOneRegister == kVectorOne && kFirstConstantRegister == kFirstProgrammableConstant &&
              kLaneRegister == kVectorLaneIds && kReplayedInstructions == kReplaySlots);

InstructionTable makeTable() {
  constexpr uint32_t kOpcodeShift = 24;
  std::vector<InstructionFormat> formats;
  for (const InstructionInfo &info : kInstructions) {
    InstructionFormat &format =
        formats.emplace_back(InstructionFormat{info.name, static_cast<uint32_t>(info.opcode) << kOpcodeShift});
    for (const InstructionField &field : info)
      format.fields.push_back({field.name, field.shift, field.width});
  }
  return {std::move(formats), ~0U << kOpcodeShift};
}

InstructionSet::Setting settingOf(Field field) { return {field.word, field.shift, field.mask() >> field.shift}; }

/// The device library leaves address modes 4 to 6 to vector code.
InstructionSet::Setting dstStep(uint32_t number) {
  return settingOf(thread_config::AddressMode{4 + number}.dst().increment);
}

} // namespace

const InstructionSet &wormholeInstructions() {
  static const InstructionSet kSet{.table = makeTable(),
                                   .disassemble = disassemble,
                                   .toRiscvStream = toRiscvStream,
                                   .fromRiscvStream = fromRiscvStream,
                                   .isTensixInRiscvStream = isTensixInRiscvStream,
                                   .pushAddress = mmio::kPushInstruction,
                                   .nocGoOffset = noc::kGo,
                                   .block = {block::kSync, block::kConfig, block::kMatrix, block::kVector},
                                   .untilIdle = {until::kMatrixIdle, until::kVectorIdle, until::kPackersIdle},
                                   .vectorAddressModes = settingOf(thread_config::kUpperAddressModes),
                                   .dstSteps = {dstStep(0), dstStep(1), dstStep(2)}};
  return kSet;
}

} // namespace tilewright
