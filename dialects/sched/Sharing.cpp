#include "tilewright/sched/Sharing.h"

#include "tilewright/sched/Multicasts.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// A step goes so far along a row, and so far along a column.
int64_t chainsOnOneLink(int64_t step, int64_t gridWidth) {
  return std::max(step % gridWidth, divideUp(step, gridWidth));
}

} // namespace

std::optional<SharedRoute> SharedRoute::of(ChannelOp channel) {
  if (!channel || !channel.isShared())
    return std::nullopt;
  SharingAttr sharing = channel.getForwarding().value_or(channel.getMulticastAttr());
  return SharedRoute{sharing.getNoc(), sharing.getSenders(), sharing.getYields(), channel.getForwarding().has_value()};
}

// The workers that differ only in their columns need the same left tiles.
Sharers::Sharers(const SharedRoute &route, const Sharding &sharding, bool isLeft, int64_t gridWidth)
    : SharedRoute(route), sharding(sharding), axis(isLeft ? kColumns : kRows), otherAxis(isLeft ? kRows : kColumns),
      members(sharding.parts[axis]), stride(sharding.strides[axis]), gridWidth(gridWidth) {}

std::optional<Sharers> Sharers::of(ChannelOp channel) {
  std::optional<SharedRoute> route = SharedRoute::of(channel);
  if (!route)
    return std::nullopt;
  return Sharers(*route, *valueOf(cast<ComputeOp>(channel->getParentOp()).getShardingAttr()),
                 channel.getCargo() == Cargo::Left, chipOf(channel).workerColumns);
}

SmallVector<int64_t> Sharers::readers() const {
  if (!forwards)
    return llvm::map_to_vector<6>(MulticastGroups(*this).list(), [](Multicast each) -> int64_t { return each.sender; });
  Chains chains(*this);
  return llvm::filter_to_vector<6>(llvm::seq(sharding.lastWorker() + 1), [&](int64_t worker) {
    std::optional<Triple> parts = sharding.partsOf(worker);
    if (!parts)
      return false;
    Chains::Chain<int64_t> chain = chains.around(worker, (*parts)[axis]);
    return chain.place == chain.head;
  });
}

Chains::Chains(const Sharers &sharers) : Sharers(sharers), step(stride) {
  // Each chain keeps two members at least, and a step shares a link for each row that it passes.
  for (int64_t longer = 2 * stride; 2 * longer <= members * stride && longer <= (onOneLink() - 1) * gridWidth;
       longer += stride)
    step = chainsOnOneLink(longer, gridWidth) < onOneLink() ? longer : step;
  longest = step == 1 ? std::min(members, gridWidth) : divideUp(members, step / stride);
}

int64_t Chains::onOneLink() const { return chainsOnOneLink(step, gridWidth); }

} // namespace tilewright::sched
