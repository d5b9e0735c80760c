// The firmware at one end of an Ethernet link (docs/meshes.md).
//
// In an exchange it reads this chip's packets and sends them, writes the peer's to their destination, and hands those
// that go further to its partner. A packet is sent only into a slot that the receiver has declared free.

#include "runtime/router/Blocks.h"
#include "runtime/router/Plan.h"
#include "runtime/router/Tunnel.h"
#include "tilewright/firmware/Ethernet.h"

namespace tilewright::router {
namespace {

/// A payload ends where its trailer starts, so that one transfer carries both and the trailer lands last.
struct alignas(16) Trailer {
  uint32_t header;
  /// As Signals::peerRoom.
  uint32_t room;
  uint32_t unused;
  /// Counts the packets on the link.
  uint32_t number;
};

constexpr uint32_t kSlotBytes = kPayloadBytes + noc::kDramAlignment;
static_assert(kSlotsAddress + (kSendSlots + kReceiveSlots) * kSlotBytes <= ethernet::kL1Bytes);

constexpr uint32_t sendSlotEnd(uint32_t slot) { return kSlotsAddress + slot * kSlotBytes + kPayloadBytes; }
constexpr uint32_t receiveSlotEnd(uint32_t number) { return sendSlotEnd(kSendSlots + number % kReceiveSlots); }
volatile Trailer &trailerAt(uint32_t slotEnd) { return *reinterpret_cast<volatile Trailer *>(slotEnd); }

// A header holds the packet's number in its lane, its sender's rank, and the hops that it has yet to go.
constexpr uint32_t headerOf(uint32_t packet, uint32_t rank, uint32_t hops) { return packet << 12 | rank << 6 | hops; }
constexpr uint32_t packetOf(uint32_t header) { return header >> 12; }
constexpr uint32_t rankOf(uint32_t header) { return header >> 6 & 63; }
constexpr uint32_t hopsOf(uint32_t header) { return header & 63; }

// Transaction ids. Reads and writes have counters of their own for the data that has landed and left.
constexpr uint32_t idOfRead(uint32_t slot) { return 1 + slot; }
constexpr uint32_t kSignalId = idOfRead(kSendSlots), kPassId = kSignalId + 1;
constexpr uint32_t idOfDelivery(uint32_t number) { return 1 + number % kReceiveSlots; }
constexpr uint32_t kCopyId = 1 + kReceiveSlots;

constexpr uint32_t kSlotsShift = 28;

bool hasReached(uint32_t count, uint32_t target) { return static_cast<int32_t>(count - target) >= 0; }

/// What outlasts an exchange. The counts are of packets since the start.
struct LinkState {
  uint32_t sent = 0, peerRoom = 0;
  uint32_t arrived = 0, released = 0, announced = 0;

  uint32_t room() const { return released + kReceiveSlots; }
  /// Whether the peer has finished with the first `count` packets.
  bool isAcknowledged(uint32_t count) const { return hasReached(peerRoom - kReceiveSlots, count); }

  void noteRoom(uint32_t room) {
    if (hasReached(room, peerRoom))
      peerRoom = room;
  }

  void announce() {
    announced = room();
    storeAndWait(outbox().room, announced);
    send(addressOf(&outbox().room), addressOf(&signals().peerRoom), sizeof(uint32_t));
  }
};

/// Send slots that are used in turn.
struct SlotRing {
  uint32_t first, end;

  uint32_t after(uint32_t slot) const { return slot + 1 == end ? first : slot + 1; }
};

class Exchange {
public:
  [[gnu::always_inline]] Exchange(LinkState &link, uint32_t ownTile, const DramPorts &ports)
      : link_(link), ownTile_(ownTile), taken_(link.released), own_(plan_),
        source_(job().from, plan_.pattern != ExchangePattern::Scatter, plan_.tileBytes, ports),
        destination_(job().to, plan_.pattern == ExchangePattern::Permute, plan_.tileBytes, ports) {
    // The first read is under way while the rest is worked out.
    if (!own_.isAtEnd())
      readOwn();
    lastIncoming_ = link.released + plan_.countIncoming();
    passing_ = plan_.countPassing();
    if (passing_ != 0) {
      // The more packets pass, the more slots they get.
      uint32_t ownSlots = passing_ > 4 * plan_.packets ? 3 : passing_ > plan_.packets ? 4 : 6;
      ownSlots_.end = ownSlots;
      passSlots_ = {ownSlots, kSendSlots};
      passSlot_ = passSlotToFree_ = ownSlots;
      grant(smaller(passing_, kSendSlots - ownSlots));
    }
  }

  /// Returns whether anything happened.
  [[gnu::always_inline]] bool step() {
    link_.noteRoom(signals().peerRoom);
    bool moved = transmit();
    moved |= receive();
    if (!own_.isAtEnd() && ownInUse_ < ownSlots_.end) {
      readOwn();
      moved = true;
    }
    return moved | recycle();
  }

