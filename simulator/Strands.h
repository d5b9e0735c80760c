#pragma once

#include "simulator/EventQueue.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tilewright::simulator {

class Strands;

/// A part of a system that only one host thread has at a time: an event queue, and all that its events touch.
class alignas(64) Strand {
public:
  Strand(Strands &all, EventQueue &events) : all_(all), events_(events) {}

  EventQueue &events() const { return events_; }
  /// Leaves work for whichever thread runs the strand, in order.
  void post(std::function<void()> action);

  /// While one that is true exists, the thread that runs `own` may touch `wanted` too. It is false if another thread
  /// has that strand, or if mail waits there. What belongs to no strand is always at hand.
  class Loan {
  public:
    Loan(Strand *wanted, const Strand *own);
    Loan(const Loan &) = delete;
    ~Loan();

    explicit operator bool() const { return isGranted_; }

  private:
    Strand *borrowed_ = nullptr;
    bool isGranted_ = true;
  };

private:
  friend class Strands;

  bool hasWork() const { return hasMail_ || !events_.empty(); }
  /// For a strand that has left the list of ready ones. It fails during a loan, whose end lists it again.
  bool take();
  void openMail();
  void giveBack();
  void listIfReady(std::unique_lock<std::mutex> lock);

  Strands &all_;
  EventQueue &events_;
  std::mutex mutex_;
  bool isTaken_ = false, isListed_ = false;
  std::atomic<bool> hasMail_ = false;
  std::vector<std::function<void()>> mail_, openedMail_;
};

/// Runs a system without timing on several host threads. Each worker is a strand. All else shares the main one, which
/// keeps its clock, since firmware counts on that. The threads exist only within `run`.
class Strands {
public:
  /// No number of threads means one for each processor that the process may use.
  Strands(EventQueue &mainEvents, uint32_t threads);

  Strand &main() { return strands_.front(); }
  Strand &add() { return strands_.emplace_back(*this, queues_.emplace_back(false)); }

  /// Goes on until nothing is left to do, `needsHost` holds after an event of the main strand, or some tens of
  /// milliseconds have passed.
  void run(const std::function<bool()> &needsHost);
  bool isAtRest() const;

private:
  friend class Strand;

  void list(Strand &strand);
  void work();
  /// Returns whether the run is to end.
  bool takeTurn(Strand &strand);

  uint32_t mostThreads_;
  std::deque<EventQueue> queues_;
  std::deque<Strand> strands_;

  const std::function<bool()> *needsHost_ = nullptr;
  std::chrono::steady_clock::time_point endsAt_;
  std::atomic<bool> isEnding_ = false;

  alignas(64) std::mutex mutex_;
  std::condition_variable wakeUp_;
  std::deque<Strand *> ready_;
  /// Threads that are taking a turn, and those that wait for one.
  uint32_t busy_ = 0, idle_ = 0;
  std::vector<std::thread> helpers_;
  std::exception_ptr failure_;
};

} // namespace tilewright::simulator
