#include "simulator/Tile.h"

#include "simulator/Fault.h"
#include "simulator/Network.h"

namespace tilewright::simulator {

namespace mmio = wormhole::mmio;

Tile::Tile(const Surroundings &surroundings, Coordinate onNoc0, uint32_t l1Bytes,
           std::span<const wormhole::CoreFacts> cores)
    : events_(surroundings.events), l1_(l1Bytes), onNoc0_(onNoc0),
      translated_(surroundings.noc0.grid().translatedOf(onNoc0)), garbage_(surroundings.garbage),
      interfaces_{{{*this, surroundings.noc0}, {*this, surroundings.noc1}}} {
  for (const wormhole::CoreFacts &facts : cores) {
    cores_.push_back(std::make_unique<Core>(*this, cores_.size(), facts));
    softReset_ |= 1U << facts.resetBit;
  }
}

std::string Tile::name() const { return fmt::format("tile ({},{})", translated_.x, translated_.y); }

std::string Tile::describeWord(uint32_t address) {
  if (address < l1_.size())
    return fmt::format("L1 {:#x} (holds {:#x})", address, loadWord(l1_.data() + address));
  return fmt::format("{} {:#x} (holds {:#x})", interfaceAt(address) ? "NoC register" : "register", address,
                     readRegister(address, events_.now()));
}

NocInterface *Tile::interfaceAt(uint32_t address) {
  uint32_t noc = (address - mmio::kNoc) / mmio::kNocStride;
  return noc < interfaces_.size() ? &interfaces_[noc] : nullptr;
}

uint32_t Tile::readRegister(uint32_t address, Time time) {
  if (const NocInterface *interface = interfaceAt(address))
    return interface->read(address % mmio::kNocStride);
  switch (address) {
  case mmio::kSoftReset:
    return softReset_;
  case mmio::kWallClockLow:
    latchedClockHigh_ = time >> 32;
    return time;
  case mmio::kWallClockHigh:
    return time >> 32;
  case mmio::kWallClockHighLatched:
    return latchedClockHigh_;
  default:
    fail("nothing that can be read is modelled at {:#x}", address);
  }
}

std::optional<Tile::Loaded> Tile::load(Core &core, uint32_t address) {
  if (NocInterface *interface = interfaceAt(address)) {
    std::optional<uint32_t> value = interface->load(core, address % mmio::kNocStride);
    return value ? std::optional(Loaded{*value, timing::kRegisterLoad, true}) : std::nullopt;
  }
  return Loaded{readRegister(address, core.time()), timing::kRegisterLoad, address == mmio::kSoftReset};
}

bool Tile::store(Core &core, uint32_t address, uint32_t value) {
  if (NocInterface *interface = interfaceAt(address))
    return interface->store(core, address % mmio::kNocStride, value) && core.state() != Core::State::InReset;
  if (address != mmio::kSoftReset)
    fail("nothing that can be written is modelled at {:#x}", address);
  if (!core.synchronise())
    return false;
  auto isForOthers = [this](const Access &store) {
    return store.address < l1_.size() || store.address >= mmio::kConfig;
  };
  if (const Access *store = softReset_ & ~value ? core.log().pendingStore(core.time(), isForOthers) : nullptr)
    hazard("the cores can leave reset before the store to {:#x} takes effect; load it back and use the value first",
           store->address);
  setSoftReset(value);
  return core.state() != Core::State::InReset;
}

void Tile::setSoftReset(uint32_t value) {
  for (const std::unique_ptr<Core> &core : cores_) {
    if (value >> core->facts().resetBit & 1)
      core->holdInReset();
    else if (core->state() == Core::State::InReset)
      core->start(resetPc(*core));
  }
  softReset_ = value;
  changed(mmio::kSoftReset, 4);
}

bool Tile::startsCode(uint64_t address, std::span<const uint8_t> bytes) const {
  return address == mmio::kSoftReset && bytes.size() == 4 && softReset_ & ~loadWord(bytes.data());
}

Space Tile::classify(uint64_t address, uint32_t bytes) const {
  if (address + bytes <= l1_.size())
    return Space::L1;
  if (address >= mmio::kFirstSeenByNoc && address < mmio::kMopConfig)
    return Space::Register;
  fail("{} bytes at {:#x} lie outside what {} shows to the NoC", bytes, address, name());
}

void Tile::read(uint64_t address, std::span<uint8_t> bytes) {
  if (address < l1_.size()) {
    moved_.out += bytes.size();
    std::memmove(bytes.data(), l1_.data() + address, bytes.size());
    return;
  }
  if (address % 4 + bytes.size() > 4)
    fail("registers are read a word at a time, not {} bytes at {:#x}", bytes.size(), address);
  uint32_t word = readRegister(address & ~3U, events_.now()) >> address % 4 * 8;
  std::memcpy(bytes.data(), &word, bytes.size());
}

void Tile::write(uint64_t address, std::span<const uint8_t> bytes) {
  if (address < l1_.size()) {
    moved_.in += bytes.size();
    std::memcpy(l1_.data() + address, bytes.data(), bytes.size());
    return changed(address, bytes.size());
  }
  if (address != mmio::kSoftReset || bytes.size() != 4)
    fail("writing {} bytes at {:#x} of {} from outside is not modelled", bytes.size(), address, name());
  setSoftReset(loadWord(bytes.data()));
}

} // namespace tilewright::simulator
