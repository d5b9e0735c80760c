#include "tilewright/tt/Constants.h"

#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/StoredData.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include <cstring>

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr size_t kLargestDenseBytes = 4096;

} // namespace

unsigned ConstantData::elementBytes(Type elementType) {
  return llvm::divideCeil(elementType.getIntOrFloatBitWidth(), 8);
}

uint64_t ConstantData::bitsAt(int64_t position) const {
  unsigned size = elementBytes(type_.getElementType());
  uint64_t bits = 0;
  std::memcpy(&bits, bytes().data() + position * size, size);
  return bits;
}

std::optional<ConstantData> ConstantData::of(Value tensor, Chip chip) {
  return isConstant(tensor) || tensor.getDefiningOp<IotaOp>() ? of(Access::identity(tensor), chip) : std::nullopt;
}

std::optional<ConstantData> ConstantData::of(const Access &access, Chip chip) {
  std::optional<StoredData> stored = StoredData::of(access, chip);
  if (!stored)
    return std::nullopt;
  stored->widen();
  ConstantData data;
  data.type_ = stored->type_;
  data.borrowed_ = stored->borrowed_;
  data.owned_ = std::move(stored->owned_);
  return data;
}

TypedAttr ConstantData::attribute(RankedTensorType type, ArrayRef<char> bytes) {
  unsigned size = elementBytes(type.getElementType());
  bool isSplat = !bytes.empty() && bytes.drop_back(size) == bytes.drop_front(size);
  if (isSplat)
    bytes = bytes.take_front(size);
  if (bytes.size() > kLargestDenseBytes)
    return DenseResourceElementsAttr::get(type, StoredData::resourceNameFor(type.getElementType()),
                                          HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, 8));
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, ArrayRef(SmallVector<bool>(bytes.begin(), bytes.end())));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

bool isConstant(Value tensor) { return isa_and_present<arith::ConstantOp, PieceOp>(tensor.getDefiningOp()); }

TypedAttr splatOf(Value tensor) {
  auto constant = tensor.getDefiningOp<arith::ConstantOp>();
  auto splat = constant ? dyn_cast<SplatElementsAttr>(constant.getValue()) : nullptr;
  return splat && !splat.empty() ? splat.getSplatValue<TypedAttr>() : nullptr;
}

uint64_t bitsOf(TypedAttr scalar) {
  auto real = dyn_cast<FloatAttr>(scalar);
  return (real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(scalar).getValue()).getZExtValue();
}

} // namespace tilewright::tt
