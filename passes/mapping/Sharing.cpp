#include "passes/mapping/Sharing.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// If both factors are shared, the groups of one are rows and those of the other columns, which cross. NoC 0 is the
/// slower, since it carries the reads too, so it gets the lighter load. A column's counts twice: all that its sender
/// reads comes down the same links.
bool takesNoc0(const BlockPlan &plan, unsigned input) {
  bool isLeftInRows = plan.deal.steps[kColumns] == 1;
  Paging rows = isLeftInRows ? plan.left() : plan.right(), columns = isLeftInRows ? plan.right() : plan.left();
  bool areRowsLighter = rows.turns * rows.pageBytes <= 2 * columns.turns * columns.pageBytes;
  return (isLeftInRows == (input == 0)) == areRowsLighter;
}

} // namespace

Sharing::Sharing(const BlockPlan &plan, unsigned input, const std::optional<Deal> &source, bool isOtherShared)
    : axis(input == 0 ? kColumns : kRows), otherAxis(input == 0 ? kRows : kColumns), members(plan.deal.parts[axis]),
      step(plan.deal.steps[axis]), groups(plan.deal.parts[otherAxis]),
      noc(isOtherShared && takesNoc0(plan, input) ? 0 : 1) {
  const Deal &deal = plan.deal;
  bool hasLineToItself = llvm::all_of(kAxes, [&](unsigned each) {
    return each == axis || deal.parts[each] == 1 ||
           (step == 1 ? deal.steps[each] % kGridWidth == 0 : deal.steps[each] < kGridWidth);
  });
  bool holdsTiles =
      source && source->steps[otherAxis] == deal.steps[otherAxis] && source->each[otherAxis] == deal.each[otherAxis];
  isDiagonal = step == 1 && members <= kGridWidth && hasLineToItself && !holdsTiles;
  yields = isOtherShared && hasLineToItself;
}

std::optional<Sharing> Sharing::of(GenericOp contraction, unsigned input) {
  BlockPlan plan(contraction);
  auto isShared = [&](unsigned which) {
    return (which == 0 ? plan.left() : plan.right()).multicasts && !isLocal(contraction->getOpOperand(which));
  };
  if (!isShared(input))
    return std::nullopt;
  // The links of a chain run at once, so they must agree on their senders.
  bool isLink = contraction->hasAttr(kChainedAttribute) || llvm::any_of(contraction->getOperands(), [](Value operand) {
                  return passesRowByRow(Access::of(operand).source);
                });
  Value source = Access::of(contraction->getOperand(input)).source;
  return Sharing(plan, input, isLink ? std::nullopt : Deal::of(tilesOf(source).getDeal()), isShared(1 - input));
}

SmallVector<Multicast, 0> multicastsOf(Operation *link) {
  SmallVector<Multicast, 0> multicasts;
  auto generic = dyn_cast<GenericOp>(link);
  for (unsigned input = 0; input < 2 && generic && generic.getBlocking(); ++input) {
    std::optional<Sharing> sharing = Sharing::of(generic, input);
    if (!sharing)
      continue;
    Deal deal = Deal::of(generic.getDealAttr()).value_or(Deal());
    for (int64_t batch : llvm::seq(deal.parts[kBatches])) {
      for (int64_t part : llvm::seq(sharing->groups)) {
        int64_t first = batch * deal.steps[kBatches] + part * deal.steps[sharing->otherAxis];
        multicasts.push_back({sharing->noc, static_cast<uint32_t>(sharing->senderOf(first, part)),
                              static_cast<uint32_t>(first), static_cast<uint32_t>(sharing->lastOf(first))});
      }
    }
  }
  return multicasts;
}

} // namespace tilewright::tt
