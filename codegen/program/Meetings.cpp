#include "codegen/program/Meetings.h"

#include "tilewright/target/Peers.h"
#include "tilewright/tt/Target.h"

using namespace mlir;

namespace tilewright {
namespace {

constexpr size_t kWordBytes = 4;

std::vector<uint32_t> tableOf(const Peers &peers) {
  size_t words = 1 + llvm::divideCeil(mostPeersOf(peers), kWordBytes);
  std::vector<uint32_t> table(peers.size() * words);
  Peers waiting = reversed(peers);
  for (size_t worker = 0; worker < peers.size(); ++worker) {
    table[worker * words] = peers[worker].count();
    // Each starts with the one after itself, so that no worker is the last to hear from all.
    for (size_t told = 0, turn = 1; turn < peers.size(); ++turn) {
      size_t peer = (worker + turn) % peers.size();
      if (!waiting[worker][peer])
        continue;
      table[worker * words + 1 + told / kWordBytes] |= (peer + 1) << told % kWordBytes * CHAR_BIT;
      ++told;
    }
  }
  return table;
}

} // namespace

SmallVector<Value> MeetingTables::argumentsOf(OpBuilder &builder, tensix::MeetOp meeting) {
  Location location = meeting.getLoc();
  Type word = builder.getI32Type();
  int64_t workers = tt::workersOf(meeting);
  LLVM::GlobalOp &table = tables_[meeting.getPeersAttr()];
  if (!table) {
    std::vector<uint32_t> words = tableOf(*peersIn(meeting.getPeers(), workers));
    OpBuilder detached(builder.getContext());
    table = LLVM::GlobalOp::create(
        detached, location, LLVM::LLVMArrayType::get(word, words.size()), /*isConstant=*/true, LLVM::Linkage::Private,
        "peers", DenseElementsAttr::get(RankedTensorType::get(std::ssize(words), word), ArrayRef(words)), kWordBytes);
    symbols_.insert(table);
  }
  int64_t words = static_cast<int64_t>(cast<LLVM::LLVMArrayType>(table.getType()).getNumElements()) / workers;
  return {arith::ConstantOp::create(builder, location, meeting.getCounterAttr()),
          LLVM::PtrToIntOp::create(builder, location, word, LLVM::AddressOfOp::create(builder, location, table)),
          arith::ConstantIntOp::create(builder, location, words, 32)};
}

} // namespace tilewright
