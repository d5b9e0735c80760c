#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Precision.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

SmallVector<Type> yieldedTypes(Region &region) {
  return llvm::to_vector(region.front().getTerminator()->getOperandTypes());
}

LogicalResult verifyRegion(GenericOp generic, Region &region, StringRef name, TypeRange arguments) {
  if (region.front().empty() || !isa<YieldOp>(region.front().back()))
    return generic.emitOpError("needs its ") << name << " to end in tt.yield";
  if (TypeRange(region.getArgumentTypes()) != arguments)
    return generic.emitOpError("needs its ") << name << " to take (" << arguments << ")";
  for (Operation &op : region.front().without_terminator()) {
    bool isScalar = llvm::all_of(op.getResultTypes(), [](Type type) { return type.isIntOrFloat(); });
    if (!isScalar || !(isa<RoundOp>(op) || llvm::is_contained({"arith", "math"}, op.getName().getDialectNamespace())))
      return op.emitOpError("is no scalar arith or math op, so it cannot be part of a generic");
  }
  return success();
}

/// Drops the inputs that are unused, repeated or one constant. Their arguments come after `skipped` others.
bool pruneInputs(PatternRewriter &rewriter, MutableOperandRange inputs, Region &region, unsigned skipped) {
  bool changed = false;
  for (unsigned position = inputs.size(); position-- > 0;) {
    OperandRange current = inputs.getAsOperandRange();
    BlockArgument argument = region.getArgument(skipped + position);
    unsigned first = llvm::find(current, current[position]) - current.begin();
    if (TypedAttr splat = splatOf(current[position]); splat && !argument.use_empty()) {
      rewriter.setInsertionPointToStart(&region.front());
      rewriter.replaceAllUsesWith(argument, arith::ConstantOp::create(rewriter, argument.getLoc(), splat));
    } else if (first != position) {
      rewriter.replaceAllUsesWith(argument, region.getArgument(skipped + first));
    }
    if (argument.use_empty()) {
      region.eraseArgument(skipped + position);
      inputs.erase(position);
      changed = true;
    }
  }
  return changed;
}

LogicalResult pruneAllInputs(GenericOp generic, PatternRewriter &rewriter) {
  // Once tiled, the operands are part of the schedule.
  if (generic.getTiling())
    return failure();
  rewriter.startOpModification(generic);
  bool changed = pruneInputs(rewriter, generic.getInputsMutable(), generic.getBody(), 0);
  if (!generic.getEpilogue().empty())
    changed |= pruneInputs(rewriter, generic.getEpilogueInputsMutable(), generic.getEpilogue(),
                           generic.getIdentities()->size());
  if (changed && !generic.isSumOfProducts())
    generic.removeOperandFormatAttr();
  changed ? rewriter.finalizeOpModification(generic) : rewriter.cancelOpModification(generic);
  return success(changed);
}

