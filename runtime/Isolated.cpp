#include "runtime/Isolated.h"

#include "runtime/Resources.h"
#include "tilewright/tensor/Status.h"

#include "absl/strings/ascii.h"
#include <fmt/format.h>

#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

namespace tilewright::runtime {
namespace {

enum class Action : uint32_t { Read, Write, Run };

/// A write's bytes follow it.
struct Order {
  Action action;
  uint32_t card = 0, bar = 0, count = 0;
  uint64_t offset = 0;
};

/// The error's message follows it, or else what was read.
struct Answer {
  absl::StatusCode code = absl::StatusCode::kOk;
  uint32_t bytes = 0;
};

bool sendAll(int socket, const void *data, size_t bytes) {
  for (ssize_t sent = 0; bytes > 0; bytes -= sent, data = static_cast<const char *>(data) + sent)
    if (sent = TEMP_FAILURE_RETRY(send(socket, data, bytes, MSG_NOSIGNAL)); sent <= 0)
      return false;
  return true;
}

bool receiveAll(int socket, void *data, size_t bytes) {
  errno = 0;
  for (ssize_t got = 0; bytes > 0; bytes -= got, data = static_cast<char *>(data) + got)
    if (got = TEMP_FAILURE_RETRY(recv(socket, data, bytes, 0)); got <= 0)
      return false;
  return true;
}

void answer(int socket, const absl::Status &status, std::span<const std::byte> bytes) {
  if (!status.ok())
    bytes = std::as_bytes(std::span(status.message().data(), status.message().size()));
  Answer head{status.code(), static_cast<uint32_t>(bytes.size())};
  if (!sendAll(socket, &head, sizeof head) || !sendAll(socket, bytes.data(), bytes.size()))
    _exit(0);
}

/// Leaves the child nothing of its parent's files and exit handlers, and ends it with its parent even if it hangs.
int detach(int socket, int log) {
  __fpurge(stdout);
  // Either may have a low number, if the parent has closed a standard stream.
  constexpr int kSocket = 3;
  socket = fcntl(socket, F_DUPFD, kSocket + 1);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  dup2(socket, kSocket);
  closefrom(kSocket + 1);
  std::atexit([] {
    std::fflush(stdout);
    _exit(1);
  });
  std::thread([] {
    pollfd hangUp{kSocket, POLLRDHUP};
    TEMP_FAILURE_RETRY(poll(&hangUp, 1, -1));
    _exit(0);
  }).detach();
  return kSocket;
}

[[noreturn]] void serve(int socket, absl::StatusOr<std::unique_ptr<Backend>> made) {
  uint32_t cards = 0;
  while (made.ok() && (*made)->card(cards))
    ++cards;
  answer(socket, made.status(), std::as_bytes(std::span(&cards, 1)));
  for (Order order{}; made.ok() && receiveAll(socket, &order, sizeof order);) {
    Backend &card = *(*made)->card(order.card);
    std::vector<std::byte> bytes(order.action == Action::Run ? 0 : order.count);
    absl::Status status;
    if (order.action == Action::Read)
      status = card.read(order.bar, order.offset, absl::MakeSpan(bytes));
    if (order.action == Action::Write && receiveAll(socket, bytes.data(), bytes.size()))
      status = card.write(order.bar, order.offset, std::exchange(bytes, {}));
    for (uint32_t run = 0; order.action == Action::Run && run < order.count && status.ok(); ++run)
      status = card.letRun();
    answer(socket, status, bytes);
  }
  _exit(0);
}

class Child {
public:
  Child(std::string name, std::chrono::milliseconds timeout) : name_(std::move(name)), timeout_(timeout) {}

  ~Child() {
    end();
    close(socket_);
    close(log_);
    if (!shared_.empty())
      munmap(shared_.data(), shared_.size());
  }

  /// Gives the number of cards.
  absl::StatusOr<uint32_t> start(size_t sharedBytes, const BackendMaker &make) {
    void *shared = mmap(nullptr, sharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED)
      free_ = shared_ = {static_cast<std::byte *>(shared), sharedBytes};
    log_ = memfd_create("log", MFD_CLOEXEC);
    int ends[2] = {-1, -1};
    if (!shared_.empty() && log_ >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0)
      process_ = fork();
    if (process_ == 0) {
      int socket = detach(ends[1], log_);
      serve(socket, make(shared_));
    }
    absl::Status status = absl::ErrnoToStatus(process_ < 0 ? errno : 0, "cannot run a process for " + name_);
    close(ends[1]);
    socket_ = ends[0];
    TILEWRIGHT_TRY(status);
    // The engine's own timeout gives the better error, so it gets the first chance.
    timeval patience{std::chrono::ceil<std::chrono::seconds>(timeout_).count() + 5};
    for (int option : {SO_RCVTIMEO, SO_SNDTIMEO})
      setsockopt(socket_, SOL_SOCKET, option, &patience, sizeof patience);
    uint32_t cards = 0;
    TILEWRIGHT_TRY(collect({reinterpret_cast<std::byte *>(&cards), sizeof cards}));
    return cards;
  }