  bool isDone() const {
    return link_.released == lastIncoming_ && passed_ == passing_ && own_.isAtEnd() && ownUnsent_ == 0;
  }

  /// Whether only the peer or the partner can bring news.
  bool isQuiet() const { return taken_ == link_.released && ownUnsent_ == 0 && !isLinkBusy(); }

  void finish() {
    // The partner's last grant has come, or not all could have been handed over.
    signals().partnerRoom = 0;
    for (uint32_t id = 1; id <= kCopyId; ++id)
      while (WritePort::unanswered(id) != 0) {
      }
    storeAndWait(wordAt(kJobPostedAddress), 0);
    SignalPort::prepare(noc::kAtomic, kSignalId, noc::atomicAdd());
    SignalPort::at(noc::kData) = 1;
    SignalPort::start({job().doneTile, job().doneAddress}, {ownTile_, addressOf(&outbox().discarded)});
  }

private:
  uint32_t bytesOf(uint32_t header) const {
    return plan_.tilesFrom(plan_.firstTileOf(packetOf(header))) * plan_.tileBytes;
  }

  [[gnu::always_inline]] void readOwn() {
    uint32_t first = plan_.firstTileOf(own_.packet()), count = plan_.tilesFrom(first);
    uint32_t block = plan_.pattern == ExchangePattern::Scatter ? plan_.rankAhead(own_.hops()) : 0;
    source_.read(block, first, count, {ownTile_, sendSlotEnd(readSlot_) - count * plan_.tileBytes},
                 idOfRead(readSlot_));
    headers_[readSlot_] = headerOf(own_.packet(), rank_, own_.hops());
    readSlot_ = ownSlots_.after(readSlot_);
    ++ownInUse_;
    ++ownUnsent_;
    own_.advance();
  }

  [[gnu::noinline]] void deliver(uint32_t header, uint32_t slotEnd, uint32_t id) const {
    uint32_t first = plan_.firstTileOf(packetOf(header)), count = plan_.tilesFrom(first);
    destination_.write(rankOf(header), first, count, {ownTile_, slotEnd - count * plan_.tileBytes}, id);
  }

  [[gnu::always_inline]] void sendSlot(uint32_t slot, uint32_t header) {
    uint32_t end = sendSlotEnd(slot);
    volatile Trailer &trailer = trailerAt(end);
    trailer.header = header;
    trailer.room = link_.announced = link_.room();
    trailer.number = link_.sent + 1;
    uint32_t bytes = bytesOf(header);
    await(trailer.number);
    startSending(end - bytes, receiveSlotEnd(link_.sent) - bytes, bytes + sizeof(Trailer));
    freeAfter_[slot] = ++link_.sent;
  }

  /// Passing packets go first. In a ring, a new one never takes the peer's last slot, so the ring cannot fill up.
  [[gnu::always_inline]] bool transmit() {
    if (isLinkBusy())
      return false;
    uint32_t free = link_.peerRoom - link_.sent;
    if (uint32_t header = passed_ != passing_ && free != 0 ? signals().passing[passSlot_].header : 0) {
      signals().passing[passSlot_].header = 0;
      sendSlot(passSlot_, header);
      passSlot_ = passSlots_.after(passSlot_);
      ++passed_;
      return true;
    }
    if (ownUnsent_ != 0 && free > plan_.isRing && ReadPort::unanswered(idOfRead(sendSlot_)) == 0) {
      uint32_t header = headers_[sendSlot_];
      freeAfter_[sendSlot_] = link_.sent;
      if (hopsOf(header) != 0)
        sendSlot(sendSlot_, header);
      if (own_.isCopied(hopsOf(header)))
        deliver(header, sendSlotEnd(sendSlot_), kCopyId);
      sendSlot_ = ownSlots_.after(sendSlot_);
      --ownUnsent_;
      return true;
    }
    if (link_.announced == link_.room())
      return false;
    link_.announce();
    return true;
  }

  [[gnu::always_inline]] bool receive() {
    bool moved = false;
    // A packet that must wait does not hide the news in those behind it.
    if (volatile Trailer &next = trailerAt(receiveSlotEnd(link_.arrived)); next.number == link_.arrived + 1) {
      link_.noteRoom(next.room);
      ++link_.arrived;
      moved = true;
    }
    if (taken_ != link_.released && WritePort::unsent(idOfDelivery(link_.released)) == 0 &&
        (link_.released + 1 != afterLastPassed_ || PassPort::unsent(kPassId) == 0)) {
      ++link_.released;
      moved = true;
    }
    if (taken_ == link_.arrived || taken_ == lastIncoming_)
      return moved;
    uint32_t end = receiveSlotEnd(taken_), header = trailerAt(end).header;
    if (hopsOf(header) > 1 && !handOver(header, end))
      return moved;
    if (hopsOf(header) == 1 || plan_.pattern == ExchangePattern::Gather)
      deliver(header, end, idOfDelivery(taken_));
    ++taken_;
    return true;
  }

