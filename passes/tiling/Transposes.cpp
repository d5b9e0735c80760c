// The unpacker transposes only bf16. A wider word goes through it as four bytes, each of which a bf16 holds exactly.

#include "passes/tiling/Transposes.h"

#include "tilewright/tt/Index.h"
#include "tilewright/tt/Scalar.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int kWordBytes = 4;

Access swapped(Value tensor) {
  Shape shape(shapeOf(tensor));
  SmallVector<AffineExpr> index = dimensionsUpTo(shape.size(), tensor.getContext());
  std::swap(shape.back(), shape.end()[-2]);
  std::swap(index.back(), index.end()[-2]);
  return Access::identity(tensor).reindexed(AffineMap::get(shape.size(), 0, index, tensor.getContext()), shape);
}

ValueRange buildTiledMap(OpBuilder &builder, Location location, ValueRange inputs, Format format, ScalarBuilder body) {
  GenericOp map = buildGeneric(builder, location, shapeOf(inputs[0]), inputs, body);
  map.setTiling(Tiling::Lanewise);
  for (Value result : map.getResults())
    result.setType(typeOf(result).cloneWithEncoding(TilesAttr::get(builder.getContext(), format)));
  return map.getResults();
}

} // namespace

Value buildTransposed(OpBuilder &builder, Location location, Value tensor) {
  Format format = tilesOf(tensor).getFormat();
  if (format == Format::BF16)
    return buildTiledCopy(builder, location, swapped(tensor));
  Type word = builder.getI32Type(), real = builder.getF32Type(), element = elementTypeOf(tensor);
  auto constant = [&](OpBuilder &inner, int32_t value) -> Value {
    return arith::ConstantIntOp::create(inner, location, value, 32);
  };
  ValueRange bytes = buildTiledMap(builder, location, tensor, Format::BF16, [&](OpBuilder &inner, ValueRange values) {
    Value bits = inner.createOrFold<arith::BitcastOp>(location, word, values[0]);
    return llvm::map_to_vector(llvm::seq(kWordBytes), [&](int byte) -> Value {
      Value shifted = inner.createOrFold<arith::ShRUIOp>(location, bits, constant(inner, 8 * byte));
      return arith::UIToFPOp::create(inner, location, real,
                                     arith::AndIOp::create(inner, location, shifted, constant(inner, 0xFF)));
    });
  });
  auto turned = llvm::map_to_vector(bytes, [&](Value plane) { return swapped(plane).build(builder, location); });
  return buildTiledMap(builder, location, turned, format, [&](OpBuilder &inner, ValueRange values) {
    // From 2^23 on, a float's low bits count in ones.
    auto halfFrom = [&](int byte) {
      return (Scalar(inner, values[byte + 1]) * 256 + (Scalar(inner, values[byte]) + 0x1p23)).bitcast(word).value();
    };
    Value low = arith::AndIOp::create(inner, location, halfFrom(0), constant(inner, 0xFFFF));
    Value high = arith::ShLIOp::create(inner, location, halfFrom(2), constant(inner, 16));
    return SmallVector<Value>{
        inner.createOrFold<arith::BitcastOp>(location, element, arith::OrIOp::create(inner, location, low, high))};
  })[0];
}

TransposeCost transposeCostOf(Format format, const Estimates &estimates) {
  int64_t plain = estimates.cyclesOf(ReadKind::Transposed) + estimates.tileMove;
  return format == Format::BF16 ? TransposeCost{plain, 1} : TransposeCost{2 * kWordBytes * plain, 2};
}

} // namespace tilewright::tt
