#pragma once

#include "simulator/Mover.h"
#include "simulator/PlainRegisters.h"
#include "simulator/Tile.h"
#include "simulator/coprocessor/Coprocessor.h"
#include "tilewright/runtime/UnitSample.h"

#include <array>
#include <vector>

namespace tilewright::simulator {

/// A worker: five cores, their mailboxes, and their ways to the coprocessor.
class TensixTile final : public Tile, private Coprocessor::Listener, private Event {
public:
  TensixTile(const Surroundings &surroundings, Coordinate onNoc0);

  /// Null until a core has left reset.
  const Coprocessor *coprocessor() const { return coprocessor_.get(); }

  /// From the first call on, the tile takes a sample whenever core B reads the wall clock.
  void moveSamplesTo(std::vector<UnitSample> &samples);

  std::string describeWord(uint32_t address) override;
  std::optional<Loaded> load(Core &core, uint32_t address) override;
  bool store(Core &core, uint32_t address, uint32_t value) override;
  Time waitForL1(const L1Arbiter::Access &access) override {
    return events().keepsTime() ? arbiter_.admit(access, events().now()) : 0;
  }

private:
  /// All cores but NC.
  static constexpr uint32_t kMailboxUsers = 4;

  void setSoftReset(uint32_t value) override;
  uint32_t resetPc(const Core &core) override;

  void takeSample(Time time);
  bool push(Core &core, uint32_t thread, uint32_t word);
  void checkConfigStores(const Core &core, uint32_t word);
  std::optional<Loaded> waitForIdle(Core &core, uint32_t address);
  bool storeToConfig(Core &core, uint32_t word, uint32_t value);
  std::optional<Loaded> readMailbox(Core &core, uint32_t address);
  bool writeMailbox(Core &core, uint32_t address, uint32_t value);

  /// Keeps this tile's event at the coprocessor's next.
  void reschedule();
  void fire() override;

  void threadProgressed(uint32_t thread) override;
  void semaphoreChanged(uint32_t semaphore) override;
  void touchesL1(uint32_t thread, uint32_t pc, uint32_t address, uint32_t bytes, bool writes) override;
  void wroteL1(uint32_t address, uint32_t bytes) override;
  void invalidateInstructionCaches(uint32_t mask) override;
  bool storeRegister(uint32_t address, uint32_t value) override;
  bool tolerates(const char *rule, uint32_t thread, uint32_t pc, uint32_t word) override;
  void brokenRule(uint32_t thread, uint32_t pc, std::string rule) override;

  std::unique_ptr<Coprocessor> coprocessor_;
  /// From a reset of only SrcA and SrcB until one of everything, instructions compute garbage, and break no rule.
  bool isBeingDrained_ = false;
  L1Arbiter arbiter_;
  Mover mover_{*this};
  PlainRegisters registers_;
  std::optional<std::vector<UnitSample>> samples_;
  /// The core that last pushed to each thread, which may be B.
  std::array<Core *, wormhole::kTensixThreads> pushers_{};
  /// Until then, each core's last store to the configuration may be on its way.
  std::array<Time, wormhole::kCoresPerTile> configLanded_{};
  /// By writer, then reader.
  std::array<std::array<std::vector<uint32_t>, kMailboxUsers>, kMailboxUsers> mailboxes_;
};

} // namespace tilewright::simulator
