#pragma once

// A router's part in one exchange. It reads this chip's packets and sends them, writes the peer's to their destination,
// and hands those that go further to its partner.
//
// At line rate the core has 680 cycles for a packet in and a packet out, and a jump that misses its cache of 128
// instructions costs 11. So each turn of the loop loads at once all the words that the steps wait for, and runs
// straight through when every step has work.

#include "runtime/router/Blocks.h"
#include "runtime/router/Plan.h"
#include "runtime/router/Tunnel.h"

namespace tilewright::router {

class Exchange {
public:
  /// Starts the first read, which is under way while the rest is worked out.
  INLINED Exchange(Wire &wire, const Homes &homes, uint32_t ownTile)
      : wire_(wire), ownTile_(ownTile), own_(plan_),
        source_(job().from, plan_.pattern != ExchangePattern::Scatter, plan_.tileBytes, ownTile, homes) {
    if (!own_.isAtEnd()) [[likely]]
      readOwn();
    destination_ = {job().to, plan_.pattern == ExchangePattern::Permute, plan_.tileBytes, ownTile, homes};
    ungranted_ = plan_.countPassing();
    ownSlots_ = ungranted_ != 0 ? kFirstPassingSlot : kSendSlots;
    wire.sendSlots[kFirstPassingSlot - 1].next = &wire.sendSlots[ungranted_ != 0 ? 0 : kFirstPassingSlot];
    othersLeft_ = ungranted_;
    if (ungranted_ != 0)
      grant(smaller(ungranted_, kSendSlots - kFirstPassingSlot));
    uint32_t incoming = plan_.countIncoming();
    othersLeft_ += incoming;
    lastArrival_ = wire.arrived + incoming * Wire::kPacket;
    // These bounds leave the senders at both ends enough slots of each kind. A scatter has a packet for each distance.
    uint32_t own = plan_.pattern == ExchangePattern::Scatter ? plan_.packets * plan_.mostOwnBlocks() : plan_.packets;
    isSmall_ = own <= kFirstPassingSlot && incoming < kReceiveSlots && own + granted_ < kReceiveSlots &&
               ungranted_ == 0 && wire.limit - wire.sent == kReceiveSlots * Wire::kPacket;
  }

  /// Returns early if the host asks for a stop.
  INLINED void run(Tunnel &tunnel) {
    if (isSmall_ ? runSmall(tunnel) : runLarge(tunnel))
      finish();
  }

private:
  /// When no slot is used twice, nobody waits for a status, and a far shorter loop answers sooner.
  INLINED bool runSmall(Tunnel &tunnel) {
    while (!own_.isAtEnd()) [[unlikely]]
      readOwn();
    while ((othersLeft_ | ownUnsent_) != 0) {
      const Watch words = watch();
      const uint32_t awaited = wire_.arrived == lastArrival_ ? 1 : wire_.arrived + Wire::kPacket;
      const uint32_t hasOwn = ownUnsent_ != 0, hasUntaken = untaken_ != 0;
      const uint32_t errands = tunnel.errandsDone();
      const Patience patience;
      while (true) {
        uint32_t busy = isLinkBusy(), passing = wordAt(words.passing), count = wordAt(words.count);
        uint32_t partnerCredits = signals().partnerCredits, unread = wordAt(words.unread);
        uint32_t calls = Tunnel::errands() + signals().stop;
        if (passing != 0 && !busy) [[unlikely]] {
          sendPassing();
        } else if (count == awaited || (hasUntaken && partnerCredits != 0)) [[unlikely]] {
          // Only a packet that waits for the partner's one grant stays untaken, and those behind it.
          if (count == awaited) [[likely]]
            noteArrival();
          take(partnerCredits);
        } else if ((unread | busy) < hasOwn) [[unlikely]] {
          sendOwn();
        } else if (calls != errands) [[unlikely]] {
          if (signals().stop)
            return false;
          tunnel.runErrands();
        } else {
          patience.yieldIfExhausted();
          continue;
        }
        break;
      }
    }
    return true;
  }

