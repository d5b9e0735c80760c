// MatrixUnit.md, and the pages of its instructions.

#include "simulator/coprocessor/MatrixUnit.h"

#include "simulator/coprocessor/MatrixArithmetic.h"

namespace tilewright::simulator::coprocessor {
namespace {

using enum Opcode;
using wormhole::kRowWidth;

constexpr Time kArithmeticLatency = 5, kMoveLatency = 4;

/// The bits of a value in SrcA or SrcB that belong to a format.
uint32_t sourceBits(DataFormat format) {
  if (format == DataFormat::Bfp4a || format == DataFormat::Bfp2a)
    return kFp16Bits & kBf16Bits;
  return format == DataFormat::Tf32 ? kTf32Bits : hasShortExponent(format) ? kFp16Bits : kBf16Bits;
}

int32_t smallInteger(uint32_t wide, uint32_t magnitudeBits) {
  return wide & kExponent ? fromSignMagnitude((wide & kSign) | (wide >> 13 & magnitudeBits)) : 0;
}

/// One instruction at work.
class MatrixInstruction {
public:
  explicit MatrixInstruction(Backend &backend)
      : backend_(backend), thread_(*backend.thread), word_(backend.word), opcode_(wormhole::opcodeOf(word_)),
        a_(backend.sources[0].matrixBank().rows), b_(backend.sources[1].matrixBank().rows),
        format_(backend.srcFormat(0)) {
    bool forceFp16 = thread_[thread_config::kForceFp16];
    integers_ = !forceFp16 && backend[config::kMatrixInt8];
    dst32_ = integers_ || (!forceFp16 && backend[config::kMatrixFp32]);
    shortExponent_ = forceFp16 || hasShortExponent(format_);
  }

  void execute();

private:
  using Rows = std::array<Row, 8>;

  Dst::Address dstAddress(uint32_t rows, bool is32Bit) {
    backend_.requireConfigured(config::kSrcAFormat);
    return {backend_.dstRow(field<MVMUL, "dst">(word_)) & -rows, is32Bit};
  }
  uint32_t srcRow(uint32_t source, uint32_t offset, uint32_t alignment) {
    return (backend_.valueOf(source ? thread_.srcB : thread_.srcA) + offset) % wormhole::kSrcRows & -alignment;
  }
  /// A move makes zero of a value that has none of these bits.
  uint32_t nonzeroBits() const { return backend_[config::kKeepSrcDenormals] ? ~0U : kExponent; }
  MatrixMode arithmeticMode();
  int32_t integerProduct(uint32_t phase, uint32_t a, uint32_t b) const;
  template <typename Update>
  void updateDst(uint32_t rows, bool accumulate, Update update);

  void multiply(uint32_t rows);
  void combineElements();
  void findMaxima();
  void moveToDst(uint32_t source);
  void moveFromDst(uint32_t source);
  void moveBToA();
  void transposeB();
  void clearDst();
  void clearSources();
  void setCounters();
  void clearValid();
  void release(bool giveBackAlways = false, bool flip = true);
  void finish(Time interval, Time latency, bool applyAddressMode);

