#include "passes/tiling/Patches.h"

#include "passes/cost/Routes.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// What any step has for a page of its inputs.
constexpr int64_t kLargestPage = sched::kSmallChannelBytes / 4;

} // namespace

bool favoursPatches(const Halo &halo, const TileAccess &runs, bool isMultiplied, const Estimates &estimates) {
  // A patch that is mostly skipped would crowd a multicast.
  int64_t cycles = estimates.cyclesOf(halo, isMultiplied);
  return halo.patchFor(1, 1).bytes <= kLargestPage && cycles < estimates.cyclesOf(runs) &&
         (!isMultiplied || cycles <= 2 * estimates.cyclesOf(ReadKind::Transposed));
}

void choosePatches(GenericOp generic, Choices &choices) {
  std::optional<Halo> halo = Halo::find(generic);
  bool isMultiplied = generic.getTiling() == Tiling::Contract;
  int64_t space = kLargestPage - (isMultiplied ? 0 : (std::ssize(generic.getInputs()) - 1) * tileBytesOf(Format::F32));
  if (!halo || halo->patchFor(1, 1).bytes > space ||
      !choices.decide("patches", generic.getLoc(),
                      favoursPatches(*halo, tileAccessOf(generic->getOpOperand(0)), isMultiplied, choices.estimates)))
    return;
  unsigned steps = generic.getTiling() == Tiling::Lanewise ? generic.getReduced() : 0;
  std::optional<Halo> shared = halo->sharedAmongSteps(generic.getDomain(), steps);
  bool readsLess = shared && shared->patchFor(1, 1).bytes <= space &&
                   shared->patchFor(1, 1).faces <
                       halo->patchFor(1, 1).faces * llvm::product_of(generic.getDomain().take_back(steps));
  generic.setPatches(readsLess ? steps : 0);
}

} // namespace tilewright::tt
