#include "passes/mesh/Moves.h"
#include "tilewright/passes/Mesh.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
#define GEN_PASS_DEF_LOWERCOLLECTIVES
#include "tilewright/passes/Mesh.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Each method gives the collective's value, or null after an error.
class Lowering {
public:
  Lowering(OpBuilder &builder, Operation *op, Along along)
      : emit_(builder, op->getLoc()), mesh_(meshOf(op)), axes_(axesOf(along)), chips_(mesh_.size(axes_)),
        input_(op->getOperand(0)), shape_(shapeOf(input_)) {}

  Value lower(AllGatherOp op) { return check(op.getAxis()) ? join(gather(input_), op.getAxis()) : nullptr; }

  Value lower(AllToAllOp op) {
    Value parts = check(op.getConcat()) ? scatter(op.getSplit()) : nullptr;
    return parts ? join(parts, op.getConcat()) : nullptr;
  }

  Value lower(ReduceScatterOp op) {
    Value parts = scatter(op.getAxis());
    return parts ? reduce(parts, op.getKind()) : nullptr;
  }

  /// A large tensor crosses fewer links if each chip reduces a part, and then hands that round.
  Value lower(AllReduceOp op) {
    Machine machine = Machine::of(op);
    int64_t bytes = bytesOf(shape_, exactFormatOf(elementTypeOf(input_)));
    bool isLarge = machine.exchangeCycles(Route::Scatter, axes_, bytes / chips_) +
                       machine.exchangeCycles(Route::Gather, axes_, bytes / chips_) <
                   machine.exchangeCycles(Route::Gather, axes_, bytes);
    for (auto [axis, extent] : llvm::enumerate(shape_)) {
      if (!isLarge || extent % (axis + 2 >= shape_.size() ? chips_ * kTileSide : chips_) != 0)
        continue;
      Value part = reduce(scatter(static_cast<int64_t>(axis)), op.getKind());
      return part ? join(gather(part), static_cast<int64_t>(axis)) : nullptr;
    }
    return reduce(gather(input_), op.getKind());
  }

  Value lower(PermuteOp op) {
    ArrayRef<int64_t> targets = op.getTargets();
    if (failed(verifyTargets(targets, chips_, emit_.location())))
      return nullptr;
    OpBuilder &builder = emit_.builder();
    Value moved = chips_ == 1 ? input_
                              : ExchangeOp::create(builder, emit_.location(), input_.getType(), input_, Route::Permute,
                                                   op.getAlong(), 0, op.getTargetsAttr());
    if (!llvm::is_contained(targets, -1))
      return moved;
    auto receives =
        llvm::map_to_vector(llvm::seq(chips_), [&](int64_t rank) { return llvm::is_contained(targets, rank); });
    Value table =
        emit_.constant(DenseElementsAttr::get(RankedTensorType::get(chips_, builder.getI1Type()), ArrayRef(receives)));
    Value rank = emit_.reshape(buildPositions(emit_, mesh_, {0, axes_, 1}), {});
    Value isTarget = create<GatherOp>(RankedTensorType::get({}, builder.getI1Type()), table, rank, 0, false);
    Value zero =
        create<CastOp>(typeOf(input_).clone(ArrayRef<int64_t>()), emit_.splat({}, builder.getI32IntegerAttr(0)));
    return create<ElementwiseOp>(input_.getType(), "select", ValueRange{isTarget, moved, zero});
  }

private:
  template <typename Op, typename... Arguments>
  Op create(Arguments... arguments) {
    return Op::create(emit_.builder(), emit_.location(), arguments...);
  }

  bool check(int64_t axis) {
    auto rank = std::ssize(shape_);
    if (axis < -rank || axis >= rank)
      emitError(emit_.location()) << "axis " << axis << " is out of range for shape " << describe(shape_);
    return axis >= -rank && axis < rank;
  }

  Value gather(Value tensor) { return buildExchange(emit_, mesh_, tensor, Route::Gather, axes_); }

  Value scatter(int64_t axis) {
    if (!check(axis))
      return nullptr;
    if (int64_t extent = shape_[fromFront(axis, shape_.size())]; extent % chips_ != 0) {
      emitError(emit_.location()) << chips_ << " chips cannot share the extent " << extent << " of axis " << axis
                                  << " evenly; pad it";
      return nullptr;
    }
    return buildExchange(emit_, mesh_, input_, Route::Scatter, axes_, fromFront(axis, shape_.size()));
  }

  /// Lays the chips' tensors end to end.
  Value join(Value stacked, int64_t axis) {
    Shape shape(shapeOf(stacked).drop_front());
    axis = fromFront(axis, shape.size());
    int64_t extent = std::max<int64_t>(shape[axis], 1);
    shape[axis] *= chips_;
    Index index = emit_.dimensions(shape.size());
    AffineExpr position = std::exchange(index[axis], index[axis] % extent);
    index.insert(index.begin(), position.floorDiv(extent));
    return Access{stacked, shape, emit_.mapOf(shape.size(), index)}.build(emit_.builder(), emit_.location());
  }

  Value reduce(Value stacked, StringRef kind) {
    auto reduction = create<ReduceOp>(typeOf(stacked).clone(shapeOf(stacked).drop_front()), kind, stacked,
                                      ArrayRef<int64_t>{0}, false);
    return succeeded(reduction.verify()) ? reduction.getResult() : nullptr;
  }

  Emitter emit_;
  Mesh mesh_;
  MeshAxes axes_;
  int64_t chips_;
  Value input_;
  ArrayRef<int64_t> shape_;
};

template <typename Collective>
LogicalResult replace(Collective op) {
  if (!op->getParentOp()->hasAttr(kPerChipAttribute))
    return emitError(op.getLoc(), "a collective needs a function that is marked tt.per_chip; in any other, pin tensors "
                                  "with tt.shard");
  OpBuilder builder(op);
  Value value = Lowering(builder, op, op.getAlong()).lower(op);
  if (!value)
    return failure();
  if (value.getType() != op.getType())
    return emitError(op.getLoc()) << "on " << meshOf(op).shape() << " chips the result must be " << value.getType()
                                  << ", not " << op.getType();
  op.replaceAllUsesWith(value);
  op.erase();
  return success();
}

struct LowerCollectivesPass : impl::LowerCollectivesBase<LowerCollectivesPass> {
  void runOnOperation() override {
    for (Operation &op : llvm::make_early_inc_range(getOperation().getOps()))
      if (failed(llvm::TypeSwitch<Operation *, LogicalResult>(&op)
                     .Case<AllGatherOp, AllReduceOp, ReduceScatterOp, AllToAllOp, PermuteOp>(
                         [](auto collective) { return replace(collective); })
                     .Default(success())))
        return signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::tt
