// UNPACR_Regular.md and the pages UNPACR_NOP_*.md.

#include "simulator/coprocessor/Unpacker.h"

#include "simulator/coprocessor/UnpackFormats.h"

#include <cstring>

namespace tilewright::simulator::coprocessor {
namespace {

using enum Opcode;
using wormhole::kRowWidth;

constexpr Time kAddressCycles = 2;
/// From the last read of L1 to the last write. The specification gives no figure; this is the latency of a core's load.
constexpr Time kDrainCycles = 8;
/// Unpacker 0 counts its output from four rows before the first.
constexpr uint32_t kHiddenRows = 4;

enum NopMode : uint8_t {
  kClear = 1,
  kNothing = 2,
  kHandOver = 7,
  kClearToOnes = 4,
  kBothBanks = 8,
  kWaitForOwnBank = 16
};

/// Tilizing asks all four ports for the units of successive rows. Those that lie in the same bank come one by one.
uint32_t portsForRows(uint32_t rowBytes, uint32_t pitch) {
  constexpr uint32_t kPorts = 4;
  std::array<uint32_t, L1Arbiter::kBanks> requests{};
  for (uint32_t offset = 0; offset < kPorts * L1Arbiter::kUnitBytes; offset += L1Arbiter::kUnitBytes)
    ++requests[L1Arbiter::bankOf(offset / rowBytes * pitch + offset % rowBytes)];
  return kPorts / std::ranges::max(requests);
}

/// One UNPACR at work.
class Transfer {
public:
  explicit Transfer(Backend &backend);

  void run();
  void advanceCounters();
  /// What run() has read from L1, taken as contiguous.
  const L1Arbiter::Access &access() const { return access_; }

private:
  bool checkModes();
  uint32_t outputStart();
  uint32_t wrap(uint32_t address) const {
    return address > backend_[unpacker_.fifoLimit()] * 16 ? address - backend_[unpacker_.fifoSize()] * 16 : address;
  }
  std::span<Row> sourceRows(uint32_t row) const;
  bool store(const uint32_t *values, uint32_t count, uint32_t position);

