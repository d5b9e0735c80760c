#include "tilewright/sched/Ops.h"

#include "tilewright/sched/Dialect.cpp.inc"
#include "tilewright/sched/Enums.cpp.inc"

using namespace mlir;

#define GET_ATTRDEF_CLASSES
#include "tilewright/sched/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "tilewright/sched/Types.cpp.inc"
#define GET_OP_CLASSES
#include "tilewright/sched/Ops.cpp.inc"

namespace tilewright::sched {
namespace {

Sharding shardingFrom(ArrayRef<int64_t> parts, ArrayRef<int64_t> block, ArrayRef<int64_t> strides) {
  Sharding sharding;
  llvm::copy(parts, sharding.parts.begin());
  llvm::copy(block, sharding.block.begin());
  llvm::copy(strides, sharding.strides.begin());
  return sharding;
}

} // namespace

void SchedDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilewright/sched/Attributes.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "tilewright/sched/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "tilewright/sched/Ops.cpp.inc"
      >();
}

LogicalResult ShardingAttr::verify(function_ref<InFlightDiagnostic()> error, ArrayRef<int64_t> parts,
                                   ArrayRef<int64_t> block, ArrayRef<int64_t> strides) {
  if (!llvm::all_equal({parts.size(), block.size(), strides.size(), kAxes.size()}) ||
      !shardingFrom(parts, block, strides).isWellFormed())
    return error() << "a sharding needs three positive parts, blocks that are not negative, and strides that each pass "
                      "all the workers that the smaller ones reach";
  return success();
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> error, RankedTensorType tensor, Space space,
                                 ShardingAttr sharding, bool isOneRow, bool hasNorms) {
  if (!tensor.hasStaticShape() || tensor.getRank() < 2 || llvm::is_contained(tensor.getShape(), 0) ||
      !isa_and_present<TilesAttr>(tensor.getEncoding()))
    return error() << "a buffer needs a tiled tensor with elements";
  if ((sharding && space != Space::L1) || (isOneRow && !sharding))
    return error() << "only a buffer in L1 can have a sharding, and only one with a sharding one row";
  return success();
}

std::optional<Sharding> valueOf(ShardingAttr attribute) {
  return attribute ? std::optional(shardingFrom(attribute.getParts(), attribute.getBlock(), attribute.getStrides()))
                   : std::nullopt;
}

ShardingAttr attributeOf(const std::optional<Sharding> &sharding, MLIRContext *context) {
  return sharding ? ShardingAttr::get(context, sharding->parts, sharding->block, sharding->strides) : nullptr;
}

Placement Placement::of(BufferType type) {
  return {type.getSpace(), valueOf(type.getSharding()), type.getOneRow(), type.getNorms()};
}

BufferType Placement::typeFor(RankedTensorType tensor) const {
  return BufferType::get(tensor.getContext(), tensor, space, attributeOf(sharding, tensor.getContext()), isOneRow,
                         hasNorms);
}

layout::Layout Placement::layoutOf(Triple tiles, const Chip &chip) const {
  return {tiles, isInL1() ? chip.workers() : chip.dramChannels, sharding, isOneRow};
}

int64_t Placement::slotsFor(Triple tiles, const Chip &chip) const {
  if (hasNorms && sharding)
    return layoutOf(tiles, chip).slots() + sharding->shareOf(tiles)[kColumns];
  tiles[kRows] += hasNorms ? 1 : 0;
  return layoutOf(tiles, chip).slots();
}

layout::Layout layoutOf(Value buffer) {
  return Placement::of(bufferTypeOf(buffer)).layoutOf(tilesIn(shapeIn(buffer)), chipOf(buffer.getDefiningOp()));
}

int64_t bytesOf(Value buffer) {
  return Placement::of(bufferTypeOf(buffer)).slotsFor(tilesIn(shapeIn(buffer)), chipOf(buffer.getDefiningOp())) *
         tileBytesOf(formatIn(buffer));
}

ReadOp readOf(Value operand) {
  while (auto view = operand.getDefiningOp<ViewOp>())
    operand = view.getSource();
  return operand.getDefiningOp<ReadOp>();
}

WriteOp writeOf(Value result) { return cast<WriteOp>(*result.user_begin()); }

Value bufferOf(Value tensor) {
  ReadOp read = readOf(tensor);
  return read ? read.getBuffer() : writeOf(tensor).getBuffer();
}

ChannelOp findChannel(Operation *parent, Cargo cargo) {
  for (ChannelOp channel : parent->getRegion(0).getOps<ChannelOp>())
    if (channel.getCargo() == cargo)
      return channel;
  return nullptr;
}

Value leadOf(ComputeOp compute) {
  ChannelOp right = findChannel(compute, Cargo::Right);
  return right ? right.getFrom() : Value();
}

ComputeOp ledBy(CopyOp copy) {
  for (Operation *user : copy.getTo().getUsers())
    if (auto compute = dyn_cast<ComputeOp>(user->getParentOp()); compute && leadOf(compute) == copy.getTo())
      return compute;
  return nullptr;
}

ProgramOp programOf(Operation *function) {
  auto programs = function->getRegion(0).getOps<ProgramOp>();
  return programs.empty() ? nullptr : *programs.begin();
}

GenericOp ComputeOp::getGeneric() { return *getOps<GenericOp>().begin(); }

int64_t ChannelOp::getBytes() {
  return static_cast<int64_t>(getPages()) * (getPageBytes() + (isShared() ? chipOf(*this).sealBytes : 0));
}

Value ReadOp::getWeights() {
  BufferOp buffer = declarationOf(getBuffer());
  return buffer && buffer.getOf() && buffer.getOf().getDefiningOp<WeightsOp>() ? buffer.getOf() : nullptr;
}

} // namespace tilewright::sched
