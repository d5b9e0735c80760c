#include "passes/precision/Roundings.h"

#include "passes/precision/Readers.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// How many tensors a formula may read: alone, and beside a reduction's result. More would not fit in Dst, so that a
/// step would be stored after all, and in f32.
constexpr size_t kMostInputs = 6, kMostEpilogueInputs = 3;

int64_t elementsOf(Value tensor) { return typeOf(tensor).getNumElements(); }

GenericOp readerOf(OpOperand *read) { return cast<GenericOp>(read->getOwner()); }

/// Whether the operands of `map` can be read in its readers' order without cutting more tiles apart.
bool movesEasily(GenericOp map, ArrayRef<OpOperand *> reads) {
  return map.getInputs().size() <= 1 || llvm::all_of(reads, [](OpOperand *read) {
           return Access::of(read->get()).map.isProjectedPermutation(/*allowZeroInResults=*/true);
         });
}

/// Whether the reader could run in the order of the tensor that it reads, as an epilogue does.
bool isReversible(OpOperand *read) {
  Access access = Access::of(read->get());
  return invert(access.map, access.shape, shapeOf(access.source)).has_value();
}

/// A bias belongs to its product, whatever formula follows.
bool addsBias(GenericOp map) {
  auto comesFrom = [&](auto isWanted) {
    return llvm::any_of(map.getInputs(), [&](Value input) { return isWanted(sourceOf(input)); });
  };
  auto isProduct = [](Value source) {
    auto generic = source.getDefiningOp<GenericOp>();
    return generic && generic.isSumOfProducts();
  };
  return isa<arith::AddFOp>(map.getBody().front().front()) && comesFrom(isProduct) && comesFrom(isConstant);
}

/// Whether each result is one of the elements that the generic reads.
bool onlyPicks(GenericOp generic) {
  return generic.getEpilogue().empty() && llvm::all_of(generic->getResults(), [&](OpResult result) {
           Value scalar = scalarOf(result);
           return isa<BlockArgument>(scalar) || !alternativesOf(scalar).empty();
         });
}

} // namespace

Roundings::Roundings(func::FuncOp function, const Exactness &exactness)
    : exactness_(exactness), generics_(function.getOps<GenericOp>()) {
  for (GenericOp generic : llvm::reverse(generics_))
    if (!generic.isReduction())
      joinFormula(generic);
  for (GenericOp generic : generics_)
    if (formulas_.contains(generic))
      joinReductions(generic);
  findStatistics();
  findPicksOfUnrounded();
}

bool Roundings::rounds(GenericOp generic) const {
  return llvm::any_of(generic.getResults(), holdsFloats) && !steps_.contains(generic) && !isStatistic(generic) &&
         !picks_.contains(generic) &&
         llvm::none_of(generic.getResults(), [&](Value result) { return exactness_.keeps(result); });
}

SmallVector<OpOperand *> Roundings::soleReadsOf(GenericOp producer) const {
  SmallVector<OpOperand *> reads;
  for (Value result : producer.getResults()) {
    Readers readers(result);
    auto takesEachOnce = [&](OpOperand *read) {
      Access access = Access::of(read->get());
      return access.source == result && access.isPlain() && elementsOf(read->get()) == elementsOf(result);
    };
    if (readers.isReturned || exactness_.isSearched(result) || !llvm::all_of(readers.operands, takesEachOnce))
      return {};
    reads.append(readers.operands);
  }
  return reads;
}

Operation *Roundings::formulaOf(ArrayRef<OpOperand *> reads) const {
  auto lasts = llvm::map_range(reads, [&](OpOperand *read) { return lasts_.lookup(read->getOwner()); });
  return !reads.empty() && llvm::all_equal(lasts) ? *lasts.begin() : nullptr;
}

void Roundings::joinFormula(GenericOp map) {
  auto extended = [&](Formula formula) {
    for (Value result : map.getResults())
      formula.inputs.remove(result);
    for (Value input : map.getInputs())
      if (Value source = sourceOf(input); !splatOf(source))
        formula.inputs.insert(source);
    return formula;
  };
  SmallVector<OpOperand *> reads = soleReadsOf(map);
  Operation *last = formulaOf(reads);
  if (last && movesEasily(map, reads) && !addsBias(map) && extended(formulas_[last]).inputs.size() <= kMostInputs)
    steps_.insert(map);
  else
    last = map;
  lasts_[map] = last;
  formulas_[last] = extended(formulas_[last]);
}

void Roundings::joinReductions(GenericOp last) {
  Formula &formula = formulas_[last];
  for (Value input : formula.inputs) {
    auto producer = input.getDefiningOp<GenericOp>();
    if (!producer || formulaOf(soleReadsOf(producer)) != last || !llvm::all_of(soleReadsOf(producer), isReversible))
      continue;
    std::optional<size_t> earlier =
        producer.isReduction() ? producer.getEpilogueInputs().size() : formulas_.lookup(producer).epilogueInputs;
    if (earlier && *earlier + formula.inputs.size() - 1 <= kMostEpilogueInputs) {
      formula.epilogueInputs = *earlier + formula.inputs.size() - 1;
      steps_.insert(producer);
      return;
    }
  }
  // A formula that follows no reduction may give the terms of one.
  SmallVector<OpOperand *> reads = soleReadsOf(last);
  auto isTerm = [&](OpOperand *read) {
    return read->getOwner() == reads.front()->getOwner() && readerOf(read).isReduction() && !isProductOperand(read);
  };
  if (!reads.empty() && llvm::all_of(reads, isTerm) && movesEasily(last, reads))
    steps_.insert(last);
}

void Roundings::findStatistics() {
  DenseSet<Operation *> reduced;
  for (GenericOp generic : generics_) {
    auto isReduced = [&](Value input) {
      return reduced.contains(sourceOf(input).getDefiningOp()) && elementsOf(input) <= elementsOf(sourceOf(input));
    };
    if (generic.isReduction() ? !generic.isSumOfProducts() : llvm::any_of(generic.getInputs(), isReduced))
      reduced.insert(generic);
  }
  auto isSpreadOrReduced = [&](Value result) {
    Readers readers(result);
    return !readers.isReturned && !exactness_.isSearched(result) &&
           llvm::all_of(readers.operands, [&](OpOperand *read) {
             return !isProductOperand(read) && (elementsOf(read->get()) > elementsOf(result) ||
                                                readerOf(read).isReduction() || isStatistic(readerOf(read)));
           });
  };
  for (GenericOp generic : llvm::reverse(generics_))
    if (reduced.contains(generic) && !(generic.isReduction() && onlyPicks(generic)) &&
        llvm::all_of(generic.getResults(), isSpreadOrReduced))
      statistics_.insert(generic);
}

/// A tensor in f32 must equal its own maximum, and a caller gets back the elements that it gave.
void Roundings::findPicksOfUnrounded() {
  DenseSet<Operation *> carriers;
  auto isUnrounded = [&](Value input) {
    auto producer = sourceOf(input).getDefiningOp<GenericOp>();
    return holdsFloats(input) &&
           (exactness_.keeps(input) || (producer && (isStatistic(producer) || carriers.contains(producer))));
  };
  for (GenericOp generic : generics_) {
    if (!onlyPicks(generic) || llvm::none_of(generic.getInputs(), isUnrounded))
      continue;
    Value result = generic.getResult(0);
    if ((generic.isReduction() || Readers(result).isReturned) && !exactness_.isSearched(result))
      picks_.insert(generic);
    if (!rounds(generic))
      carriers.insert(generic);
  }
}

} // namespace tilewright::tt
