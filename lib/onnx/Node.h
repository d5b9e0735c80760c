#pragma once

#include "lib/onnx/Tensor.h"

#include "llvm/ADT/StringSet.h"

#include <variant>

namespace tilewright::importer {

class LiveExtents;

/// An attribute of a composite. A boolean says whether a unit attribute is present.
struct Setting {
  llvm::StringRef name;
  std::variant<bool, int64_t, float, llvm::StringRef, Integers, mlir::TypedAttr> value;
};

/// What the random operators of one model share.
struct Draws {
  /// The input that seeds them, or null.
  mlir::Value seed;
  /// How often each node has drawn.
  llvm::StringMap<int64_t> counts;
  /// The nodes that nothing seeds.
  std::set<std::string> unseeded;
};

/// What a node can ask of the graph that it stands in.
struct Surroundings {
  const Graph &graph;
  /// Translates a branch or a loop's body once. Nothing, after an error that it has reported.
  llvm::function_ref<std::optional<llvm::SmallVector<mlir::Value>>(const Graph &, llvm::ArrayRef<mlir::Value>)>
      inlineGraph;
  llvm::ArrayRef<Graph> branches;
  LiveExtents &live;
  Draws *draws = nullptr;
};

/// One ONNX node while it is translated. The first error is reported and sticks; later requests get harmless answers.
class Node {
public:
  Node(const NodeData &data, int64_t opset, mlir::OpBuilder &builder, llvm::ArrayRef<mlir::Value> inputs,
       const Surroundings &surroundings);

  /// Returns the outputs' values. Fails if the translation leaves out a wanted output or passes over an attribute.
  llvm::ArrayRef<mlir::Value> translate(const Operator &entry);

  const NodeData &data() const { return data_; }
  int64_t opset() const { return opset_; }
  const Graph &graph() const { return surroundings_.graph; }
  LiveExtents &live() const { return surroundings_.live; }
  Draws &draws() const { return *surroundings_.draws; }
  mlir::OpBuilder &builder() const { return builder_; }

  bool hasFailed() const { return hasFailed_; }
  Tensor fail(const llvm::Twine &message);
  /// Fails unless `condition` holds, and returns whether all is still well.
  bool require(bool condition, const llvm::Twine &message);
  /// What cannot be told now is checked in each call.
  void requireEqual(const Extent &left, const Extent &right);
  void requireAtMost(const Extent &left, const Extent &right);
  bool checkShape(Integers shape);
  /// Fails if a loop has too many steps to be unrolled.
  bool checkSteps(int64_t steps);
  /// Whether `translate` succeeds. If not, its errors are dropped, and the node can go on another way.
  bool attempt(llvm::function_ref<void()> translate);
  int64_t checkedAxis(int64_t axis, int64_t rank);

  bool hasInput(size_t i) const { return i < inputs_.size() && inputs_[i]; }
  Tensor input(size_t i);
  /// Null if it is left out.
  Tensor optionalInput(size_t i) { return hasInput(i) ? input(i) : Tensor(*this, nullptr); }
  /// A tensor or a sequence, only to be passed on.
  mlir::Value anyInput(size_t i);
  /// The inputs that are present, from `first` on.
  llvm::SmallVector<Tensor> inputs(size_t first = 0);
  /// The elements of an input that must be constant.
  Shape constantIntegers(size_t i);
  llvm::SmallVector<double> constantNumbers(size_t i);
  int64_t constantInteger(size_t i);
  /// The elements of an input of a few integers, which may be known only at run time.
  LiveShape extents(size_t i);
  Extent extent(size_t i);
  /// Whether the input is known to be constant, without further work.
  bool isConstantInput(size_t i) const;
  /// The value of `x` as a constant. Null if it depends on an input of the model, or is far larger than its sources.
  Tensor fold(Tensor x);
  /// The same, but the node fails if there is none. `what` names `x` in the message.
  Tensor requireConstant(Tensor x, const llvm::Twine &what);
  /// The attribute `name`, a graph with so many inputs and outputs; null if the node fails.
  const Graph *branch(llvm::StringRef name, size_t inputs, size_t outputs);
  /// The graph's outputs, for these inputs.
  llvm::SmallVector<mlir::Value> inlineGraph(const Graph &graph, llvm::ArrayRef<mlir::Value> arguments);
  /// Fails if `value` is a sequence.
  Tensor asTensor(mlir::Value value);

