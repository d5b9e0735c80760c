#include "passes/front/Emitter.h"
#include "passes/front/Folder.h"
#include "tilewright/tt/StoredData.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <cstring>

using namespace mlir;

namespace tilewright::tt {
namespace {

/// A reduction may visit this many times more points than a result may hold, and so may a gather, which the device
/// would do by elements.
constexpr int64_t kWorkPerFreeElement = 64;
/// Points that are evaluated together, which bounds the memory that their columns take.
constexpr int64_t kPointsAtOnce = 1 << 16;

/// How many elements the constants behind `tensors` hold, if nothing else is behind them.
std::optional<int64_t> storedElements(ValueRange tensors, DenseMap<Value, int64_t> &counted) {
  int64_t total = 0;
  for (Value tensor : tensors) {
    std::optional<int64_t> stored;
    if (auto known = counted.find(tensor); known != counted.end())
      stored = known->second;
    else if (auto view = tensor.getDefiningOp<ViewOp>())
      stored = storedElements(view->getOperands(), counted);
    else if (splatOf(tensor) || tensor.getDefiningOp<IotaOp>() || typeOf(tensor).getNumElements() == 0)
      stored = 0;
    else if (isConstant(tensor))
      stored = typeOf(tensor).getNumElements();
    if (!stored)
      return std::nullopt;
    counted[tensor] = *stored;
    total += std::min(*stored, typeOf(tensor).getNumElements());
  }
  return total;
}

/// Reads the first elements of some tensors, a stretch at a time.
class Reader {
public:
  /// False if one is a gather that will fail the call.
  bool open(ValueRange tensors) {
    for (Value tensor : tensors) {
      Source source{splatOf(tensor)};
      if (!source.splat && typeOf(tensor).getNumElements() > 0 && !(source.data = ConstantData::of(Access::of(tensor))))
        return false;
      sources_.push_back(std::move(source));
    }
    return true;
  }

