#include "simulator/HostInterface.h"

#include "tilewright/chip/ArcStart.h"

#include "simulator/Fault.h"

namespace tilewright::simulator {
namespace {

namespace arc = wormhole::arc;
namespace pcie = wormhole::pcie;

bool isTlb(unsigned bar, uint64_t offset) { return bar == 0 && offset < pcie::tlbOffset(pcie::kTlbs); }

bool isInArc(unsigned bar, uint64_t offset) {
  return bar == 0 && offset >= arc::kMemory && offset < arc::kPeripheralsEnd;
}

void checkWholeWords(uint64_t offset, size_t bytes) {
  if (offset % 4 || bytes % 4)
    fail("registers take whole words, not {} bytes at {:#x}", bytes, offset);
}

} // namespace

HostInterface::Aim HostInterface::aim(uint64_t offset, size_t bytes) const {
  uint32_t tlb = 0;
  while (pcie::tlbOffset(tlb + 1) <= offset)
    ++tlb;
  if (bytes > pcie::tlbOffset(tlb + 1) - offset)
    fail("{} bytes at {:#x} cross the end of TLB {}", bytes, offset, tlb);
  const uint32_t *words = &tlbWords_[size_t{2} * tlb];
  pcie::TlbTarget target = pcie::decodeTlb(tlb, uint64_t{words[1]} << 32 | words[0]);
  return {tlb, target, target.address + offset - pcie::tlbOffset(tlb)};
}

uint32_t &HostInterface::registerAt(unsigned bar, uint64_t offset) {
  if (bar == 2)
    return chip_.host().regionRegister(offset);
  if (bar == 0 && offset - pcie::kTlbConfig < sizeof tlbWords_)
    return tlbWords_[(offset - pcie::kTlbConfig) / 4];
  fail("nothing is modelled at {:#x} of BAR{}", offset, bar);
}

void HostInterface::read(unsigned bar, uint64_t offset, std::span<uint8_t> bytes) {
  if (isInArc(bar, offset)) {
    chip_.arc().classify(arc::addressInTile(offset), bytes.size());
    return chip_.arc().read(arc::addressInTile(offset), bytes);
  }
  if (!isTlb(bar, offset)) {
    checkWholeWords(offset, bytes.size());
    for (size_t done = 0; done < bytes.size(); done += 4)
      storeWord(&bytes[done], registerAt(bar, offset + done));
    return;
  }
  Aim at = aim(offset, bytes.size());
  if (at.target.multicast)
    fail("TLB {} multicasts, and so cannot be read", at.tlb);
  Endpoint &endpoint = chip_.grid().at(at.target.noc, chip_.grid().resolve(at.target.noc, at.target.end));
  endpoint.classify(at.address, bytes.size());
  endpoint.read(at.address, bytes);
  unconfirmed_.clear();
}

void HostInterface::write(unsigned bar, uint64_t offset, std::span<const uint8_t> bytes) {
  if (isInArc(bar, offset)) {
    chip_.arc().classify(arc::addressInTile(offset), bytes.size());
    return chip_.arc().write(arc::addressInTile(offset), bytes);
  }
  if (!isTlb(bar, offset)) {
    checkWholeWords(offset, bytes.size());
    for (size_t done = 0; done < bytes.size(); done += 4)
      registerAt(bar, offset + done) = loadWord(&bytes[done]);
    return;
  }
  Aim at = aim(offset, bytes.size());
  const Grid &grid = chip_.grid();
  uint32_t noc = at.target.noc;
  Coordinate end = grid.resolve(noc, at.target.end);
  if (!at.target.multicast)
    return writeThrough(at, grid.at(noc, end), bytes);
  for (Tile *tile : grid.multicastReceivers(noc, {grid.resolve(noc, at.target.start), end}))
    writeThrough(at, *tile, bytes);
}

void HostInterface::writeThrough(const Aim &aim, Endpoint &endpoint, std::span<const uint8_t> bytes) {
  Space space = endpoint.classify(aim.address, bytes.size());
  if (const Tile *tile = endpoint.asTile()) {
    auto earlier = unconfirmed_.find(tile);
    bool inOrder = earlier == unconfirmed_.end() || earlier->second == aim.tlb;
    if (!inOrder && tile->startsCode(aim.address, bytes))
      hazard("the write that starts {} can overtake earlier writes to its L1; read something back first", tile->name());
    bool keepsOrder = aim.target.ordering == pcie::Ordering::Strict || aim.target.staticChannel;
    if (space == Space::L1)
      unconfirmed_[tile] = inOrder && keepsOrder ? aim.tlb : kUnordered;
  }
  endpoint.write(aim.address, bytes);
}

} // namespace tilewright::simulator
