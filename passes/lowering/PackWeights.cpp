#include "passes/lowering/PackWeights.h"

#include "passes/precision/OnePhase.h"
#include "tilewright/sched/LoopNest.h"
#include "tilewright/tt/Formats.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/StoredData.h"

#include <cmath>

using namespace mlir;

namespace tilewright::sched {
namespace {

using Tile = std::array<float, kTileElements>;

/// Tiles in host memory, one at a time.
struct Tiles {
  std::span<std::byte> at(int64_t tile) const {
    return bytes.subspan(tile % interleave.ways * interleave.stride + tile / interleave.ways * tileBytes(format));
  }
  Tile read(int64_t tile) const {
    Tile values;
    untilize(ElementType::F32, std::as_writable_bytes(std::span(values)), 0, {1, kTileSide, kTileSide, format},
             at(tile));
    return values;
  }
  void write(int64_t tile, const Tile &values) const {
    tilize(ElementType::F32, std::as_bytes(std::span(values)), 0, {1, kTileSide, kTileSide, format}, at(tile));
  }

  std::span<std::byte> bytes;
  TileFormat format;
  Interleave interleave;
};

/// Rounding to the bits that one phase takes spares it the bias of cutting the others off. bfp4 keeps fewer anyway.
std::vector<float> preparedForOnePhase(std::span<const std::byte> floats, TileFormat format) {
  constexpr uint32_t kDropped = 24 - kRightPhaseBits;
  constexpr float kLargest = 0x1.Fp127F;
  std::vector<float> values(floats.size() / sizeof(float));
  std::memcpy(values.data(), floats.data(), floats.size());
  for (float &value : values) {
    if (!(std::abs(value) < kLargest))
      continue;
    value *= kOnePhaseGain;
    if (format != TileFormat::BFloat4)
      value = llvm::bit_cast<float>((llvm::bit_cast<uint32_t>(value) + (1U << (kDropped - 1))) >> kDropped << kDropped);
  }
  return values;
}

/// The next multiple of the last of `bits` significant bits that `scale` has.
float roundedUp(float value, float scale, int bits) {
  double unit = std::ldexp(1.0, std::ilogb(scale) + 1 - bits);
  return value == 0 ? 0 : static_cast<float>(std::ceil(value / unit) * unit);
}

/// Raises bounds until both the format and the first fidelity phase hold them exactly.
void roundBoundsUp(MutableArrayRef<float> bounds, TileFormat format) {
  constexpr int kBfp8Bits = 7, kBfp4Bits = 3;
  // For the matrix unit's own roundings.
  constexpr float kMargin = 1.01F;
  // Beyond this the offsets could overflow, and there are none.
  constexpr float kMost = 0x1p60F;
  for (float &bound : bounds)
    bound = bound < kMost ? roundedUp(bound * kMargin, bound * kMargin, kRightPhaseBits) : 0;
  for (size_t first = 0; format != TileFormat::BFloat16 && first < bounds.size(); first += kFaceSide) {
    MutableArrayRef<float> block = bounds.slice(first, kFaceSide);
    int bits = format == TileFormat::BFloat8 ? kBfp8Bits : kBfp4Bits;
    float largest = *llvm::max_element(block);
    largest = roundedUp(largest, largest, bits);
    for (float &bound : block)
      bound = roundedUp(bound, largest, bits);
  }
}

/// For each column, the largest norm that a segment of it can have. `first` is its top tile.
void measureColumns(const Tiles &tiles, const TileLayout &layout, int64_t first, MutableArrayRef<float> norms) {
  // Each tile's sums are kept apart: a running sum would lose small ones beside a large one that has left it.
  std::vector<std::array<double, kTileSide>> squares(layout.tileRows());
  for (auto [row, sums] : llvm::enumerate(squares))
    for (auto [position, value] : llvm::enumerate(tiles.read(first + static_cast<int64_t>(row) * layout.tileColumns())))
      sums[position % kTileSide] += double{value} * value;
  size_t length = std::min<size_t>(squares.size(), kLongestSegment);
  for (auto [column, norm] : llvm::enumerate(norms)) {
    for (size_t top = 0; top + length <= squares.size(); ++top) {
      double sum = 0;
      for (const auto &sums : ArrayRef(squares).slice(top, length))
        sum += sums[column];
      norm = std::max(norm, std::isnan(sum) ? INFINITY : static_cast<float>(std::sqrt(sum)));
    }
  }
}

FailureOr<StoredData> dataOf(Value values, WeightsOp weights, ConstantData::Chip chip) {
  std::optional<StoredData> data = StoredData::of(Access::of(values), chip);
  if (!data)
    return weights.emitError("the data of a constant is missing, or has the wrong size");
  return std::move(*data);
}

LogicalResult packNorms(WeightsOp weights, ConstantData::Chip chip, const Tiles &tiles, const TileLayout &layout) {
  std::vector<float> biases(layout.tileColumns() * kTileSide);
  for (Value bias : weights.getBiases()) {
    FailureOr<StoredData> data = dataOf(bias, weights, chip);
    if (failed(data))
      return failure();
    for (int64_t position : llvm::seq(typeOf(bias).getNumElements())) {
      float &largest = biases[position % layout.columns];
      largest = std::max(largest, std::abs(llvm::bit_cast<float>(static_cast<uint32_t>(data->bitsAt(position)))));
    }
  }
  for (int64_t number : llvm::seq(layout.batch * layout.tileColumns())) {
    int64_t batch = number / layout.tileColumns(), column = number % layout.tileColumns();
    Tile bounds{};
    MutableArrayRef<float> rows = MutableArrayRef<float>(bounds).take_front(2 * kTileSide);
    measureColumns(tiles, layout, batch * layout.tileRows() * layout.tileColumns() + column,
                   rows.take_front(kTileSide));
    llvm::copy(ArrayRef(biases).slice(column * kTileSide, kTileSide), &rows[kTileSide]);
    roundBoundsUp(rows, layout.format);
    tiles.write(layout.tiles() + number, bounds);
  }
  return success();
}

} // namespace

std::optional<ElementType> hostTypeOf(Type type) {
  std::string name = type.isInteger(1)          ? "bool"
                     : type.isUnsignedInteger() ? "u" + std::to_string(type.getIntOrFloatBitWidth())
                     : type.isInteger()         ? "i" + std::to_string(type.getIntOrFloatBitWidth())
                     : type.isBF16()            ? "bf16"
                                                : "f" + std::to_string(type.getIntOrFloatBitWidth());
  for (unsigned number = 0; number < kElementTypeCount; ++number)
    if (nameOf(static_cast<ElementType>(number)) == name)
      return static_cast<ElementType>(number);
  return std::nullopt;
}

LogicalResult packInto(WeightsOp weights, ConstantData::Chip chip, std::span<std::byte> tiles, Interleave interleave) {
  FailureOr<StoredData> data = dataOf(weights.getValues(), weights, chip);
  if (failed(data))
    return failure();
  TileLayout layout = tileLayoutOf(typeOf(weights));
  Tiles packed{tiles, layout.format, interleave};
  // One row of tiles at a time, so that large weights are never held as f32.
  std::vector<char> widened;
  std::vector<std::byte> row(layout.tileColumns() * tileBytes(layout.format));
  for (int64_t number : llvm::seq(layout.batch * layout.tileRows())) {
    int64_t top = number % layout.tileRows() * kTileSide, rows = std::min(kTileSide, layout.rows - top);
    int64_t first = (number / layout.tileRows() * layout.rows + top) * layout.columns;
    ArrayRef<char> bytes = data->read(first, rows * layout.columns, widened);
    std::span<const std::byte> elements = std::as_bytes(std::span(bytes));
    std::vector<float> prepared;
    if (weights.getOnePhase())
      elements = std::as_bytes(std::span(prepared = preparedForOnePhase(elements, layout.format)));
    tilize(*hostTypeOf(elementTypeOf(weights)), elements, 0,
           {1, std::min(kTileSide, layout.rows), layout.columns, layout.format}, row);
    for (int64_t column : llvm::seq(layout.tileColumns()))
      std::copy_n(&row[column * tileBytes(layout.format)], tileBytes(layout.format),
                  packed.at(number * layout.tileColumns() + column).begin());
  }
  return weights.getNorms() ? packNorms(weights, chip, packed, layout) : success();
}

} // namespace tilewright::sched
