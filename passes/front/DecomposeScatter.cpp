// Each element of a scatter's result looks at all the updates on its own line along the axis. So nothing is stored at a
// place that is known only at run time.

#include "passes/front/Decompose.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// Each element of the input beside each update of its line. The elements lie in the shape that the input is a reshape
/// of, if any, since that has whole tiles.
struct Pairs {
  /// `operands` are the input, the checked indices and the updates. A line without updates gets `neutral` ones.
  Pairs(const Emitter &emit, ValueRange operands, int64_t axis, TypedAttr neutral) {
    Access access = Access::of(operands[0]);
    ArrayRef<int64_t> shape = access.shape;
    input = access.isReshape() ? access.source : operands[0];
    Shape own = extendedBy(shape, shapeOf(operands[1])[axis]);
    domain = extendedBy(shapeOf(input), own.back());
    Index index = emit.dimensions(shape.size());
    index[axis] = emit.builder().getAffineDimExpr(shape.size());
    places = emit.reshape(emit.coordinates(own, axis), domain);
    indices = emit.reshape(emit.view(operands[1], own, index, emit.builder().getI32IntegerAttr(-1)), domain);
    updates = emit.reshape(emit.view(operands[2], own, index, neutral), domain);
  }

  Shape domain;
  Value input, places, indices, updates;
};

/// The last update that matches replaces an element.
Value replaceElements(const Emitter &emit, ValueRange operands, int64_t axis) {
  TypedAttr zero = emit.identity("sum", elementTypeOf(operands[0]));
  Pairs pairs(emit, operands, axis, zero);
  Emitter asSigned(emit.builder(), emit.location());
  auto body = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    SmallVector<Scalar> x = asSigned.scalars(builder, arguments);
    return {(x[0] == x[1]).select(x[2], -1).value(), x[3].value()};
  };
  auto combiner = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    SmallVector<Scalar> x = asSigned.scalars(builder, arguments);
    Scalar isLater = x[2] > x[0];
    return {isLater.select(x[2], x[0]).value(), isLater.select(x[3], x[1]).value()};
  };
  auto epilogue = [&](OpBuilder &builder, ValueRange arguments) -> SmallVector<Value> {
    SmallVector<Scalar> x = asSigned.scalars(builder, arguments);
    return {(x[0] < 0).select(x[2], x[1]).value()};
  };
  Attribute identities[] = {emit.builder().getI32IntegerAttr(-1), zero};
  Value turns = emit.coordinates(pairs.domain, pairs.domain.size() - 1);
  return buildGeneric(emit.builder(), emit.location(), pairs.domain,
                      {pairs.indices, pairs.places, turns, pairs.updates}, body,
                      {1, identities, combiner, pairs.input, epilogue})
      .getResult(0);
}

/// The same where lines share their indices, which have extent 1 there. `shape` is the result's, but for those 1s.
Value replaceLines(const Emitter &emit, ValueRange operands, int64_t axis, ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> whole = shapeOf(operands[0]);
  size_t rank = shape.size();
  Shape domain = extendedBy(shape, shapeOf(operands[1])[axis]), padded(whole);
  Index index = emit.dimensions(rank);
  index[axis] = emit.builder().getAffineDimExpr(rank);
  Value last = Emitter(emit.builder(), emit.location())
                   .reduce({emit.coordinates(domain, rank),
                            emit.view(operands[1], domain, index, emit.builder().getI32IntegerAttr(-1)),
                            emit.coordinates(domain, axis)},
                           [](Scalars x) { return (x[1] == x[2]).select(x[0], -1); }, {"max", 1});
  padded[axis] = domain.back();
  Value updates =
      emit.view(operands[2], padded, emit.dimensions(rank), emit.identity("sum", elementTypeOf(operands[0])));
  // Where nothing lands, -1 reads the last update, which is then not chosen.
  Value landed = gatherElements(emit, updates, emit.broadcast(last, whole), axis);
  return emit.map(whole, {last, operands[0], landed}, [](Scalars x) { return (x[0] == -1).select(x[1], x[2]); });
}

Value combineElements(const Emitter &emit, ValueRange operands, int64_t axis, StringRef kind) {
  TypedAttr neutral = emit.identity(kind, elementTypeOf(operands[0]));
  Pairs pairs(emit, operands, axis, neutral);
  return emit.reduce({pairs.updates, pairs.indices, pairs.places},
                     [&](Scalars x) { return (x[1] == x[2]).select(x[0], x[0].constant(neutral)); },
                     {kind, 1, [&](Scalars x) { return combine(kind, x[0], x[1]); }, pairs.input});
}

} // namespace

Value decompose(const Emitter &emit, ScatterOp op, ValueRange operands) {
  if (typeOf(operands[1]).getNumElements() == 0)
    return operands[0];
  Shape shape(shapeOf(op)), distinct(shapeOf(operands[1]));
  int64_t rank = shape.size(), axis = fromFront(op.getAxis(), rank);
  bool replaces = op.getKind() == "replace";
  // Lines that share their indices, as when whole rows are replaced, need only one search.
  Access access = Access::of(operands[1]);
  for (int64_t i = 0; i < rank; ++i)
    if (replaces && i != axis && distinct[i] == shape[i] && !access.dependsOn(i))
      distinct[i] = shape[i] = 1;
  Value indices = checkedIndices(emit, emit.view(operands[1], distinct, emit.dimensions(rank)), shape[axis]);
  if (!indices)
    return nullptr;

  Value checked[] = {operands[0], indices, operands[2]};
  if (!replaces)
    return emit.reshape(combineElements(emit, checked, axis, op.getKind()), shapeOf(op));
  Shape line(shapeOf(op));
  line[axis] = 1;
  if (shapeOf(operands[1]) == ArrayRef(line))
    return emit.map(shapeOf(op), {indices, emit.coordinates(shape, axis), operands[2], operands[0]},
                    [](Scalars x) { return (x[0] == x[1]).select(x[2], x[3]); });
  return ArrayRef(shape) == shapeOf(op) ? emit.reshape(replaceElements(emit, checked, axis), shape)
                                        : replaceLines(emit, checked, axis, shape);
}

} // namespace tilewright::tt
