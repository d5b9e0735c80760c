// A scatter into state bypasses the passes that fuse and lay out, as two results of the function.

#include "passes/mesh/Moves.h"
#include "tilewright/binary/Journal.h"
#include "tilewright/passes/State.h"
#include "tilewright/tt/Composites.h"
#include "tilewright/tt/Control.h"
#include "tilewright/tt/State.h"
#include "tilewright/tt/Update.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
#define GEN_PASS_DEF_SPLITUPDATES
#include "tilewright/passes/State.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

bool isLong(int64_t extent) { return extent != 1; }

Value withoutReshapes(Value tensor) {
  while (auto reshape = tensor.getDefiningOp<ReshapeOp>())
    tensor = reshape.getInput();
  return tensor;
}

/// Whether nothing but reshapes of `state` lead to `read`, and nothing else reads any of them.
bool isOnlyRead(Value read, Value state) {
  for (; read.hasOneUse() && read.getDefiningOp<ReshapeOp>(); read = read.getDefiningOp()->getOperand(0)) {
  }
  return read == state && state.hasOneUse();
}

/// The tensor that `indices` repeats.
Value withoutBroadcasts(Value indices) {
  Value origin = indices;
  while (isa_and_present<BroadcastOp, ReshapeOp>(origin.getDefiningOp()))
    origin = origin.getDefiningOp()->getOperand(0);
  while (auto broadcast = indices.getDefiningOp<BroadcastOp>())
    indices = broadcast.getInput();
  return typeOf(origin).getNumElements() == 1 ? origin : indices;
}

/// A scatter that replaces whole slices of some state. It may see the axis cut into blocks.
struct Replacement {
  BlockArgument state;
  ScatterOp scatter;
  size_t axis = 0;
  /// What the scatter's indices repeat, and the leading extents of the state along which they differ.
  Value indices;
  Shape leading;
  /// How many blocks it replaces on each line, and the shape of those together.
  int64_t count = 0;
  Shape slice;

  int64_t blocks() const { return shapeOf(state)[axis] / (slice[axis] / count); }
  bool isLone() const { return slice[axis] == 1 && leading.empty(); }

  static std::optional<Replacement> of(BlockArgument state, Value result) {
    auto scatter = withoutReshapes(result).getDefiningOp<ScatterOp>();
    if (!state || !scatter || !isOnlyRead(scatter.getInput(), state) || scatter.getKind() != "replace" ||
        elementTypeOf(state).getIntOrFloatBitWidth() > 32 || elementTypeOf(state).isUnsignedInteger() ||
        typeOf(scatter.getUpdates()).getNumElements() == 0)
      return std::nullopt;
    ArrayRef<int64_t> whole = shapeOf(state);
    Shape seen(shapeOf(scatter));
    size_t axis = scatter.getAxis() < 0 ? scatter.getAxis() + seen.size() : scatter.getAxis();
    int64_t count = shapeOf(scatter.getUpdates())[axis], blocks = std::exchange(seen[axis], count);
    Value indices = withoutBroadcasts(scatter.getIndices());
    if (blocks <= 1 || axis >= whole.size() || whole[axis] % blocks != 0 ||
        whole.take_front(axis) != ArrayRef(seen).take_front(axis) || shapeOf(scatter.getUpdates()) != ArrayRef(seen) ||
        !(elementTypeOf(indices).isSignlessInteger(32) || elementTypeOf(indices).isSignlessInteger(64)))
      return std::nullopt;

    Shape differing(seen.size(), 1);
    if (typeOf(indices).getNumElements() > 1)
      llvm::copy(shapeOf(indices), differing.end() - typeOf(indices).getRank());
    if (differing[axis] != count || llvm::any_of(ArrayRef(differing).drop_front(axis + 1), isLong))
      return std::nullopt;
    size_t leading = axis;
    while (leading > 0 && differing[leading - 1] == 1)
      --leading;
    Shape slice(whole);
    slice[axis] = whole[axis] / blocks * count;
    return Replacement{state, scatter, axis, indices, Shape(whole.take_front(leading)), count, slice};
  }
};

