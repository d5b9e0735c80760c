#include "tilewright/tt/State.h"

#include "tilewright/binary/Journal.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Update.h"

#define GET_OP_CLASSES
#include "tilewright/tt/State.cpp.inc"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// What a generic copies to make `tensor`, or else the tensor itself.
Access originOf(Value tensor) {
  auto copy = tensor.getDefiningOp<GenericOp>();
  if (!copy || copy.isReduction() || copy.getInputs().size() != 1 || copy.getNumResults() != 1 ||
      copy.getBody().front().getTerminator()->getOperand(0) != copy.getBody().getArgument(0))
    return Access::identity(tensor);
  Access access = Access::of(copy.getInputs()[0]);
  return tilesOf(access.source) ? access : Access::identity(tensor);
}

} // namespace

std::string argumentNameOf(FunctionOpInterface function, unsigned number) {
  auto name = function.getArgAttrOfType<StringAttr>(number, kNameAttribute);
  return name ? name.str() : "input" + std::to_string(number);
}

std::string resultNameOf(FunctionOpInterface function, unsigned number) {
  auto name = function.getResultAttrOfType<StringAttr>(number, kNameAttribute);
  return name ? name.str() : "output" + std::to_string(number);
}

BlockArgument argumentNamed(FunctionOpInterface function, StringRef name) {
  for (unsigned number : llvm::seq(function.isExternal() ? 0 : function.getNumArguments()))
    if (argumentNameOf(function, number) == name)
      return function.getArgument(number);
  return nullptr;
}

BlockArgument argumentFedBy(FunctionOpInterface function, unsigned result) {
  auto name = function.getResultAttrOfType<StringAttr>(result, kFeedsAttribute);
  BlockArgument argument = name ? argumentNamed(function, name) : nullptr;
  if (!argument)
    return nullptr;
  // Until types are legal, the types in the signature are the caller's.
  Attribute given = function.getResultAttr(result, kTypeAttribute);
  Attribute taken = function.getArgAttr(argument.getArgNumber(), kTypeAttribute);
  return (given && taken ? given == taken : function.getResultTypes()[result] == argument.getType()) ? argument
                                                                                                     : nullptr;
}

RankedTensorType journalTypeFor(RankedTensorType slice) {
  return slice.clone({kTilesPerJournalEntry * tileCountOf(slice.getShape()), kTileSide, kTileSide});
}

Value retile(OpBuilder &builder, Value tensor, ArrayRef<int64_t> shape, Format format) {
  Access origin = originOf(tensor);
  for (Value stored : {origin.isIdentity() ? origin.source : tensor, tensor})
    if (shapeOf(stored) == shape && tilesOf(stored).getFormat() == format)
      return stored;
  MLIRContext *context = builder.getContext();
  Value copy =
      buildTiledCopy(builder, tensor.getLoc(), origin.reindexed(reshapeMap(shape, origin.shape, context), shape));
  copy.setType(typeOf(copy).cloneWithEncoding(TilesAttr::get(context, format)));
  return copy;
}

LogicalResult verifyUpdate(Operation *update, RankedTensorType state, RankedTensorType slice, RankedTensorType index,
                           RankedTensorType journal, uint64_t axis) {
  Shape shape(state.getShape());
  if (shape.size() < 2 || axis >= shape.size())
    return update->emitOpError("needs one of the state's dimensions");
  if (index.getRank() != 2 || index.getNumElements() == 0 || !index.getElementType().isInteger(32))
    return update->emitOpError("needs a matrix of i32 for its indices");
  shape[axis] = slice.getRank() == state.getRank() ? slice.getShape()[axis] : 0;
  if (slice.getShape() != ArrayRef(shape) || slice.getEncoding() != state.getEncoding() || slice.getNumElements() == 0)
    return update->emitOpError("needs a slice like the state but for its extent along the axis");
  UpdateShapes shapes{state.getShape(), slice.getShape(), index.getShape(), axis};
  if (shape[axis] % index.getShape()[1] != 0 || state.getShape()[axis] % shapes.block() != 0 ||
      shapes.lines() % index.getShape()[0] != 0)
    return update->emitOpError("needs indices that cut the slice and the state into equal blocks");
  if (axis + 1 == shape.size() && (shape[axis] > 1 || index.getNumElements() > 1))
    return update->emitOpError("can replace only one column");
  if (RankedTensorType wanted = journalTypeFor(slice.clone(shapes.tilesOfPieces())); journal != wanted)
    return update->emitOpError("needs a journal like ") << wanted;
  return success();
}

LogicalResult UpdateOp::verify() {
  if (!llvm::all_of(getOperands(), [](Value tensor) { return tilesOf(tensor); }) || !isa<BlockArgument>(getState()) ||
      getResult().getType() != getState().getType())
    return emitOpError("needs tiled tensors, an argument of the function for its state, and a result like that");
  return verifyUpdate(*this, typeOf(getState()), typeOf(getSlice()), typeOf(getIndex()), typeOf(getJournal()),
                      getAxis());
}

} // namespace tilewright::tt
