#include "tilewright/tensor/Safetensors.h"

#include "tilewright/tensor/Rank.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>

namespace tilewright {
namespace {

using Json = nlohmann::json;

constexpr uint64_t kMostHeaderBytes = 100'000'000;
constexpr std::string_view kMetadata = "__metadata__";
constexpr std::string_view kTypeNames[kElementTypeCount] = {"F32", "F16", "BF16", "F64", "BOOL", "I8", "I16",
                                                            "I32", "I64", "U8",   "U16", "U32",  "U64"};

absl::Status malformed(std::string_view problem) {
  return absl::InvalidArgumentError(fmt::format("not a valid .safetensors file: {}", problem));
}

std::optional<std::vector<int64_t>> countsAt(const Json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array())
    return std::nullopt;
  std::vector<int64_t> counts;
  for (const Json &count : *list) {
    if (!count.is_number_unsigned() || count.get<uint64_t>() > INT64_MAX)
      return std::nullopt;
    counts.push_back(count.get<int64_t>());
  }
  return counts;
}

} // namespace

absl::StatusOr<Safetensors> Safetensors::parse(FileBytes file) {
  uint64_t headerBytes = 0;
  if (file.bytes.size() < sizeof headerBytes)
    return malformed("it ends before its header");
  std::memcpy(&headerBytes, file.bytes.data(), sizeof headerBytes);
  std::span<const std::byte> rest = file.bytes.subspan(sizeof headerBytes);
  if (headerBytes > rest.size())
    return malformed(fmt::format("it has no room for a header of {} bytes", headerBytes));
  if (headerBytes > kMostHeaderBytes)
    return malformed(fmt::format("a header may have at most {} bytes, not {}", kMostHeaderBytes, headerBytes));
  const auto *text = reinterpret_cast<const char *>(rest.data());
  Json header = Json::parse(text, text + headerBytes, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object())
    return malformed("its header is not a JSON object");

  std::span<const std::byte> data = rest.subspan(headerBytes);
  Safetensors parsed;
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (const auto &[name, entry] : header.get_ref<const Json::object_t &>()) {
    if (name == kMetadata)
      continue;
    auto type = entry.find("dtype");
    std::optional<std::vector<int64_t>> shape = countsAt(entry, "shape"), offsets = countsAt(entry, "data_offsets");
    if (type == entry.end() || !type->is_string() || !shape || !offsets || offsets->size() != 2)
      return malformed(fmt::format("tensor '{}' needs a dtype, a shape and two data_offsets", name));
    auto [begin, end] = ranges.emplace_back((*offsets)[0], (*offsets)[1]);
    if (begin > end || static_cast<size_t>(end) > data.size())
      return malformed(fmt::format("tensor '{}' lies at {} to {}, in {} bytes of data", name, begin, end, data.size()));
    parsed.entries_[name] = {type->get<std::string>(), std::move(*shape), data.subspan(begin, end - begin)};
  }
  ranges.emplace_back(data.size(), data.size());
  std::ranges::sort(ranges);
  for (int64_t reached = 0; auto [begin, end] : ranges)
    if (begin != std::exchange(reached, end))
      return malformed(fmt::format("its tensors overlap or leave a gap before offset {}", begin));
  parsed.file_ = std::move(file);
  return parsed;
}

absl::StatusOr<Safetensors> Safetensors::read(const std::string &path) {
  TILEWRIGHT_TRY_LET(file, readFile(path));
  absl::StatusOr<Safetensors> parsed = parse(file);
  TILEWRIGHT_TRY(at(path, parsed.status()));
  return parsed;
}

std::vector<std::string> Safetensors::names() const {
  std::vector<std::string> names;
  for (const auto &[name, entry] : entries_)
    names.push_back(name);
  return names;
}

absl::StatusOr<Tensor> Safetensors::tensor(const std::string &name) const {
  if (!contains(name))
    return absl::NotFoundError(fmt::format("there is no tensor '{}'", name));
  const Entry &entry = entries_.at(name);
  const auto *known = std::ranges::find(kTypeNames, entry.type);
  if (known == std::end(kTypeNames))
    return absl::InvalidArgumentError(fmt::format("tensor '{}' has the unsupported type {}", name, entry.type));
  if (entry.shape.size() > kMaxRank)
    return absl::InvalidArgumentError(fmt::format("tensor '{}' has more than {} dimensions", name, kMaxRank));
  auto type = static_cast<ElementType>(known - kTypeNames);
  if (std::optional<int64_t> count = countElements(entry.shape); !count || *count * bytesOf(type) != entry.bytes.size())
    return malformed(
        fmt::format("tensor '{}', {}, has {} bytes", name, describe(type, entry.shape), entry.bytes.size()));
  return Tensor{type, entry.shape, {entry.bytes.begin(), entry.bytes.end()}};
}

absl::StatusOr<std::string> safetensorsHeader(std::span<NamedTensor> tensors) {
  std::ranges::sort(tensors, {},
                    [](const NamedTensor &each) { return std::pair(8 - bytesOf(each.tensor->type), each.name); });
  Json header = Json::object();
  size_t offset = 0;
  for (const auto &[name, tensor] : tensors) {
    if (name == kMetadata || header.contains(name))
      return absl::InvalidArgumentError(fmt::format("the name '{}' is taken in this .safetensors file", name));
    header[name] = {{"dtype", kTypeNames[static_cast<unsigned>(tensor->type)]},
                    {"shape", tensor->shape},
                    {"data_offsets", {offset, offset + tensor->bytes.size()}}};
    offset += tensor->bytes.size();
  }
  std::string text = header.dump(-1, ' ', false, Json::error_handler_t::replace);
  uint64_t length = (text.size() + 7) / 8 * 8;
  text.resize(length, ' ');
  return std::string(reinterpret_cast<const char *>(&length), sizeof length) + text;
}

} // namespace tilewright