/// An i32 that is out of range whenever `index` is.
Value saturated(const Emitter &emit, Value index) {
  if (elementTypeOf(index).isInteger(32))
    return index;
  return emit.map(shapeOf(index), index,
                  [&](Scalars x) { return x[0].max(INT32_MIN).min(INT32_MAX).to(emit.builder().getI32Type()); });
}

/// Workers write at the same time, so only the last index of a row that names a block may stay.
Value withoutSuperseded(const Emitter &emit, Value indices, int64_t blocks) {
  ArrayRef<int64_t> shape = shapeOf(indices);
  Value places =
      emit.map(shape, indices, [&](Scalars x) { return (x[0] < 0).select(x[0] + static_cast<double>(blocks), x[0]); });
  Shape pairs = extendedBy(shape, shape[1]);
  auto finish = [](Scalars x) { return (x[0] == 0).select(x[1].max(kSupersededIndex + 1), kSupersededIndex); };
  return emit.reduce({emit.spread(places, pairs, 2), emit.spread(places, pairs, 1), emit.coordinates(pairs, 1),
                      emit.coordinates(pairs, 2)},
                     [](Scalars x) { return ((x[0] == x[1]) & (x[2] < x[3])).select(x[0].like(1), 0); },
                     {"max", 1, finish, indices});
}

/// How an update lies on each chip.
struct Share {
  Shape state;
  /// The rows of the indices, and their entry in a pin.
  int64_t rows;
  StringRef rowsPin = "_";
};

/// Nothing if some chip would have to write to another's piece.
std::optional<Share> shareOf(const Replacement &update, const Splits &partition, const Mesh &mesh) {
  ArrayRef<int64_t> whole = shapeOf(update.state);
  Share share{pieceShapeOf(whole, partition), llvm::product_of(update.leading)};
  for (const Split &split : partition) {
    if (split.dimension == update.axis)
      return std::nullopt;
    if (split.dimension >= update.leading.size())
      continue;
    // Each chip's rows of the indices must lie together, and none may be padding.
    if (llvm::any_of(whole.take_front(split.dimension), isLong) || whole[split.dimension] % mesh.size(split.axes) != 0)
      return std::nullopt;
    share.rows /= mesh.size(split.axes);
    share.rowsPin = split.axes == MeshAxes::First ? "0" : split.axes == MeshAxes::Second ? "1" : "01";
  }
  return share;
}

/// Columns are journalled by whole faces, so only one can be replaced. And many rows may take a journal that is
/// larger than the second buffer which it spares.
bool paysInPlace(const Replacement &update, const Share &share) {
  if (update.isLone())
    return true;
  Shape state = llvm::filter_to_vector(ArrayRef(share.state).take_front(update.axis), isLong);
  size_t axis = state.size();
  llvm::append_range(state, llvm::make_filter_range(ArrayRef(share.state).drop_front(update.axis), isLong));
  if (axis + 1 == state.size())
    return false;
  Shape slice = state, index{share.rows, update.count};
  slice[axis] = update.slice[update.axis];
  return slice[axis] == 1 ||
         kTilesPerJournalEntry * llvm::product_of(UpdateShapes{state, slice, index, axis}.pieces()) <=
             tileCountOf(state);
}

class Splitter {
public:
  explicit Splitter(func::FuncOp function) : function_(function), machine_(Machine::of(function)), builder_(function) {}

