#pragma once

#include "passes/lowering/PatchReader.h"
#include "passes/lowering/TileReader.h"
#include "tilewright/sched/LoopNest.h"
#include "tilewright/sched/Multicasts.h"

namespace tilewright::sched {

/// One operand's way into the L1 of the workers that need it.
class Feed {
public:
  /// A page has a line of tiles for each step of the nest's depth, once or for each of several rows; or it is a patch.
  Feed(KernelBuilder &kernel, unsigned input, const LoopNest &nest);

  /// Joins the workers that need the same pages, if those are shared.
  void joinGroup(const std::array<Word, 3> &parts);
  bool isShared() const { return sharing_.has_value(); }

  /// Tiles that follow one another along the operand's columns. `count` may be less than 1.
  struct Stretch {
    Words first;
    Word count;
  };
  /// Fills the next page. A right line is a stretch, and so is a left row from any line on.
  void fetch(llvm::function_ref<Stretch(Word row, Word line)> stretchAt);

  /// The address of the page that lies `ahead` of the oldest.
  Word open(Word ahead) { return fifo_ ? kernel_.front(fifo_, ahead) : 0; }
  /// Only a window has more than an address.
  using Place = PatchReader::Place;
  /// Of the `row` of a `band` in an open page, which starts with `tile`.
  Place placeIn(Word page, Word band, Word row, const Words &tile);
  /// Frees the oldest page if `isDone`.
  void close(Word isDone);
  /// In tiles, from one line of the right operand to the next.
  int64_t pitch() const;

  TileReader reader;
  std::optional<PatchReader> patches;

private:
  Word offsetOf(Word row, Word line) const { return (row * lines_ + line) * (tilesPerLine_ * reader.bytes()); }
  void readStretch(const Stretch &stretch, Word local);
  void fetchPatch(const Stretch &stretch, Word page);
  /// On NoC 0 the reader sends, and could not read the next piece meanwhile.
  bool sendsPieces() const { return sharing_ && !sharing_->forwards && sharing_->noc != 0; }
  void joinChain(const Chains &chains, Word part);
  /// Has `fill` read the page, unless another worker does so for this one.
  void pass(KernelBuilder::Block fill);
  /// Of the page that is being filled, if it is multicast.
  void send(Word from, Word to);

  KernelBuilder &kernel_;
  mlir::Value fifo_;
  std::optional<Sharers> sharing_;
  bool isLeft_, clearsPadding_;
  int64_t lines_, tilesPerLine_, rows_, length_;
  /// The `sender_` is this worker if it reads the pages, and the `next_` in a chain if it forwards none.
  Word first_, last_, sender_, next_, counter_;
};

} // namespace tilewright::sched
