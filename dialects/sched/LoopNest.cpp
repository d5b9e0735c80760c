#include "tilewright/sched/LoopNest.h"

using namespace mlir;

namespace tilewright::sched {

ContractionShape::ContractionShape(GenericOp contraction) : halo(Halo::of(contraction->getOpOperand(0))) {
  ArrayRef<int64_t> domain = contraction.getDomain(), matrix = domain.take_back(3);
  batches = llvm::product_of(domain.drop_back(3));
  rows = tilesAlong(matrix[0]);
  columns = tilesAlong(matrix[1]);
  depth = tilesAlong(matrix[2]);
  Access left = Access::of(contraction.getInputs()[0]), right = Access::of(contraction.getInputs()[1]);
  leftTileBytes = tileBytesOf(tilesOf(left.source).getFormat());
  rightTileBytes = tileBytesOf(tilesOf(right.source).getFormat());
  phases = llvm::to_underlying(contraction.getFidelity());
  passes = tilesOf(right.source).getFormat() == Format::BFP4 ? (phases + 1) / 2 : phases;
  isRightCommon = llvm::none_of(llvm::seq(domain.size() - 3), [&](size_t batch) { return right.dependsOn(batch); });
  measuresLeft = usesMatrixUnit(contraction) && !contraction.getSelects();
  measuresRight = measuresLeft && !rightWeightsOf(contraction);
}

Blocking Blocking::of(ComputeOp contraction) {
  BlockingAttr attribute = contraction.getBlockingAttr();
  auto isForwarded = [&](Cargo cargo) {
    ChannelOp channel = findChannel(contraction, cargo);
    return channel && channel.getForwarding();
  };
  return {.width = attribute.getWidth(),
          .height = attribute.getHeight(),
          .subblocks = attribute.getSubblocks(),
          .bands = attribute.getBands(),
          .depth = attribute.getDepth(),
          .lead = attribute.getLead(),
          .streams = attribute.getStreams(),
          .stays = attribute.getStays(),
          .forwards = {isForwarded(Cargo::Left), isForwarded(Cargo::Right)},
          .hasAffinity = contraction.getOrder().getNumbering() == Numbering::BankAffinity};
}

BlockingAttr Blocking::attribute(MLIRContext *context) const {
  return BlockingAttr::get(context, width, subblocks, depth, streams, height, bands, stays, lead);
}

LoopNest::LoopNest(const ContractionShape &shape, const Sharding &sharding, const Blocking &blocking)
    : Blocking(blocking), shape(shape), sharding(sharding), bandsEach_(divideUp(sharding.block[kRows], height)),
      panelsEach_(divideUp(sharding.block[kColumns], subblocks * width)), chunks_(divideUp(shape.depth, depth)) {
  int64_t mostChunks = shape.depth <= kLongestSegment ? chunks_ : std::max<int64_t>(kLongestSegment / depth, 1);
  segments_ = shape.measuresLeft ? divideUp(chunks_, std::min(mostChunks, kMostPages)) : 1;
}

LoopNest::LoopNest(const ContractionShape &shape, ComputeOp compute)
    : LoopNest(shape, *valueOf(compute.getShardingAttr()), Blocking::of(compute)) {
  ReadOp right = readOf(compute.getGeneric().getInputs()[1]);
  isLeftInPlace = readOf(compute.getGeneric().getInputs()[0]).getInPlace();
  isRightInPlace = right.getInPlace();
  holdsNorms = isRightInPlace && bufferTypeOf(right.getBuffer()).getNorms();
}

const Halo::Patch &LoopNest::patch() const {
  return patch_ ? *patch_ : patch_.emplace(shape.halo->patchFor(bands * height, depth));
}

// One page is left to the channel, which names the lead's buffer.
int64_t LoopNest::longestLead() const {
  bool isUsedOnce = !isRightInPlace && !keepsRight() && !shape.measuresRight && sharding.parts[kRows] == 1;
  return isUsedOnce ? std::min(chunks(), right().turns + lead - 1) : 0;
}

bool LoopNest::isPossible(int64_t largestSubblock) const {
  if (slots() > largestSubblock || depth > shape.depth ||
      (shape.halo ? shape.halo->depthUpTo(depth) != depth || patch().stripBytes() > kMostStripRows * kStripRowBytes
                  : bands != 1))
    return false;
  if (stays && (subblocks != 1 || !keepsRight() || panelsEach() == 1))
    return false;
  if (lead < 0 || (lead > 0 && lead > longestLead()) || (hasAffinity && width != 1))
    return false;
  // A segment's sum needs a slot in which to meet the earlier ones'.
  if (shape.measuresLeft && (depth > kLongestSegment || (segments() > 1 && slots() >= kDstSlots)))
    return false;
  return std::max({left().held, right().held, leftNorms().held}) <= kMostPages;
}

Paging LoopNest::left() const {
  if (isLeftInPlace)
    return {};
  return {shape.halo ? patch().bytes : height * depth * shape.leftTileBytes, leftPasses() * pagedBandsEach() * chunks(),
          keepsLeft()          ? chunks() * (stays ? pagedBandsEach() : 1)
          : shape.measuresLeft ? chunksPerSegment()
                               : 1};
}

Paging LoopNest::right() const {
  if (isRightInPlace)
    return {};
  int64_t panel = subblocks * chunks();
  return {depth * width * shape.rightTileBytes, panelsFetched() * panel * (streams ? bandsEach() : 1) - lead,
          keepsRight()          ? panel * (stays ? 2 : 1)
          : shape.measuresRight ? chunksPerSegment()
                                : 1};
}

// The unpack thread frees a page of norms before it starts on the next, so one that the worker fills needs no spare.
Paging LoopNest::leftNorms() const {
  int64_t pages = !shape.measuresLeft ? 0 : keepsLeft() ? segments() * (stays ? pagedBandsEach() : 1) : 1;
  return {bands * height * shape.leftTileBytes, pages, pages};
}

Paging LoopNest::rightNorms() const {
  if (!shape.measuresLeft || holdsNorms)
    return {};
  int64_t held = !keepsRightNorms() ? 1 : subblocks * (shape.measuresRight ? segments() : 1);
  bool isReadAgain = batchesEach() * panelsEach() * subblocks * (keepsRightNorms() ? 1 : bandsEach()) > held;
  return {width * shape.rightTileBytes, held + (!shape.measuresRight && isReadAgain ? 1 : 0), held};
}

} // namespace tilewright::sched
