#include "simulator/Fabric.h"

#include <bit>
#include <utility>

namespace tilewright::simulator {
namespace {

using wormhole::kNocHeight;
using wormhole::kNocWidth;

constexpr uint32_t kDatelineBit = 8;
/// Each route goes less than twice round either axis, and a multicast's has a leg into each router and each tile too.
constexpr size_t kLongestRoute = 2 + kNocWidth + kNocHeight;
constexpr size_t kLargestTree = kLongestRoute + size_t{2} * kNocWidth * kNocHeight;

uint32_t pooledOf(uint32_t held) { return held - std::min(held, timing::kOwnFlits); }

bool goesAlongX(Coordinate at, Coordinate to, bool xFirst) { return xFirst ? at.x != to.x : at.y == to.y; }

/// When a burst can start if it is to end with flit `end` of `flits`.
Time paced(Fabric::Pace pace, uint32_t end, uint32_t burst, uint32_t flits) {
  if (pace.last == 0)
    return 0;
  Time time = pace.first + (pace.last - pace.first) * end / flits;
  return time - std::min<Time>(time, burst);
}

} // namespace

Fabric::Fabric(uint32_t index, EventQueue &events) : index_(index), events_(events) {
  for (uint32_t y = 0; y < kNocHeight; ++y) {
    for (uint32_t x = 0; x < kNocWidth; ++x) {
      Router &router = routers_[y][x];
      router.fabric = this;
      router.at = {x, y};
      router.fromTile.kind = Link::Kind::FromTile;
      router.toTile.kind = Link::Kind::ToTile;
      for (Link *link : {&router.fromTile, &router.toTile, &router.alongX, &router.alongY})
        link->router = &router;
    }
  }
}

// Routes.

Fabric::Leg &Fabric::addLeg(Packet &packet, Leg *parent, Link &link, bool pastDateline) {
  Leg &leg = packet.legs_.emplace_back(Leg{&packet, &link, parent});
  leg.pastDateline = pastDateline;
  leg.channel = packet.channel | (pastDateline ? kDatelineBit : 0);
  if (parent)
    leg.sibling = std::exchange(parent->firstChild, &leg);
  return leg;
}

/// Moves `at` to the next router, and returns the link to it. Each NoC flows towards its own higher coordinates.
[[gnu::always_inline]] inline Fabric::Link &Fabric::hop(Coordinate &at, bool alongX) {
  Router &router = routerAt(at);
  uint32_t &position = alongX ? at.x : at.y;
  if (++position == (alongX ? kNocWidth : kNocHeight))
    position = 0;
  return alongX ? router.alongX : router.alongY;
}

/// The datelines are taken to lie just after coordinate 0.
[[gnu::always_inline]] inline void Fabric::step(Cursor &cursor, bool alongX) {
  bool &wrapped = alongX ? cursor.wrappedX : cursor.wrappedY;
  wrapped ^= (alongX ? cursor.at.x : cursor.at.y) == 0;
  cursor.leg = &addLeg(*cursor.leg->packet, cursor.leg, hop(cursor.at, alongX), wrapped);
  ++cursor.hops;
}

void Fabric::walkTo(Cursor &cursor, Coordinate to, bool xFirst) {
  while (cursor.at != to)
    step(cursor, goesAlongX(cursor.at, to, xFirst));
}

void Fabric::leave(const Cursor &cursor) {
  addLeg(*cursor.leg->packet, cursor.leg, routerAt(cursor.at).toTile, cursor.leg->pastDateline);
}

void Fabric::route(Packet &packet) {
  packet.legs_.clear();
  packet.legs_.reserve(packet.isMulticast ? kLargestTree : kLongestRoute);
  Cursor trunk{&addLeg(packet, nullptr, routerAt(packet.from).fromTile, false), packet.from};
  if (!packet.isMulticast) {
    walkTo(trunk, packet.to.end, index_ == 0);
    return leave(trunk);
  }
  // From the start corner a trunk runs along the minor axis, and puts out a branch into each line of the rectangle.
  bool majorIsX = !packet.alongY;
  auto isAtEnd = [&](const Cursor &cursor, bool inX) {
    return inX ? cursor.at.x == packet.to.end.x : cursor.at.y == packet.to.end.y;
  };
  for (walkTo(trunk, packet.to.start, majorIsX);; step(trunk, !majorIsX)) {
    Cursor branch = trunk;
    for (;; step(branch, majorIsX)) {
      if (packet.reaches(branch.at))
        leave(branch);
      if (isAtEnd(branch, majorIsX))
        break;
    }
    packet.depth_ = branch.hops;
    if (isAtEnd(trunk, !majorIsX))
      return;
  }
}

Time Fabric::enterWithHeader(Coordinate from, Coordinate to) {
  auto cross = [now = events_.now()](Link &link) { link.freeAt += link.freeAt > now; };
  cross(routerAt(from).fromTile);
  Time time = events_.now() + timing::kEnterOrLeaveNoc;
  for (; from != to; time += timing::kHop)
    cross(hop(from, goesAlongX(from, to, index_ == 0)));
  return time;
}

Time Fabric::leaveWithHeader(Coordinate at) {
  Link &link = routerAt(at).toTile;
  link.freeAt = std::max(link.freeAt, events_.now()) + 1;
  link.freeForShortAt = std::max(link.freeForShortAt, events_.now()) + 1;
  return link.freeForShortAt + timing::kEnterOrLeaveNoc;
}

// Interfaces.

std::optional<Coordinate> Fabric::send(Packet &packet) {
  route(packet);
  enqueue(packet);
  if (!packet.isMulticast)
    return std::nullopt;
  MulticastsUnderWay::Routers routers;
  packet.openExits_ = 0;
  for (const Leg &leg : packet.legs_) {
    routers.set(MulticastsUnderWay::indexOf(leg.link->router->at));
    packet.openExits_ += leg.link->kind == Link::Kind::ToTile;
  }
  std::optional<Coordinate> met = multicasts_.add(packet.from, routers, packet.reservesPath, packet.isLinked);
  if (packet.openExits_ == 0)
    multicasts_.remove(packet.from);
  haveMulticastsMet_ |= met.has_value();
  return met;
}

void Fabric::enqueue(Packet &packet) {
  packet.openLegs_ = packet.legs_.size();
  packet.sink_ = {};
  Router &router = routerAt(packet.from);
  bool isAnswer = packet.channel >= kAnswerChannel;
  auto &queue = isAnswer ? router.answers : router.requests;
  queue.push(packet);
  if (queue.first != &packet)
    return;
  if (isAnswer)
    contend(packet.legs_[0], events_.now());
  else
    startRequest(router);
}

void Fabric::startRequest(Router &router) {
  Packet &packet = *router.requests.first;
  if (!packet.isMulticast)
    return contend(packet.legs_[0], events_.now());
  // It asks for its path once the multicast before it has left.
  if (!(router.fromTile.taken >> packet.channel & 1))
    events_.schedule(router, router.linkedPath.empty() ? router.fromTile.freeAt : 0);
}

/// A multicast has its whole tree to itself or does not start, which is what keeps multicasts from deadlock.
void Fabric::reservePath(Router &router) {
  Packet &packet = *router.requests.first;
  auto channelOf = [](const Leg &leg) -> Channel & { return leg.link->channels[leg.channel]; };
  Time roundTrip = timing::kEnterOrLeaveNoc + timing::kHopRoundTrip * packet.depth_;
  for (const Leg &leg : packet.legs_) {
    if (channelOf(leg).reservations && channelOf(leg).reserver != &router) {
      refusals_ += haveMulticastsMet_;
      router.refusals = std::min(router.refusals + 1, timing::kBackOffDoublings);
      router.retryAt = events_.now() + backOff_() % (timing::kBackOff << router.refusals);
      return refused_.push_back(&router);
    }
  }
  router.refusals = 0;
  bool continues = !router.linkedPath.empty();
  // The sender's last multicast can refuse it too. That clears by itself, and the measured times include it.
  refusals_ += haveMulticastsMet_ && packet.reservesPath && !continues &&
               std::ranges::any_of(packet.legs_, [&](const Leg &leg) { return channelOf(leg).reservations != 0; });
  for (const Leg &leg : packet.legs_) {
    Channel &channel = channelOf(leg);
    channel.reserver = &router;
    ++channel.reservations;
    if (packet.isLinked && !continues) {
      ++channel.reservations;
      router.linkedPath.push_back(&channel);
    }
  }
  if (!packet.isLinked) {
    for (Channel *channel : router.linkedPath)
      release(*channel);
    router.linkedPath.clear();
  }
  contend(packet.legs_[0], events_.now() + (packet.reservesPath && !continues ? roundTrip : 0));
}

void Fabric::release(Channel &channel) {
  if (--channel.reservations)
    return;
  // Trying again before anything has changed would keep a deadlock from being seen.
  for (Router *router : refused_)
    events_.schedule(*router, std::max(router->retryAt, events_.now() + backOff_() % timing::kBackOff));
  refused_.clear();
}

void Fabric::advanceQueues(Leg &leg, uint32_t flits, Time end) {
  Packet &packet = *leg.packet;
  Router &router = *leg.link->router;
  bool isFirst = leg.sent == flits, isLast = leg.sent == packet.flits();
  if (packet.channel >= kAnswerChannel) {
    router.owedFlits -= flits - isFirst;
    if (router.toTile.contenders.first)
      wake(router.toTile, events_.now());
    if (isLast) {
      router.answers.remove(packet);
      if (router.answers.first)
        contend(router.answers.first->legs_[0], end);
    }
    return;
  }
  if (isFirst) {
    router.requests.remove(packet);
    packet.started();
  }
  if (isLast)
    packet.departed(end);
  const Packet *next = router.requests.first;
  if (next && (isFirst || (isLast && next->isMulticast && next->channel == packet.channel)))
    startRequest(router);
}

// Links.

void Fabric::contend(Leg &leg, Time notBefore) {
  leg.notBefore = notBefore + events_.jitter(timing::kHop);
  leg.link->contenders.push(leg);
  // It can mostly go as soon as it is there, so the rest is asked only then.
  wake(*leg.link, std::max(leg.notBefore, leg.parent ? leg.parent->tailAt - leg.parent->sent : 0));
}

[[gnu::always_inline]] inline void Fabric::wake(Link &link, Time time) {
  if (time == kNever || (link.isScheduled() && link.due() <= time))
    return;
  events_.cancel(link);
  events_.schedule(link, time);
}

[[gnu::always_inline]] inline void Fabric::collectCredits(Link &link) const {
  for (uint32_t rest = link.returning; rest; rest &= rest - 1) {
    uint32_t index = std::countr_zero(rest);
    Channel &channel = link.channels[index];
    if (channel.returnsAt > events_.now())
      continue;
    link.pooled -= pooledOf(link.held[index]) - pooledOf(link.held[index] - channel.returning);
    link.held[index] -= std::exchange(channel.returning, 0);
    link.returning &= ~(1U << index);
  }
}

[[gnu::always_inline]] inline uint32_t Fabric::creditsIn(const Link &link, uint32_t channel) {
  uint32_t held = link.held[channel];
  return std::min(timing::kChannelFlits - held,
                  timing::kOwnFlits - std::min(held, timing::kOwnFlits) + timing::kPoolFlits - link.pooled);
}

/// Of the channels that a packet's first flit may take, the one with most credits.
[[gnu::always_inline]] inline std::optional<uint32_t> Fabric::freeChannel(const Leg &leg) {
  const Packet &packet = *leg.packet;
  const Link &link = *leg.link;
  uint32_t first = leg.channel, count = 1;
  if (packet.entersAlone && link.kind == Link::Kind::ToTile) {
    // No multicast goes to such a receiver.
    first = kAnswerChannel - 1;
  } else if (!packet.isStatic) {
    // The interface picks among both classes of unicast requests, and a router only between buddies.
    first = (leg.parent ? leg.parent->channel & 6 : packet.channel) | (leg.channel & kDatelineBit);
    count = leg.parent || packet.channel >= kAnswerChannel ? 2 : 4;
  }
  std::optional<uint32_t> best;
  for (uint32_t channel = first; channel < first + count; ++channel)
    if (!(link.taken >> channel & 1) && (!best || link.held[channel] < link.held[*best]))
      best = channel;
  return best;
}

/// When the leg can next send, as far as is known now.
[[gnu::always_inline]] inline Time Fabric::earliest(const Leg &leg) const {
  const Packet &packet = *leg.packet;
  const Link &link = *leg.link;
  uint32_t flits = packet.flits();
  uint32_t waiting = (leg.parent ? leg.parent->sent : flits) - leg.sent;
  if (waiting == 0)
    return kNever;
  std::optional<uint32_t> channel = leg.sent ? leg.channel : freeChannel(leg);
  if (!channel)
    return kNever;
  uint32_t burst = std::min(waiting, timing::kChannelFlits);
  Time time =
      std::max({packet.isShort() ? link.freeForShortAt : link.freeAt, leg.notBefore,
                leg.parent ? leg.parent->tailAt - waiting : paced(packet.source, leg.sent + burst, burst, flits)});
  if (link.kind == Link::Kind::ToTile) {
    if (packet.answerFlits && link.router->owedFlits >= packet.answerCapacity)
      return kNever;
    return std::max(time, paced(packet.sink_, leg.sent + burst, burst, flits));
  }
  if (creditsIn(link, *channel))
    return time;
  Time creditAt = kNever;
  for (uint32_t rest = link.returning; rest; rest &= rest - 1)
    creditAt = std::min(creditAt, link.channels[std::countr_zero(rest)].returnsAt);
  return std::max(time, creditAt);
}

void Fabric::arbitrate(Link &link) {
  collectCredits(link);
  Time next = kNever;
  for (Leg *leg = link.contenders.first, *previous = nullptr; leg;) {
    Time time = earliest(*leg);
    if (time <= events_.now()) {
      transmit(*leg, previous);
      next = kNever;
      previous = nullptr;
      leg = link.contenders.first;
    } else {
      next = std::min(next, time);
      previous = std::exchange(leg, leg->nextContender);
    }
  }
  wake(link, next);
}

void Fabric::transmit(Leg &leg, Leg *previousContender) {
  Packet &packet = *leg.packet;
  Link &link = *leg.link;
  const Time now = events_.now();
  const bool isFirst = leg.sent == 0, leaves = link.kind == Link::Kind::ToTile;
  if (isFirst) {
    leg.channel = freeChannel(leg).value_or(0);
    link.taken |= 1U << leg.channel;
    if (leaves) {
      packet.sink_ = packet.arriving();
      link.router->owedFlits += packet.answerFlits;
    }
  }
  Channel &channel = link.channels[leg.channel];
  uint32_t flits = std::min((leg.parent ? leg.parent->sent : packet.flits()) - leg.sent, creditsIn(link, leg.channel));
  Time wait = link.kind == Link::Kind::Between ? 0 : packet.waitForMemory(link.router->at, leaves, leg.sent, flits);
  const Time end = now + wait + flits;
  link.freeAt = std::max(link.freeAt + flits, end);
  link.freeForShortAt = std::max(link.freeForShortAt, now + (packet.isShort() ? flits : wait));
  leg.sent += flits;
  leg.tailAt = end + (link.kind == Link::Kind::Between ? timing::kHop : timing::kEnterOrLeaveNoc);

  const bool isLast = leg.sent == packet.flits();
  link.contenders.remove(leg, previousContender);
  if (isLast)
    link.taken &= ~(1U << leg.channel);
  else
    link.contenders.push(leg);

  // A branch of a multicast may end at a router whose tile does not take it.
  if (leg.firstChild) {
    link.pooled += pooledOf(link.held[leg.channel] + flits) - pooledOf(link.held[leg.channel]);
    link.held[leg.channel] += flits;
    if (isFirst)
      channel.buffer.push(leg);
    for (Leg *child = leg.firstChild; child && channel.buffer.first == &leg; child = child->sibling)
      isFirst ? contend(*child, now) : wake(*child->link, earliest(*child));
  }
  if (leg.parent)
    drain(*leg.parent, end);
  else
    advanceQueues(leg, flits, end);
  if (!isLast)
    return;
  if (packet.isMulticast)
    release(channel);
  if (leaves)
    packet.arrived(link.router->at, leg.tailAt);
  // Software can wait only for the receivers, so a branch that has none does not count.
  if (leaves && packet.isMulticast && --packet.openExits_ == 0)
    multicasts_.remove(packet.from);
  if (--packet.openLegs_ == 0)
    packet.finished();
}

/// Gives back the credits of the flits that all the leg's children have taken, the last of them by `end`.
[[gnu::always_inline]] inline void Fabric::drain(Leg &leg, Time end) {
  uint16_t forwarded = leg.sent;
  for (const Leg *child = leg.firstChild; child; child = child->sibling)
    forwarded = std::min(forwarded, child->sent);
  if (forwarded == leg.forwarded)
    return;
  Link &link = *leg.link;
  Channel &channel = link.channels[leg.channel];
  collectCredits(link);
  if (!channel.returning)
    channel.returnsAt = events_.now() + timing::kCreditReturn[index_];
  channel.returning += forwarded - std::exchange(leg.forwarded, forwarded);
  link.returning |= 1U << leg.channel;
  for (const Leg *contender = link.contenders.first; contender; contender = contender->nextContender)
    wake(link, earliest(*contender));

  if (forwarded < leg.packet->flits())
    return;
  channel.buffer.remove(leg);
  if (const Leg *next = channel.buffer.first)
    for (Leg *child = next->firstChild; child; child = child->sibling)
      contend(*child, end);
}

} // namespace tilewright::simulator
