// What each op must satisfy by itself.

#include "tilewright/sched/Alignment.h"
#include "tilewright/sched/Hazards.h"
#include "tilewright/sched/LoopNest.h"
#include "tilewright/target/Peers.h"
#include "tilewright/tt/Epilogue.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

Placement placementOf(Value buffer) { return Placement::of(bufferTypeOf(buffer)); }
RankedTensorType tensorIn(Value buffer) { return bufferTypeOf(buffer).getTensor(); }

LogicalResult verifyContents(ComputeOp compute) {
  if (!llvm::hasSingleElement(compute.getOps<GenericOp>()) || !compute.getGeneric().getTiling() ||
      !llvm::all_of(*compute.getBody(), llvm::IsaPred<GenericOp, ViewOp, IotaOp, ChannelOp, ReadOp, WriteOp>))
    return compute.emitOpError("needs one tiled generic, and beside it only views, iotas, channels, reads and writes");
  GenericOp generic = compute.getGeneric();
  for (Operation &op : compute.getOps())
    for (Value operand : op.getOperands())
      if (!isa<BufferType>(operand.getType()) && operand.getParentBlock() != compute.getBody())
        return op.emitOpError("can take only buffers from outside its sched.compute");
  for (Value operand : generic->getOperands())
    if (!llvm::all_of(sourcesOf(operand), [](Value source) { return isa<ReadOp, IotaOp>(source.getDefiningOp()); }))
      return generic.emitOpError("needs each operand to be a read or an iota, through at most one view");
  if (llvm::range_size(compute.getOps<WriteOp>()) != generic.getNumResults() ||
      !llvm::all_of(generic.getResults(),
                    [](Value result) { return result.hasOneUse() && isa<WriteOp>(*result.user_begin()); }))
    return generic.emitOpError("needs each result to be written once");
  for (ReadOp read : compute.getOps<ReadOp>())
    if (read->use_empty())
      return read.emitOpError("is for no operand");
  return success();
}

LogicalResult verifyRead(OpOperand &operand, const std::optional<Sharding> &work) {
  ReadOp read = readOf(operand.get());
  TileAccess access = tileAccessOf(operand);
  if (!read && access.kind != ReadKind::Position)
    return operand.getOwner()->emitOpError("reads an iota in a way that the vector unit cannot count");
  if (!read)
    return success();
  if (read.getInPlace() && !Alignment::of(operand, access).isInPlace(work, placementOf(read.getBuffer())))
    return read.emitOpError("is in place, but not every worker has the tiles that it needs");
  // A copy reads straight into its result, or into that one's channel.
  bool needsChannel = (!read.getInPlace() || read.getFrom()) && !isPlainCopy(cast<GenericOp>(operand.getOwner()));
  if (static_cast<bool>(read.getChannel()) != needsChannel)
    return read.emitOpError("needs a channel just if its tiles come from elsewhere");
  if (read.getFrom() && (!read.getInPlace() || bufferTypeOf(read.getFrom()).getTensor() != read.getType() ||
                         placementOf(read.getFrom()).isInL1()))
    return read.emitOpError("can fill its buffer only in place, from the same tensor in DRAM");
  return success();
}

LogicalResult verifyWrite(WriteOp write, GenericOp generic, const std::optional<Sharding> &work) {
  Placement result = placementOf(write.getBuffer());
  if (result.sharding && !(work && staysWithWorkers(*work, reducedAxisOf(generic), *result.sharding)))
    return write.emitOpError("needs a sharded buffer to lie with the workers that compute it");
  if (static_cast<bool>(write.getChannel()) ==
      isWrittenInPlace(work, generic.getSplits() && reducedAxisOf(generic), result))
    return write.emitOpError("needs a channel just if its tiles go elsewhere");
  return success();
}

LogicalResult verifyLead(ComputeOp compute, const LoopNest &nest) {
  Value lead = leadOf(compute);
  if (!lead && nest.lead == 0)
    return success();
  OpOperand &right = compute.getGeneric()->getOpOperand(1);
  Value weights = bufferOf(right.get());
  int64_t workers = workersOf(compute);
  if (!lead || placementOf(lead) != nest.leadPlacement(workers) || tilesIn(shapeIn(lead)) != nest.leadTiles(workers) ||
      formatIn(lead) != formatIn(weights) || !Alignment::of(right, tileAccessOf(right)).hasColumns(nest.shape.columns))
    return compute.emitOpError("needs whole columns of weights for a lead, and a buffer of just its pages");
  return success();
}

