#pragma once

// Tiles that unpacker 1 puts together from a patch. A patch lies in strips of 16 columns, row after row, so that a
// window of it may start at any row.

#include "codegen/device/Offsets.h"
#include "tilewright/target/Window.h"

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

/// Some rows of a window that lie evenly in a strip, in one line of the image and in one face of SrcB. They start
/// `first` rows into the window's part of the patch, and go to row `target` of SrcB.
struct Stretch {
  uint32_t first, rows, target, line;
};

/// Gives `take` what is left of each stretch of a window, at each of some `steps` along its line.
template <typename Take>
[[gnu::always_inline]] inline void forEachStretch(const Window &window, uint32_t position, int32_t x, int32_t y,
                                                  int32_t steps, int32_t xStep, Take take) {
  constexpr uint32_t kNoLine = 1U << 31;
  auto rowsBefore = [&](int32_t distance) {
    return distance <= 0 ? 0 : (static_cast<uint32_t>(distance) + window.stride - 1) / window.stride;
  };
  uint32_t first = window.patchRowOf(position), period = window.jumps[0].period, row = 0;
#pragma nounroll
  do {
    uint32_t at = position + row, rows = smaller(period - at % period, kFaceSide - row % kFaceSide);
    uint32_t start = window.patchRowOf(at) - first, line = y + at % window.jumps[1].period / period * window.lineStride;
    auto left = static_cast<int32_t>(x + at % period * window.stride);
#pragma nounroll
    for (int32_t step = 0; step < steps; ++step, left += xStep) {
      bool isCut = window.width != kEndless;
      uint32_t from = isCut ? rowsBefore(-left) : 0, to = isCut ? smaller(rowsBefore(window.width - left), rows) : rows;
      take(Stretch{start + from * window.stride, to - from, row + (row & kFaceSide) + from,
                   !isCut || from < to ? line : kNoLine});
    }
    row += rows;
  } while (row != 2 * kFaceSide);
}

/// The instructions that aim the unpacker at a stretch in the first strip. With a stride, `end` is the replay that
/// unpacks the rows one by one.
struct Aim {
  uint32_t start, end, target, line;
};

[[gnu::always_inline]] inline Aim aimOf(const Window &window, Stretch stretch) {
  constexpr uint32_t kReplay = encode(REPLAY, 0, 0, 0, 0);
  return {settingOf<kInput, kX>(stretch.first * kFaceSide),
          window.stride == 1 ? settingOf<kOutput, kX>((stretch.first + stretch.rows) * kFaceSide - 1)
                             : kReplay + wormhole::place<REPLAY, "count">(stretch.rows),
          settingOf<kOutput, kZ>(stretch.target), stretch.line};
}

/// The same in one instruction fewer, for a window that `isReplayed`.
[[gnu::always_inline]] inline Aim shortAimOf(Stretch stretch) {
  constexpr uint32_t kSpan = encode(SETADCXX, counters::kUnpacker1, 0, 0);
  return {kSpan + stretch.first * kFaceSide +
              wormhole::place<SETADCXX, "end">((stretch.first + stretch.rows) * kFaceSide - 1),
          0, settingOf<kOutput, kZ>(stretch.target), stretch.line};
}

/// Whether one instruction can aim at any stretch, which leaves room to record several.
[[gnu::always_inline]] inline bool isReplayed(const Window &window) {
  return window.stride == 1 && window.rowsUnder(int64_t{2} * kFaceSide) <= kTileElements / kFaceSide;
}

[[gnu::always_inline]] inline bool isInImage(const Window &window, uint32_t line) {
  return !window.isBounded() || line < static_cast<uint32_t>(window.lines);
}

