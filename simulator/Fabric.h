#pragma once

#include "simulator/EventQueue.h"
#include "simulator/Multicasts.h"

#include <optional>
#include <random>
#include <vector>

namespace tilewright::simulator {

/// The routers and links of one NoC (NoC/README.md and RoutingPaths.md). It moves flits, and knows nothing of their
/// meaning.
///
/// A packet holds one virtual channel of each link from its first flit to its last, and sends only what the next
/// router has room for, so one that is blocked holds up the links behind it. Flits move in bursts of up to a channel's
/// buffer, which costs a sixteenth of moving them singly.
class Fabric {
  struct Link;

public:
  /// Channels 0 to 3 carry unicast requests, 4 and 5 multicasts, and these two the answers.
  static constexpr uint32_t kAnswerChannel = 6;

  /// Memory gives or takes a packet's data at an even rate between these times.
  struct Pace {
    Time first = 0, last = 0;
  };

  class Packet;

  /// A packet's passage over one link. The legs of a multicast form a tree.
  struct Leg {
    Packet *packet;
    Link *link;
    Leg *parent;
    Leg *firstChild = nullptr, *sibling = nullptr;
    Leg *nextContender = nullptr, *nextInBuffer = nullptr;
    /// When its first flit may go, and when the last that it has sent reaches the next router.
    Time notBefore = 0, tailAt = 0;
    /// Flits sent, and those of them that have left the next router too.
    uint16_t sent = 0, forwarded = 0;
    uint8_t channel = 0;
    bool pastDateline = false;
  };

  class Packet {
  public:
    Packet() = default;
    Packet(const Packet &) = delete;
    virtual ~Packet() = default;

    Coordinate from;
    /// Both corners are the same unless it is a multicast.
    Rectangle to;
    /// These follow the header, which is flit 0.
    uint32_t dataFlits = 0;
    uint32_t channel = 0;
    bool isStatic = false, isMulticast = false, alongY = false, reservesPath = false, isLinked = false;
    /// The receiver takes such packets one at a time, whatever their channels.
    bool entersAlone = false;
    /// The receiver takes a read only while it owes fewer than `answerCapacity` flits, and then owes this many more.
    uint32_t answerFlits = 0, answerCapacity = 0;
    Pace source;

  private:
    friend class Fabric;

    /// Whether the tile there takes this multicast.
    virtual bool reaches(Coordinate at) const = 0;
    /// The first flit has left the sender's interface.
    virtual void started() = 0;
    /// The last will have at `time`.
    virtual void departed(Time time) = 0;
    /// A burst of flits, from number `first` on, leaves the memory at `at`, or enters it. Returns the cycles that it
    /// has to wait there.
    virtual Time waitForMemory(Coordinate at, bool enters, uint32_t first, uint32_t flits) = 0;
    /// The first flit is about to leave the NoC.
    virtual Pace arriving() = 0;
    /// The last will have left it at `time`.
    virtual void arrived(Coordinate at, Time time) = 0;
    /// The fabric needs the packet no longer.
    virtual void finished() = 0;

    uint32_t flits() const { return 1 + dataFlits; }
    bool isShort() const { return dataFlits <= 1; }

    std::vector<Leg> legs_;
    uint32_t openLegs_ = 0, openExits_ = 0, depth_ = 0;
    Pace sink_;
    Packet *nextInQueue_ = nullptr;
  };

  Fabric(uint32_t index, EventQueue &events);

  /// Queues a packet at its sender's interface. Requests leave in order, and so do answers. If it is a
  /// multicast that meets another, gives that one's sender.
  std::optional<Coordinate> send(Packet &packet);
  /// How often a multicast has found a channel of its path held by another.
  uint64_t refusals() const { return refusals_; }

  // An acknowledgement slips between the flits of others, and waits only for the link into its tile.
  /// Takes a cycle from each link of its route that is busy. Returns when it is in the last router.
  Time enterWithHeader(Coordinate from, Coordinate to);
  /// Returns when it is in the tile.
  Time leaveWithHeader(Coordinate at);

private:
  static constexpr Time kNever = ~Time{0};
  /// With the dateline bit.
  static constexpr uint32_t kChannels = 16;

