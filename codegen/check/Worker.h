#pragma once

// Follows one worker through the program, and checks the rules that concern it alone.

#include "codegen/check/Findings.h"
#include "codegen/check/Range.h"
#include "codegen/check/Usage.h"

namespace tilewright::check {

/// What all workers share.
struct Launch {
  Bytecode program;
  const Chip &chip;
  uint32_t workers = 0, dataEnd = 0;
  /// How many more instructions may be followed.
  int64_t steps = 0;
  Footprint footprint;
  UsedTiles used;
  /// The accesses whose addresses depend on data, and may be wrong.
  llvm::SetVector<mlir::Operation *> unproved;
  Verdict breach;

  uint32_t placesOf(tensix::Space space) const { return placesIn(space, chip); }
};

class Worker {
public:
  Worker(Launch &launch, uint32_t number, Trace &trace);

  /// Runs up to an instruction that concerns all workers, and gives its code. It gives GiveUp if it has found a breach,
  /// cannot follow the program, or has no steps left.
  Code run();
  /// Goes past the instruction at which it stands.
  void pass();
  /// Goes past the kernel at whose begin it stood last.
  void skipKernel();

  Code code() const { return next_->code; }
  /// Null if it has run out of steps.
  const Site *site() const { return next_->code >= Code::RequirePlain ? &siteOf(*next_) : nullptr; }
  /// The call in @main that it is in, if any.
  mlir::Operation *call() const { return call_ ? siteOf(*call_).op : nullptr; }
  uint32_t operator[](Register which) const { return storage_[launch_.program.constants.size() + which]; }

  /// Checks and notes the routers' access to one tile for the exchange at which it stands.
  bool exchangeTile(const RemoteUse &use, Origin origin, uint32_t base, uint32_t tile);
  /// The same for its own read of the flag, at a Decide.
  bool readFlag() { return access(*site()); }

private:
  /// One end of a FIFO, or of Dst.
  struct End {
    uint32_t passed = 0, page = 0;
    bool isOpen = false;
    /// How far the open page lies past the oldest.
    uint32_t ahead = 0;

    uint32_t addressIn(const Fifo &fifo) const {
      return fifo.address + (page + ahead < fifo.pages ? page + ahead : page + ahead - fifo.pages) * fifo.stride;
    }
  };
  struct Queue {
    const Site *first = nullptr;
    End producer, consumer;
    /// How much of the open page has been sent.
    uint32_t sent = 0;
    uint32_t partsSent = 0, forwarded = 0;
  };
  /// A bit for each slot.
  struct Section {
    uint32_t defined = 0, fresh = 0;
  };
  using Parts = std::array<uint32_t, Site::kParts>;

  const Site &siteOf(const Instruction &instruction) const { return launch_.program.sites[instruction.distance]; }
  template <typename... Values>
  [[gnu::cold]] bool fail(const Site &site, const char *format, Values... values);

  bool perform(const Instruction &instruction);
  bool declare(const Site &site);
  bool endKernel(const Site &site);

  bool access(const Site &site);
  bool prefetch(const Site &site);
  bool accessVaguely(const Site &site);
  bool accessAt(const Site &site, const Parts &parts, Actor local);
  bool useLocal(const Site &site, uint32_t address, uint32_t bytes, Actor actor);
  bool usePage(const Site &site, uint32_t number, uint32_t address, uint32_t bytes);
  bool useRemote(const Site &site, const RemoteUse &use, Origin origin, uint32_t address, uint32_t tile,
                 uint32_t bytes);
  bool useMemory(Touch touch, tensix::Space space, uint32_t bytes);
  bool useSlots(const Site &site);
  bool useVectorUnit(const Site &site);
  bool useTiles(const Site &site, TileId first, uint32_t begin, uint32_t bytes);

  bool openPage(const Site &site, bool produces, Register result);
  bool closePage(const Site &site, bool produces, Counter counter, Strand strand);
  bool compare(const Site &site);
  bool send(const Site &site);
  bool receive(const Site &site);
  bool forward(const Site &site);
  bool checkPartner(const Site &site, uint32_t partner);
  bool checkCounters(const Site &site, uint32_t first);
  bool passSection(const Site &site, Code code);
  void note(Strand strand, const Site &site, uint32_t queue, Counter counter, uint32_t target = 0);

  Launch &launch_;
  Trace &trace_;
  uint32_t number_;
  Actor actor_;
  std::vector<uint32_t> storage_;
  std::vector<Range> ranges_;
  const Instruction *next_, *call_ = nullptr, *begin_ = nullptr, *callOfBegin_ = nullptr;
  bool isInKernel_ = false;

  std::array<Queue, kQueues> queues_;
  std::array<PlacedTiles, kMostFifos> placed_;
  /// Where the current access puts its bytes, if that is a page which its consumer has yet to reach.
  struct {
    PlacedTiles *tiles = nullptr;
    uint64_t position = 0;
  } destination_;
  std::array<Section, 2> sections_;
  uint32_t sectionCount_ = 1;
  /// The first section in which the pack thread cannot still be using the vector unit.
  uint32_t vectorFreeFrom_ = 0;
  bool sharesVector_ = false, hasMathUsedVector_ = false;
};

/// What an access or a wait costs the check, in instructions of arithmetic.
inline constexpr int64_t kStepsOfSite = 12;

inline int32_t asSigned(uint32_t value) { return static_cast<int32_t>(value); }

template <typename... Values>
bool Worker::fail(const Site &site, const char *format, Values... values) {
  launch_.breach = {site.op, static_cast<Actor>(number_), llvm::formatv(format, values...)};
  return false;
}

} // namespace tilewright::check