  Backend &backend_;
  Thread &thread_;
  uint32_t word_;
  config::Unpacker unpacker_;
  bool usesContext_, toDst_, transposes_;
  uint32_t context_ = 0, columnShift_ = 0;
  /// The thread whose X and Y counters select the input.
  Thread *counting_;
  DataFormat input_, output_;
  L1Arbiter::Access access_{.client = L1Arbiter::kUnpacker0 + unpacker_.index};
};

Transfer::Transfer(Backend &backend)
    : backend_(backend), thread_(*backend.thread), word_(backend.word), unpacker_{field<UNPACR, "unpacker">(word_)},
      usesContext_(field<UNPACR, "useContext">(word_)), counting_(&thread_) {
  if (usesContext_) {
    context_ = field<UNPACR, "countContexts">(word_) ? thread_.unpackContext[unpacker_.index]
                                                     : field<UNPACR, "context">(word_);
    context_ = (context_ + thread_[thread_config::unpackContextOffset(unpacker_.index)]) & 7;
    counting_ = &backend.threads[field<UNPACR, "counterThread">(word_) % 3];
  }
  bool ownFormats = usesContext_ && backend[unpacker_.formatsFromContext()];
  input_ = DataFormat(backend[ownFormats ? unpacker_.contextInputFormat(context_ & 3) : unpacker_.inputFormat()]);
  output_ = DataFormat(backend[ownFormats ? unpacker_.contextOutputFormat(context_ & 3) : unpacker_.outputFormat()]);
  bool isFirst = unpacker_.index == 0;
  toDst_ = isFirst && backend[usesContext_ ? unpacker_.contextToDst(context_) : unpacker_.toDst()];
  transposes_ = isFirst && backend[unpacker_.transpose()];
  if (isFirst && !backend[unpacker_.tilize()])
    columnShift_ = backend[unpacker_.columnShift(context_ & 3)];
}

bool Transfer::checkModes() {
  using enum DataFormat;
  for (Field field : {unpacker_.inputFormat(), unpacker_.outputFormat(), unpacker_.address(context_)})
    backend_.requireConfigured(field);
  const char *missing = nullptr, *undefined = nullptr;
  if (context_ >= 4)
    missing = "contexts 4 to 7";
  else if (!backend_[usesContext_ ? unpacker_.contextUncompressed(context_) : unpacker_.uncompressed()])
    missing = "compressed input";
  else if (backend_[unpacker_.upsampleRate()] || field<UNPACR, "rowSearch">(word_) || field<UNPACR, "broadcast">(word_))
    missing = "upsampling, row search or broadcast";
  else if ((unpacker_.index == 1 && context_ >= 2) || (usesContext_ && field<UNPACR, "counterThread">(word_) == 3))
    undefined = "names a context or thread that does not exist";
  else if (input_ == Fp32 ? output_ != Fp32 && output_ != Tf32 && output_ != Bf16 && output_ != Fp16
                          : output_ != input_)
    undefined = "asks for a conversion that the unpacker lacks";
  else if (!toDst_ && bitsOf(output_) == 32 && !(input_ == Fp32 && output_ == Tf32))
    undefined = "puts 32-bit values in SrcA or SrcB";
  else if (toDst_ && (transposes_ || columnShift_))
    undefined = "transposes or shifts on the way to Dst";
  if (missing)
    backend_.unsupported(missing);
  if (undefined)
    backend_.undefined(undefined);
  return !missing && !undefined;
}

uint32_t Transfer::outputStart() {
  bool fromContext = usesContext_ && unpacker_.index == 0;
  uint32_t start = fromContext ? backend_[unpacker_.outputStart(context_)] : 0;
  if (fromContext && !toDst_ && !backend_[unpacker_.addOutputCounters()])
    return start;
  return start + backend_.offsetOf(thread_.addressCounters[unpacker_.index][1], unpacker_.output()) /
                     std::max(bitsOf(output_) / 8, 1U);
}

/// Where a row of the output lies in SrcA or SrcB, and the later ones that follow it there. Empty if it lies outside.
std::span<Row> Transfer::sourceRows(uint32_t row) const {
  bool rowFromAddress = thread_[thread_config::kSrcARowFromAddress];
  uint32_t count = wormhole::kSrcRows;
  if (unpacker_.index == 0) {
    uint32_t reach = rowFromAddress ? wormhole::kSrcRows : 16;
    row -= kHiddenRows;
    if (row >= reach)
      return {};
    count = reach - row;
  }
  if (unpacker_.index == 1 || !rowFromAddress)
    row = (row + thread_.unpackRow[unpacker_.index]) % wormhole::kSrcRows;
  return {&backend_.sources[unpacker_.index].unpackerBank().rows[row], std::min(count, wormhole::kSrcRows - row)};
}

/// Stores values that lie within one row of the output. False after a report.
bool Transfer::store(const uint32_t *values, uint32_t count, uint32_t position) {
  uint32_t row = position / kRowWidth, column = position % kRowWidth;
  bool rowFromAddress = thread_[thread_config::kSrcARowFromAddress];
  if (toDst_) {
    Dst::Address at{(row - kHiddenRows) & (rowFromAddress ? 15 : 0x3FF), bitsOf(output_) == 32};
    Row cells{};
    for (uint32_t i = 0; i < count; ++i)
      cells[column + i] = at.is32Bit ? values[i] : toCell(values[i], hasShortExponent(output_));
    backend_.willWriteDst(kUnpacker0, at, 0);
    backend_.dst.write(at, cells, ((1 << count) - 1) << column);
    return true;
  }

  if (unpacker_.index == 0 && row < kHiddenRows)
    return true;
  std::span<Row> target = sourceRows(row);
  if (target.empty()) {
    backend_.undefined("writes beyond the rows of SrcA that it may reach");
    return false;
  }
  auto &rows = backend_.sources[unpacker_.index].unpackerBank().rows;
  row = target.data() - rows.data();
  if (count == kRowWidth && !transposes_ && !columnShift_) {
    std::memcpy(&rows[row], values, sizeof(Row));
    return true;
  }
  for (uint32_t from = std::max(column, columnShift_); from < column + count; ++from) {
    uint32_t to = from - columnShift_;
    (transposes_ ? rows[row - row % kRowWidth + to][row % kRowWidth] : rows[row][to]) = values[from - column];
  }
  return true;
}

void Transfer::run() {
  if (!checkModes())
    return;
  Channels &plane = counting_->addressCounters[unpacker_.index];
  Channel &volume = thread_.addressCounters[unpacker_.index][0];
  uint32_t xSize =
      backend_[usesContext_ && unpacker_.index == 0 ? unpacker_.contextXSize(context_) : unpacker_.xSize()];
  uint32_t ySize = backend_[unpacker_.ySize()], zSize = std::max(backend_[unpacker_.zSize()], 1U);
  uint32_t x = backend_.valueOf(plane[0].x), end = backend_.valueOf(plane[1].x) + 1, bits = bitsOf(input_);
  if (end < x)
    return backend_.undefined("ends before it starts");
  uint32_t first =
      ((backend_.valueOf(volume.w) * zSize + backend_.valueOf(volume.z)) * ySize + backend_.valueOf(plane[0].y)) *
          xSize +
      x;

  uint32_t tile = 16 * (backend_[unpacker_.address(context_)] + backend_[unpacker_.addressOffset(context_)] + 1 +
                        backend_[unpacker_.headerSize()]);
  bool readsExponents = isBlockFloat(input_) && !backend_[unpacker_.forceExponent()];
  uint32_t exponentAddress = wrap(tile + first / kRowWidth);
  if (readsExponents && (bits == 8 || !backend_[unpacker_.noExponentSection()]))
    tile += (xSize * ySize * zSize * std::max(backend_[unpacker_.wSize()], 1U) + 255) / 256 * 16;
  uint32_t address = wrap(tile + first * bits / 8), firstBit = first * bits % 8;
  bool tilizes = backend_[unpacker_.tilize()], zeros = field<UNPACR, "zeros">(word_);
  uint32_t pitch = tilizes ? 16 * backend_[unpacker_.tilizePitch()] : 2 * bits;
  if ((tilizes || transposes_) && (address % 16 || firstBit))
    return backend_.undefined("transposes or tilizes from an address that is not a multiple of 16");
  access_.address = address;
  access_.bytes = (end - x) * bits / 8;
  access_.ports = tilizes ? portsForRows(2 * bits, pitch) : 1U << std::min(backend_[unpacker_.throttle()], 2U);

  absl::Span<const uint8_t> l1 = backend_.l1;
  uint32_t position = outputStart(), runStart = address, runEnd = address;
  const Conversion conversion{input_, output_, toDst_,
                              backend_[unpacker_.index ? config::kSrcBUnsigned : config::kSrcAUnsigned] != 0};
  const uint8_t forcedExponent = backend_[unpacker_.forcedExponent()];
  uint32_t left = end - x;

  // Mostly, whole rows follow each other both in L1 and in SrcA or SrcB.
  auto isStraight = [&](uint32_t last) { return last < l1.size() && wrap(last) == last; };
  if (!toDst_ && !transposes_ && !columnShift_ && !zeros && pitch == 2 * bits && !firstBit &&
      position % kRowWidth == 0 && address < l1.size() && isStraight(address + access_.bytes) &&
      (!readsExponents || (exponentAddress < l1.size() && isStraight(exponentAddress + left / kRowWidth)))) {
    for (std::span<Row> rows; left >= kRowWidth && !(rows = sourceRows(position / kRowWidth)).empty();) {
      uint32_t count = std::min<size_t>(rows.size(), left / kRowWidth);
      decodeRows(
          conversion,
          {&l1[address], 0, readsExponents ? &l1[exponentAddress] : &forcedExponent, readsExponents, first % kRowWidth},
          rows.first(count));
      position += count * kRowWidth;
      left -= count * kRowWidth;
      runEnd = address += count * pitch;
      exponentAddress += count;
    }
  }

  while (left) {
    uint32_t count = std::min(left, kRowWidth), bytes = (firstBit + count * bits + 7) / 8;
    if (address > l1.size() - bytes || (readsExponents && exponentAddress >= l1.size())) {
      backend_.undefined("reads beyond the end of L1");
      break;
    }
    if (address > runEnd || address < runStart) {
      backend_.touchL1(runStart, runEnd - runStart, false);
      runStart = address;
    }
    runEnd = address + bytes;
    // decodeRows() reads a whole row, which a short last one may not have.
    std::array<uint8_t, sizeof(Row)> tail;
    const uint8_t *source = &l1[address];
    if (count < kRowWidth) {
      tail = {};
      source = static_cast<uint8_t *>(std::memcpy(tail.data(), source, bytes));
    }
    uint8_t exponents[2];
    for (uint32_t i = 0; i < 2; ++i)
      exponents[i] = readsExponents ? l1[std::min<size_t>(exponentAddress + i, l1.size() - 1)] : forcedExponent;
    Row values{};
    if (!zeros)
      decodeRows(conversion, {source, firstBit, exponents, 1, first % kRowWidth}, {&values, 1});

    uint32_t fitting = std::min(count, kRowWidth - position % kRowWidth);
    if (!store(values.data(), fitting, position) ||
        (fitting < count && !store(&values[fitting], count - fitting, position + fitting)))
      break;
    position += count;
    left -= count;
    address = wrap(address + pitch);
    if (++exponentAddress % 16 == 0)
      exponentAddress = wrap(exponentAddress);
  }
  if (runEnd > runStart)
    backend_.touchL1(runStart, runEnd - runStart, false);
}

void Transfer::advanceCounters() {
  uint32_t index = unpacker_.index;
  if (usesContext_ && field<UNPACR, "countContexts">(word_))
    thread_.unpackContext[index] = context_ + 1 < 1U << backend_[unpacker_.contextCountLog2()] ? context_ + 1 : 0;
  for (Thread &thread : backend_.threads)
    if (&thread == &thread_ || &thread == counting_) {
      Channels &channels = thread.addressCounters[index];
      channels[0].y.add(field<UNPACR, "y0">(word_));
      channels[0].z.add(field<UNPACR, "z0">(word_));
      channels[1].y.add(field<UNPACR, "y1">(word_));
      channels[1].z.add(field<UNPACR, "z1">(word_));
    }
  if (backend_[unpacker_.advanceSrcRow()])
    thread_.unpackRow[index] += 16 + (thread_[index ? thread_config::kSrcBBase : thread_config::kSrcABase] << 4);
}

bool movesData(uint32_t word) { return !field<UNPACR, "nextContext">(word) && !field<UNPACR, "flushCache">(word); }

} // namespace

const Source::Bank *Unpackers::awaitedBank(uint32_t word) {
  Source &source = backend_.sources[field<UNPACR, "unpacker">(word)];
  if (wormhole::opcodeOf(word) == UNPACR)
    return movesData(word) ? &source.unpackerBank() : nullptr;
  uint32_t mode = field<UNPACR_NOP, "mode">(word);
  if ((mode & 3) != kClear)
    return nullptr;
  return mode & kWaitForOwnBank ? &source.unpackerBank() : &source.matrixBank();
}

Time Unpackers::schedule(L1Arbiter::Access access) {
  uint32_t index = access.client - L1Arbiter::kUnpacker0;
  access.start = lastStart_[index] = std::max(backend_.time + kAddressCycles, freeAt_[index]);
  // All but an unpacker's first port serve both. Two that want those get half of what they want.
  bool sharesPorts = access.bytes && access.ports > 1;
  if (sharesPorts)
    access.start = std::max(access.start, portsFreeAt_);
  Time cycles = access.cyclesAlone() + backend_.listener.waitForL1(access);
  freeAt_[index] = access.start + cycles;
  if (sharesPorts)
    portsFreeAt_ = freeAt_[index];
  Time done = freeAt_[index] + kDrainCycles;
  backend_.occupy(Unit(index), 1, done - backend_.time);
  backend_.statistics.unpackCycles += cycles;
  return done;
}

void Unpackers::executeNop(uint32_t index) {
  uint32_t mode = field<UNPACR_NOP, "mode">(backend_.word);
  Time done = schedule({.client = L1Arbiter::kUnpacker0 + index});
  backend_.changed = true;
  if (mode == kHandOver)
    backend_.handOver(index, done);
  else if ((mode & 3) == kClear && !(mode & kBothBanks))
    backend_.sources[index].unpackerBank().fill(index == 0 && mode & kClearToOnes ? Backend::kAllOnes : 0);
  else if (mode != kNothing)
    backend_.unsupported("this mode");
}

void Unpackers::execute() {
  uint32_t word = backend_.word, index = field<UNPACR, "unpacker">(word);
  if (wormhole::opcodeOf(word) == UNPACR_NOP)
    return executeNop(index);
  if (field<UNPACR, "nextContext">(word)) {
    uint32_t &context = backend_.thread->unpackContext[index];
    context = context + 1 < 1U << backend_[config::Unpacker{index}.contextCountLog2()] ? context + 1 : 0;
  }
  if (!movesData(word))
    return;
  Transfer transfer(backend_);
  transfer.run();
  Time done = schedule(transfer.access());
  transfer.advanceCounters();
  if (field<UNPACR, "handOver">(word))
    backend_.handOver(index, done);
  backend_.time += kAddressCycles - 1;
}

} // namespace tilewright::simulator::coprocessor
