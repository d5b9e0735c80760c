#include "tilewright/sched/Multicasts.h"

using namespace mlir;

namespace tilewright::sched {

std::optional<MulticastGroups> MulticastGroups::of(ChannelOp channel) {
  std::optional<Sharers> sharers = Sharers::of(channel);
  return sharers && !sharers->forwards ? std::optional(MulticastGroups(*sharers)) : std::nullopt;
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
