#pragma once

#include "runtime/Allocator.h"
#include "runtime/Machine.h"
#include "runtime/Watcher.h"
#include "runtime/dispatcher/Protocol.h"

#include <atomic>
#include <deque>
#include <thread>

namespace tilewright::runtime {

/// A command and the host memory on both sides of it. All lengths are multiples of dispatch::kGranule.
struct Request {
  dispatch::Command command{};
  std::vector<std::span<const std::byte>> payload;
  std::vector<std::span<std::byte>> result;
  /// Whatever must outlive the command, on the host or in DRAM.
  std::shared_ptr<const void> keptAlive;
  uint32_t chip = 0;
  /// Its place among all requests of its queue, from 0.
  uint64_t number = 0;
  /// For the launch of a program with waypoints.
  const Binary *watched = nullptr;
};

/// A mutex that knows whether a thread is waiting for it.
class WatchedMutex {
public:
  void lock() {
    ++waiting_;
    mutex_.lock();
    --waiting_;
  }
  void unlock() { mutex_.unlock(); }

  /// Gives such a thread its chance. Yielding to other processes instead would starve a simulator on a busy host.
  void letOthersIn() const {
    if (waiting_ != 0)
      std::this_thread::yield();
  }

private:
  std::mutex mutex_;
  std::atomic<unsigned> waiting_ = 0;
};

/// Moves requests through the rings. It has no thread of its own: whoever enqueues or waits moves both queues on, which
/// keeps a simulated run repeatable. After an error of the device itself, every wait returns that error.
class Engine {
public:
  Engine(std::unique_ptr<Machine> machine, const DeviceOptions &options);
  ~Engine();

  /// Both return the number of requests that the queue has had, to wait for.
  uint64_t enqueue(unsigned queue, std::vector<Request> requests);
  uint64_t enqueueMark(unsigned queue, uint32_t &mark);
  void enqueueWait(unsigned queue, uint32_t mark);

  absl::Status wait(unsigned queue, uint64_t requests);
  absl::Status finish(unsigned queue) { return wait(queue, enqueue(queue, {})); }

  /// Cuts a write (of constant bytes) or a read of the first channels into requests that leave room in a ring.
  template <typename Byte>
  void appendTransfer(std::vector<Request> &requests, uint32_t chip, uint32_t address,
                      std::span<const std::span<Byte>> channels, const std::shared_ptr<const void> &keptAlive) const;

  /// Waits for enqueued commands if they hold the memory that is missing.
  absl::StatusOr<Allocation> allocate(uint64_t bytesPerChannel);

  uint32_t nextProgramNumber() { return ++programs_; }
  bool padsWithGarbage() const { return options_.padsWithGarbage; }
  double timeoutSeconds() const { return std::chrono::duration<double>(options_.timeout).count(); }
  uint32_t ringBytes() const { return options_.ringBytes; }
  uint32_t workerRows() const { return machine_->workerRows(); }
  const Mesh &mesh() const { return options_.target.mesh; }
  const ChipPlace &place(uint32_t chip) const { return machine_->place(chip); }
  bool hasTiming();
  bool tolerateNocRaces();
  DeviceCounters counters();
  std::vector<UnitSample> takeSamples();

private:
  /// One chip's share of a queue.
  struct Lane {
    /// The first `inRing` of these have been submitted.
    std::deque<Request> requests;
    size_t inRing = 0;
    /// Positions in the command ring, and in the result ring.
    uint32_t submitted = 0, retired = 0;
    uint32_t reserved = 0, collected = 0;
    uint32_t launchesRetired = 0;
  };

  struct QueueState {
    std::vector<Lane> lanes;
    uint64_t enqueued = 0;
    uint32_t marks = 0;

    /// Null if all are complete.
    const Request *oldest() const;
  };

  uint64_t append(unsigned queue, std::vector<Request> requests);
  uint64_t appendToAll(unsigned queue, const dispatch::Command &command);
  absl::Status checkHealth();
  void orderLaunch(unsigned queue);
  void collect(unsigned queue, uint32_t chip);
  void submit(unsigned queue, uint32_t chip);
  const Binary *watched() const;
  absl::Status fail(const absl::Status &failure);
  /// Asks the running launch to end its loops. False if it has none, or has been asked before.
  absl::StatusOr<bool> endLoops();
  absl::Status timedOut(unsigned queue) const;

  WatchedMutex mutex_;
  std::unique_ptr<Machine> machine_;
  const DeviceOptions options_;
  std::shared_ptr<Allocator> allocator_ = std::make_shared<Allocator>();
  std::atomic<uint32_t> programs_ = 0;
  uint64_t turns_ = 0;
  QueueState queues_[dispatch::kQueues];
  uint64_t launches_ = 0, completed_ = 0;
  unsigned lastLaunchQueue_ = 0;
  /// The last launch that was asked to end its loops, from 1.
  uint32_t overdue_ = 0;
  Watcher watcher_;
  absl::Status failure_;
  /// Whether the back end can still be used, if only to stop the dispatcher.
  bool reachable_ = true;
};

template <typename Byte>
void Engine::appendTransfer(std::vector<Request> &requests, uint32_t chip, uint32_t address,
                            std::span<const std::span<Byte>> channels,
                            const std::shared_ptr<const void> &keptAlive) const {
  constexpr bool kWrites = std::is_const_v<Byte>;
  auto count = static_cast<uint32_t>(channels.size());
  size_t step = options_.ringBytes / 4 / count / dispatch::kGranule * dispatch::kGranule;
  for (size_t offset = 0; offset < channels[0].size(); offset += step) {
    auto bytes = static_cast<uint32_t>(std::min(step, channels[0].size() - offset));
    Request &request = requests.emplace_back(Request{.keptAlive = keptAlive, .chip = chip});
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
