#include "passes/lowering/Needs.h"

#include "passes/mapping/TileAccess.h"
#include "tilewright/tensix/CheckOps.h"

using namespace mlir;

namespace tilewright::tt {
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

void declareNeeds(Operation *call, ArrayRef<Operation *> generics, ArrayRef<Parameter> parameters) {
  SmallVector<int64_t> needs(parameters.size());
  for (GenericOp generic : llvm::map_range(generics, llvm::CastTo<GenericOp>)) {
    for (auto [input, argument] : llvm::zip_equal(generic.getInputs(), generic.getBody().getArguments())) {
      Access access = Access::of(input);
      const Parameter *parameter = llvm::find(parameters, Parameter(access.source));
      // What passes within the kernel may reuse a few tiles of room.
      bool isPassedOn = llvm::is_contained(generics, access.source.getDefiningOp());
      if (parameter != parameters.end() && !isPassedOn && !argument.use_empty() && showsAll(access))
        needs[parameter - parameters.begin()] = tileCountOf(shapeOf(access.source));
    }
  }
  if (llvm::any_of(needs, [](int64_t tiles) { return tiles > 0; }))
    call->setAttr(tensix::kNeedsAttribute, Builder(call).getDenseI64ArrayAttr(needs));
}

void declareHolders(Operation *buffer, DealAttr deal) {
  if (deal)
    cast<tensix::BufferOp>(buffer).setHolders(llvm::product_of(deal.getParts()));
}

} // namespace tilewright::tt
