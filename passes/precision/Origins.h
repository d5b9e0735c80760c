#pragma once

// Where each value of a function comes from, which says how exact it can be.

#include "tilewright/tt/Primitives.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cmath>

namespace tilewright::tt {

inline constexpr int64_t kLargestCountOfBFloat16 = 256;

/// A value that has several origins has the last of them.
enum class Origin : uint8_t {
  Constant,
  /// Booleans, integers of 8 bits, and what data is rounded to.
  Code,
  /// Wider integers, and counts.
  Position,
  /// Float inputs, and rows of tables.
  Data,
  /// What has been through a layer on the matrix unit, so that its last bits are noise.
  Activation,
};

/// What is known of a scalar, or of all elements of a tensor.
struct Facts {
  Origin origin = Origin::Constant;
  bool isWhole = false, canBeNan = true;
  /// An activation of which some elements may be exact, as a sentinel is that a select puts there.
  bool hasExactElements = false;
  /// Those of an integer are right if they lie within its type, which it may have wrapped round.
  double lowest = -INFINITY, highest = INFINITY;
  /// Arithmetic has made it of the elements of several tensors, or several elements of one.
  bool isCombined = false;

  bool isDiscrete() const { return origin <= Origin::Position; }
  bool isWholeWithin(double size) const { return isWhole && lowest >= -size && highest <= size; }
  /// Whether rounding to bf16 would change nothing.
  bool fitsBFloat16() const { return isWholeWithin(kLargestCountOfBFloat16) && !canBeNan; }
};

/// What a sum of products needs.
enum class ProductKind : uint8_t {
  /// Of small whole numbers, which the matrix unit multiplies exactly.
  Count,
  /// Of larger whole numbers, which only the vector unit does.
  Whole,
  /// Without activations, and of positions or of a few terms. It is exact if something needs it to be.
  Coordinates,
  /// Any other.
  Layer,
};

class Origins {
public:
  explicit Origins(mlir::func::FuncOp function);

  /// Of a tensor, or of a scalar in a generic.
  Facts of(mlir::Value value) const { return facts_.lookup(value); }
  ProductKind kindOf(GenericOp product) const;

private:
  void visit(GenericOp generic);
  /// What `region` yields.
  llvm::SmallVector<Facts> visit(mlir::Region &region, llvm::ArrayRef<Facts> arguments);
  Facts ofView(ViewOp view) const;
  Facts ofScalar(mlir::Value scalar) const;
  /// With the bounds that an integer has if it is read so.
  Facts asNumber(mlir::Value scalar, bool isSigned) const;

  llvm::DenseMap<mlir::Value, Facts> facts_;
};

} // namespace tilewright::tt
