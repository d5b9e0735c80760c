#include "tilewright/sched/Multicasts.h"

using namespace mlir;

namespace tilewright::sched {

// The workers that differ only in their columns need the same left tiles.
MulticastGroups::MulticastGroups(const MulticastRoute &route, const Sharding &sharding, bool isLeft, int64_t gridWidth)
    : MulticastRoute(route), sharding(sharding), axis(isLeft ? kColumns : kRows), otherAxis(isLeft ? kRows : kColumns),
      members(sharding.parts[axis]), stride(sharding.strides[axis]), groups(sharding.parts[otherAxis]),
      gridWidth(gridWidth) {}

std::optional<MulticastGroups> MulticastGroups::of(ChannelOp channel) {
  if (!channel || !channel.getMulticast())
    return std::nullopt;
  return MulticastGroups(MulticastRoute::of(channel.getMulticastAttr()),
                         *valueOf(cast<ComputeOp>(channel->getParentOp()).getShardingAttr()),
                         channel.getCargo() == Cargo::Left, chipOf(channel).workerColumns);
}

SmallVector<Multicast, 0> MulticastGroups::list() const {
  SmallVector<Multicast, 0> multicasts;
  for (int64_t batch : llvm::seq(sharding.parts[kBatches])) {
    for (int64_t part : llvm::seq(groups)) {
      int64_t first = batch * sharding.strides[kBatches] + part * sharding.strides[otherAxis];
      multicasts.push_back({noc, static_cast<uint32_t>(senderOf(first, part)), static_cast<uint32_t>(first),
                            static_cast<uint32_t>(lastOf(first))});
    }
  }
  return multicasts;
}

} // namespace tilewright::sched
