#include "passes/cost/Estimates.h"
#include "passes/rewrite/Domains.h"
#include "passes/rewrite/Normalization.h"
#include "passes/rewrite/Unfuse.h"
#include "tilewright/passes/Rewrite.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Intricacy.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/Simplify.h"

namespace tilewright {
#define GEN_PASS_DEF_FUSE
#include "tilewright/passes/Rewrite.h.inc"
} // namespace tilewright

using namespace mlir;

namespace tilewright::tt {
namespace {

/// An epilogue's inputs take Dst slots that a matrix product would rather fill with results.
constexpr size_t kMaxEpilogueInputs = 3;
/// Keeps kernels small, and the work of fusing linear in the model.
constexpr size_t kMaxScalarOps = 256;

size_t opCountOf(GenericOp generic) {
  return llvm::range_size(generic.getBody().getOps()) + llvm::range_size(generic.getEpilogue().getOps());
}

size_t accumulatorsOf(GenericOp generic) { return generic.isReduction() ? generic.getIdentities()->size() : 0; }

bool isResultOf(const Access &access, GenericOp generic) { return access.source.getDefiningOp() == generic; }

/// The generics that read `producer`, or nothing if it is also returned, padded or gathered.
std::optional<SetVector<GenericOp>> plainReadersOf(GenericOp producer) {
  SetVector<GenericOp> readers;
  SmallVector<Value> pending(producer.getResults());
  while (!pending.empty()) {
    for (Operation *user : pending.pop_back_val().getUsers()) {
      auto view = dyn_cast<ViewOp>(user);
      if (view && (view->use_empty() || Access::of(view).isPlain()))
        pending.push_back(view);
      else if (auto reader = dyn_cast<GenericOp>(user))
        readers.insert(reader);
      else
        return std::nullopt;
    }
  }
  return readers;
}

/// Whether `scalar`, of an element-wise generic, is one of the values of bf16 that the generic is given.
bool isRoundedAlready(GenericOp map, Value scalar, int depth = 0) {
  constexpr int kDeepest = 4;
  if (auto argument = dyn_cast<BlockArgument>(scalar))
    return isRounded(map.getInputs()[argument.getArgNumber()]);
  if (APFloat constant(0.0F); matchPattern(scalar, m_ConstantFloat(&constant)))
    return fitsBFloat16(constant);
  if (auto cast = scalar.getDefiningOp<arith::UIToFPOp>())
    return cast.getIn().getType().isInteger(1);
  SmallVector<Value> candidates = alternativesOf(scalar);
  return depth < kDeepest && !candidates.empty() &&
         llvm::all_of(candidates, [&](Value candidate) { return isRoundedAlready(map, candidate, depth + 1); });
}

/// The value that readers would find in `result` if `scalar` were stored there. One that `isShared` is computed in
/// several places, which must all agree.
Value asStored(OpBuilder &builder, Value scalar, OpResult result, bool isShared) {
  auto generic = cast<GenericOp>(result.getOwner());
  if (!scalar.getType().isF32() || !(isRounded(result) || (isShared && scalar.getDefiningOp())) ||
      (!generic.isReduction() &&
       isRoundedAlready(generic, generic.getBody().front().getTerminator()->getOperand(result.getResultNumber()))))
    return scalar;
  return RoundOp::create(builder, generic.getLoc(), scalar.getType(), scalar, formatOf(result));
}

/// The distinct inputs of a region under construction.
struct InputList {
  std::vector<Access> accesses;

  void add(const Access &access) {
    if (!llvm::is_contained(accesses, access))
      accesses.push_back(access);
  }

  void moveWeightsLast() {
    auto isWeights = [](const Access &access) { return isConstant(access.source); };
    auto weights = llvm::filter_to_vector<0>(accesses, isWeights);
    llvm::erase_if(accesses, isWeights);
    llvm::append_range(accesses, weights);
  }

  bool isIntricate() const { return llvm::any_of(accesses, tt::isIntricate); }

  Value argumentFor(const Access &access, ValueRange arguments) const {
    return arguments.take_back(accesses.size())[llvm::find(accesses, access) - accesses.begin()];
  }

