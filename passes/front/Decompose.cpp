// While the pass runs, every unsigned tensor is a tt.cast of its signless bits. A composite thus still sees the types
// that it was written with, and the casts die with their last user.

#include "passes/front/Decompose.h"
#include "passes/front/Folder.h"
#include "passes/precision/Exactness.h"
#include "tilewright/passes/Front.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "tilewright/passes/Front.h.inc"

namespace {

bool isUnsigned(Type type) { return signless(type) != type; }

Value bitsOfTensor(Value tensor) {
  auto cast = tensor.getDefiningOp<CastOp>();
  return cast && cast.getInput().getType() == signless(tensor.getType()) ? cast.getInput() : tensor;
}

/// Makes `tensor` signless, behind a cast to its old type.
void stripSign(OpBuilder &builder, Value tensor) {
  Type declared = tensor.getType();
  if (!isUnsigned(declared))
    return;
  builder.setInsertionPointAfterValue(tensor);
  tensor.setType(signless(declared));
  auto cast = CastOp::create(builder, tensor.getLoc(), declared, tensor);
  tensor.replaceAllUsesExcept(cast, cast);
}

Value decompose(OpBuilder &builder, Operation *composite, bool coarse) {
  RankedTensorType type = typeOf(composite->getResult(0));
  bool readsUnsigned =
      llvm::any_of(composite->getOperands(), [](Value operand) { return elementTypeOf(operand).isUnsignedInteger(); });
  Emitter emit(builder, composite->getLoc(), readsUnsigned, coarse);
  if (type.getNumElements() == 0)
    return emit.splat(type.getShape(), builder.getZeroAttr(signless(type.getElementType())));
  return decomposeComposite(emit, composite, llvm::map_to_vector(composite->getOperands(), bitsOfTensor));
}

/// A generic around an `arith` or `math` op that was written on whole tensors.
Operation *wrapInGeneric(OpBuilder &builder, Operation *op) {
  auto body = [&](OpBuilder &inner, ValueRange arguments) {
    Operation *scalar = inner.clone(*op);
    scalar->setOperands(arguments);
    for (Value result : scalar->getResults())
      result.setType(elementTypeOf(result));
    return SmallVector<Value>(scalar->getResults());
  };
  return buildGeneric(builder, op->getLoc(), shapeOf(op->getResult(0)), op->getOperands(), body);
}

LogicalResult checkTensor(Type type, Location location) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.hasStaticShape() || !tensor.getElementType().isIntOrFloat())
    return emitError(location) << "expected a tensor of numbers with a static shape, but found " << type;
  if (const char *problem = shapeProblem(tensor.getShape()))
    return emitError(location) << "shape " << describe(tensor.getShape()) << " " << problem;
  return success();
}

LogicalResult checkTensors(Block &block) {
  SmallVector<Value> values(block.getArguments());
  for (Operation &op : block)
    llvm::append_range(values, op.getResults());
  return success(
      llvm::all_of(values, [](Value value) { return succeeded(checkTensor(value.getType(), value.getLoc())); }));
}

bool isSearch(Operation *composite) {
  auto pool = dyn_cast<PoolOp>(composite);
  return isa<ArgmaxOp, ArgminOp, TopKOp>(composite) || (pool && pool.getKind() == "argmax");
}

/// What the comparisons in the primitives of `composite` are for, unless they decide as the model's own do.
StringRef roleIn(Operation *composite, bool coarse) {
  if (isSearch(composite))
    return coarse ? kSearchRole : kExactSearchRole;
  auto map = dyn_cast<ElementwiseOp>(composite);
  bool isContinuous = map && ElementwiseFunction::find(map.getFunction())->form == ElementwiseFunction::Plain &&
                      !llvm::is_contained({"sign", "mod"}, map.getFunction());
  return isContinuous ? kSeamRole : StringLiteral("");
}

/// Tells tt-choose-precision of the role of the ops between `previous` and `composite`.
void markRoles(Operation *previous, Operation *composite, bool coarse) {
  StringRef role = roleIn(composite, coarse);
  for (Operation *made = composite->getPrevNode(); !role.empty() && made != previous; made = made->getPrevNode())
    made->walk([&](Operation *op) {
      if (isa<arith::CmpFOp, math::IsNaNOp, arith::BitcastOp>(op) && isa<FloatType>(op->getOperand(0).getType()))
        op->setAttr(kRoleAttribute, StringAttr::get(op->getContext(), role));
    });
}