  Backend &backend_;
  Thread &thread_;
  uint32_t word_;
  Opcode opcode_;
  std::array<Row, wormhole::kSrcRows> &a_, &b_;
  DataFormat format_;
  bool integers_, dst32_, shortExponent_;
};

[[gnu::always_inline]] inline MatrixMode MatrixInstruction::arithmeticMode() {
  if (backend_[config::kStochasticRounding] & 1)
    backend_.unsupported("stochastic rounding");
  uint32_t phase = (backend_.valueOf(thread_.fidelity) + thread_[thread_config::kFidelityBase]) & 3;
  return {shortExponent_, dst32_, phase, sourceBits(format_), sourceBits(backend_.srcFormat(1))};
}

int32_t MatrixInstruction::integerProduct(uint32_t phase, uint32_t a, uint32_t b) const {
  return smallInteger(a, phase & 1 ? 0x1F : 0xE0) * smallInteger(b, phase & 2 ? 0xF : 0x3F0);
}

/// Lets `update` work on an aligned block of Dst, as wide values.
template <typename Update>
void MatrixInstruction::updateDst(uint32_t rows, bool accumulate, Update update) {
  Dst &dst = backend_.dst;
  Dst::Address at = dstAddress(rows, dst32_);
  if (accumulate)
    backend_.willReadDst(kMatrix, at, rows);
  backend_.willWriteDst(kMatrix, at, kArithmeticLatency);
  if (dst32_ && accumulate) {
    if (dst.hasFlaws(at, rows))
      for (uint32_t row = 0; row < rows; ++row)
        dst.define(at + row, Dst::kAllColumns);
    update(&dst.storage(at));
  } else {
    Rows sums{};
    for (uint32_t row = 0; accumulate && row < rows; ++row)
      std::ranges::transform(dst.read(at + row), sums[row].begin(),
                             [&](uint32_t cell) { return fromCell(cell, shortExponent_); });
    update(sums.data());
    for (uint32_t row = 0; row < rows; ++row) {
      if (!dst32_)
        for (uint32_t &value : sums[row])
          value = toCell(value, shortExponent_);
      dst.write(at + row, sums[row]);
    }
  }
}

void MatrixInstruction::multiply(uint32_t rows) {
  if (opcode_ == MVMUL && field<MVMUL, "broadcast">(word_))
    return backend_.unsupported("broadcasting a row of SrcB");
  uint32_t firstOfA = srcRow(0, 0, 8);
  if (firstOfA + 16 > a_.size())
    return backend_.undefined("reads beyond the end of SrcA");
  const Row *a = &a_[firstOfA], *b = &b_[srcRow(1, 0, 8)];
  MatrixMode mode = arithmeticMode();
  updateDst(rows, true, [&](Row *sums) {
    if (!integers_) {
      backend_.statistics.errata += addMatrixProduct(mode, a, b, sums, rows);
      return;
    }
    for (uint32_t row = 0; row < rows; ++row)
      for (uint32_t column = 0; column < kRowWidth; ++column) {
        int32_t sum = 0;
        for (uint32_t k = 0; k < kRowWidth; ++k)
          sum += integerProduct(mode.phase, a[k][column], b[row][k]);
        sums[row][column] = addSaturating(sums[row][column], sum);
      }
  });
}

void MatrixInstruction::combineElements() {
  bool oneColumn = field<ELWADD, "broadcast">(word_) & 1, oneRow = field<ELWADD, "broadcast">(word_) & 2;
  const Row *a = &a_[srcRow(0, 0, 8)], *firstOfB = &b_[srcRow(1, 0, oneRow ? 1 : 8)];
  constexpr uint32_t kRows = 8;
  const Row *b = firstOfB;
  Rows changed;
  if (oneColumn || oneRow || opcode_ == ELWSUB) {
    for (uint32_t row = 0; row < kRows; ++row) {
      changed[row] = firstOfB[oneRow ? 0 : row];
      if (oneColumn)
        changed[row].fill(uint32_t{changed[row][0]});
      for (uint32_t &value : changed[row])
        value ^= opcode_ == ELWSUB ? kSign : 0;
    }
    b = changed.data();
  }
  MatrixMode mode = arithmeticMode();
  bool multiplies = opcode_ == ELWMUL;
  updateDst(kRows, multiplies || field<ELWADD, "accumulate">(word_), [&](Row *sums) {
    if (!integers_) {
      backend_.statistics.errata += addElementwise(mode, multiplies, a, b, sums);
      return;
    }
    for (uint32_t row = 0; row < kRows; ++row)
      for (uint32_t column = 0; column < kRowWidth; ++column) {
        uint32_t left = a[row][column], right = b[row][column];
        sums[row][column] =
            addSaturating(sums[row][column], multiplies ? integerProduct(mode.phase, left, right)
                                                        : smallInteger(left, 0x3FF) + smallInteger(right, 0x3FF));
      }
  });
}

/// Each row of SrcA is scaled by the exponent of one value of SrcB. The comparison is on 9 + 10 bits of magnitude.
void MatrixInstruction::findMaxima() {
  if (integers_ || field<GMPOOL, "argmax">(word_))
    return backend_.unsupported("maxima of integers, or their indices");
  const Row *a = &a_[srcRow(0, 0, 16)], &scales = b_[srcRow(1, 0, 8)];
  uint32_t bits = sourceBits(format_);
  bool shortResult = shortExponent_ && !dst32_;
  uint32_t resultBias = (shortResult ? 15 : 127) << 10, resultBits = shortResult ? kFp16Bits
                                                                     : dst32_    ? kTf32Bits
                                                                                 : kBf16Bits;
  auto key = [](uint32_t value, uint32_t scale) {
    return fromSignMagnitude((value & kSign) | (((value & ~kSign) >> 13) + scale));
  };
  bool wasCleared = backend_.dst.flaws(dstAddress(4, dst32_)) & Dst::kCleared;
  updateDst(4, true, [&](Row *block) {
    for (uint32_t column = 0; column < kRowWidth; ++column) {
      int32_t best = key((wasCleared ? ~0U : block[0][column]) & resultBits, resultBias);
      for (uint32_t row = 0; row < kRowWidth; ++row)
        if (uint32_t value = a[row][column]; scales[row] & kExponent)
          best = std::max(best, value & kExponent ? key(value & bits, exponentOf(scales[row] & bits) << 10) : 0);
      uint32_t magnitude = std::abs(best);
      block[0][column] =
          magnitude >> 10 ? ((best & kSign) | ((magnitude - resultBias) << 13 & ~kSign)) & resultBits : 0;
    }
    std::fill_n(block + 1, 3, Row{});
  });
}

void MatrixInstruction::moveToDst(uint32_t source) {
  uint32_t mode = field<MOVB2D, "mode">(word_);
  bool oneColumn = source == 1 && mode & 1, oneRow = source == 1 && mode & 2, lowHalf = field<MOVB2D, "lowHalf">(word_);
  uint32_t rows = mode & 2 ? 8 : source == 1 && mode & 4 ? 4 : 1;
  const Row *first = &(source ? b_ : a_)[srcRow(source, field<MOVB2D, "src">(word_), oneRow ? 1 : rows)];
  bool isTf32 = format_ == DataFormat::Tf32;
  if (isTf32 && lowHalf)
    return backend_.undefined("moves tf32 to the low halves of Dst");
  Dst::Address at = dstAddress(rows, isTf32 || lowHalf);
  backend_.willWriteDst(kMatrix, at, kMoveLatency);
  uint32_t exponent = nonzeroBits();
  for (uint32_t row = 0; row < rows; ++row) {
    Row values = first[oneRow ? 0 : row], old = lowHalf ? backend_.dst.read(at + row) : Row{};
    if (oneColumn)
      values.fill(uint32_t{values[0]});
    for (uint32_t column = 0; column < kRowWidth; ++column) {
      uint32_t value = values[column] & exponent ? values[column] : 0;
      values[column] = isTf32 ? value : (old[column] & kBf16Bits) | toCell(value, shortExponent_);
    }
    backend_.dst.write(at + row, values, Dst::kAllColumns & ~backend_.unmovedColumns);
  }
}

void MatrixInstruction::moveFromDst(uint32_t source) {
  uint32_t rows = field<MOVD2A, "mode">(word_) & 2 ? 4 : 1;
  bool lowHalf = field<MOVD2A, "lowHalf">(word_), isTf32 = format_ == DataFormat::Tf32 && !shortExponent_;
  if (!dst32_ && (lowHalf || isTf32))
    return backend_.undefined("reads 32-bit values from a 16-bit Dst");
  Row *first = &(source ? b_ : a_)[srcRow(source, field<MOVD2A, "src">(word_), rows)];
  Dst::Address at = dstAddress(rows, dst32_);
  backend_.willReadDst(kMatrix, at, rows);
  for (uint32_t row = 0; row < rows; ++row) {
    Row values = backend_.dst.read(at + row);
    for (uint32_t column = 0; column < kRowWidth; ++column) {
      uint32_t value = values[column];
      if (isTf32)
        value = lowHalf ? (value & 0xFF) << 23 | (value & 0x1F00) << 5 : value & kTf32Bits;
      else
        value = fromCell(dst32_ && !lowHalf ? toCell(value, false) : value, shortExponent_);
      if (!(backend_.unmovedColumns >> column & 1))
        first[row][column] = value;
    }
  }
}

void MatrixInstruction::moveBToA() {
  uint32_t rows = field<MOVB2A, "mode">(word_) & 2 ? 4 : 1, bits = sourceBits(backend_.srcFormat(1));
  Row *to = &a_[srcRow(0, field<MOVB2A, "srcA">(word_), rows)];
  const Row *from = &b_[srcRow(1, field<MOVB2A, "srcB">(word_), rows)];
  moveRows(from, to, rows, nonzeroBits(), bits, ~backend_.unmovedColumns);
}

void MatrixInstruction::transposeB() {
  Row *face = &b_[16];
  for (uint32_t row = 0; row < kRowWidth; ++row)
    for (uint32_t column = 0; column < row; ++column)
      std::swap(face[row][column], face[column][row]);
}

void MatrixInstruction::clearDst() {
  uint32_t mode = field<ZEROACC, "mode">(word_), where = field<ZEROACC, "dst">(word_), first = 0,
           count = wormhole::kDstRows16;
  if (mode == 0) {
    first = dstAddress(1, dst32_).cellRow();
    count = 1;
  } else if (mode == 1) {
    count = field<ZEROACC, "dst32">(word_) ? 32 : 16;
    first = (where & 0xFF) * count;
  } else if (mode == 2) {
    count /= 2;
    first = (where & 1) * count;
  }
  if (first < wormhole::kDstRows16) {
    backend_.willClearDst(first, count);
    backend_.dst.clear(first, count);
  }
  finish(1, 1, mode < 2);
}

void MatrixInstruction::clearSources() {
  for (uint32_t index = 0; index < wormhole::kUnpackers; ++index) {
    Source &source = backend_.sources[index];
    uint32_t chosen = field<ZEROSRC, "matrixBank">(word_) ? source.matrixIndex : source.unpackerIndex;
    for (uint32_t bank = 0; bank < 2; ++bank)
      if (field<ZEROSRC, "sources">(word_) >> index & 1 && (bank == chosen || field<ZEROSRC, "bothBanks">(word_)))
        source.banks[bank].fill(index == 0 && field<ZEROSRC, "minusInfinity">(word_) ? Backend::kAllOnes : 0);
  }
}

void MatrixInstruction::setCounters() {
  uint32_t fromMark = field<SETRWC, "fromMark">(word_), mask = field<SETRWC, "mask">(word_);
  Counter *counters[] = {&thread_.srcA, &thread_.srcB, &thread_.dst};
  uint32_t values[] = {field<SETRWC, "srcA">(word_), field<SETRWC, "srcB">(word_), field<SETRWC, "dst">(word_)};
  for (uint32_t i = 0; i < 3; ++i) {
    Counter &counter = *counters[i];
    if (opcode_ == INCRWC)
      counter.add(values[i], fromMark >> i & 1);
    else if (&counter == &thread_.dst && fromMark & 8)
      counter.set(backend_.valueOf(counter) + values[i]);
    else if (mask >> i & 1 && fromMark >> i & 1)
      counter.add(values[i], true);
    else if (mask >> i & 1)
      counter.set(values[i]);
  }
  if (opcode_ == SETRWC && mask & 8)
    thread_.fidelity.set(0);
}

void MatrixInstruction::clearValid() {
  uint32_t mode = field<CLEARDVALID, "reset">(word_);
  if (!(mode & 1))
    return release(true, !(mode & 2));
  for (Source &source : backend_.sources) {
    source.matrixIndex = source.unpackerIndex = 0;
    for (Source::Bank &bank : source.banks)
      bank.isFull = false;
  }
  backend_.changed = true;
}

void MatrixInstruction::release(bool giveBackAlways, bool flip) {
  for (uint32_t index = 0; index < wormhole::kUnpackers; ++index) {
    if (!(field<MVMUL, "release">(word_) >> index & 1))
      continue;
    Source &source = backend_.sources[index];
    if (giveBackAlways || !thread_[index ? thread_config::kKeepSrcBValid : thread_config::kKeepSrcAValid]) {
      source.matrixBank().isFull = false;
      source.matrixBank().since = backend_.time + 1;
    }
    source.matrixIndex ^= flip;
    backend_.changed = true;
  }
}

void MatrixInstruction::finish(Time interval, Time latency, bool applyAddressMode) {
  backend_.occupy(kMatrix, interval, latency);
  backend_.statistics.matrixCycles += interval;
  if (applyAddressMode)
    thread_.applyAddressMode(field<MVMUL, "addressMode">(word_), true);
}

void MatrixInstruction::execute() {
  backend_.stallUntil(thread_.units[kMatrix].acceptsAt);
  switch (opcode_) {
  case MVMUL:
  case GAPOOL:
    multiply(opcode_ == MVMUL ? 8 : 4);
    release();
    return finish(1, kArithmeticLatency, true);
  case ELWMUL:
  case ELWADD:
  case ELWSUB:
    combineElements();
    release();
    return finish(1, kArithmeticLatency, true);
  case GMPOOL:
    findMaxima();
    release();
    return finish(1, kArithmeticLatency, true);
  case MOVA2D:
  case MOVB2D:
    moveToDst(opcode_ == MOVB2D);
    return finish(1, kMoveLatency, true);
  case MOVD2A:
  case MOVD2B:
    moveFromDst(opcode_ == MOVD2B);
    return finish(1, opcode_ == MOVD2B ? kMoveLatency : 2, true);
  case MOVB2A:
    moveBToA();
    return finish(1, kMoveLatency, true);
  case ZEROACC:
    return clearDst();
  case TRNSPSRCB:
    transposeB();
    break;
  case ZEROSRC:
    clearSources();
    break;
  case SETRWC:
    release();
    [[fallthrough]];
  case INCRWC:
    setCounters();
    break;
  case CLEARDVALID:
    clearValid();
    break;
  default:
    break;
  }
  finish(1, 1, false);
}

} // namespace

void executeMatrix(Backend &backend) { MatrixInstruction(backend).execute(); }

} // namespace tilewright::simulator::coprocessor
