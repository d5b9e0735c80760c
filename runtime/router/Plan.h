#pragma once

// Which packets of an exchange a router sends and receives. Every router works this out for itself, from the same job.
//
// A block is cut into packets of whole tiles, which are dealt to the lanes. A packet goes the shorter way round a ring.
// Where both ways are as long, every other packet of a lane takes each.

#include "runtime/router/Wire.h"

namespace tilewright::router {

inline volatile ExchangeJob &job() { return *reinterpret_cast<volatile ExchangeJob *>(kJobAddress); }
inline uint32_t smaller(uint32_t first, uint32_t second) { return first < second ? first : second; }

struct Plan {
  [[gnu::always_inline]] Plan() {
    tilesPerPacket = smaller(kPayloadBytes / tileBytes, (tiles + lanes - 1) / lanes);
    packets = tiles ? ((tiles + tilesPerPacket - 1) / tilesPerPacket + lanes - 1 - lane) / lanes : 0;
  }

  uint32_t firstTileOf(uint32_t packet) const { return (packet * lanes + lane) * tilesPerPacket; }
  uint32_t tilesFrom(uint32_t first) const {
    if (tiles - first < tilesPerPacket) [[unlikely]]
      return tiles - first;
    return tilesPerPacket;
  }

  /// The most hops that a packet of this chip goes in the router's direction.
  uint32_t reachOf(uint32_t packet) const {
    return isRing ? (size - 1 + ((packet ^ lane ^ isBackward ^ 1) & 1)) / 2 : size - 1 - position;
  }

  uint32_t rankAhead(uint32_t hops) const {
    uint32_t ahead = position + hops;
    return route.rankAt[ahead < size ? ahead : ahead - size];
  }

  /// In a permutation, how far ahead the receiver of the chip at `origin` is; beyond reach if there is none.
  [[gnu::always_inline]] uint32_t distanceToReceiver(uint32_t origin, bool reversed) const {
    uint32_t rank = job().routes[route.rankAt[reversed ? size - 1 - origin : origin]];
    if (rank >= size)
      return size;
    uint32_t receiver = reversed ? size - 1 - route.positionOf[rank] : route.positionOf[rank];
    return receiver >= origin ? receiver - origin : isRing ? receiver + size - origin : size;
  }

  /// How many packets come to this router over its link.
  [[gnu::always_inline]] uint32_t countIncoming() const { return countArrivals(true, 0); }
  /// How many its partner receives and hands over to be sent on.
  [[gnu::always_inline]] uint32_t countPassing() const { return countArrivals(false, 1); }

  volatile Route &route = setup().routes[static_cast<uint32_t>(job().group)];
  const ExchangePattern pattern = job().pattern;
  const uint32_t tiles = job().tiles, tileBytes = job().tileBytes;
  const uint32_t size = route.size, position = route.position, lanes = route.lanes, lane = route.lane;
  const uint32_t isRing = route.isRing, isBackward = route.isBackward;
  uint32_t tilesPerPacket;
  /// This lane's, of each block.
  uint32_t packets;

private:
  /// Counts the packets that reach this chip in the router's direction or against it, with `further` hops to go.
  [[gnu::always_inline]] uint32_t countArrivals(bool reversed, uint32_t further) const {
    uint32_t here = reversed ? size - 1 - position : position;
    // These go one hop beyond the reach of all packets.
    uint32_t favoured = isRing && size % 2 == 0 ? (packets + ((lane ^ isBackward ^ reversed ^ 1) & 1)) / 2 : 0;
    uint32_t count = 0;
    for (uint32_t behind = isRing ? size / 2 : here; behind != 0; --behind) {
      uint32_t origin = here >= behind ? here - behind : here + size - behind;
      uint32_t reach = isRing ? (size - 1) / 2 : size - 1 - origin;
      uint32_t nearest = behind + further;
      if (pattern == ExchangePattern::Scatter) {
        count += nearest <= reach + 1 ? (reach + 1 - nearest) * packets + favoured : 0;
        continue;
      }
      uint32_t hops = pattern == ExchangePattern::Gather ? nearest : distanceToReceiver(origin, reversed);
      if (hops >= nearest)
        count += hops <= reach ? packets : hops == reach + 1 ? favoured : 0;
    }
    return count;
  }
};

/// The packets that this chip's own blocks make, as a packet's number and the hops that it goes. One of no hops is only
/// copied into this chip's destination.
class OwnPackets {
public:
  [[gnu::always_inline]] explicit OwnPackets(const Plan &plan) : plan_(plan), copies_(plan.route.copiesOwnBlock) {
    if (plan.pattern == ExchangePattern::Permute)
      distance_ = plan.distanceToReceiver(plan.position, false);
    findFirst();
  }

  bool isAtEnd() const { return packet_ >= plan_.packets; }
  uint32_t packet() const { return packet_; }
  uint32_t hops() const { return hops_; }
  bool isCopied(uint32_t hops) const { return hops == 0 || (copies_ && plan_.pattern == ExchangePattern::Gather); }

  [[gnu::always_inline]] void advance() {
    if (plan_.pattern == ExchangePattern::Scatter && hops_ > !copies_) [[unlikely]] {
      --hops_;
      return;
    }
    ++packet_;
    findFirst();
  }

private:
  [[gnu::always_inline]] void findFirst() {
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