  /// The header follows the payload on the same static channel.
  [[gnu::always_inline]] bool handOver(uint32_t header, uint32_t end) {
    uint32_t room = signals().partnerRoom, slots = room >> kSlotsShift;
    if (room - (slots << kSlotsShift) == handedOver_ || PassPort::unsent(kPassId) != 0)
      return false;
    if (partnerSlot_ == kSendSlots)
      partnerSlot_ -= slots;
    uint32_t bytes = bytesOf(header);
    PassPort::prepare(noc::kWrite, kPassId, bytes);
    PassPort::start({ownTile_, end - bytes}, {partnerTile_, sendSlotEnd(partnerSlot_) - bytes});
    PassPort::writeWord(header - 1, {partnerTile_, addressOf(&signals().passing[partnerSlot_])}, ownTile_, kSignalId);
    ++partnerSlot_;
    ++handedOver_;
    afterLastPassed_ = taken_ + 1;
    return true;
  }

  [[gnu::always_inline]] bool recycle() {
    bool moved = false;
    if (ownInUse_ != ownUnsent_ && link_.isAcknowledged(freeAfter_[ownSlotToFree_]) &&
        WritePort::unsent(kCopyId) == 0) {
      ownSlotToFree_ = ownSlots_.after(ownSlotToFree_);
      --ownInUse_;
      moved = true;
    }
    if (granted_ != passing_ && passesFreed_ != passed_ && link_.isAcknowledged(freeAfter_[passSlotToFree_])) {
      passSlotToFree_ = passSlots_.after(passSlotToFree_);
      ++passesFreed_;
      grant(granted_ + 1);
      moved = true;
    }
    return moved;
  }

  [[gnu::always_inline]] void grant(uint32_t packets) {
    granted_ = packets;
    SignalPort::writeWord((passSlots_.end - passSlots_.first) << kSlotsShift | packets,
                          {partnerTile_, addressOf(&signals().partnerRoom)}, ownTile_, kSignalId);
  }

  LinkState &link_;
  const uint32_t ownTile_;
  /// Counts on the link: the packets that are being written out, and those that belong to this exchange.
  uint32_t taken_, lastIncoming_;
  const Plan plan_;
  OwnPackets own_;
  const Blocks source_, destination_;
  const uint32_t rank_ = plan_.rankAhead(0), partnerTile_ = plan_.route.partnerTile;

  // This chip's packets: their slots are read into, sent and freed in turn.
  SlotRing ownSlots_{0, kSendSlots};
  uint32_t readSlot_ = 0, sendSlot_ = 0, ownSlotToFree_ = 0;
  uint32_t ownInUse_ = 0, ownUnsent_ = 0;
  // Those from the partner.
  SlotRing passSlots_{0, 0};
  uint32_t passSlot_ = 0, passSlotToFree_ = 0;
  uint32_t passing_, granted_ = 0, passed_ = 0, passesFreed_ = 0;
  // Those to the partner.
  uint32_t partnerSlot_ = kSendSlots, handedOver_ = 0, afterLastPassed_ = taken_;

  uint32_t headers_[kSendSlots];
  /// For each slot, the count of packets that the peer must have finished with.
  uint32_t freeAfter_[kSendSlots];
};

class Router {
public:
  Router() {
    for (uint32_t slot = 0; slot < kReceiveSlots; ++slot)
      trailerAt(receiveSlotEnd(slot)).number = 0;
    constexpr uint32_t kAllIds = (1U << noc::kTransactionIds) - 1;
    ReadPort::at(noc::kClearOutstanding) = kAllIds;
    WritePort::at(noc::kClearOutstanding) = kAllIds;
    link_.announce();
  }

  void serve() {
    while (!signals().stop) {
      if (tunnel_.hasErrand())
        tunnel_.runErrands();
      link_.noteRoom(signals().peerRoom);
      // An exchange shares out the send slots anew, so they must all be free.
      if (wordAt(kJobPostedAddress) && link_.isAcknowledged(link_.sent))
        runExchange();
      else
        letVendorRun();
    }
  }

private:
  [[gnu::noinline]] void runExchange() {
    Exchange exchange(link_, ownTile_, ports_);
    while (!exchange.isDone()) {
      if (tunnel_.hasErrand())
        tunnel_.runErrands();
      if (exchange.step())
        continue;
      if (signals().stop)
        return;
      if (exchange.isQuiet())
        letVendorRun();
    }
    exchange.finish();
    // The peer does not look into the next exchange's packets for this.
    link_.announce();
  }

  const uint32_t ownTile_ = Noc<0>::ownTile();
  const DramPorts ports_{ownTile_};
  Tunnel tunnel_{ownTile_};
  LinkState link_;
};

} // namespace

extern "C" void serve() {
  Router().serve();
  storeAndWait(wordAt(ethernet::kGo), 0);
}

TILEWRIGHT_ETHERNET_ENTRY(serve);

} // namespace tilewright::router
