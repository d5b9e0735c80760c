#pragma once

// The requests of tt-kmd, Tenstorrent's kernel driver, that the runtime makes: version 2 of the interface in its
// ioctl.h.

#include <array>
#include <cstdint>

namespace tilewright::kmd {

/// _IO(0xFA, number).
constexpr uint32_t requestCode(uint32_t number) { return 0xFA00 | number; }

inline constexpr uint32_t kInterfaceVersion = 2;
/// The interface's version has not risen with new requests. This release has all that the runtime cannot do without.
inline constexpr std::array<uint8_t, 3> kOldestRelease{2, 4, 1};

struct GetDeviceInfo {
  static constexpr uint32_t kCode = requestCode(0);
  uint32_t answerCapacity = 20;
  uint32_t answerBytes = 0;
  uint16_t vendor = 0, device = 0, subsystemVendor = 0, subsystem = 0;
  /// bus << 8 | device << 3 | function.
  uint16_t location = 0;
  uint16_t largestBufferShift = 0, domain = 0, reserved = 0;
};

struct QueryMappings {
  static constexpr uint32_t kCode = requestCode(2);
  static constexpr uint32_t kBar0Uncached = 1;
  struct Mapping {
    uint32_t id = 0, reserved = 0;
    uint64_t offset = 0, bytes = 0;
  };
  uint32_t capacity = 6, reserved = 0;
  Mapping mappings[6];
};

struct GetDriverInfo {
  static constexpr uint32_t kCode = requestCode(5);
  uint32_t answerCapacity = 12;
  uint32_t answerBytes = 0, interfaceVersion = 0;
  uint8_t major = 0, minor = 0, patch = 0, reserved = 0;
};

struct ResetDevice {
  static constexpr uint32_t kCode = requestCode(6);
  static constexpr uint32_t kResetLink = 1, kResetChip = 4, kFinish = 6;
  uint32_t answerCapacity = 8, step = 0;
  uint32_t answerBytes = 0, hasFailed = 0;
};

struct PinPages {
  static constexpr uint32_t kCode = requestCode(7);
  /// The driver also shows the pages to the NoC, until the file is closed.
  static constexpr uint32_t kForNoc = 2;
  uint32_t answerCapacity = 16, flags = kForNoc;
  uint64_t address = 0, bytes = 0;
  uint64_t dmaAddress = 0, nocAddress = 0;
};

/// Takes a lock without waiting. By convention, the first sixteen are those of the Ethernet tiles.
struct TakeLock {
  static constexpr uint32_t kCode = requestCode(8);
  uint32_t answerCapacity = 4, action = 0;
  uint8_t lock = 0, reserved[3] = {};
  uint8_t isTaken = 0, alsoReserved[3] = {};
};

struct AllocateTlb {
  static constexpr uint32_t kCode = requestCode(11);
  uint64_t bytes = 0, reserved = 0;
  uint32_t id = 0, alsoReserved = 0;
  uint64_t uncachedOffset = 0, combiningOffset = 0, lastReserved = 0;
};

struct ConfigureTlb {
  static constexpr uint32_t kCode = requestCode(13);
  uint32_t id = 0, reserved = 0;
  uint64_t address = 0;
  uint16_t endX = 0, endY = 0, startX = 0, startY = 0;
  uint8_t noc = 0, multicast = 0, ordering = 0, linked = 0, staticChannel = 0, padding[3] = {};
  uint32_t alsoReserved[2] = {};
  uint64_t answerReserved = 0;
};

/// One word that the driver writes when the file is closed, however the process ends.
struct SetCleanup {
  static constexpr uint32_t kCode = requestCode(14);
  uint32_t bytes = 32, flags = 0;
  uint8_t isEnabled = 1, x = 0, y = 0, noc = 0;
  uint32_t reserved = 0;
  uint64_t address = 0, value = 0;
};

/// Holds until the file is closed.
struct SetPower {
  static constexpr uint32_t kCode = requestCode(15);
  /// The fastest clock, and power for DRAM and the Tensix tiles.
  static constexpr uint16_t kFullSpeed = 0b111;
  uint32_t bytes = 40, flags = 0;
  uint8_t reserved = 0, switchesGiven = 3;
  uint16_t switches = kFullSpeed, settings[14] = {};
};

static_assert(sizeof(GetDeviceInfo) == 24 && sizeof(QueryMappings) == 152 && sizeof(GetDriverInfo) == 16 &&
              sizeof(ResetDevice) == 16 && sizeof(PinPages) == 40 && sizeof(TakeLock) == 16 &&
              sizeof(AllocateTlb) == 48 && sizeof(ConfigureTlb) == 48 && sizeof(SetCleanup) == 32 &&
              sizeof(SetPower) == 40);

} // namespace tilewright::kmd
