#include "passes/front/Emitter.h"
#include "passes/front/Folder.h"
#include "passes/front/LegalizeScalars.h"
#include "passes/front/Wide.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/Precision.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {

#define GEN_PASS_DEF_LEGALIZETYPESPASS
#include "tilewright/passes/Front.h.inc"

namespace {

LogicalResult checkTypes(TypeRange types, Location location) {
  for (Type type : types) {
    Type element = getElementTypeOrSelf(type);
    if (!isLegalizableType(element))
      return emitError(location) << "element type " << element
                                 << " is not supported; use f32, f16, bf16, i1, i8, i16, i32 or i64";
  }
  return success();
}

LogicalResult check(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc(), "a function must have a body of one block");
  for (Value argument : function.getArguments())
    if (!isa<RankedTensorType>(argument.getType()))
      return emitError(argument.getLoc(), "needs tt-decompose to run first");
    else if (failed(checkTypes(argument.getType(), argument.getLoc())))
      return failure();
  WalkResult walk = function.getBody().walk([](Operation *op) -> WalkResult {
    if (!isa<GenericOp>(op->getParentOp())) {
      if (!isa<GenericOp, ViewOp, IotaOp, ShardOp, ExchangeOp, arith::ConstantOp, func::ReturnOp>(op) ||
          !llvm::all_of(op->getResultTypes(), llvm::IsaPred<RankedTensorType>))
        return emitError(op->getLoc(), "needs tt-decompose to run first");
    } else if (!isa<YieldOp>(op) && !isLegalizableOp(op)) {
      return emitError(op->getLoc()) << "the vector unit has no '" << op->getName() << "' that gives "
                                     << op->getResultTypes();
    }
    return checkTypes(op->getResultTypes(), op->getLoc());
  });
  return failure(walk.wasInterrupted());
}

bool isLegalTensor(Value tensor) { return isLegalType(elementTypeOf(tensor)); }

bool isLegal(GenericOp generic) {
  return llvm::all_of(generic->getOperands(), isLegalTensor) &&
         !generic
              ->walk([](Operation *op) {
                bool isLegal = !isa<arith::ExtSIOp>(op) && llvm::all_of(op->getResults(), [](Value result) {
                  return isLegalType(getElementTypeOrSelf(result));
                });
                return isLegal ? WalkResult::advance() : WalkResult::interrupt();
              })
              .wasInterrupted();
}

SmallVector<Value> flatten(ArrayRef<Words> values) {
  SmallVector<Value> flat;
  for (const Words &words : values) {
    flat.push_back(words.low);
    if (words.high)
      flat.push_back(words.high);
  }
  return flat;
}

/// Groups `flat` as `pattern` is grouped.
SmallVector<Words> regroup(ValueRange flat, ArrayRef<Words> pattern) {
  SmallVector<Words> values(pattern);
  auto next = flat.begin();
  for (Words &words : values) {
    words.low = *next++;
    if (words.high)
      words.high = *next++;
  }
  return values;
}

class Legalizer {
public:
  explicit Legalizer(func::FuncOp function) : function_(function), builder_(function.getContext()) {}

