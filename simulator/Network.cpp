#include "simulator/Network.h"

#include "simulator/Fault.h"
#include "simulator/Tile.h"

namespace tilewright::simulator {
namespace {

namespace noc = wormhole::noc;
using wormhole::kGridHeight;
using wormhole::kGridWidth;
using Kind = Request::Kind;

uint32_t flitsOf(uint32_t bytes) { return 1 + (bytes + noc::kFlitBytes - 1) / noc::kFlitBytes; }

/// Each NoC flows towards its own higher coordinates.
uint32_t hopsBetween(Coordinate from, Coordinate to) {
  return (to.x + kGridWidth - from.x) % kGridWidth + (to.y + kGridHeight - from.y) % kGridHeight;
}

/// Takes a link for a packet whose head is there at `arrival`, and returns when the head crosses.
Time occupy(Time &freeAt, Time arrival, Time cycles) {
  Time start = std::max(freeAt, arrival);
  freeAt = start + cycles;
  return start;
}

} // namespace

Network::Packet &Network::newPacket(Transfer &transfer, Step step, Coordinate at, uint32_t flits) {
  Packet &packet = packets_.take();
  packet.network = this;
  packet.transfer = &transfer;
  packet.step = step;
  packet.isAnswer = packet.holdsChannel = false;
  packet.flits = flits;
  packet.at = at;
  packet.to = transfer.request.destination.end;
  ++transfer.packets;
  return packet;
}

Network::Packet &Network::fork(const Packet &packet, Step step) {
  return newPacket(*packet.transfer, step, packet.at, packet.flits);
}

void Network::retire(Packet &packet) {
  if (--packet.transfer->packets == 0)
    transfers_.give(*packet.transfer);
  packets_.give(packet);
}

void Network::account(const Request &request) {
  if (!request.sender->worksForProgram())
    return;
  traffic_.bytes += request.bytes;
  if (request.remoteSpace == Space::Dram) {
    traffic_.dramBytes += request.bytes;
    request.sender->moved().dram += request.bytes;
  }
}

void Network::markL1(const Request &request) {
  if (request.kind == Kind::Read && request.localSpace == Space::L1)
    request.answered->l1().beginTransfer(L1::kIncoming, request.localAddress, request.bytes);
  if (request.kind != Kind::Write)
    return;
  if (request.localSpace == Space::L1) {
    request.sender->l1().checkRead("a NoC write", request.localAddress, request.bytes);
    request.sender->l1().beginTransfer(L1::kOutgoing, request.localAddress, request.bytes);
  }
  if (request.remoteSpace != Space::L1)
    return;
  if (!request.isMulticast())
    return request.remote->asTile()->l1().beginTransfer(L1::kIncoming, request.remoteAddress, request.bytes);
  for (Tile *tile : grid_.multicastReceivers(index_, request.destination))
    if (request.reaches(tile))
      tile->l1().beginTransfer(L1::kIncoming, request.remoteAddress, request.bytes);
}

Time Network::send(const Request &request) {
  account(request);
  markL1(request);
  Transfer &transfer = transfers_.take();
  transfer.request = request;

  Coordinate from = request.sender->raw(index_);
  Router &router = routerAt(from);
  uint32_t channel = request.channel();
  uint32_t flits = request.kind == Kind::Write ? flitsOf(request.bytes) : 1;
  Time accepted = router.lastAccepted = std::max({events_.now(), router.lastAccepted, router.channelFree[channel]});

  Time start = accepted;
  if (request.isMulticast() && request.control & noc::kReservePath && !router.linked) {
    const Rectangle &to = request.destination;
    start += 2 * timing::kHop * (hopsBetween(from, to.start) + hopsBetween(to.start, to.end));
  }
  router.linked = request.control & noc::kLinked;
  if (flits > 1)
    start = occupy(router.fromTile, start, flits + timing::kPacketGap);
  router.channelFree[channel] = start + flits;
  start += timing::kInterfaceAccess;

  if (request.kind == Kind::Write)
    events_.schedule(newPacket(transfer, Step::ReadSource, from, 0), start + flits);
  Packet &packet = newPacket(transfer, request.isMulticast() ? Step::Approach : Step::Route, from, flits);
  if (!request.isMulticast() && flits == 1 && router.underWay[channel] == 0) {
    sendHeader(packet, start);
    return accepted;
  }
  packet.holdsChannel = !request.isMulticast();
  router.underWay[channel] += packet.holdsChannel;
  events_.schedule(packet, start + timing::kEnterOrLeaveNoc);
  return accepted;
}

void Network::sendHeader(Packet &packet, Time start) {
  Time lastRouter = start + timing::kEnterOrLeaveNoc + timing::kHop * hopsBetween(packet.at, packet.to);
  packet.at = packet.to;
  // DRAM and the host take requests in order of arrival, so only that moment can tell a request's turn.
  if (!packet.isAnswer) {
    packet.step = Step::Route;
    return events_.schedule(packet, lastRouter);
  }
  packet.step = Step::Arrive;
  events_.schedule(packet, lastRouter + timing::kEnterOrLeaveNoc);
}

void Network::Packet::fire() {
  const Request &request = transfer->request;
  try {
    network->advance(*this);
  } catch (Fault &fault) {
    fault.locate(request.core->place(request.pc));
    throw;
  }
}

void Network::advance(Packet &packet) {
  switch (packet.step) {
  case Step::ReadSource:
    readSource(*packet.transfer);
    return retire(packet);
  case Step::Route:
    if (packet.at == packet.to)
      return leave(packet);
    // NoC 0 goes along x first, and NoC 1 along y (NoC/RoutingPaths.md).
    return hop(packet, index_ == 0 ? packet.at.x != packet.to.x : packet.at.y == packet.to.y);
  case Step::Approach:
  case Step::Trunk:
  case Step::Branch:
    return spread(packet);
  case Step::Arrive:
    return packet.isAnswer ? deliverAnswer(packet) : deliverRequest(packet);
  }
}

void Network::hop(Packet &packet, bool alongX) {
  Router &router = routerAt(packet.at);
  Time start = occupy(alongX ? router.alongX : router.alongY, events_.now(), packet.flits);
  if (alongX)
    packet.at.x = (packet.at.x + 1) % kGridWidth;
  else
    packet.at.y = (packet.at.y + 1) % kGridHeight;
  events_.schedule(packet, start + timing::kHop);
}

/// A multicast goes to its start corner, along its major axis first. A trunk then runs along the minor axis, and puts
/// out a branch along the major axis into each line of the rectangle.
void Network::spread(Packet &packet) {
  const Request &request = packet.transfer->request;
  const Rectangle &to = request.destination;
  bool majorIsX = !(request.control & noc::kBroadcastAlongY);
  auto levelWith = [&](Coordinate corner, bool inX) { return inX ? packet.at.x == corner.x : packet.at.y == corner.y; };

  if (packet.step == Step::Approach) {
    if (!levelWith(to.start, majorIsX))
      return hop(packet, majorIsX);
    if (!levelWith(to.start, !majorIsX))
      return hop(packet, !majorIsX);
    packet.step = Step::Trunk;
  }
  if (packet.step == Step::Trunk) {
    if (!levelWith(to.end, !majorIsX)) {
      spread(fork(packet, Step::Branch));
      return hop(packet, !majorIsX);
    }
    packet.step = Step::Branch;
  }
  if (request.reaches(grid_.multicastReceiver(index_, packet.at)))
    leave(fork(packet, Step::Route));
  return levelWith(to.end, majorIsX) ? retire(packet) : hop(packet, majorIsX);
}

void Network::leave(Packet &packet) {
  const Request &request = packet.transfer->request;
  Time head = events_.now();
  if (packet.flits > 1 || packet.holdsChannel || request.isMulticast())
    head = occupy(routerAt(packet.at).toTile, head, packet.flits);
  head += timing::kEnterOrLeaveNoc;
  Time done = head + packet.flits + timing::kInterfaceAccess;
  if (!packet.isAnswer && request.remote) {
    // Memory takes the flits of a write as they come, and a read's answer starts out before its end has been read.
    bool isRead = request.kind == Kind::Read;
    Time served = request.remote->serve(request.remoteAddress, request.bytes, !isRead, head);
    done = std::max(done, served - std::min<Time>(served, isRead ? flitsOf(request.bytes) : 0));
  }
  packet.step = Step::Arrive;
  events_.schedule(packet, done);
}

void Network::readSource(Transfer &transfer) {
  const Request &request = transfer.request;
  if (transfer.payload.size() < request.bytes)
    transfer.payload.resize(request.bytes);
  request.sender->read(request.localAddress, std::span(transfer.payload).first(request.bytes));
  if (request.localSpace == Space::L1)
    request.sender->l1().endTransfer(L1::kOutgoing, request.localAddress, request.bytes);
  NocInterface &interface = request.sender->interface(index_);
  interface.count(request.sentCounter());
  interface.count(noc::kWritesOutgoing + 4 * request.transaction, -1);
}

void Network::deliverRequest(Packet &packet) {
  const Request &request = packet.transfer->request;
  routerAt(request.sender->raw(index_)).underWay[request.channel()] -= packet.holdsChannel;
  Endpoint &remote = request.remote ? *request.remote : grid_.at(index_, packet.at);
  if (request.kind == Kind::Write) {
    if (request.remoteSpace == Space::L1)
      remote.asTile()->l1().endTransfer(L1::kIncoming, request.remoteAddress, request.bytes);
    remote.write(request.remoteAddress, std::span(packet.transfer->payload).first(request.bytes));
  } else if (request.kind != Kind::Read) {
    packet.word = request.apply(*remote.asTile());
  } else if (request.remoteSpace == Space::L1) {
    remote.asTile()->l1().checkRead("a NoC read", request.remoteAddress, request.bytes);
  }
  if (!request.isAnswered())
    return retire(packet);

  packet.isAnswer = true;
  packet.holdsChannel = false;
  packet.to = request.answered->raw(index_);
  if (request.kind != Kind::Read)
    return sendHeader(packet, events_.now());
  packet.flits = flitsOf(request.bytes);
  packet.step = Step::Route;
  Time start = occupy(routerAt(packet.at).fromTile, events_.now(), packet.flits + timing::kPacketGap);
  events_.schedule(packet, start + timing::kEnterOrLeaveNoc);
}

void Network::deliverAnswer(Packet &packet) {
  const Request &request = packet.transfer->request;
  Tile &tile = *request.answered;
  std::array<uint8_t, 4> word{};
  if (request.kind == Kind::Atomic) {
    storeWord(word.data(), packet.word);
    tile.write(request.localAddress, word);
  } else if (request.kind == Kind::Read && request.localSpace == Space::Register) {
    request.remote->read(request.remoteAddress, word);
    tile.write(request.localAddress, word);
  } else if (request.kind == Kind::Read) {
    // Nothing may count on the source being read sooner, and reading it now saves a copy.
    tile.moved().in += request.bytes;
    request.remote->read(request.remoteAddress, tile.l1().bytes().subspan(request.localAddress, request.bytes));
    tile.l1().endTransfer(L1::kIncoming, request.localAddress, request.bytes);
    tile.changed(request.localAddress, request.bytes);
  }
  tile.interface(index_).count(request.answerCounter());
  tile.interface(index_).count(noc::kOutstanding + 4 * request.transaction, -1);
  retire(packet);
}

} // namespace tilewright::simulator
