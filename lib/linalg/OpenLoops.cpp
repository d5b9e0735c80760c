// A `linalg.generic` whose loops vary becomes one whose loops run to their bounds.

#include "lib/linalg/OpenShapes.h"
#include "lib/onnx/Padded.h"
#include "tilewright/tt/Index.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

using namespace mlir;

namespace tilewright::importer {
namespace {

class OpenLoops {
public:
  explicit OpenLoops(Node &node)
      : node_(node), builder_(node.builder()), op_(cast<linalg::GenericOp>(node.data().op)), location_(op_.getLoc()) {}

  SmallVector<Tensor> pad() {
    findLoops();
    for (Value input : llvm::drop_begin(inputsOfLinalgNode(op_), op_->getNumOperands()))
      outer_.map(input, operandFor(node_, input));
    bool clears = isProduct();
    SmallVector<Value> operands;
    SmallVector<LiveAxes> resultAxes;
    for (OpOperand &operand : op_->getOpOperands()) {
      if (op_.isScalar(&operand)) {
        operands.push_back(operandFor(node_, operand.get()));
        continue;
      }
      Padded padded = fitted(operand, clears && op_.isDpsInput(&operand));
      operands.push_back(padded.data.value());
      if (op_.isDpsInit(&operand))
        resultAxes.push_back(padded.axes);
    }
    Shape summed =
        llvm::filter_to_vector<6>(axesFrom(0, op_.getNumLoops()), [&](int64_t loop) { return isReduced(loop); });
    // The padded body has no other way to learn the extents.
    for (const LiveAxis &loop : loops_)
      extents_.push_back(loop.varies() ? scalarOf(loop.extent()) : nullptr);
    op_.getBody()->walk([&](tensor::ExtractOp extract) {
      for (const Extent &extent : inputFor(node_, extract.getTensor()).liveShape())
        limits_[extract].push_back(extent.known() ? nullptr : scalarOf(extent));
    });
    if (node_.hasFailed())
      return {};

    auto copy = cast<linalg::GenericOp>(builder_.clone(*op_, outer_));
    copy->setOperands(operands);
    for (auto [result, start] : llvm::zip_equal(copy.getResults(), copy.getOutputs()))
      result.setType(start.getType());
    op_.getBody()->walk([&](tensor::ExtractOp extract) { guardIndices(extract); });
    if (!clears)
      guardSteps(copy, summed);
    node_.live().addWork(loops_, clears && loops_.size() >= 3);
    SmallVector<Tensor> results;
    for (auto [result, axes] : llvm::zip_equal(copy.getResults(), resultAxes))
      results.push_back(Padded(node_, {node_, result}, axes).marked());
    return results;
  }

private:
  bool isReduced(unsigned loop) { return !op_.getIndexingMapsArray().back().isFunctionOfDim(loop); }

  /// Each loop has the extent of the axes that it alone runs along.
  void findLoops() {
    SmallVector<std::optional<LiveAxis>> found(op_.getNumLoops());
    for (OpOperand &operand : op_->getOpOperands()) {
      Padded padded(node_, node_.input(operand.getOperandNumber()));
      for (auto [own, coordinate] : llvm::zip(padded.axes, op_.getMatchingIndexingMap(&operand).getResults()))
        if (auto loop = dyn_cast<AffineDimExpr>(coordinate)) {
          LiveAxis axis(own.extent(), own.bound());
          found[loop.getPosition()] = unite(node_, found[loop.getPosition()].value_or(axis), axis);
        }
    }
    for (const std::optional<LiveAxis> &loop : found)
      loops_.push_back(loop.value_or(LiveAxis()));
  }

  /// Whether the body adds the product of its two inputs, each of which runs along all the reduced loops that vary.
  /// Zeros beyond their extents then add nothing, and the product keeps its form.
  bool isProduct() {
    if (op_.getNumDpsInputs() != 2 || op_.getNumResults() != 1 ||
        !linalg::detail::isContractionBody(*op_.getBody(), [](Operation *product, Operation *sum) {
          return isa<arith::MulFOp, arith::MulIOp>(product) && isa<arith::AddFOp, arith::AddIOp>(sum);
        }))
      return false;
    // That test looks through any op of one operand, and those need not keep a zero.
    if (llvm::any_of(op_.getBody()->without_terminator(),
                     [](Operation &op) { return op.getNumOperands() == 1 && !isa<CastOpInterface>(op); }))
      return false;
    for (auto [number, loop] : llvm::enumerate(loops_))
      for (OpOperand *input : op_.getDpsInputOperands())
        if (loop.varies() && isReduced(number) &&
            !llvm::is_contained(op_.getMatchingIndexingMap(input).getResults(), builder_.getAffineDimExpr(number)))
          return false;
    return true;
  }

