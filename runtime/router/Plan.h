#pragma once

// Which packets of an exchange a router sends and receives. Every router works this out for itself, from the same job.
//
// A block is cut into packets of whole tiles, which are interleaved over the lanes. A packet goes the shorter way round
// a ring. Where both ways are as long, every other packet of a lane takes each.

#include "runtime/router/Wire.h"

namespace tilewright::router {

inline const ExchangeJob &job() { return *reinterpret_cast<const ExchangeJob *>(kJobAddress); }

// Nothing promises that a job lands before the word that posts it (NoC/Ordering.md). But all of a packet has landed
// once its last two units of 16 bytes have, so each holds a word that no job has until then.
inline constexpr uint32_t kNotLanded = -2;
inline constexpr uint32_t kShortJobEnd = kJobAddress + __builtin_offsetof(ExchangeJob, routes);
inline constexpr uint32_t kLongJobEnd = kJobAddress + sizeof(ExchangeJob);

INLINED inline void spoilJob() {
  wordAt(kShortJobEnd - 32) = kNotLanded;
  wordAt(kShortJobEnd - 16) = kNotLanded;
  wordAt(kLongJobEnd - 32) = kNotLanded;
  wordAt(kLongJobEnd - 16) = kNotLanded;
}

INLINED inline bool hasJobLanded() {
  auto hasLanded = [](uint32_t end) {
    uint32_t first = wordAt(end - 32), second = wordAt(end - 16);
    return first != kNotLanded && second != kNotLanded;
  };
  bool result =
      hasLanded(kShortJobEnd) &&
      (static_cast<ExchangePattern>(wordAt(kJobAddress)) != ExchangePattern::Permute || hasLanded(kLongJobEnd));
  // The job is read only now.
  asm volatile("" : : : "memory");
  return result;
}

/// A packet's tiles: consecutive ones, a request for each, or a stripe that one request moves.
struct Tiles {
  uint32_t first, requestBytes;
};

struct Plan {
  INLINED Plan() {
    uint32_t perPacket = smaller(kPayloadBytes / tileBytes, (tiles + lanes - 1) / lanes + (tiles == 0));
    tilesPerTurn = perPacket * lanes;
    firstTile = perPacket * lane;
    packets = (tiles + tilesPerTurn - 1 - firstTile) / tilesPerTurn;
    lastPacket = packets - 1;
    bytes[0] = perPacket * tileBytes;
    extraTiles = perPacket - 1;
    const BlockLayout &from = job().from, &to = job().to;
    if (packets >= kLeastStriped && (from.workers | to.workers) == 0 && smaller(from.run, to.run) >= tiles) [[unlikely]]
      stripedTiles = tiles - tiles % (wormhole::kDramChannels * perPacket);
    bytes[1] = smaller(perPacket, tiles - firstTileOf(lastPacket)) * tileBytes;
  }

  uint32_t firstTileOf(uint32_t packet) const { return packet * tilesPerTurn + firstTile; }

  /// Between tensors in DRAM, each twelve packets share out their tiles so that a packet's lie in a row in one channel.
  INLINED Tiles tilesOf(uint32_t packet) const {
    uint32_t first = firstTileOf(packet);
    if (first < stripedTiles) [[likely]]
      return {first - (packet * lanes + lane) % wormhole::kDramChannels * extraTiles, bytes[0]};
    return {first, tileBytes};
  }

  /// The most hops that a packet of this chip goes in the router's direction.
  uint32_t reachOf(uint32_t packet) const {
    return isRing ? (size - 1 + ((packet ^ lane ^ isBackward ^ 1) & 1)) / 2 : size - 1 - position;
  }

  /// In a scatter, the most blocks that any router of the group reads.
  uint32_t mostOwnBlocks() const { return isRing ? size / 2 + 1 : size; }

  uint32_t rankAhead(uint32_t hops) const {
    uint32_t ahead = position + hops;
    return route.rankAt[ahead < size ? ahead : ahead - size];
  }

  /// In a permutation, how far ahead the receiver of the chip at `origin` is; beyond reach if there is none.
  INLINED uint32_t distanceToReceiver(uint32_t origin, bool reversed) const {
    uint32_t rank = job().routes[route.rankAt[reversed ? size - 1 - origin : origin]];
    if (rank >= size)
      return size;
    uint32_t receiver = reversed ? size - 1 - route.positionOf[rank] : route.positionOf[rank];
    return receiver >= origin ? receiver - origin : isRing ? receiver + size - origin : size;
  }

