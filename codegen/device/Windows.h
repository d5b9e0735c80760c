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

/// Some rows of a window that lie evenly in a strip, in one line of the image and in one face of SrcB: those at the
/// positions from `first` up to `end` of their line. Its position 0 would lie `start` rows into the window's part of
/// the patch, and go to row `target` of SrcB.
struct Stretch {
  uint32_t first, end, start, target, line;
};

/// The positions of each line that lie within the image's width.
struct Inside {
  uint32_t first, end;
};

[[gnu::always_inline]] inline Inside insideAt(const Window &window, int32_t x) {
  auto positionsBefore = [&](int32_t distance) {
    return distance <= 0 ? 0 : (static_cast<uint32_t>(distance) + window.stride - 1) / window.stride;
  };
  return {positionsBefore(-x), positionsBefore(window.width - x)};
}

/// If nothing is left of the stretch, it lies in no line of the image.
[[gnu::always_inline]] inline Stretch cutTo(const Window &window, Stretch stretch, Inside inside) {
  constexpr uint32_t kNoLine = 1U << 31;
  if (window.width == kEndless)
    return stretch;
  uint32_t first = stretch.first < inside.first ? inside.first : stretch.first, end = smaller(stretch.end, inside.end);
  return {first, end, stretch.start, stretch.target, first < end ? stretch.line : kNoLine};
}

/// Where a window's first row lies in its line, and that line in its image.
struct Origin {
  uint32_t position, column, line;
};

[[gnu::always_inline]] inline Origin originOf(const Window &window, uint32_t position) {
  uint32_t period = window.jumps[0].period;
  return {position, position % period, position % window.jumps[1].period / period};
}

template <typename Take>
[[gnu::always_inline]] inline void forEachStretch(const Window &window, Origin origin, int32_t y, Take take) {
  const auto &[lines, images, batches] = window.jumps;
  uint32_t period = lines.period, column = origin.column, line = origin.line, row = 0, start = -column * window.stride;
#pragma nounroll
  do {
    uint32_t end = smaller(period, column + kFaceSide - row % kFaceSide);
    take(Stretch{column, end, start, row + (row & kFaceSide) - column, y + line * window.lineStride});
    row += end - column;
    column = end;
    if (period == kEndless || column != period)
      continue;
    column = 0;
    start += period * window.stride + lines.rows;
    if (++line == images.period / period && images.period != kEndless) [[unlikely]] {
      line = 0;
      start += images.rows + ((origin.position + row) % batches.period == 0 ? batches.rows : 0);
    }
  } while (row != 2 * kFaceSide);
}

/// The instructions that aim the unpacker at a stretch in the first strip. With a stride, `end` is the replay that
/// unpacks the rows one by one.
struct Aim {
  uint32_t start, end, target, line;
};

[[gnu::always_inline]] inline Aim aimOf(const Window &window, Stretch stretch) {
  constexpr uint32_t kReplay = encode(REPLAY, 0, 0, 0, 0);
  return {settingOf<kInput, kX>((stretch.start + stretch.first * window.stride) * kFaceSide),
          window.stride == 1 ? settingOf<kOutput, kX>((stretch.start + stretch.end) * kFaceSide - 1)
                             : kReplay + wormhole::place<REPLAY, "count">(stretch.end - stretch.first),
          settingOf<kOutput, kZ>(stretch.target + stretch.first), stretch.line};
}

/// The same in one instruction fewer, for a window that `isReplayed`.
[[gnu::always_inline]] inline Aim shortAimOf(Stretch stretch) {
  constexpr uint32_t kSpan = encode(SETADCXX, counters::kUnpacker1, 0, 0);
  return {kSpan + (stretch.start + stretch.first) * kFaceSide +
              wormhole::place<SETADCXX, "end">((stretch.start + stretch.end) * kFaceSide - 1),
          0, settingOf<kOutput, kZ>(stretch.target + stretch.first), stretch.line};
}

/// Whether one instruction can aim at any stretch, which leaves room to record several.
[[gnu::always_inline]] inline bool isReplayed(const Window &window) {
  return window.stride == 1 && window.rowsUnder(int64_t{2} * kFaceSide) <= kTileElements / kFaceSide;
}

