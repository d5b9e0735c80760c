#include "tilewright/tt/State.h"

#include "tilewright/binary/Journal.h"
#include "tilewright/tensor/Tiles.h"
#include "tilewright/tt/Index.h"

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

RankedTensorType journalTypeFor(Value slice) {
  ArrayRef<int64_t> shape = shapeOf(slice);
  int64_t tiles = TileLayout{llvm::product_of(shape.drop_back(2)), shape[shape.size() - 2], shape.back()}.tiles();
  return RankedTensorType::get({kTilesPerJournalEntry * tiles, kTileSide, kTileSide}, elementTypeOf(slice),
                               TilesAttr::get(slice.getContext(), tilesOf(slice).getFormat(), Memory::Unplaced, 0));
}

Value retile(OpBuilder &builder, Value tensor, ArrayRef<int64_t> shape, Format format) {
  Access origin = originOf(tensor);
  for (Value stored : {origin.isIdentity() ? origin.source : tensor, tensor})
    if (shapeOf(stored) == shape && tilesOf(stored).getFormat() == format)
      return stored;
  MLIRContext *context = builder.getContext();
  Value copy =
      buildTiledCopy(builder, tensor.getLoc(), origin.reindexed(reshapeMap(shape, origin.shape, context), shape));
  copy.setType(typeOf(copy).cloneWithEncoding(TilesAttr::get(context, format, Memory::Unplaced, 0)));
  return copy;
}

LogicalResult UpdateOp::verify() {
  if (!llvm::all_of(getOperands(), [](Value tensor) { return tilesOf(tensor); }) || !tilesOf(getResult()))
    return emitOpError("needs tiled tensors");
  Shape slice(shapeOf(getState()));
  if (slice.size() < 2 || getAxis() >= slice.size() || !isa<BlockArgument>(getState()))
    return emitOpError("needs an argument of the function, and one of its dimensions");
  slice[getAxis()] = 1;
  Format format = tilesOf(getState()).getFormat();
  if (shapeOf(getSlice()) != ArrayRef(slice) || shapeOf(getResult()) != shapeOf(getState()) ||
      tilesOf(getSlice()).getFormat() != format || tilesOf(getResult()).getFormat() != format)
    return emitOpError("needs a result like the state, and a slice like it but for an extent of 1 along the axis");
  if (typeOf(getIndex()).getNumElements() != 1 || !elementTypeOf(getIndex()).isInteger(32))
    return emitOpError("needs one i32 for an index");
  if (!tilesOf(getJournal()) || tilesOf(getJournal()).getFormat() != format ||
      shapeOf(getJournal()) != journalTypeFor(getSlice()).getShape())
    return emitOpError("needs a journal like ") << journalTypeFor(getSlice());
  return success();
}

} // namespace tilewright::tt