  SmallVector<Value> build(OpBuilder &builder, Location location) const {
    return llvm::map_to_vector(accesses, [&](const Access &access) { return access.build(builder, location); });
  }
};

/// Some inputs of a consumer, with those that an element-wise producer defines replaced by the producer's own.
class Substitution {
public:
  Substitution(ValueRange operands, GenericOp producer) : producer_(producer) {
    for (Value operand : operands) {
      const Access &access = operands_.emplace_back(Access::of(operand));
      for (const Access &input : isResultOf(access, producer) ? inputsBehind(access) : std::vector{access})
        inputs.add(input);
    }
  }

  SmallVector<Value> compute(OpBuilder &builder, ValueRange arguments, bool isShared) {
    return llvm::map_to_vector(operands_, [&](const Access &access) -> Value {
      if (!isResultOf(access, producer_))
        return inputs.argumentFor(access, arguments);
      auto values = llvm::map_to_vector(inputsBehind(access),
                                        [&](const Access &input) { return inputs.argumentFor(input, arguments); });
      auto result = cast<OpResult>(access.source);
      return asStored(builder, inlineScalars(builder, producer_.getBody(), values)[result.getResultNumber()], result,
                      isShared);
    });
  }

  /// How many of the producer's elements are computed anew.
  int64_t recomputed() const {
    SetVector<AffineMap> maps;
    for (const Access &access : operands_)
      if (isResultOf(access, producer_))
        maps.insert(access.map);
    return maps.empty() ? 0 : static_cast<int64_t>(maps.size()) * llvm::product_of(operands_.front().shape);
  }

  /// Whether a view that may cut tiles apart would be applied to several tensors in place of one.
  bool multipliesCostlyReads() {
    return producer_.getInputs().size() > 1 && llvm::any_of(operands_, [&](const Access &access) {
             return isResultOf(access, producer_) && !access.map.isProjectedPermutation(/*allowZeroInResults=*/true);
           });
  }

  InputList inputs;

private:
  std::vector<Access> inputsBehind(const Access &access) {
    std::vector<Access> behind;
    for (Value input : producer_.getInputs())
      behind.push_back(Access::of(input).reindexed(access.map, access.shape));
    return behind;
  }

  GenericOp producer_;
  std::vector<Access> operands_;
};

/// Computing an element-wise producer inside one of its readers.
class ProducerFusion {
public:
  ProducerFusion(GenericOp producer, GenericOp consumer)
      : producer_(producer), consumer_(consumer), body_(consumer.getInputs(), producer),
        epilogue_(consumer.getEpilogueInputs(), producer) {
    // With weights last, `w * f(x)` and `f(x) * w` become the same kernel.
    if (!consumer.isReduction())
      body_.inputs.moveWeightsLast();
  }

  int64_t recomputed() const { return body_.recomputed() + epilogue_.recomputed(); }

  bool isPossible() {
    auto isReused = [&](Value input) {
      return typeOf(Access::of(input).source).getNumElements() < typeOf(input).getNumElements();
    };
    bool isMatrixProduct = consumer_.isSumOfProducts() && llvm::any_of(consumer_.getInputs(), isReused);
    return !(isMatrixProduct && body_.recomputed() > 0) && !body_.multipliesCostlyReads() &&
           !epilogue_.multipliesCostlyReads() && !body_.inputs.isIntricate() && !epilogue_.inputs.isIntricate() &&
           opCountOf(producer_) + opCountOf(consumer_) <= kMaxScalarOps &&
           body_.inputs.accesses.size() + accumulatorsOf(consumer_) <= kValueSlots &&
           epilogue_.inputs.accesses.size() <= kMaxEpilogueInputs;
  }