template <uint32_t OutputStep, uint32_t InputStep = OutputStep>
[[gnu::always_inline]] inline void unpackRows() {
  issue<UNPACR, kToSrcB.index, 0, /*z1=*/OutputStep, /*y0=*/InputStep, 0, 0, 0, 0, /*useContext=*/1, 0, 0, 0, 0, 0, 0,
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
[[gnu::always_inline]] inline void unpackStretch(const Window &window, Aim aim, uint32_t down) {
  if (!isInImage(window, aim.line + down)) [[unlikely]]
    return;
  bool isSpaced = window.stride != 1;
  uint32_t pitch = window.stripBytes / elementBytes(Format::BF16);
  unpackInStrip(aim.start, aim.end, aim.target, isSpaced);
  unpackInStrip(aim.start + pitch, aim.end + (isSpaced ? 0 : pitch), aim.target + kFaceSide, isSpaced);
}

/// Handing a bank over waits for nothing, and there may be no stretch that does.
inline constexpr uint32_t kAwaitSrcB = encode(STALLWAIT, block::kAll, kIdle<kToSrcB> | until::kSrcBFree);

[[gnu::always_inline]] inline void openWindow() {
  issueConstant<kAwaitSrcB>();
  aimUnpacker<kToSrcB, kAtB>();
}

inline constexpr uint32_t kSlotsOfStretch = 6;

/// The counter Y steps to the second strip.
[[gnu::always_inline]] inline void unpackInBothStrips(uint32_t span, uint32_t target) {
  issueWord(span);
  issueWord(target);
  unpackRows<0, 1>();
  issueWord(target + kFaceSide);
  unpackRows<0>();
  issue<SETADC, counters::kUnpacker1, kInput, kY, 0>();
}

/// The instructions that unpack each half of the recorded stretches again, and the first stretch that found no room.
struct Recording {
  uint32_t halves[2];
  volatile Aim *rest;
};

[[gnu::always_inline]] inline Recording unpackAndRecord(const Window &window, volatile Aim *next,
                                                        const volatile Aim *end, uint32_t steps, uint32_t down) {
  using wormhole::place;
  constexpr uint32_t kReplay = encode(REPLAY, 0, 0, 0, 0);
  constexpr uint32_t kRecord = encode(REPLAY, 0, kSlotsOfStretch, /*execute=*/1, /*record=*/1);
  constexpr uint32_t kNext = place<REPLAY, "start">(kSlotsOfStretch);
  uint32_t record = kRecord;
#pragma nounroll
  do {
    uint32_t line = next->line, span = next->start, target = next->target;
    next += steps;
    if (!isInImage(window, line + down)) [[unlikely]]
      continue;
    issueWord(record);
    unpackInBothStrips(span, target);
    record += kNext;
  } while (next < end && record != kRecord + kReplaySlots / kSlotsOfStretch * kNext);
  if (record == kRecord) [[unlikely]] {
    issueConstant<kAwaitSrcB>();
    return {{kAwaitSrcB, kAwaitSrcB}, next};
  }
  uint32_t half = wormhole::field<REPLAY, "start">(record) / 2, first = kReplay + place<REPLAY, "count">(half);
  return {{first, first + place<REPLAY, "start">(half)}, next};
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

/// Hands SrcB each window of the sweeps. The outer sweep runs fastest, since it seldom changes the stretches; a *tap*
/// is a step of the other two. `after` follows each window, and `later` comes within the next one or at the end.
template <typename After, typename Later>
[[gnu::always_inline]] inline void sweepWindows(const Window &window, uint32_t left, uint32_t position, int32_t x,
                                                int32_t y, WindowSweep inner, WindowSweep middle, WindowSweep outer,
                                                After after, Later later) {
  bool replays = isReplayed(window);
  if (window.stride != 1)
    setWindowStride(window.stride);
  uint32_t steps = inner.x == 0 ? 1 : inner.count;
  volatile Aim aims[kMostStretches], *end = aims;
  forEachStretch(window, position, x, y, steps, inner.x, [&](Stretch found) {
    Aim aim = replays ? shortAimOf(found) : aimOf(window, found);
    end->start = aim.start;
    if (!replays)
      end->end = aim.end;
    end->target = aim.target;
    (end++)->line = aim.line;
  });
  if (replays)
    writeConfig<kToSrcB.xSize(), kIdle<kToSrcB>>(bf16Input(window.stripBytes / elementBytes(Format::BF16)));
  setRegister<kStepB>(outer.bytes / kAddressUnit);
  setRegister<kTurnB>(inner.bytes / kAddressUnit - outer.count * (outer.bytes / kAddressUnit));
#pragma nounroll
  for (int32_t j = 0; j < middle.count; ++j) {
    setRegister<kAtB>(headerOf(left + j * middle.bytes));
#pragma nounroll
    for (int32_t i = 0; i < inner.count; ++i) {
      volatile Aim *first = aims + (steps == 1 ? 0 : i);
      Recording recording{{}, first};
#pragma nounroll
      for (int32_t k = 0; k < outer.count; ++k) {
        uint32_t down = k * outer.y + j * middle.y + i * inner.y;
        if (replays)
          aimUnpacker<kToSrcB, kAtB>();
        if (replays && k != 0 && outer.y == 0) [[likely]] {
          issueWord(recording.halves[0]);
          later(/*endsTap=*/false);
          issueWord(recording.halves[1]);
        } else {
          if ((j | i | k) != 0) [[likely]]
            later(/*endsTap=*/k == 0);
          if (replays)
            recording = unpackAndRecord(window, first, end, steps, down);
          else
            openWindow();
        }
        bool hasRest = !replays || window.stretches() * kSlotsOfStretch > kReplaySlots;
#pragma nounroll
        for (volatile Aim *next = recording.rest; hasRest && next < end; next += steps) {
          if (!replays)
            unpackStretch(window, {next->start, next->end, next->target, next->line}, down);
          else if (isInImage(window, next->line + down))
            unpackInBothStrips(next->start, next->target);
        }
        handOver<kToSrcB>();
        after();
        advance<kAtB, kStepB>();
      }
      advance<kAtB, kTurnB>();
    }
  }
  later(/*endsTap=*/false);
  leaveWindows();
}

INLINE_ROUTINE void unpackWindowMatmul(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t right,
                                       uint32_t gap, uint32_t /*phases*/, Format rightFormat, LoadMode rightMode,
                                       uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1), SWEEP_PARAMETERS(2),
                                       uint32_t width, WINDOW_PARAMETERS) {
  uint32_t pitch = width + gap, taps = count0 * count1;
  prepareRightTiles(rightFormat, rightMode, taps * pitch - width);
  setRegister<kTurnA>((1 - count2 * taps) * pitch * (tileBytes(rightFormat) / kAddressUnit));
  setRegister<kAtA>(headerOf(right));
  sweepWindows(
      WINDOW, left, position, x, y, SWEEP(0), SWEEP(1), SWEEP(2), [&] { beginRightRow(width); },
      [&](bool endsTap) {
        endRightRow(width);
        if (endsTap)
          advance<kAtA, kTurnA>();
      });
}

INLINE_ROUTINE void unpackWindowSquares(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t /*lastSlot*/,
                                        uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1),
                                        SWEEP_PARAMETERS(2), WINDOW_PARAMETERS) {
  keepFromDst();
  lendSrcA();
  sweepWindows(WINDOW, left, position, x, y, SWEEP(0), SWEEP(1), SWEEP(2), [] {}, [](bool) {});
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
  forEachStretch(WINDOW, position, x, y, 1, 0, [&](Stretch found) { unpackStretch(WINDOW, aimOf(WINDOW, found), 0); });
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
