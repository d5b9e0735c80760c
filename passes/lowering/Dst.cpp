#include "passes/lowering/Dst.h"

#include "tilewright/sched/Alignment.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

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

Value zeroBeyond(OpBuilder &builder, Location location, Value value, int64_t columns) {
  Value column = tensix::PositionOp::create(builder, location, builder.getI32Type(), tensix::Axis::Columns);
  return arith::SelectOp::create(builder, location,
                                 arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt, column,
                                                       arith::ConstantIntOp::create(builder, location, columns, 32)),
                                 value,
                                 arith::ConstantOp::create(builder, location, builder.getZeroAttr(value.getType())));
}

int64_t tileBytesOf(WriteOp result) { return tt::tileBytesOf(formatIn(result.getBuffer())); }

} // namespace

tensix::MapOp emitMap(KernelBuilder &kernel, const Slots &inputs, ArrayRef<int32_t> outputs, ScalarBuilder body) {
  kernel.useSlots(*llvm::max_element(outputs) + 1);
  return tensix::buildMap(kernel.builder(), kernel.compute().getLoc(), inputs, outputs, kernel.rows(), body);
}

tensix::ReduceOp emitReduce(KernelBuilder &kernel, tensix::Axis axis, const Slots &slots, mlir::Region &combiner) {
  return tensix::buildReduction(kernel.builder(), kernel.compute().getLoc(), axis, slots, kernel.rows(),
                                copyOf(combiner));
}

OperandGroup::OperandGroup(KernelBuilder &kernel, MutableArrayRef<OpOperand> operands, int64_t firstSlot, Cargo cargo,
                           int64_t results)
    : kernel_(kernel) {
  for (OpOperand &operand : operands) {
    TileReader reader(kernel, operand);
    reader.clearsColumns = false;
    operands_.push_back({reader, reader.isSteady() ? Steady : Changing});
    if (std::optional<Halo> halo = Halo::of(operand))
      operands_.back().patches.emplace(kernel, operand, *halo, 1, 1);
  }
  for (Pace pace : {Changing, Steady}) {
    int64_t pageBytes = 0;
    for (Operand &operand : operands_) {
      if (operand.pace == pace && operand.reader.isStored()) {
        operand.slot = static_cast<int32_t>(firstSlot++);
        kernel.useSlots(firstSlot);
      }
      pageBytes += operand.takesPageAt(pace) ? operand.pageBytes() : 0;
    }
    // A kept tile lands in its tensor, and its page only says so.
    if (pageBytes == 0 && llvm::any_of(operands_, [&](const Operand &operand) { return operand.isKeptAt(pace); }))
      pageBytes = kSignalPageBytes;
    if (pageBytes > 0)
      fifos_[pace] = kernel.addFifo(pace == Steady ? Cargo::SteadyOperands : cargo, tensix::Thread::Reader,
                                    tensix::Thread::Unpack, pageBytes);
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
    } else if (operand.isKeptAt(pace)) {
      operand.reader.keep(tile);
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
        operand.reader.isInPlace() ? operand.reader.addressOf(tile) : std::exchange(local, local + operand.pageBytes());
    if (&operand != &operands_[0] || !keepsPatch())
      load(operand, tile, address, slotShift);
  }
  if (fifos_[pace] && !(pace == Steady && keepsPatch()))
    kernel_.when(isLastUse, [&] { kernel_.emit<tensix::PopOp>(fifos_[pace]); });
}

void OperandGroup::take(ArrayRef<Word> tile, function_ref<void(Word)> use) {
  TileReader &reader = operands_.front().reader;
  Word page = fifos_[Changing] ? kernel_.front(fifos_[Changing]) : 0;
  use(reader.isInPlace() ? reader.addressOf(tile) : page);
  if (fifos_[Changing])
    kernel_.emit<tensix::PopOp>(fifos_[Changing]);
}

