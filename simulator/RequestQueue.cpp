#include "simulator/Fault.h"
#include "simulator/System.h"

namespace tilewright::simulator {
namespace {

namespace queue = wormhole::ethernet::queue;

/// There and back over the link.
constexpr Time kRequestCycles = 1500;

} // namespace

RequestQueue::RequestQueue(EthernetTile &tile, Node &neighbour) : tile_(tile), neighbour_(neighbour) {
  tile.watchRequests([this] {
    if (!isScheduled())
      tile_.events().schedule(*this, tile_.events().now() + kRequestCycles);
  });
}

void RequestQueue::fire() {
  try {
    for (uint32_t next; (next = word(queue::kRequestsTaken)) != word(queue::kRequestsAdded) % queue::kIndices;) {
      serve(next % queue::kSlots);
      setWord(queue::kRequestsTaken, (next + 1) % queue::kIndices);
    }
  } catch (Fault &fault) {
    fault.locate("the request queue of " + tile_.name());
    throw;
  }
}

void RequestQueue::serve(uint32_t slot) {
  queue::Entry entry;
  std::memcpy(&entry, tile_.l1().data() + queue::kRequests + slot * sizeof entry, sizeof entry);
  uint32_t kind = entry.flags & ~(queue::kBlock | queue::kOrdered);
  if (kind != queue::kWrite && kind != queue::kRead)
    fail("a request with flags {:#x} is not modelled", entry.flags);
  if (entry.chip() != neighbour_.place)
    fail("routing to chip ({},{}), which is not at the end of this link, is not modelled", entry.chip().x,
         entry.chip().y);
  bool isBlock = entry.flags & queue::kBlock, isWrite = kind == queue::kWrite;
  if (isBlock && (entry.data == 0 || entry.data > queue::kBufferBytes || entry.data % 4 || entry.offset() % 16))
    fail("a block is up to 1024 bytes in whole words at a multiple of 16, not {} at {:#x}", entry.data, entry.offset());

  uint32_t reply = word(queue::kRepliesAdded);
  if (!isWrite && (reply - word(queue::kRepliesTaken)) % queue::kIndices >= queue::kSlots)
    fail("the host has left no room for the reply");
  uint32_t buffer = queue::kBuffers + (isWrite ? slot : reply % queue::kSlots) * queue::kBufferBytes;
  std::span<uint8_t> bytes = isBlock ? tile_.l1().bytes().subspan(buffer, entry.data)
                                     : std::span(reinterpret_cast<uint8_t *>(&entry.data), sizeof entry.data);
  if (entry.tile() == wormhole::kArcTile) {
    uint64_t inBar = entry.offset() - wormhole::arc::kBarToNoc;
    isWrite ? neighbour_.bars.write(0, inBar, bytes) : neighbour_.bars.read(0, inBar, bytes);
  } else {
    const Grid &grid = neighbour_.chip.grid();
    Endpoint &endpoint = grid.at(0, grid.resolve(0, entry.tile()));
    endpoint.classify(entry.offset(), bytes.size());
    isWrite ? endpoint.write(entry.offset(), bytes) : endpoint.read(entry.offset(), bytes);
  }
  if (isWrite)
    return;
  entry.flags = queue::kReply | (entry.flags & queue::kBlock);
  std::memcpy(tile_.l1().data() + queue::kReplies + reply % queue::kSlots * sizeof entry, &entry, sizeof entry);
  setWord(queue::kRepliesAdded, (reply + 1) % queue::kIndices);
}

} // namespace tilewright::simulator
