#include "runtime/Health.h"

#include "tilewright/chip/ArcStart.h"
#include "tilewright/chip/EthernetStart.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

namespace tilewright::runtime {
namespace {

using namespace wormhole;
using Clock = std::chrono::steady_clock;
namespace telemetry = arc::telemetry;

/// The oldest with which the dispatcher and the routers have run.
constexpr uint32_t kOldestEthernetFirmware = ethernet::versionOf(6, 9);

/// The time in which a living core shows a heartbeat. It counts looks too, since a simulator moves only between them.
class HeartbeatWait {
public:
  bool isOverAfterThisLook() { return ++looks_ > kLooks && Clock::now() - start_ >= kTime; }

private:
  static constexpr std::chrono::milliseconds kTime{100};
  static constexpr uint32_t kLooks = 64;
  Clock::time_point start_ = Clock::now();
  uint32_t looks_ = 0;
};

std::string describeEthernetVersion(uint32_t version) {
  return fmt::format("{}.{}.{}", version >> 16, version >> 12 & 15, version & 0xFFF);
}

std::string nameCores(EthernetTiles tiles) {
  std::vector<uint32_t> numbers;
  for (uint32_t tile = 0; tile < tiles.size(); ++tile)
    if (tiles[tile])
      numbers.push_back(tile);
  return fmt::format("Ethernet core{} {}", numbers.size() == 1 ? "" : "s", fmt::join(numbers, ", "));
}

absl::Status needsReset(std::string_view problem) {
  return absl::UnavailableError(fmt::format("{}; try tt-exec --reset", problem));
}

/// Each step gives what it has found, in words.
class Examination {
public:
  Examination(const ChipPort &port, const DeviceOptions &options) : port_(port), options_(options) {}

  absl::StatusOr<std::string> readRegister() {
    TILEWRIGHT_TRY_LET(code, port_.read(ChipPort::kArc, arc::kPostCode));
    return fmt::format("post code {:#x}", code);
  }

  absl::StatusOr<std::string> awaitArc() {
    TILEWRIGHT_TRY(awaitBoot("the ARC processor has not booted", [this] { return hasArcBooted(); }));
    TILEWRIGHT_TRY(awaitBoot("the ARC processor has not told its version", [this]() -> absl::StatusOr<bool> {
      TILEWRIGHT_TRY_LET(version, port_.read(ChipPort::kArc, telemetry::kBundleVersion));
      return (bundle_ = version) != 0;
    }));
    return fmt::format("firmware bundle {}.{}.{}", bundle_ >> 24, bundle_ >> 16 & 255, bundle_ >> 8 & 255);
  }

  absl::StatusOr<std::string> checkTranslation() {
    TILEWRIGHT_TRY_LET(config, port_.read(ChipPort::kArc, arc::kNocConfig));
    if (!(config & noc::kTranslationEnabled))
      return absl::UnavailableError(
          "the firmware has not turned on the NoC's coordinate translation, by which programs "
          "find their workers; update it with tt-flash");
    return "on";
  }

  absl::StatusOr<std::string> awaitDram() {
    TILEWRIGHT_TRY(awaitBoot("the chip's DRAM is not trained", [this] { return isDramTrained(); }));
    return fmt::format("{} banks trained", kDramBanks);
  }

  absl::StatusOr<std::string> checkEthernet() {
    Heartbeats beats{};
    TILEWRIGHT_TRY_LET(hung, awaitEthernet(beats));
    uint32_t version = ethernet::kVersionMask;
    for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
      health.usableTiles[tile] = beats[tile] >> 16 == ethernet::kHeartbeatSignature;
      if (!health.usableTiles[tile])
        continue;
      TILEWRIGHT_TRY_LET(word, port_.read(tile, ethernet::kVersion));
      version = std::min(version, word & ethernet::kVersionMask);
    }
    if (version < kOldestEthernetFirmware)
      return absl::UnavailableError(fmt::format("the Ethernet firmware is {}, older than {}; update it with tt-flash",
                                                describeEthernetVersion(version),
                                                describeEthernetVersion(kOldestEthernetFirmware)));
    setAside(~health.usableTiles & ~hung, "has been replaced, as tt-metal does");
    setAside(hung, "has never started");
    TILEWRIGHT_TRY(checkIdle(beats));
    if (health.usableTiles.none())
      return needsReset(health.trouble);
    return fmt::format("version {} on {} cores{}{}", describeEthernetVersion(version), health.usableTiles.count(),
                       health.trouble.empty() ? "" : "; ", health.trouble);
  }

