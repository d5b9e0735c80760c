#include "tilewright/tt/Constants.h"

#include "tilewright/tt/Index.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include <cstring>

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr size_t kLargestDenseBytes = 4096;

void append(std::vector<char> &bytes, uint64_t bits, unsigned size) {
  const char *first = reinterpret_cast<const char *>(&bits);
  bytes.insert(bytes.end(), first, first + size);
}

/// Steps through the rows of `shape`, with the last coordinate 0. False after the last row.
bool nextRow(MutableArrayRef<int64_t> index, ArrayRef<int64_t> shape) {
  for (int64_t dimension = static_cast<int64_t>(shape.size()) - 2; dimension >= 0; --dimension) {
    if (++index[dimension] < shape[dimension])
      return true;
    index[dimension] = 0;
  }
  return false;
}

template <typename Element>
void copyStrided(char *to, const char *from, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * sizeof(Element), from + i * stride * static_cast<int64_t>(sizeof(Element)), sizeof(Element));
}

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
  if (!chip && variationOf(tensor))
    return std::nullopt;
  auto [row, column] = chip.value_or(std::array<int64_t, 2>{});
  if (auto piece = tensor.getDefiningOp<PieceOp>()) {
    Access pieces = Access::of(piece.getPieces());
    MLIRContext *context = tensor.getContext();
    SmallVector<AffineExpr> index{getAffineConstantExpr(row % pieces.shape[0], context),
                                  getAffineConstantExpr(column % pieces.shape[1], context)};
    index.append(dimensionsUpTo(shapeOf(tensor).size(), context));
    return of(pieces.reindexed(AffineMap::get(shapeOf(tensor).size(), 0, index, context), shapeOf(tensor)));
  }
  ConstantData data;
  data.type_ = typeOf(tensor);
  unsigned size = elementBytes(elementTypeOf(tensor));
  if (auto iota = tensor.getDefiningOp<IotaOp>()) {
    int64_t first = iota.getSteps() ? row * (*iota.getSteps())[0] + column * (*iota.getSteps())[1] : 0;
    for (int64_t i = 0; i < data.type_.getNumElements(); ++i)
      append(data.owned_, first + i, size);
    return data;
  }
  auto constant = tensor.getDefiningOp<arith::ConstantOp>();
  if (!constant)
    return std::nullopt;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue())) {
    data.borrowed_ = resource.getData();
    if (data.borrowed_.size() != static_cast<size_t>(data.type_.getNumElements()) * size)
      return std::nullopt;
    return data;
  }
  auto dense = dyn_cast<DenseElementsAttr>(constant.getValue());
  if (!dense)
    return std::nullopt;
  if (dense.isSplat()) {
    uint64_t bits = bitsOf(dense.getSplatValue<TypedAttr>());
    for (int64_t i = 0; i < dense.getNumElements(); ++i)
      append(data.owned_, bits, size);
  } else if (dense.getElementType().isInteger(1)) {
    llvm::append_range(data.owned_, dense.getValues<bool>());
  } else {
    data.borrowed_ = dense.getRawData();
  }
  return data;
}

std::optional<ConstantData> ConstantData::of(const Access &access, Chip chip) {
  auto throughViews = [&](Value tensor) {
    return tensor.getDefiningOp<ViewOp>() ? of(Access::of(tensor), chip) : of(tensor, chip);
  };
  std::optional<ConstantData> source = throughViews(access.source);
  if (!source)
    return std::nullopt;
  std::vector<ConstantData> indices;
  for (const Access &index : access.indices) {
    std::optional<ConstantData> values = of(index, chip);
    if (!values)
      return std::nullopt;
    indices.push_back(std::move(*values));
  }
  RankedTensorType sourceType = source->type_;
  ConstantData result;
  result.type_ = RankedTensorType::get(access.shape, sourceType.getElementType());
  if (access.isReshape()) {
    source->type_ = result.type_;
    return source;
  }

  unsigned size = elementBytes(sourceType.getElementType());
  result.owned_.resize(result.type_.getNumElements() * size);
  if (result.owned_.empty())
    return result;
  AffineExpr position = simplify(linearize(access.map.getResults(), sourceType.getShape(), sourceType.getContext()),
                                 {access.shape, access.bounds});
  Shape shape = access.shape.empty() ? Shape{1} : access.shape, index(shape.size(), 0), symbols(indices.size());
  int64_t width = shape.back(), done = 0;
  std::optional<int64_t> stride = access.isPlain() ? coefficientOf(position, shape.size() - 1) : std::nullopt;
  auto copy = size == 1   ? copyStrided<uint8_t>
              : size == 2 ? copyStrided<uint16_t>
              : size == 4 ? copyStrided<uint32_t>
                          : copyStrided<uint64_t>;
  uint64_t fill = access.fill ? bitsOf(access.fill) : 0;
  do {
    // A row with a fixed stride, as in any transpose or slice of a weight, is one run.
    int64_t run = stride ? width : 1;
    for (int64_t column = 0; column < width; column += run, done += run) {
      index.back() = column;
      char *to = result.owned_.data() + done * size;
      if (llvm::any_of(access.guard, [&](AffineExpr condition) { return evaluate(condition, index) < 0; })) {
        std::memcpy(to, &fill, size);
        continue;
      }
      for (auto [symbol, values, bound] : llvm::zip_equal(symbols, indices, access.bounds)) {
        symbol = llvm::SignExtend64(values.bitsAt(done), values.type_.getElementTypeBitWidth());
        if (symbol < -bound || symbol >= bound)
          return std::nullopt;
        symbol += symbol < 0 ? bound : 0;
      }
      // The verifier cannot bound every map, so a read past the source's end gives zero.
      int64_t first = evaluate(position, index, symbols), step = stride.value_or(0), count = run;
      if (first < 0 || first >= sourceType.getNumElements())
        continue;
      if (step != 0)
        count = std::min(run, (step > 0 ? sourceType.getNumElements() - 1 - first : first) / std::abs(step) + 1);
      copy(to, source->bytes().data() + first * size, count, step);
    }
  } while (nextRow(index, shape));
  return result;
}

TypedAttr ConstantData::attribute(RankedTensorType type, ArrayRef<char> bytes) {
  unsigned size = elementBytes(type.getElementType());
  bool isSplat = !bytes.empty() && bytes.drop_back(size) == bytes.drop_front(size);
  if (isSplat)
    bytes = bytes.take_front(size);
  if (bytes.size() > kLargestDenseBytes)
    return DenseResourceElementsAttr::get(type, "weights", HeapAsmResourceBlob::allocateAndCopyWithAlign(bytes, 8));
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
