#pragma once

#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Scalar.h"

namespace tilewright::tt {

using Formula = llvm::function_ref<Scalar(Scalars)>;
using Index = llvm::SmallVector<mlir::AffineExpr>;

/// What happens to the terms of a reduction.
struct Reducer {
  /// One of "sum", "mean", "max", "min", "prod", "and", "or" and "xor".
  llvm::StringRef kind;
  /// How many trailing dimensions are reduced.
  size_t dimensions;
  /// Maps the reduced value, then one element of each of `extras`, to the result.
  Formula finish = nullptr;
  mlir::ValueRange extras = {};
};

/// One step of a reduction of this kind.
Scalar combine(llvm::StringRef kind, Scalar first, Scalar second);

/// Builds the primitives that stand for one composite. Its tensors are signless.
class Emitter {
public:
  /// `isUnsigned` says how formulas read integers, and `isCoarse` that floats need only bf16's precision.
  Emitter(mlir::OpBuilder &builder, mlir::Location location, bool isUnsigned = false, bool isCoarse = false)
      : builder_(builder), location_(location), isUnsigned_(isUnsigned), isCoarse_(isCoarse) {}

  bool isCoarse() const { return isCoarse_; }
  mlir::OpBuilder &builder() const { return builder_; }
  mlir::Location location() const { return location_; }
  Index dimensions(size_t count) const { return dimensionsUpTo(count, builder_.getContext()); }
  mlir::AffineMap mapOf(size_t rank, llvm::ArrayRef<mlir::AffineExpr> index, size_t symbols = 0) const {
    return mlir::AffineMap::get(rank, symbols, index, builder_.getContext());
  }
  llvm::SmallVector<Scalar> scalars(mlir::OpBuilder &builder, mlir::ValueRange values) const;

  mlir::Value constant(mlir::TypedAttr value) const;
  mlir::Value splat(llvm::ArrayRef<int64_t> shape, mlir::TypedAttr element) const;
  /// The i32 tensor whose every element is its own coordinate along `axis`.
  mlir::Value coordinates(llvm::ArrayRef<int64_t> shape, int64_t axis) const;

  /// `source` at `index`. With a `fill`, the index may leave the source.
  mlir::Value view(mlir::Value source, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<mlir::AffineExpr> index,
                   mlir::TypedAttr fill = {}) const;
  /// `index` without the leading coordinates that `shape` lacks, and with 0 where it has extent 1.
  Index broadcastIndex(llvm::ArrayRef<mlir::AffineExpr> index, llvm::ArrayRef<int64_t> shape) const;
  mlir::Value broadcast(mlir::Value source, llvm::ArrayRef<int64_t> shape) const;
  mlir::Value reshape(mlir::Value source, llvm::ArrayRef<int64_t> shape) const;
  mlir::Value transpose(mlir::Value source, llvm::ArrayRef<int64_t> permutation) const;
  /// Moves the sorted `axes` to the end.
  mlir::Value moveLast(mlir::Value source, llvm::ArrayRef<int64_t> axes) const;
  /// Repeats what is left after reducing `axes` of `shape` along those axes.
  mlir::Value spread(mlir::Value reduced, llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int64_t> axes) const;

  /// A formula at each point of `shape`, to which the inputs broadcast. It sees splat inputs as constants.
  mlir::Value map(llvm::ArrayRef<int64_t> shape, mlir::ValueRange inputs, Formula formula) const;
  /// Reduces `term` of the inputs, or without it the only input.
  mlir::Value reduce(mlir::ValueRange inputs, Formula term, const Reducer &reducer) const;
  mlir::Value convert(mlir::Value tensor, mlir::Type element) const;
  /// The value that leaves a reduction of this kind unchanged.
  mlir::TypedAttr identity(llvm::StringRef kind, mlir::Type element) const;

private:
  mlir::OpBuilder &builder_;
  mlir::Location location_;
  bool isUnsigned_, isCoarse_;
};

inline Shape extendedBy(llvm::ArrayRef<int64_t> shape, int64_t extent) {
  Shape extended(shape);
  extended.push_back(extent);
  return extended;
}

/// Whether the device holds this float type in an f32.
inline bool isHalf(mlir::Type type) { return type.isF16() || type.isBF16(); }

/// Erases the unused ops of `block` and of the regions in it.
void eraseUnused(mlir::Block &block);

} // namespace tilewright::tt
