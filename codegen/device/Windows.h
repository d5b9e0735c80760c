#pragma once

// Tiles that unpacker 1 puts together from a patch. A patch lies in strips of 16 columns, row after row, so that a
// window of it may start at any row.

#include "codegen/device/Math.h"
#include "codegen/device/Unpack.h"
#include "tilewright/codegen/Window.h"

namespace tilewright::device {

#define WINDOW_PARAMETERS                                                                                              \
  int32_t stride, int32_t period0, int32_t jump0, int32_t period1, int32_t jump1, int32_t period2, int32_t jump2,      \
      int32_t stripBytes, int32_t width0, int32_t lineStride, int32_t lines
#define WINDOW                                                                                                         \
  (Window{stride, {{period0, jump0}, {period1, jump1}, {period2, jump2}}, stripBytes, width0, lineStride, lines})
#define SWEEP_PARAMETERS(level) int32_t count##level, int32_t bytes##level, int32_t x##level, int32_t y##level
#define SWEEP(level) (WindowSweep{count##level, bytes##level, x##level, y##level})

enum Dimension : uint32_t { kX, kY, kZ };
enum Channel : uint32_t { kInput, kOutput };
enum WindowRegister : uint32_t { kWindowAt = 1, kFactorAt, kFactorStep, kFactorJump, kWindowStep };

template <Channel Side, Dimension Counter>
constexpr uint32_t settingOf(uint32_t value) {
  constexpr uint32_t kConstantPart = encode(SETADC, counters::kUnpacker1, Side, Counter, 0);
  return kConstantPart + value;
}

/// Rows that lie evenly in a strip, in one line of the image and in one face of SrcB: the instructions that aim the
/// unpacker at them, and their line.
struct Stretch {
  uint32_t start, end, target, line;
};

/// For each stretch of a window, what is left of it at each step of the innermost sweep.
struct Stretches {
  volatile Stretch all[kMostStretches];
  uint32_t size = 0;

  [[gnu::always_inline]] Stretches(const Window &window, uint32_t position, int32_t x, int32_t y, int32_t steps,
                                   int32_t xStep) {
    constexpr uint32_t kNoLine = 1U << 31, kReplay = encode(REPLAY, 0, 0, 0, 0);
    uint32_t first = window.patchRowOf(position), period = window.jumps[0].period, row = 0;
    auto rowsBefore = [&](int32_t distance) {
      return distance <= 0 ? 0 : (static_cast<uint32_t>(distance) + window.stride - 1) / window.stride;
    };
#pragma nounroll
    do {
      uint32_t at = position + row, inLine = period - at % period, inFace = kFaceSide - row % kFaceSide;
      uint32_t rows = inLine < inFace ? inLine : inFace, start = window.patchRowOf(at) - first;
      uint32_t line = y + at % window.jumps[1].period / period * window.lineStride;
      auto left = static_cast<int32_t>(x + at % period * window.stride);
#pragma nounroll
      for (int32_t step = 0; step < steps; ++step, left += xStep) {
        uint32_t from = rowsBefore(-left), inside = rowsBefore(window.width - left), to = inside < rows ? inside : rows;
        uint32_t value = (start + from * window.stride) * kFaceSide;
        volatile Stretch &stretch = all[size++];
        stretch.start = settingOf<kInput, kX>(value);
        stretch.end = window.stride == 1 ? settingOf<kOutput, kX>(value + (to - from) * kFaceSide - 1)
                                         : kReplay + wormhole::place<REPLAY, "count">(to - from);
        stretch.target = settingOf<kOutput, kZ>(row + (row & kFaceSide) + from);
        stretch.line = from < to ? line : kNoLine;
      }
      row += rows;
    } while (row != 2 * kFaceSide);
  }
};

/// Which entries of `Stretches` make a window, and what is the same for all.
struct Pass {
  uint32_t span, step;
  /// In values, from the first strip to the second.
  uint32_t pitch;
  uint32_t lines;
  bool isSpaced;
};

template <uint32_t Step>
[[gnu::always_inline]] inline void unpackRows() {
  issue<UNPACR, kToSrcB.index, 0, /*z1=*/Step, /*y0=*/Step, 0, 0, 0, 0, /*useContext=*/1, 0, 0, 0, 0, 0, 0,
        /*last=*/1>();
}

[[gnu::always_inline]] inline void unpackStretch(uint32_t start, uint32_t end, uint32_t target) {
  issueWord(start);
  issueWord(end);
  issueWord(target);
  unpackRows<0>();
}

/// Rows that lie apart go one by one. `replay` says how many.
[[gnu::always_inline]] inline void unpackSpacedStretch(uint32_t start, uint32_t replay, uint32_t target) {
  issueWord(start);
  issueWord(start + (settingOf<kOutput, kX>(kFaceSide - 1) - settingOf<kInput, kX>(0)));
  issueWord(target);
  issue<SETADC, counters::kUnpacker1, kInput, kY, 0>();
  issueWord(replay);
}

/// Rows outside the image keep what the bank holds: zeros, or what `fillBank` has put there.
[[gnu::always_inline]] inline void unpackWindow(volatile Stretch *stretch, uint32_t down, Pass pass) {
  constexpr uint32_t kHandOver = 7;
  volatile Stretch *end = stretch + pass.span;
  // Handing a bank over waits for nothing, and there may be no stretch that does.
  writeConfigFromRegister<kToSrcB.address(), kIdle<kToSrcB> | until::kSrcBFree, kWindowAt>();
  issue<NOP>();
#pragma nounroll
  do {
    uint32_t line = stretch->line, start = stretch->start, last = stretch->end, target = stretch->target;
    if (line + down >= pass.lines) [[unlikely]]
      continue;
    if (pass.isSpaced) {
      unpackSpacedStretch(start, last, target);
      unpackSpacedStretch(start + pass.pitch, last, target + kFaceSide);
    } else {
      unpackStretch(start, last, target);
      unpackStretch(start + pass.pitch, last + pass.pitch, target + kFaceSide);
    }
  } while ((stretch += pass.step) != end);
  issue<UNPACR_NOP, kToSrcB.index, kHandOver>();
}

/// The unpacker's own mode for rows that lie apart is missing from ttsim, so its counter Y steps over them.
ROUTINE void setWindowStride(uint32_t stride) {
  writeConfig<kToSrcB.xSize(), kIdle<kToSrcB>>(inputOfSrcB(stride * kFaceSide));
  issue<REPLAY, 0, kFaceSide, /*execute=*/0, /*record=*/1>();
#pragma unroll
  for (uint32_t row = 0; row < kFaceSide; ++row)
    unpackRows<1>();
}

[[gnu::always_inline]] inline void leaveWindows() { resetAddressCounters<counters::kUnpacker1, kTileElements>(); }

INLINE_ROUTINE void unpackWindowMatmul(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t right,
                                       uint32_t gap, uint32_t /*phases*/, Format rightFormat, LoadMode rightMode,
                                       uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1), SWEEP_PARAMETERS(2),
                                       uint32_t width, WINDOW_PARAMETERS) {
  WindowSweep inner = SWEEP(0), middle = SWEEP(1), outer = SWEEP(2);
  prepareUnpacker(rightFormat, rightMode);
  if (stride != 1)
    setWindowStride(stride);
  uint32_t steps = inner.x == 0 ? 1 : inner.count;
  Stretches stretches(WINDOW, position, x, y, steps, inner.x);
  Pass pass{stretches.size, steps, stripBytes / elementBytes(Format::BF16), static_cast<uint32_t>(lines), stride != 1};
  setRegister<kFactorAt>(headerOf(right));
  setRegister<kFactorStep>(tileBytes(rightFormat) / kAddressUnit);
  setRegister<kFactorJump>((1 + gap) * tileBytes(rightFormat) / kAddressUnit);
  setRegister<kWindowStep>(inner.bytes / kAddressUnit);
#pragma nounroll
  for (int32_t k = 0; k < outer.count; ++k) {
#pragma nounroll
    for (int32_t j = 0; j < middle.count; ++j) {
      setRegister<kWindowAt>(headerOf(left + k * outer.bytes + j * middle.bytes));
#pragma nounroll
      for (int32_t i = 0; i < inner.count; ++i) {
        unpackWindow(stretches.all + (steps == 1 ? 0 : i), k * outer.y + j * middle.y + i * inner.y, pass);
        issue<ADDDMAREG, 0, kWindowAt, kWindowStep, kWindowAt>();
        unpackRowOfFactors<kFactorAt, kFactorStep, kFactorJump>(width);
      }
    }
  }
  leaveWindows();
}