  LogicalResult trySplit(OpOperand &result) {
    unsigned number = result.getOperandNumber();
    std::optional<Replacement> update = Replacement::of(argumentFedBy(function_, number), result.get());
    if (!update)
      return success();
    // Each chip of a mesh holds the whole of a variable.
    StringAttr pin;
    Splits partition;
    if (machine_.mesh.chips() > 1 && !function_.getResultAttr(number, kVariableAttribute)) {
      pin = function_.getArgAttrOfType<StringAttr>(update->state.getArgNumber(), kShardAttribute);
      if (!pin || function_->hasAttr(kPerChipAttribute))
        return success();
      FailureOr<Splits> splits = parsePin(pin, update->slice.size(), [&] { return emitError(function_.getLoc()); });
      if (failed(splits))
        return failure();
      partition = machine_.resolve(*splits, shapeOf(update->state));
    }
    if (std::optional<Share> share = shareOf(*update, partition, machine_.mesh); share && paysInPlace(*update, *share))
      split(*update, *share, pin, result);
    return success();
  }

private:
  /// As `tt.update` takes them. The caches of all layers mostly share theirs.
  Value indicesOf(Replacement &update) {
    Shape shape(update.leading), matrix{llvm::product_of(update.leading), update.count};
    shape.resize(shapeOf(update.scatter).size(), 1);
    shape[update.axis] = update.count;
    Value &indices = indices_[{update.indices, typeOf(update.indices).clone(shape), update.blocks()}];
    if (indices)
      return indices;
    builder_.setInsertionPointAfterValue(update.indices);
    Emitter emit(builder_, update.scatter.getLoc());
    indices = saturated(emit, update.indices);
    indices = emit.reshape(typeOf(indices).getNumElements() == 1 ? indices : emit.broadcast(indices, shape), matrix);
    return indices = update.count > 1 ? withoutSuperseded(emit, indices, update.blocks()) : indices;
  }

  Value reshaped(Value tensor, ArrayRef<int64_t> shape, Location location) {
    return shapeOf(tensor) == shape ? tensor
                                    : ReshapeOp::create(builder_, location, typeOf(tensor).clone(shape), tensor);
  }

  void split(Replacement &update, const Share &share, StringAttr pin, OpOperand &result) {
    unsigned number = result.getOperandNumber(), argument = update.state.getArgNumber();
    ScatterOp scatter = update.scatter;
    int64_t inner = llvm::count_if(ArrayRef(share.state).drop_front(update.axis + 1), isLong);
    Attribute sizes = builder_.getDenseI64ArrayAttr({inner, update.slice[update.axis], share.rows, update.count});
    function_.setArgAttr(argument, kStateAttribute, builder_.getUnitAttr());
    function_.setArgAttr(argument, kTypeAttribute, TypeAttr::get(update.state.getType()));
    function_.setResultAttr(number, kTypeAttribute, TypeAttr::get(update.state.getType()));
    function_.setResultAttr(number, kUpdatesAttribute, builder_.getArrayAttr({scatter.getLoc(), sizes}));

    Value indices = indicesOf(update);
    builder_.setInsertionPoint(scatter);
    result.set(reshaped(scatter.getUpdates(), update.slice, scatter.getLoc()));
    scatter.replaceAllUsesWith(scatter.getInput());
    scatter.erase();
    Operation *returned = result.getOwner();
    (void)function_.insertResult(function_.getNumResults(), indices.getType(), nullptr);
    returned->insertOperands(returned->getNumOperands(), indices);
    function_.setType(builder_.getFunctionType(function_.getArgumentTypes(), returned->getOperandTypes()));
    if (!pin)
      return;
    function_.setResultAttr(number, kShardAttribute, pin);
    function_.setResultAttr(function_.getNumResults() - 1, kShardAttribute,
                            builder_.getStringAttr(share.rowsPin + ",_"));
  }

  func::FuncOp function_;
  Machine machine_;
  OpBuilder builder_;
  DenseMap<std::tuple<Value, Type, int64_t>, Value> indices_;
};

struct SplitUpdatesPass : impl::SplitUpdatesBase<SplitUpdatesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!function.getBody().hasOneBlock())
      return;
    Splitter splitter(function);
    for (unsigned number : llvm::seq(function.getNumResults()))
      if (failed(splitter.trySplit(function.front().getTerminator()->getOpOperand(number))))
        return signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::tt