  /// An attribute without a default is required.
  int64_t integer(llvm::StringRef name, std::optional<int64_t> usual = {});
  bool flag(llvm::StringRef name, bool usual = false) { return integer(name, usual) != 0; }
  float real(llvm::StringRef name, std::optional<float> usual = {});
  std::optional<float> optionalReal(llvm::StringRef name) {
    return has(name) ? std::optional(real(name)) : std::nullopt;
  }
  Shape integers(llvm::StringRef name, std::optional<Integers> usual = {});
  llvm::SmallVector<double> reals(llvm::StringRef name);
  llvm::StringRef text(llvm::StringRef name);
  llvm::SmallVector<llvm::StringRef> texts(llvm::StringRef name);
  Tensor tensor(llvm::StringRef name);
  /// One of `allowed`, by default the first.
  llvm::StringRef choice(llvm::StringRef name, llvm::ArrayRef<llvm::StringRef> allowed);
  mlir::Type elementType(llvm::StringRef name, mlir::Type usual = {});
  bool has(llvm::StringRef name) const { return data_.attributes.contains(name); }
  /// A list that older opsets give as an attribute and newer ones as an input.
  std::optional<Shape> list(llvm::StringRef name, size_t input);
  std::optional<LiveShape> liveList(llvm::StringRef name, size_t input);
  /// Accepts attributes that make no difference here.
  void ignore(llvm::ArrayRef<llvm::StringRef> names) { consulted_.insert_range(names); }

  /// Builds the composite `tt.<name>`, or its value if it is a small constant. `shape` and `element` are for ops whose
  /// result type is not inferred.
  Tensor make(llvm::StringRef name, llvm::ArrayRef<Tensor> operands, llvm::ArrayRef<Setting> settings = {},
              Integers shape = {}, mlir::Type element = {});
  Tensor constant(const TensorData &data);
  /// From one number for each element, or one for all.
  Tensor constant(Integers shape, mlir::Type element, llvm::ArrayRef<double> numbers);
  /// An i64 vector.
  Tensor vector(Integers values);
  Tensor vectorOf(const LiveShape &values);
  /// An i32.
  Tensor scalar(const Extent &value);
  /// The i32 vector 0, 1, ... count - 1.
  Tensor iota(const Extent &count);
  Tensor concat(llvm::ArrayRef<Tensor> pieces, int64_t axis) { return make("concat", pieces, {{"axis", axis}}); }
  /// Joins tensors of one shape along a new axis.
  Tensor stack(llvm::ArrayRef<Tensor> pieces, int64_t axis);

  bool wantsOutput(size_t i) const { return i < data_.outputs.size() && !data_.outputs[i].empty(); }
  void setOutput(size_t i, Tensor tensor);

private:
  template <typename Kind>
  Kind attribute(llvm::StringRef name, llvm::StringRef kind, bool isRequired);
  mlir::Value constantInput(size_t i);

  const NodeData &data_;
  int64_t opset_;
  mlir::OpBuilder &builder_;
  mlir::Location location_;
  llvm::ArrayRef<mlir::Value> inputs_;
  const Surroundings &surroundings_;
  llvm::SmallVector<mlir::Value> outputs_;
  llvm::StringSet<> consulted_;
  bool hasFailed_ = false;
};

/// A copy of a constant, which nodes do not fold into others. Any other tensor stays as it is.
mlir::Value keepConstant(mlir::OpBuilder &builder, mlir::Location location, mlir::Value tensor);
/// An unsigned constant is a cast of a signless one, since `arith` has no signedness; a low-bit one, of its carrier.
mlir::Value buildConstant(mlir::OpBuilder &builder, mlir::Location location, const TensorData &data);

/// first, first + 1, ... end - 1.
inline Shape axesFrom(int64_t first, int64_t end) {
  return llvm::to_vector<6>(llvm::seq<int64_t>(std::min(first, end), end));
}

inline mlir::Type byteType(Node &node) { return node.builder().getIntegerType(8, /*isSigned=*/false); }

inline int64_t product(Integers extents) { return mlir::ShapedType::getNumElements(extents); }

/// How one ONNX operator is translated.
struct Operator {
  static constexpr unsigned kAny = ~0U;

  llvm::StringLiteral name;
  unsigned fewestInputs, mostInputs;
  /// Returns the first output, and sets any others.
  Tensor (*translate)(Node &);
};

/// The table entry of an operator that one expression translates.
#define TRANSLATION(...) [](Node &node) -> Tensor { return __VA_ARGS__; }

/// One table for each file of operators.
using OperatorTable = llvm::ArrayRef<Operator>();
OperatorTable attentionOperators, contractionOperators, contribAttentionOperators, contribFusedOperators,
    contribQuantizedOperators, controlOperators, elementwiseOperators, indexingOperators, lossOperators,
    packedOperators, quantizedOperators, randomOperators, recurrentOperators, reductionOperators, resizeOperators,
    samplingOperators, selectionOperators, sequenceOperators, shapeOperators, signalOperators;

} // namespace tilewright::importer
