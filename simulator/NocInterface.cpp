#include "simulator/NocInterface.h"

#include "simulator/Fault.h"
#include "simulator/Network.h"
#include "simulator/Tile.h"

namespace tilewright::simulator {
namespace {

namespace noc = wormhole::noc;
using Kind = Request::Kind;

constexpr uint32_t kSlotsEnd = noc::kSlots * noc::kSlotStride;

bool isInSlot(uint32_t offset) { return offset < kSlotsEnd && offset % noc::kSlotStride <= noc::kGo; }
bool isGo(uint32_t offset) { return offset < kSlotsEnd && offset % noc::kSlotStride == noc::kGo; }
/// These count up when a request starts and down when it ends, in 8 bits.
bool countsOpenRequests(uint32_t offset) {
  return offset >= noc::kOutstanding && offset < noc::kWritesOutgoing + 4 * noc::kTransactionIds;
}

bool isModelledCounter(uint32_t offset) {
  for (uint32_t counter :
       {noc::kAtomicResponses, noc::kWriteAcknowledgements, noc::kReadResponses, noc::kReadsSent,
        noc::kAnsweredAtomicsSent, noc::kPostedAtomicsSent, noc::kAcknowledgedWritesSent, noc::kPostedWritesSent})
    if (offset == counter)
      return true;
  return countsOpenRequests(offset);
}

} // namespace

NocInterface::NocInterface(Tile &tile, Network &network) : tile_(tile), network_(network) {}

uint32_t NocInterface::address(uint32_t offset) const { return noc::base(network_.index()) + offset; }

uint32_t NocInterface::read(uint32_t offset) const {
  if (isGo(offset))
    return slots_[offset / noc::kSlotStride].busy;
  if (offset == noc::kBusySlots) {
    uint32_t busy = 0;
    for (uint32_t slot = 0; slot < noc::kSlots; ++slot)
      busy |= uint32_t{slots_[slot].busy} << slot;
    return busy;
  }
  if (isInSlot(offset))
    return slots_[offset / noc::kSlotStride].registers[offset % noc::kSlotStride / 4];
  if (isModelledCounter(offset))
    return counters_[(offset - noc::kAtomicResponses) / 4] & (countsOpenRequests(offset) ? 0xFF : ~0U);
  if (offset == noc::kTranslatedIdentity)
    return noc::packCoordinate(tile_.translated());
  if (offset < kSlotsEnd && offset % noc::kSlotStride == noc::kRawIdentity)
    return noc::packCoordinate(tile_.raw(network_.index())) | wormhole::kNocWidth << 12 | wormhole::kNocHeight << 19 |
           (network_.index() == 0) << 28;
  fail("the NoC register at {:#x} is not modelled", address(offset));
}

std::optional<uint32_t> NocInterface::load(Core &core, uint32_t offset) {
  // A core that is early would see a slot as busy that is free by its time.
  if ((isGo(offset) || offset == noc::kBusySlots) && read(offset) && !core.synchronise())
    return std::nullopt;
  auto starts = [this](const Access &store) { return isGo(store.address - address(0)); };
  if (countsOpenRequests(offset) && core.log().queuedStore(address(offset), core.time(), starts))
    hazard("the load of NoC counter {:#x} can overtake the store that starts the request; load that word back first",
           address(offset));
  return read(offset);
}

bool NocInterface::store(Core &core, uint32_t offset, uint32_t value) {
  if (offset == noc::kClearOutstanding) {
    if (!core.synchronise())
      return false;
    for (uint32_t id = 0; id < noc::kTransactionIds; ++id)
      if (uint32_t counter = noc::kOutstanding + 4 * id; value >> id & 1)
        count(counter, -static_cast<int32_t>(read(counter)));
    return true;
  }
  if (!isInSlot(offset))
    fail("writing the NoC register at {:#x} is not modelled", address(offset));
  Slot &slot = slots_[offset / noc::kSlotStride];
  if (slot.busy && !core.synchronise())
    return false;
  if (slot.busy)
    fail("slot {} of NoC {} is written while its last request has not left; wait until its go bit is 0",
         offset / noc::kSlotStride, network_.index());
  if (!isGo(offset)) {
    slot.registers[offset % noc::kSlotStride / 4] = value;
  } else if (value & 1) {
    if (!core.synchronise())
      return false;
    issue(core, slot);
  }
  return true;
}

void NocInterface::checkLink(const Request &request) {
  auto pathOf = [](const Request &each) {
    return std::tuple(each.destination.start, each.destination.end, each.channel(),
                      each.control & (noc::kBroadcast | noc::kBroadcastAlongY));
  };
  if (linked_ && pathOf(*linked_) != pathOf(request))
    hazard("NoC {} has a linked transaction open, and hangs on a request with another destination or channel",
           network_.index());
  linked_ = request.control & noc::kLinked ? std::optional(request) : std::nullopt;
}

void NocInterface::checkSleep(const Core &core, std::span<const uint32_t> polled) const {
  auto isSlot = [this](uint32_t word) { return isGo(word - address(0)) || word == address(noc::kBusySlots); };
  if (linked_ && linked_->core == &core && !network_.isTolerant() && !std::ranges::all_of(polled, isSlot))
    hazard("the core waits while its linked transaction keeps a path of NoC {} open; end that first", network_.index());
}

void NocInterface::issue(Core &core, Slot &slot) {
  Request request = Request::decode(slot.registers, network_.grid(), network_.index(), tile_);
  request.slot = &slot - slots_.data();
  request.core = &core;
  request.pc = core.pc();
  checkLink(request);
  if (request.kind == Kind::Write) {
    auto isSource = [&](const Access &store) { return store.overlaps(request.localAddress, request.bytes); };
    if (const Access *store = core.log().pendingStore(core.time(), isSource))
      hazard("the NoC write can read {:#x} before the store to it takes effect; load it back and use the value first",
             store->address);
    count(noc::kWritesOutgoing + 4 * request.transaction);
  }
  if (request.isAnswered())
    count(noc::kOutstanding + 4 * request.transaction);
  // A write counts as sent once its data has been read.
  if (request.kind != Kind::Write)
    count(request.sentCounter());
  if (tile_.worksForProgram()) {
    tile_.moved().requested += request.bytes;
    tile_.moved().dram += request.remoteSpace == Space::Dram ? request.bytes : 0;
  }
  slot.busy = true;
  network_.send(request);
}

void NocInterface::freeSlot(uint32_t slot) {
  slots_[slot].busy = false;
  tile_.changed(address(slot * noc::kSlotStride + noc::kGo), 4);
  tile_.changed(address(noc::kBusySlots), 4);
}

void NocInterface::count(uint32_t offset, int32_t change) {
  counters_[(offset - noc::kAtomicResponses) / 4] += change;
  tile_.changed(address(offset), 4);
}

} // namespace tilewright::simulator