/// Its columns are not those of its sharding, so no tensor that is sharded can have them in place.
LogicalResult verifyAffinity(ComputeOp compute, const LoopNest &nest) {
  auto isInPlace = [](Value operand) { return readOf(operand) && readOf(operand).getInPlace(); };
  GenericOp generic = compute.getGeneric();
  if (nest.hasAffinity &&
      (nest.sharding.parts != Triple{1, 1, workersOf(compute)} ||
       llvm::any_of(generic->getOperands().drop_front(), isInPlace) ||
       llvm::any_of(generic.getResults(), [](Value result) { return placementOf(bufferOf(result)).sharding; })))
    return compute.emitOpError(
        "has bank affinity, so all workers must share its columns, and none find or leave them in place");
  return success();
}

LogicalResult verifyContraction(ComputeOp compute) {
  GenericOp generic = compute.getGeneric();
  if (!compute.getSharding() || !compute.getBlocking() || llvm::is_contained(compute.getShardingAttr().getBlock(), 0) ||
      !llvm::all_of(generic.getInputs(), [](Value operand) { return readOf(operand); }))
    return compute.emitOpError("needs a blocking and a sharding without replicas for a contraction of two reads");
  if (generic.getDomain().back() % kTileSide != 0 &&
      tileAccessOf(generic->getOpOperand(1)).kind == ReadKind::Transposed)
    return compute.emitOpError("can only transpose an operand whose contracted length fills its tiles");
  ContractionShape shape(generic);
  if (shape.measuresRight && shape.rightTileBytes != shape.leftTileBytes)
    return compute.emitOpError("needs a right operand of bf16, or whole columns of weights");
  if (ChannelOp norms = findChannel(compute, Cargo::RightNorms)) {
    BufferOp from = norms.getFrom() ? declarationOf(norms.getFrom()) : nullptr;
    Value weights = shape.measuresRight || !shape.measuresLeft ? Value() : rightWeightsOf(generic);
    if ((from && from.getRole() == Role::Weights ? Value(from.getOf()) : Value()) != weights)
      return norms.emitOpError("must read from the right operand's weights just if those have norms");
  }
  Blocking blocking = Blocking::of(compute);
  auto [least, most] =
      std::minmax({blocking.width, blocking.height, blocking.subblocks, blocking.bands, blocking.depth});
  if (least < 1 || most > INT32_MAX || !LoopNest(shape, compute).isPossible(Epilogue(generic).largestSubblock()))
    return compute.emitOpError("has a blocking that does not fit Dst, its channels or the contracted length");
  LoopNest nest(shape, compute);
  return failure(failed(verifyLead(compute, nest)) || failed(verifyAffinity(compute, nest)));
}

/// The product overwrites each tile of its row as soon as `map` has loaded it.
LogicalResult verifyBeside(ArrayRef<ComputeOp> members, ComputeOp map) {
  ComputeOp product = members.front();
  GenericOp first = product.getGeneric(), own = map.getGeneric();
  if (llvm::count_if(members, [](ComputeOp member) { return member.getBeside(); }) != 1 || own.isReduction() ||
      isPlainCopy(own) || map.getSafe() || !map.getOps<ChannelOp>().empty() || !usesMatrixUnit(first) ||
      workOf(own) != workOf(first) || Epilogue(first).slots != 0 ||
      LoopNest(ContractionShape(first), product).segments() != 1)
    return map.emitOpError("can work beside a contraction only in place, tile for tile, and if the pack thread can run "
                           "all of that one's vector work");
  Value passed = bufferOf(first.getResult(0));
  for (ComputeOp member : ArrayRef(llvm::find(members, map), members.end()))
    for (OpOperand &operand : member.getGeneric()->getOpOperands())
      if (readOf(operand.get()) && bufferOf(operand.get()) == passed &&
          (member != map || !Alignment::of(operand, tileAccessOf(operand)).hasColumns(workOf(own)[kColumns])))
        return member.emitOpError("reads tiles that the contraction has replaced by its next row's");
  return success();
}