  INLINED bool runLarge(Tunnel &tunnel) {
    for (uint32_t lastStatus = wire_.peerStatus; __builtin_expect(!isDone(), 1);) {
      const News news = look();
      uint32_t credits = wire_.limit - wire_.sent;
      bool moved = false;
      auto happens = [&moved](bool condition) {
        moved |= condition;
        return condition;
      };
      if (happens(unreleased_ != 0 && news.unsent == 0)) [[likely]]
        release();
      if (!news.isLinkBusy) [[likely]] {
        // Passing packets go first. In a ring, a new one never takes the peer's last slot, so the ring cannot fill up.
        if (happens(news.passing != 0 && credits != 0)) [[likely]]
          sendPassing();
        else if (happens(ownUnsent_ != 0 && news.unread == 0 && credits > plan_.isRing * Wire::kPacket))
          sendOwn();
        else if (happens(wire_.status - wire_.announced > kLongestSilence)) [[unlikely]]
          wire_.announce();
      }
      if (happens(news.count == wire_.arrived + Wire::kPacket && wire_.arrived != lastArrival_)) [[likely]]
        noteArrival();
      if (untaken_ != 0) [[likely]]
        moved |= take(news.partnerCredits);
      if (happens(news.status != lastStatus)) [[unlikely]]
        wire_.noteStatus(lastStatus = news.status);
      if (happens(passesUnfreed_ != 0 && hasReached(wire_.acknowledged, passSlotToFree_->freeAfter))) [[likely]]
        freePassing();
      if (!own_.isAtEnd() && ownUnsent_ != ownSlots_ && hasReached(wire_.acknowledged, readSlot_->freeAfter))
        readOwn();
      else if (!moved && !pause(news, tunnel)) [[unlikely]]
        return false;
    }
    return true;
  }

  // Transaction ids, beside those of the slots.
  static constexpr uint32_t kSignalId = 1 + (kSendSlots > kReceiveSlots ? kSendSlots : kReceiveSlots);
  static constexpr uint32_t kCopyId = 1 + kReceiveSlots;
  /// A busy router that has no packet to send lets its status run this far ahead of what the peer knows.
  static constexpr uint32_t kLongestSilence = Wire::kPacket;

  /// The words that the steps wait for. While the router does nothing, the first three only fall and the others only
  /// rise, so two sums show any change.
  struct News {
    uint32_t isLinkBusy, unread, unsent;
    uint32_t passing, count, status, partnerCredits;

    uint32_t falling() const { return isLinkBusy + unread + unsent; }
    uint32_t rising() const { return passing + count + status + partnerCredits; }
  };

  /// Where those of them lie that move from slot to slot.
  struct Watch {
    uint32_t unread, unsent, passing, count;

    INLINED News look() const {
      uint32_t busy = isLinkBusy(), seal = wordAt(passing), arrival = wordAt(count);
      uint32_t status = signals().peerStatus, partnerCredits = signals().partnerCredits;
      uint32_t reads = wordAt(unread), writes = wordAt(unsent), passes = wordAt(unsent - mmio::kNocStride);
      return {busy, reads, writes + passes, seal, arrival, status, partnerCredits};
    }
  };

  INLINED Watch watch() const {
    return {ownSlot_->counter, releaseSlot_->counter, passSlot_->signal,
            addressOf(&wire_.arrivalSlot->trailer().count)};
  }
  INLINED News look() const { return watch().look(); }

  INLINED bool isDone() const { return othersLeft_ == 0 && ownUnsent_ == 0 && own_.isAtEnd(); }

