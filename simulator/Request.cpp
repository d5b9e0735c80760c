#include "simulator/Request.h"

#include "simulator/Fault.h"
#include "simulator/Tile.h"

namespace tilewright::simulator {
namespace {

namespace noc = wormhole::noc;
using Kind = Request::Kind;

/// The `operation` of an atomic (NoC/Atomics.md).
enum AtomicOperation : uint32_t { Add = 1, SwapMasked = 3, CompareAndSwap = 4, SwapLow = 6, SwapHigh = 7 };

/// The tag's bits that involve the NoC overlay or a second store of the header.
constexpr uint32_t kUnmodelledTagBits = 1 << 6 | 1 << 9;
constexpr uint32_t kMulticastClass = 2;

uint32_t operationOf(uint32_t length) { return length >> 12 & 7; }

struct Address {
  uint32_t low, high;

  uint64_t offset() const { return uint64_t{high & 15} << 32 | low; }
  Coordinate end() const { return noc::unpackCoordinate(high >> 4); }
  Coordinate start() const { return noc::unpackCoordinate(high >> 16); }
};

Kind kindOf(uint32_t control) {
  switch (control & noc::kTypeMask) {
  case noc::kTypeRead:
    return Kind::Read;
  case noc::kTypeAtomic:
    return Kind::Atomic;
  case noc::kTypeWrite:
    if (control & noc::kInline)
      return Kind::InlineWrite;
    if (control & noc::kByteEnable)
      fail("NoC writes with a byte mask are not modelled, other than inline ones");
    return Kind::Write;
  default:
    fail("NoC request type 3 is reserved");
  }
}

void checkCopy(Space fromSpace, uint64_t from, Space toSpace, uint64_t to, uint32_t bytes) {
  uint32_t modulus = noc::kDramAlignment;
  if (fromSpace == Space::Register) {
    modulus = 4;
    if (from % 4 + bytes > 4)
      fail("a NoC request takes at most one word from a register, not {} bytes at {:#x}", bytes, from);
  } else if (fromSpace == Space::L1 || toSpace == Space::Register) {
    modulus = noc::kL1Alignment;
  }
  if (toSpace == Space::Register && (bytes != 4 || to % 4))
    fail("a NoC request gives a register one aligned word, not {} bytes at {:#x}", bytes, to);
  if (from % modulus != to % modulus)
    fail("the NoC request's source {:#x} and destination {:#x} do not agree modulo {}", from, to, modulus);
}

/// Nothing orders a packet's reads against its own writes (NoC/Ordering.md).
void checkOverlap(const Request &request) {
  const Tile *local = request.kind == Kind::Read ? request.answered : request.sender;
  uint64_t here = request.localAddress, there = request.remoteAddress;
  bool staysInTile = request.isMulticast() ? request.control & noc::kIncludeSender : request.remote == local;
  if (staysInTile && here != there && here < there + request.bytes && there < here + request.bytes)
    hazard("the NoC request's source and destination overlap in one L1, at {:#x} and {:#x}", here, there);
}

void checkRules(const Request &request) {
  if (request.kind == Kind::Read || request.kind == Kind::Write)
    checkOverlap(request);
  switch (request.kind) {
  case Kind::Read:
    checkCopy(request.remoteSpace, request.remoteAddress, request.localSpace, request.localAddress, request.bytes);
    if (request.isMulticast())
      fail("a NoC read cannot be a multicast");
    break;
  case Kind::Write:
    checkCopy(request.localSpace, request.localAddress, request.remoteSpace, request.remoteAddress, request.bytes);
    if (request.remoteSpace == Space::Host && request.isAnswered() && request.transaction != 0)
      fail("an acknowledged write to the host needs transaction id 0, not {}", request.transaction);
    break;
  case Kind::InlineWrite:
    if (request.remoteSpace != Space::L1 && request.remoteSpace != Space::Register)
      fail("an inline write reaches only Tensix and Ethernet tiles");
    if (request.remoteAddress % 4)
      fail("the inline write to {:#x} is not aligned", request.remoteAddress);
    break;
  case Kind::Atomic:
    if (request.remoteSpace != Space::L1 || request.remoteAddress % 4 ||
        (request.isAnswered() && (request.localSpace != Space::L1 || request.localAddress % 4)))
      fail("a NoC atomic and its answer need aligned words of L1");
    if (uint32_t operation = operationOf(request.length); operation == 0 || operation == 2 || operation == 5)
      fail("there is no NoC atomic {:#x}", request.length);
    break;
  }
  uint32_t channelClass = request.channel() / 2;
  if (request.isMulticast() ? channelClass != kMulticastClass : channelClass >= kMulticastClass)
    fail("static channel {} does not carry {}", request.channel(), request.isMulticast() ? "multicasts" : "unicasts");
}

} // namespace

uint32_t Request::channel() const {
  if (control & noc::kStaticChannel)
    return control >> noc::kChannelShift & 7;
  return isMulticast() ? 2 * kMulticastClass : 0;
}

uint32_t Request::sentCounter() const {
  if (kind == Kind::Read)
    return noc::kReadsSent;
  if (kind == Kind::Atomic)
    return isAnswered() ? noc::kAnsweredAtomicsSent : noc::kPostedAtomicsSent;
  return isAnswered() ? noc::kAcknowledgedWritesSent : noc::kPostedWritesSent;
}

void Request::readSource(std::span<uint8_t> payload) const {
  sender->read(localAddress, payload);
  NocInterface &interface = sender->interface(noc);
  interface.count(sentCounter());
  interface.count(noc::kWritesOutgoing + 4 * transaction, -1);
}

void Request::countAnswer() const {
  NocInterface &interface = answered->interface(noc);
  interface.count(kind == Kind::Read     ? noc::kReadResponses
                  : kind == Kind::Atomic ? noc::kAtomicResponses
                                         : noc::kWriteAcknowledgements);
  interface.count(noc::kOutstanding + 4 * transaction, -1);
}

Request Request::decode(const SlotRegisters &registers, const Grid &grid, uint32_t noc, Tile &sender) {
  Request request;
  request.noc = noc;
  request.sender = request.answered = &sender;
  request.control = registers[noc::kControl / 4];
  request.kind = kindOf(request.control);
  request.transaction = noc::kTransactionId.extract(registers[noc::kTag / 4]);
  request.length = registers[noc::kLength / 4];
  request.data = registers[noc::kData / 4];
  request.bytes = request.kind == Kind::Read || request.kind == Kind::Write ? request.length : 4;
  if (request.bytes == 0 || request.bytes > noc::kMaxBytes)
    fail("a NoC request moves 1 to {} bytes, not {}", noc::kMaxBytes, request.bytes);
  if (registers[noc::kTag / 4] & kUnmodelledTagBits)
    fail("the NoC packet tag {:#x} asks for what is not modelled", registers[noc::kTag / 4]);

  Address remote{registers[noc::kTargetLow / 4], registers[noc::kTargetHigh / 4]};
  Address local{registers[noc::kReturnLow / 4], registers[noc::kReturnHigh / 4]};
  if (request.kind == Kind::Write)
    std::swap(remote, local);

  request.remoteAddress = remote.offset();
  request.destination.start = request.destination.end = grid.resolve(noc, remote.end());
  if (request.isMulticast()) {
    request.destination.start = grid.resolve(noc, remote.start());
    // All Tensix tiles have the same memory map, which an Ethernet sender lacks.
    Endpoint &anyWorker = grid.at(0, grid.resolve(0, wormhole::kFirstWorker));
    request.remoteSpace = anyWorker.classify(request.remoteAddress, request.bytes);
  } else {
    request.remote = &grid.at(noc, request.destination.end);
    request.remoteSpace = request.remote->classify(request.remoteAddress, request.bytes);
  }

  if (request.kind != Kind::InlineWrite && request.isAnswered()) {
    request.answered = grid.at(noc, grid.resolve(noc, local.end())).asTile();
    if (!request.answered)
      fail("the NoC request's answer would go to tile ({},{}), which has no L1", local.end().x, local.end().y);
  }
  request.localAddress = local.low;
  if (request.kind == Kind::Write)
    request.localSpace = sender.classify(local.offset(), request.bytes);
  else if (request.kind != Kind::InlineWrite && request.isAnswered())
    request.localSpace = request.answered->classify(local.offset(), request.bytes);
  checkRules(request);
  return request;
}

uint32_t Request::apply(Tile &tile) const {
  std::array<uint8_t, L1::kGranule> line{};
  if (remoteSpace == Space::Register) {
    storeWord(line.data(), data);
    tile.write(remoteAddress, std::span(line).first(4));
    return 0;
  }

  uint64_t start = remoteAddress - remoteAddress % line.size();
  tile.read(start, line);
  uint32_t answer = loadWord(&line[remoteAddress % line.size()]);
  auto spread = [&](uint32_t mask, uint32_t bytesPerBit) {
    for (uint32_t i = 0; i < line.size(); ++i)
      if (mask >> i / bytesPerBit & 1)
        line[i] = data >> i % 4 * 8;
  };
  uint8_t *word = &line[size_t{length % 4} * 4];
  uint32_t old = loadWord(word), operand = length >> 2;
  if (kind == Kind::InlineWrite) {
    spread(length | length >> 16, 1);
  } else if (uint32_t operation = operationOf(length); operation == Add) {
    uint32_t mask = (2U << operand % 32) - 1;
    storeWord(word, ((old + data) & mask) | (old & ~mask));
  } else if (operation == CompareAndSwap) {
    storeWord(word, old == operand % 16 ? operand / 16 % 16 : old);
  } else if (operation == SwapMasked) {
    spread(operand, 2);
  } else {
    spread(1 << (operation == SwapLow ? length : operand) % 4, 4);
  }
  tile.write(start, line);
  return answer;
}

} // namespace tilewright::simulator