  /// How many packets come to this router over its link.
  INLINED uint32_t countIncoming() const { return countArrivals(true, 0); }
  /// How many its partner receives and hands over to be sent on.
  INLINED uint32_t countPassing() const { return countArrivals(false, 1); }

  const Route &route = setup().routes[static_cast<uint32_t>(job().group)];
  const ExchangePattern pattern = job().pattern;
  const uint32_t tiles = job().tiles, tileBytes = job().tileBytes;
  const uint32_t size = route.size, position = route.position, lanes = route.lanes, lane = route.lane;
  const uint32_t isRing = route.isRing, isBackward = route.isBackward;
  uint32_t tilesPerTurn, firstTile, extraTiles, stripedTiles = 0;
  /// This lane's, of each block.
  uint32_t packets, lastPacket;
  /// Of the other packets, and of the last.
  uint32_t bytes[2];

private:
  /// Fewer packets arrive sooner if their tiles come from several channels.
  static constexpr uint32_t kLeastStriped = 8;

  /// Counts the packets that reach this chip in the router's direction or against it, with `further` hops to go.
  INLINED uint32_t countArrivals(bool reversed, uint32_t further) const {
    uint32_t here = reversed ? size - 1 - position : position;
    // These go one hop beyond the reach of all packets.
    uint32_t favoured = isRing && size % 2 == 0 ? (packets + ((lane ^ isBackward ^ reversed ^ 1) & 1)) / 2 : 0;
    if (pattern == ExchangePattern::Gather) [[likely]]
      return isRing ? ((size - 1) / 2 - further) * packets + favoured : here * packets;
    if (pattern == ExchangePattern::Scatter) {
      uint32_t longest = (size - 1) / 2 - further;
      return isRing ? (longest + 1) * longest / 2 * packets + (longest + 1) * favoured
                    : here * (size - here - further) * packets;
    }
    uint32_t count = 0;
    for (uint32_t behind = isRing ? size / 2 : here; behind != 0; --behind) {
      uint32_t origin = here >= behind ? here - behind : here + size - behind;
      uint32_t reach = isRing ? (size - 1) / 2 : size - 1 - origin, hops = distanceToReceiver(origin, reversed);
      if (hops >= behind + further)
        count += hops <= reach ? packets : hops == reach + 1 ? favoured : 0;
    }
    return count;
  }
};

/// The packets that this chip's own blocks make, as a packet's number and the hops that it goes. One of no hops is only
/// copied into this chip's destination.
class OwnPackets {
public:
  INLINED explicit OwnPackets(const Plan &plan) : plan_(plan), copies_(plan.route.copiesOwnBlock) {
    if (plan.pattern == ExchangePattern::Permute)
      distance_ = plan.distanceToReceiver(plan.position, false);
    findFirst();
  }

  bool isAtEnd() const { return packet_ >= plan_.packets; }
  uint32_t packet() const { return packet_; }
  uint32_t hops() const { return hops_; }
  /// In a gather the two directions take turns at the copy, where there are two.
  bool isCopied(uint32_t header, bool hasPartner) const {
    if (plan_.pattern == ExchangePattern::Gather) [[likely]]
      return !hasPartner || (packetOf(header) ^ plan_.isBackward) % 2 == 0;
    return hopsOf(header) == 0;
  }

  INLINED void advance() {
    if (plan_.pattern == ExchangePattern::Scatter && hops_ > !copies_) [[unlikely]] {
      --hops_;
      return;
    }
    ++packet_;
    findFirst();
  }

private:
  INLINED void findFirst() {
    hops_ = plan_.reachOf(packet_);
    if (plan_.pattern != ExchangePattern::Permute) [[likely]]
      return;
    if (distance_ > hops_)
      hops_ = plan_.reachOf(++packet_);
    if (distance_ > hops_ || (distance_ == 0 && !copies_))
      packet_ = plan_.packets;
    hops_ = distance_;
  }

  const Plan &plan_;
  const uint32_t copies_;
  uint32_t distance_ = 0, packet_ = 0, hops_ = 0;
};

} // namespace tilewright::router