  /// For a turn in which nothing moved. Returns whether to go on.
  INLINED bool pause(const News &news, Tunnel &tunnel) {
    if (!news.isLinkBusy && wire_.announced != wire_.status) {
      wire_.announce();
      if (isLinkBusy())
        return true;
    }
    const Watch words = watch();
    const uint32_t falling = news.falling(), rising = news.rising() + tunnel.errandsDone();
    for (const Patience patience;; patience.yieldIfExhausted()) {
      uint32_t calls = Tunnel::errands() + signals().stop;
      News now = words.look();
      if ((now.falling() ^ falling) | ((now.rising() + calls) ^ rising))
        break;
    }
    uint32_t errands = Tunnel::errands(), stop = signals().stop;
    if (errands != tunnel.errandsDone()) [[unlikely]]
      tunnel.runErrands();
    return !stop;
  }

  INLINED void deliver(uint32_t header, uint32_t end, uint32_t tag) const {
    destination_.move(rankOf(header), plan_.tilesOf(packetOf(header)), end - plan_.bytes[isLastOf(header)], end, tag);
  }

  INLINED void readOwn() {
    Slot &slot = *readSlot_;
    uint32_t packet = own_.packet(), isLast = packet == plan_.lastPacket, block = 0;
    if (plan_.pattern == ExchangePattern::Scatter) [[unlikely]]
      block = plan_.rankAhead(own_.hops());
    // The slot's last packet may have been copied into this chip's destination too.
    while (wordAt(WritePort::unsentAt(kCopyId)) != 0) [[unlikely]] {
    }
    source_.move(block, plan_.tilesOf(packet), slot.end - plan_.bytes[isLast], slot.end, slot.tag);
    slot.ownHeader = headerOf(packet, isLast, rank_, own_.hops());
    readSlot_ = slot.next;
    ++ownUnsent_;
    own_.advance();
  }

  INLINED void sendOwn() {
    Slot &slot = *ownSlot_;
    uint32_t header = slot.ownHeader;
    if (hopsOf(header) != 0) [[likely]]
      wire_.sendPacket(slot, header, plan_.bytes[isLastOf(header)]);
    ownSlot_ = slot.next;
    --ownUnsent_;
    if (own_.isCopied(header, partnerTile_ != 0))
      deliver(header, slot.end, noc::kTransactionId(kCopyId));
  }

  INLINED void sendPassing() {
    Slot &slot = *passSlot_;
    uint32_t isSealed = slot.seals().first, header = slot.trailer().header - 1;
    while (!isSealed) [[unlikely]]
      isSealed = slot.seals().first;
    wire_.sendPacket(slot, header, plan_.bytes[isLastOf(header)]);
    wordAt(slot.signal) = 0;
    passSlot_ = slot.nextPassing;
    ++passesUnfreed_;
    --othersLeft_;
  }

  INLINED void freePassing() {
    passSlotToFree_->seals().first = 0;
    passSlotToFree_ = passSlotToFree_->nextPassing;
    --passesUnfreed_;
    if (ungranted_ != 0) [[likely]]
      grant(1);
  }

  INLINED void grant(uint32_t packets) {
    ungranted_ -= packets;
    granted_ += packets;
    SignalPort::writeWord(granted_, {partnerTile_, addressOf(&signals().partnerCredits)}, ownTile_, kSignalId);
  }

  /// A packet that must wait does not hide the statuses in those behind it.
  INLINED void noteArrival() {
    uint32_t status = wire_.arrivalSlot->trailer().status;
    wire_.arrived += Wire::kPacket;
    ++wire_.status;
    ++untaken_;
    wire_.arrivalSlot = wire_.arrivalSlot->next;
    wire_.noteStatus(status);
  }

  INLINED bool take(uint32_t partnerCredits) {
    const Slot &slot = *takeSlot_;
    uint32_t header = slot.trailer().header;
    if (hopsOf(header) != 1) [[likely]] {
      if (partnerCredits == handedOver_) [[unlikely]]
        return false;
      handOver(header, slot);
    }
    if (plan_.pattern == ExchangePattern::Gather || hopsOf(header) == 1) [[likely]]
      deliver(header, slot.end, slot.tag);
    takeSlot_ = slot.next;
    --untaken_;
    ++unreleased_;
    --othersLeft_;
    return true;
  }

