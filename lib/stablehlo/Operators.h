#pragma once

// What the translations of StableHLO's ops share. They build composites as those of ONNX's operators do.

#include "lib/onnx/Composites.h"
#include "lib/onnx/Padded.h"

namespace tilewright::importer::hlo {

struct Tensors : llvm::SmallVector<Tensor, 2> {
  Tensors() = default;
  Tensors(Tensor only) { push_back(only); }
  template <std::ranges::range Range>
  Tensors(const Range &tensors) : SmallVector(std::begin(tensors), std::end(tensors)) {}
};

struct Translation {
  /// With its dialect in front, unless that is `stablehlo`.
  llvm::StringLiteral name;
  /// Or `Operator::kAny`.
  unsigned operands;
  /// Returns all results. Once the node has failed, it may return anything.
  Tensors (*translate)(Node &);
};

#define RESULT(...) [](Node &node) -> Tensors { return __VA_ARGS__; }

using TranslationTable = llvm::ArrayRef<Translation>();
TranslationTable contractionOperators, controlOperators, elementwiseOperators, indexingOperators, reductionOperators,
    shapeOperators;

inline mlir::Operation *opOf(Node &node) { return node.data().op; }
/// The attribute of an op, wherever its form has put it; or null.
mlir::Attribute attributeOf(mlir::Operation *op, llvm::StringRef name);
inline bool isOp(mlir::Operation *op, llvm::StringRef name) {
  return op && op->getName().getStringRef() == ("stablehlo." + name).str();
}
/// Of the first result.
inline mlir::RankedTensorType declaredType(Node &node) { return tt::typeOf(opOf(node)->getResult(0)); }

/// Distinct axes of a tensor of that rank; none if the attribute is left out or the node fails.
Shape axesOf(Node &node, llvm::StringRef name, int64_t rank);
/// Always `count` numbers, each at least `lowest`. They are all `usual` if the list is left out or empty.
Shape listOf(Node &node, llvm::StringRef name, int64_t count, int64_t lowest, std::optional<int64_t> usual = {});
/// The axes below `rank` that are not among these.
Shape otherAxes(int64_t rank, Integers axes);
LiveShape extentsAlong(Tensor x, Integers axes);

template <typename List, typename... Lists>
List joined(List first, const Lists &...others) {
  (llvm::append_range(first, others), ...);
  return first;
}

/// `x` in that order of its axes, and back.
Tensor inOrder(Tensor x, Integers order);
Tensor fromOrder(Node &node, Tensor x, Integers order);
/// As `Tensor::reshape`, but of the tensor that `x` is itself a reshape of.
Tensor reshaped(Node &node, Tensor x, const LiveShape &shape);
/// A smaller tensor that broadcasts to `x`, or else `x`.
Tensor compact(Node &node, Tensor x);
/// The number that all elements of `x` are known to be, if a double holds it.
std::optional<double> numberOf(Node &node, Tensor x);
/// Whether all of `x` is known to leave a reduction of this kind unchanged.
bool isNeutral(Node &node, llvm::StringRef kind, Tensor x);

struct Padding {
  Shape low, high, interior;

  /// From the attribute `padding`, which has both ends of each axis in turn.
  static Padding of(Node &node, int64_t rank);
  Tensor apply(Tensor x, double fill) const;
  Tensor apply(Node &node, Tensor x, Tensor fill) const;
};

/// A region of the node's op. One that is written for scalars may be given whole tensors that broadcast.
class Body {
public:
  /// The node fails unless it has so many arguments and results.
  Body(Node &node, unsigned number, size_t arguments, size_t results);

  Tensors operator()(llvm::ArrayRef<Tensor> first, llvm::ArrayRef<Tensor> second = {}) const;
  /// The ops that give its results, as in `add(0,1)`, with numbers for its arguments. Empty if that is long.
  std::string formula() const;
  /// The kind of `tt.reduce` that it is for elements of this type, or nothing.
  llvm::StringRef kind(mlir::Type element) const;

private:
  Node &node_;
  unsigned number_;
  size_t results_;
  const Graph *graph_;
};

llvm::SmallVector<mlir::Value> valuesOf(llvm::ArrayRef<Tensor> tensors);
Tensors tensorsOf(Node &node, llvm::ArrayRef<mlir::Value> values);

/// An integer that orders floats as IEEE 754's totalOrder does.
Tensor totalKey(Node &node, Tensor x);

} // namespace tilewright::importer::hlo
