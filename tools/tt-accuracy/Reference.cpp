#include "tools/tt-accuracy/Reference.h"

#include "tilewright/passes/Folding.h"
#include "tilewright/passes/Manifest.h"
#include "tilewright/tt/Constants.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/ScopeExit.h"

#include <cstring>

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright::accuracy {
namespace {

void replaceByConstant(Value tensor, ArrayRef<char> bytes) {
  OpBuilder builder(tensor.getContext());
  builder.setInsertionPointAfterValue(tensor);
  tensor.replaceAllUsesWith(
      arith::ConstantOp::create(builder, tensor.getLoc(), ConstantData::attribute(typeOf(tensor), bytes)));
}

double dot(const char *left, const char *right, int64_t length) {
  using Floats = float __attribute__((vector_size(32)));
  using Doubles = double __attribute__((vector_size(64)));
  constexpr int64_t kLanes = sizeof(Floats) / sizeof(float);
  Doubles sums = {};
  auto add = [&](int64_t first, int64_t count) {
    Floats a = {}, b = {};
    std::memcpy(&a, left + first * sizeof(float), count * sizeof(float));
    std::memcpy(&b, right + first * sizeof(float), count * sizeof(float));
    sums += __builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles);
  };
  int64_t done = 0;
  for (; done + kLanes <= length; done += kLanes)
    add(done, kLanes);
  if (done < length)
    add(done, length - done);
  double sum = 0;
  for (int64_t lane = 0; lane < kLanes; ++lane)
    sum += sums[lane];
  return sum;
}

/// An input of a contraction, with each of its rows once.
struct Operand {
  Operand(GenericOp generic, Value input) {
    Access access = Access::of(input);
    Shape shape(generic.getDomain());
    int64_t stride = ShapedType::getNumElements(generic.getReducedShape()) * sizeof(float);
    strides.resize(generic.getParallelShape().size());
    for (size_t axis = strides.size(); axis-- > 0;) {
      if (access.dependsOn(axis))
        strides[axis] = std::exchange(stride, stride * shape[axis]);
      else
        shape[axis] = 1;
    }
    rows =
        ConstantData::of(access.reindexed(AffineMap::getMultiDimIdentityMap(shape.size(), input.getContext()), shape));
  }

  const char *rowFor(int64_t position, ArrayRef<int64_t> shape) const {
    const char *row = rows->bytes().data();
    for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
      row += position % shape[axis] * strides[axis];
    return row;
  }

  std::optional<ConstantData> rows;
  Shape strides;
};

/// The folder would store each operand at every point of the domain, and take a hundred times as long.
bool foldContraction(Operation &op) {
  auto generic = dyn_cast<GenericOp>(op);
  if (!generic || !generic.isSumOfProducts() || !generic.getEpilogue().empty() ||
      !elementTypeOf(generic.getResult(0)).isF32() || llvm::is_contained(generic.getDomain(), 0))
    return false;
  Operand left(generic, generic.getInputs()[0]), right(generic, generic.getInputs()[1]);
  if (!left.rows || !right.rows)
    return false;
  ArrayRef<int64_t> shape = generic.getParallelShape();
  int64_t length = ShapedType::getNumElements(generic.getReducedShape());
  std::vector<float> sums(ShapedType::getNumElements(shape));
  for (int64_t position = 0; position < std::ssize(sums); ++position)
    sums[position] = static_cast<float>(dot(left.rowFor(position, shape), right.rowFor(position, shape), length));
  replaceByConstant(generic.getResult(0), {reinterpret_cast<const char *>(sums.data()), sums.size() * sizeof(float)});
  return true;
}

DenseSet<DialectResourceBlobManager::BlobEntry *> resourcesOf(func::FuncOp function) {
  DenseSet<DialectResourceBlobManager::BlobEntry *> resources;
  for (arith::ConstantOp constant : function.getOps<arith::ConstantOp>())
    if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
      resources.insert(resource.getRawHandle().getResource());
  return resources;
}

} // namespace

FailureOr<Reference> Reference::of(const Node &node) {
  Reference reference;
  reference.module_ = std::move(Excerpt(node).module);
  for (Value result : node.results)
    reference.resultTypes_.push_back(typeOf(result));
  PassManager passes(reference.module_->getContext());
  passes.nest<func::FuncOp>().addPass(createDecomposePass());
  if (failed(passes.run(*reference.module_)))
    return failure();
  return reference;
}

FailureOr<Tensor> Reference::ofConstant(Value tensor) {
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return Tensor::zeros(sched::hostTypeOf(elementTypeOf(tensor)).value_or(ElementType::F32), shapeOf(tensor).vec());
  FailureOr<Reference> reference = of({.ops = {tensor.getDefiningOp()}, .results = {tensor}});
  if (failed(reference))
    return failure();
  FailureOr<std::vector<Tensor>> results = reference->evaluate({});
  if (failed(results))
    return failure();
  return std::move(results->front());
}

FailureOr<std::vector<Tensor>> Reference::evaluate(ArrayRef<const Tensor *> operands) const {
  OwningOpRef<func::FuncOp> function = (*module_.get().getOps<func::FuncOp>().begin()).clone();
  // The context would keep every tensor that is computed here.
  llvm::scope_exit release([&, weights = resourcesOf(*function)] {
    for (DialectResourceBlobManager::BlobEntry *resource : resourcesOf(*function))
      if (!weights.contains(resource))
        resource->setBlob({});
  });
  for (auto [argument, tensor] : llvm::zip_equal(function->getArguments(), operands))
    replaceByConstant(argument, {reinterpret_cast<const char *>(tensor->bytes.data()), tensor->bytes.size()});
  for (Operation &op : function->front())
    if (!foldContraction(op))
      foldConstants(&op, {.freeElements = int64_t{1} << 48});

  std::vector<Tensor> results;
  for (auto [result, type] : llvm::zip_equal(function->front().getTerminator()->getOperands(), resultTypes_)) {
    std::optional<ConstantData> data = ConstantData::of(Access::of(result));
    if (!data)
      return emitError(result.getLoc(), "the reference cannot be computed; an index may be out of range");
    auto bytes = std::as_bytes(std::span(data->bytes()));
    results.push_back({sched::hostTypeOf(type.getElementType()).value_or(ElementType::F32),
                       type.getShape().vec(),
                       {bytes.begin(), bytes.end()}});
  }
  return results;
}

} // namespace tilewright::accuracy