/// Replaces the results of an element-wise generic that are just an input or a constant, and drops unused results.
LogicalResult pruneResults(GenericOp generic, PatternRewriter &rewriter) {
  if (generic.getTiling() || generic.getTopK())
    return failure();
  Region &last = generic.getEpilogue().empty() ? generic.getBody() : generic.getEpilogue();
  Operation *yield = last.front().getTerminator();
  bool changed = false;
  for (auto [result, value] : llvm::zip_equal(generic.getResults(), yield->getOperands())) {
    if (result.use_empty())
      continue;
    Value replacement;
    auto constant = value.getDefiningOp<arith::ConstantOp>();
    if (typeOf(result).getNumElements() == 0)
      replacement = arith::ConstantOp::create(rewriter, generic.getLoc(),
                                              DenseElementsAttr::get(typeOf(result), ArrayRef<Attribute>()));
    else if (constant && (!generic.isReduction() || !generic.getEpilogue().empty()))
      replacement = arith::ConstantOp::create(rewriter, generic.getLoc(),
                                              DenseElementsAttr::get(typeOf(result), constant.getValue()));
    else if (auto argument = dyn_cast<BlockArgument>(value);
             argument && !generic.isReduction() && !generic.getStays() &&
             (!isRounded(result) || isRounded(generic.getInputs()[argument.getArgNumber()])))
      replacement = generic.getInputs()[argument.getArgNumber()];
    if (replacement) {
      rewriter.replaceAllUsesWith(result, replacement);
      changed = true;
    }
  }
  auto used = llvm::to_vector(llvm::make_filter_range(generic->getResults(), [](Value v) { return !v.use_empty(); }));
  if (used.empty() || used.size() == generic.getNumResults())
    return success(changed);

  auto keepUsed = [&](OpBuilder &builder, ValueRange arguments) {
    bool reducesOnly = generic.isReduction() && generic.getEpilogue().empty();
    SmallVector<Value> all = reducesOnly ? llvm::to_vector(arguments) : inlineScalars(builder, last, arguments);
    return llvm::map_to_vector(used, [&](OpResult result) { return all[result.getResultNumber()]; });
  };
  GenericOp pruned = generic.isReduction()
                         ? rebuildGeneric(rewriter, generic, generic.getInputs(), copyOf(generic.getBody()),
                                          generic.getEpilogueInputs(), keepUsed)
                         : rebuildGeneric(rewriter, generic, generic.getInputs(), keepUsed, {}, nullptr);
  for (auto [before, after] : llvm::zip_equal(used, pruned.getResults()))
    rewriter.replaceAllUsesWith(before, after);
  rewriter.eraseOp(generic);
  return success();
}

/// A reduction over no elements gives its identities, and one over a single element combines nothing.
LogicalResult removeTrivialReduction(GenericOp generic, PatternRewriter &rewriter) {
  int64_t length = llvm::product_of(generic.getReducedShape());
  if (!generic.isReduction() || generic.getTiling() || length > 1)
    return failure();
  ArrayRef<int64_t> shape = generic.getParallelShape();
  SmallVector<Value> inputs;
  if (length == 1) {
    SmallVector<AffineExpr> index(AffineMap::getMultiDimIdentityMap(shape.size(), generic.getContext()).getResults());
    index.append(generic.getReduced(), rewriter.getAffineConstantExpr(0));
    AffineMap map = AffineMap::get(shape.size(), 0, index, generic.getContext());
    for (Value input : generic.getInputs())
      inputs.push_back(buildView(rewriter, generic.getLoc(), input, map, shape));
  }
  size_t bodyInputs = inputs.size();
  llvm::append_range(inputs, generic.getEpilogueInputs());
  auto body = [&](OpBuilder &builder, ValueRange arguments) {
    SmallVector<Value> values;
    if (length == 1)
      values = inlineScalars(builder, generic.getBody(), arguments.take_front(bodyInputs));
    else
      for (auto identity : generic.getIdentities()->getAsRange<TypedAttr>())
        values.push_back(arith::ConstantOp::create(builder, generic.getLoc(), identity));
    llvm::append_range(values, arguments.drop_front(bodyInputs));
    return generic.getEpilogue().empty() ? values : inlineScalars(builder, generic.getEpilogue(), values);
  };
  GenericOp map = buildGeneric(rewriter, generic.getLoc(), shape, inputs, body);
  roundLike(map, generic);
  rewriter.replaceOp(generic, map);
  return success();
}

/// The packer rounds for free what a generic would round just before it yields it.
LogicalResult roundWhenPacking(GenericOp generic, PatternRewriter &rewriter) {
  if (generic.getTiling() || (generic.isReduction() && generic.getEpilogue().empty()))
    return failure();
  Operation *yield = (generic.isReduction() ? generic.getEpilogue() : generic.getBody()).front().getTerminator();
  auto floats = llvm::filter_to_vector(llvm::make_pointer_range(yield->getOpOperands()),
                                       [](OpOperand *result) { return isa<FloatType>(result->get().getType()); });
  auto endsRounded = [](OpOperand *result) {
    auto rounding = result->get().getDefiningOp<RoundOp>();
    return rounding && rounding.getFormat() == Format::BF16;
  };
  if (floats.empty() || !llvm::all_of(floats, endsRounded))
    return failure();
  rewriter.modifyOpInPlace(generic, [&] { generic.setResultFormat(Format::BF16); });
  for (OpOperand *result : floats)
    rewriter.modifyOpInPlace(yield, [&] { result->set(result->get().getDefiningOp<RoundOp>().getInput()); });
  return success();
}

