// A worker that runs a list of exchanges, so that meshes can be tested without the compiler.

#include "test/runtime/ExchangerProtocol.h"
#include "tilewright/binary/Launch.h"
#include "tilewright/chip/Wormhole.h"
#include "tilewright/firmware/Noc.h"

namespace tilewright::exchanger {
namespace {

using namespace firmware;
using namespace wormhole;
using Port = Noc<0>;

constexpr uint32_t kCounter = 0x1200, kDiscarded = 0x1210, kPosted = 0x1300;

void resolve(volatile BlockLayout &layout) {
  if (!layout.workers)
    layout.base = wordAt(kLaunchAddress + __builtin_offsetof(LaunchArguments, weightsBase) + 4 * layout.base);
}

void exchange(uint32_t original) {
  auto &job = *reinterpret_cast<volatile ExchangeJob *>(kPosted);
  bool permutes = reinterpret_cast<volatile ExchangeJob *>(original)->pattern == ExchangePattern::Permute;
  uint32_t bytes = permutes ? sizeof(ExchangeJob) : __builtin_offsetof(ExchangeJob, routes);
  for (uint32_t offset = 0; offset < bytes; offset += 4)
    wordAt(kPosted + offset) = wordAt(original + offset);
  resolve(job.from);
  resolve(job.to);
  job.doneTile = Port::ownTile();
  job.doneAddress = kCounter;
  storeAndWait(wordAt(kCounter), 0);
  auto &routers = reinterpret_cast<volatile ChipPlace *>(kPlaceAddress)->routers[static_cast<uint32_t>(job.group)];
  for (uint32_t index = 0; index < routers.count; ++index) {
    uint32_t router = noc::highWord(ethernet::tile(routers.tiles >> 4 * index & 15));
    Port::write({Port::ownTile(), kPosted}, {router, kJobAddress}, bytes);
    Port::writeWord(1, {router, kJobPostedAddress}, Port::ownTile());
  }
  while (wordAt(kCounter) != routers.count) {
  }
}

} // namespace

extern "C" void exchangeAll() {
  for (uint32_t index = 0; index < wordAt(kCountAddress); ++index)
    exchange(kJobsAddress + index * sizeof(ExchangeJob));
  auto &launch = *reinterpret_cast<volatile LaunchArguments *>(kLaunchAddress);
  Port::add(1, {launch.doneTile, launch.doneAddress}, {Port::ownTile(), kDiscarded});
}

asm(R"(
  .section .text.start, "ax"
  .globl _start
_start:
  li sp, 0xFFB01000
  jal exchangeAll
1:
  j 1b
)");

} // namespace tilewright::exchanger
