#include "runtime/Link.h"

#include "runtime/dispatcher/Protocol.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <atomic>
#include <bit>

namespace tilewright {

std::span<const std::byte> dispatcherImage();

namespace runtime {
namespace {

using namespace dispatch;
using namespace wormhole;

/// The first window of BAR 0 shows the L1 of the dispatcher's tile, and keeps writes in order.
constexpr uint64_t kDispatcherWindow =
    pcie::encodeWindow(0, {.end = ethernet::tile(0), .ordering = pcie::Ordering::Strict});

/// For firmware that has nothing long to do.
constexpr std::chrono::seconds kAnswerTimeout(30);

} // namespace

absl::StatusOr<std::unique_ptr<Link>> Link::open(std::unique_ptr<Backend> backend, const DeviceOptions &options) {
  if (!std::has_single_bit(options.ringBytes) || options.ringBytes < 2 * kMaxLaunchPayload ||
      options.ringBytes > 256U << 20)
    return absl::InvalidArgumentError(
        fmt::format("a ring of {} bytes is not a power of two from 16 KiB to 256 MiB", options.ringBytes));
  std::unique_ptr<Link> link(new Link(std::move(backend), options));
  TILEWRIGHT_TRY(link->readHarvesting());
  TILEWRIGHT_TRY(link->mapHostMemory());
  TILEWRIGHT_TRY(link->startDispatcher());
  return link;
}

absl::Status Link::readHarvesting() {
  TILEWRIGHT_TRY(write(0, arc::kMessage, arc::kMessagePrefix | arc::kGetHarvesting));
  TILEWRIGHT_TRY_LET(control, readWord(arc::kControl));
  TILEWRIGHT_TRY(write(0, arc::kControl, control | arc::kInterrupt));
  TILEWRIGHT_TRY(waitForWord(arc::kMessage, 0xFFFF, arc::kGetHarvesting, "the ARC processor"));
  TILEWRIGHT_TRY_LET(harvested, readWord(arc::kAnswer));
  workerRows_ = kWorkerRowsUnharvested - std::popcount(harvested & ((1U << kWorkerRowsUnharvested) - 1));
  return workerRows_ ? absl::OkStatus() : absl::FailedPreconditionError("the device has no working Tensix rows");
}

absl::Status Link::mapHostMemory() {
  TILEWRIGHT_TRY_LET(pinned, backend_->pin(hostBytes(ringBytes_)));
  memory_ = {pinned.bytes.data(), pinned.bytes.size()};
  // The enable bit comes last.
  const std::pair<uint32_t, uint32_t> words[] = {{pcie::kRegionBaseLow, 0},
                                                 {pcie::kRegionLimit, hostBytes(ringBytes_) - 1},
                                                 {pcie::kRegionTargetLow, static_cast<uint32_t>(pinned.dmaAddress)},
                                                 {pcie::kRegionTargetHigh, pinned.dmaAddress >> 32},
                                                 {pcie::kRegionControl, pcie::kRegionEnable}};
  for (auto [offset, value] : words)
    TILEWRIGHT_TRY(write(2, pcie::kFirstRegion + offset, value));
  return absl::OkStatus();
}

absl::Status Link::startDispatcher() {
  TILEWRIGHT_TRY(write(0, pcie::kWindowConfig, kDispatcherWindow));
  TILEWRIGHT_TRY_LET(running, readWord(ethernet::kGo));
  if (running)
    return absl::UnavailableError("the device is in use: Ethernet core 0 is already running a program");
  TILEWRIGHT_TRY(backend_->write(0, ethernet::kEntry, {dispatcherImage().data(), dispatcherImage().size()}));
  TILEWRIGHT_TRY(write(0, kMailboxAddress, Mailbox{.ringBytes = ringBytes_, .workerRows = workerRows_}));
  // The read cannot pass the writes, so the code is in place before it is started.
  TILEWRIGHT_TRY(waitForWord(kMailboxAddress + offsetof(Mailbox, workerRows), ~0U, workerRows_, "Ethernet tile 0"));
  return write(0, ethernet::kGo, uint32_t{1});
}

absl::Status Link::stop() {
  TILEWRIGHT_TRY(write(0, kMailboxAddress + offsetof(Mailbox, stop), uint32_t{1}));
  return waitForWord(ethernet::kGo, ~0U, 0, "the dispatcher");
}

std::span<std::byte> Link::commandRing(unsigned queue) {
  return memory_.subspan(commandRingOffset(queue, ringBytes_), ringBytes_);
}

std::span<std::byte> Link::resultRing(unsigned queue) {
  return memory_.subspan(resultRingOffset(queue, ringBytes_), ringBytes_);
}

absl::Status Link::submit(unsigned queue, uint32_t position) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return write(0, kMailboxAddress + offsetof(Mailbox, submitted) + queue * sizeof(uint32_t), position);
}

uint32_t Link::retired(unsigned queue) {
  auto *progress = reinterpret_cast<Progress *>(&memory_[progressOffset(queue)]);
  return std::atomic_ref(progress->retired).load(std::memory_order_acquire);
}

absl::StatusOr<uint32_t> Link::readWord(uint64_t offset) {
  uint32_t word = 0;
  TILEWRIGHT_TRY(backend_->read(0, offset, {reinterpret_cast<std::byte *>(&word), sizeof word}));
  return word;
}

template <typename Value>
absl::Status Link::write(unsigned bar, uint64_t offset, const Value &value) {
  return backend_->write(bar, offset, {reinterpret_cast<const std::byte *>(&value), sizeof value});
}

absl::Status Link::waitForWord(uint64_t offset, uint32_t mask, uint32_t value, std::string_view who) {
  auto deadline = std::chrono::steady_clock::now() + kAnswerTimeout;
  while (true) {
    TILEWRIGHT_TRY_LET(word, readWord(offset));
    if ((word & mask) == value)
      return absl::OkStatus();
    if (std::chrono::steady_clock::now() > deadline)
      return absl::DeadlineExceededError(fmt::format("{} does not answer", who));
    TILEWRIGHT_TRY(backend_->letRun());
  }
}

} // namespace runtime
} // namespace tilewright
