#pragma once

#include "tilewright/sched/Ops.h"

namespace tilewright::sched {

/// What it takes to assemble one tile of a view.
struct Assembly {
  /// Looks at a few of the tiles.
  static Assembly of(const TileAccess &read);

  ReadKind kind = ReadKind::Whole;
  /// Stretches of rows, or single elements.
  double pieces = 0;
  /// How often the reader works out where a run of rows lies; and the operations that this, or an element, takes.
  double finds = 0, arithmetic = 0;
  /// How often it waits for an index, or for where one leads; and for a face that elements come from.
  double lookups = 0, faces = 0;
  /// The elements that it stores again, because all rows are alike.
  double repeats = 0;
  /// At most so many tiles side by side share their finds and lookups.
  double alike = 1;
  /// If not 0, the last tile of each row is cleared beyond so many columns.
  int64_t keptColumns = 0;
};

/// That `alike`, for a view whose dimension `column` runs along the tiles' columns, and fills them.
int64_t tilesAlikeOf(const TileAccess &read, unsigned column);

} // namespace tilewright::sched