[[gnu::always_inline]] inline bool isInImage(const Window &window, uint32_t line) {
  return (window.width == kEndless && window.lines == kEndless) || line < static_cast<uint32_t>(window.lines);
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
                                                        const volatile Aim *end, uint32_t down) {
  using wormhole::place;
  constexpr uint32_t kReplay = encode(REPLAY, 0, 0, 0, 0);
  constexpr uint32_t kRecord = encode(REPLAY, 0, kSlotsOfStretch, /*execute=*/1, /*record=*/1);
  constexpr uint32_t kNext = place<REPLAY, "start">(kSlotsOfStretch);
  uint32_t record = kRecord;
  bool mayOverflow = window.stretches() * kSlotsOfStretch > kReplaySlots;
#pragma nounroll
  while (next != end && (!mayOverflow || record != kRecord + kReplaySlots / kSlotsOfStretch * kNext)) {
    uint32_t line = next->line, span = next->start, target = next->target;
    ++next;
    if (!isInImage(window, line + down)) [[unlikely]]
      continue;
    issueWord(record);
    unpackInBothStrips(span, target);
    record += kNext;
  }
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

/// Tells whether all lines of a window are in the image, so many lines further `down`.
struct Lines {
  [[gnu::always_inline]] Lines(const Window &window, Origin origin, int32_t y) {
    uint32_t period = window.jumps[0].period, count = window.jumps[1].period / period;
    uint32_t first = origin.line, last = first + (origin.column + 2 * kFaceSide - 1) / period;
    if (window.jumps[1].period != kEndless && last >= count) {
      first = 0;
      last = count - 1;
    }
    uint32_t spanned = (last - first) * window.lineStride;
    top = y + first * window.lineStride;
    places = spanned < static_cast<uint32_t>(window.lines) ? window.lines - spanned : 0;
  }

  bool areInside(uint32_t down) const { return top + down < places; }

  uint32_t top, places;
};

[[gnu::always_inline]] inline void keepAim(const Window &window, Stretch stretch, volatile Aim &kept) {
  Aim aim = isReplayed(window) ? shortAimOf(stretch) : aimOf(window, stretch);
  kept.start = aim.start;
  if (!isReplayed(window))
    kept.end = aim.end;
  kept.target = aim.target;
  kept.line = aim.line;
}

/// A stretch that the image's width cuts at some step along the line. Only these need new aims at each.
struct Edge {
  uint32_t first, end, start, target, line;
  volatile Aim *aim;
};

/// Hands SrcB each window of the sweeps. The outer sweep runs fastest and the inner one slowest, since windows with the
/// same stretches can be replayed. `after` follows each window, and `later` comes within the next one or at the end; it
/// is told the next window's steps along the inner, middle and outer sweeps.
template <typename After, typename Later>
[[gnu::always_inline]] inline void sweepWindows(const Window &window, uint32_t left, uint32_t position, int32_t x,
                                                int32_t y, WindowSweep inner, WindowSweep middle, WindowSweep outer,
                                                After after, Later later) {
  bool replays = isReplayed(window);
  if (window.stride != 1)
    setWindowStride(window.stride);
  if (replays)
    writeConfig<kToSrcB.xSize(), kIdle<kToSrcB>>(bf16Input(window.stripBytes / elementBytes(Format::BF16)));
  if (outer.count != 1)
    setRegister<kStepB>(outer.bytes / kAddressUnit);
  setRegister<kTurnB>((middle.bytes - (outer.count == 1 ? 0 : outer.count * outer.bytes)) / int32_t{kAddressUnit});
  Origin origin = originOf(window, position);
  Lines lines(window, origin, y);
  volatile Aim aims[kMostStretches], *end = aims;
  volatile Edge edges[kMostStretches], *endOfEdges = edges;
  int32_t lastX = x + (inner.count - 1) * inner.x;
  Inside always{insideAt(window, inner.x < 0 ? lastX : x).first, insideAt(window, inner.x < 0 ? x : lastX).end};
  forEachStretch(window, origin, y, [&](Stretch found) {
    if (window.width == kEndless || inner.x == 0 || (found.first >= always.first && found.end <= always.end))
      return keepAim(window, inner.x == 0 ? cutTo(window, found, always) : found, *end++);
    endOfEdges->first = found.first;
    endOfEdges->end = found.end;
    endOfEdges->start = found.start;
    endOfEdges->target = found.target;
    endOfEdges->line = found.line;
    (endOfEdges++)->aim = end++;
  });
  Recording recording{{}, aims};
  // Whether the recording has all the stretches that it has room for.
  bool isComplete = false;
#pragma nounroll
  for (int32_t i = 0; i < inner.count; ++i) {
    if (endOfEdges != edges) {
      isComplete = false;
      Inside inside = insideAt(window, x + i * inner.x);
#pragma nounroll
      for (volatile Edge *edge = edges; edge != endOfEdges; ++edge)
        keepAim(window, cutTo(window, {edge->first, edge->end, edge->start, edge->target, edge->line}, inside),
                *edge->aim);
    }
    setRegister<kAtB>(headerOf(left + i * inner.bytes));
#pragma nounroll
    for (int32_t j = 0; j < middle.count; ++j) {
#pragma nounroll
      for (int32_t k = 0; k < outer.count; ++k) {
        uint32_t down = k * outer.y + j * middle.y + i * inner.y;
        bool keepsLines = (k != 0 && outer.y == 0) || (j != 0 && middle.y == 0 && outer.y == 0);
        if (replays)
          aimUnpacker<kToSrcB, kAtB>();
        if (replays && (keepsLines || (isComplete && lines.areInside(down)))) [[likely]] {
          issueWord(recording.halves[0]);
          later(i, j, k);
          issueWord(recording.halves[1]);
        } else {
          if ((i | j | k) != 0) [[likely]]
            later(i, j, k);
          if (replays)
            recording = unpackAndRecord(window, aims, end, down);
          else
            openWindow();
          isComplete = lines.areInside(down);
        }
        bool hasRest = !replays || window.stretches() * kSlotsOfStretch > kReplaySlots;
#pragma nounroll
        for (volatile Aim *next = recording.rest; hasRest && next != end; ++next) {
          if (!replays)
            unpackStretch(window, {next->start, next->end, next->target, next->line}, down);
          else if (isInImage(window, next->line + down))
            unpackInBothStrips(next->start, next->target);
        }
        handOver<kToSrcB>();
        after();
        if (outer.count != 1)
          advance<kAtB, kStepB>();
      }
      advance<kAtB, kTurnB>();
    }
  }
  later(0, 0, 1);
  leaveWindows();
}

INLINE_ROUTINE void unpackWindowMatmul(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t right,
                                       uint32_t gap, uint32_t /*phases*/, Format rightFormat, LoadMode rightMode,
                                       uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1), SWEEP_PARAMETERS(2),
                                       uint32_t width, WINDOW_PARAMETERS) {
  uint32_t pitch = width + gap, taps = count0 * count1, rowUnits = pitch * (tileBytes(rightFormat) / kAddressUnit);
  prepareRightTiles(rightFormat, rightMode, taps * pitch - width);
  setRegister<kTurnA>((count0 - count2 * taps) * rowUnits);
  setRegister<kAtA>(headerOf(right));
  sweepWindows(
      WINDOW, left, position, x, y, SWEEP(0), SWEEP(1), SWEEP(2), [&] { beginRightRow(width); },
      [&](int32_t i, int32_t j, int32_t k) {
        endRightRow(width);
        if (k == 0 && j == 0)
          setRegister<kAtA>(headerOf(right) + i * rowUnits);
        else if (k == 0)
          advance<kAtA, kTurnA>();
      });
}

INLINE_ROUTINE void unpackWindowSquares(uint32_t left, uint32_t position, int32_t x, int32_t y, uint32_t /*lastSlot*/,
                                        uint32_t /*slot*/, SWEEP_PARAMETERS(0), SWEEP_PARAMETERS(1),
                                        SWEEP_PARAMETERS(2), WINDOW_PARAMETERS) {
  keepFromDst();
  lendSrcA();
  sweepWindows(WINDOW, left, position, x, y, SWEEP(0), SWEEP(1), SWEEP(2), [] {}, [](int32_t, int32_t, int32_t) {});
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
  Inside inside = insideAt(WINDOW, x);
  forEachStretch(WINDOW, originOf(WINDOW, position), y,
                 [&](Stretch found) { unpackStretch(WINDOW, aimOf(WINDOW, cutTo(WINDOW, found, inside)), 0); });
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
