#pragma once

#include "lib/onnx/Extent.h"
#include "lib/onnx/Model.h"
#include "tilewright/tt/Primitives.h"

namespace tilewright::importer {

class Node;
using tt::Shape;
using Integers = llvm::ArrayRef<int64_t>;

/// A value in a node's translation, whose methods build composites.
///
/// Once the node has failed, they build nothing and return a null tensor. That acts as an f32 scalar, so a translation
/// may run to its end without a check after each step.
///
/// Its extents may vary at run time, and the methods allow for that. Only asking for such an extent as a number fails
/// the node, so no translation can take a bound for the extent.
class Tensor {
public:
  /// Another tensor, or a number that takes this one's element type.
  struct Operand;

  Tensor() = default;
  Tensor(Node &node, mlir::Value value) : node_(&node), value_(value) {}

  explicit operator bool() const { return value_ != nullptr; }
  mlir::Value value() const { return value_; }
  Shape shape() const;
  int64_t rank() const { return value_ ? tt::typeOf(value_).getRank() : 0; }
  int64_t size() const { return mlir::ShapedType::getNumElements(shape()); }
  /// A negative axis counts from the end. An axis that the tensor lacks has extent 1.
  int64_t extent(int64_t axis) const;
  LiveShape liveShape() const;
  Extent liveExtent(int64_t axis) const;
  bool varies() const;
  /// A tensor of fixed shape that starts with this one along each axis, and has `fill` beyond it.
  Tensor filled(double fill) const;
  /// The first so many elements along an axis, which must have them.
  Tensor limited(int64_t axis, const Extent &extent) const;
  mlir::Type element() const;
  bool isFloat() const { return mlir::isa<mlir::FloatType>(element()); }
  /// `axis` counted from the front; the node fails if the tensor lacks it.
  int64_t checkedAxis(int64_t axis) const;

  /// A scalar constant of this one's element type.
  Tensor like(double number) const;
  /// A function of `tt.elementwise`.
  Tensor apply(llvm::StringRef function, llvm::ArrayRef<Operand> others = {}) const;
  Tensor operator+(Operand other) const;
  Tensor operator-(Operand other) const;
  Tensor operator*(Operand other) const;
  Tensor operator/(Operand other) const;
  Tensor operator<(Operand other) const;
  Tensor operator>(Operand other) const;
  Tensor operator<=(Operand other) const;
  Tensor operator>=(Operand other) const;
  Tensor operator&(Operand other) const;
  Tensor operator|(Operand other) const;
  Tensor operator<<(Operand other) const;
  Tensor operator>>(Operand other) const;
  Tensor operator==(Operand other) const;
  Tensor operator!=(Operand other) const;
  /// Multiplied by `factor`, unless that is 1.
  Tensor scaled(double factor) const;
  Tensor clamp(Operand lowest, Operand highest) const;
  /// For booleans: `ifTrue` or `ifFalse`.
  Tensor select(Tensor ifTrue, Operand ifFalse) const;
  Tensor cast(mlir::Type element) const;
  Tensor bitcast(mlir::Type element) const;
  /// In f32, if it is a narrower float.
  Tensor widened() const;
  /// In f32, unless it is a float.
  Tensor asReals() const;
  /// In i32.
  Tensor asWords() const;
  /// Rounds floats to the nearest value of an integer type, ties to even; the type's limits stand for what lies beyond.
  Tensor saturate(mlir::Type integer) const;

  Tensor reshape(const LiveShape &shape) const;
  Tensor broadcast(const LiveShape &shape) const;
  Tensor transpose(Integers permutation) const;
  Tensor swap(int64_t first, int64_t second) const;
  /// Inserts a dimension of extent 1.
  Tensor unsqueeze(int64_t axis) const;
  /// A vector, shaped to broadcast along `axis` of a tensor of `rank` dimensions.
  Tensor along(int64_t axis, int64_t rank) const;
  /// Each element along `axis` so many times in a row.
  Tensor repeatEach(int64_t axis, int64_t count) const;
  Tensor slice(int64_t axis, const Extent &start, const Extent &size, int64_t step = 1) const;
  /// Consecutive slices, whose sizes must add up to the extent.
  std::vector<Tensor> split(int64_t axis, const LiveShape &sizes) const;
  /// The slice at one index, without the axis.
  Tensor at(int64_t axis, int64_t index) const;
  /// Makes `axis` the last.
  Tensor moveLast(int64_t axis) const;
  /// Makes the last axis `axis`.
  Tensor moveLastTo(int64_t axis) const;
  /// Replaces the axes from `first` to just before `end` by these.
  Tensor reshapeAxes(int64_t first, int64_t end, const LiveShape &extents) const;
  Tensor pad(Integers low, Integers high, double fill = 0) const;
  Tensor padAxis(int64_t axis, const Extent &low, const Extent &high, double fill = 0) const;
  Tensor gather(Tensor indices, int64_t axis) const;
  /// Each index replaces the coordinate along `axis` of its own position.
  Tensor gatherElements(Tensor indices, int64_t axis) const;
  /// Keeps the axes, with extent 1, unless told not to.
  Tensor reduce(llvm::StringRef kind, Integers axes, bool keep = true) const;
  Tensor matmul(Tensor right) const;
  Tensor softmax(int64_t axis, bool log = false) const;

private:
  Node *node_ = nullptr;
  mlir::Value value_;
};

struct Tensor::Operand {
  Operand(Tensor tensor) : tensor(tensor) {}
  Operand(double number) : number(number) {}
  Operand(const Extent &extent) : number(extent.known()), extent(extent) {}

  Tensor tensor;
  std::optional<double> number;
  std::optional<Extent> extent;
};

} // namespace tilewright::importer
