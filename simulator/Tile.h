#pragma once

#include "simulator/Core.h"
#include "simulator/Endpoint.h"
#include "simulator/L1Arbiter.h"
#include "simulator/Memory.h"
#include "simulator/NocInterface.h"

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tilewright::simulator {

/// What a tile is plugged into.
struct Surroundings {
  EventQueue &events;
  Network &noc0, &noc1;
  bool garbage;
};

/// What Tensix and Ethernet tiles have in common: L1, cores, two NoC interfaces, soft reset and the wall clock.
class Tile : public Endpoint {
public:
  struct Loaded {
    uint32_t value;
    Time latency;
    /// The load changes nothing, and changed() announces each new value.
    bool watchable;
  };

  /// The bytes that the NoCs have put into L1 and taken out of it, those of this tile's requests for a program, and
  /// those of them that were to DRAM.
  struct Moved {
    uint64_t in = 0, out = 0, requested = 0, dram = 0;
  };

  /// The cores start in reset.
  Tile(const Surroundings &surroundings, Coordinate onNoc0, uint32_t l1Bytes,
       std::span<const wormhole::CoreFacts> cores);

  EventQueue &events() const { return events_; }
  L1 &l1() { return l1_; }
  Moved &moved() { return moved_; }
  NocInterface &interface(uint32_t noc) { return interfaces_[noc]; }
  const std::vector<std::unique_ptr<Core>> &cores() const { return cores_; }
  Coordinate raw(uint32_t noc) const { return wormhole::onNoc(noc, onNoc0_); }
  Coordinate translated() const { return translated_; }
  bool startsWithGarbage() const { return garbage_; }
  std::string name() const;
  /// As "L1 0x31000 (holds 0x2)".
  virtual std::string describeWord(uint32_t address);

  /// A core's access to a word that is not RAM. One that fails has made the core wait, and is repeated.
  virtual std::optional<Loaded> load(Core &core, uint32_t address);
  virtual bool store(Core &core, uint32_t address, uint32_t value);

  /// The cycles that an access loses to other users of L1. Only a worker's are modelled.
  virtual Time waitForL1(const L1Arbiter::Access &access) { return 0; }

  /// Wakes the cores that poll these bytes.
  void changed(uint32_t address, uint32_t bytes) {
    for (const std::unique_ptr<Core> &core : cores_)
      if (core->state() == Core::State::Polling)
        core->notice(address, bytes);
  }

  /// Whether writing these bytes from outside makes a core run code that it did not run before.
  virtual bool startsCode(uint64_t address, std::span<const uint8_t> bytes) const;

  /// Whether its NoC requests count as a program's traffic.
  virtual bool worksForProgram() const { return true; }

  Space classify(uint64_t address, uint32_t bytes) const override;
  void read(uint64_t address, std::span<uint8_t> bytes) override;
  void write(uint64_t address, std::span<const uint8_t> bytes) override;
  Tile *asTile() override { return this; }

  /// Any host thread may ask.
  bool isInReset(uint32_t core) const { return softReset_ >> cores_[core]->facts().resetBit & 1; }

protected:
  virtual void setSoftReset(uint32_t value);
  uint32_t softReset() const { return softReset_; }
  virtual uint32_t resetPc(const Core &core) { return core.facts().resetPc; }

private:
  NocInterface *interfaceAt(uint32_t address);
  uint32_t readRegister(uint32_t address, Time time);

  EventQueue &events_;
  L1 l1_;
  Moved moved_;
  std::vector<std::unique_ptr<Core>> cores_;
  Coordinate onNoc0_, translated_;
  bool garbage_;
  std::array<NocInterface, wormhole::noc::kCount> interfaces_;
  std::atomic<uint32_t> softReset_ = 0;
  uint32_t latchedClockHigh_ = 0;
};

} // namespace tilewright::simulator
