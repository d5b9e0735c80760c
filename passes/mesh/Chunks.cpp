#include "passes/front/Decompose.h"
#include "passes/mesh/Overlap.h"

using namespace mlir;

namespace tilewright::tt {
namespace {

/// More would cost more in starting kernels and in joining their results than they hide.
constexpr int64_t kChunks = 2;

/// The generic that alone reads `tensor`, and only through plain views; or null.
GenericOp soleReaderOf(Value tensor) {
  SetVector<Operation *> readers;
  for (Operation *user : tensor.getUsers()) {
    auto view = dyn_cast<ViewOp>(user);
    if (view && Access::of(view).isPlain())
      readers.insert_range(view->getUsers());
    else
      readers.insert(user);
  }
  auto reader = readers.size() == 1 ? dyn_cast<GenericOp>(readers.front()) : nullptr;
  return reader && reader.getNumResults() == 1 ? reader : nullptr;
}

/// One way to cut an exchange, its reader and perhaps its producer into chunks.
class Chunks {
public:
  /// Nothing unless each chunk of the reader's `dimension` needs just one chunk of the exchange.
  static std::optional<Chunks> of(ExchangeOp exchange, GenericOp reader, unsigned dimension) {
    Chunks chunks(exchange, reader, dimension);
    std::optional<unsigned> cut;
    for (Value operand : reader->getOperands()) {
      Access access = Access::of(operand);
      if (access.source != exchange)
        continue;
      std::optional<unsigned> own = chunks.follow(access, dimension);
      if (!own || *own < chunks.stacked() || own != cut.value_or(*own))
        return std::nullopt;
      cut = own;
    }
    if (!cut || (exchange.getRoute() == Route::Scatter && *cut - 1 == exchange.getDimension()))
      return std::nullopt;
    chunks.inputDimension_ = *cut - chunks.stacked();

    Access input = Access::of(exchange.getInput());
    auto producer = input.source.getDefiningOp<GenericOp>();
    if (producer && producer.getNumResults() == 1 && input.source.hasOneUse() && exchange.getInput().hasOneUse())
      if (std::optional<unsigned> own = chunks.follow(input, chunks.inputDimension_))
        std::tie(chunks.producer_, chunks.producerDimension_) = std::pair(producer, *own);
    return chunks;
  }

  /// Against doing one after the other. The estimates are rough, so a twelfth of that time does not count.
  int64_t savedCycles(const Machine &machine) const {
    const Prices &prices = machine.estimates->chip.prices;
    auto workOf = [&](GenericOp generic, unsigned dimension, int64_t parts) -> int64_t {
      if (!generic)
        return 0;
      // A product fills and drains its pipeline whatever its size, and a chunk of one uses each tile less often.
      int64_t cycles = workCyclesOf(generic, machine, dimension, parts);
      return cycles + machine.estimates->region +
             (generic.isSumOfProducts() ? std::llround(prices.productStart) + cycles * (parts - 1) / (2 * parts) : 0);
    };
    auto passOver = [&](Value tensor, int64_t tileCycles) {
      return llvm::divideCeilSigned(tilesFor(shapeOf(tensor)), machine.workers) * tileCycles +
             machine.estimates->region;
    };
    int64_t before =
        workOf(producer_, producerDimension_, 1) + cyclesOf(exchange_, machine) + workOf(reader_, readerDimension_, 1);
    // Without a producer of its own, a chunk is copied out. Joining reads every chunk at every point.
    int64_t make = producer_ ? workOf(producer_, producerDimension_, kChunks)
                             : passOver(exchange_->getOperand(0), 4 * machine.estimates->tileMove) / kChunks +
                                   machine.estimates->region;
    int64_t travel = cyclesOf(exchange_, machine, kChunks), read = workOf(reader_, readerDimension_, kChunks);
    int64_t after = make + std::max(travel, make) + std::max(travel, read) + read +
                    passOver(reader_->getResult(0), kChunks * std::llround(prices.selectChunk));
    return before - before / 12 - after;
  }

