#include "passes/lowering/Dst.h"

#include "passes/mapping/LoneRows.h"
#include "passes/mapping/RowChains.h"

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

tensix::MapOp emitMap(KernelBuilder &kernel, const Slots &inputs, ArrayRef<int32_t> outputs, ScalarBuilder body) {
  kernel.useSlots(*llvm::max_element(outputs) + 1);
  auto map = kernel.emit<tensix::MapOp>(ArrayRef<int32_t>(numbersOf(inputs)), outputs, /*coarse=*/false, IntegerAttr());
  map.setRows(rowsOf(kernel.generic()));
  fillVectorRegion(map.getBody(), inputs, body);
  // The unpacker and packer alone convert formats, transpose and broadcast.
  Block &block = map.getBody().front();
  if (map.getInputs() != outputs || !llvm::equal(block.getTerminator()->getOperands(), block.getArguments()))
    return map;
  map.erase();
  return nullptr;
}

tensix::FoldOp emitFold(KernelBuilder &kernel, tensix::Axis axis, const Slots &slots, Region &combiner) {
  auto fold = kernel.emit<tensix::FoldOp>(axis, ArrayRef<int32_t>(numbersOf(slots)), IntegerAttr(), kTileSide, false,
                                          false, IntegerAttr());
  fold.setRows(rowsOf(kernel.generic()));
  Slots pairs = slots;
  pairs.append(slots);
  fillVectorRegion(fold.getBody(), pairs, copyOf(combiner));
  return fold;
}

OperandGroup::OperandGroup(KernelBuilder &kernel, MutableArrayRef<OpOperand> operands, int64_t firstSlot,
                           int64_t fifoBudget, ArrayRef<unsigned> inner, int64_t results)
    : kernel_(kernel) {
  for (OpOperand &operand : operands) {
    TileReader reader(kernel, operand);
    bool changes = inner.empty() || static_cast<int64_t>(operands.size()) + results > kValueSlots + 1 ||
                   llvm::any_of(inner, [&](unsigned dimension) { return reader.access().access.dependsOn(dimension); });
    operands_.push_back({reader, changes ? Changing : Steady});
    if (std::optional<Halo> halo = Halo::of(operand))
      operands_.back().patches.emplace(kernel, operand, *halo, 1, 1);
  }
  // Results overwrite the changing operands; with none of those, all might not fit.
  if (llvm::none_of(operands_,
                    [](const Operand &operand) { return operand.pace == Changing && operand.reader.isStored(); }))
    for (Operand &operand : operands_)
      operand.pace = Changing;
  if (keepsPatch())
    operands_[0].pace = Steady;

  for (Pace pace : {Changing, Steady}) {
    int64_t pageBytes = 0;
    for (Operand &operand : operands_) {
      if (operand.pace == pace && operand.reader.isStored()) {
        operand.slot = static_cast<int32_t>(firstSlot++);
        kernel.useSlots(firstSlot);
      }
      pageBytes += operand.takesPageAt(pace) ? operand.pageBytes() : 0;
    }
    // A staged tile lands in its tensor, and its page only says so.
    if (pageBytes == 0 && llvm::any_of(operands_, [&](const Operand &operand) { return operand.isStagedAt(pace); }))
      pageBytes = kSignalPageBytes;
    if (pageBytes > 0) {
      int64_t budget = inner.empty() ? fifoBudget : fifoBudget / 2;
      fifos_[pace] = kernel.addFifo(tensix::Thread::Reader, tensix::Thread::Unpack, pageBytes, budget);
    }
    firstSlot = std::max(firstSlot, results);
  }
}

bool OperandGroup::keepsPatch() const {
  return !operands_.empty() && operands_[0].patches && operands_[0].patches->servesAllSteps();
}

void OperandGroup::finishSteps() {
  if (keepsPatch())
    kernel_.emit<tensix::PopOp>(fifos_[Steady]);
}