  void run() {
    Block &block = function_.front();
    unsigned oldArguments = block.getNumArguments();
    SmallVector<DictionaryAttr> argumentAttributes, resultAttributes;
    for (unsigned i = 0; i < oldArguments; ++i) {
      BlockArgument argument = block.getArgument(i);
      SmallVector<Value> added;
      for (TypedAttr word : legalizeConstant(builder_.getZeroAttr(elementTypeOf(argument))))
        added.push_back(block.addArgument(typeOf(argument).clone(word.getType()), argument.getLoc()));
      record(argument, {added[0], added.size() > 1 ? added[1] : nullptr});
      describeWords(argumentAttributes, function_.getArgAttrDict(i), "input" + Twine(i), argument);
    }
    for (Operation &op : llvm::make_early_inc_range(block.without_terminator()))
      legalize(&op);

    Operation *exit = block.getTerminator();
    builder_.setInsertionPoint(exit);
    SmallVector<Words> results;
    for (auto [i, result] : llvm::enumerate(exit->getOperands())) {
      Type declared = describeWords(resultAttributes, function_.getResultAttrDict(i), "output" + Twine(i), result);
      results.push_back(extended(result, getElementTypeOrSelf(declared).isUnsignedInteger()));
    }
    exit->setOperands(flatten(results));
    eraseUnused(block);
    block.eraseArguments(0, oldArguments);
    function_.setType(builder_.getFunctionType(block.getArgumentTypes(), exit->getOperandTypes()));
    function_.setAllArgAttrs(argumentAttributes);
    function_.setAllResultAttrs(resultAttributes);
  }

private:
  /// Appends the attributes of each word of an argument or result, and returns the type that the caller sees.
  Type describeWords(SmallVector<DictionaryAttr> &all, DictionaryAttr given, const Twine &name, Value tensor) {
    NamedAttrList attributes(given);
    if (!isa_and_present<StringAttr>(attributes.get(kNameAttribute)))
      attributes.set(kNameAttribute, builder_.getStringAttr(name));
    if (!isa_and_present<TypeAttr>(attributes.get(kTypeAttribute)))
      attributes.set(kTypeAttribute, TypeAttr::get(tensor.getType()));
    all.push_back(attributes.getDictionary(builder_.getContext()));
    if (elementTypeOf(tensor).isInteger(64)) {
      attributes.set(kHighWordsAttribute, builder_.getUnitAttr());
      all.push_back(attributes.getDictionary(builder_.getContext()));
    }
    return cast<TypeAttr>(attributes.get(kTypeAttribute)).getValue();
  }

  Emitter emitterFor(Value tensor) { return {builder_, tensor.getLoc()}; }
  Words wordsOf(Value tensor) const { return isLegalTensor(tensor) ? Words{tensor} : words_.at(tensor); }

  SmallVector<Words> wordsOf(ValueRange tensors) const {
    return llvm::map_to_vector(tensors, [&](Value tensor) { return wordsOf(tensor); });
  }

  void record(Value tensor, Words words) {
    if (isLegalTensor(tensor))
      tensor.replaceAllUsesWith(words.low);
    else
      words_[tensor] = words;
  }

  /// The tensor's words, with the high bits of a narrow integer made right.
  Words extended(Value tensor, bool isUnsigned) {
    Words words = wordsOf(tensor);
    Type element = elementTypeOf(tensor);
    if (element.isInteger(8) || element.isInteger(16))
      words.low = folded(emitterFor(tensor).map(shapeOf(tensor), words.low, [&](Scalars x) {
        return extendLowBits(x[0].asUnsigned(isUnsigned), element.getIntOrFloatBitWidth());
      }));
    return words;
  }

  /// An i32 that is out of range whenever `index` is. It is computed before any broadcast.
  Value narrowIndex(Value index) {
    Words words = extended(index, /*isUnsigned=*/false);
    if (!words.high || words.isExtension)
      return words.low;
    if (Access access = Access::of(index); access.source != index && access.isPlain()) {
      access.source = narrowIndex(access.source);
      return access.build(builder_, index.getLoc());
    }
    return folded(emitterFor(index).map(shapeOf(index), {words.low, words.high},
                                        [](Scalars x) { return Wide(x[0], x[1]).saturate(); }));
  }

  void legalize(Operation *op) {
    builder_.setInsertionPoint(op);
    if (auto generic = dyn_cast<GenericOp>(op); generic && !isLegal(generic))
      legalizeGeneric(generic);
    else if (auto view = dyn_cast<ViewOp>(op))
      legalizeView(view);
    else if (isa<arith::ConstantOp>(op) && !isLegalTensor(op->getResult(0)))
      legalizeTensorConstant(op->getResult(0));
    else if (isa<ShardOp, ExchangeOp>(op) && !isLegalTensor(op->getResult(0)))
      moveEachWord(op);
  }

  void moveEachWord(Operation *op) {
    Words source = wordsOf(op->getOperand(0));
    auto moved = llvm::map_to_vector(flatten(source), [&](Value word) -> Value {
      Operation *copy = builder_.clone(*op);
      copy->setOperand(0, word);
      copy->getResult(0).setType(typeOf(op->getResult(0)).clone(elementTypeOf(word)));
      return copy->getResult(0);
    });
    record(op->getResult(0), regroup(moved, source).front());
  }

