// The vector unit does not wait for its own results, so the order of its instructions must.
#include "codegen/vector/Repeat.h"

namespace tilewright::vector {
namespace {

using enum Mnemonic;

/// How far ahead to look for an instruction that can fill a stall.
constexpr size_t kLookahead = 16;

struct Candidate {
  Instruction instruction;
  Effects effects;
};

bool hasLateResult(Instruction instruction) {
  return llvm::is_contained({SFPMAD, SFPADD, SFPMUL, SFPADDI, SFPMULI, SFPSHFT2}, instruction.mnemonic);
}

bool canFollow(const Candidate &previous, const Candidate &next) {
  if (previous.instruction.mnemonic == SFPSWAP)
    return false;
  if (!hasLateResult(previous.instruction))
    return true;
  if (previous.effects.writes & (next.effects.reads | next.effects.writes))
    return false;
  // A rotation is still using the datapath of most other instructions.
  return previous.instruction.mnemonic != SFPSHFT2 ||
         llvm::is_contained({SFPLOAD, SFPLOADI, SFPSTORE, SFPMAD, SFPADDI, SFPMULI, SFPSHFT2},
                            next.instruction.mnemonic);
}

bool overlapInDst(Instruction a, Instruction b) {
  return a.accessesDst() && b.accessesDst() && a.address == b.address &&
         (a.mnemonic == SFPSTORE || b.mnemonic == SFPSTORE);
}

bool dependsOn(const Candidate &later, const Candidate &earlier) {
  return earlier.effects.conflictWith(later.effects) || overlapInDst(earlier.instruction, later.instruction);
}

bool readsRecentStore(llvm::ArrayRef<Instruction> issued, Instruction next) {
  return next.mnemonic == SFPLOAD &&
         llvm::any_of(issued.take_back(kStoreLatency), [&](Instruction recent) { return overlapInDst(recent, next); });
}

} // namespace

Instructions schedule(const Instructions &instructions) {
  const Candidate stall{nop()};
  Instructions issued;
  llvm::SmallVector<Candidate, kLookahead> lookahead;
  Candidate previous = stall;
  for (auto next = instructions.begin(); next != instructions.end() || !lookahead.empty();) {
    for (; next != instructions.end() && lookahead.size() < kLookahead; ++next)
      lookahead.push_back({*next, effectsOf(*next)});
    Candidate *ready = llvm::find_if(lookahead, [&](Candidate &candidate) {
      return canFollow(previous, candidate) && !readsRecentStore(issued, candidate.instruction) &&
             std::none_of(lookahead.begin(), &candidate,
                          [&](const Candidate &ahead) { return dependsOn(candidate, ahead); });
    });
    previous = ready == lookahead.end() ? stall : *ready;
    if (ready != lookahead.end())
      lookahead.erase(ready);
    issued.push_back(previous.instruction);
  }
  if (hasLateResult(previous.instruction) || previous.instruction.mnemonic == SFPSWAP)
    issued.push_back(nop());
  return issued;
}

} // namespace tilewright::vector
