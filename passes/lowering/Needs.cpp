#include "passes/lowering/Needs.h"

#include "tilewright/tensix/CheckOps.h"
#include "tilewright/tt/TileAccess.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

/// Whether it only permutes and repeats its source, so that every element of that shows.
bool showsAll(const Access &access) {
  if (!access.isPlain() || llvm::is_contained(access.shape, 0) ||
      !access.map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  return llvm::all_of_zip(access.map.getResults(), shapeOf(access.source), [&](AffineExpr coordinate, int64_t extent) {
    auto dimension = dyn_cast<AffineDimExpr>(coordinate);
    return extent == (dimension ? access.shape[dimension.getPosition()] : 1);
  });
}

} // namespace

void declareNeeds(Operation *call, RegionOp region, ArrayRef<Parameter> parameters) {
  SmallVector<int64_t> needs(parameters.size());
  for (ComputeOp member : region.getOps<ComputeOp>()) {
    GenericOp generic = member.getGeneric();
    for (auto [input, argument] : llvm::zip_equal(generic.getInputs(), generic.getBody().getArguments())) {
      Value buffer = readOf(input) ? bufferOf(input) : nullptr;
      const Parameter *parameter = llvm::find(parameters, Parameter(buffer));
      // The tiles of a lead are another kernel's to read.
      bool isLed = argument.getArgNumber() == 1 && leadOf(member);
      if (parameter != parameters.end() && !isLed && !bufferTypeOf(buffer).getOneRow() && !argument.use_empty() &&
          showsAll(Access::of(input)))
        needs[parameter - parameters.begin()] = tileCountOf(shapeIn(buffer));
    }
  }
  if (llvm::any_of(needs, [](int64_t tiles) { return tiles > 0; }))
    call->setAttr(tensix::kNeedsAttribute, Builder(call).getDenseI64ArrayAttr(needs));
}

} // namespace tilewright::sched
