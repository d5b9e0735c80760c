#pragma once

#include "runtime/Allocator.h"
#include "runtime/Link.h"
#include "runtime/dispatcher/Protocol.h"

#include <atomic>
#include <deque>

namespace tilewright::runtime {

/// A command and the host memory on both sides of it. All lengths are multiples of dispatch::kGranule.
struct Request {
  dispatch::Command command{};
  std::vector<std::span<const std::byte>> payload;
  std::vector<std::span<std::byte>> result;
  /// Whatever must outlive the command, on the host or in DRAM.
  std::shared_ptr<const void> keptAlive;
};

/// Moves requests through the rings. It has no thread of its own: whoever enqueues or waits moves both queues on, which
/// keeps a simulated run repeatable. After an error of the device itself, every wait returns that error.
class Engine {
public:
  Engine(std::unique_ptr<Link> link, const DeviceOptions &options) : link_(std::move(link)), options_(options) {}
  ~Engine();

  /// Both return the number of requests that the queue has had, to wait for.
  uint64_t enqueue(unsigned queue, std::vector<Request> requests);
  uint64_t enqueueMark(unsigned queue, uint32_t &mark);

  absl::Status wait(unsigned queue, uint64_t requests);
  absl::Status finish(unsigned queue) { return wait(queue, enqueue(queue, {})); }

  /// Cuts a write (of constant bytes) or a read of the first channels into requests that leave room in a ring.
  template <typename Byte>
  void appendTransfer(std::vector<Request> &requests, uint32_t address, std::span<const std::span<Byte>> channels,
                      const std::shared_ptr<const void> &keptAlive) const;

  /// Waits for enqueued commands if they hold the memory that is missing.
  absl::StatusOr<Allocation> allocate(uint64_t bytesPerChannel);

  uint32_t nextProgramNumber() { return ++programs_; }
  uint32_t workerRows() const { return link_->workerRows(); }
  bool hasTiming();
  DeviceCounters counters();

private:
  struct QueueState {
    /// The first `inRing` of these have been submitted.
    std::deque<Request> requests;
    size_t inRing = 0;
    uint64_t completed = 0;
    uint32_t marks = 0;
    /// Positions in the command ring, and in the result ring.
    uint32_t submitted = 0, retired = 0;
    uint32_t reserved = 0, collected = 0;
  };

  uint64_t append(unsigned queue, std::vector<Request> requests);
  void collect(unsigned queue);
  void submit(unsigned queue);
  absl::Status timedOut(unsigned queue) const;

  std::mutex mutex_;
  std::unique_ptr<Link> link_;
  const DeviceOptions options_;
  std::shared_ptr<Allocator> allocator_ = std::make_shared<Allocator>();
  std::atomic<uint32_t> programs_ = 0;
  QueueState queues_[dispatch::kQueues];
  uint64_t launches_ = 0;
  absl::Status failure_;
  /// Whether the back end can still be used, if only to stop the dispatcher.
  bool reachable_ = true;
};

template <typename Byte>
void Engine::appendTransfer(std::vector<Request> &requests, uint32_t address, std::span<const std::span<Byte>> channels,
                            const std::shared_ptr<const void> &keptAlive) const {
  constexpr bool kWrites = std::is_const_v<Byte>;
  auto count = static_cast<uint32_t>(channels.size());
  size_t step = options_.ringBytes / 4 / count / dispatch::kGranule * dispatch::kGranule;
  for (size_t offset = 0; offset < channels[0].size(); offset += step) {
    auto bytes = static_cast<uint32_t>(std::min(step, channels[0].size() - offset));
    Request &request = requests.emplace_back(Request{.keptAlive = keptAlive});
    request.command.opcode = kWrites ? dispatch::Opcode::Write : dispatch::Opcode::Read;
    request.command.transfer = {static_cast<uint32_t>(address + offset), bytes, count};
    for (std::span<Byte> channel : channels) {
      if constexpr (kWrites)
        request.payload.push_back(channel.subspan(offset, bytes));
      else
        request.result.push_back(channel.subspan(offset, bytes));
    }
  }
}

} // namespace tilewright::runtime
