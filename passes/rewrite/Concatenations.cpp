#include "passes/rewrite/Concatenations.h"

#include "passes/front/Decompose.h"
#include "passes/rewrite/Domains.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/TileAccess.h"

#include <set>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// An element-wise generic whose inputs each cover another stretch of one axis. Fusion may have added more to it.
struct Concatenation {
  static std::optional<Concatenation> of(GenericOp generic) {
    if (generic.isReduction() || generic.getNumResults() != 1)
      return std::nullopt;
    for (auto [axis, extent] : llvm::enumerate(generic.getDomain())) {
      std::set<std::pair<int64_t, int64_t>> stretches;
      for (Value input : generic.getInputs())
        if (auto [first, last] = insideAlong(Access::of(input), axis); last - first + 1 < extent)
          stretches.emplace(first, last + 1);
      Shape starts{0};
      for (auto [first, end] : stretches)
        starts.push_back(first == starts.back() ? end : -1);
      if (starts.back() == extent && starts.size() > 2 && !llvm::is_contained(starts, -1))
        return Concatenation{generic, static_cast<unsigned>(axis), starts};
    }
    return std::nullopt;
  }

  size_t pieces() const { return starts.size() - 1; }

  /// Whether it computes nothing.
  bool isBare() {
    SmallVector<Value> parts = alternativesOf(generic.getBody().front().getTerminator()->getOperand(0));
    return parts.size() == pieces() && llvm::all_of(parts, llvm::IsaPred<BlockArgument>) &&
           generic.getBody().getOps<arith::OrIOp>().begin() != generic.getBody().getOps<arith::OrIOp>().end();
  }

  /// The domain and the operands of `reader`, where its `dimension` runs over one piece.
  std::pair<Shape, std::vector<Access>> cut(GenericOp reader, unsigned dimension, size_t piece) const {
    Shape domain(reader.getDomain());
    domain[dimension] = starts[piece + 1] - starts[piece];
    SmallVector<AffineExpr> index = dimensionsUpTo(domain.size(), reader.getContext());
    index[dimension] = index[dimension] + starts[piece];
    return {domain, operandsOver(reader, domain, index)};
  }

  Value buildPiece(size_t piece) {
    OpBuilder builder(generic);
    Location location = generic.getLoc();
    auto [shape, operands] = cut(generic, axis, piece);
    auto isAbsent = [&](const Access &operand) {
      return llvm::any_of(operand.guard, [&](AffineExpr condition) { return rangeOf(condition, {shape}).highest < 0; });
    };
    SmallVector<Value> inputs;
    for (const Access &operand : operands)
      if (!isAbsent(operand))
        inputs.push_back(operand.build(builder, location));
    if (isBare() && inputs.size() == 1 && isRounded(inputs[0]) == isRounded(generic.getResult(0)))
      return inputs[0];
    GenericOp made = buildGeneric(builder, location, shape, inputs, [&](OpBuilder &inner, ValueRange arguments) {
      auto next = arguments.begin();
      return inlineScalars(inner, generic.getBody(), llvm::map_to_vector(operands, [&](const Access &operand) -> Value {
                             return isAbsent(operand) ? arith::ConstantOp::create(inner, location, operand.fill)
                                                      : *next++;
                           }));
    });
    roundLike(made, generic);
    return made.getResult(0);
  }

  GenericOp generic;
  unsigned axis;
  /// Of each piece, and then the end.
  Shape starts;
};

/// A reduction that goes along the joined axis with one of its dimensions.
struct Reader {
  static std::optional<Reader> of(OpOperand &read, const Concatenation &joined) {
    // So many pieces are joined again by one generic.
    constexpr size_t kMostPooled = 4;
    auto generic = cast<GenericOp>(read.getOwner());
    Access access = Access::of(read.get());
    auto readsJoined = [&](Value operand) { return llvm::is_contained(sourcesOf(operand), access.source); };
    if (access.source.getDefiningOp() != joined.generic || !access.indices.empty() || !generic.isReduction() ||
        generic.getTopK() || generic.getIdentities()->size() != 1 || generic.getNumResults() != 1 ||
        read.getOperandNumber() >= generic.getInputs().size() ||
        llvm::count_if(generic->getOperands(), readsJoined) > 1)
      return std::nullopt;
    auto along = dyn_cast<AffineDimExpr>(access.map.getResult(joined.axis));
    if (!along || access.shape[along.getPosition()] != joined.starts.back())
      return std::nullopt;
    Reader reader{generic, read.getOperandNumber(), along.getPosition()};
    bool fits = reader.reducesPieces() ? std::ssize(generic.getEpilogueInputs()) + 2 <= kValueSlots
                                       : generic.getInputs().size() == 1 && joined.pieces() <= kMostPooled;
    return fits ? std::optional(reader) : std::nullopt;
  }

  bool reducesPieces() { return dimension >= generic.getParallelShape().size(); }

