#include "tilewright/tensor/Npy.h"

#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Rank.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

namespace tilewright {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kTypeCodes[kElementTypeCount] = {"f4", "f2", "V2", "f8", "b1", "i1", "i2",
                                                            "i4", "i8", "u1", "u2", "u4", "u8"};

struct Header {
  std::optional<std::string_view> descr;
  std::optional<bool> fortranOrder;
  std::optional<std::vector<int64_t>> shape;
};

/// Reads the header's Python dictionary.
class HeaderParser {
public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> parse() {
    Header header;
    bool good = accept("{");
    while (good && !accept("}")) {
      std::optional<std::string_view> key = quoted();
      good = accept(":");
      if (key == "descr" && accept("["))
        return absl::InvalidArgumentError("structured element types are not supported");
      if (key == "descr")
        header.descr = quoted();
      else if (key == "fortran_order")
        header.fortranOrder = accept("True") ? true : accept("False") ? std::optional(false) : std::nullopt;
      else if (key == "shape")
        header.shape = tuple();
      else
        good = false;
      accept(",");
    }
    if (!good || !header.descr || !header.fortranOrder || !header.shape)
      return absl::InvalidArgumentError("the .npy header is malformed");
    return header;
  }

private:
  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token))
      return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> quoted() {
    size_t end = accept("'") ? rest_.find('\'') : accept("\"") ? rest_.find('"') : std::string_view::npos;
    if (end == std::string_view::npos)
      return std::nullopt;
    std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  std::optional<std::vector<int64_t>> tuple() {
    if (!accept("("))
      return std::nullopt;
    std::vector<int64_t> values;
    while (!accept(")")) {
      auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), values.emplace_back());
      if (error != std::errc())
        return std::nullopt;
      rest_.remove_prefix(end - rest_.data());
      accept("L"); // Python 2's suffix.
      accept(",");
    }
    return values;
  }

  std::string_view rest_;
};

void copyFromFortranOrder(const std::byte *source, Tensor &tensor) {
  size_t size = bytesOf(tensor.type);
  std::vector<int64_t> strides;
  int64_t stride = size;
  for (int64_t extent : tensor.shape) {
    strides.push_back(stride);
    stride *= extent;
  }
  std::vector<int64_t> index(tensor.shape.size());
  int64_t from = 0;
  for (size_t to = 0; to < tensor.bytes.size(); to += size) {
    std::memcpy(&tensor.bytes[to], source + from, size);
    for (size_t axis = index.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < tensor.shape[axis])
        break;
      from -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

} // namespace

absl::StatusOr<Tensor> parseNpy(std::span<const std::byte> file) {
  std::string_view text(reinterpret_cast<const char *>(file.data()), file.size());
  if (text.empty())
    return absl::InvalidArgumentError("the file is empty");
  if (!kMagic.starts_with(text.substr(0, kMagic.size())))
    return absl::InvalidArgumentError(text.starts_with("PK") ? "not a .npy file, but an archive such as .npz"
                                                             : "not a .npy file");
  absl::Status truncated = absl::InvalidArgumentError("the file is truncated within its header");
  if (text.size() < 12)
    return truncated;
  int version = static_cast<uint8_t>(text[6]);
  if (version < 1 || version > 3)
    return absl::InvalidArgumentError(fmt::format(".npy format {} is not supported, only 1 to 3", version));
  size_t headerStart = version == 1 ? 10 : 12;
  uint32_t headerBytes = 0;
  std::memcpy(&headerBytes, &text[8], headerStart - 8);
  if (headerBytes > text.size() - headerStart)
    return truncated;
  TILEWRIGHT_TRY_LET(header, HeaderParser(text.substr(headerStart, headerBytes)).parse());

  std::string_view descr = *header.descr;
  const auto *code =
      std::find(std::begin(kTypeCodes), std::end(kTypeCodes), descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0));
  if (code == std::end(kTypeCodes))
    return absl::InvalidArgumentError(fmt::format("element type '{}' is not supported", descr));
  auto type = static_cast<ElementType>(code - kTypeCodes);
  size_t size = bytesOf(type);
  if (header.shape->size() > kMaxRank)
    return absl::InvalidArgumentError(fmt::format("the tensor has more than {} dimensions", kMaxRank));
  std::optional<int64_t> count = countElements(*header.shape);
  if (!count)
    return absl::InvalidArgumentError(fmt::format("{} is not a possible shape", describe(type, *header.shape)));
  std::span<const std::byte> data = file.subspan(headerStart + headerBytes);
  // NumPy ignores a surplus, but it means a second array, or a copy in text mode that has shifted every element.
  if (size_t bytes = *count * size; data.size() != bytes)
    return absl::InvalidArgumentError(fmt::format("the file is {}: {} takes {} bytes, but there are {}",
                                                  data.size() < bytes ? "truncated" : "too long",
                                                  describe(type, *header.shape), bytes, data.size()));

  Tensor tensor = Tensor::zeros(type, *header.shape);
  if (*header.fortranOrder && *count > 0)
    copyFromFortranOrder(data.data(), tensor);
  else
    std::copy_n(data.data(), tensor.bytes.size(), tensor.bytes.data());
  if (descr.starts_with('>'))
    for (auto element = tensor.bytes.begin(); element != tensor.bytes.end(); element += size)
      std::reverse(element, element + size);
  return tensor;
}

absl::StatusOr<Tensor> readNpy(const std::string &path) {
  TILEWRIGHT_TRY_LET(file, readFile(path));
  absl::StatusOr<Tensor> tensor = parseNpy(file.bytes);
  TILEWRIGHT_TRY(at(path, tensor.status()));
  return tensor;
}

std::string npyHeader(const Tensor &tensor) {
  constexpr size_t kAlignment = 64;
  constexpr size_t kPreambleBytes = 10;
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 bytesOf(tensor.type) == 1 ? '|' : '<', kTypeCodes[static_cast<unsigned>(tensor.type)],
                                 fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  text.append(kAlignment - 1 - (kPreambleBytes + text.size()) % kAlignment, ' ');
  text += '\n';
  return std::string(kMagic) + std::string{1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)} +
         text;
}

absl::Status writeNpy(const std::string &path, const Tensor &tensor) {
  std::string header = npyHeader(tensor);
  FileToWrite file{path, {std::as_bytes(std::span(header)), tensor.bytes}};
  return writeFiles({&file, 1});
}

} // namespace tilewright
