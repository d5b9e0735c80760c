#pragma once

#include "passes/cost/Estimates.h"

namespace tilewright::tt {

struct ReadPrice {
  ReadKind kind;
  /// For one tile.
  int64_t cycles;
};

/// Finds the ReadKind of one access under many layouts of its source. Most layouts part neighbouring lanes, which a few
/// sample points show far sooner than the index expressions do.
class ReadProbe {
public:
  ReadProbe(Access access, OperandRole role, const Estimates &estimates);

  /// The source lies in a tensor of `shape`, at the places that `toPhysical` gives.
  ReadPrice priceFrom(mlir::AffineMap toPhysical, llvm::ArrayRef<int64_t> shape, Format format) const;

  const Access &access() const { return access_; }
  TileAxes axes() const { return role_.axes; }

private:
  ReadPrice byElements() const;

  /// Where in the source a column of the access, and the next one, are read.
  struct Sample {
    int64_t column;
    Shape first, second;
  };

  Access access_;
  OperandRole role_;
  const Estimates &estimates_;
  std::vector<Sample> samples_;
};

} // namespace tilewright::tt
