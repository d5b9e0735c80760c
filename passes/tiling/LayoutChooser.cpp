#include "passes/tiling/LayoutChooser.h"

#include "passes/cost/Workload.h"
#include "passes/tiling/Exchanges.h"
#include "passes/tiling/Transposes.h"
#include "tilewright/tt/Constants.h"
#include "tilewright/tt/Formats.h"
#include "tilewright/tt/Index.h"
#include "tilewright/tt/Precision.h"
#include "tilewright/tt/SharedWeights.h"

#include <queue>

using namespace mlir;

namespace tilewright::tt {
namespace {

constexpr int64_t kImpossible = int64_t{1} << 58;
/// These bound the work for one generic, whose geometries grow with the fourth power of its rank.
constexpr size_t kMostCandidates = 400;
constexpr int64_t kDeliveriesPerChoice = 20000;
/// The factor by which estimates can be wrong. A geometry that is further behind is not worth a trial.
constexpr int64_t kLargestError = 2;

int64_t plus(int64_t a, int64_t b) { return std::min(a + b, kImpossible); }

bool isKnownAtCompileTime(const Access &access) {
  return (isConstant(access.source) || access.source.getDefiningOp<IotaOp>()) && access.indices.empty();
}

/// Packing repeats a constant along merged dimensions and windows, which is fine until it gets large.
bool isWorthPacking(const Access &compact) {
  constexpr int64_t kFreeElements = 1 << 22, kLargestGrowth = 4;
  return llvm::product_of(compact.shape) <=
         std::max(kFreeElements, kLargestGrowth * typeOf(compact.source).getNumElements());
}

} // namespace

Arrangement Arrangement::turned() const {
  auto order = llvm::to_vector(llvm::seq<unsigned>(shape.size()));
  Shape swapped = shape;
  std::swap(order.back(), order[order.size() - 2]);
  std::swap(swapped.back(), swapped[order.size() - 2]);
  return {swapped, format, toPhysical.getSubMap(order)};
}

int64_t LayoutChooser::spread(int64_t tiles, int64_t cycles) const {
  return std::min(llvm::SaturatingMultiply<uint64_t>(std::max(tiles, workers_) * 7 + tiles, cycles),
                  static_cast<uint64_t>(kImpossible / 64));
}

int64_t LayoutChooser::crossing(int64_t tiles) const {
  return tiles * spread(workers_, estimates_.crossingCycles(tileBytesOf(Format::BF16)));
}

const std::vector<Geometry> &LayoutChooser::layoutsOf(Value tensor) {
  auto [entry, isNew] = layouts_.try_emplace(Shape(shapeOf(tensor)));
  if (isNew)
    entry->second = orderedGeometriesOf(shapeOf(tensor), tensor.getContext());
  return entry->second;
}

/// Workers that share a result must combine their parts in a further region, where those across tiles take a step each.
int64_t LayoutChooser::longestPath(const Geometry &geometry, int64_t results, int64_t steps, int64_t perStep) const {
  int64_t each = steps / results, fewest = llvm::SaturatingMultiply<uint64_t>(each, perStep);
  for (int64_t parts = 2; parts <= std::min(each, workers_ / results); ++parts) {
    int64_t turns = llvm::divideCeilSigned(each, parts) + (geometry.tiling == Tiling::Lanewise ? parts : 1);
    fewest = std::min(fewest, turns * perStep + estimates_.region);
  }
  return fewest;
}

int64_t LayoutChooser::floorOf(GenericOp generic, const Geometry &geometry) const {
  int64_t results = tileCountOf(geometry.resultShape());
  int64_t perResult =
      estimates_.cyclesOf(generic.getEpilogue()) +
      estimates_.tileMove * static_cast<int64_t>(generic.getNumResults() + generic.getEpilogueInputs().size());
  if (geometry.tiling == Tiling::Contract) {
    Format precision = generic.getOperandFormat().value_or(Format::F32);
    Access left = Access::of(generic.getInputs()[geometry.swapsInputs ? 1 : 0]);
    Access right = Access::of(generic.getInputs()[geometry.swapsInputs ? 0 : 1]);
    // Only weights on the right can share exponents.
    bool isOnePhase = sharesExponents(precision) && isKnownAtCompileTime(right);
    // Batches that share the right operand, or more weights on the left than a worker holds, would each fetch it again.
    constexpr int64_t kHeldElements = 64 * kTileElements;
    bool refetchesLeft = isKnownAtCompileTime(left) && typeOf(left.source).getNumElements() > kHeldElements;
    ArrayRef<int64_t> batches = ArrayRef(geometry.domain).drop_back(3);
    auto repeatedTiles = [&](const Access &operand, int64_t across) {
      int64_t tiles = results / tilesAlong(across) * tilesAlong(geometry.domain.back());
      return std::max<int64_t>(tiles - typeOf(operand.source).getNumElements() / kTileElements, 0);
    };
    int64_t again = repeatedTiles(right, geometry.domain[batches.size()]) +
                    (refetchesLeft ? repeatedTiles(left, geometry.domain[batches.size() + 1]) : 0);
    return spread(results, perResult) + (llvm::product_of(batches) > 1 ? crossing(again) : 0) +
           spread(results * tilesAlong(geometry.domain.back()), precision == Format::F32 ? estimates_.vectorProduct
                                                                : isOnePhase ? estimates_.narrowMatrixProduct
                                                                             : estimates_.matrixProduct);
  }
  if (geometry.tiling != Tiling::Lanewise)
    perResult += estimates_.tileReduction + 2 * estimates_.cyclesOf(generic.getCombiner());
  int64_t steps = llvm::product_of(inTiles(geometry.domain, geometry.roleOfInput(0).axes));
  int64_t perStep = estimates_.cyclesOf(generic.getBody()) + estimates_.cyclesOf(generic.getCombiner()) +
                    estimates_.tileMove * static_cast<int64_t>(generic.getInputs().size());
  // The floor of a contraction has no such path, so neither may that of its rivals.
  int64_t path = generic.isSumOfProducts() ? 0 : longestPath(geometry, results, steps, perStep);
  int64_t stepping = std::max(spread(steps, perStep), spread(1, path));
  return spread(results, perResult) + stepping + (outputs_.contains(generic) ? fromHost(results) : 0);
}

/// Tiles that hold a row or two avoid element copies, but at such a size stored views do that for far less.
void LayoutChooser::dropHollow(std::vector<Candidate> &candidates) const {
  constexpr int64_t kMostWaste = 8, kFreeTilesEach = 16;
  auto stepsOf = [](const Candidate &candidate) {
    const Geometry &geometry = candidate.geometry;
    return geometry.tiling == Tiling::Contract
               ? tileCountOf(geometry.resultShape()) * tilesAlong(geometry.domain.back())
               : llvm::product_of(inTiles(geometry.domain, geometry.roleOfInput(0).axes));
  };
  int64_t fewest = kImpossible / kMostWaste;
  for (const Candidate &candidate : candidates)
    if (!candidate.geometry.isFlat)
      fewest = std::min(fewest, stepsOf(candidate));
  llvm::erase_if(candidates, [&](const Candidate &candidate) {
    return candidate.geometry.tiling != Tiling::Contract &&
           stepsOf(candidate) > std::max(kMostWaste * fewest, kFreeTilesEach * workers_);
  });
}

const std::vector<LayoutChooser::Candidate> &LayoutChooser::candidatesOf(GenericOp generic) {
  auto [entry, isNew] = candidates_.try_emplace(generic);
  if (isNew) {
    for (Geometry &geometry : geometriesOf(generic))
      if (geometry.keepsOrder || !outputs_.contains(generic))
        entry->second.push_back({geometry, floorOf(generic, geometry), entry->second.size()});
    dropHollow(entry->second);
    llvm::sort(entry->second, [](const Candidate &a, const Candidate &b) {
      return std::tie(a.floor, a.order) < std::tie(b.floor, b.order);
    });
    entry->second.resize(std::min(entry->second.size(), kMostCandidates));
  }
  return entry->second;
}

std::pair<Access, OperandRole> LayoutChooser::inGeometry(OpOperand &operand, const Geometry &geometry) {
  Access access = Access::of(operand.get());
  if (operand.getOperandNumber() < cast<GenericOp>(operand.getOwner()).getInputs().size())
    return {geometry.ofInput(access), geometry.roleOfInput(operand.getOperandNumber())};
  return {geometry.ofEpilogueInput(access), OperandRole::ofEpilogueInput(geometry.parallelRank())};
}

const Access &LayoutChooser::accessOf(OpOperand &operand) {
  auto [entry, isNew] = accesses_.try_emplace(&operand);
  if (isNew)
    entry->second = Access::of(operand.get());
  return entry->second;
}

void LayoutChooser::ruleOutFlat(GenericOp copy) {
  candidatesOf(copy);
  llvm::erase_if(candidates_[copy], [](const Candidate &candidate) { return candidate.geometry.isFlat; });
}

void LayoutChooser::forget(OpOperand &operand) {
  accesses_.erase(&operand);
  for (const Candidate &candidate : candidatesOf(cast<GenericOp>(operand.getOwner())))
    readsByOperand_.erase({&operand, &candidate.geometry});
}

LayoutChooser::Read &LayoutChooser::readOf(OpOperand &operand, const Geometry &geometry) {
  Read *&read = readsByOperand_[{&operand, &geometry}];
  if (read)
    return *read;
  bool isInput = operand.getOperandNumber() < cast<GenericOp>(operand.getOwner()).getInputs().size();
  bool isProductOperand = isInput && geometry.tiling == Tiling::Contract;
  Value source = accessOf(operand).source;
  bool isIota = source.getDefiningOp<IotaOp>() != nullptr;
  Signature signature{isInput,          isProductOperand && (operand.getOperandNumber() == 0) == geometry.swapsInputs,
                      isIota,           isConstant(source),
                      geometry.isFlat,  static_cast<intptr_t>(geometry.tiling),
                      geometry.reduced, reinterpret_cast<intptr_t>(geometry.toLogical.getAsOpaquePointer())};
  llvm::append_range(signature, geometry.domain);
  sched::appendSignature(signature, accessOf(operand));
  if (auto known = reads_.find(signature); known != reads_.end())
    return *(read = &known->second);

  auto [access, role] = inGeometry(operand, geometry);
  Access compact = CompactAccess(access, role.axes).access;
  std::optional<Delivery> fixed;
  if (isIota && !isProductOperand && TileAccess::ofIota(access, role.axes).kind == ReadKind::Position)
    fixed = {Delivery::Means::Position};
  else if (isKnownAtCompileTime(access) && isWorthPacking(compact))
    fixed = {Delivery::Means::Packed, crossing(tileCountOf(compact.shape))};
  Read made{{access, role, estimates_},
            {compact, OperandRole::ofEpilogueInput(compact.shape.size()), estimates_},
            isProductOperand,
            geometry.isFlat,
            fixed};
  return *(read = &reads_.emplace(std::move(signature), std::move(made)).first->second);
}

Delivery LayoutChooser::deliveryFrom(const Arrangement &arrangement, Read &read) {
  --budget_;
  auto [entry, isNew] =
      read.byArrangement.try_emplace({arrangement.toPhysical.getAsOpaquePointer(), arrangement.format});
  Delivery &delivery = entry->second;
  if (!isNew)
    return delivery;
  auto priceFrom = [&](const Arrangement &from) {
    return read.direct.priceFrom(from.toPhysical, from.shape, from.format);
  };
  ReadPrice price = priceFrom(arrangement);
  delivery = deliveryUnturned(arrangement, read, price);
  auto [tileCycles, regions] = transposeCostOf(arrangement.format, estimates_);
  int64_t turning = spread(tileCountOf(arrangement.shape), tileCycles) + spread(1, regions * estimates_.region);
  if (price.kind != ReadKind::Elements || read.isFlat || turning >= delivery.cost)
    return delivery;
  Arrangement turned = arrangement.turned();
  Delivery option = deliveryUnturned(turned, read, priceFrom(turned));
  if (option.cost + turning < delivery.cost)
    delivery = {option.means,         option.cost + turning, nullptr,
                /*turnsSource=*/true, option.isPiecemeal,    option.canGoEitherWay};
  return delivery;
}

Delivery LayoutChooser::deliveryUnturned(const Arrangement &arrangement, const Read &read, ReadPrice price) const {
  ReadKind kind = price.kind;
  int64_t touched = std::min(tileCountOf(arrangement.shape), tileCountOf(read.copy.access().shape));
  if (kind <= ReadKind::Whole) {
    // Only neighbours that cut their rows alike can keep one sharding.
    int64_t rows = read.direct.access().shape[read.direct.axes().row], stored = arrangement.shape.end()[-2];
    return {.cost = stored == 1 || stored == rows ? 0 : crossing(touched) / 4};
  }
  // Only whole tiles are safe to read where a flat domain overshoots.
  if (read.isFlat)
    return {.cost = kImpossible};

  ArrayRef<int64_t> shape = read.direct.access().shape;
  Shape tiles = inTiles(shape, read.direct.axes());
  int64_t reads = llvm::product_of(tiles);
  if (read.isProductOperand) {
    // One worker reads an operand's row or column of tiles for all that need it, while they wait.
    unsigned rank = tiles.size();
    int64_t lines = reads / tiles[rank - 1] / tiles[read.direct.axes().row == rank - 3 ? rank - 2 : rank - 3];
    reads = std::max(lines, workers_) * tiles[rank - 1];
  }
  Delivery direct{.cost = spread(reads, price.cycles - estimates_.tileMove), .isPiecemeal = kind == ReadKind::Elements};
  // The few holders of a small source would have to answer every worker's short reads.
  if (kind == ReadKind::Runs && tileCountOf(arrangement.shape) <= workers_ / 2 &&
      reads > 2 * tileCountOf(read.copy.access().shape) && !read.isProductOperand)
    direct.cost += spread(1, reads * price.cycles / kFaceSide);
  if (kind == ReadKind::Transposed && !read.isProductOperand)
    direct.cost = std::max(direct.cost, crossing(touched) / 3);
  // Rows that are cut into batches on one side only cannot be sharded alike.
  auto isOneBatch = [](ArrayRef<int64_t> batches) { return llvm::product_of(batches) == 1; };
  if (kind == ReadKind::Runs && !read.isProductOperand &&
      isOneBatch(shape.take_front(read.direct.axes().row)) != isOneBatch(ArrayRef(arrangement.shape).drop_back(2)))
    direct.cost += crossing(touched) / 8;
  // The reader cannot clear the padding of a tile whose faces it has swapped.
  if (read.isProductOperand && kind == ReadKind::Transposed && shape.back() % kTileSide != 0)
    direct.cost = kImpossible;

  auto [copyKind, copyCycles] = read.copy.priceFrom(arrangement.toPhysical, arrangement.shape, arrangement.format);
  Delivery copied{Delivery::Means::Copied,
                  spread(tileCountOf(read.copy.access().shape), copyCycles + estimates_.tileMove) +
                      (read.isProductOperand ? crossing(tileCountOf(read.copy.access().shape)) : 0) +
                      spread(1, estimates_.region)};
  copied.isPiecemeal = copyKind == ReadKind::Elements;
  // A copy that is no larger than its source is cheap enough to try.
  copied.canGoEitherWay = direct.canGoEitherWay =
      direct.cost < kImpossible && !direct.isPiecemeal && !copied.isPiecemeal &&
      (copied.cost < direct.cost || tileCountOf(read.copy.access().shape) <= 2 * tileCountOf(arrangement.shape));
  return copied.cost < direct.cost ? copied : direct;
}

Delivery LayoutChooser::delivery(OpOperand &operand, const Geometry &geometry, bool looksAhead) {
  Read &read = readOf(operand, geometry);
  if (read.fixed)
    return *read.fixed;
  Value source = accessOf(operand).source;
  if (auto placed = arrangements.find(source); placed != arrangements.end())
    return deliveryFrom(placed->second, read);
  // A generic that is still to come will take this reader into account.
  return isComputed(source) ? Delivery() : deliveryFromUnplaced(operand, read, looksAhead);
}

Delivery LayoutChooser::deliveryFromUnplaced(OpOperand &operand, Read &read, bool looksAhead) {
  Value source = accessOf(operand).source;
  Delivery best{.cost = kImpossible + 1};
  Format format = formatOf(source);
  int64_t fewestTiles = kImpossible;
  for (const Geometry &layout : layoutsOf(source))
    fewestTiles = std::min(fewestTiles, tileCountOf(layout.domain));
  for (const Geometry &layout : ArrayRef(layoutsOf(source)).take_front(isStoredOnce(source) ? 1 : SIZE_MAX)) {
    // A table stays on the device, where a few more tiles cost nothing.
    int64_t spare = isConstant(source) ? std::max(fewestTiles / 8, workers_) : 0;
    int64_t padding = fromHost(std::max<int64_t>(tileCountOf(layout.domain) - fewestTiles - spare, 0));
    if (padding >= best.cost)
      continue;
    Arrangement arrangement{layout.domain, format, layout.toPhysical};
    Delivery option = deliveryFrom(arrangement, read);
    option.cost = plus(option.cost, padding);
    if (looksAhead && option.cost < best.cost && isa<BlockArgument>(source)) {
      auto [others, isNew] = argumentSurcharges_.try_emplace({source, &layout});
      if (isNew) {
        arrangements[source] = arrangement;
        others->second = surchargeOfReaders(source, operand.getOwner());
        arrangements.erase(source);
      }
      option.cost = plus(option.cost, others->second);
    }
    option.sourceLayout = &layout;
    best = option.cost < best.cost ? option : best;
  }
  return best;
}

int64_t LayoutChooser::surchargeOf(GenericOp generic, const Geometry &geometry, bool looksAhead, int64_t limit) {
  int64_t total = 0;
  for (OpOperand &operand : generic->getOpOperands())
    if (total < limit)
      total = plus(total, delivery(operand, geometry, looksAhead).cost);
  return total;
}

bool LayoutChooser::isNeedlessCopy(GenericOp generic) {
  if (!outputs_.contains(generic))
    return false;
  Access access = Access::of(generic.getInputs()[0]);
  auto placed = arrangements.find(access.source);
  if (!access.isPlain() || !isComputed(access.source) || placed == arrangements.end() ||
      llvm::product_of(access.shape) != typeOf(access.source).getNumElements())
    return false;
  return keepsOrder(access.rebased(access.source, placed->second.toPhysical).map, access.shape, placed->second.shape);
}

bool LayoutChooser::findsColumnsInPlace(GenericOp copy, const Geometry &geometry) {
  if (!copy.getKeepsColumns() || !accessOf(copy->getOpOperand(0)).isPlain())
    return false;
  OpOperand &operand = copy->getOpOperand(0);
  Value source = accessOf(operand).source;
  const Geometry *layout = delivery(operand, geometry).sourceLayout;
  if (!layout && !arrangements.contains(source))
    return false;
  Arrangement from = layout ? Arrangement{layout->domain, formatOf(source), layout->toPhysical} : arrangements[source];
  // A patch has the same columns in all its rows.
  ArrayRef<AffineExpr> place = accessOf(operand).rebased(source, from.toPhysical).map.getResults();
  AffineExpr column = place.back();
  if (llvm::any_of(llvm::seq<unsigned>(copy.getDomain().size() - 1),
                   [&](unsigned row) { return column.isFunctionOfDim(row); }))
    return false;
  // Planes are there to close the gaps between rows.
  if (copy.getStays() && coefficientOf(place.end()[-2], copy.getDomain().size() - 2) != 1)
    return false;
  ReadPrice price = readOf(operand, geometry).direct.priceFrom(from.toPhysical, from.shape, from.format);
  return price.kind == ReadKind::Whole ||
         (price.kind == ReadKind::Runs && price.cycles <= estimates_.cyclesOf(ReadKind::Runs));
}

int64_t LayoutChooser::surchargeOfReaders(ValueRange tensors, Operation *except) {
  SetVector<Operation *> readers;
  for (Value tensor : tensors)
    for (OpOperand *read : readersOf(tensor))
      readers.insert(read->getOwner());
  readers.remove(except);

  // A tensor with very many readers, such as a mask, would make the choice quadratic.
  constexpr size_t kMostReaders = 8;
  int64_t total = 0;
  for (Operation *op : readers.getArrayRef().take_front(kMostReaders)) {
    auto reader = cast<GenericOp>(op);
    if (isNeedlessCopy(reader)) {
      total = plus(total, fromHost(tileCountOf(arrangements[Access::of(reader.getInputs()[0]).source].shape)));
      continue;
    }
    const std::vector<Candidate> &candidates = candidatesOf(reader);
    int64_t best = kImpossible;
    for (const Candidate &candidate : candidates) {
      if (candidate.floor >= best || (budget_ < 0 && best < kImpossible))
        break;
      best = std::min(best, candidate.floor +
                                surchargeOf(reader, candidate.geometry, /*looksAhead=*/false, best - candidate.floor));
    }
    total = plus(total, outputs_.contains(op) ? best + spread(1, estimates_.region) : best - candidates.front().floor);
  }
  for (Value tensor : tensors) {
    for (ExchangeOp exchange : exchangesOf(tensor)) {
      total = plus(total, spread(1, transferCycles(exchange, arrangements[tensor], estimates_)));
      if (std::optional<Arrangement> after = arrangementAfter(exchange, arrangements[tensor])) {
        arrangements[exchange] = *after;
        total = plus(total, surchargeOfReaders(exchange.getResult(), nullptr));
        arrangements.erase(exchange);
      }
    }
  }
  return total;
}

const Geometry *LayoutChooser::search(GenericOp generic, Filter passes) {
  budget_ = kDeliveriesPerChoice;
  if (!passes)
    argumentSurcharges_.clear();
  // Candidates wait under the least that they can cost, so the budget goes to the likeliest.
  struct Step {
    int64_t cost;
    size_t candidate;
    bool hasOperands;
    auto operator<=>(const Step &) const = default;
  };
  const std::vector<Candidate> &candidates = candidatesOf(generic);
  std::priority_queue<Step, std::vector<Step>, std::greater<>> steps;
  for (auto [number, candidate] : llvm::enumerate(candidates))
    if (!passes || passes(candidate.geometry))
      steps.push({candidate.floor, number, false});

  const Geometry *chosen = nullptr;
  int64_t best = passes ? std::min(kLargestError * winnersCost_, kImpossible) : kImpossible + 1;
  while (!steps.empty() && steps.top().cost < best && (budget_ >= 0 || !(chosen || passes))) {
    auto [cost, number, hasOperands] = steps.top();
    steps.pop();
    const Geometry &geometry = candidates[number].geometry;
    if (!hasOperands) {
      cost += surchargeOf(generic, geometry, /*looksAhead=*/true, best - cost);
      if (cost < kImpossible)
        steps.push({cost, number, true});
      continue;
    }
    for (OpResult result : generic->getResults())
      arrangements[result] = {Shape(geometry.resultShape()), formatOf(result), geometry.toPhysical};
    cost = plus(cost, surchargeOfReaders(generic.getResults(), nullptr));
    for (Value result : generic.getResults())
      arrangements.erase(result);
    if (cost < best)
      std::tie(best, chosen) = std::pair(cost, &geometry);
  }
  assert((chosen || passes) && "a lanewise geometry can read anything");
  winnersCost_ = passes ? winnersCost_ : best;
  return chosen;
}

} // namespace tilewright::tt