  void legalizeTensorConstant(Value tensor) {
    Emitter emit = emitterFor(tensor);
    auto part = [&](Formula formula) { return folded(emit.map(shapeOf(tensor), tensor, formula)); };
    Type element = elementTypeOf(tensor), integer = builder_.getI32Type();
    Words words{part([&](Scalars x) { return x[0].to(isHalf(element) ? builder_.getF32Type() : integer); })};
    if (auto constant = words.low.getDefiningOp<arith::ConstantOp>(); constant && isRounded(tensor))
      constant->setAttr(kRoundedAttribute, builder_.getUnitAttr());
    if (element.isInteger(64)) {
      words.high = part([&](Scalars x) { return (x[0] >> 32).to(integer); });
      TypedAttr fits = splatOf(part([&](Scalars x) { return x[0].to(integer).to(element) == x[0]; }));
      words.isExtension = fits && bitsOf(fits);
    }
    record(tensor, words);
  }

  void legalizeView(ViewOp view) {
    view.getIndicesMutable().assign(llvm::map_to_vector(view.getIndices(), [&](Value i) { return narrowIndex(i); }));
    if (isLegalTensor(view))
      return;
    Words source = wordsOf(view.getSource());
    SmallVector<Value> views;
    for (auto [i, word] : llvm::enumerate(flatten(source))) {
      auto copy = cast<ViewOp>(builder_.clone(*view));
      copy.getSourceMutable().assign(word);
      copy.getResult().setType(typeOf(view).clone(elementTypeOf(word)));
      if (view.getFill())
        copy.setFillAttr(legalizeConstant(*view.getFill())[i]);
      views.push_back(copy);
    }
    source.isExtension &= !view.getFill() || llvm::isInt<32>(bitsOf(*view.getFill()));
    record(view, regroup(views, source).front());
  }

  void legalizeGeneric(GenericOp generic) {
    SmallVector<Words> inputs = wordsOf(generic.getInputs()), extras = wordsOf(generic.getEpilogueInputs());
    // How the values that the latest region yielded are grouped.
    SmallVector<Words> yielded;
    auto rebuild = [&](OpBuilder &builder, Region &region, ValueRange arguments, ArrayRef<Words> pattern) {
      yielded = legalizeScalars(builder, region, regroup(arguments, pattern));
      for (Words &words : yielded)
        words.isExtension &= !generic.isReduction() || &region == &generic.getEpilogue();
      return flatten(yielded);
    };
    auto body = [&](OpBuilder &builder, ValueRange arguments) {
      return rebuild(builder, generic.getBody(), arguments, inputs);
    };
    auto combiner = [&](OpBuilder &builder, ValueRange arguments) {
      return rebuild(builder, generic.getCombiner(), arguments, llvm::to_vector(llvm::concat<Words>(yielded, yielded)));
    };
    auto epilogue = [&](OpBuilder &builder, ValueRange arguments) {
      return rebuild(builder, generic.getEpilogue(), arguments, llvm::to_vector(llvm::concat<Words>(yielded, extras)));
    };
    SmallVector<Attribute> identities;
    SmallVector<Value> flatExtras = flatten(extras);
    Reduction reduction;
    if (generic.isReduction()) {
      for (Attribute identity : generic.getIdentitiesAttr())
        llvm::append_range(identities, legalizeConstant(cast<TypedAttr>(identity)));
      reduction = {static_cast<int64_t>(generic.getReduced()), identities, combiner, flatExtras};
      reduction.isTopK = generic.getTopK();
    }
    if (!generic.getEpilogue().empty())
      reduction.epilogue = epilogue;
    GenericOp legal = buildGeneric(builder_, generic.getLoc(), generic.getDomain(), flatten(inputs), body, reduction);
    multiplyLike(legal, generic);
    roundLike(legal, generic);

    // A conversion often needs no work any more.
    SmallVector<Value> results = legal.getResults();
    if (!legal.isReduction() && !legal.getResultFormat())
      for (auto [result, value] : llvm::zip_equal(results, flatten(yielded)))
        if (auto argument = dyn_cast<BlockArgument>(value))
          result = legal.getInputs()[argument.getArgNumber()];
    for (auto [old, words] : llvm::zip_equal(generic.getResults(), regroup(results, yielded)))
      record(old, words);
  }

  func::FuncOp function_;
  OpBuilder builder_;
  DenseMap<Value, Words> words_;
};

struct LegalizeTypesPass : impl::LegalizeTypesPassBase<LegalizeTypesPass> {
  void runOnOperation() override {
    if (failed(check(getOperation())))
      return signalPassFailure();
    Legalizer(getOperation()).run();
  }
};

} // namespace
} // namespace tilewright
