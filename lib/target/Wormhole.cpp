#include "tilewright/chip/Wormhole.h"

#include "lib/target/Architectures.h"
#include "tilewright/chip/L1Map.h"
#include "tilewright/tensor/Tiles.h"

namespace tilewright {
namespace {

using namespace wormhole;

static_assert(4 * kMaxLinks == ethernet::kTiles && kFifos <= kMostFifos);

Chip chipWith(int64_t workerRows) {
  return {.architecture = Architecture::Wormhole,
          .workerColumns = kWorkerColumns,
          .workerRows = workerRows,
          .mostWorkerRows = kWorkerRowsUnharvested,
          .firstWorkerX = kFirstWorker.x,
          .firstWorkerY = kFirstWorker.y,
          .l1Bytes = kL1Bytes,
          .dramChannels = kDramChannels,
          .channelBytes = kDramChannelBytes,
          .channelAlignment = noc::kDramAlignment,
          .l1Alignment = noc::kL1Alignment,
          .nocs = noc::kCount,
          .packetBytes = noc::kMaxBytes,
          .instructionSet = &wormholeInstructions(),
          .dstSlots = int64_t{kDstRows32} * kRowWidth / (int64_t{kTileSide} * kTileSide),
          .vectorRegisters = kWritableVectorRegisters,
          .codeLimit = kCodeLimit,
          .largestCodeReserve = kLargestCodeReserve,
          .argumentsAddress = kArgumentsAddress,
          .maxArguments = kMaxArguments,
          .placeAddress = kPlaceAddress,
          .countersAddress = kCountersAddress,
          .countersBytes = kCountersBytes,
          .monitorAddress = kMonitorAddress,
          .fetchCacheAddress = kFetchLinesAddress,
          .fetchCacheBytes = int64_t{kFetchLines} * kFetchLineBytes,
          .dataStart = kDataStart,
          .fifos = kFifos,
          .multicastCounters = kMulticastCounters,
          .sealBytes = kSealBytes,
          .queuedPrefetches = kQueuedPrefetches,
          .prices = kWormholePrices};
}

std::vector<Target> products() {
  Chip ofMeshes = chipWith(kWorkerRowsN300);
  return {{"n150", chipWith(kWorkerRowsN150)},
          {"n300", ofMeshes, {{1, 2}}},
          {"t3000", ofMeshes, {{2, 4}}},
          {"galaxy", ofMeshes, {{8, 4}, kMaxLinks, {true, true}}}};
}

} // namespace

constinit const Description kWormholeDescription{"wormhole", chipWith, products};

} // namespace tilewright