/// Nothing waits within a region, so a worker can count only on the row that it has just written itself.
LogicalResult verifyHandovers(RegionOp region) {
  DenseSet<Value> written;
  for (const Use &use : usesOf(region))
    if (use.writes)
      written.insert(use.buffer);
  for (ComputeOp member : region.getOps<ComputeOp>())
    for (OpOperand &operand : member.getGeneric()->getOpOperands())
      for (Value source : sourcesOf(operand.get()))
        if (auto read = source.getDefiningOp<ReadOp>();
            read && written.contains(read.getBuffer()) &&
            !(read.getInPlace() && Alignment::of(operand, tileAccessOf(operand)).takesOwnRow()))
          return read.emitOpError("can take only its own row, in place, of a buffer that its region writes");
  return success();
}

} // namespace

LogicalResult BufferOp::verify() {
  BufferType type = bufferTypeOf(getBuffer());
  bool isOfWeights = getOf() && getOf().getDefiningOp<WeightsOp>();
  bool isOfArgument = isa_and_present<BlockArgument>(getOf());
  bool suitsRole = getRole() == Role::Temporary ? !getOf() || isOfWeights
                   : getRole() == Role::Weights ? isOfWeights
                   : getRole() == Role::Output  ? !getOf()
                                                : isOfArgument;
  if (!suitsRole || (getOf() && getOf().getType() != type.getTensor()))
    return emitOpError("is not of a tensor that suits its role and type");
  if (getRole() != Role::Temporary && (type.getSpace() != Space::Dram || !getAt()))
    return emitOpError("must have its place in DRAM, unless it is a temporary");
  if (std::optional<Sharding> sharding = valueOf(type.getSharding());
      sharding && !sharding->fits(tilesIn(type.getTensor().getShape()), workersOf(*this)))
    return emitOpError("has a sharding that does not fit the grid or its tiles");
  return success();
}

LogicalResult CopyOp::verify() {
  BufferOp from = declarationOf(getFrom()), to = declarationOf(getTo());
  ComputeOp led = ledBy(*this);
  if (!from || !to || from.getRole() != Role::Weights || to.getOf() != (led ? Value() : Value(from.getOf())) ||
      !bufferTypeOf(to).getSharding())
    return emitOpError("needs weights, and a sharded temporary of the same weights");
  if (led && !llvm::any_of(led.getOps<ReadOp>(), [&](ReadOp read) { return read.getBuffer() == getFrom(); }))
    return emitOpError("must take a lead from the weights that its contraction reads");
  return success();
}

LogicalResult RegionOp::verifyRegions() {
  auto members = llvm::to_vector(getOps<ComputeOp>());
  size_t updates = llvm::range_size(getOps<UpdateOp>());
  if (!llvm::all_of(*getBody(), llvm::IsaPred<ComputeOp, UpdateOp, ChannelOp>) || (members.empty() ? 1 : 0) != updates)
    return emitOpError("needs either members or one update, and beside them only channels");
  if (RankedTensorType flag = getFlag() ? bufferTypeOf(getFlag()).getTensor() : nullptr;
      flag ? flag.getNumElements() != 1 || !flag.getElementType().isInteger(1) : getFallback())
    return emitOpError("needs one boolean for a flag");
  if (std::ssize(channelsOf(*this)) > chipOf(*this).fifos)
    return emitOpError("has more than ") << chipOf(*this).fifos << " channels";
  for (ComputeOp member : members.size() > 1 ? ArrayRef(members) : ArrayRef<ComputeOp>()) {
    std::optional<Sharding> own = valueOf(member.getShardingAttr()), first = valueOf(members[0].getShardingAttr());
    if (!own || own->parts[kColumns] != 1 || own->uncut(kColumns, 1) != first->uncut(kColumns, 1))
      return member.emitOpError("needs whole rows, sharded as those of the region's other members are");
  }
  for (const Use &use : usesOf(*this))
    if (bufferTypeOf(use.buffer).getOneRow() &&
        !(use.isOwn && llvm::all_of(use.buffer.getUsers(), [&](Operation *user) { return (*this)->isAncestor(user); })))
      return emitOpError("must keep a buffer of one row to itself, and use it in place");
  for (ComputeOp member : members)
    if (member.getBeside() && failed(verifyBeside(members, member)))
      return failure();
  return verifyHandovers(*this);
}

