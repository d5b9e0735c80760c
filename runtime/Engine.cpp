#include "runtime/Engine.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <thread>
#include <utility>

namespace tilewright::runtime {
namespace {

using namespace dispatch;
using Clock = std::chrono::steady_clock;

template <typename Pieces>
uint32_t totalBytes(const Pieces &pieces) {
  uint32_t total = 0;
  for (auto piece : pieces)
    total += piece.size();
  return total;
}

uint32_t commandBytes(const Request &request) { return sizeof(Command) + request.command.payloadBytes; }

/// Copies constant bytes into the ring, and others out of it.
template <typename Byte>
void exchange(std::span<std::byte> ring, uint32_t &position, std::span<Byte> bytes) {
  while (!bytes.empty()) {
    std::span<std::byte> rest = ring.subspan(position % ring.size());
    size_t size = std::min(rest.size(), bytes.size());
    if constexpr (std::is_const_v<Byte>)
      std::copy_n(bytes.data(), size, rest.data());
    else
      std::copy_n(rest.data(), size, bytes.data());
    bytes = bytes.subspan(size);
    position += size;
  }
}

} // namespace

Engine::Engine(std::unique_ptr<Machine> machine, const DeviceOptions &options)
    : machine_(std::move(machine)), options_(options) {
  for (QueueState &state : queues_)
    state.lanes.resize(mesh().chips());
}

Engine::~Engine() {
  if (reachable_ && machine_->check().ok())
    machine_->stop().IgnoreError();
}

uint64_t Engine::enqueue(unsigned queue, std::vector<Request> requests) {
  std::lock_guard lock(mutex_);
  if (!requests.empty() && requests[0].command.opcode == Opcode::Launch)
    orderLaunch(queue);
  return append(queue, std::move(requests));
}

uint64_t Engine::enqueueMark(unsigned queue, uint32_t &mark) {
  std::lock_guard lock(mutex_);
  mark = ++queues_[queue].marks;
  return appendToAll(queue, {.opcode = Opcode::Mark, .mark = mark});
}

void Engine::enqueueWait(unsigned queue, uint32_t mark) {
  std::lock_guard lock(mutex_);
  appendToAll(queue, {.opcode = Opcode::Wait, .mark = mark});
}

uint64_t Engine::appendToAll(unsigned queue, const Command &command) {
  std::vector<Request> requests;
  for (uint32_t chip = 0; chip < mesh().chips(); ++chip)
    requests.push_back({.command = command, .chip = chip});
  return append(queue, std::move(requests));
}

/// Chips that took the two queues' launches in different orders would mix up their exchanges.
void Engine::orderLaunch(unsigned queue) {
  unsigned other = std::exchange(lastLaunchQueue_, queue);
  if (launches_++ == 0 || other == queue || mesh().chips() == 1)
    return;
  uint32_t mark = ++queues_[other].marks;
  appendToAll(other, {.opcode = Opcode::Mark, .mark = mark});
  appendToAll(queue, {.opcode = Opcode::Wait, .mark = mark});
}

const Request *Engine::QueueState::oldest() const {
  const Request *oldest = nullptr;
  for (const Lane &lane : lanes)
    if (!lane.requests.empty() && (!oldest || lane.requests.front().number < oldest->number))
      oldest = &lane.requests.front();
  return oldest;
}

uint64_t Engine::append(unsigned queue, std::vector<Request> requests) {
  QueueState &state = queues_[queue];
  for (Request &request : requests) {
    request.command.payloadBytes = totalBytes(request.payload);
    assert(commandBytes(request) % kGranule == 0 && commandBytes(request) <= options_.ringBytes);
    request.number = state.enqueued++;
    state.lanes[request.chip].requests.push_back(std::move(request));
  }
  for (unsigned each = 0; each < kQueues; ++each) {
    for (uint32_t chip = 0; chip < mesh().chips(); ++chip) {
      collect(each, chip);
      submit(each, chip);
    }
  }
  return state.enqueued;
}

void Engine::collect(unsigned queue, uint32_t chip) {
  Lane &state = queues_[queue].lanes[chip];
  Link &link = machine_->link(chip);
  uint32_t retired = link.retired(queue);
  for (; failure_.ok() && state.inRing && state.retired != retired; --state.inRing, ++completed_) {
    const Request &request = state.requests.front();
    for (std::span<std::byte> piece : request.result)
      exchange(link.resultRing(queue), state.collected, piece);
    state.retired += commandBytes(request);
    state.launchesRetired += request.command.opcode == Opcode::Launch;
    state.requests.pop_front();
  }
}

void Engine::submit(unsigned queue, uint32_t chip) {
  Lane &state = queues_[queue].lanes[chip];
  Link &link = machine_->link(chip);
  uint32_t before = state.submitted;
  for (; failure_.ok() && state.inRing < state.requests.size(); ++state.inRing) {
    const Request &request = state.requests[state.inRing];
    uint32_t reserved = state.reserved + totalBytes(request.result);
    if (state.submitted + commandBytes(request) - state.retired > options_.ringBytes ||
        reserved - state.collected > options_.ringBytes)
      break;
    state.reserved = reserved;
    exchange(link.commandRing(queue), state.submitted, std::as_bytes(std::span<const Command>(&request.command, 1)));
    for (std::span<const std::byte> piece : request.payload)
      exchange(link.commandRing(queue), state.submitted, piece);
  }
  if (state.submitted != before) {
    failure_ = link.submit(queue, state.submitted);
    reachable_ = failure_.ok();
  }
}

/// The rings are in host memory, where a device that has gone looks just like a busy one.
absl::Status Engine::checkHealth() {
  constexpr uint64_t kTurnsPerCheck = 64;
  if (options_.interruption && *options_.interruption)
    return absl::CancelledError("interrupted");
  return ++turns_ % kTurnsPerCheck == 0 ? machine_->check() : absl::OkStatus();
}

absl::Status Engine::wait(unsigned queue, uint64_t requests) {
  Clock::time_point lastProgress = Clock::now();
  for (uint64_t seen = 0;; mutex_.letOthersIn()) {
    std::lock_guard lock(mutex_);
    append(queue, {});
    if (const Request *oldest = queues_[queue].oldest(); !oldest || oldest->number >= requests)
      return absl::OkStatus();
    TILEWRIGHT_TRY(failure_);
    TILEWRIGHT_TRY(failure_ = checkHealth());
    if (completed_ != seen) {
      seen = completed_;
      lastProgress = Clock::now();
    } else if (Clock::now() - lastProgress > options_.timeout) {
      absl::StatusOr<bool> mayEnd = endLoops();
      if (!mayEnd.value_or(false))
        return fail(mayEnd.ok() ? timedOut(queue) : mayEnd.status());
      lastProgress = Clock::now();
    }
    if (const Binary *running = watched())
      watcher_.poll(*machine_, *running);
    bool wasAtRest = machine_->backend().isAtRest();
    absl::Status status = machine_->backend().letRun();
    reachable_ = status.ok();
    if (!reachable_)
      return fail(status);
    // Only an event can still come, from another thread.
    if (wasAtRest && queues_[queue].oldest()->command.opcode == Opcode::Launch)
      return fail(absl::AbortedError(fmt::format(
          "a launch on queue {} can never finish: every worker has stopped, and not all have reported", queue)));
  }
}

const Binary *Engine::watched() const {
  for (const QueueState &state : queues_)
    if (const Request *oldest = state.oldest(); oldest && oldest->watched)
      return oldest->watched;
  return nullptr;
}

absl::Status Engine::fail(const absl::Status &failure) {
  return failure_ = watched() ? watcher_.explain(failure, *machine_, *watched()) : failure;
}

absl::StatusOr<bool> Engine::endLoops() {
  auto hasLoops = [](const QueueState &state) {
    const Request *oldest = state.oldest();
    return oldest && oldest->command.opcode == Opcode::Launch && oldest->command.launch.program & kLoops;
  };
  uint32_t retired = UINT32_MAX;
  for (uint32_t chip = 0; chip < mesh().chips(); ++chip)
    retired = std::min(retired, queues_[0].lanes[chip].launchesRetired + queues_[1].lanes[chip].launchesRetired);
  if (std::ranges::none_of(queues_, hasLoops) || std::exchange(overdue_, retired + 1) == retired + 1)
    return false;
  for (uint32_t chip = 0; chip < mesh().chips(); ++chip)
    TILEWRIGHT_TRY(machine_->link(chip).declareOverdue(overdue_));
  return true;
}

absl::Status Engine::timedOut(unsigned queue) const {
  bool waitsForOther = queues_[queue].oldest()->command.opcode == Opcode::Wait && queues_[queue ^ 1].oldest();
  unsigned stalled = waitsForOther ? queue ^ 1 : queue;
  const Request &request = *queues_[stalled].oldest();
  Opcode opcode = request.command.opcode;
  return absl::DeadlineExceededError(
      fmt::format("{} did not finish {} on queue {} within {} s{}",
                  mesh().chips() == 1 ? "the device" : fmt::format("chip {}", request.chip),
                  opcode == Opcode::Launch ? "a launch"
                  : opcode == Opcode::Wait ? "waiting for an event"
                                           : "a transfer",
                  stalled, timeoutSeconds(), waitsForOther ? fmt::format(", and queue {} waits for that", queue) : ""));
}

absl::StatusOr<Allocation> Engine::allocate(uint64_t bytesPerChannel) {
  if (absl::StatusOr<Allocation> allocation = allocator_->allocate(bytesPerChannel); allocation.ok())
    return allocation;
  for (unsigned queue = 0; queue < kQueues; ++queue)
    TILEWRIGHT_TRY(finish(queue));
  return allocator_->allocate(bytesPerChannel);
}

std::vector<UnitSample> Engine::takeSamples() {
  std::lock_guard lock(mutex_);
  return machine_->backend().takeSamples();
}

bool Engine::hasTiming() {
  std::lock_guard lock(mutex_);
  return machine_->backend().hasTiming();
}

bool Engine::tolerateNocRaces() {
  std::lock_guard lock(mutex_);
  return machine_->backend().tolerateNocRaces();
}

DeviceCounters Engine::counters() {
  std::lock_guard lock(mutex_);
  return {launches_, allocator_->takenPerChannel() * kDramChannels, machine_->backend().traffic()};
}

} // namespace tilewright::runtime