  template <typename Item, Item *Item::*Next>
  struct Queue {
    Item *first = nullptr, *last = nullptr;

    void push(Item &item) {
      item.*Next = nullptr;
      (first ? last->*Next : first) = &item;
      last = &item;
    }
    void remove(Item &item, Item *previous = nullptr) {
      (previous ? previous->*Next : first) = item.*Next;
      if (last == &item)
        last = previous;
    }
  };

  struct Router;

  struct Channel {
    /// The packets that have flits in the next router's buffer.
    Queue<Leg, &Leg::nextInBuffer> buffer;
    /// Flits that have left that buffer, which the link learns at `returnsAt`.
    uint32_t returning = 0;
    /// How many multicasts of `reserver` have this channel in their paths.
    uint32_t reservations = 0;
    Time returnsAt = 0;
    const Router *reserver = nullptr;
  };

  struct alignas(64) Link final : Event {
    enum class Kind : uint8_t { FromTile, Between, ToTile };

    void fire() override { router->fabric->arbitrate(*this); }

    Router *router = nullptr;
    Kind kind = Kind::Between;
    /// A bit for each channel.
    uint16_t taken = 0, returning = 0;
    /// Flits in the part of the next router's buffer that the channels share.
    uint16_t pooled = 0;
    /// Flits that count against each channel's buffer.
    std::array<uint8_t, kChannels> held{};
    /// Short packets slip into the bursts of others.
    Time freeAt = 0, freeForShortAt = 0;
    /// Those that are first in their buffers, the longest waiting first.
    Queue<Leg, &Leg::nextContender> contenders;
    std::array<Channel, kChannels> channels{};
  };

  struct Router final : Event {
    /// The multicast at the front of `requests` asks for its path.
    void fire() override { fabric->reservePath(*this); }

    Fabric *fabric = nullptr;
    Coordinate at;
    Link fromTile, toTile, alongX, alongY;
    Queue<Packet, &Packet::nextInQueue_> requests, answers;
    uint32_t owedFlits = 0;
    /// The path of an unfinished linked transaction.
    std::vector<Channel *> linkedPath;
    uint32_t refusals = 0;
    Time retryAt = 0;
  };

  /// How far a route has come.
  struct Cursor {
    Leg *leg;
    Coordinate at;
    uint32_t hops = 0;
    bool wrappedX = false, wrappedY = false;
  };

  Router &routerAt(Coordinate at) { return routers_[at.y][at.x]; }

  void route(Packet &packet);
  static Leg &addLeg(Packet &packet, Leg *parent, Link &link, bool pastDateline);
  Link &hop(Coordinate &at, bool alongX);
  void step(Cursor &cursor, bool alongX);
  void walkTo(Cursor &cursor, Coordinate to, bool xFirst);
  void leave(const Cursor &cursor);

  void enqueue(Packet &packet);
  void startRequest(Router &router);
  void reservePath(Router &router);
  void release(Channel &channel);

  void contend(Leg &leg, Time notBefore);
  void wake(Link &link, Time time);
  void arbitrate(Link &link);
  void collectCredits(Link &link) const;
  static uint32_t creditsIn(const Link &link, uint32_t channel);
  static std::optional<uint32_t> freeChannel(const Leg &leg);
  Time earliest(const Leg &leg) const;
  void transmit(Leg &leg, Leg *previousContender);
  void drain(Leg &leg, Time end);
  void advanceQueues(Leg &leg, uint32_t flits, Time end);

  uint32_t index_;
  EventQueue &events_;
  std::array<std::array<Router, wormhole::kNocWidth>, wormhole::kNocHeight> routers_;
  /// Those whose multicasts found their paths taken.
  std::vector<Router *> refused_;
  std::minstd_rand backOff_;
  MulticastsUnderWay multicasts_;
  /// Until then, only a branch without receivers can be in a reservation's way, which is no refusal.
  bool haveMulticastsMet_ = false;
  uint64_t refusals_ = 0;
};

} // namespace tilewright::simulator
