#pragma once

// A router's part in one exchange. It reads this chip's packets and sends them, writes the peer's to their destination,
// and hands those that go further to its partner.
//
// The core has about 680 cycles for each packet in and out, and its cache holds 128 instructions. So one short loop
// loads, all at once, the word that each stage waits for, and a stage with nothing to wait for points at a constant.

#include "runtime/router/Blocks.h"
#include "runtime/router/Plan.h"
#include "runtime/router/Tunnel.h"
#include "tilewright/firmware/Ethernet.h"

#define STAGE [[gnu::always_inline]]

namespace tilewright::router {

/// Kept apart, so that the compiler can hold the rest of an Exchange in registers.
struct SendSlots {
  uint32_t headers[kSendSlots];
  /// The count of packets that must have arrived.
  uint32_t freeAfter[kSendSlots];
};

class Exchange {
public:
  /// Starts the first read, which is under way while `run` works out the rest.
  STAGE Exchange(Wire &wire, SendSlots &slots, uint32_t ownTile, const DramPorts &ports)
      : wire_(wire), slots_(slots), ownTile_(ownTile), own_(plan_),
        source_(job().from, plan_.pattern != ExchangePattern::Scatter, plan_.tileBytes, ports),
 destination_(job().to, plan_.pattern == ExchangePattern::Permute, plan_.tileBytes, ports) {
    if (!own_.isAtEnd())
      readOwn();
  }

  /// Returns early if the host asks for a stop.
  STAGE void run(Tunnel &tunnel) {
    prepare();
    uint32_t errands = tunnel.errandsDone(), lastStatus = 0;
    while (workLeft_ != 0) {
      uint32_t count = wordAt(arrivalWord_), passing = wordAt(passingWord_), status = signals().peerStatus;
      uint32_t room = signals().partnerRoom, asked = Tunnel::errands(), stop = signals().stop;
      uint32_t unread = wordAt(readWord_), unsent = wordAt(releaseWord_), busy = isLinkBusy();
      uint32_t before = wire_.status + wire_.sent;
      if (!busy) {
        // Passing packets go first. In a ring, a new one never takes the peer's last slot, so the ring cannot fill up.
        if (passing != 0 && wire_.peerRoom() != 0) [[unlikely]]
          sendPassing(passing);
        else if (unread == 0 && wire_.peerRoom() > plan_.isRing * Wire::kPacket) [[unlikely]]
          sendOwn();
        else if (wire_.announced != wire_.status) [[unlikely]]
          wire_.announce();
      }
      if (count == wire_.arrived + Wire::kPacket) [[unlikely]]
        noteArrival();
      if (untaken_ != 0 && room != fullRoom_) [[unlikely]]
        take(room);
      if (unsent == 0) [[unlikely]]
        release();
      if (status != lastStatus) [[unlikely]] {
        wire_.noteStatus(lastStatus = status);
        mayRecycle_ = 1;
      }
      if (mayRecycle_) [[unlikely]] {
        recycle();
      } else if ((asked ^ errands) | stop) [[unlikely]] {
        if (stop)
          return;
        tunnel.runErrands();
        errands = tunnel.errandsDone();
      } else if (before == wire_.status + wire_.sent && releaseWord_ == readWord_ && !busy) {
        letVendorRun();
      }
    }
    finish();
  }

private:
  // Transaction ids. On NoC 0 the packets that are handed over count as unsent, and the reads as unanswered.
  static constexpr uint32_t idOfSlot(uint32_t index) { return 1 + index; }
  static constexpr uint32_t kSignalId = 1 + (kSendSlots > kReceiveSlots ? kSendSlots : kReceiveSlots);
  static constexpr uint32_t kCopyId = 1 + kReceiveSlots;
  static constexpr uint32_t kSlotsShift = 28, kNotFull = ~0U;

  /// Neither 0 nor a count of packets.
  static uint32_t neverReady() { return addressOf(&outbox().one); }
  static uint32_t neverPassing() { return addressOf(&outbox().zero); }

  STAGE void prepare() {
    passing_ = plan_.countPassing();
    if (passing_ != 0) {
      // The more packets pass, the more slots they get.
      ownSlots_ = passing_ > 4 * plan_.packets ? 3 : passing_ > plan_.packets ? 4 : 6;
      passSlot_ = passSlotToFree_ = ownSlots_;
      passingWord_ = addressOf(&signals().passing[passSlot_]);
      grant(smaller(passing_, kSendSlots - ownSlots_));
    }
    unarrived_ = plan_.countIncoming();
    if (unarrived_ != 0)
      arrivalWord_ = addressOf(&trailerOf(receiveSlot(wire_.arrivalSlot)).count);
    workLeft_ += passing_ + unarrived_;
  }

