#include "passes/lowering/Dst.h"

#include "tilewright/tensix/VectorOps.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

SmallVector<int32_t> numbersOf(const Slots &slots) {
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
  tensix::YieldOp::create(builder, location, results);
}

/// An iota's value at each position of a tile whose first element is `first`.
Value buildPosition(OpBuilder &builder, Location location, const TileAccess &iota, Value first) {
  Value value = first;
  for (auto [axis, dimension] :
       {std::pair(tensix::Axis::Rows, iota.rowDimension()), std::pair(tensix::Axis::Columns, iota.laneDimension())}) {
    int64_t step = *coefficientOf(iota.access.map.getResult(0), dimension);
    if (step == 0)
      continue;
    Value offset = tensix::PositionOp::create(builder, location, builder.getI32Type(), axis);
    if (step != 1)
      offset = arith::MulIOp::create(builder, location, offset,
                                     arith::ConstantIntOp::create(builder, location, static_cast<int32_t>(step), 32));
    value = arith::AddIOp::create(builder, location, offset, value);
  }
  return value;
}

int64_t bytesOf(Value result) { return tileBytesOf(tilesOf(result).getFormat()); }

} // namespace

Slots slotsFrom(int64_t first, TypeRange types) {
  Slots slots;
  for (Type type : types)
    slots.push_back({static_cast<int32_t>(first++), type});
  return slots;
}

void emitMap(KernelBuilder &kernel, const Slots &inputs, ArrayRef<int32_t> outputs, bool coarse, ScalarBuilder body) {
  kernel.useSlots(*llvm::max_element(outputs) + 1);
  auto map = kernel.emit<tensix::MapOp>(ArrayRef<int32_t>(numbersOf(inputs)), outputs, coarse, IntegerAttr());
  fillVectorRegion(map.getBody(), inputs, body);
  // The unpacker and packer alone convert formats, transpose and broadcast.
  Block &block = map.getBody().front();
  if (map.getInputs() == outputs && llvm::equal(block.getTerminator()->getOperands(), block.getArguments()))
    map.erase();
}

void emitFold(KernelBuilder &kernel, tensix::Axis axis, const Slots &slots, Region &combiner) {
  auto fold = kernel.emit<tensix::FoldOp>(axis, ArrayRef<int32_t>(numbersOf(slots)), IntegerAttr());
  Slots pairs = slots;
  pairs.append(slots);
  fillVectorRegion(fold.getBody(), pairs, copyOf(combiner));
}

OperandGroup::OperandGroup(KernelBuilder &kernel, MutableArrayRef<OpOperand> operands, int64_t fifoBudget)
    : kernel_(kernel) {
  int64_t pageBytes = 0;
  for (OpOperand &operand : operands)
    pageBytes += readers_.emplace_back(kernel, operand).bytes();
  if (pageBytes > 0)
    fifo_ = kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, pageBytes, fifoBudget);
}

void OperandGroup::read(ArrayRef<Word> tile) {
  if (!fifo_)
    return;
  Word local = kernel_.word<tensix::ReserveOp>(fifo_);
  for (TileReader &reader : readers_) {
    if (reader.isStored())
      reader.read(tile, local);
    local = local + reader.bytes();
  }
  kernel_.emit<tensix::PushOp>(fifo_);
}

void OperandGroup::load(int64_t first) {
  if (!fifo_)
    return;
  loaded_.clear();
  Word local = kernel_.word<tensix::FrontOp>(fifo_);
  for (const TileReader &reader : readers_) {
    if (!reader.isStored())
      continue;
    loaded_.push_back({static_cast<int32_t>(first), reader.elementType()});
    kernel_.emit<tensix::LoadOp>(reader.format(), reader.loadMode(), local, first++);
    local = local + reader.bytes();
  }
  kernel_.useSlots(first);
  kernel_.emit<tensix::PopOp>(fifo_);
}

void OperandGroup::map(ArrayRef<Word> tile, const Slots &leading, ArrayRef<int32_t> outputs, bool coarse,
                       ScalarBuilder body) {
  auto firstPositions = llvm::map_to_vector(readers_, [&](TileReader &reader) {
    return reader.isStored() ? nullptr : kernel_.valueOf(reader.firstPosition(tile));
  });
  Slots inputs = leading;
  inputs.append(loaded_);
  emitMap(kernel_, inputs, outputs, coarse, [&](OpBuilder &builder, ValueRange values) {
    SmallVector<Value> arguments(values.take_front(leading.size()));
    size_t next = leading.size();
    for (auto [reader, first] : llvm::zip_equal(readers_, firstPositions))
      arguments.push_back(first ? buildPosition(builder, kernel_.generic().getLoc(), reader.access(), first)
                                : values[next++]);
    return body(builder, arguments);
  });
}

ResultGroup::ResultGroup(KernelBuilder &kernel, tensix::Thread producer, int64_t fifoBudget)
    : kernel_(kernel), results_(kernel.generic().getResults()),
      fifo_(kernel.addFifo(producer, tensix::Thread::Writer, llvm::sum_of(llvm::map_range(results_, bytesOf)),
                           fifoBudget)) {}

bool ResultGroup::areCoarse() const {
  return llvm::all_of(results_, [](Value result) {
    return elementTypeOf(result).isF32() && tilesOf(result).getFormat() == Format::BF16;
  });
}

void ResultGroup::pack(ArrayRef<int32_t> slots) {
  Word local = kernel_.word<tensix::ReserveOp>(fifo_);
  for (auto [result, slot] : llvm::zip_equal(results_, slots)) {
    kernel_.emit<tensix::PackOp>(tilesOf(result).getFormat(), slot, local);
    local = local + bytesOf(result);
  }
  kernel_.emit<tensix::PushOp>(fifo_);
}

void ResultGroup::writePieces(Word tile, function_ref<void(Piece)> forEachPiece) {
  Word local = kernel_.word<tensix::FrontOp>(fifo_);
  for (Value result : results_) {
    forEachPiece([&](Word element, int64_t elements) {
      Word offset = element * (bytesOf(result) / kTileElements);
      kernel_.emit<tensix::WriteOp>(local + offset, spaceOf(result), tilesOf(result).getFormat(),
                                    kernel_.parameter(result), tile, offset,
                                    Word(elements * bytesOf(result) / kTileElements));
    });
    local = local + bytesOf(result);
  }
  kernel_.emit<tensix::PopOp>(fifo_);
}

void ResultGroup::write(Word tile) {
  writePieces(tile, [](Piece piece) { piece(0, kTileElements); });
}

void ResultGroup::writeRow(Word tile, Word row) {
  writePieces(tile, [&](Piece piece) {
    for (int64_t column : {int64_t{0}, kFaceSide})
      piece(faceOrderOf(row, column), kFaceSide);
  });
}

void ResultGroup::writeColumn(Word tile, Word column, Word rows) {
  writePieces(tile, [&](Piece piece) { kernel_.loop(rows, [&](Word row) { piece(faceOrderOf(row, column), 1); }); });
}

} // namespace tilewright::tt