  GenericOp cloneFor(const Concatenation &joined, size_t number, Value piece) {
    auto [domain, operands] = joined.cut(generic, dimension, number);
    SmallVector<AffineExpr> index = dimensionsUpTo(shapeOf(piece).size(), piece.getContext());
    index[joined.axis] = index[joined.axis] - joined.starts[number];
    operands[operand] = operands[operand].rebased(piece, AffineMap::get(index.size(), 0, index, piece.getContext()));
    return cloneOver(generic, domain, operands);
  }

  /// Partial results are not rounded, and only the last piece has the epilogue.
  Value reduceInTurn(const Concatenation &joined, ArrayRef<Value> pieces) {
    Value partial;
    for (auto [number, piece] : llvm::enumerate(pieces)) {
      GenericOp part = cloneFor(joined, number, piece);
      bool isLast = number + 1 == pieces.size();
      SmallVector<Value> extras = partial ? SmallVector<Value>{partial} : SmallVector<Value>();
      llvm::append_range(extras, isLast ? ValueRange(part.getEpilogueInputs()) : ValueRange());
      auto epilogue = [&](OpBuilder &inner, ValueRange arguments) {
        SmallVector<Value> values = inlineScalars(inner, part.getCombiner(), arguments.take_front(2));
        llvm::append_range(values, arguments.drop_front(2));
        return isLast && !part.getEpilogue().empty() ? inlineScalars(inner, part.getEpilogue(), values) : values;
      };
      OpBuilder builder(generic);
      GenericOp made = rebuildGeneric(builder, part, part.getInputs(), copyOf(part.getBody()), extras,
                                      partial ? ScalarBuilder(epilogue) : nullptr);
      if (!isLast)
        made.removeResultFormatAttr();
      eraseWithViews(part);
      partial = made.getResult(0);
    }
    return partial;
  }

  Value runOnEach(const Concatenation &joined, ArrayRef<Value> pieces) {
    SmallVector<Value> results;
    for (auto [number, piece] : llvm::enumerate(pieces))
      results.push_back(cloneFor(joined, number, piece).getResult(0));
    OpBuilder builder(generic);
    Value all = concatenate(Emitter(builder, generic.getLoc()), results, dimension);
    holdLike(all, generic.getResult(0));
    return all;
  }

  GenericOp generic;
  unsigned operand, dimension;
};

bool isOnlyReadByGenerics(Value tensor) {
  return llvm::all_of(tensor.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<GenericOp>(user) ||
           (isa<ViewOp>(user) && use.getOperandNumber() == 0 && isOnlyReadByGenerics(user->getResult(0)));
  });
}

bool isWorthATrial(Concatenation &joined, MutableArrayRef<Reader> readers, const Estimates &estimates) {
  auto pass = [&](ArrayRef<int64_t> shape, int64_t moves) {
    return estimates.region +
           llvm::product_of(shape) / (kTileElements * estimates.chip.workers()) * moves * estimates.tileMove;
  };
  // Each piece is loaded and combined for each tile. A partial result is twice as wide, and is packed, loaded and
  // added.
  constexpr int64_t kMovesOfPartial = 6;
  auto pieces = static_cast<int64_t>(joined.pieces());
  int64_t added = joined.isBare() ? 0 : pieces * estimates.region;
  for (Reader &reader : readers)
    added += (pieces - 1) * pass(reader.generic.getParallelShape(), reader.reducesPieces() ? kMovesOfPartial : 0);
  return added <= kLargestMisestimate * pass(joined.generic.getDomain(), 2 * pieces + 1);
}

} // namespace

void readPieces(GenericOp generic, Choices &choices) {
  std::optional<Concatenation> joined = Concatenation::of(generic);
  if (!joined || !isOnlyReadByGenerics(generic.getResult(0)))
    return;
  SmallVector<Reader> readers;
  for (OpOperand *read : readersOf(generic.getResult(0))) {
    std::optional<Reader> reader = Reader::of(*read, *joined);
    if (!reader)
      return;
    readers.push_back(*reader);
  }
  if (readers.empty() || !isWorthATrial(*joined, readers, choices.estimates) ||
      !choices.decide("pieces read in place", generic.getLoc(), false))
    return;
  auto pieces =
      llvm::map_to_vector(llvm::seq(joined->pieces()), [&](size_t piece) { return joined->buildPiece(piece); });
  SmallVector<GenericOp> rejoined;
  for (Reader &reader : readers) {
    Value result = reader.reducesPieces() ? reader.reduceInTurn(*joined, pieces) : reader.runOnEach(*joined, pieces);
    if (!reader.reducesPieces())
      rejoined.push_back(result.getDefiningOp<GenericOp>());
    reader.generic.getResult(0).replaceAllUsesWith(result);
    eraseWithViews(reader.generic);
  }
  if (generic->use_empty())
    eraseWithViews(generic);
  for (GenericOp later : rejoined)
    readPieces(later, choices);
}

} // namespace tilewright::tt