void OperandGroup::add(ArrayRef<Word> tile, Word isLastUse) {
  auto pageOf = [&](Pace pace) { return fifos_[pace] ? kernel_.front(fifos_[pace]) : 0; };
  std::array pages{pageOf(Changing), pageOf(Steady)};
  for (Operand &operand : operands_) {
    TileReader &reader = operand.reader;
    Word &page = pages[operand.pace];
    Word address = reader.isInPlace() ? reader.addressOf(tile) : std::exchange(page, page + operand.pageBytes());
    if (&operand == &operands_[0])
      load(operand, tile, address, -operand.slot);
    else
      kernel_.emit<tensix::AddOp>(reader.loadMode(), address, 0);
  }
  for (Pace pace : {Changing, Steady})
    kernel_.when(!fifos_[pace]    ? 0
                 : pace == Steady ? isLastUse
                                  : 1,
                 [&] { kernel_.emit<tensix::PopOp>(fifos_[pace]); });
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
                       std::optional<tensix::Axis> reduces, int32_t slotShift) {
  auto padded = llvm::find_if(operands_, [](const Operand &each) { return each.reader.access().keptColumns != 0; });
  kernel_.when(
      padded == operands_.end() ? 0 : padded->reader.endsRow(tile),
      [&] { map(tile, leading, outputs, body, reduces, slotShift, /*clearsColumns=*/true); },
      [&] { map(tile, leading, outputs, body, reduces, slotShift, /*clearsColumns=*/false); });
}

void OperandGroup::map(ArrayRef<Word> tile, const Slots &leading, ArrayRef<int32_t> outputs, ScalarBuilder body,
                       std::optional<tensix::Axis> reduces, int32_t slotShift, bool clearsColumns) {
  Slots inputs = leading;
  SmallVector<int32_t> rowValues, columnValues;
  SmallVector<Value> firstPositions;
  for (auto &[reader, pace, patches, ownSlot] : operands_) {
    firstPositions.push_back(reader.isStored() ? nullptr : kernel_.valueOf(reader.firstPosition(tile)));
    if (!reader.isStored())
      continue;
    int32_t slot = ownSlot + (pace == Changing ? slotShift : 0);
    inputs.push_back({slot, reader.elementType()});
    const TileAccess &read = reader.access();
    if (read.isAlikeInRows())
      rowValues.push_back(slot);
    if (read.isAlikeInColumns())
      columnValues.push_back(slot);
  }
  tensix::MapOp map = emitMap(kernel_, inputs, outputs, [&](OpBuilder &builder, ValueRange values) {
    SmallVector<Value> arguments(values.take_front(leading.size()));
    size_t next = leading.size();
    Location location = kernel_.generic().getLoc();
    for (auto [operand, first] : llvm::zip_equal(operands_, firstPositions)) {
      Value value = first ? buildPosition(builder, location, operand.reader.access(), first) : values[next++];
      int64_t kept = clearsColumns ? operand.reader.access().keptColumns : 0;
      arguments.push_back(kept == 0 ? value : zeroBeyond(builder, location, value, kept));
    }
    return body(builder, arguments);
  });
  if (map)
    map.setReduces(reduces);
  if (map && !rowValues.empty())
    map.setRowValues(rowValues);
  if (map && !columnValues.empty())
    map.setColumnValues(columnValues);
}

ResultGroup::ResultGroup(KernelBuilder &kernel, tensix::Thread producer)
    : kernel_(kernel), results_(llvm::map_to_vector(kernel.generic()->getResults(), writeOf)) {
  int64_t pageBytes = 0;
  for (WriteOp result : results_)
    pageBytes += result.getChannel() ? tileBytesOf(result) : 0;
  if (pageBytes > 0)
    fifo_ = kernel.addFifo(Cargo::Results, producer, tensix::Thread::Writer, pageBytes);
}

