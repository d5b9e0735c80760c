#include "runtime/ChipPort.h"

#include "tilewright/chip/ArcStart.h"
#include "tilewright/chip/EthernetStart.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <bit>
#include <cassert>
#include <chrono>
#include <cstring>

namespace tilewright::runtime {
namespace {

using namespace wormhole;
namespace queue = ethernet::queue;

/// For firmware that has nothing long to do.
constexpr std::chrono::seconds kAnswerTimeout(30);
constexpr std::string_view kVendorFirmware = "the vendor's Ethernet firmware";

Coordinate coordinateOf(uint32_t tile) {
  uint32_t worker = tile - ChipPort::kFirstWorker;
  return tile < ChipPort::kFirstWorker
             ? ethernet::tile(tile)
             : Coordinate{kFirstWorker.x + worker % kWorkerColumns, kFirstWorker.y + worker / kWorkerColumns};
}

/// The TLB after those of all tiles, which is pointed anew for each use.
constexpr uint32_t kRegisterTlb = ChipPort::kFirstWorker + kWorkerColumns * kWorkerRowsUnharvested;

absl::Status pointTlb(Backend &card, uint32_t tlb, Coordinate tile, uint32_t address) {
  uint64_t bits = pcie::encodeTlb(tlb, {.address = address, .end = tile, .ordering = pcie::Ordering::Strict});
  return card.write(0, pcie::kTlbConfig + tlb * sizeof bits, {reinterpret_cast<const std::byte *>(&bits), sizeof bits});
}

absl::Status pointTlbs(Backend &card, uint32_t first, uint32_t count) {
  for (uint32_t tile = first; tile < first + count; ++tile)
    TILEWRIGHT_TRY(pointTlb(card, tile, coordinateOf(tile), 0));
  return absl::OkStatus();
}

} // namespace

absl::StatusOr<ChipPort> ChipPort::open(Backend &card) {
  TILEWRIGHT_TRY(pointTlbs(card, 0, ethernet::kTiles));
  return ChipPort(card, std::nullopt);
}

absl::Status ChipPort::openWorkers(uint32_t count) const { return pointTlbs(*card_, kFirstWorker, count); }

template <typename Condition>
absl::StatusOr<uint32_t> ChipPort::await(uint32_t tile, uint32_t address, std::string_view who, Condition holds) const {
  auto deadline = std::chrono::steady_clock::now() + kAnswerTimeout;
  while (true) {
    TILEWRIGHT_TRY_LET(word, read(tile, address));
    if (holds(word))
      return word;
    if (std::chrono::steady_clock::now() > deadline)
      return absl::DeadlineExceededError(fmt::format("{} does not answer; try tt-exec --reset", who));
    TILEWRIGHT_TRY(card_->letRun());
  }
}

absl::Status ChipPort::request(uint32_t tile, uint32_t address, uint32_t flags, uint32_t data,
                               std::span<const std::byte> block) const {
  ChipPort port = near();
  uint32_t server = gateway_->nearTile;
  TILEWRIGHT_TRY_LET(added, port.read(server, queue::kRequestsAdded));
  auto hasRoom = [&](uint32_t taken) { return (added - taken) % queue::kIndices < queue::kSlots; };
  TILEWRIGHT_TRY(port.await(server, queue::kRequestsTaken, kVendorFirmware, hasRoom).status());
  uint32_t slot = added % queue::kSlots;
  if (!block.empty())
    TILEWRIGHT_TRY(port.writeBytes(server, queue::kBuffers + slot * queue::kBufferBytes, block));
  queue::Entry entry{.address = tile == kArc ? queue::addressOf(gateway_->chip, kArcTile, arc::addressInTile(address))
                                             : queue::addressOf(gateway_->chip, coordinateOf(tile), address),
                     .data = data,
                     .flags = flags | queue::kOrdered};
  queue::rackOf(entry) = gateway_->rack;
  TILEWRIGHT_TRY(port.write(server, queue::kRequests + slot * sizeof entry, entry));
  return port.write(server, queue::kRequestsAdded, (added + 1) % queue::kIndices);
}

absl::StatusOr<uint32_t> ChipPort::takeReply(bool isWanted) const {
  ChipPort port = near();
  uint32_t server = gateway_->nearTile;
  TILEWRIGHT_TRY_LET(taken, port.read(server, queue::kRepliesTaken));
  uint32_t reply = queue::kReplies + taken % queue::kSlots * sizeof(queue::Entry);
  TILEWRIGHT_TRY(
      port.await(server, queue::kRepliesAdded, kVendorFirmware, [&](uint32_t added) { return added != taken; })
          .status());
  // The firmware takes the slot at once, and sets its flags when the answer has come.
  TILEWRIGHT_TRY_LET(flags, port.await(server, reply + offsetof(queue::Entry, flags), kVendorFirmware,
                                       [](uint32_t word) { return word != 0; }));
  TILEWRIGHT_TRY_LET(data, port.read(server, reply + offsetof(queue::Entry, data)));
  TILEWRIGHT_TRY(port.write(server, queue::kRepliesTaken, (taken + 1) % queue::kIndices));
  if (isWanted && flags != queue::kReply)
    return absl::UnavailableError(fmt::format("chip ({},{}) cannot be reached over Ethernet: the reply has flags {:#x}",
                                              gateway_->chip.x, gateway_->chip.y, flags));
  return data;
}

absl::StatusOr<ChipPort> ChipPort::behind(const Gateway &gateway) const {
  ChipPort far(*card_, gateway);
  uint32_t server = gateway.nearTile;
  while (true) {
    // The firmware takes a read only once it has a slot for the reply, so the requests are looked at first.
    TILEWRIGHT_TRY_LET(requestsAdded, read(server, queue::kRequestsAdded));
    TILEWRIGHT_TRY_LET(requestsTaken, read(server, queue::kRequestsTaken));
    TILEWRIGHT_TRY_LET(repliesAdded, read(server, queue::kRepliesAdded));
    TILEWRIGHT_TRY_LET(repliesTaken, read(server, queue::kRepliesTaken));
    auto hasMoved = [&](uint32_t taken) { return taken != requestsTaken; };
    if (repliesAdded != repliesTaken)
      TILEWRIGHT_TRY(far.takeReply(/*isWanted=*/false).status());
    else if (requestsAdded != requestsTaken)
      TILEWRIGHT_TRY(await(server, queue::kRequestsTaken, kVendorFirmware, hasMoved).status());
    else
      return far;
  }
}

absl::Status ChipPort::writeBytes(uint32_t tile, uint32_t address, std::span<const std::byte> bytes) const {
  if (!gateway_)
    return card_->write(0, (tile == kArc ? 0 : pcie::tlbOffset(tile)) + address, {bytes.data(), bytes.size()});
  if (uint32_t word = 0; bytes.size() == sizeof word) {
    std::memcpy(&word, bytes.data(), sizeof word);
    return request(tile, address, queue::kWrite, word);
  }
  assert(address % queue::kBlockAlignment == 0);
  for (size_t done = 0; done < bytes.size(); done += queue::kBufferBytes) {
    std::span<const std::byte> block = bytes.subspan(done, std::min<size_t>(queue::kBufferBytes, bytes.size() - done));
    TILEWRIGHT_TRY(request(tile, address + done, queue::kWrite | queue::kBlock, block.size(), block));
  }
  return absl::OkStatus();
}

absl::StatusOr<uint32_t> ChipPort::read(uint32_t tile, uint32_t address) const {
  if (gateway_) {
    TILEWRIGHT_TRY(request(tile, address, queue::kRead, sizeof(uint32_t)));
    return takeReply();
  }
  uint32_t word = 0;
  TILEWRIGHT_TRY(card_->read(0, (tile == kArc ? 0 : pcie::tlbOffset(tile)) + address,
                             {reinterpret_cast<std::byte *>(&word), sizeof word}));
  // PCIe gives all ones for a device that has gone or whose NoC has hung, and no tile's identity is that.
  if (word == ~0U && tile != kRegisterTlb)
    TILEWRIGHT_TRY(readRegister(0, noc::base(0) + noc::kRawIdentity).status());
  else if (word == ~0U)
    return absl::UnavailableError("the device reads all ones, so it has hung or left the bus; try tt-exec --reset");
  return word;
}

absl::StatusOr<uint32_t> ChipPort::readRegister(uint32_t tile, uint32_t address) const {
  if (gateway_)
    return read(tile, address);
  TILEWRIGHT_TRY(pointTlb(*card_, kRegisterTlb, coordinateOf(tile), address));
  return read(kRegisterTlb, address % (1U << pcie::tlbShift(kRegisterTlb)));
}

absl::StatusOr<bool> ChipPort::isStopped(uint32_t tile) const {
  TILEWRIGHT_TRY_LET(bits, readRegister(tile, mmio::kSoftReset));
  return (bits >> ethernet::kCore.resetBit & 1) != 0;
}

absl::StatusOr<bool> ChipPort::isDisabled(uint32_t tile) const {
  TILEWRIGHT_TRY_LET(ports, read(tile, ethernet::kDisabledPorts));
  return (ports >> tile & 1) != 0;
}

absl::StatusOr<uint32_t> ChipPort::askArc(uint32_t code) const {
  constexpr std::string_view kWho = "the ARC processor";
  // An interrupt that is still pending would swallow this one.
  TILEWRIGHT_TRY_LET(control,
                     await(kArc, arc::kControl, kWho, [](uint32_t word) { return !(word & arc::kInterrupt); }));
  TILEWRIGHT_TRY(write(kArc, arc::kAnswer, uint32_t{0}));
  TILEWRIGHT_TRY(write(kArc, arc::kMessage, arc::kMessagePrefix | code));
  TILEWRIGHT_TRY(write(kArc, arc::kControl, control | arc::kInterrupt));
  auto isServed = [&](uint32_t word) { return (word & 0xFFFF) == code || word == arc::kUnknownMessage; };
  TILEWRIGHT_TRY_LET(status, await(kArc, arc::kMessage, kWho, isServed));
  if (status == arc::kUnknownMessage)
    return absl::UnimplementedError(
        fmt::format("the card's firmware does not know message {:#x}; update it with tt-flash", code));
  if (uint32_t exitCode = status >> 16; exitCode != 0)
    return absl::UnavailableError(
        fmt::format("{} fails message {:#x} with code {}; try tt-exec --reset", kWho, code, exitCode));
  return read(kArc, arc::kAnswer);
}

absl::Status ChipPort::wake() const {
  TILEWRIGHT_TRY(askArc(arc::kReleaseCores).status());
  return askArc(arc::kGoBusy).status();
}

absl::Status ChipPort::lowerClock() const { return askArc(arc::kGoLongIdle).status(); }

absl::StatusOr<uint32_t> ChipPort::workerRows() const {
  TILEWRIGHT_TRY_LET(harvested, askArc(arc::kGetHarvesting));
  uint32_t rows = kWorkerRowsUnharvested - std::popcount(harvested & ((1U << kWorkerRowsUnharvested) - 1));
  if (rows == 0)
    return absl::FailedPreconditionError("the device has no working Tensix rows");
  return rows;
}

absl::Status ChipPort::load(uint32_t tile, std::span<const std::byte> image) const {
  return writeBytes(tile, ethernet::kEntry, image);
}

absl::Status ChipPort::start(uint32_t tile) const {
  // The read cannot pass the writes, so all is in place before it is started.
  TILEWRIGHT_TRY(read(tile, ethernet::kGo).status());
  return write(tile, ethernet::kGo, uint32_t{1});
}

absl::Status ChipPort::awaitExit(uint32_t tile, std::string_view who) const {
  return await(tile, ethernet::kGo, who, [](uint32_t running) { return !running; }).status();
}

absl::Status ChipPort::awaitFlag(uint32_t tile, uint32_t address, std::string_view who) const {
  return await(tile, address, who, [](uint32_t flag) { return flag != 0; }).status();
}

} // namespace tilewright::runtime
