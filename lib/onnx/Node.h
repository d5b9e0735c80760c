#pragma once

#include "lib/onnx/Tensor.h"

#include "llvm/ADT/StringSet.h"

#include <variant>

namespace tilewright::importer {

struct Operator;

/// An attribute of a composite. A boolean says whether a unit attribute is present.
struct Setting {
  llvm::StringRef name;
  std::variant<bool, int64_t, float, llvm::StringRef, Integers, mlir::TypedAttr> value;
};

/// One ONNX node while it is translated. The first error is reported and sticks; later requests get harmless answers.
class Node {
public:
  Node(const NodeData &data, int64_t opset, mlir::OpBuilder &builder, llvm::ArrayRef<mlir::Value> inputs);

  /// Returns the outputs' values. Fails if the translation leaves out a wanted output or passes over an attribute.
  llvm::ArrayRef<mlir::Value> translate(const Operator &entry);

  const NodeData &data() const { return data_; }
  int64_t opset() const { return opset_; }
  mlir::OpBuilder &builder() const { return builder_; }

  bool hasFailed() const { return hasFailed_; }
  Tensor fail(const llvm::Twine &message);
  /// Fails unless `condition` holds, and returns whether all is still well.
  bool require(bool condition, const llvm::Twine &message);
  int64_t checkedAxis(int64_t axis, int64_t rank);

  bool hasInput(size_t i) const { return i < inputs_.size() && inputs_[i]; }
  Tensor input(size_t i);
  /// The inputs that are present, from `first` on.
  llvm::SmallVector<Tensor> inputs(size_t first = 0);
  /// The elements of an input that must be constant.
  Shape constantIntegers(size_t i);
  llvm::SmallVector<double> constantNumbers(size_t i);
  int64_t constantInteger(size_t i);
  bool isConstantInput(size_t i) const;

  /// An attribute without a default is required.
  int64_t integer(llvm::StringRef name, std::optional<int64_t> usual = {});
  bool flag(llvm::StringRef name, bool usual = false) { return integer(name, usual) != 0; }
  float real(llvm::StringRef name, std::optional<float> usual = {});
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
  /// The i32 vector 0, 1, ... count - 1.
  Tensor iota(int64_t count);
  Tensor concat(llvm::ArrayRef<Tensor> pieces, int64_t axis) { return make("concat", pieces, {{"axis", axis}}); }

  bool wantsOutput(size_t i) const { return i < data_.outputs.size() && !data_.outputs[i].empty(); }
  void setOutput(size_t i, Tensor tensor);

private:
  bool checkShape(Integers shape);
  template <typename Kind>
  Kind attribute(llvm::StringRef name, llvm::StringRef kind, bool isRequired);
  mlir::Value constantInput(size_t i);

  const NodeData &data_;
  int64_t opset_;
  mlir::OpBuilder &builder_;
  mlir::Location location_;
  llvm::ArrayRef<mlir::Value> inputs_;
  llvm::SmallVector<mlir::Value> outputs_;
  llvm::StringSet<> consulted_;
  bool hasFailed_ = false;
};

/// An unsigned constant is a cast of a signless one, since `arith` has no signedness.
mlir::Value buildConstant(mlir::OpBuilder &builder, mlir::Location location, const TensorData &data);

/// first, first + 1, ... end - 1.
inline Shape axesFrom(int64_t first, int64_t end) {
  return llvm::to_vector<6>(llvm::seq<int64_t>(std::min(first, end), end));
}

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

llvm::ArrayRef<Operator> elementwiseOperators();
llvm::ArrayRef<Operator> shapeOperators();
llvm::ArrayRef<Operator> indexingOperators();
llvm::ArrayRef<Operator> reductionOperators();
llvm::ArrayRef<Operator> contractionOperators();
llvm::ArrayRef<Operator> resizeOperators();
llvm::ArrayRef<Operator> attentionOperators();
llvm::ArrayRef<Operator> recurrentOperators();
llvm::ArrayRef<Operator> quantizedOperators();

/// The convolution that the node's attributes describe, of an input, weights and perhaps a bias.
Tensor convolve(Node &node, llvm::ArrayRef<Tensor> operands);

} // namespace tilewright::importer
