#pragma once

#include "tilewright/runtime/Device.h"

namespace tilewright::runtime {

/// The host's end of the connection to a running dispatcher: all that touches the BARs. Not thread-safe.
class Link {
public:
  /// Maps the rings for the device, and starts the dispatcher.
  static absl::StatusOr<std::unique_ptr<Link>> open(std::unique_ptr<Backend> backend, const DeviceOptions &options);

  /// Has the dispatcher reset the workers and return to the vendor's firmware.
  absl::Status stop();

  Backend &backend() { return *backend_; }
  uint32_t workerRows() const { return workerRows_; }

  std::span<std::byte> commandRing(unsigned queue);
  std::span<std::byte> resultRing(unsigned queue);
  absl::Status submit(unsigned queue, uint32_t position);
  uint32_t retired(unsigned queue);

private:
  Link(std::unique_ptr<Backend> backend, const DeviceOptions &options)
      : backend_(std::move(backend)), ringBytes_(options.ringBytes) {}

  absl::Status readHarvesting();
  absl::Status mapHostMemory();
  absl::Status startDispatcher();

  absl::StatusOr<uint32_t> readWord(uint64_t offset);
  template <typename Value>
  absl::Status write(unsigned bar, uint64_t offset, const Value &value);
  absl::Status waitForWord(uint64_t offset, uint32_t mask, uint32_t value, std::string_view who);

  std::unique_ptr<Backend> backend_;
  uint32_t ringBytes_;
  uint32_t workerRows_ = 0;
  std::span<std::byte> memory_;
};

} // namespace tilewright::runtime