LogicalResult verifyFormats(GenericOp generic) {
  if (generic.getResultFormat().value_or(Format::BF16) != Format::BF16)
    return generic.emitOpError("can only round its results to bf16");
  for (Value result : generic.getResults())
    if (generic.getResultFormat() && isa<FloatType>(elementTypeOf(result)) && !isRounded(result))
      return generic.emitOpError("rounds its results to bf16, but stores one in another format");
  std::optional<Format> format = generic.getOperandFormat();
  if (format && (format == Format::F32 || format == Format::I32 || !generic.isSumOfProducts() ||
                 !elementTypeOf(generic.getInputs()[0]).isF32()))
    return generic.emitOpError("can only multiply a sum of products of f32, in bf16, bfp8 or bfp4");
  if (generic.getSelects() &&
      (format != Format::BF16 || generic.getFidelity() < Fidelity::HiFi3 || !generic.getEpilogue().empty() ||
       generic.getTiling().value_or(Tiling::Contract) != Tiling::Contract))
    return generic.emitOpError("can only select by a contraction that multiplies all bits of bf16, without epilogue");
  return success();
}

/// The shape of the results: the parallel dimensions, and the partial results of a split reduction.
Shape resultShapeOf(GenericOp generic) {
  Shape shape(generic.getParallelShape());
  if (generic.getTopK() && generic.getTiling())
    shape[shape.size() - 2] = kTopK * static_cast<int64_t>(generic.getSplits().value_or(1));
  else if (generic.getTopK())
    shape.push_back(kTopK);
  if (!generic.getSplits() || generic.getTopK())
    return shape;
  if (generic.getTiling() == Tiling::Lanewise)
    shape.insert(shape.begin(), *generic.getSplits());
  else if (generic.getTiling() == Tiling::ReduceRows)
    shape[shape.size() - 2] = *generic.getSplits();
  else
    shape.back() = 2 * *generic.getSplits();
  return shape;
}

LogicalResult verifyTiling(GenericOp generic) {
  std::optional<Tiling> tiling = generic.getTiling();
  ArrayRef<int64_t> shape = generic.getParallelShape();
  if (tiling && shape.size() < 2)
    return generic.emitOpError("needs two result dimensions to be tiled");
  if (tiling && *tiling != Tiling::Lanewise && generic.getReduced() == 0)
    return generic.emitOpError("has no reduced dimension to lay along its tiles");
  if ((tiling == Tiling::ReduceColumns && shape.back() != 1) ||
      (tiling == Tiling::ReduceRows && shape[shape.size() - 2] != 1))
    return generic.emitOpError("needs extent 1 along the tile axis that it reduces");
  if (tiling == Tiling::Contract && (!generic.isSumOfProducts() || generic.getReduced() != 1))
    return generic.emitOpError("can only contract a sum of products over one dimension");
  if (generic.getSplits() && (!tiling || tiling == Tiling::Contract || !generic.isReduction() ||
                              !generic.getEpilogue().empty() || generic.getSplitsAttr().getInt() < 2))
    return generic.emitOpError("can only split a tiled reduction without epilogue, into two or more parts");
  if (generic.getTopK() &&
      (generic.getReduced() != 1 || generic.getDomain().back() < 2 || !generic.getEpilogue().empty() ||
       llvm::any_of(generic.getResults(), [](Value keys) { return !elementTypeOf(keys).isInteger(32); }) ||
       tiling.value_or(Tiling::ReduceRows) != Tiling::ReduceRows))
    return generic.emitOpError(
        "can only keep the top k of two or more i32 along one dimension, by rows and without epilogue");
  if (generic.getCombines() && (!tiling || !generic.isReduction() || generic.getCombinesAttr().getInt() < 2))
    return generic.emitOpError("can only combine two or more parts, in a tiled reduction");
  if (generic.getPatches() && (!tiling || generic.getInputs().empty() || *generic.getPatches() > generic.getReduced()))
    return generic.emitOpError("can only read patches once tiled, and share them among reduced dimensions");
  return success();
}

} // namespace

