#include "tilewright/tensor/Files.h"

#include "tilewright/tensor/Status.h"

#include "absl/cleanup/cleanup.h"
#include <fmt/format.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tilewright {
namespace {

namespace fs = std::filesystem;

absl::Status systemError(std::string_view action, const std::string &path, int error = errno) {
  return {absl::ErrnoToStatusCode(error), fmt::format("{}: cannot {}: {}", path, action, std::strerror(error))};
}

absl::StatusOr<FileBytes> readPipe(int descriptor, const std::string &path) {
  auto bytes = std::make_shared<std::vector<std::byte>>();
  std::byte block[65536];
  while (ssize_t count = read(descriptor, block, sizeof block)) {
    if (count > 0)
      bytes->insert(bytes->end(), block, block + count);
    else if (errno != EINTR)
      return systemError("read", path);
  }
  return FileBytes{*bytes, bytes};
}

/// Closes the descriptor, which may be the result of a failed call.
absl::Status writeAndClose(int descriptor, const FileToWrite &file) {
  if (descriptor < 0)
    return systemError("write", file.path);
  absl::Cleanup closer = [=] { close(descriptor); };
  for (std::span<const std::byte> rest : file.pieces) {
    while (!rest.empty()) {
      ssize_t count = write(descriptor, rest.data(), rest.size());
      if (count >= 0)
        rest = rest.subspan(count);
      else if (errno != EINTR)
        return systemError("write", file.path);
    }
  }
  std::move(closer).Cancel();
  return close(descriptor) == 0 ? absl::OkStatus() : systemError("write", file.path);
}

/// The standard stream that is redirected to this file, or -1.
int streamOf(const struct stat &file) {
  for (int descriptor : {STDOUT_FILENO, STDERR_FILENO})
    if (struct stat stream;
        fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino)
      return descriptor;
  return -1;
}

/// Follows symbolic links, even to a file that does not exist yet.
fs::path resolve(const std::string &path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(target, error); ++links)
    target = target.parent_path() / fs::read_symlink(target, error);
  fs::path canonical = fs::weakly_canonical(target, error);
  return error ? target : canonical;
}

} // namespace

absl::StatusOr<FileBytes> readFile(const std::string &path) {
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    return systemError("read", path);
  absl::Cleanup closer = [=] { close(descriptor); };
  struct stat facts;
  if (fstat(descriptor, &facts) != 0)
    return systemError("read", path);
  if (S_ISDIR(facts.st_mode))
    return systemError("read", path, EISDIR);
  if (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode))
    return readPipe(descriptor, path);
  // Devices have no size either, and some have no end.
  size_t size = facts.st_size;
  if (size == 0)
    return FileBytes{};
  void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED)
    return systemError("map", path);
  return FileBytes{{static_cast<const std::byte *>(start), size},
                   std::shared_ptr<void>(start, [size](void *mapping) { munmap(mapping, size); })};
}

absl::Status checkWritable(const std::string &path) {
  struct stat facts;
  bool exists = stat(path.c_str(), &facts) == 0;
  if (!exists && (errno != ENOENT || path.empty()))
    return systemError("write", path);
  if (exists ? S_ISDIR(facts.st_mode) : path.ends_with('/'))
    return systemError("write", path, EISDIR);
  if (exists && streamOf(facts) >= 0)
    return absl::OkStatus();
  if (access(exists ? path.c_str() : resolve(path).parent_path().c_str(), W_OK) != 0)
    return systemError("write", path);
  return absl::OkStatus();
}

absl::Status writeFiles(std::span<const FileToWrite> files) {
  struct Pending {
    fs::path temporary;
    fs::path target;
  };
  std::vector<Pending> pending;
  absl::Cleanup remover = [&] {
    for (const Pending &file : pending)
      unlink(file.temporary.c_str());
  };

  std::vector<std::pair<const FileToWrite *, int>> inPlace;
  for (const FileToWrite &file : files) {
    TILEWRIGHT_TRY(checkWritable(file.path));
    struct stat facts;
    bool exists = stat(file.path.c_str(), &facts) == 0;
    if (exists && (!S_ISREG(facts.st_mode) || streamOf(facts) >= 0)) {
      inPlace.emplace_back(&file, streamOf(facts));
      continue;
    }
    static std::atomic<unsigned> serial;
    fs::path target = resolve(file.path);
    fs::path temporary = target.parent_path() / fmt::format(".tilewright-{}-{}", getpid(), serial++);
    int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? facts.st_mode : 0666);
    if (descriptor >= 0)
      pending.push_back({temporary, target});
    TILEWRIGHT_TRY(writeAndClose(descriptor, file));
  }

  for (auto [file, stream] : inPlace)
    TILEWRIGHT_TRY(writeAndClose(stream >= 0 ? dup(stream) : open(file->path.c_str(), O_WRONLY | O_CLOEXEC), *file));
  for (; !pending.empty(); pending.pop_back())
    if (rename(pending.back().temporary.c_str(), pending.back().target.c_str()) != 0)
      return systemError("write", pending.back().target);
  return absl::OkStatus();
}

absl::Status writeFile(const std::string &path, std::span<const std::byte> bytes) {
  FileToWrite file{path, {bytes}};
  return writeFiles({&file, 1});
}

bool isSameFile(const std::string &first, const std::string &second) {
  std::error_code error;
  if (fs::exists(first, error))
    return fs::is_regular_file(first, error) && fs::equivalent(first, second, error);
  return resolve(first) == resolve(second);
}

} // namespace tilewright
