#pragma once

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tilewright {

/// A file's bytes, valid while `owner` lives.
struct FileBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a regular file, and reads a pipe to its end.
absl::StatusOr<FileBytes> readFile(const std::string &path);

struct FileToWrite {
  std::string path;
  std::vector<std::span<const std::byte>> pieces;
};

/// Replaces no file until all are written in full. Devices and pipes, such as /dev/stdout, are written in place.
absl::Status writeFiles(std::span<const FileToWrite> files);
absl::Status writeFile(const std::string &path, std::span<const std::byte> bytes);

/// Gives the error that writing to `path` would, where that can be known beforehand.
absl::Status checkWritable(const std::string &path);

/// Whether writing to one path would replace what the other names. The file need not exist yet.
bool isSameFile(const std::string &first, const std::string &second);

} // namespace tilewright
