// What a program must satisfy as a whole.

#include "tilewright/sched/Hazards.h"

using namespace mlir;

namespace tilewright::sched {
namespace {

LogicalResult verifyOrder(ProgramOp program) {
  DenseSet<Value> written, arriving;
  auto isFilled = [&](Value buffer) {
    return written.contains(buffer) ||
           !llvm::is_contained({Role::Temporary, Role::Output}, declarationOf(buffer).getRole());
  };
  for (Operation &op : program.getOps()) {
    if (auto wait = dyn_cast<WaitOp>(op))
      for (Value token : wait.getTokens())
        if (auto copy = token.getDefiningOp<CopyOp>())
          arriving.erase(copy.getTo());
    for (auto [buffer, writes, isOwn, access] : usesOf(&op)) {
      if (!declarationOf(buffer))
        return op.emitOpError("uses a buffer that the program does not declare");
      if (writes && llvm::is_contained({Role::Input, Role::Weights}, declarationOf(buffer).getRole()))
        return op.emitOpError("writes an input or weights");
      if (!writes && !isFilled(buffer))
        return op.emitOpError("reads a buffer before its write");
      if (arriving.contains(buffer) && (!isOwn || program.getSynchronized()))
        return op.emitOpError("uses the target of a copy other than in place, or without waiting for it");
      if (writes)
        written.insert(buffer);
    }
    if (auto copy = dyn_cast<CopyOp>(op); copy && !copy.getResident())
      arriving.insert(copy.getTo());
  }
  auto returned = cast<ReturnOp>(program.getBody()->back());
  auto isResult = [&](Value buffer, Type type) {
    return declarationOf(buffer) && llvm::is_contained({Role::Output, Role::State}, declarationOf(buffer).getRole()) &&
           isFilled(buffer) && bufferTypeOf(buffer).getTensor() == type;
  };
  if (!llvm::all_of_zip(returned.getBuffers(), program.getResultTypes(), isResult))
    return returned.emitOpError("needs a written output or state for each of the program's results");
  return success();
}

/// The ranges of one memory that are taken at some point of the program.
class Occupancy {
public:
  LogicalResult take(Operation *owner, int64_t begin, int64_t end) {
    auto after = taken_.lower_bound(end);
    if (after != taken_.begin() && std::prev(after)->second.end > begin) {
      InFlightDiagnostic error = owner->emitOpError("overlaps another buffer or channel while both are live");
      error.attachNote(std::prev(after)->second.owner->getLoc()) << "the other one, at " << std::prev(after)->first;
      return error;
    }
    taken_[begin] = {end, owner};
    return success();
  }
  void free(int64_t begin) { taken_.erase(begin); }

private:
  struct Range {
    int64_t end;
    Operation *owner;
  };
  std::map<int64_t, Range> taken_;
};

LogicalResult verifyMemory(ProgramOp program) {
  const Chip &chip = chipOf(program);
  int64_t dataEnd = dataEndOf(program);
  Occupancy l1, scratch;
  auto take = [&](Operation *owner, Space space, uint64_t at, int64_t bytes) -> LogicalResult {
    auto [first, end] =
        space == Space::L1 ? std::pair(chip.dataStart, dataEnd) : std::pair(int64_t{0}, chip.channelBytes);
    auto begin = static_cast<int64_t>(at);
    if (begin < first || begin > end - bytes || begin % chip.channelAlignment != 0)
      return owner->emitOpError("must be aligned to ")
             << chip.channelAlignment << " bytes and lie from " << first << " to " << end << ", but takes " << bytes
             << " bytes at " << begin;
    return (space == Space::L1 ? l1 : scratch).take(owner, begin, begin + bytes);
  };

  auto ops = llvm::to_vector(llvm::make_pointer_range(program.getOps()));
  std::vector<SmallVector<BufferOp, 1>> starting(ops.size()), ending(ops.size());
  for (auto [buffer, range] : liveRangesOf(ops)) {
    if (!declarationOf(buffer).getAt())
      return declarationOf(buffer).emitOpError("has no address, though the program is allocated");
    starting[range.first].push_back(declarationOf(buffer));
    ending[range.last].push_back(declarationOf(buffer));
  }
  for (auto [op, born, dying] : llvm::zip_equal(ops, starting, ending)) {
    for (BufferOp buffer : born)
      if (failed(take(buffer, bufferTypeOf(buffer).getSpace(), *buffer.getAt(), bytesOf(buffer))))
        return failure();
    SmallVector<ChannelOp> channels = channelsOf(op);
    for (ChannelOp channel : channels)
      if (failed(take(channel, Space::L1, channel.getAt(), channel.getBytes())))
        return failure();
    for (ChannelOp channel : channels)
      l1.free(static_cast<int64_t>(channel.getAt()));
    for (BufferOp buffer : dying)
      (bufferTypeOf(buffer).getSpace() == Space::L1 ? l1 : scratch).free(static_cast<int64_t>(*buffer.getAt()));
  }
  return success();
}

LogicalResult verifyWaits(ProgramOp program) {
  constexpr std::array<StringLiteral, 4> kReasons{
      "reads what another worker may still be writing", "overwrites what another worker may still be using",
      "takes counters of credits that may still be in use", "has a multicast that could meet an earlier one"};
  Hazards hazards(chipOf(program));
  for (Operation &op : program.getOps()) {
    if (auto wait = dyn_cast<WaitOp>(op)) {
      hazards.pass(wait);
      if (wait.getScope() == Scope::Grid && hazards.exchange())
        return wait.emitOpError("must name the exchange that is under way");
    }
    for (auto [earlier, kind] : hazards.conflictsOf(&op)) {
      InFlightDiagnostic error = op.emitOpError(kReasons[llvm::to_underlying(kind)]);
      error.attachNote(earlier->getLoc()) << "wait for the grid to end this";
      return error;
    }
    hazards.start(&op);
  }
  return success();
}

} // namespace

LogicalResult ProgramOp::verifyRegions() {
  if (!llvm::all_of(*getBody(), llvm::IsaPred<BufferOp, CopyOp, RegionOp, ExchangeOp, WaitOp, ReturnOp>) ||
      !isa<ReturnOp>(getBody()->back()))
    return emitOpError("can hold only buffers, copies, regions, exchanges and waits, and then a return");
  return failure(failed(verifyOrder(*this)) || (getAllocated() && failed(verifyMemory(*this))) ||
                 (getSynchronized() && failed(verifyWaits(*this))));
}

} // namespace tilewright::sched
