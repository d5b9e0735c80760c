#include "runtime/Link.h"

#include "runtime/router/Protocol.h"
#include "tilewright/tensor/Status.h"

#include <atomic>
#include <cassert>

namespace tilewright {

std::span<const std::byte> dispatcherImage();
std::span<const std::byte> drainImage();

namespace runtime {

using namespace dispatch;
using namespace wormhole;

namespace {

/// The two chips behind a card each have a region of its address translation, and half of the addresses.
constexpr uint32_t kRegionSpacing = 1U << 31;

} // namespace

absl::Status Link::start(uint32_t workerRows, std::optional<uint32_t> partnerTile) {
  const std::optional<ChipPort::Gateway> &gateway = port_.gateway();
  TILEWRIGHT_TRY(port_.load(tile_, dispatcherImage()));
  TILEWRIGHT_TRY_LET(hostOffset, mapHostMemory(gateway.has_value()));
  Mailbox mailbox{.ringBytes = ringBytes_, .workerRows = workerRows};
  if (port_.card().hasFirmware()) {
    assert(kDrainAddress + drainImage().size() <= kStagingAddress);
    mailbox.drainBytes = drainImage().size();
    TILEWRIGHT_TRY(port_.writeBytes(tile_, kDrainAddress, drainImage()));
  }
  Board board{.hostOffset = hostOffset,
              .routerTile = gateway ? noc::highWord(ethernet::tile(gateway->farTile)) : 0,
              .partnerTile = partnerTile ? noc::highWord(ethernet::tile(*partnerTile)) : 0};
  TILEWRIGHT_TRY(port_.write(tile_, kMailboxAddress, mailbox));
  TILEWRIGHT_TRY(port_.write(tile_, kBoardAddress, board));
  if (gateway)
    TILEWRIGHT_TRY(port_.near().write(gateway->nearTile, kMailboxAddress, mailbox));
  else
    TILEWRIGHT_TRY(port_.card().writeOnClose(ethernet::tile(tile_), kMailboxAddress + offsetof(Mailbox, stop), 1));
  TILEWRIGHT_TRY(port_.start(tile_));
  started_ = true;
  TILEWRIGHT_TRY(port_.awaitFlag(tile_, kMailboxAddress + offsetof(Mailbox, holdsWorkers), "the dispatcher"));
  return port_.wake();
}

absl::StatusOr<uint32_t> Link::mapHostMemory(uint32_t region) {
  TILEWRIGHT_TRY_LET(pinned, port_.card().pin(hostBytes(ringBytes_)));
  memory_ = {pinned.bytes.data(), pinned.bytes.size()};
  if (pinned.hostOffset)
    return *pinned.hostOffset;
  // The enable bit comes last.
  const std::pair<uint32_t, uint32_t> words[] = {
      {pcie::kRegionBaseLow, region * kRegionSpacing},
      {pcie::kRegionLimit, region * kRegionSpacing + hostBytes(ringBytes_) - 1},
      {pcie::kRegionTargetLow, static_cast<uint32_t>(pinned.dmaAddress)},
      {pcie::kRegionTargetHigh, pinned.dmaAddress >> 32},
      {pcie::kRegionControl, pcie::kRegionEnable}};
  for (const auto &[offset, value] : words)
    TILEWRIGHT_TRY(port_.card().write(2, pcie::kFirstRegion + region * pcie::kRegionStride + offset,
                                      {reinterpret_cast<const std::byte *>(&value), sizeof value}));
  return region * kRegionSpacing;
}

absl::Status Link::tell(uint32_t offset, uint32_t value) {
  const std::optional<ChipPort::Gateway> &gateway = port_.gateway();
  if (!gateway)
    return port_.write(tile_, kMailboxAddress + offset, value);
  TILEWRIGHT_TRY(port_.near().write(gateway->nearTile, kMailboxAddress + offset, value));
  return port_.near().write(gateway->nearTile, router::kSignalsAddress + offsetof(router::Signals, bell), ++bells_);
}

absl::Status Link::stop() {
  if (!std::exchange(started_, false))
    return absl::OkStatus();
  TILEWRIGHT_TRY(tell(offsetof(Mailbox, stop), 1));
  TILEWRIGHT_TRY(port_.awaitExit(tile_, "the dispatcher"));
  return port_.lowerClock();
}

std::span<std::byte> Link::commandRing(unsigned queue) {
  return memory_.subspan(commandRingOffset(queue, ringBytes_), ringBytes_);
}

std::span<std::byte> Link::resultRing(unsigned queue) {
  return memory_.subspan(resultRingOffset(queue, ringBytes_), ringBytes_);
}

absl::Status Link::submit(unsigned queue, uint32_t position) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return tell(offsetof(Mailbox, submitted) + queue * sizeof(uint32_t), position);
}

absl::Status Link::declareOverdue(uint32_t launch) { return tell(offsetof(Mailbox, overdue), launch); }

uint32_t Link::retired(unsigned queue) {
  auto *progress = reinterpret_cast<Progress *>(&memory_[progressOffset(queue)]);
  return std::atomic_ref(progress->retired).load(std::memory_order_acquire);
}

} // namespace runtime
} // namespace tilewright
