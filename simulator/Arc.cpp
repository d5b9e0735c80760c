#include "simulator/Arc.h"

#include "simulator/Fault.h"
#include "simulator/Memory.h"
#include "tilewright/chip/ArcStart.h"

namespace tilewright::simulator {
namespace {

namespace arc = wormhole::arc;
namespace telemetry = arc::telemetry;

/// 18.12.1.
constexpr uint32_t kSimulatedBundle = 0x120C0100;
/// In the ARC's memory.
constexpr uint32_t kTableOffset = 0x100, kValuesOffset = 0x200;

} // namespace

Arc::Arc(uint32_t harvestingMask) : harvestingMask_(harvestingMask) {
  for (uint32_t index = 0; index < arc::kScratchWords; ++index)
    word(arc::kScratch + 4 * index) = 0;
  word(arc::kControl) = word(arc::kDmaRequest) = 0;
  word(arc::kNocConfig) = wormhole::noc::kTranslationEnabled;
  word(arc::kMemory + kTableOffset + 4) = 1;
  word(arc::kMemory + kTableOffset + 8) = telemetry::kDramStatusTag;
  setBooted(true);
  setDramTrained(true);
}

uint32_t &Arc::word(uint32_t address) { return words_[arc::addressInTile(address)]; }

void Arc::setBooted(bool isBooted) {
  isBooted_ = isBooted;
  word(arc::kMessage) = isBooted ? arc::kBooted : arc::kBooting;
  word(arc::kPostCode) = isBooted ? arc::kPostBooted : 0;
  word(telemetry::kBundleVersion) = isBooted ? kSimulatedBundle : 0;
  word(telemetry::kTable) = isBooted ? arc::kMemoryForArc + kTableOffset : 0;
  word(telemetry::kValues) = isBooted ? arc::kMemoryForArc + kValuesOffset : 0;
}

void Arc::setDramTrained(bool isTrained) {
  isDramTrained_ = isTrained;
  word(arc::kMemory + kValuesOffset) = isTrained ? 0x555 : 0;
  word(telemetry::kOldDramStatus) = isTrained ? 0x222222 : 0;
}

Space Arc::classify(uint64_t address, uint32_t bytes) const {
  if (bytes != 4 || !words_.contains(address))
    fail("nothing is modelled in the {} bytes at {:#x} of the ARC tile", bytes, address);
  return Space::Register;
}

void Arc::read(uint64_t address, std::span<uint8_t> bytes) { storeWord(bytes.data(), words_[address]); }

void Arc::write(uint64_t address, std::span<const uint8_t> bytes) {
  if (!isBooted_)
    fail("the ARC processor is written to while it boots");
  words_[address] = loadWord(bytes.data());
  if (word(arc::kControl) & arc::kInterrupt)
    serveMessage();
}

void Arc::serveMessage() {
  word(arc::kControl) &= ~arc::kInterrupt;
  uint32_t &message = word(arc::kMessage);
  uint32_t code = (message & 0xFFFF) - arc::kMessagePrefix;
  if (code == arc::kGetHarvesting)
    word(arc::kAnswer) = harvestingMask_;
  else if (code == arc::kAskIfDramIsTrained)
    word(arc::kAnswer) = isDramTrained_;
  else if (code != arc::kGoBusy && code != arc::kGoLongIdle && code != arc::kReleaseCores)
    fail("ARC message {:#x} is not modelled", message);
  message = code;
}

} // namespace tilewright::simulator