/// `needsF32` exempts a composite from being `coarse`.
LogicalResult rewrite(OpBuilder &builder, Operation *op, bool coarse, bool needsF32) {
  builder.setInsertionPoint(op);
  if (isa<Composite>(op)) {
    Operation *previous = op->getPrevNode();
    bool isCoarse = coarse && !needsF32 && !wantsFullPrecision(op, Format::BF16);
    Value result = decompose(builder, op, isCoarse);
    if (!result)
      return failure();
    if (coarse)
      markRoles(previous, op, isCoarse);
    if (Type declared = op->getResult(0).getType(); isUnsigned(declared))
      result = CastOp::create(builder, op->getLoc(), declared, result);
    op->getResult(0).replaceAllUsesWith(result);
  } else if (isa<GenericOp, ViewOp, IotaOp, ShardOp, ExchangeOp, arith::ConstantOp, func::ReturnOp>(op)) {
    op->setOperands(llvm::map_to_vector(op->getOperands(), bitsOfTensor));
    if (isa<ViewOp, ShardOp, ExchangeOp>(op))
      stripSign(builder, op->getResult(0));
  } else if (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
             op->hasTrait<OpTrait::Elementwise>()) {
    op->replaceAllUsesWith(wrapInGeneric(builder, op));
  } else {
    return op->emitOpError("is not supported; a function may hold tt ops, and arith and math ops on tensors");
  }
  return success();
}

/// The composites stay behind, unused.
LogicalResult rewriteAll(func::FuncOp function, bool coarse, const DenseSet<Operation *> &needingF32) {
  Block &block = function.front();
  OpBuilder builder(function.getContext());
  auto ops = llvm::to_vector(llvm::make_pointer_range(block));
  for (BlockArgument argument : block.getArguments()) {
    if (isUnsigned(argument.getType()))
      function.setArgAttr(argument.getArgNumber(), kTypeAttribute, TypeAttr::get(argument.getType()));
    stripSign(builder, argument);
  }
  for (Operation *op : ops)
    if (failed(rewrite(builder, op, coarse, needingF32.contains(op))))
      return failure();
  return success();
}

/// The coarse searches and norms count on an operand that is rounded to bf16. Whether it will be shows only in the
/// primitives, so the function is decomposed once more if some of them turn out to read f32.
LogicalResult rewriteCoarsely(func::FuncOp function) {
  auto countsOnRounding = [](Operation &op) { return isSearch(&op) || isa<LayerNormOp>(op); };
  Region original;
  IRMapping originals;
  if (llvm::any_of(function.front(), countsOnRounding))
    function.getBody().cloneInto(&original, originals);
  if (failed(rewriteAll(function, /*coarse=*/true, {})))
    return failure();
  if (original.empty())
    return success();
  Exactness exactness(function, Format::BF16);
  DenseSet<Operation *> needingF32;
  for (Operation &op : llvm::make_filter_range(function.front(), countsOnRounding))
    if (exactness.keeps(op.getOperand(0)))
      needingF32.insert(originals.lookup(&op));
  if (needingF32.empty())
    return success();
  function.getBody().takeBody(original);
  return rewriteAll(function, /*coarse=*/true, needingF32);
}

LogicalResult decomposeFunction(func::FuncOp function, bool coarse) {
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc(), "a function must have a body of one block");
  if (failed(checkTensors(function.front())))
    return failure();
  if (coarse)
    skipQuantizers(function.front());
  recognizeComposites(function.front());
  if (coarse)
    centreWeights(function.front());
  if (failed(coarse ? rewriteCoarsely(function) : rewriteAll(function, /*coarse=*/false, {})))
    return failure();
  Block &block = function.front();
  Builder builder(function.getContext());
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (isUnsigned(type))
      function.setResultAttr(i, kTypeAttribute, TypeAttr::get(type));
  function.setType(builder.getFunctionType(block.getArgumentTypes(), block.getTerminator()->getOperandTypes()));
  eraseUnused(block);
  return success();
}

struct DecomposePass : impl::DecomposePassBase<DecomposePass> {
  using DecomposePassBase::DecomposePassBase;

  void runOnOperation() override {
    if (failed(decomposeFunction(getOperation(), coarse)))
      signalPassFailure();
  }
};

} // namespace

Value underlyingConstant(Value tensor) {
  Value bits = bitsOfTensor(tensor);
  return isConstant(bits) ? bits : nullptr;
}

FailureOr<TypedAttr> evaluateComposite(Operation *composite) {
  Block scratch;
  OpBuilder builder(composite->getContext());
  builder.setInsertionPointToEnd(&scratch);
  Value result = decompose(builder, composite, /*coarse=*/false);
  if (!result)
    return failure();
  // Folding replaces values, so the answer is read from a user.
  Operation *user = YieldOp::create(builder, composite->getLoc(), result);
  foldConstants(scratch, {.foldViews = true});
  auto constant = user->getOperand(0).getDefiningOp<arith::ConstantOp>();
  return constant ? constant.getValue() : nullptr;
}

} // namespace tilewright
