// Each counter has one thread that adds to it, and no wait has an alternative. So if one order of the threads gets them
// all to their ends, every order does.

#include "codegen/check/Findings.h"

namespace tilewright::check {
namespace {

using llvm::formatv;

SharedPage *findPage(Trace &trace, uint32_t fifo, uint32_t page) {
  auto found = llvm::partition_point(trace.shared[fifo], [&](const SharedPage &each) { return each.page < page; });
  return found != trace.shared[fifo].end() && found->page == page ? &*found : nullptr;
}

Verdict matchReceivers(llvm::MutableArrayRef<Trace> traces, const Chip &chip, SharedPage &sent) {
  const Fifo &fifo = sent.site->fifo;
  Verdict verdict;
  forEachInGroup(sent.first, sent.last, chip, [&](uint32_t worker) {
    SharedPage *offer = findPage(traces[worker], fifo.number, sent.page);
    if (offer && offer->sender == sent.sender && offer->counter == sent.counter && offer->site->fifo == fifo) {
      offer->isMatched = true;
      return;
    }
    std::string instead = !offer                         ? "does not receive it"
                          : offer->sender != sent.sender ? formatv("expects it from worker {0}", offer->sender).str()
                          : offer->counter != sent.counter
                              ? formatv("offers it on counter {0}, not {1}", offer->counter, sent.counter).str()
                              : "declares that FIFO differently";
    if (!verdict)
      verdict = {
          sent.site->op, static_cast<Actor>(sent.sender),
          formatv("sends page {0} of FIFO {1} to worker {2}, which {3}", sent.page, fifo.number, worker, instead)};
  });
  return verdict;
}

Verdict matchPages(llvm::MutableArrayRef<Trace> traces, const Chip &chip, std::vector<Claim> &claims) {
  for (auto [worker, trace] : llvm::enumerate(traces)) {
    for (std::vector<SharedPage> &pages : llvm::concat<std::vector<SharedPage>>(trace.shared, trace.forwarded)) {
      const SharedPage *before = nullptr;
      for (SharedPage &page : pages) {
        if (page.sender != worker)
          continue;
        if (Verdict verdict = matchReceivers(traces, chip, page))
          return verdict;
        if (!before || before->counter != page.counter)
          claims.push_back({page.site, page.sender, page.counter});
        before = &page;
      }
    }
  }
  for (auto [worker, trace] : llvm::enumerate(traces))
    for (const std::vector<SharedPage> &pages : trace.shared)
      for (const SharedPage &page : pages)
        if (!page.isMatched)
          return Breach{page.site->op, static_cast<Actor>(worker),
                        formatv("expects page {0} of FIFO {1} from worker {2}, which does not send it here", page.page,
                                page.site->fifo.number, page.sender)};
  return std::nullopt;
}

class Schedule {
public:
  explicit Schedule(llvm::ArrayRef<Trace> traces) : traces_(traces), states_(traces.size()) {}

  Verdict play() {
    for (bool moved = true; std::exchange(moved, false);)
      for (size_t worker = 0; worker < traces_.size(); ++worker)
        while (advance(worker))
          moved = true;
    for (size_t worker = 0; worker < traces_.size(); ++worker)
      for (uint8_t strand = 0; strand < kStrands; ++strand)
        if (pending({worker, strand}))
          return explain({worker, strand});
    return std::nullopt;
  }

private:
  struct State {
    std::array<size_t, kStrands> next{};
    std::array<std::array<uint32_t, kCounters>, kQueues> counts{};
  };
  using Who = std::pair<size_t, uint8_t>;

  uint32_t &countOf(const Event &event) { return states_[event.worker].counts[event.queue][event.counter]; }

  llvm::ArrayRef<Event> restOf(Who who) const {
    return llvm::ArrayRef(traces_[who.first].events[who.second]).drop_front(states_[who.first].next[who.second]);
  }
  const Event *pending(Who who) const { return restOf(who).empty() ? nullptr : restOf(who).data(); }

  bool advance(size_t worker) {
    bool moved = false;
    for (uint8_t strand = 0; strand < kStrands; ++strand) {
      for (const Event &event : restOf({worker, strand})) {
        uint32_t &count = countOf(event);
        if (count < event.target)
          break;
        count += event.target == 0;
        ++states_[worker].next[strand];
        moved = true;
      }
    }
    return moved;
  }

  /// The thread that has yet to add to the counter.
  std::optional<Who> awaitedBy(const Event &wait) const {
    for (size_t worker = 0; worker < traces_.size(); ++worker)
      for (uint8_t strand = 0; strand < kStrands; ++strand)
        if (llvm::any_of(restOf({worker, strand}), [&](const Event &event) {
              return event.target == 0 && event.worker == wait.worker && event.queue == wait.queue &&
                     event.counter == wait.counter;
            }))
          return Who{worker, strand};
    return std::nullopt;
  }

  std::string describe(Who who) const {
    constexpr const char *kNames[kStrands] = {"reader", "unpack or math", "pack", "writer", "sending reader"};
    constexpr const char *kWanted[kCounters] = {"filled", "freed", "offered", "read", "forwarded"};
    const Event &wait = *pending(who);
    std::string what = wait.queue == kDstQueue
                           ? formatv("section {0} of Dst", wait.target - 1).str()
                           : formatv("{0} {1} of FIFO {2}", wait.counter == kHandedOver ? "part" : "page",
                                     wait.target - 1, unsigned{wait.queue})
                                 .str();
    return formatv("the {0} thread of worker {1} waits for {2} to be {3}", kNames[who.second], who.first, what,
                   kWanted[wait.counter]);
  }

  /// Follows the waits to a cycle, or to one that nothing will end.
  Breach explain(Who who) const {
    llvm::SmallVector<Who> chain;
    std::optional<Who> next = who;
    for (; next && !llvm::is_contained(chain, *next); next = awaitedBy(*pending(*next)))
      chain.push_back(*next);
    chain.erase(chain.begin(), next ? llvm::find(chain, *next) : chain.end() - 1);
    std::string text = llvm::join(llvm::map_range(chain, [&](Who each) { return describe(each); }), ", and ");
    return {pending(chain[0])->site->op, static_cast<Actor>(chain[0].first),
            "would hang: " + text + (next ? "" : ", which nothing does")};
  }

  llvm::ArrayRef<Trace> traces_;
  std::vector<State> states_;
};

} // namespace

Verdict checkWaits(llvm::MutableArrayRef<Trace> traces, const Chip &chip, std::vector<Claim> &claims) {
  if (Verdict verdict = matchPages(traces, chip, claims))
    return verdict;
  return Schedule(traces).play();
}

} // namespace tilewright::check
