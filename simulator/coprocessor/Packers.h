#pragma once

#include "simulator/coprocessor/Backend.h"

#include <optional>
#include <vector>

namespace tilewright::simulator::coprocessor {

/// The four packers. They read Dst when a PACR starts, and what they write reaches L1 when it ends.
class Packers {
public:
  explicit Packers(Backend &backend) : backend_(backend) {}

  /// When all the packers that this PACR names can take it.
  Time acceptsAt(uint32_t word) const;
  /// Carries out the backend's current instruction.
  void execute();

  Time nextLanding() const { return landings_.empty() ? Coprocessor::kNever : landings_.front().time; }
  /// Lets the next data reach L1, and returns the thread that packed it.
  uint32_t land();
  bool hasLandings(uint32_t thread) const;

private:
  /// Bytes go to L1 sixteen at a time. Until a flush, a packer goes on from where it stopped.
  struct Stream {
    std::optional<uint32_t> address;
    std::vector<uint8_t> bytes;
  };
  struct Packer {
    Stream data, exponents;
    /// Values that wait for their block to fill.
    std::vector<uint32_t> values;
    /// The position within the tile, for edge masks.
    uint32_t column = 0, row = 0;
    Time freeAt = 0;
  };
  struct Landing {
    Time time;
    uint32_t thread, address;
    std::optional<DataFormat> accumulateAs;
    std::vector<uint8_t> bytes;
  };

  bool checkModes(config::Packer settings);
  void gather(config::Packer settings, Channels &channels);
  void maskEdges(config::Packer settings, absl::Span<uint32_t> values, uint32_t position);
  void rectify(config::Packer settings, absl::Span<uint32_t> values);
  void chooseAddresses(config::Packer settings, const Channel &channel);
  void emit(config::Packer settings);
  void send(Stream &stream, bool flush, Time time, std::optional<DataFormat> accumulateAs);
  DataFormat intermediateFormat() const;

  Backend &backend_;
  std::array<Packer, wormhole::kPackers> packers_;
  /// In order of time.
  std::vector<Landing> landings_;
};

} // namespace tilewright::simulator::coprocessor
