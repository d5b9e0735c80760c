#include "tilewright/tt/StoredData.h"

#include "tilewright/tt/Index.h"
#include "tilewright/tt/Mesh.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectResourceBlobManager.h"

#include <bit>
#include <cstring>

using namespace mlir;

namespace tilewright::tt {
namespace {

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

/// Copies runs of evenly spaced elements. Those of a transpose take turns, since neighbouring runs read the same lines
/// of the cache.
class RunCopier {
public:
  RunCopier(unsigned elementBytes, int64_t stride) : elementBytes_(elementBytes), stride_(stride) {}

  void add(char *to, const char *from, int64_t count) {
    if (runs_.push_back({to, from, count}); runs_.size() == kRunsAtOnce)
      finish();
  }

  void finish() {
    elementBytes_ == 1   ? copy<uint8_t>()
    : elementBytes_ == 2 ? copy<uint16_t>()
    : elementBytes_ == 4 ? copy<uint32_t>()
                         : copy<uint64_t>();
    runs_.clear();
  }

private:
  static constexpr size_t kRunsAtOnce = 64;
  static constexpr int64_t kElementsOfTurn = 8;

  struct Run {
    char *to;
    const char *from;
    int64_t count;
  };

  template <typename Element>
  void copy() const {
    constexpr auto kBytes = static_cast<int64_t>(sizeof(Element));
    int64_t longest = 0, stride = stride_;
    for (const Run &run : runs_)
      longest = std::max(longest, run.count);
    int64_t turn = std::abs(stride) > 1 ? kElementsOfTurn : longest;
    for (int64_t first = 0; first < longest; first += turn)
      for (Run run : runs_)
        for (int64_t i = first, end = std::min(first + turn, run.count); i < end; ++i)
          std::memcpy(run.to + i * kBytes, run.from + i * stride * kBytes, kBytes);
  }

  unsigned elementBytes_;
  int64_t stride_;
  SmallVector<Run, kRunsAtOnce> runs_;
};

/// The 16-bit type that the resource's name tells, or null.
Type narrowTypeOf(DenseResourceElementsAttr resource) {
  Builder builder(resource.getContext());
  for (Type type : {builder.getBF16Type(), builder.getF16Type()})
    if (resource.getRawHandle().getKey().starts_with(StoredData::resourceNameFor(type)))
      return type;
  return nullptr;
}

void widenHalves(ArrayRef<char> halves, bool isBFloat16, char *floats) {
  for (size_t i = 0; i < halves.size() / sizeof(uint16_t); ++i) {
    uint16_t half = 0;
    std::memcpy(&half, halves.data() + i * sizeof(half), sizeof(half));
    float real =
        isBFloat16 ? std::bit_cast<float>(uint32_t{half} << 16) : static_cast<float>(std::bit_cast<_Float16>(half));
    std::memcpy(floats + i * sizeof(real), &real, sizeof(real));
  }
}

} // namespace

StringRef StoredData::resourceNameFor(Type element) {
  return element.isBF16() ? "bf16_weights" : element.isF16() ? "f16_weights" : "weights";
}

TypedAttr StoredData::widenedInPlace(TypedAttr constant) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(constant);
  if (!resource || narrowTypeOf(resource) != resource.getType().getElementType())
    return nullptr;
  return DenseResourceElementsAttr::get(resource.getType().clone(Float32Type::get(constant.getContext())),
                                        resource.getRawHandle());
}

uint64_t StoredData::bitsAt(int64_t position) const {
  ArrayRef<char> element = bytes().slice(position * storedBytes(), storedBytes());
  uint64_t bits = 0;
  if (narrow_)
    widenHalves(element, narrow_.isBF16(), reinterpret_cast<char *>(&bits));
  else
    std::memcpy(&bits, element.data(), element.size());
  return bits;
}

ArrayRef<char> StoredData::read(int64_t first, int64_t count, std::vector<char> &buffer) const {
  ArrayRef<char> stored = bytes().slice(first * storedBytes(), count * storedBytes());
  if (!narrow_)
    return stored;
  buffer.resize(count * sizeof(float));
  widenHalves(stored, narrow_.isBF16(), buffer.data());
  return buffer;
}

void StoredData::widen() {
  if (!narrow_)
    return;
  std::vector<char> wide;
  (void)read(0, type_.getNumElements(), wide);
  owned_ = std::move(wide);
  narrow_ = nullptr;
}

std::optional<StoredData> StoredData::of(Value tensor, ConstantData::Chip chip) {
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
  StoredData data;
  data.type_ = typeOf(tensor);
  unsigned size = data.storedBytes();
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
    data.narrow_ = elementTypeOf(tensor).isF32() ? narrowTypeOf(resource) : nullptr;
    if (data.borrowed_.size() != static_cast<size_t>(data.type_.getNumElements()) * data.storedBytes())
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

std::optional<StoredData> StoredData::of(const Access &access, ConstantData::Chip chip) {
  auto throughViews = [&](Value tensor) {
    return tensor.getDefiningOp<ViewOp>() ? of(Access::of(tensor), chip) : of(tensor, chip);
  };
  std::optional<StoredData> source = throughViews(access.source);
  if (!source)
    return std::nullopt;
  std::vector<StoredData> indices;
  for (const Access &index : access.indices) {
    std::optional<StoredData> values = of(index, chip);
    if (!values)
      return std::nullopt;
    indices.push_back(std::move(*values));
  }
  RankedTensorType sourceType = source->type_;
  StoredData result;
  result.type_ = RankedTensorType::get(access.shape, sourceType.getElementType());
  if (access.isReshape()) {
    source->type_ = result.type_;
    return source;
  }

  uint64_t fill = access.fill ? bitsOf(access.fill) : 0;
  if (fill != 0)
    source->widen();
  result.narrow_ = source->narrow_;
  unsigned size = result.storedBytes();
  result.owned_.resize(result.type_.getNumElements() * size);
  if (result.owned_.empty())
    return result;
  AffineExpr position = simplify(linearize(access.map.getResults(), sourceType.getShape(), sourceType.getContext()),
                                 {access.shape, access.bounds});
  Shape shape = access.shape.empty() ? Shape{1} : access.shape, index(shape.size(), 0), symbols(indices.size());
  int64_t width = shape.back(), done = 0;
  std::optional<int64_t> stride = access.isPlain() ? coefficientOf(position, shape.size() - 1) : std::nullopt;
  RunCopier copier(size, stride.value_or(0));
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
      copier.add(to, source->bytes().data() + first * size, count);
    }
  } while (nextRow(index, shape));
  copier.finish();
  return result;
}

} // namespace tilewright::tt
