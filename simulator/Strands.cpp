#include "simulator/Strands.h"

#include "simulator/Fault.h"

#include <sched.h>
#include <utility>

namespace tilewright::simulator {
namespace {

/// Brings the host back in time to notice a deadline or a signal.
constexpr std::chrono::milliseconds kLongestRun{50};
/// Lets others in while a strand's cores spin.
constexpr uint32_t kEventsPerTurn = 1024;

uint32_t usableProcessors() {
  cpu_set_t processors;
  return sched_getaffinity(0, sizeof processors, &processors) == 0 ? CPU_COUNT(&processors) : 1;
}

} // namespace

Strand::Loan::Loan(Strand *wanted, const Strand *own) {
  if (!wanted || wanted == own)
    return;
  std::lock_guard lock(wanted->mutex_);
  isGranted_ = !wanted->hasMail_ && !std::exchange(wanted->isTaken_, true);
  borrowed_ = isGranted_ ? wanted : nullptr;
}

Strand::Loan::~Loan() {
  if (borrowed_)
    borrowed_->giveBack();
}

void Strand::post(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  mail_.push_back(std::move(action));
  hasMail_ = true;
  listIfReady(std::move(lock));
}

bool Strand::take() {
  std::lock_guard lock(mutex_);
  isListed_ = false;
  return !std::exchange(isTaken_, true);
}

void Strand::openMail() {
  {
    std::lock_guard lock(mutex_);
    openedMail_.swap(mail_);
    hasMail_ = false;
  }
  for (const std::function<void()> &action : openedMail_)
    action();
  openedMail_.clear();
}

void Strand::giveBack() {
  std::unique_lock lock(mutex_);
  isTaken_ = false;
  listIfReady(std::move(lock));
}

void Strand::listIfReady(std::unique_lock<std::mutex> lock) {
  if (isTaken_ || isListed_ || !hasWork())
    return;
  isListed_ = true;
  lock.unlock();
  all_.list(*this);
}

Strands::Strands(EventQueue &mainEvents, uint32_t threads) : mostThreads_(threads ? threads : usableProcessors()) {
  strands_.emplace_back(*this, mainEvents);
}

bool Strands::isAtRest() const { return std::ranges::none_of(strands_, &Strand::hasWork); }

void Strands::list(Strand &strand) {
  std::unique_lock lock(mutex_);
  ready_.push_back(&strand);
  bool wakes = idle_ != 0;
  lock.unlock();
  if (wakes)
    wakeUp_.notify_one();
}

void Strands::run(const std::function<bool()> &needsHost) {
  needsHost_ = &needsHost;
  endsAt_ = std::chrono::steady_clock::now() + kLongestRun;
  isEnding_ = false;
  // The host may have woken any of them.
  for (Strand &strand : strands_)
    strand.listIfReady(std::unique_lock(strand.mutex_));
  work();
  std::ranges::for_each(helpers_, &std::thread::join);
  helpers_.clear();
  if (failure_)
    std::rethrow_exception(failure_);
}

void Strands::work() {
  // Without timing, a race cannot be told from its absence.
  Leniency leniency(true);
  std::unique_lock lock(mutex_);
  while (!isEnding_ && (busy_ != 0 || !ready_.empty())) {
    if (ready_.empty()) {
      ++idle_;
      wakeUp_.wait(lock);
      --idle_;
      continue;
    }
    Strand &strand = *ready_.front();
    ready_.pop_front();
    ++busy_;
    bool ends = true;
    std::exception_ptr failure;
    try {
      if (!ready_.empty() && idle_ == 0 && helpers_.size() + 1 < mostThreads_)
        helpers_.emplace_back(&Strands::work, this);
      lock.unlock();
      ends = takeTurn(strand);
    } catch (...) {
      failure = std::current_exception();
    }
    if (!lock)
      lock.lock();
    --busy_;
    if (!failure_)
      failure_ = failure;
    if (ends)
      isEnding_ = true;
  }
  isEnding_ = true;
  wakeUp_.notify_all();
}

bool Strands::takeTurn(Strand &strand) {
  if (!strand.take())
    return false;
  bool isForHost = false;

  for (uint32_t step = 0; step < kEventsPerTurn && strand.hasWork() && !isForHost; ++step) {
    if (strand.hasMail_)
      strand.openMail();
    if (!strand.events_.empty())
      strand.events_.fireNext();
    isForHost = &strand == &main() && (*needsHost_)();
  }
  strand.giveBack();
  return isForHost || std::chrono::steady_clock::now() >= endsAt_;
}

} // namespace tilewright::simulator
