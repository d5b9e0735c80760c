#include "simulator/PacketNetwork.h"

#include "simulator/Fault.h"
#include "simulator/Tile.h"

#include <utility>

namespace tilewright::simulator {
namespace {

namespace noc = wormhole::noc;
using Kind = Request::Kind;

uint32_t flitsOf(uint32_t bytes) { return (bytes + noc::kFlitBytes - 1) / noc::kFlitBytes; }

bool isBehindAxi(Space space) { return space == Space::Dram || space == Space::Host; }

/// The last line of a multicast, or of a write that nothing acknowledges, may be a seal, which is meant to be polled
/// while it travels.
uint32_t unreadableBytesOf(const Request &write) {
  return write.bytes - (write.isMulticast() || !write.isAnswered() ? std::min(write.bytes, noc::kFlitBytes) : 0);
}

uint32_t answerCapacityOf(Space space) {
  return space == Space::Dram   ? timing::kDramAnswerFlits
         : space == Space::Host ? timing::kHostAnswerFlits
                                : timing::kTileAnswerFlits;
}

} // namespace

void PacketNetwork::plan(Transfer &transfer, Step::Kind kind, Coordinate at, Time time, uint32_t word) {
  Step &step = steps_.take();
  step.transfer = &transfer;
  step.kind = kind;
  step.at = at;
  step.word = word;
  ++transfer.users;
  events_.schedule(step, time);
}

void PacketNetwork::drop(Transfer &transfer) {
  if (--transfer.users == 0)
    transfers_.give(transfer);
}

void PacketNetwork::markL1(const Request &request) {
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
    return request.remote->asTile()->l1().beginTransfer(L1::kIncoming, request.remoteAddress,
                                                        unreadableBytesOf(request));
  for (Tile *tile : grid_.multicastReceivers(index_, request.destination))
    if (request.reaches(tile))
      tile->l1().beginTransfer(L1::kIncoming, request.remoteAddress, unreadableBytesOf(request));
}

void PacketNetwork::send(const Request &request) {
  markL1(request);
  Transfer &transfer = transfers_.take();
  transfer.network = this;
  transfer.request = request;
  transfer.service = {};
  transfer.landsInOrder = isTolerant_ || Leniency::applies;
  transfer.users = 1;
  transfer.from = request.sender->raw(index_);
  transfer.to = request.destination;
  transfer.dataFlits = request.kind == Kind::Write ? flitsOf(request.bytes) : 0;
  transfer.channel = request.channel();
  transfer.isMulticast = request.isMulticast();
  transfer.isLinked = request.control & noc::kLinked;
  // The last packet of a linked transaction follows the others too.
  bool follows = std::exchange(linked_[transfer.from.y][transfer.from.x], transfer.isLinked);
  transfer.isStatic = request.control & noc::kStaticChannel || transfer.isLinked || follows || transfer.isMulticast;
  transfer.alongY = request.control & noc::kBroadcastAlongY;
  transfer.reservesPath = request.control & noc::kReservePath;
  transfer.entersAlone = request.kind == Kind::Write && isBehindAxi(request.remoteSpace);
  transfer.answerFlits = request.kind == Kind::Read ? flitsOf(request.bytes) : 0;
  transfer.answerCapacity = answerCapacityOf(request.remoteSpace);
  transfer.source = {};
  if (std::optional<Coordinate> other = fabric_.send(transfer); other && !isTolerant_)
    hazard("the multicast can meet one of {} in a router of NoC {}, which can then hang; wait for that one to be "
           "acknowledged, or keep their paths apart",
           grid_.at(index_, *other).asTile()->name(), index_);
}

uint32_t PacketNetwork::halvesOf(uint64_t begin, uint64_t end) {
  if (begin >= end)
    return 0;
  return begin / L1::kGranule != (end - 1) / L1::kGranule ? kBothHalves : kLowerHalves << begin / L1::kGranule % 2;
}

/// Either half of a write to L1 may land after the other, and after later writes of its channel unless they overlap it.
/// A read waits for it (NoC/Ordering.md).
Time PacketNetwork::landingTime(const Transfer &transfer, Coordinate at, uint32_t half, Time time) {
  const Request &request = transfer.request;
  bool isRead = request.kind == Kind::Read;
  uint64_t begin = request.remoteAddress, end = begin + request.bytes;
  Time earliest = time;
  if (request.kind == Kind::Write && request.remoteSpace == Space::L1 && !transfer.landsInOrder)
    time += events_.jitter(timing::kInterfaceAccess);
  for (const LateWrite &write : lateWrites_)
    if (write.at == at && write.channel == request.channel() &&
        (isRead || (halvesOf(std::max(begin, write.begin), std::min(end, write.end)) & write.half & half)))
      time = std::max(time, write.time);
  if (time != earliest && !isRead)
    lateWrites_.push_back({at, request.channel(), half, begin, end, time});
  return time;
}

void PacketNetwork::planLanding(Transfer &transfer, Coordinate at, Time time) {
  const Request &request = transfer.request;
  std::erase_if(lateWrites_, [this](const LateWrite &write) { return write.time < events_.now(); });
  uint32_t halves = halvesOf(request.remoteAddress, request.remoteAddress + request.bytes);
  if (request.kind != Kind::Write || request.remoteSpace != Space::L1 || halves != kBothHalves)
    return plan(transfer, Step::Kind::DeliverRequest, at, landingTime(transfer, at, halves, time), kBothHalves);
  Time lower = landingTime(transfer, at, kLowerHalves, time), upper = landingTime(transfer, at, kUpperHalves, time);
  uint32_t early = lower == upper ? 0 : lower < upper ? kLowerHalves : kUpperHalves;
  if (early != 0)
    plan(transfer, Step::Kind::DeliverHalf, at, std::min(lower, upper), early);
  plan(transfer, Step::Kind::DeliverRequest, at, std::max(lower, upper), kBothHalves & ~early);
}

bool PacketNetwork::Transfer::reaches(Coordinate at) const {
  return request.reaches(network->grid_.multicastReceiver(network->index_, at));
}

void PacketNetwork::Transfer::started() { request.sender->interface(network->index_).freeSlot(request.slot); }

void PacketNetwork::Transfer::departed(Time time) {
  if (request.kind == Kind::Write)
    network->plan(*this, Step::Kind::ReadSource, from, time + timing::kInterfaceAccess);
}

Time PacketNetwork::Transfer::waitForMemory(Coordinate at, bool enters, uint32_t first, uint32_t flits) {
  bool isRemote = enters != (channel == Fabric::kAnswerChannel);
  // The header of an inline write or an atomic changes a part of a unit where it arrives.
  bool isOnlyHeader = dataFlits == 0;
  if ((isOnlyHeader && (!enters || request.kind == Kind::Read)) ||
      (isRemote ? request.remoteSpace : request.localSpace) != Space::L1)
    return 0;
  auto bytesBefore = [this](uint32_t flit) {
    return std::min(request.bytes, (std::max(flit, 1U) - 1) * noc::kFlitBytes);
  };
  bool modifies = enters && (isOnlyHeader || request.bytes < L1Arbiter::kUnitBytes);
  uint32_t address = isRemote ? request.remoteAddress : request.localAddress;
  Tile &tile = *network->grid_.at(network->index_, at).asTile();
  return tile.waitForL1(
      {.client = (enters ? L1Arbiter::kNoc0Write : L1Arbiter::kNoc0Read) + network->index_,
       .start = network->events_.now(),
       .address = address + bytesBefore(first),
       .bytes = isOnlyHeader ? L1Arbiter::kUnitBytes : bytesBefore(first + flits) - bytesBefore(first),
       .ports = modifies ? 1 : noc::kFlitBytes / L1Arbiter::kUnitBytes,
       .cyclesPerUnit = modifies ? timing::kL1Modify : 1});
}

Fabric::Pace PacketNetwork::Transfer::arriving() {
  if (channel == Fabric::kAnswerChannel || !isBehindAxi(request.remoteSpace))
    return {};
  bool isWrite = request.kind != Kind::Read;
  service = request.remote->serve(request.remoteAddress, request.bytes, isWrite, network->events_.now());
  if (!isWrite)
    return {};
  // The memory's queue lets the NoC run ahead of it.
  auto early = [](Time time) { return time - std::min(time, timing::kWriteQueue); };
  return {early(service.start), early(service.end)};
}

void PacketNetwork::Transfer::arrived(Coordinate at, Time time) {
  if (channel == Fabric::kAnswerChannel)
    return network->plan(*this, Step::Kind::DeliverAnswer, at, time + timing::kInterfaceAccess);
  time += timing::kInterfaceAccess;
  // A writer's access to L1 overlaps with its packet before, so it is counted here with the receiver's.
  if (request.kind != Kind::Read)
    time = std::max(time + timing::kInterfaceAccess, service.end + service.latency);
  network->planLanding(*this, at, time);
}

void PacketNetwork::Step::fire() {
  PacketNetwork &network = *transfer->network;
  try {
    network.take(*this);
  } catch (Fault &fault) {
    fault.locate(transfer->request.core->place(transfer->request.pc));
    throw;
  }
  network.drop(*transfer);
  network.steps_.give(*this);
}

void PacketNetwork::take(const Step &step) {
  Transfer &transfer = *step.transfer;
  switch (step.kind) {
  case Step::Kind::ReadSource:
    return readSource(transfer);
  case Step::Kind::DeliverHalf:
    return write(transfer, step.at, step.word);
  case Step::Kind::DeliverRequest:
    return deliverRequest(transfer, step.at, step.word);
  case Step::Kind::Acknowledge:
    return plan(transfer, Step::Kind::DeliverAnswer, step.at, fabric_.leaveWithHeader(step.at), step.word);
  case Step::Kind::DeliverAnswer:
    return deliverAnswer(transfer.request, step.word);
  }
}

void PacketNetwork::readSource(Transfer &transfer) {
  const Request &request = transfer.request;
  if (transfer.payload.size() < request.bytes)
    transfer.payload.resize(request.bytes);
  request.readSource(std::span(transfer.payload).first(request.bytes));
  if (request.localSpace == Space::L1)
    request.sender->l1().endTransfer(L1::kOutgoing, request.localAddress, request.bytes);
}

void PacketNetwork::write(const Transfer &transfer, Coordinate at, uint32_t halves) const {
  const Request &request = transfer.request;
  Endpoint &remote = request.remote ? *request.remote : grid_.at(index_, at);
  std::span<const uint8_t> rest = std::span(transfer.payload).first(request.bytes);
  if (halves == kBothHalves)
    return remote.write(request.remoteAddress, rest);
  for (uint64_t address = request.remoteAddress; !rest.empty();) {
    size_t bytes = std::min<size_t>(rest.size(), L1::kGranule - address % L1::kGranule);
    if (halvesOf(address, address + bytes) == halves)
      remote.write(address, rest.first(bytes));
    address += bytes;
    rest = rest.subspan(bytes);
  }
}

void PacketNetwork::deliverRequest(Transfer &transfer, Coordinate at, uint32_t halves) {
  const Request &request = transfer.request;
  Endpoint &remote = request.remote ? *request.remote : grid_.at(index_, at);
  uint32_t word = 0;
  if (request.kind == Kind::Write) {
    if (request.remoteSpace == Space::L1)
      remote.asTile()->l1().endTransfer(L1::kIncoming, request.remoteAddress, unreadableBytesOf(request));
    write(transfer, at, halves);
  } else if (request.kind != Kind::Read) {
    word = request.apply(*remote.asTile());
  } else if (request.remoteSpace == Space::L1) {
    remote.asTile()->l1().checkRead("a NoC read", request.remoteAddress, request.bytes);
  }
  if (request.kind == Kind::Read)
    return sendData(transfer, at);
  if (!request.isAnswered())
    return;
  Coordinate to = request.answered->raw(index_);
  plan(transfer, Step::Kind::Acknowledge, to,
       fabric_.enterWithHeader(at, to) + events_.jitter(timing::kInterfaceAccess), word);
}

void PacketNetwork::sendData(Transfer &transfer, Coordinate from) {
  Coordinate to = transfer.request.answered->raw(index_);
  const Service &service = transfer.service;
  transfer.from = from;
  transfer.to = {to, to};
  transfer.dataFlits = std::exchange(transfer.answerFlits, 0);
  transfer.channel = Fabric::kAnswerChannel;
  transfer.isStatic = false;
  Time latency = service.latency + events_.jitter(service.latency / 4 + 1);
  transfer.source = {service.start + latency, service.end + latency};
  ++transfer.users;
  fabric_.send(transfer);
}

void PacketNetwork::deliverAnswer(const Request &request, uint32_t atomicAnswer) {
  Tile &tile = *request.answered;
  std::array<uint8_t, 4> word{};
  if (request.kind == Kind::Atomic) {
    storeWord(word.data(), atomicAnswer);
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
  request.countAnswer();
}

} // namespace tilewright::simulator
