#include "tilewright/tensix/Slots.h"

using namespace mlir;

namespace tilewright::tensix {
namespace {

SmallVector<int32_t> slotNumbersOf(const Slots &slots) {
  return llvm::map_to_vector(slots, [](const Slot &slot) { return slot.number; });
}

Value real(OpBuilder &builder, Location location, float value) {
  return arith::ConstantOp::create(builder, location, builder.getF32FloatAttr(value));
}

void fillVectorRegion(Region &region, const Slots &arguments, ScalarBuilder body) {
  OpBuilder builder(region.getContext());
  Location location = region.getLoc();
  Block *block = builder.createBlock(&region);
  auto values = llvm::map_to_vector(arguments, [&](const Slot &slot) -> Value {
    if (!slot.type.isInteger(1))
      return block->addArgument(slot.type, location);
    return arith::CmpFOp::create(builder, location, arith::CmpFPredicate::UNE,
                                 block->addArgument(builder.getF32Type(), location), real(builder, location, 0));
  });
  auto results = llvm::map_to_vector(body(builder, values), [&](Value value) -> Value {
    if (!value.getType().isInteger(1))
      return value;
    Value one = real(builder, location, 1), zero = real(builder, location, 0);
    return arith::SelectOp::create(builder, location, value, one, zero);
  });
  YieldOp::create(builder, location, results);
}

} // namespace

Slots slotsFrom(int64_t first, TypeRange types) {
  Slots slots;
  for (Type type : types)
    slots.push_back({static_cast<int32_t>(first++), type});
  return slots;
}

SmallVector<int32_t> firstSlots(size_t count) { return llvm::to_vector(llvm::seq(static_cast<int32_t>(count))); }

MapOp buildMap(OpBuilder &builder, Location location, const Slots &inputs, ArrayRef<int32_t> outputs, uint32_t rows,
               ScalarBuilder body) {
  auto map = MapOp::create(builder, location, ArrayRef<int32_t>(slotNumbersOf(inputs)), outputs, /*coarse=*/false,
                           IntegerAttr(), rows);
  fillVectorRegion(map.getBody(), inputs, body);
  // The unpacker and packer alone convert formats, transpose and broadcast.
  Block &block = map.getBody().front();
  if (map.getInputs() != outputs || !llvm::equal(block.getTerminator()->getOperands(), block.getArguments()))
    return map;
  map.erase();
  return nullptr;
}

ReduceOp buildReduction(OpBuilder &builder, Location location, Axis axis, const Slots &slots, uint32_t rows,
                        ScalarBuilder combiner) {
  auto reduction = ReduceOp::create(builder, location, axis, ArrayRef<int32_t>(slotNumbersOf(slots)), IntegerAttr(),
                                    rows, false, false, IntegerAttr());
  Slots pairs = slots;
  pairs.append(slots);
  fillVectorRegion(reduction.getBody(), pairs, combiner);
  return reduction;
}

} // namespace tilewright::tensix
