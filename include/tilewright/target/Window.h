#pragma once

// The `window` and `sweeps` of `tensix.window_load` and `tensix.window_matmul`, field by field. Freestanding.

#include <stdint.h>

namespace tilewright {

inline constexpr int32_t kStripRowBytes = 32;
/// The unpacker's counters have 16 bits, for a strip and a window in the next.
inline constexpr int32_t kMostStripRows = 2048;
/// A period, a width or a number of lines that is never reached.
inline constexpr int32_t kEndless = 1 << 30;

struct Window {
  /// Every `period` positions, the window skips so many rows of the patch.
  struct Jump {
    int32_t period = kEndless, rows = 0;
  };

  int32_t stride = 1;
  Jump jumps[3];
  int32_t stripBytes = 0;
  int32_t width = kEndless, lineStride = 0, lines = kEndless;

  /// The most rows of a patch that so many `positions` span, wherever they start.
  constexpr int64_t rowsUnder(int64_t positions) const {
    int64_t rows = (positions - 1) * stride + 1;
    for (Jump jump : jumps)
      rows += jump.rows <= 0 ? 0 : (positions + jump.period - 2) / jump.period * jump.rows;
    return rows;
  }

  /// Lines and faces cut a tile's rows into at most so many pieces.
  constexpr int32_t stretches() const { return 2 + (jumps[0].period == kEndless ? 0 : 30 / jumps[0].period + 1); }
};

/// No line is shorter than two positions.
inline constexpr int32_t kMostStretches = Window{.jumps = {{2}}}.stretches();

/// A loop that moves a window: in the patch, along its lines, and across them.
struct WindowSweep {
  int32_t count = 1, bytes = 0, x = 0, y = 0;
};

} // namespace tilewright