  void build() {
    OpBuilder builder(reader_);
    SmallVector<Value> arrived, results;
    for (int64_t chunk = 0; chunk < kChunks; ++chunk)
      arrived.push_back(exchangeChunk(builder, inputChunk(builder, chunk)));
    for (int64_t chunk = 0; chunk < kChunks; ++chunk)
      results.push_back(genericChunk(builder, reader_, readerDimension_, chunk, arrived[chunk]));
    Value joined = concatenate(Emitter(builder, reader_.getLoc()), results, readerDimension_);
    holdLike(joined, results.front());
    reader_.getResult(0).replaceAllUsesWith(joined);
  }

private:
  Chunks(ExchangeOp exchange, GenericOp reader, unsigned dimension)
      : exchange_(exchange), reader_(reader), readerDimension_(dimension) {}

  /// How many dimensions the exchange puts before those of its input.
  unsigned stacked() { return exchange_.getRoute() == Route::Permute ? 0 : 1; }

  /// The dimension of the source that is cut evenly and between tiles, if `dimension` of the access is.
  std::optional<unsigned> follow(const Access &access, unsigned dimension) const {
    if (!access.isPlain() || access.shape[dimension] % kChunks != 0)
      return std::nullopt;
    return followTileCut(access, dimension, kChunks);
  }

  Access slice(const Access &access, unsigned dimension, int64_t chunk) const {
    MLIRContext *context = access.map.getContext();
    Shape shape = access.shape;
    shape[dimension] /= kChunks;
    Index index = dimensionsUpTo(shape.size(), context);
    index[dimension] = index[dimension] + chunk * shape[dimension];
    return access.reindexed(AffineMap::get(shape.size(), 0, index, context), shape);
  }

  /// Every chunk reads its own `source` as the first reads the whole.
  Access sliceFrom(Value source, const Access &access, unsigned dimension) const {
    Access first = slice(access, dimension, 0);
    first.source = source;
    return first;
  }

  Value genericChunk(OpBuilder &builder, GenericOp generic, unsigned dimension, int64_t chunk, Value arrived) {
    auto operands = llvm::map_to_vector(generic->getOperands(), [&](Value operand) {
      Access access = Access::of(operand);
      access = access.source == exchange_ ? sliceFrom(arrived, access, dimension) : slice(access, dimension, chunk);
      return access.build(builder, generic.getLoc());
    });
    Shape domain(generic.getDomain());
    domain[dimension] /= kChunks;
    auto part = cast<GenericOp>(builder.clone(*generic));
    part->setOperands(operands);
    part.setDomain(domain);
    part.getResult(0).setType(typeOf(part.getResult(0)).clone(part.getParallelShape()));
    return part.getResult(0);
  }

  Value inputChunk(OpBuilder &builder, int64_t chunk) {
    Access input = Access::of(exchange_.getInput());
    Location location = exchange_.getLoc();
    if (!producer_)
      return buildCopy(builder, location, slice(input, inputDimension_, chunk).build(builder, location));
    return sliceFrom(genericChunk(builder, producer_, producerDimension_, chunk, nullptr), input, inputDimension_)
        .build(builder, location);
  }

  Value exchangeChunk(OpBuilder &builder, Value input) {
    Shape shape(shapeOf(exchange_));
    shape[stacked() + inputDimension_] /= kChunks;
    Operation *part = builder.clone(*exchange_);
    part->setOperand(0, input);
    part->getResult(0).setType(typeOf(exchange_).clone(shape));
    return part->getResult(0);
  }

  ExchangeOp exchange_;
  GenericOp reader_, producer_;
  unsigned readerDimension_, inputDimension_ = 0, producerDimension_ = 0;
};

} // namespace

void pipeline(ExchangeOp exchange, const Machine &machine) {
  GenericOp reader = soleReaderOf(exchange);
  if (!reader)
    return;
  int64_t most = 0;
  std::optional<Chunks> best;
  for (unsigned dimension = 0; dimension < reader.getParallelShape().size(); ++dimension) {
    std::optional<Chunks> chunks = Chunks::of(exchange, reader, dimension);
    if (int64_t saved = chunks ? chunks->savedCycles(machine) : 0; saved > most)
      std::tie(most, best) = std::pair(saved, chunks);
  }
  if (best)
    best->build();
}

} // namespace tilewright::tt