  STAGE uint32_t bytesOf(uint32_t header) const {
    return plan_.tilesFrom(plan_.firstTileOf(packetOf(header))) * plan_.tileBytes;
  }

  STAGE void deliver(uint32_t header, uint32_t slot, uint32_t id) const {
    uint32_t first = plan_.firstTileOf(packetOf(header)), count = plan_.tilesFrom(first);
    destination_.write(rankOf(header), first, count, {ownTile_, slot - count * plan_.tileBytes}, id);
  }

  STAGE void readOwn() {
    uint32_t first = plan_.firstTileOf(own_.packet()), count = plan_.tilesFrom(first), block = 0;
    if (plan_.pattern == ExchangePattern::Scatter) [[unlikely]]
      block = plan_.rankAhead(own_.hops());
    source_.read(block, first, count, {ownTile_, sendSlot(readSlot_) - count * plan_.tileBytes}, idOfSlot(readSlot_));
    slots_.headers[readSlot_] = headerOf(own_.packet(), rank_, own_.hops());
    readWord_ = ReadPort::unansweredAt(idOfSlot(ownSlot_));
    readSlot_ = nextInRing(readSlot_, 0, ownSlots_);
    ++ownRead_;
    ++ownUnsent_;
    own_.advance();
    // Until the last is read, one unit of work stands for those to come.
    workLeft_ += !own_.isAtEnd();
  }

  STAGE void sendOwn() {
    uint32_t header = slots_.headers[ownSlot_], slot = sendSlot(ownSlot_);
    if (hopsOf(header) != 0) [[likely]]
      wire_.sendPacket(slot, header, bytesOf(header));
    else
      mayRecycle_ = 1;
    slots_.freeAfter[ownSlot_] = wire_.sent;
    if (own_.isCopied(hopsOf(header)))
      deliver(header, slot, kCopyId);
    ownSlot_ = nextInRing(ownSlot_, 0, ownSlots_);
    readWord_ = --ownUnsent_ != 0 ? ReadPort::unansweredAt(idOfSlot(ownSlot_)) : neverReady();
    --workLeft_;
  }

  STAGE void sendPassing(uint32_t header) {
    wire_.sendPacket(sendSlot(passSlot_), header, bytesOf(header));
    wordAt(passingWord_) = 0;
    slots_.freeAfter[passSlot_] = wire_.sent;
    passSlot_ = nextInRing(passSlot_, ownSlots_, kSendSlots);
    passingWord_ = addressOf(&signals().passing[passSlot_]);
    ++passesUnfreed_;
    --workLeft_;
  }

  /// A packet that must wait does not hide the statuses in those behind it.
  STAGE void noteArrival() {
    uint32_t status = trailerOf(receiveSlot(wire_.arrivalSlot)).status;
    wire_.arrived += Wire::kPacket;
    ++wire_.status;
    ++untaken_;
    wire_.arrivalSlot = nextInRing(wire_.arrivalSlot, 0, kReceiveSlots);
    arrivalWord_ = addressOf(&trailerOf(receiveSlot(wire_.arrivalSlot)).count);
    if (--unarrived_ == 0) [[unlikely]]
      arrivalWord_ = neverReady();
    wire_.noteStatus(status);
    mayRecycle_ = 1;
  }

  STAGE void take(uint32_t partnerRoom) {
    uint32_t slot = receiveSlot(takeSlot_), header = trailerOf(slot).header;
    if (hopsOf(header) > 1) {
      if (partnerRoom % (1U << kSlotsShift) == handedOver_) [[unlikely]] {
        fullRoom_ = partnerRoom;
        return;
      }
      handOver(header, slot, partnerRoom >> kSlotsShift);
    }
    if (plan_.pattern == ExchangePattern::Gather || hopsOf(header) == 1) [[likely]]
      deliver(header, slot, idOfSlot(takeSlot_));
    takeSlot_ = nextInRing(takeSlot_, 0, kReceiveSlots);
    releaseWord_ = WritePort::unsentAt(idOfSlot(releaseSlot_));
    fullRoom_ = kNotFull;
    --untaken_;
    ++unreleased_;
  }