  Health health;

private:
  using Heartbeats = std::array<uint32_t, ethernet::kTiles>;

  /// `holds` may change the text of `problem`.
  template <typename Condition>
  absl::Status awaitBoot(const std::string &problem, Condition holds) const {
    for (Clock::time_point start = Clock::now();;) {
      TILEWRIGHT_TRY_LET(isDone, holds());
      if (isDone)
        return absl::OkStatus();
      if (options_.interruption && *options_.interruption)
        return absl::CancelledError(fmt::format("interrupted while {}", problem));
      if (Clock::now() - start > options_.timeout)
        return needsReset(
            fmt::format("{} after {} s", problem, std::chrono::duration<double>(options_.timeout).count()));
      TILEWRIGHT_TRY(port_.card().letRun());
    }
  }

  absl::StatusOr<bool> hasArcBooted() const {
    TILEWRIGHT_TRY_LET(status, port_.read(ChipPort::kArc, arc::kMessage));
    if (status == arc::kWatchdogFired)
      return needsReset("the ARC processor's watchdog has fired");
    if (status == 0) {
      TILEWRIGHT_TRY_LET(code, port_.read(ChipPort::kArc, arc::kPostCode));
      return code == arc::kPostBooted || (code >= arc::kPostFirstIdle && code <= arc::kPostLastIdle);
    }
    bool hasMessage = (status & ~0xFFU) == arc::kMessagePrefix || (status & 0xFFFF) == 0;
    if (hasMessage || status == arc::kBooting || status == arc::kAlsoBooting || status == arc::kAsleep)
      return false;
    TILEWRIGHT_TRY_LET(request, port_.read(ChipPort::kArc, arc::kDmaRequest));
    return status == arc::kBooted || status == arc::kAlsoBooted || request == 0;
  }

  /// Reads a word of the ARC's memory by the ARC's own address.
  absl::StatusOr<uint32_t> readArcMemory(uint32_t address) const {
    if (address - arc::kMemoryForArc >= arc::kMemoryBytes || address % 4)
      return needsReset(fmt::format("the ARC processor's figures lie at {:#x}, outside its memory", address));
    return port_.read(ChipPort::kArc, arc::kMemory + address - arc::kMemoryForArc);
  }

  /// 0 until the table is there.
  absl::StatusOr<uint32_t> readFigure(uint32_t tag) const {
    TILEWRIGHT_TRY_LET(table, port_.read(ChipPort::kArc, telemetry::kTable));
    TILEWRIGHT_TRY_LET(values, port_.read(ChipPort::kArc, telemetry::kValues));
    if (table == 0 || values == 0)
      return 0;
    TILEWRIGHT_TRY_LET(count, readArcMemory(table + 4));
    for (uint32_t index = 0; index < count; ++index) {
      TILEWRIGHT_TRY_LET(entry, readArcMemory(table + 8 + 4 * index));
      if ((entry & 0xFFFF) == tag)
        return readArcMemory(values + 4 * (entry >> 16));
    }
    return absl::UnavailableError("the card's firmware does not tell whether DRAM is trained; update it with tt-flash");
  }

  absl::StatusOr<bool> isDramTrained() const {
    bool hasTable = telemetry::hasTable(bundle_), isTrained = true;
    TILEWRIGHT_TRY_LET(status, hasTable ? readFigure(telemetry::kDramStatusTag)
                                        : port_.read(ChipPort::kArc, telemetry::kOldDramStatus));
    for (uint32_t bank = 0; bank < kDramBanks; ++bank) {
      uint32_t state = hasTable ? status >> 2 * bank & 3 : status >> 4 * bank & 15;
      if (state != 0 && !(hasTable ? state == 1 : state == 2 || state == 3))
        return needsReset(fmt::format("DRAM bank {} has failed its training", bank));
      isTrained &= state != 0;
    }
    return isTrained;
  }

