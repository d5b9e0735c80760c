#include "tilewright/target/Target.h"

#include "lib/target/Architectures.h"
#include "tilewright/target/Lookup.h"
#include "tilewright/tensor/Files.h"
#include "tilewright/tensor/Status.h"

#include "absl/strings/match.h"
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <set>

namespace tilewright {
namespace {

using nlohmann::json;

bool read(const json &value, uint32_t &number) {
  if (!value.is_number_unsigned() || value.get<uint64_t>() > UINT32_MAX)
    return false;
  number = value.get<uint32_t>();
  return true;
}

bool read(const json &value, bool &flag) {
  flag = value.is_boolean() && value.get<bool>();
  return value.is_boolean();
}

template <typename Item>
bool read(const json &value, std::array<Item, 2> &pair) {
  return value.is_array() && value.size() == 2 && read(value[0], pair[0]) && read(value[1], pair[1]);
}

/// The rows that products of an architecture have.
std::set<int64_t> workerRowsOf(Architecture architecture) {
  std::set<int64_t> rows;
  for (const Target &product : descriptionOf(architecture).products())
    rows.insert(product.chip.workerRows);
  return rows;
}

absl::Status readField(const std::string &key, const json &value, Target &target) {
  auto expect = [&](bool isRead, std::string_view form) {
    return isRead ? absl::OkStatus() : absl::InvalidArgumentError(fmt::format("\"{}\" must be {}", key, form));
  };
  if (key == "mesh")
    return expect(read(value, target.mesh.extents), "two whole numbers, such as [2, 4]");
  if (key == "links")
    return expect(read(value, target.mesh.links), "a whole number");
  if (key == "rings")
    return expect(read(value, target.mesh.rings), "two booleans, such as [true, false]");
  if (key == "worker_rows") {
    std::set<int64_t> possible = workerRowsOf(target.chip.architecture);
    uint32_t rows = 0;
    TILEWRIGHT_TRY(
        expect(read(value, rows) && possible.contains(rows), fmt::format("{}", fmt::join(possible, " or "))));
    target.chip = describeChip(target.chip.architecture, rows);
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(fmt::format("unknown key \"{}\"; use mesh, links, rings and worker_rows", key));
}

absl::StatusOr<Target> parse(std::span<const std::byte> bytes) {
  const auto *text = reinterpret_cast<const char *>(bytes.data());
  json description;
  try {
    description = json::parse(text, text + bytes.size(), nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const json::exception &error) {
    std::string_view message = error.what();
    return absl::InvalidArgumentError(std::string(message.substr(message.find(' ') + 1)));
  }
  if (!description.contains("mesh"))
    return absl::InvalidArgumentError(R"(a target is an object such as {"mesh": [2, 4]})");
  Target target;
  target.chip = describeChip(target.chip.architecture, *workerRowsOf(target.chip.architecture).begin());
  for (const auto &item : description.items())
    TILEWRIGHT_TRY(readField(item.key(), item.value(), target));
  TILEWRIGHT_TRY(verify(target.mesh));
  target.name = "mesh " + target.mesh.shape();
  return target;
}

} // namespace

std::string Mesh::shape() const { return fmt::format("{}x{}", extents[0], extents[1]); }

absl::Status verify(const Mesh &mesh) {
  if (uint64_t chips = uint64_t{mesh.extents[0]} * mesh.extents[1]; chips == 0 || chips > kMaxChips)
    return absl::InvalidArgumentError(fmt::format("a mesh has 1 to {} chips, not {}", kMaxChips, mesh.shape()));
  if (mesh.links == 0 || mesh.links > kMaxLinks)
    return absl::InvalidArgumentError(fmt::format("neighbours share 1 to {} links, not {}", kMaxLinks, mesh.links));
  return absl::OkStatus();
}

absl::StatusOr<Target> findTarget(std::string_view name) {
  std::vector<std::string> names;
  for (Architecture architecture : kArchitectures) {
    for (const Target &product : descriptionOf(architecture).products()) {
      if (product.name == name)
        return product;
      names.push_back(product.name);
    }
  }
  if (!absl::EndsWithIgnoreCase({name.data(), name.size()}, ".json"))
    return absl::InvalidArgumentError(
        fmt::format("unknown target '{}'; use {} or a .json file", name, fmt::join(names, ", ")));
  TILEWRIGHT_TRY_LET(file, readFile(std::string(name)));
  absl::StatusOr<Target> target = parse(file.bytes);
  TILEWRIGHT_TRY(at(name, target.status()));
  return target;
}

} // namespace tilewright
