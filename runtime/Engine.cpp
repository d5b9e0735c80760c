#include "runtime/Engine.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <thread>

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
    std::span<std::byte> room = ring.subspan(position % ring.size());
    size_t size = std::min(room.size(), bytes.size());
    if constexpr (std::is_const_v<Byte>)
      std::copy_n(bytes.data(), size, room.data());
    else
      std::copy_n(room.data(), size, bytes.data());
    bytes = bytes.subspan(size);
    position += size;
  }
}

} // namespace

Engine::~Engine() {
  if (reachable_)
    link_->stop().IgnoreError();
}

uint64_t Engine::enqueue(unsigned queue, std::vector<Request> requests) {
  std::lock_guard lock(mutex_);
  return append(queue, std::move(requests));
}

uint64_t Engine::enqueueMark(unsigned queue, uint32_t &mark) {
  std::lock_guard lock(mutex_);
  mark = ++queues_[queue].marks;
  return append(queue, {Request{.command = {.opcode = Opcode::Mark, .mark = mark}}});
}

uint64_t Engine::append(unsigned queue, std::vector<Request> requests) {
  QueueState &state = queues_[queue];
  for (Request &request : requests) {
    request.command.payloadBytes = totalBytes(request.payload);
    assert(commandBytes(request) % kGranule == 0 && commandBytes(request) <= options_.ringBytes);
    launches_ += request.command.opcode == Opcode::Launch;
    state.requests.push_back(std::move(request));
  }
  for (unsigned each = 0; each < kQueues; ++each) {
    collect(each);
    submit(each);
  }
  return state.completed + state.requests.size();
}

void Engine::collect(unsigned queue) {
  QueueState &state = queues_[queue];
  uint32_t retired = link_->retired(queue);
  for (; failure_.ok() && state.inRing && state.retired != retired; --state.inRing, ++state.completed) {
    const Request &request = state.requests.front();
    for (std::span<std::byte> piece : request.result)
      exchange(link_->resultRing(queue), state.collected, piece);
    state.retired += commandBytes(request);
    state.requests.pop_front();
  }
}

void Engine::submit(unsigned queue) {
  QueueState &state = queues_[queue];
  uint32_t before = state.submitted;
  for (; failure_.ok() && state.inRing < state.requests.size(); ++state.inRing) {
    const Request &request = state.requests[state.inRing];
    uint32_t reserved = state.reserved + totalBytes(request.result);
    if (state.submitted + commandBytes(request) - state.retired > options_.ringBytes ||
        reserved - state.collected > options_.ringBytes)
      break;
    state.reserved = reserved;
    exchange(link_->commandRing(queue), state.submitted, std::as_bytes(std::span<const Command>(&request.command, 1)));
    for (std::span<const std::byte> piece : request.payload)
      exchange(link_->commandRing(queue), state.submitted, piece);
  }
  if (state.submitted != before) {
    failure_ = link_->submit(queue, state.submitted);
    reachable_ = failure_.ok();
  }
}

absl::Status Engine::wait(unsigned queue, uint64_t requests) {
  Clock::time_point lastProgress = Clock::now();
  for (uint64_t seen = 0;; std::this_thread::yield()) {
    std::lock_guard lock(mutex_);
    append(queue, {});
    if (queues_[queue].completed >= requests)
      return absl::OkStatus();
    TILEWRIGHT_TRY(failure_);
    if (uint64_t completed = queues_[0].completed + queues_[1].completed; completed != seen) {
      seen = completed;
      lastProgress = Clock::now();
    } else if (Clock::now() - lastProgress > options_.timeout) {
      return failure_ = timedOut(queue);
    }
    failure_ = link_->backend().letRun();
    reachable_ = failure_.ok();
  }
}

absl::Status Engine::timedOut(unsigned queue) const {
  Opcode opcode = queues_[queue].requests.front().command.opcode;
  return absl::DeadlineExceededError(fmt::format("the device did not finish {} on queue {} within {} s",
                                                 opcode == Opcode::Launch ? "a launch"
                                                 : opcode == Opcode::Wait ? "waiting for an event"
                                                                          : "a transfer",
                                                 queue, std::chrono::duration<double>(options_.timeout).count()));
}

absl::StatusOr<Allocation> Engine::allocate(uint64_t bytesPerChannel) {
  if (absl::StatusOr<Allocation> allocation = allocator_->allocate(bytesPerChannel); allocation.ok())
    return allocation;
  for (unsigned queue = 0; queue < kQueues; ++queue)
    TILEWRIGHT_TRY(finish(queue));
  return allocator_->allocate(bytesPerChannel);
}

bool Engine::hasTiming() {
  std::lock_guard lock(mutex_);
  return link_->backend().hasTiming();
}

DeviceCounters Engine::counters() {
  std::lock_guard lock(mutex_);
  return {launches_, link_->backend().traffic()};
}

} // namespace tilewright::runtime