/// Puts `word` all over the bank that the next window goes to.
ROUTINE void fillBank(uint32_t word) {
  if (own().patternWord != word) {
    own().patternWord = word;
    awaitThreadIdle();
    for (volatile uint32_t &each : shared().padding)
      each = word;
    await(shared().padding[sizeof(Shared::padding) / sizeof(uint32_t) - 1]);
  }
  issue<SETADCXX, counters::kUnpacker1, kFaceSide * kFaceSide - 1, 0>();
  writeConfig<kToSrcB.address(), 0>(headerOf(addressOf(shared().padding)));
#pragma unroll
  for (uint32_t face = 0; face < kFaces; ++face) {
    issueWord(settingOf<kOutput, kZ>(face * kFaceSide));
    unpackRows<0>();
  }
}

INLINE_ROUTINE void unpackWindowLoad(uint32_t local, uint32_t position, int32_t x, int32_t y, uint32_t fill,
                                     uint32_t /*slot*/, WINDOW_PARAMETERS) {
  keepFromDst();
  if (fill != 0)
    fillBank(fill * 0x10001);
  Stretches stretches(WINDOW, position, x, y, 1, 0);
  if (stride != 1)
    setWindowStride(stride);
  setRegister<kWindowAt>(headerOf(local));
  unpackWindow(stretches.all, 0,
               {stretches.size, 1, stripBytes / elementBytes(Format::BF16), static_cast<uint32_t>(lines), stride != 1});
  leaveWindows();
}

template <uint32_t... Block>
[[gnu::always_inline]] inline void moveSrcB() {
  constexpr uint32_t kFourRows = 4;
  (issue<MOVB2D, 0, Block * 4, kA48, kFourRows, Block * 4>(), ...);
}

ROUTINE void mathWindowLoad(uint32_t /*fill*/, uint32_t slot) {
  uint32_t section = own().section;
  stall<until::kVectorIdle>();
  aimAt(section + slot * kSlotRows);
  moveSrcB<0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15>();
  releaseAndRewind<kBankB>();
  aimAt(section);
}

} // namespace tilewright::device