void OperandGroup::read(ArrayRef<Word> tile, Pace pace) {
  if (!fifos_[pace])
    return;
  Word local = kernel_.word<tensix::ReserveOp>(fifos_[pace]);
  for (Operand &operand : operands_) {
    if (operand.takesPageAt(pace) && operand.patches) {
      operand.patches->read(tile, 0, 1, std::exchange(local, local + operand.pageBytes()));
    } else if (operand.takesPageAt(pace)) {
      operand.reader.read(tile, std::exchange(local, local + operand.reader.bytes()));
    } else if (operand.isStagedAt(pace)) {
      operand.reader.stage(tile);
    }
  }
  kernel_.emit<tensix::PushOp>(fifos_[pace]);
}

void OperandGroup::load(ArrayRef<Word> tile, Pace pace, int32_t slotShift, Word isLastUse) {
  Word local = fifos_[pace] ? kernel_.front(fifos_[pace]) : 0;
  if (pace == Changing && keepsPatch())
    load(operands_[0], tile, kernel_.front(fifos_[Steady]), slotShift);
  for (Operand &operand : operands_) {
    if (operand.pace != pace || !operand.reader.isStored())
      continue;
    Word address =
        operand.reader.isLocal() ? operand.reader.addressOf(tile) : std::exchange(local, local + operand.pageBytes());
    if (&operand != &operands_[0] || !keepsPatch())
      load(operand, tile, address, slotShift);
  }
  if (fifos_[pace] && !(pace == Steady && keepsPatch()))
    kernel_.when(isLastUse, [&] { kernel_.emit<tensix::PopOp>(fifos_[pace]); });
}

void OperandGroup::load(Operand &operand, ArrayRef<Word> tile, Word address, int32_t slotShift) {
  const TileReader &reader = operand.reader;
  int32_t slot = operand.slot + slotShift;
  kernel_.useSlots(slot + 1);
  if (!operand.patches) {
    kernel_.emit<tensix::LoadOp>(reader.format(), reader.loadMode(), address, slot);
    return;
  }
  auto [first, position, x, y] = operand.patches->placeOf(tile, 0, address);
  kernel_.emit<tensix::WindowLoadOp>(first, position, x, y, ArrayRef<int32_t>(operand.patches->window()),
                                     reader.fillBits(), slot);
}

void OperandGroup::map(ArrayRef<Word> tile, const Slots &leading, ArrayRef<int32_t> outputs, ScalarBuilder body,
                       std::optional<tensix::Axis> folds) {
  Slots inputs = leading;
  SmallVector<int32_t> rowValues, columnValues;
  SmallVector<Value> firstPositions;
  for (auto &[reader, pace, patches, slot] : operands_) {
    firstPositions.push_back(reader.isStored() ? nullptr : kernel_.valueOf(reader.firstPosition(tile)));
    if (!reader.isStored())
      continue;
    inputs.push_back({slot, reader.elementType()});
    const TileAccess &read = reader.access();
    if (!read.access.dependsOn(read.halfDimension()) && !read.access.dependsOn(read.laneDimension()))
      rowValues.push_back(slot);
    if (!read.access.dependsOn(read.rowDimension()))
      columnValues.push_back(slot);
  }
  tensix::MapOp map = emitMap(kernel_, inputs, outputs, [&](OpBuilder &builder, ValueRange values) {
    SmallVector<Value> arguments(values.take_front(leading.size()));
    size_t next = leading.size();
    for (auto [operand, first] : llvm::zip_equal(operands_, firstPositions))
      arguments.push_back(first ? buildPosition(builder, kernel_.generic().getLoc(), operand.reader.access(), first)
                                : values[next++]);
    return body(builder, arguments);
  });
  if (map)
    map.setFolds(folds);
  if (map && !rowValues.empty())
    map.setRowValues(rowValues);
  if (map && !columnValues.empty())
    map.setColumnValues(columnValues);
}

