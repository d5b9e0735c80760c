#pragma once

// The system calls that reach tt-kmd, behind an interface so that tests can answer them. Errors are errno values.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace tilewright::runtime {

/// Device memory, mapped uncached.
class DeviceMemory {
public:
  virtual ~DeviceMemory() = default;
  virtual uint32_t load(size_t offset) = 0;
  virtual void store(size_t offset, uint32_t word) = 0;
};

/// An open /dev/tenstorrent/N.
class DeviceFile {
public:
  virtual ~DeviceFile() = default;
  virtual int control(uint32_t code, void *request) = 0;
  /// The mapping must go before the file does, as it would keep that open.
  virtual int map(uint64_t offset, size_t bytes, std::unique_ptr<DeviceMemory> &mapped) = 0;
  /// Zeroed host memory that outlasts the file's closing, in ordinary pages or in one of 1 GiB. Empty if there is none.
  virtual std::span<std::byte> allocate(size_t bytes, bool inHugePage) = 0;
};

class Driver {
public:
  /// The real one.
  static Driver &ofSystem();

  virtual ~Driver() = default;
  /// The numbers of the device files, sorted.
  virtual std::vector<unsigned> list() = 0;
  /// Never waits for another process.
  virtual int open(unsigned number, bool isExclusive, std::unique_ptr<DeviceFile> &opened) = 0;
  virtual void pause(std::chrono::microseconds duration) = 0;
  virtual bool isOnArmHost() const = 0;
};

} // namespace tilewright::runtime