bool GenericOp::isSumOfProducts() {
  auto isSole = [](Region &region, auto isWanted) {
    Block &block = region.front();
    Operation *op = &block.front();
    return block.getNumArguments() == 2 && block.getOperations().size() == 2 && isWanted(op) &&
           op->getOperand(0) != op->getOperand(1) && block.getTerminator()->getNumOperands() == 1 &&
           block.getTerminator()->getOperand(0) == op->getResult(0);
  };
  return isReduction() && isSole(getBody(), llvm::IsaPred<arith::MulFOp, arith::MulIOp>) &&
         isSole(getCombiner(), llvm::IsaPred<arith::AddFOp, arith::AddIOp>) &&
         !getBody().getArgument(0).getType().isInteger(1);
}

LogicalResult GenericOp::verifyRegions() {
  if (getReduced() > getDomain().size() || llvm::any_of(getDomain(), [](int64_t extent) { return extent < 0; }))
    return emitOpError("needs a domain without negative extents, and at least as many as it reduces");
  if (!isReduction() && (getReduced() != 0 || getIdentities() || !getEpilogue().empty()))
    return emitOpError("needs a combiner to reduce or to have an epilogue");
  if (getEpilogue().empty() && !getEpilogueInputs().empty())
    return emitOpError("has epilogue inputs but no epilogue");
  if (llvm::any_of(getInputs(), [&](Value input) { return shapeOf(input) != getDomain(); }))
    return emitOpError("needs inputs of the domain's shape [") << getDomain() << "]";
  if (llvm::any_of(getEpilogueInputs(), [&](Value input) { return shapeOf(input) != getParallelShape(); }))
    return emitOpError("needs epilogue inputs of shape [") << getParallelShape() << "]";
  if (failed(verifyRegion(*this, getBody(), "body", llvm::map_to_vector(getInputs(), elementTypeOf))))
    return failure();

  SmallVector<Type> types = yieldedTypes(getBody());
  if (isReduction()) {
    SmallVector<Type> pair = types, identities;
    pair.append(types);
    if (failed(verifyRegion(*this, getCombiner(), "combiner", pair)))
      return failure();
    for (Attribute identity : getIdentities() ? getIdentities()->getValue() : ArrayRef<Attribute>())
      identities.push_back(isa<IntegerAttr, FloatAttr>(identity) ? cast<TypedAttr>(identity).getType() : Type());
    if (yieldedTypes(getCombiner()) != types || identities != types)
      return emitOpError("needs its combiner's results and its identities to be (") << types << ")";
  }
  if (!getEpilogue().empty()) {
    llvm::append_range(types, llvm::map_range(getEpilogueInputs(), elementTypeOf));
    if (failed(verifyRegion(*this, getEpilogue(), "epilogue", types)))
      return failure();
    types = yieldedTypes(getEpilogue());
  }
  if (failed(verifyTiling(*this)) || failed(verifyFormats(*this)))
    return failure();
  Shape shape = resultShapeOf(*this);
  if (llvm::map_to_vector(getResults(), elementTypeOf) != types ||
      llvm::any_of(getResults(), [&](Value result) { return shapeOf(result) != ArrayRef(shape); }))
    return emitOpError("needs results of shape [") << shape << "] with elements (" << types << ")";
  return success();
}

void GenericOp::getCanonicalizationPatterns(RewritePatternSet &patterns, MLIRContext *) {
  patterns.add(pruneAllInputs);
  patterns.add(pruneResults);
  patterns.add(removeTrivialReduction);
  patterns.add(roundWhenPacking);
}

} // namespace tilewright::tt
