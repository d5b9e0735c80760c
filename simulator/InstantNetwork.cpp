#include "simulator/InstantNetwork.h"

#include "simulator/Fault.h"
#include "simulator/Strands.h"
#include "simulator/Tile.h"

namespace tilewright::simulator {
namespace {

/// `data` brings a write's payload, and takes the answer's. Returns the part that holds the answer.
std::span<const uint8_t> serve(const Request &request, Endpoint &remote, std::span<uint8_t> data) {
  switch (request.kind) {
  case Request::Kind::Read:
    remote.read(request.remoteAddress, data);
    return data;
  case Request::Kind::Atomic:
    storeWord(data.data(), request.apply(*remote.asTile()));
    return data;
  case Request::Kind::InlineWrite:
    request.apply(*remote.asTile());
    return {};
  case Request::Kind::Write:
    remote.write(request.remoteAddress, data);
    return {};
  }
}

/// Has `strand` call `action` with the request and a copy of the data.
template <typename Action>
void mail(Strand &strand, const Request &request, std::span<const uint8_t> data, Action action) {
  strand.post([request, copy = std::vector(data.begin(), data.end()), action]() mutable {
    try {
      action(request, std::span(copy));
    } catch (Fault &fault) {
      fault.locate(request.core->place(request.pc));
      throw;
    }
  });
}

void land(const Request &request, std::span<const uint8_t> answer) {
  if (!answer.empty())
    request.answered->write(request.localAddress, answer);
  request.countAnswer();
}

/// `here` is the strand that this thread is running.
void sendAnswer(const Request &request, std::span<const uint8_t> answer, const Strand *here) {
  if (!request.isAnswered())
    return;
  Strand &there = *request.answered->strand();
  &there == here ? land(request, answer) : mail(there, request, answer, land);
}

void carry(const Request &request, Endpoint &remote, std::span<uint8_t> data) {
  const Strand *here = request.sender->strand();
  if (Strand::Loan loan{remote.strand(), here})
    return sendAnswer(request, serve(request, remote, data), here);
  mail(*remote.strand(), request, request.kind == Request::Kind::Write ? data : data.first(0),
       [&remote](const Request &mailed, std::span<uint8_t> payload) {
         std::array<uint8_t, wormhole::noc::kMaxBytes> room;
         std::span<uint8_t> own = payload.empty() ? std::span(room).first(mailed.bytes) : payload;
         sendAnswer(mailed, serve(mailed, remote, own), remote.strand());
       });
}

} // namespace

void InstantNetwork::send(const Request &request) {
  alignas(64) std::array<uint8_t, wormhole::noc::kMaxBytes> room;
  std::span<uint8_t> data = std::span(room).first(request.bytes);
  request.sender->interface(index_).freeSlot(request.slot);
  if (request.kind == Request::Kind::Write)
    request.readSource(data);
  if (!request.isMulticast())
    return carry(request, *request.remote, data);
  for (Tile *tile : grid_.multicastReceivers(index_, request.destination))
    if (request.reaches(tile))
      carry(request, *tile, data);
}

} // namespace tilewright::simulator