  /// The header follows the payload on the same static channel.
  STAGE void handOver(uint32_t header, uint32_t slot, uint32_t partnerSlots) {
    if (partnerSlot_ == kSendSlots) [[unlikely]]
      partnerSlot_ -= partnerSlots;
    uint32_t bytes = bytesOf(header);
    PassPort::prepare(noc::kWrite & ~noc::kAcknowledge, idOfSlot(takeSlot_), bytes);
    PassPort::start({ownTile_, slot - bytes}, {partnerTile_, sendSlot(partnerSlot_) - bytes});
    PassPort::writeWord(header - 1, {partnerTile_, addressOf(&signals().passing[partnerSlot_])}, ownTile_, kSignalId);
    ++partnerSlot_;
    ++handedOver_;
  }

  STAGE void release() {
    if (wordAt(PassPort::unsentAt(idOfSlot(releaseSlot_))) != 0) [[unlikely]]
      return;
    wire_.status += Wire::kPacket - 1;
    releaseSlot_ = nextInRing(releaseSlot_, 0, kReceiveSlots);
    releaseWord_ = --unreleased_ != 0 ? WritePort::unsentAt(idOfSlot(releaseSlot_)) : neverReady();
    --workLeft_;
  }

  /// Frees the send slots whose packets have arrived, and starts one read.
  STAGE void recycle() {
    uint32_t granted = granted_;
    for (; passesUnfreed_ != 0 && wire_.isAcknowledged(slots_.freeAfter[passSlotToFree_]); --passesUnfreed_) {
      passSlotToFree_ = nextInRing(passSlotToFree_, ownSlots_, kSendSlots);
      granted += granted != passing_;
    }
    if (granted != granted_)
      grant(granted);
    mayRecycle_ = !own_.isAtEnd() && (ownRead_ < ownSlots_ ||
                                      (ownUnsent_ < ownSlots_ && wire_.isAcknowledged(slots_.freeAfter[readSlot_])));
    if (!mayRecycle_)
      return;
    while (wordAt(WritePort::unsentAt(kCopyId)) != 0) {
    }
    readOwn();
  }

  STAGE void grant(uint32_t packets) {
    granted_ = packets;
    SignalPort::writeWord((kSendSlots - ownSlots_) << kSlotsShift | packets,
                          {partnerTile_, addressOf(&signals().partnerRoom)}, ownTile_, kSignalId);
  }

  STAGE void finish() {
    // The partner's last grant has come, or not all could have been handed over.
    signals().partnerRoom = 0;
    storeAndWait(wordAt(kJobPostedAddress), 0);
    SignalPort::prepare(noc::kAtomic, kSignalId, noc::atomicAdd());
    SignalPort::at(noc::kData) = 1;
    NocAddress counter{job().doneTile, job().doneAddress};
    for (uint32_t unanswered = 1; unanswered != 0;) {
      unanswered = 0;
#pragma unroll
      for (uint32_t id = 1; id <= kCopyId; ++id)
        unanswered |= wordAt(WritePort::unansweredAt(id));
    }
    SignalPort::start(counter, {ownTile_, addressOf(&outbox().discarded)});
    SignalPort::settle();
    // The peer does not look for this in the next exchange's packets.
    wire_.announce();
  }

  Wire &wire_;
  SendSlots &slots_;
  const uint32_t ownTile_;
  const Plan plan_;
  OwnPackets own_;
  const Blocks source_, destination_;
  const uint32_t rank_ = plan_.rankAhead(0), partnerTile_ = plan_.route.partnerTile;

  /// The packets that are still to be sent or released.
  uint32_t workLeft_ = !own_.isAtEnd();
  uint32_t arrivalWord_ = neverReady(), passingWord_ = neverPassing();
  uint32_t readWord_ = neverReady(), releaseWord_ = neverReady();
  uint32_t mayRecycle_ = 1;

  // This chip's packets take the first send slots, which are read into, sent and freed in turn.
  uint32_t ownSlots_ = kSendSlots, readSlot_ = 0, ownSlot_ = 0;
  uint32_t ownRead_ = 0, ownUnsent_ = 0;
  // Those from the partner take the rest.
  uint32_t passSlot_ = 0, passSlotToFree_ = 0;
  uint32_t passing_ = 0, granted_ = 0, passesUnfreed_ = 0;
  // Those from the peer arrive, are taken, and are released once they have been written out.
  uint32_t unarrived_ = 0, untaken_ = 0, unreleased_ = 0;
  uint32_t takeSlot_ = wire_.arrivalSlot, releaseSlot_ = takeSlot_;
  uint32_t partnerSlot_ = kSendSlots, handedOver_ = 0;
  /// The partner's grant that was found to be used up.
  uint32_t fullRoom_ = kNotFull;
};

} // namespace tilewright::router