  /// An operand that is as long as the padded loops reach.
  Padded fitted(OpOperand &operand, bool clears) {
    Padded padded(node_, node_.input(operand.getOperandNumber()));
    Shape bounds = llvm::map_to_vector<6>(loops_, std::mem_fn(&LiveAxis::bound)), summed;
    for (auto [axis, coordinate] : llvm::enumerate(op_.getMatchingIndexingMap(&operand).getResults())) {
      if (auto loop = dyn_cast<AffineDimExpr>(coordinate)) {
        padded.align(axis, loops_[loop.getPosition()]);
        if (isReduced(loop.getPosition()))
          summed.push_back(axis);
      } else if (!llvm::is_contained(bounds, 0)) {
        const LiveAxis &own = padded.axes[axis];
        padded.align(axis, {own.extent(), std::max(own.bound(), tt::rangeOf(coordinate, {bounds}).highest + 1)});
      }
    }
    if (clears)
      padded.clear(summed);
    return padded;
  }

  Value scalarOf(const Extent &extent) {
    Tensor number = node_.scalar(extent);
    return number ? tensor::ExtractOp::create(builder_, location_, number.value(), ValueRange()) : Value();
  }

  /// Whether the body's point lies within the extents of these loops. Null if none of them varies.
  Value isLive(OpBuilder &builder, Integers loops) const {
    Value all;
    for (int64_t loop : loops) {
      if (!extents_[loop])
        continue;
      Value place = arith::IndexCastOp::create(builder, location_, builder.getI32Type(),
                                               linalg::IndexOp::create(builder, location_, loop));
      Value inside = arith::CmpIOp::create(builder, location_, arith::CmpIPredicate::slt, place, extents_[loop]);
      all = all ? arith::AndIOp::create(builder, location_, all, inside) : inside;
    }
    return all;
  }

  /// An index beyond a live extent must fail the call, and one that padding gives must not.
  void guardIndices(tensor::ExtractOp original) {
    auto extract = cast<tensor::ExtractOp>(outer_.lookup(original.getOperation()));
    OpBuilder builder(extract);
    Value live = isLive(builder, axesFrom(0, loops_.size()));
    auto number = [&](int64_t value) -> Value { return arith::ConstantIndexOp::create(builder, location_, value); };
    for (auto [use, limit, bound, extent] :
         llvm::zip_equal(extract.getIndicesMutable(), limits_[original], tt::shapeOf(extract.getTensor()),
                         inputFor(node_, original.getTensor()).liveShape())) {
      Value index = use.get();
      auto counter = index.getDefiningOp<linalg::IndexOp>();
      if (counter && loops_[counter.getDim()] == LiveAxis(extent, bound))
        continue;
      if (limit) {
        Value end = arith::IndexCastOp::create(builder, location_, builder.getIndexType(), limit);
        Value inside = arith::CmpIOp::create(builder, location_, arith::CmpIPredicate::ult, index, end);
        index = arith::SelectOp::create(builder, location_, inside, index, number(bound));
      }
      use.set(live ? arith::SelectOp::create(builder, location_, live, index, number(0)) : index);
    }
  }

  /// Beyond the extent of a reduced loop, a step changes nothing.
  void guardSteps(linalg::GenericOp copy, Integers summed) const {
    Operation *yield = copy.getBody()->getTerminator();
    OpBuilder builder(yield);
    if (Value live = isLive(builder, summed))
      for (auto [next, carried] : llvm::zip_equal(yield->getOpOperands(), copy.getRegionOutputArgs()))
        next.set(arith::SelectOp::create(builder, location_, live, next.get(), carried));
  }

  Node &node_;
  OpBuilder &builder_;
  linalg::GenericOp op_;
  Location location_;
  LiveAxes loops_;
  /// From what the body reads, and later from its own ops, to those of the copy.
  IRMapping outer_;
  /// Scalar i32s: of the loops, and of the tensors that the body reads by index. Null for those that are fixed.
  SmallVector<Value> extents_;
  DenseMap<Operation *, SmallVector<Value>> limits_;
};

} // namespace

SmallVector<Tensor> padLoops(Node &node) {
  auto op = cast<linalg::GenericOp>(node.data().op);
  bool isScalar =
      !op.getBody()
           ->walk([&](Operation *inner) {
             bool makesTensor = llvm::any_of(inner->getResultTypes(), llvm::IsaPred<ShapedType>);
             return makesTensor || isa<tensor::DimOp>(inner) ? WalkResult::interrupt() : WalkResult::advance();
           })
           .wasInterrupted();
  return node.require(isScalar, "the body may hold only arith and math ops, linalg.index and tensor.extract")
             ? OpenLoops(node).pad()
             : SmallVector<Tensor>();
}

} // namespace tilewright::importer
