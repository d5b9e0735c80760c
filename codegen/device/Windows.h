#pragma once

// Tiles that unpacker 1 puts together from a patch. A patch lies in strips of 16 columns, row after row, so that a
// window of it may start at any row.

#include "codegen/device/Offsets.h"
#include "tilewright/codegen/Window.h"

namespace tilewright::device {

#define WINDOW_PARAMETERS                                                                                              \
  int32_t stride, int32_t period0, int32_t jump0, int32_t period1, int32_t jump1, int32_t period2, int32_t jump2,      \
      int32_t stripBytes, int32_t width0, int32_t lineStride, int32_t lines
#define WINDOW                                                                                                         \
  (Window{stride, {{period0, jump0}, {period1, jump1}, {period2, jump2}}, stripBytes, width0, lineStride, lines})
#define SWEEP_PARAMETERS(level) int32_t count##level, int32_t bytes##level, int32_t x##level, int32_t y##level
#define SWEEP(level) (WindowSweep{count##level, bytes##level, x##level, y##level})

template <Channel Side, Dimension Counter>
constexpr uint32_t settingOf(uint32_t value) {
  constexpr uint32_t kConstantPart = encode(SETADC, counters::kUnpacker1, Side, Counter, 0);
  return kConstantPart + value;
}

/// Rows that lie evenly in a strip, in one line of the image and in one face of SrcB: the instructions that aim the
/// unpacker at them, and their line. With a stride, `end` is the replay that unpacks them one by one.
struct Stretch {
  uint32_t start, end, target, line;
};

/// Gives `take` what is left of each stretch of a window, at each of some `steps` along its line.
template <typename Take>
[[gnu::always_inline]] inline void forEachStretch(const Window &window, uint32_t position, int32_t x, int32_t y,
                                                  int32_t steps, int32_t xStep, Take take) {
  constexpr uint32_t kNoLine = 1U << 31, kReplay = encode(REPLAY, 0, 0, 0, 0);
  auto rowsBefore = [&](int32_t distance) {
    return distance <= 0 ? 0 : (static_cast<uint32_t>(distance) + window.stride - 1) / window.stride;
  };
  uint32_t first = window.patchRowOf(position), period = window.jumps[0].period, row = 0;
#pragma nounroll
  do {
    uint32_t at = position + row, inLine = period - at % period, inFace = kFaceSide - row % kFaceSide;
    uint32_t rows = inLine < inFace ? inLine : inFace, start = window.patchRowOf(at) - first;
    uint32_t line = y + at % window.jumps[1].period / period * window.lineStride;
    auto left = static_cast<int32_t>(x + at % period * window.stride);
#pragma nounroll
    for (int32_t step = 0; step < steps; ++step, left += xStep) {
      bool isCut = window.width != kEndless;
      uint32_t from = isCut ? rowsBefore(-left) : 0, inside = isCut ? rowsBefore(window.width - left) : rows;
      uint32_t to = inside < rows ? inside : rows, value = (start + from * window.stride) * kFaceSide;
      take(Stretch{settingOf<kInput, kX>(value),
                   window.stride == 1 ? settingOf<kOutput, kX>(value + (to - from) * kFaceSide - 1)
                                      : kReplay + wormhole::place<REPLAY, "count">(to - from),
                   settingOf<kOutput, kZ>(row + (row & kFaceSide) + from), !isCut || from < to ? line : kNoLine});
    }
    row += rows;
  } while (row != 2 * kFaceSide);
}

template <uint32_t Step>
[[gnu::always_inline]] inline void unpackRows() {
  issue<UNPACR, kToSrcB.index, 0, /*z1=*/Step, /*y0=*/Step, 0, 0, 0, 0, /*useContext=*/1, 0, 0, 0, 0, 0, 0,
        /*last=*/1>();
}

[[gnu::always_inline]] inline void unpackInStrip(uint32_t start, uint32_t end, uint32_t target, bool isSpaced) {
  issueWord(start);
  issueWord(isSpaced ? start + (settingOf<kOutput, kX>(kFaceSide - 1) - settingOf<kInput, kX>(0)) : end);
  issueWord(target);
  if (!isSpaced)
    return unpackRows<0>();
  issue<SETADC, counters::kUnpacker1, kInput, kY, 0>();
  issueWord(end);
}

/// Rows outside the image keep what the bank holds: zeros, or what `fillBank` has put there.
[[gnu::always_inline]] inline void unpackStretch(const Window &window, Stretch stretch, uint32_t down) {
  if (window.isBounded() && stretch.line + down >= static_cast<uint32_t>(window.lines)) [[unlikely]]
    return;
  bool isSpaced = window.stride != 1;
  uint32_t pitch = window.stripBytes / elementBytes(Format::BF16);
  unpackInStrip(stretch.start, stretch.end, stretch.target, isSpaced);
  unpackInStrip(stretch.start + pitch, stretch.end + (isSpaced ? 0 : pitch), stretch.target + kFaceSide, isSpaced);
}

/// Handing a bank over waits for nothing, and there may be no stretch that does.
[[gnu::always_inline]] inline void openWindow() {
  writeConfigFromRegister<kToSrcB.address(), kIdle<kToSrcB> | until::kSrcBFree, kAtB>();
  issue<NOP>();
}

/// The unpacker's own mode for rows that lie apart is missing from ttsim, so its counter Y steps over them.
ROUTINE void setWindowStride(uint32_t stride) {
  writeConfig<kToSrcB.xSize(), kIdle<kToSrcB>>(bf16Input(stride * kFaceSide));
  issue<REPLAY, 0, kFaceSide, /*execute=*/0, /*record=*/1>();
#pragma unroll
  for (uint32_t row = 0; row < kFaceSide; ++row)
    unpackRows<1>();
}

[[gnu::always_inline]] inline void leaveWindows() { resetAddressCounters<counters::kUnpacker1, kTileElements>(); }

/// Hands SrcB each window of the sweeps, and then runs `afterEach`.
template <typename After>
[[gnu::always_inline]] inline void sweepWindows(const Window &window, uint32_t left, uint32_t position, int32_t x,
                                                int32_t y, WindowSweep inner, WindowSweep middle, WindowSweep outer,
                                                After afterEach) {
  if (window.stride != 1)
    setWindowStride(window.stride);
  uint32_t steps = inner.x == 0 ? 1 : inner.count;
  // The stretches are the same wherever the outer sweeps take the window.
  volatile Stretch stretches[kMostStretches], *end = stretches;
  forEachStretch(window, position, x, y, steps, inner.x, [&](Stretch found) {
    end->start = found.start;
    end->end = found.end;
    end->target = found.target;
    (end++)->line = found.line;
  });
  setRegister<kStepB>(inner.bytes / kAddressUnit);
#pragma nounroll
  for (int32_t k = 0; k < outer.count; ++k) {
#pragma nounroll
    for (int32_t j = 0; j < middle.count; ++j) {
      setRegister<kAtB>(headerOf(left + k * outer.bytes + j * middle.bytes));
#pragma nounroll
      for (int32_t i = 0; i < inner.count; ++i) {
        volatile Stretch *next = stretches + (steps == 1 ? 0 : i);
        openWindow();
#pragma nounroll
        do
          unpackStretch(window, {next->start, next->end, next->target, next->line},
                        k * outer.y + j * middle.y + i * inner.y);
        while ((next += steps) < end);
        handOver<kToSrcB>();
        advance<kAtB, kStepB>();
        afterEach();
      }
    }
  }
  leaveWindows();
}

INLINE_ROUTINE void unpackWindowMatmul(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t right,
                                       uint32_t gap, uint32_t /*phases*/, Format rightFormat, LoadMode rightMode,
                                       uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1), SWEEP_PARAMETERS(2),
                                       uint32_t width, WINDOW_PARAMETERS) {
  prepareRightTiles(rightFormat, rightMode, gap);
  setRegister<kAtA>(headerOf(right));
  sweepWindows(WINDOW, left, position, x, y, SWEEP(0), SWEEP(1), SWEEP(2), [&] { unpackRightRow(width, [] {}); });
}

INLINE_ROUTINE void unpackWindowSquares(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t /*lastSlot*/,
                                        uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1),
                                        SWEEP_PARAMETERS(2), WINDOW_PARAMETERS) {
  keepFromDst();
  lendSrcA();
  sweepWindows(WINDOW, left, position, x, y, SWEEP(0), SWEEP(1), SWEEP(2), [] {});
}

INLINE_ROUTINE void mathWindowSquares(uint32_t depth, uint32_t lastSlot, uint32_t slot) {
  addSquares(depth, slot, lastSlot);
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
  if (stride != 1)
    setWindowStride(stride);
  setRegister<kAtB>(headerOf(local));
  openWindow();
  forEachStretch(WINDOW, position, x, y, 1, 0, [&](Stretch found) { unpackStretch(WINDOW, found, 0); });
  handOver<kToSrcB>();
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