  void apply(bool isShared) {
    OpBuilder builder(consumer_);
    Location location = consumer_.getLoc();
    auto body = [&](OpBuilder &inner, ValueRange arguments) {
      return inlineScalars(inner, consumer_.getBody(), body_.compute(inner, arguments, isShared));
    };
    auto epilogue = [&](OpBuilder &inner, ValueRange arguments) {
      SmallVector<Value> values(arguments.take_front(accumulatorsOf(consumer_)));
      values.append(epilogue_.compute(inner, arguments, isShared));
      return inlineScalars(inner, consumer_.getEpilogue(), values);
    };
    SmallVector<Value> inputs = body_.inputs.build(builder, location);
    SmallVector<Value> epilogueInputs = epilogue_.inputs.build(builder, location);
    consumer_->setLoc(builder.getFusedLoc({location, producer_.getLoc()}));
    consumer_->replaceAllUsesWith(rebuildGeneric(builder, consumer_, inputs, body, epilogueInputs,
                                                 consumer_.getEpilogue().empty() ? nullptr : ScalarBuilder(epilogue)));
    eraseWithViews(consumer_);
  }

private:
  GenericOp producer_, consumer_;
  Substitution body_, epilogue_;
};

/// Whether computing so many elements of `producer` in each of its readers beats storing each element once.
bool isWorthRecomputing(GenericOp producer, ArrayRef<int64_t> recomputed, const Estimates &estimates) {
  int64_t elements = llvm::product_of(producer.getDomain());
  int64_t tileCycles = estimates.cyclesOf(producer.getBody());
  for (Value input : producer.getInputs())
    tileCycles += estimates.cyclesOf(Access::of(input).isPlain() ? ReadKind::Whole : ReadKind::Runs);
  auto rounds = [&](int64_t count) { return llvm::divideCeilSigned(count, kTileElements * estimates.chip.workers()); };
  // Readers run one after the other, so each takes a round however few its elements are.
  int64_t again = llvm::sum_of(llvm::map_range(recomputed, rounds));
  // A stored result is mostly read in place, and then needs no barrier.
  return again * tileCycles <=
         estimates.region / 2 + rounds(elements) * (tileCycles + estimates.tileMove) + again * estimates.tileMove;
}

bool fuseIntoReaders(GenericOp producer, bool onlySoleMap, const Estimates &estimates) {
  std::optional<SetVector<GenericOp>> readers = producer.isReduction() ? std::nullopt : plainReadersOf(producer);
  if (!readers || readers->empty() ||
      (onlySoleMap && (readers->size() > 1 || GenericOp(readers->front()).isReduction())))
    return false;
  SmallVector<int64_t> recomputed;
  for (GenericOp reader : *readers) {
    ProducerFusion fusion(producer, reader);
    if (!fusion.isPossible())
      return false;
    recomputed.push_back(fusion.recomputed());
  }
  if (llvm::sum_of(recomputed) > llvm::product_of(producer.getDomain()) &&
      (onlySoleMap || !isWorthRecomputing(producer, recomputed, estimates)))
    return false;
  for (GenericOp reader : *readers)
    ProducerFusion(producer, reader).apply(/*isShared=*/readers->size() > 1);
  return true;
}

/// Moves the one element-wise reader of a reduction into its epilogue.
bool absorbReader(GenericOp reduction) {
  std::optional<SetVector<GenericOp>> readers =
      reduction.isReduction() && !reduction.getTopK() ? plainReadersOf(reduction) : std::nullopt;
  if (!readers || readers->size() != 1)
    return false;
  GenericOp reader = readers->front();
  if (reader.isReduction() || opCountOf(reduction) + opCountOf(reader) > kMaxScalarOps)
    return false;

  ArrayRef<int64_t> shape = reduction.getParallelShape();
  auto accesses = llvm::map_to_vector<2>(reader.getInputs(), Access::of);
  SetVector<AffineMap> maps;
  for (const Access &access : accesses)
    if (isResultOf(access, reduction))
      maps.insert(access.map);
  std::optional<AffineMap> inverse = maps.size() == 1 ? invert(maps[0], reader.getDomain(), shape) : std::nullopt;
  if (!inverse)
    return false;

  InputList inputs;
  for (Value input : reduction.getEpilogueInputs())
    inputs.add(Access::of(input));
  for (const Access &access : accesses)
    if (!isResultOf(access, reduction))
      inputs.add(access.reindexed(*inverse, shape));
  size_t accumulators = accumulatorsOf(reduction);
  if (inputs.accesses.size() > kMaxEpilogueInputs || accumulators + inputs.accesses.size() > kValueSlots ||
      inputs.isIntricate())
    return false;

  auto epilogue = [&](OpBuilder &builder, ValueRange arguments) {
    SmallVector<Value> results(arguments.take_front(accumulators));
    for (Value input : reduction.getEpilogueInputs())
      results.push_back(inputs.argumentFor(Access::of(input), arguments));
    if (!reduction.getEpilogue().empty())
      results = inlineScalars(builder, reduction.getEpilogue(), results);
    auto values = llvm::map_to_vector(accesses, [&](const Access &access) {
      if (!isResultOf(access, reduction))
        return inputs.argumentFor(access.reindexed(*inverse, shape), arguments);
      auto result = cast<OpResult>(access.source);
      return asStored(builder, results[result.getResultNumber()], result, /*isShared=*/false);
    });
    return inlineScalars(builder, reader.getBody(), values);
  };
  OpBuilder builder(reader);
  reduction->setLoc(builder.getFusedLoc({reduction.getLoc(), reader.getLoc()}));
  GenericOp fused = rebuildGeneric(builder, reduction, reduction.getInputs(), copyOf(reduction.getBody()),
                                   inputs.build(builder, reader.getLoc()), epilogue);
  roundLike(fused, reader);
  for (auto [before, after] : llvm::zip_equal(reader.getResults(), fused.getResults()))
    before.replaceAllUsesWith(buildView(builder, reader.getLoc(), after, maps[0], reader.getDomain()));
  eraseWithViews(reader);
  return true;
}

/// A reader can join only one reduction, and storing an unrounded result would take twice the space.
bool absorbReaderOfUnrounded(GenericOp reduction) { return !reduction.getResultFormat() && absorbReader(reduction); }

/// A product can start from one bias. Where two products are added, neither must end up with both.
bool absorbBias(GenericOp product) {
  std::optional<SetVector<GenericOp>> readers = product.isSumOfProducts() ? plainReadersOf(product) : std::nullopt;
  if (!readers || readers->size() != 1 || !product.getEpilogue().empty())
    return false;
  GenericOp reader = readers->front();
  Block &body = reader.getBody().front();
  return isa<arith::AddFOp>(body.front()) && isa<YieldOp>(body.front().getNextNode()) &&
         llvm::any_of(reader.getInputs(), [](Value input) { return isConstant(Access::of(input).source); }) &&
         absorbReader(product);
}

struct FusePass : impl::FuseBase<FusePass> {
  /// Offers each generic to `fuse`, last first. It may replace later ops, and leaves the generic dead if it succeeds.
  bool sweep(function_ref<bool(GenericOp)> fuse) {
    bool changed = false;
    auto generics = llvm::to_vector(getOperation().getOps<GenericOp>());
    for (GenericOp generic : llvm::reverse(generics)) {
      if (!fuse(generic))
        continue;
      changed = true;
      if (generic->use_empty())
        eraseWithViews(generic);
    }
    return changed;
  }

  void runOnOperation() override {
    for (GenericOp generic : llvm::to_vector(getOperation().getOps<GenericOp>()))
      if (!fitsInDst(generic))
        unfuse(generic);
    simplifyPrimitives(getOperation());
    Estimates estimates(getOperation());
    sweep(absorbBias);
    do
      simplifyPrimitives(getOperation());
    while (sweep([&](GenericOp generic) { return fuseIntoReaders(generic, /*onlySoleMap=*/true, estimates); }));
    sweep(deferNormalization);
    // Epilogues come before recomputing, so that a bias lands in its matrix product and not in each later reader.
    do
      simplifyPrimitives(getOperation());
    while (sweep([&](GenericOp generic) { return fuseIntoReaders(generic, /*onlySoleMap=*/true, estimates); }) ||
           sweep(absorbReaderOfUnrounded) || sweep(absorbReader) ||
           sweep([&](GenericOp generic) { return fuseIntoReaders(generic, /*onlySoleMap=*/false, estimates); }));
  }
};

} // namespace
} // namespace tilewright::tt