  void appendColumns(std::vector<Column> &columns, int64_t first, int64_t count) const {
    for (const Source &source : sources_) {
      Column &column = columns.emplace_back(count, source.splat ? bitsOf(source.splat) : 0);
      if (!source.data)
        continue;
      unsigned size = ConstantData::elementBytes(source.data->type().getElementType());
      const char *from = source.data->bytes().data() + first * size;
      for (uint64_t &bits : column)
        std::memcpy(&bits, std::exchange(from, from + size), size);
    }
  }

private:
  struct Source {
    TypedAttr splat;
    std::optional<ConstantData> data;
  };
  std::vector<Source> sources_;
};

/// Reduces each of `rows` runs of `length` terms to one value. Halving keeps the rounding error of a long sum small.
std::vector<Column> combine(GenericOp generic, std::vector<Column> terms, int64_t rows, int64_t length) {
  while (length != 1) {
    int64_t half = std::max<int64_t>(1, (length + 1) / 2);
    std::vector<Column> pairs;
    for (int64_t start : {int64_t{0}, half})
      for (auto [column, identity] : llvm::zip_equal(terms, *generic.getIdentities())) {
        Column &side = pairs.emplace_back(rows * half, bitsOf(cast<TypedAttr>(identity)));
        for (int64_t row = 0; row < rows && start < length; ++row)
          std::copy_n(&column[row * length + start], std::min(half, length - start), &side[row * half]);
      }
    terms = interpret(generic.getCombiner(), pairs, rows * half);
    length = half;
  }
  return terms;
}

/// The bytes of the first `count` elements of each result.
std::optional<std::vector<std::vector<char>>> evaluateGeneric(GenericOp generic, int64_t count) {
  Reader inputs, epilogueInputs;
  if (!inputs.open(generic.getInputs()) || !epilogueInputs.open(generic.getEpilogueInputs()))
    return std::nullopt;
  int64_t length = ShapedType::getNumElements(generic.getReducedShape());
  int64_t rowsAtOnce = llvm::divideCeil(kPointsAtOnce, length + 1);
  std::vector<std::vector<char>> results(generic.getNumResults());
  for (int64_t first = 0; first < count; first += rowsAtOnce) {
    int64_t rows = std::min(rowsAtOnce, count - first);
    std::vector<Column> columns;
    inputs.appendColumns(columns, first * length, rows * length);
    columns = combine(generic, interpret(generic.getBody(), columns, rows * length), rows, length);
    epilogueInputs.appendColumns(columns, first, rows);
    if (!generic.getEpilogue().empty())
      columns = interpret(generic.getEpilogue(), columns, rows);
    for (auto [bytes, column, result] : llvm::zip(results, columns, generic.getResults())) {
      unsigned size = ConstantData::elementBytes(elementTypeOf(result));
      bytes.resize(count * size);
      for (int64_t row = 0; row < rows; ++row)
        std::memcpy(&bytes[(first + row) * size], &column[row], size);
    }
  }
  return results;
}

void replace(Value tensor, ArrayRef<char> bytes) {
  OpBuilder builder(tensor.getDefiningOp());
  tensor.replaceAllUsesWith(Emitter(builder, tensor.getLoc()).constant(ConstantData::attribute(typeOf(tensor), bytes)));
}

bool isInterpretable(GenericOp generic) {
  auto isScalar = [](Type type) { return type.isIntOrFloat() && type.getIntOrFloatBitWidth() <= 64; };
  return !generic.getTopK() && llvm::all_of(generic->getRegions(), [&](Region &region) {
    return region.empty() ||
           (llvm::all_of(region.getArgumentTypes(), isScalar) &&
            llvm::all_of(region.front().without_terminator(), [](Operation &op) { return isSupportedScalarOp(&op); }));
  });
}

/// Whether `generic` only widened a constant, whose bytes its result can share, and is now unused.
bool widenInPlace(GenericOp generic) {
  Block &body = generic.getBody().front();
  if (generic.isReduction() || generic->getNumOperands() != 1 || generic.getNumResults() != 1 ||
      !elementTypeOf(generic.getResult(0)).isF32())
    return false;
  auto widening = body.back().getOperand(0).getDefiningOp<arith::ExtFOp>();
  auto narrow = generic->getOperand(0).getDefiningOp<arith::ConstantOp>();
  TypedAttr wide = narrow && widening && widening.getIn() == body.getArgument(0)
                       ? StoredData::widenedInPlace(narrow.getValue())
                       : nullptr;
  if (OpBuilder builder(generic); wide)
    generic.getResult(0).replaceAllUsesWith(Emitter(builder, generic.getLoc()).constant(wide));
  return wide != nullptr;
}

} // namespace

void foldConstants(Operation *op, const FoldConstantsPassOptions &options) {
  DenseMap<Value, int64_t> counted;
  std::optional<int64_t> stored =
      isa<GenericOp, ViewOp, IotaOp>(op) ? storedElements(op->getOperands(), counted) : std::nullopt;
  if (!stored || op->use_empty())
    return;
  int64_t count = typeOf(op->getResult(0)).getNumElements(), allowed = options.freeElements + 2 * *stored;
  if (auto generic = dyn_cast<GenericOp>(op)) {
    if (widenInPlace(generic))
      return;
    if (llvm::all_of(op->getOperands(), [](Value input) { return splatOf(input) || !typeOf(input).getNumElements(); }))
      count = std::min<int64_t>(count, 1);
    int64_t length = ShapedType::getNumElements(generic.getReducedShape());
    bool isCheap = count * length <= allowed + kWorkPerFreeElement * options.freeElements;
    if (count > allowed || !isCheap || !isInterpretable(generic))
      return;
    if (auto results = evaluateGeneric(generic, count))
      for (auto [result, bytes] : llvm::zip_equal(op->getResults(), *results))
        replace(result, bytes);
  } else if (bool gathers = op->getNumOperands() > 1;
             gathers ? count <= allowed + kWorkPerFreeElement * options.freeElements
                     : options.foldViews && count <= allowed) {
    if (std::optional<ConstantData> data = ConstantData::of(Access::of(op->getResult(0))))
      replace(op->getResult(0), data->bytes());
  }
}

Value folded(Value tensor, const FoldConstantsPassOptions &options) {
  // Folding replaces values, so the answer is read from a user.
  OpBuilder builder(tensor.getContext());
  OwningOpRef<YieldOp> user = YieldOp::create(builder, tensor.getLoc(), tensor);
  foldConstants(tensor.getDefiningOp(), options);
  return user.get()->getOperand(0);
}

void foldConstants(Block &block, const FoldConstantsPassOptions &options) {
  for (Operation &op : block)
    foldConstants(&op, options);
}

} // namespace tilewright::tt

namespace tilewright {

#define GEN_PASS_DEF_FOLDCONSTANTSPASS
#include "tilewright/passes/Front.h.inc"

namespace {

struct FoldConstantsPass : impl::FoldConstantsPassBase<FoldConstantsPass> {
  using Base::Base;

  void runOnOperation() override {
    for (Block &block : getOperation()) {
      tt::foldConstants(block, {freeElements, foldViews});
      tt::eraseUnused(block);
    }
  }
};

} // namespace
} // namespace tilewright