LogicalResult ComputeOp::verifyRegions() {
  if (failed(verifyContents(*this)))
    return failure();
  GenericOp generic = getGeneric();
  std::optional<Sharding> work = valueOf(getShardingAttr());
  std::optional<unsigned> reduced = reducedAxisOf(generic);
  if (work && !work->fits(workOf(generic), workersOf(*this)))
    return emitOpError("has a sharding that does not fit the grid or its tiles");
  if ((work || reduced) && static_cast<int64_t>(generic.getSplits().value_or(1)) !=
                               (work && reduced ? work->partsUsed(*reduced, workOf(generic)) : 1))
    return emitOpError("must cut the reduced axis into as many parts as its generic has splits");
  if (generic.getPatches() && !Halo::of(generic->getOpOperand(0)))
    return emitOpError("cannot read its first input in such patches");
  for (OpOperand &operand : generic->getOpOperands())
    if (failed(verifyRead(operand, work)))
      return failure();
  for (WriteOp write : getOps<WriteOp>())
    if (failed(verifyWrite(write, generic, work)))
      return failure();
  if (generic.getTiling() == Tiling::Contract)
    return verifyContraction(*this);
  return getBlocking() ? emitOpError("has a blocking but is no contraction") : success();
}

LogicalResult ChannelOp::verify() {
  if (findChannel((*this)->getParentOp(), getCargo()) != *this)
    return emitOpError("carries the same as an earlier channel");
  std::optional<SharedRoute> route = SharedRoute::of(*this);
  if (!route)
    return success();
  auto compute = dyn_cast<ComputeOp>((*this)->getParentOp());
  std::optional<Sharding> work = compute ? valueOf(compute.getShardingAttr()) : std::nullopt;
  bool canBeShared = work && llvm::is_contained({Cargo::Left, Cargo::Right}, getCargo()) && route->noc <= 1;
  unsigned axis = getCargo() == Cargo::Left ? kColumns : kRows;
  if (getMulticast() && !(canBeShared && work->formsRectangles(axis, chipOf(*this).workerColumns)))
    return emitOpError("can only multicast a left or right operand, on NoC 0 or 1, to rectangles of workers");
  if (getForwarding() && !(canBeShared && work->parts[axis] > 1 && !getMulticast()))
    return emitOpError(
        "can only forward a left or right operand that several workers need, on NoC 0 or 1, in place of a multicast");
  if (static_cast<int64_t>(getFirstCounter() + getPages()) > chipOf(*this).multicastCounters)
    return emitOpError("needs more than the ") << chipOf(*this).multicastCounters << " counters of credits";
  return success();
}

LogicalResult UpdateOp::verify() {
  if (!llvm::all_of(getOperands(), declarationOf) || declarationOf(getState()).getRole() != Role::State ||
      placementOf(getJournal()).isInL1() || placementOf(getSlice()).sharding || placementOf(getIndex()).sharding)
    return emitOpError("needs state, a journal in DRAM, and an interleaved slice and index");
  return verifyUpdate(*this, tensorIn(getState()), tensorIn(getSlice()), tensorIn(getIndex()), tensorIn(getJournal()),
                      getAxis());
}

LogicalResult ExchangeOp::verify() {
  if (placementOf(getFrom()).sharding || placementOf(getTo()).sharding || formatIn(getFrom()) != formatIn(getTo()))
    return emitOpError("needs two interleaved buffers of one format");
  return verifyExchange(*this, tensorIn(getFrom()), tensorIn(getTo()), getRoute(), getAlong(), getDimension(),
                        getTargets());
}

LogicalResult WaitOp::verify() {
  if (getTokens().empty())
    return emitOpError("waits for nothing");
  for (Value token : getTokens())
    if (!token.getDefiningOp() || isa<CopyOp>(token.getDefiningOp()) != (getScope() == Scope::Itself))
      return emitOpError("must wait for itself to end copies, and for the grid to end regions and exchanges");
  if (getScope() == Scope::Peers ? !getPeers() || !peersIn(*getPeers(), workersOf(*this)) || !getCounter() ||
                                       *getCounter() >= chipOf(*this).multicastCounters
                                 : getPeers() || getCounter())
    return emitOpError("needs a counter, and the peers of each worker, just if it waits for peers");
  return success();
}

} // namespace tilewright::sched