  absl::Status ask(const Order &order, absl::Span<const std::byte> written, absl::Span<std::byte> read) {
    TILEWRIGHT_TRY(failure_);
    if (order.action == Action::Write)
      runs_ = 1;
    if (!sendAll(socket_, &order, sizeof order) || !sendAll(socket_, written.data(), written.size()))
      return fail();
    return collect(read);
  }

  /// The longer a wait has lasted, the less often the two processes need to take turns.
  absl::Status letRun() {
    constexpr uint32_t kMostRuns = 16;
    return ask({.action = Action::Run, .count = std::exchange(runs_, std::min(runs_ + 1, kMostRuns))}, {}, {});
  }

  absl::StatusOr<PinnedMemory> pin(size_t size) {
    if (size > free_.size())
      return absl::ResourceExhaustedError(fmt::format("no more memory can be shared with {}", name_));
    PinnedMemory pinned{{free_.data(), size}, reinterpret_cast<uintptr_t>(free_.data())};
    free_ = free_.subspan(std::min(roundUp(size, 4096), free_.size()));
    return pinned;
  }

private:
  absl::Status collect(absl::Span<std::byte> read) {
    Answer head;
    if (!receiveAll(socket_, &head, sizeof head))
      return fail();
    if (head.code == absl::StatusCode::kOk)
      return receiveAll(socket_, read.data(), read.size()) ? absl::OkStatus() : fail();
    std::string message(head.bytes, '\0');
    return receiveAll(socket_, message.data(), message.size()) ? absl::Status(head.code, message) : fail();
  }

  /// Gives its wait status.
  int end() {
    int status = 0;
    if (pid_t process = std::exchange(process_, -1); process > 0) {
      kill(process, SIGKILL);
      TEMP_FAILURE_RETRY(waitpid(process, &status, 0));
    }
    return status;
  }

  absl::Status fail() {
    bool hangs = errno == EAGAIN;
    int status = end();
    if (hangs)
      return failure_ = absl::DeadlineExceededError(fmt::format("{}: the program has not finished within {} s", name_,
                                                                std::chrono::duration<double>(timeout_).count()));
    std::string words(4096, '\0');
    words.resize(std::max<ssize_t>(pread(log_, words.data(), words.size(), 0), 0));
    absl::StripAsciiWhitespace(&words);
    if (words.empty())
      words = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : fmt::format("exit status {}", WEXITSTATUS(status));
    return failure_ = absl::AbortedError(fmt::format("{} stopped: {}", name_, words));
  }

  std::string name_;
  std::chrono::milliseconds timeout_;
  pid_t process_ = -1;
  int socket_ = -1, log_ = -1;
  std::span<std::byte> shared_, free_;
  uint32_t runs_ = 1;
  absl::Status failure_;
};

class Card final : public Backend {
public:
  Card(std::shared_ptr<Child> child, uint32_t index, uint32_t cards = 0) : child_(std::move(child)), index_(index) {
    for (uint32_t other = 1; other < cards; ++other)
      others_.push_back(std::make_unique<Card>(child_, other));
  }

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    return child_->ask({Action::Read, index_, bar, static_cast<uint32_t>(bytes.size()), offset}, {}, bytes);
  }
  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    return child_->ask({Action::Write, index_, bar, static_cast<uint32_t>(bytes.size()), offset}, bytes, {});
  }
  absl::StatusOr<PinnedMemory> pin(size_t size) override { return child_->pin(size); }
  absl::Status letRun() override { return child_->letRun(); }
  bool hasTiming() const override { return false; }
  bool hasFirmware() const override { return false; }
  bool tolerateNocRaces() override { return true; }

  Backend *card(size_t index) override {
    return index == 0 ? this : index <= others_.size() ? others_[index - 1].get() : nullptr;
  }

private:
  std::shared_ptr<Child> child_;
  uint32_t index_;
  std::vector<std::unique_ptr<Card>> others_;
};

} // namespace

absl::StatusOr<std::unique_ptr<Backend>> isolate(std::string name, size_t sharedBytes,
                                                 std::chrono::milliseconds timeout, const BackendMaker &make) {
  auto child = std::make_shared<Child>(std::move(name), timeout);
  TILEWRIGHT_TRY_LET(cards, child->start(sharedBytes, make));
  return std::make_unique<Card>(child, 0, cards);
}

} // namespace tilewright::runtime