  /// A core in reset will never start, and gets no heartbeat.
  absl::StatusOr<bool> hasEthernetStarted(uint32_t tile, uint32_t &beat) const {
    TILEWRIGHT_TRY_LET(isStopped, port_.isStopped(tile));
    if (isStopped)
      return true;
    TILEWRIGHT_TRY_LET(word, port_.read(tile, ethernet::kHeartbeat));
    return (beat = word) != 0;
  }

  /// Gives the cores that hang in their start-up code, as one whose port is switched off may. All others leave that
  /// code together, so such a core gets only a little longer than they have taken.
  absl::StatusOr<EthernetTiles> awaitEthernet(Heartbeats &beats) const {
    EthernetTiles starting = EthernetTiles().set();
    std::optional<HeartbeatWait> lastChance;
    std::string problem;
    TILEWRIGHT_TRY(awaitBoot(problem, [&]() -> absl::StatusOr<bool> {
      EthernetTiles needed;
      for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
        if (!starting[tile])
          continue;
        TILEWRIGHT_TRY_LET(hasStarted, hasEthernetStarted(tile, beats[tile]));
        TILEWRIGHT_TRY_LET(isDisabled, port_.isDisabled(tile));
        starting[tile] = !hasStarted;
        needed[tile] = !hasStarted && !isDisabled;
      }
      problem = fmt::format("Ethernet core {} has not finished training its link",
                            std::countr_zero((needed.any() ? needed : starting).to_ulong()));
      if (!lastChance && needed.none() && beats != Heartbeats{})
        lastChance.emplace();
      return starting.none() || (lastChance && lastChance->isOverAfterThisLook());
    }));
    return starting;
  }

  /// The firmware of a process that has just died may take a moment to stop.
  absl::Status checkIdle(const Heartbeats &beats) {
    EthernetTiles doubtful = health.usableTiles, busy;
    for (HeartbeatWait wait; doubtful.any() && !wait.isOverAfterThisLook();) {
      TILEWRIGHT_TRY(port_.card().letRun());
      for (uint32_t tile = 0; tile < ethernet::kTiles; ++tile) {
        if (!doubtful[tile])
          continue;
        TILEWRIGHT_TRY_LET(running, port_.read(tile, ethernet::kGo));
        TILEWRIGHT_TRY_LET(beat, port_.read(tile, ethernet::kHeartbeat));
        busy[tile] = running != 0;
        doubtful[tile] = running || beat == beats[tile];
      }
    }
    if (busy.any())
      return needsReset(
          fmt::format("the device is in use: an earlier process has left a program on {}", nameCores(busy)));
    setAside(doubtful, "has no heartbeat");
    return absl::OkStatus();
  }

  void setAside(EthernetTiles tiles, std::string_view reason) {
    health.usableTiles &= ~tiles;
    if (tiles.any())
      health.trouble += fmt::format("{}the vendor's firmware on {} {}", health.trouble.empty() ? "" : ", and ",
                                    nameCores(tiles), reason);
  }

  const ChipPort &port_;
  const DeviceOptions &options_;
  uint32_t bundle_ = 0;
};

} // namespace

absl::StatusOr<Health> checkHealth(const ChipPort &port, const DeviceOptions &options, const StepObserver &observe) {
  using Step = absl::StatusOr<std::string> (Examination::*)();
  constexpr std::pair<std::string_view, Step> kSteps[] = {{"reading a register", &Examination::readRegister},
                                                          {"the ARC processor", &Examination::awaitArc},
                                                          {"coordinate translation", &Examination::checkTranslation},
                                                          {"DRAM", &Examination::awaitDram},
                                                          {"the Ethernet firmware", &Examination::checkEthernet}};
  Examination examination(port, options);
  for (auto [name, step] : std::span(kSteps).first(port.card().hasFirmware() ? std::size(kSteps) : 1)) {
    absl::StatusOr<std::string> findings = (examination.*step)();
    if (observe)
      observe(name, findings);
    TILEWRIGHT_TRY(findings.status());
  }
  return examination.health;
}

} // namespace tilewright::runtime
