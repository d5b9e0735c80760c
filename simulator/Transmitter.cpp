#include "simulator/Transmitter.h"

#include "simulator/EthernetTile.h"
#include "simulator/Fault.h"

namespace tilewright::simulator {
namespace {

namespace transmit = wormhole::ethernet::transmit;

// The vendor's BasicEthernetGuide.md: 100 Gb/s, and 530 to 620 ns from one core to the next.
constexpr double kWireBytesPerCycle = 12.5;
constexpr uint32_t kFramePayload = 1500, kFrameOverhead = 50;
constexpr Time kWireLatency = 540;

/// The end of a transfer lands last, and may be polled.
uint32_t bodyOf(uint32_t bytes) { return bytes - transmit::kAlignment; }

} // namespace

bool Transmitter::hasRegister(uint32_t address) {
  return address == transmit::kCommand || address == transmit::kSource || address == transmit::kDestination ||
         address == transmit::kBytes;
}

Tile::Loaded Transmitter::load(const Core &core, uint32_t address) const {
  if (address != transmit::kCommand)
    fail("reading the Ethernet register at {:#x} is not modelled", address);
  return {core.time() < busyUntil_, timing::kRegisterLoad, true};
}

bool Transmitter::store(Core &core, uint32_t address, uint32_t value) {
  if (core.time() < busyUntil_)
    fail("the transmit queue is written before it has taken its last command; wait until the command reads 0");
  if (address == transmit::kSource)
    from_ = value;
  else if (address == transmit::kDestination)
    to_ = value;
  else if (address == transmit::kBytes)
    bytes_ = value;
  else if (address != transmit::kCommand || value != transmit::kWriteL1)
    fail("writing {:#x} to the Ethernet register at {:#x} is not modelled", value, address);
  else if (!core.synchronise())
    return false;
  else
    send(core);
  return true;
}

void Transmitter::send(const Core &core) {
  if ((from_ | to_ | bytes_) % transmit::kAlignment || bytes_ == 0 ||
      uint64_t{std::max(from_, to_)} + bytes_ > tile_.l1().size())
    fail("a link moves multiples of 16 bytes within L1, not {} from {:#x} to {:#x}", bytes_, from_, to_);
  auto isSource = [this](const Access &store) { return store.overlaps(from_, bytes_); };
  if (const Access *store = core.log().pendingStore(core.time(), isSource))
    hazard("the link can read {:#x} before the store to it takes effect; load it back and use the value first",
           store->address);
  if (worksForProgram() && trouble_.nextDrops())
    tile_.dropLink();
  if (tile_.isLinkUp())
    return transmit();
  busyUntil_ = kUntilRetrained;
}

void Transmitter::resume() {
  if (busyUntil_ != kUntilRetrained)
    return;
  transmit();
  announceFree();
}

void Transmitter::transmit() {
  tile_.l1().checkRead("the link", from_, std::max(bodyOf(bytes_), 1U));
  peer_.l1().checkWrite("the link", to_, bytes_);
  tile_.l1().beginTransfer(L1::kOutgoing, from_, bytes_);
  peer_.l1().beginTransfer(L1::kIncoming, to_, bodyOf(bytes_));

  EventQueue &events = tile_.events();
  double start = std::max(wireFree_, static_cast<double>(events.now()));
  uint32_t frames = (bytes_ + kFramePayload - 1) / kFramePayload;
  wireFree_ = start + (bytes_ + frames * kFrameOverhead) / kWireBytesPerCycle;
  busyUntil_ = static_cast<Time>(start);
  events.cancel(free_);
  if (busyUntil_ > events.now())
    events.schedule(free_, busyUntil_);

  lastArrival_ = std::max(lastArrival_, static_cast<Time>(wireFree_) + kWireLatency + trouble_.nextDelay());
  Transfer &transfer = underWay_.emplace_back(Transfer{lastArrival_, from_, to_, bytes_});
  if (bytes_ <= transfer.flag.size())
    std::memcpy(transfer.flag.data(), tile_.l1().data() + from_, bytes_);
  if (!arrival_.isScheduled())
    events.schedule(arrival_, lastArrival_);
  if (worksForProgram())
    programBytes_ += bytes_;
}

void Transmitter::announceFree() { tile_.changed(transmit::kCommand, 4); }

void Transmitter::deliver() {
  const Transfer &transfer = underWay_.front();
  tile_.l1().endTransfer(L1::kOutgoing, transfer.from, transfer.bytes);
  peer_.l1().endTransfer(L1::kIncoming, transfer.to, bodyOf(transfer.bytes));
  bool isFlag = transfer.bytes <= transfer.flag.size();
  peer_.write(transfer.to, {isFlag ? transfer.flag.data() : tile_.l1().data() + transfer.from, transfer.bytes});
  underWay_.pop_front();
  if (!underWay_.empty())
    tile_.events().schedule(arrival_, underWay_.front().arrival);
}

} // namespace tilewright::simulator
