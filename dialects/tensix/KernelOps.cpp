#include "tilewright/tensix/KernelOps.h"

#include "tilewright/target/InstructionSet.h"
#include "tilewright/target/Peers.h"
#include "tilewright/tt/Primitives.h"

using namespace mlir;

namespace tilewright::tensix {
namespace {

constexpr uint32_t kTileRows = 32;

LogicalResult verifyRange(Operation *op, StringRef name, uint32_t value, uint32_t least, uint32_t most) {
  if (value >= least && value <= most)
    return success();
  return op->emitOpError() << "needs " << name << " from " << least << " to " << most << ", not "
                           << static_cast<int32_t>(value);
}

/// The slots in a section of Dst, as set by the kernel around `op`.
uint32_t slotsAt(Operation *op) {
  uint32_t slots = tt::chipOf(op).dstSlots;
  for (Block *block = op->getBlock(); block; block = block->getParentOp() ? block->getParentOp()->getBlock() : nullptr)
    if (auto begins = block->getOps<BeginOp>(); !begins.empty())
      return (*begins.begin()).getDstSections() == 2 ? slots / 2 : slots;
  return slots;
}

/// No deeper operand fits in L1.
constexpr uint32_t kMaxDepth = 1024;

LogicalResult verifySlot(Operation *op, uint32_t slot, uint32_t width = 1) {
  return success(succeeded(verifyRange(op, "a width", width, 1, slotsAt(op))) &&
                 succeeded(verifyRange(op, "a slot", slot, 0, slotsAt(op) - width)));
}

template <typename Op>
LogicalResult verifyRightTiles(Op op) {
  if (op.getRightFormat() == tt::Format::F32 || op.getRightFormat() == tt::Format::I32)
    return op.emitOpError("needs right tiles of bf16, bfp8 or bfp4");
  if (op.getRightMode() == LoadMode::Row)
    return op.emitOpError("needs plain or transposed right tiles");
  return verifySlot(op, op.getSlot(), op.getWidth());
}

template <typename Op>
LogicalResult verifySteps(Op op) {
  return success(succeeded(verifyRange(op, "a depth", op.getDepth(), 1, kMaxDepth)) &&
                 succeeded(verifyRange(op, "a gap", op.getGap(), 0, kMaxDepth * 2)));
}

template <typename Op>
LogicalResult verifyProducts(Op op) {
  constexpr uint32_t kPhases = 4;
  return success(succeeded(verifyRightTiles(op)) && succeeded(verifySteps(op)) &&
                 succeeded(verifyRange(op, "phases", op.getPhases(), 1, kPhases)));
}

LogicalResult verifyDistance(Operation *op, int32_t bytes, uint32_t most) {
  if (bytes % kStripRowBytes != 0)
    return op->emitOpError() << "needs distances that are multiples of " << kStripRowBytes << ", not " << bytes;
  return verifyRange(op, "a distance", bytes, 0, most);
}

LogicalResult verifyWindow(Operation *op, ArrayRef<int32_t> numbers) {
  if (numbers.size() != numbersOf(Window()).size())
    return op->emitOpError() << "needs a window of " << numbersOf(Window()).size() << " numbers";
  auto window = fieldsOf<Window>(numbers);
  int64_t shorter = 1, step = window.stride;
  for (auto [period, rows] : window.jumps) {
    if (failed(verifyRange(op, "a period", period, 2, kEndless)))
      return failure();
    if ((period != kEndless && period % shorter != 0) || (step += rows) < 0)
      return op->emitOpError("needs periods of which each divides the next, and jumps that never lead back");
    shorter = period;
  }
  auto rows = static_cast<uint32_t>(std::min<int64_t>(window.rowsUnder(kTileRows), kEndless));
  return success(succeeded(verifyRange(op, "a stride", window.stride, 1, kMostStripRows)) &&
                 succeeded(verifyRange(op, "a window's rows", rows, 1, kMostStripRows)) &&
                 succeeded(verifyDistance(op, window.stripBytes, kMostStripRows * kStripRowBytes)));
}

LogicalResult verifyFifoAccess(Operation *op) {
  if (!op->getOperand(0).getDefiningOp<FifoOp>())
    return op->emitOpError("needs the result of a tensix.fifo itself");
  return success();
}

/// The FIFO must be one that `suits`, as its `kind` says.
LogicalResult verifyHandOver(Operation *op, bool (*suits)(FifoOp), StringRef kind) {
  if (failed(verifyFifoAccess(op)))
    return failure();
  return suits(op->getOperand(0).getDefiningOp<FifoOp>()) ? success()
                                                          : op->emitOpError("needs a FIFO that is ") << kind;
}

bool isMulticast(FifoOp fifo) { return fifo.getNoc() && !fifo.getForwarded(); }

LogicalResult verifyWholeElements(Operation *op, tt::Format format) {
  if (format == tt::Format::BFP8 || format == tt::Format::BFP4)
    return op->emitOpError("cannot handle ") << stringifyFormat(format) << ", whose elements share exponents";
  return success();
}

/// The parser cannot see an op's module, so only the default chip's instructions are spelled. Others are numbers.
const InstructionSet &spelledInstructions() { return *defaultChip().instructionSet; }

ParseResult parseField(OpAsmParser &parser, const InstructionFormat &instruction, uint32_t &word) {
  SMLoc place = parser.getCurrentLocation();
  std::string name;
  uint32_t value = 0;
  if (parser.parseKeywordOrString(&name) || parser.parseEqual() || parser.parseInteger(value))
    return failure();
  const BitField *field = instruction.findField(name);
  if (!field)
    return parser.emitError(place) << StringRef(instruction.name) << " has no field '" << name << "'";
  if (value > field->limit())
    return parser.emitError(place) << "'" << name << "' holds at most " << field->limit() << ", not " << value;
  word = (word & ~(field->limit() << field->shift)) | value << field->shift;
  return success();
}

ParseResult parseInstruction(OpAsmParser &parser, uint32_t &word) {
  SMLoc place = parser.getCurrentLocation();
  std::string mnemonic;
  if (parser.parseKeywordOrString(&mnemonic))
    return failure();
  const InstructionFormat *instruction = spelledInstructions().table.findNamed(mnemonic);
  if (!instruction)
    return parser.emitError(place) << "'" << mnemonic << "' is not a Tensix instruction";
  word = instruction->base;
  if (parser.parseOptionalLParen())
    return success();
  while (parser.parseOptionalRParen())
    if (parseField(parser, *instruction, word))
      return failure();
  return success();
}

LogicalResult verifySweeps(Operation *op, ArrayRef<int32_t> window, ArrayRef<int32_t> numbers) {
  auto sweeps = fieldsOf<WindowSweeps>(numbers);
  if (numbers.size() != numbersOf(sweeps).size() || sweeps[1].x != 0 || sweeps[2].x != 0)
    return op->emitOpError("needs three sweeps of four numbers, of which only the first moves along a line");
  for (const WindowSweep &sweep : sweeps)
    if (failed(verifyRange(op, "a count", sweep.count, 1, kMaxDepth)) ||
        failed(verifyDistance(op, sweep.bytes, tt::chipOf(op).l1Bytes)))
      return failure();
  return verifyWindow(op, window);
}

} // namespace

LogicalResult ArgumentOp::verify() {
  return verifyRange(*this, "a number", getNumber(), 0, tt::chipOf(*this).maxArguments - 1);
}
LogicalResult BeginOp::verify() {
  constexpr uint32_t kMostInFlight = 64;
  auto isForReader = [](Operation *op) {
    return op->getDialect() != op->getContext()->getLoadedDialect<TensixDialect>() ||
                   isa<BeginOp, EndOp, WorkerOp, WorkerByBankOp, PrefetchOp>(op) ||
                   op->getName().stripDialect() == "fault"
               ? WalkResult::advance()
               : WalkResult::interrupt();
  };
  if (getAlone() && (*this)->getBlock()->walk(isForReader).wasInterrupted())
    return emitOpError("runs alone, so its function may only prefetch");
  return success(succeeded(verifyRange(*this, "dst_sections", getDstSections(), 1, 2)) &&
                 succeeded(verifyRange(*this, "reads in flight", getInFlight(), 1, kMostInFlight)));
}

LogicalResult MeetOp::verify() {
  const Chip &chip = tt::chipOf(*this);
  if (!peersIn(getPeers(), chip.workers()))
    return emitOpError("needs the peers of ") << chip.workers() << " workers, none of which is its own";
  return verifyRange(*this, "a counter", getCounter(), 0, chip.multicastCounters - 1);
}

uint32_t FifoOp::getStride() { return getPageBytes() + (getNoc() ? tt::chipOf(*this).sealBytes : 0); }

LogicalResult FifoOp::verify() {
  const Chip &chip = tt::chipOf(*this);
  if (failed(verifyRange(*this, "a number", getNumber(), 0, chip.fifos - 1)))
    return failure();
  if (!llvm::is_contained({Thread::Reader, Thread::Pack}, getProducer()) ||
      !llvm::is_contained({Thread::Unpack, Thread::Writer}, getConsumer()))
    return emitOpError("must lead from reader or pack, to unpack or writer");
  if ((getAddress() | getPageBytes()) % chip.l1Alignment != 0)
    return emitOpError("needs an address and a page size that are multiples of ") << chip.l1Alignment;
  if (std::optional<uint32_t> noc = getNoc()) {
    if (failed(verifyRange(*this, "a NoC", *noc, 0, chip.nocs - 1)))
      return failure();
    if (getProducer() != Thread::Reader || getConsumer() != Thread::Unpack)
      return emitOpError("must lead from reader to unpack if it is shared");
    if ((getAddress() | getPageBytes()) % chip.sealBytes != 0)
      return emitOpError("needs an address and a page size that are multiples of ")
             << chip.sealBytes << " if it is shared";
  }
  if (getForwarded() && !getNoc())
    return emitOpError("must be `shared on` a NoC if it is forwarded");
  uint64_t bytes = getPageBytes() == 0 ? 0 : getPages() * uint64_t{std::max(getPageBytes(), getStride())};
  uint64_t end = tt::dataEndOf(*this);
  if (bytes == 0 || getAddress() < chip.dataStart || getAddress() + bytes > end)
    return emitOpError() << "needs at least one page, and all of them between " << chip.dataStart << " and " << end;
  return success();
}

LogicalResult ReserveOp::verify() { return verifyFifoAccess(*this); }
LogicalResult PushOp::verify() {
  return verifyHandOver(*this, [](FifoOp fifo) { return !isMulticast(fifo); }, "not shared, or else forwarded");
}
LogicalResult FrontOp::verify() { return verifyFifoAccess(*this); }
LogicalResult SendOp::verify() { return verifyHandOver(*this, isMulticast, "`shared on` a NoC, and not forwarded"); }
LogicalResult ReceiveOp::verify() {
  return verifyHandOver(*this, [](FifoOp fifo) { return fifo.getNoc().has_value(); }, "`shared on` a NoC");
}
LogicalResult ForwardOp::verify() {
  return verifyHandOver(*this, [](FifoOp fifo) { return fifo.getForwarded(); }, "`forwarded`");
}
LogicalResult PopOp::verify() { return verifyFifoAccess(*this); }
LogicalResult FetchOp::verify() { return verifyWholeElements(*this, getFormat()); }
LogicalResult ClearPaddingOp::verify() { return verifyWholeElements(*this, getFormat()); }

LogicalResult LoadOp::verify() {
  if (getMode() != LoadMode::Plain && getFormat() != tt::Format::BF16)
    return emitOpError() << "has the mode " << stringifyLoadMode(getMode()) << " only for bf16";
  return verifySlot(*this, getSlot());
}

LogicalResult AddOp::verify() { return verifySlot(*this, getSlot()); }
LogicalResult AddSumOp::verify() { return verifySlot(*this, getSlot()); }

LogicalResult MaximaOp::verify() { return verifySlot(*this, getSlot()); }
LogicalResult SpreadOp::verify() { return verifySlot(*this, getSlot()); }

LogicalResult PrefetchOp::verify() {
  constexpr uint32_t kLargestTile = 4096, kWidestPitch = 0xFFFF;
  return success(succeeded(verifyRange(*this, "bytes", getBytes(), 1, kLargestTile)) &&
                 succeeded(verifyRange(*this, "a local pitch", getLocalPitch(), 1, kWidestPitch)));
}

LogicalResult ClearOp::verify() { return verifySlot(*this, getSlot(), getWidth()); }
LogicalResult MatmulOp::verify() { return verifyProducts(*this); }
LogicalResult OffsetOp::verify() { return verifyRightTiles(*this); }

LogicalResult SquaresOp::verify() {
  return success(succeeded(verifySteps(*this)) && succeeded(verifySlot(*this, getSlot())) &&
                 succeeded(verifySlot(*this, getLastSlot())));
}

int64_t bytesUnder(const Window &window, const WindowSweeps &sweeps) {
  int64_t bytes = window.rowsUnder(kTileRows) * kStripRowBytes + window.stripBytes;
  for (const WindowSweep &sweep : sweeps)
    bytes += int64_t{sweep.count - 1} * sweep.bytes;
  return bytes;
}

LogicalResult WindowLoadOp::verify() {
  return success(succeeded(verifyWindow(*this, getWindow())) &&
                 succeeded(verifyRange(*this, "a fill", getFill(), 0, UINT16_MAX)) &&
                 succeeded(verifySlot(*this, getSlot())));
}

uint32_t windowsIn(ArrayRef<int32_t> sweeps) {
  auto [inner, middle, outer] = fieldsOf<WindowSweeps>(sweeps);
  return inner.count * middle.count * outer.count;
}

uint32_t WindowMatmulOp::getDepth() { return windowsIn(getSweeps()); }

LogicalResult WindowMatmulOp::verify() {
  return success(succeeded(verifySweeps(*this, getWindow(), getSweeps())) && succeeded(verifyProducts(*this)));
}

LogicalResult WindowSquaresOp::verify() {
  return success(succeeded(verifySweeps(*this, getWindow(), getSweeps())) && succeeded(verifySlot(*this, getSlot())) &&
                 succeeded(verifySlot(*this, getLastSlot())));
}

LogicalResult PackOp::verify() {
  return success(succeeded(verifyWholeElements(*this, getFormat())) && succeeded(verifySlot(*this, getSlot())));
}

LogicalResult IssueOp::verify() {
  const InstructionSet &set = *tt::chipOf(*this).instructionSet;
  if (!set.isTensixInRiscvStream(set.toRiscvStream(getWord())))
    return emitOpError("needs an opcode below 0xC0, or the core would run it as RISC-V code");
  return success();
}

ParseResult IssueOp::parse(OpAsmParser &parser, OperationState &state) {
  uint32_t word = 0;
  OptionalParseResult number = parser.parseOptionalInteger(word);
  if (number.has_value() ? *number : parseInstruction(parser, word))
    return failure();
  state.getOrAddProperties<Properties>().word = parser.getBuilder().getI32IntegerAttr(static_cast<int32_t>(word));
  return success();
}

void IssueOp::print(OpAsmPrinter &printer) {
  const InstructionSet &set = *tt::chipOf(*this).instructionSet;
  if (&set != &spelledInstructions()) {
    printer << ' ' << getWord();
    return;
  }
  std::string text = set.disassemble(getWord());
  auto [mnemonic, fields] = StringRef(text).split(' ');
  if (mnemonic.starts_with("."))
    printer << ' ' << fields;
  else if (fields.empty())
    printer << ' ' << mnemonic;
  else
    printer << ' ' << mnemonic << '(' << fields << ')';
}

} // namespace tilewright::tensix
