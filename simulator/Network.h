#pragma once

#include "simulator/EventQueue.h"
#include "simulator/Request.h"

#include <deque>
#include <vector>

namespace tilewright::simulator {

/// Payload bytes of the requests that have been issued for a program.
struct NetworkTraffic {
  uint64_t bytes = 0;
  uint64_t dramBytes = 0;
};

/// One of the two NoCs: a torus of routers whose links each carry one flit a cycle.
///
/// A packet with data crosses it hop by hop, taking its turn at each link. One that is only a header slips between the
/// flits of others, unless an earlier packet of its sender is still under way on its virtual channel.
class Network {
public:
  Network(uint32_t index, const Grid &grid, EventQueue &events) : index_(index), grid_(grid), events_(events) {}

  uint32_t index() const { return index_; }
  const Grid &grid() const { return grid_; }
  const NetworkTraffic &traffic() const { return traffic_; }

  /// Starts a request now, and returns when its slot is free again.
  Time send(const Request &request);

private:
  static constexpr uint32_t kRequestChannels = 6;

  /// A request and all that follows from it.
  struct Transfer {
    Request request;
    std::vector<uint8_t> payload;
    uint32_t packets = 0;
  };

  /// What a packet does when its time comes.
  enum class Step : uint8_t { ReadSource, Route, Approach, Trunk, Branch, Arrive };

  struct Packet final : Event {
    void fire() override;

    Network *network = nullptr;
    Transfer *transfer = nullptr;
    Step step = Step::Route;
    bool isAnswer = false;
    /// It counts among its sender's `underWay`.
    bool holdsChannel = false;
    uint32_t flits = 1;
    /// An atomic's answer.
    uint32_t word = 0;
    Coordinate at, to;
  };

  struct Router {
    /// When each outgoing link is free.
    Time alongX = 0, alongY = 0, fromTile = 0, toTile = 0;
    // The tile's requests get their virtual channels in order.
    Time lastAccepted = 0;
    std::array<Time, kRequestChannels> channelFree{};
    std::array<uint32_t, kRequestChannels> underWay{};
    /// The next multicast continues a transaction, whose path is still reserved.
    bool linked = false;
  };

  template <typename Item>
  class Pool {
  public:
    Item &take() {
      if (free_.empty())
        return items_.emplace_back();
      Item &item = *free_.back();
      free_.pop_back();
      return item;
    }
    void give(Item &item) { free_.push_back(&item); }

  private:
    std::deque<Item> items_;
    std::vector<Item *> free_;
  };

  Router &routerAt(Coordinate at) { return routers_[at.y][at.x]; }
  Packet &newPacket(Transfer &transfer, Step step, Coordinate at, uint32_t flits);
  Packet &fork(const Packet &packet, Step step);
  void retire(Packet &packet);

  void account(const Request &request);
  void markL1(const Request &request);
  void advance(Packet &packet);
  void hop(Packet &packet, bool alongX);
  void spread(Packet &packet);
  void leave(Packet &packet);
  void sendHeader(Packet &packet, Time start);
  void readSource(Transfer &transfer);
  void deliverRequest(Packet &packet);
  void deliverAnswer(Packet &packet);

  uint32_t index_;
  const Grid &grid_;
  EventQueue &events_;
  NetworkTraffic traffic_;
  std::array<std::array<Router, wormhole::kGridWidth>, wormhole::kGridHeight> routers_{};
  Pool<Transfer> transfers_;
  Pool<Packet> packets_;
};

} // namespace tilewright::simulator
