#include "simulator/Fault.h"
#include "simulator/System.h"

namespace tilewright::simulator {
namespace {

namespace queue = wormhole::ethernet::queue;

/// There and back over the link.
constexpr Time kRequestCycles = 1500;

} // namespace

RequestQueue::RequestQueue(EthernetTile &tile, Node &neighbour) : tile_(tile), neighbour_(neighbour) {
  tile.standIn().serveRequestsWith([this] {
    if (!isScheduled())
      tile_.events().schedule(*this, tile_.events().now() + kRequestCycles);
  });
}

void RequestQueue::fire() {
  try {
    for (uint32_t next;
         (next = tile_.word(queue::kRequestsTaken)) != tile_.word(queue::kRequestsAdded) % queue::kIndices;) {
      if (!serve(next % queue::kSlots))
        return tile_.events().schedule(*this, tile_.events().now() + kRequestCycles);
      tile_.setWord(queue::kRequestsTaken, (next + 1) % queue::kIndices);
    }
  } catch (Fault &fault) {
    fault.locate("the request queue of " + tile_.name());
    throw;
  }
}

bool RequestQueue::serve(uint32_t slot) {
  queue::Entry entry;
  std::memcpy(&entry, tile_.l1().data() + queue::kRequests + slot * sizeof entry, sizeof entry);
  uint32_t kind = entry.flags & ~(queue::kBlock | queue::kOrdered);
  if (kind != queue::kWrite && kind != queue::kRead)
    fail("a request with flags {:#x} is not modelled", entry.flags);
  if (tile_.word(wormhole::ethernet::kIsRoutingOff))
    fail("the firmware of a Galaxy passes on no requests");
  if (queue::rackOf(entry) != static_cast<uint16_t>(tile_.word(wormhole::ethernet::kRemoteRack)))
    fail("there is no chip in rack and shelf {:#x}", queue::rackOf(entry));
  if (entry.chip() != neighbour_.identity.place)
    fail("routing to chip ({},{}), which is not at the end of this link, is not modelled", entry.chip().x,
         entry.chip().y);
  bool isBlock = entry.flags & queue::kBlock, isWrite = kind == queue::kWrite;
  if (isBlock && (entry.data == 0 || entry.data > queue::kBufferBytes || entry.data % 4 ||
                  entry.offset() % queue::kBlockAlignment))
    fail("a block is up to 1024 bytes in whole words at a multiple of 32, not {} at {:#x}", entry.data, entry.offset());

  uint32_t reply = tile_.word(queue::kRepliesAdded);
  if (!isWrite && (reply - tile_.word(queue::kRepliesTaken)) % queue::kIndices >= queue::kSlots)
    fail("the host has left no room for the reply");
  uint32_t buffer = queue::kBuffers + (isWrite ? slot : reply % queue::kSlots) * queue::kBufferBytes;
  std::span<uint8_t> bytes = isBlock ? tile_.l1().bytes().subspan(buffer, entry.data)
                                     : std::span(reinterpret_cast<uint8_t *>(&entry.data), sizeof entry.data);
  const Grid &grid = neighbour_.chip.grid();
  Endpoint &endpoint = grid.at(0, grid.resolve(0, entry.tile()));
  Strand::Loan loan(endpoint.strand(), tile_.strand());
  if (!loan)
    return false;
  endpoint.classify(entry.offset(), bytes.size());
  isWrite ? endpoint.write(entry.offset(), bytes) : endpoint.read(entry.offset(), bytes);
  if (isWrite)
    return true;
  entry.flags = queue::kReply | (entry.flags & queue::kBlock);
  std::memcpy(tile_.l1().data() + queue::kReplies + reply % queue::kSlots * sizeof entry, &entry, sizeof entry);
  tile_.setWord(queue::kRepliesAdded, (reply + 1) % queue::kIndices);
  return true;
}

} // namespace tilewright::simulator