  /// The payload is not acknowledged, as that would count among the reads. Its seals follow on the same channel.
  INLINED void handOver(uint32_t header, const Slot &slot) {
    uint32_t bytes = plan_.bytes[isLastOf(header)];
    PassPort::prepare(noc::kWrite & ~noc::kAcknowledge, slot.tag, bytes);
    PassPort::start({ownTile_, slot.end - bytes}, {partnerTile_, partnerSlot_->end - bytes});
    constexpr uint32_t kOverlap = noc::kFlitBytes;
    SealPort::prepare(noc::kWrite & ~noc::kAcknowledge, slot.tag, kOverlap + sizeof(Trailer) + sizeof(Seals));
    SealPort::start({ownTile_, slot.end - kOverlap}, {partnerTile_, partnerSlot_->end - kOverlap});
    SealPort::awaitIssue();
    partnerSlot_ = partnerSlot_->nextPassing;
    ++handedOver_;
  }

  INLINED void release() {
    wire_.status += Wire::kPacket - 1;
    releaseSlot_ = releaseSlot_->next;
    --unreleased_;
  }

  INLINED void finish() {
    // The partner's last grant has come, or not all could have been handed over.
    signals().partnerCredits = 0;
    spoilJob();
    storeAndWait(wordAt(kJobPostedAddress), 0);
    SignalPort::prepare(noc::kAtomic, noc::kTransactionId(kSignalId), noc::atomicAdd());
    SignalPort::at(noc::kData) = 1;
    NocAddress counter{job().doneTile, job().doneAddress};
    // The loads of a turn are under way together, so the last acknowledgement is seen at once.
    for (uint32_t unanswered = 1; unanswered != 0;) {
      uint32_t counts[kCopyId];
#pragma unroll
      for (uint32_t id = 1; id <= kCopyId; ++id)
        counts[id - 1] = wordAt(WritePort::unansweredAt(id));
      asm volatile("" : : : "memory");
      unanswered = 0;
#pragma unroll
      for (uint32_t count : counts)
        unanswered |= count;
    }
    SignalPort::start(counter, {ownTile_, addressOf(&outbox().discarded)});
    SignalPort::awaitIssue();
    while (unreleased_ != 0)
      if (look().unsent == 0)
        release();
    // The peer does not look for this in the next exchange's packets.
    wire_.announce();
    // A count that stayed in an unused slot would come round again.
    for (Slot &slot : wire_.sendSlots) {
      slot.freeAfter = wire_.sent;
      slot.seals().first = 0;
    }
  }

  Wire &wire_;
  const uint32_t ownTile_;
  const Plan plan_;
  OwnPackets own_;
  const Blocks<0> source_;
  Blocks<1> destination_;
  const uint32_t rank_ = plan_.rankAhead(0), partnerTile_ = plan_.route.partnerTile;

  // This chip's packets are read, and sent.
  Slot *readSlot_ = wire_.sendSlots, *ownSlot_ = readSlot_;
  uint32_t ownSlots_, ownUnsent_ = 0;
  // The partner is granted a credit for each of its packets, which is sent on, and freed.
  Slot *passSlot_ = &wire_.sendSlots[kFirstPassingSlot], *passSlotToFree_ = passSlot_;
  uint32_t granted_ = 0, ungranted_, passesUnfreed_ = 0;
  // The peer's arrive, are taken, and are released once they have been written out.
  Slot *takeSlot_ = wire_.arrivalSlot, *releaseSlot_ = takeSlot_, *partnerSlot_ = passSlot_;
  uint32_t lastArrival_, untaken_ = 0, unreleased_ = 0, handedOver_ = 0;
  /// The packets of other chips that are yet to be taken or sent on.
  uint32_t othersLeft_;
  bool isSmall_;
};

} // namespace tilewright::router