ResultGroup::ResultGroup(KernelBuilder &kernel, tensix::Thread producer, int64_t fifoBudget)
    : kernel_(kernel), results_(kernel.generic()->getResults()) {
  int64_t pageBytes = 0;
  for (OpResult result : results_)
    pageBytes += isLocal(result) ? 0 : bytesOf(result);
  if (pageBytes > 0)
    fifo_ = kernel.addFifo(producer, tensix::Thread::Writer, pageBytes, fifoBudget);
}

void ResultGroup::fill(ResultTile tile, function_ref<void(size_t, Word)> produce) {
  Word local = fifo_ ? kernel_.word<tensix::ReserveOp>(fifo_) : 0;
  Word slot = passesRowByRow(results_[0]) ? tile.slot % tilesIn(shapeOf(results_[0]))[kColumns] : tile.slot;
  for (OpResult result : results_)
    produce(result.getResultNumber(), isLocal(result) ? kernel_.parameter(Value(result)) + slot * bytesOf(result)
                                                      : std::exchange(local, local + bytesOf(result)));
  if (fifo_)
    kernel_.emit<tensix::PushOp>(fifo_);
}

void ResultGroup::pack(ResultTile tile, ArrayRef<int32_t> slots, bool rectifies) {
  fill(tile, [&](size_t result, Word address) {
    kernel_.emit<tensix::PackOp>(tilesOf(results_[result]).getFormat(), slots[result], address, rectifies);
  });
}

void ResultGroup::writePieces(ResultTile tile, const Owners &owners, ArrayRef<Word> places, int64_t elements) {
  if (!fifo_)
    return;
  Word page = kernel_.front(fifo_);
  kernel_.loop(owners.count, [&](Word owner) {
    for (Word local = page; OpResult result : results_) {
      if (isLocal(result))
        continue;
      bool isDealt = static_cast<bool>(tilesOf(result).getDeal());
      Word base = kernel_.parameter(Value(result)) + (isDealt ? tile.slot * bytesOf(result) : 0);
      int64_t elementBytes = bytesOf(result) / kTileElements;
      kernel_.when(isDealt ? 1 : kernel_.isFirstCopy & (owner == 0), [&] {
        for (auto [piece, place] : llvm::enumerate(places))
          kernel_.emit<tensix::WriteOp>(local + static_cast<int64_t>(piece) * kFaceSide * kFaceSide * elementBytes,
                                        spaceOf(result), tilesOf(result).getFormat(), base,
                                        isDealt ? owners.first + owner * owners.step : tile.number,
                                        place * elementBytes, Word(elements * elementBytes));
      });
      local = local + bytesOf(result);
    }
  });
  kernel_.emit<tensix::PopOp>(fifo_);
}

void ResultGroup::writeRow(Word first, Word count) {
  if (!fifo_ || results_.size() > 1 || count.known() == 1 || rowsOf(kernel_.generic()) <= kFaceSide)
    return kernel_.loop(count, [&](Word each) { write(first + each); });
  Value result = results_[0];
  kernel_.loop(count, [&](Word turn) {
    Word each = kernel_.staggered(turn, count);
    kernel_.emit<tensix::WriteOp>(kernel_.front(fifo_, each), spaceOf(result), tilesOf(result).getFormat(),
                                  kernel_.parameter(result), first + each, Word(0), Word(bytesOf(result)));
  });
  kernel_.loop(count, [&](Word) {
    kernel_.front(fifo_);
    kernel_.emit<tensix::PopOp>(fifo_);
  });
}

void ResultGroup::write(Word tile) {
  // Rows of padding stay behind, but for the zeros that weights have there.
  GenericOp generic = kernel_.generic();
  if (int64_t rows = rowsOf(generic); rows <= kFaceSide && !copiesWeights(generic))
    return writePieces({tile}, {}, {0, kFaceSide * kFaceSide}, rows * kFaceSide);
  writePieces({tile}, {}, Word(0), kTileElements);
}

} // namespace tilewright::tt
