#include "tools/tt-exec/Supervisor.h"

#include "absl/strings/ascii.h"
#include <fmt/format.h>

#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tilewright::exec {

absl::StatusOr<std::optional<int>> Supervisor::fork() {
  std::signal(SIGCHLD, SIG_DFL);
  log_ = memfd_create("ttsim", MFD_CLOEXEC);
  pid_t child = log_ < 0 ? -1 : ::fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return std::optional<int>();
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0)
    return absl::ErrnoToStatus(errno, "cannot run a process for ttsim");
  if (WIFSIGNALED(status))
    return absl::AbortedError(fmt::format("the process that ran ttsim was ended: {}", strsignal(WTERMSIG(status))));

  std::string words(4096, '\0');
  words.resize(std::max<ssize_t>(pread(log_, words.data(), words.size(), 0), 0));
  absl::StripAsciiWhitespace(&words);
  if (!words.empty())
    return absl::AbortedError("ttsim stopped: " + words);
  return std::optional(WEXITSTATUS(status));
}

void Supervisor::startCapture() {
  if (log_ < 0)
    return;
  output_ = dup(STDOUT_FILENO);
  dup2(log_, STDOUT_FILENO);
}

void Supervisor::endCapture() {
  if (log_ < 0)
    return;
  // ttsim has returned, so all it said is how fast it was.
  std::fflush(stdout);
  std::ignore = ftruncate(log_, 0);
  dup2(output_, STDOUT_FILENO);
  close(output_);
}

} // namespace tilewright::exec