void ResultGroup::fill(ResultTile tile, function_ref<void(size_t, Word)> produce) {
  Word local = fifo_ ? kernel_.word<tensix::ReserveOp>(fifo_) : 0;
  for (auto [number, result] : llvm::enumerate(results_)) {
    layout::Layout target = layoutOf(result.getBuffer());
    Word slot = target.isOneRow ? tile.slot % target.slots() : tile.slot;
    produce(number, result.getChannel() ? std::exchange(local, local + tileBytesOf(result))
                                        : kernel_.parameter(result.getBuffer()) + slot * tileBytesOf(result));
  }
  if (fifo_)
    kernel_.emit<tensix::PushOp>(fifo_);
}

void ResultGroup::pack(ResultTile tile, ArrayRef<int32_t> slots, bool rectifies) {
  fill(tile, [&](size_t result, Word address) {
    kernel_.emit<tensix::PackOp>(formatIn(results_[result].getBuffer()), slots[result], address, rectifies);
  });
}

void ResultGroup::writePieces(ResultTile tile, const Owners &owners, ArrayRef<Word> places, int64_t elements) {
  if (!fifo_)
    return;
  Word page = kernel_.front(fifo_);
  kernel_.loop(owners.count, [&](Word owner) {
    for (Word local = page; WriteOp result : results_) {
      if (!result.getChannel())
        continue;
      Value buffer = result.getBuffer();
      Word base = kernel_.parameter(buffer) + (isSharded(buffer) ? tile.slot * tileBytesOf(result) : 0);
      int64_t elementBytes = tileBytesOf(result) / kTileElements;
      kernel_.when(isSharded(buffer) ? 1 : kernel_.isFirstCopy & (owner == 0), [&] {
        for (auto [piece, place] : llvm::enumerate(places))
          kernel_.emit<tensix::WriteOp>(local + static_cast<int64_t>(piece) * kFaceSide * kFaceSide * elementBytes,
                                        spaceOf(buffer), formatIn(buffer), base,
                                        isSharded(buffer) ? owners.first + owner * owners.step : tile.number,
                                        place * elementBytes, Word(elements * elementBytes));
      });
      local = local + tileBytesOf(result);
    }
  });
  kernel_.emit<tensix::PopOp>(fifo_);
}

void ResultGroup::writeRow(Word first, Word count) {
  if (!fifo_ || results_.size() > 1 || count.known() == 1 || kernel_.rows() <= kFaceSide || pushedBuffer())
    return kernel_.loop(count, [&](Word each) { write(first + each); });
  Value buffer = results_[0].getBuffer();
  kernel_.loop(count, [&](Word turn) {
    Word each = kernel_.staggered(turn, count);
    kernel_.emit<tensix::WriteOp>(kernel_.front(fifo_, each), spaceOf(buffer), formatIn(buffer),
                                  kernel_.parameter(buffer), first + each, Word(0), Word(tileBytesOf(results_[0])));
  });
  kernel_.loop(count, [&](Word) {
    kernel_.front(fifo_);
    kernel_.emit<tensix::PopOp>(fifo_);
  });
}

Value ResultGroup::pushedBuffer() {
  for (WriteOp result : results_)
    if (isPushed(kernel_.sharding(), Placement::of(bufferTypeOf(result.getBuffer()))))
      return result.getBuffer();
  return nullptr;
}

void ResultGroup::write(Word number) {
  ResultTile tile{number};
  Owners owners;
  if (Value pushed = pushedBuffer()) {
    layout::Layout target = layoutOf(pushed);
    Words index = delinearize(number, target.tiles);
    tile.slot = target.homes()({index[kBatches], index[kRows], index[kColumns]})[1];
    Word rest, part = target.sharding->partsOf(kernel_.worker(), rest)[kColumns];
    int64_t step = target.sharding->strides[kColumns];
    owners = {kernel_.worker() - part * step, target.sharding->parts[kColumns], step};
  }
  // Rows of padding stay behind, but for the zeros that weights have there.
  if (int64_t rows = kernel_.rows(); rows <= kFaceSide && !copiesWeights(kernel_.generic()))
    return writePieces(tile, owners, {0, kFaceSide * kFaceSide}, rows * kFaceSide);
  writePieces(tile, owners, Word(0), kTileElements);
}

} // namespace tilewright::sched
