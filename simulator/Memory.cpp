#include "simulator/Memory.h"

#include "simulator/Fault.h"

#include <algorithm>
#include <sys/mman.h>

namespace tilewright::simulator {

void fillWithGarbage(std::span<uint8_t> bytes, uint64_t address) {
  size_t filled = std::min(bytes.size(), sizeof kGarbage);
  for (size_t i = 0; i < filled; ++i)
    bytes[i] = kGarbage >> (address + i) % sizeof kGarbage * 8;
  for (; filled < bytes.size(); filled *= 2)
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
}

Pages::Pages(size_t size) {
  void *start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    fail("the host cannot provide {} more bytes of memory", size);
  bytes_ = {static_cast<uint8_t *>(start), size};
}

Pages::~Pages() { munmap(bytes_.data(), bytes_.size()); }

L1::L1(uint32_t size) : size_(size), pages_(size + kGranule + size / kGranule * sizeof(Mark)) {}

void L1::add(Mark change, uint32_t address, uint32_t bytes) {
  if (bytes <= largestFlag_)
    return;
  // Only whole granules, as the rest of one may be in other use.
  Mark *end = marks() + (address + bytes) / kGranule;
  for (Mark *mark = marks() + (address + kGranule - 1) / kGranule; mark < end; ++mark)
    *mark += change;
}

void L1::checkRead(const char *reader, uint32_t address, uint32_t bytes) const {
  if (std::all_of(marks() + address / kGranule, marks() + (address + bytes - 1) / kGranule + 1,
                  [](Mark mark) { return mark & kIncomingMask; }))
    hazard("{} reads L1 at {:#x} while NoC data is still on its way there; wait for the response or acknowledgement",
           reader, address);
}

void L1::checkWrite(const char *writer, uint32_t address, uint32_t bytes) const {
  Mark all = 0;
  const Mark *end = marks() + (address + bytes - 1) / kGranule + 1;
  for (const Mark *mark = marks() + address / kGranule; mark < end; ++mark)
    all |= *mark;
  if (all & kIncomingMask)
    hazard("{} writes L1 at {:#x} while NoC data is still on its way there", writer, address);
  if (all & kOutgoingMask)
    hazard("{} writes L1 at {:#x} before a NoC write has read its data from there", writer, address);
}

} // namespace tilewright::simulator
