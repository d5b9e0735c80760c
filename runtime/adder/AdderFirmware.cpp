// A worker that adds the weights to an i32 input, so that the runtime can be tested without the compiler.

#include "runtime/adder/AdderProtocol.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/firmware/Noc.h"
#include "tilewright/tensor/Channels.h"

namespace tilewright::adder {
namespace {

using namespace firmware;
using namespace wormhole;
using Port = Noc<0>;

constexpr uint32_t kTileBytes = 4096;
constexpr uint32_t kSum = 0x3000, kAddend = 0x4000, kReport = 0x5000;

struct Arguments : LaunchArguments {
  uint32_t inputBase;
  uint32_t outputBase;
};

NocAddress local(uint32_t address) { return {Port::ownTile(), address}; }

NocAddress inDram(uint32_t base, uint32_t tile) {
  uint32_t channel = tile % kDramChannels;
  return {noc::highWord(kDramPorts[bankOfChannel(channel)][0]),
          offsetOfChannel(channel) + base + tile / kDramChannels * kTileBytes};
}

template <typename Request>
void complete(uint32_t (*counter)(), Request request) {
  uint32_t before = await(counter());
  request();
  while (counter() == before) {
  }
}

void fetch(NocAddress from, uint32_t to) {
  complete(Port::readsAnswered, [&] { Port::read(from, local(to), kTileBytes); });
}

void send(uint32_t from, NocAddress to, uint32_t bytes) {
  storeAndWait(wordAt(from), wordAt(from));
  complete(Port::writesAcknowledged, [&] { Port::write(local(from), to, bytes); });
}

} // namespace

extern "C" void add() {
  auto &parameters = *reinterpret_cast<volatile Parameters *>(kParametersAddress);
  auto &arguments = *reinterpret_cast<volatile Arguments *>(kLaunchAddress);
  Coordinate self = noc::unpackCoordinate(Port::ownTile() >> 4);
  uint32_t index = (self.y - kFirstWorker.y) * parameters.columns + self.x - kFirstWorker.x;

  for (uint32_t tile = index; tile < parameters.tiles; tile += parameters.columns * parameters.rows) {
    fetch(inDram(arguments.inputBase, tile), kSum);
    while (static_cast<int32_t>(wordAt(kSum)) == kEndless)
      fetch(inDram(arguments.inputBase, tile), kSum);
    if (static_cast<int32_t>(wordAt(kSum)) == kSilent)
      return;
    if (static_cast<int32_t>(wordAt(kSum)) == kTrapping)
      asm volatile("ebreak");
    if (static_cast<int32_t>(wordAt(kSum)) == kFaulty) {
      auto &report = *reinterpret_cast<volatile FaultReport *>(kReport);
      report.message = 1;
      report.value = static_cast<int32_t>(tile);
      report.worker = index;
      report.zero = 0;
      send(kReport, {arguments.doneTile, arguments.doneAddress + kFaultOffset}, sizeof(FaultReport));
    }
    fetch(inDram(arguments.weightsBase, tile), kAddend);
    for (uint32_t offset = 0; offset < kTileBytes; offset += 4)
      wordAt(kSum + offset) = wordAt(kSum + offset) + wordAt(kAddend + offset);
    send(kSum, inDram(arguments.outputBase, tile), kTileBytes);
  }
  complete(Port::atomicsAnswered, [&] { Port::add(1, {arguments.doneTile, arguments.doneAddress}, local(kReport)); });
}

asm(R"(
  .section .text.start, "ax"
  .globl _start
_start:
  li sp, 0xFFB01000
  jal add
1:
  j 1b
)");

} // namespace tilewright::adder
