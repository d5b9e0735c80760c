#include "lib/target/Architectures.h"

namespace tilewright {
namespace {

/// In the order of kArchitectures.
constexpr std::array<const Description *, kArchitectures.size()> kDescriptions = {&kWormholeDescription};

} // namespace

const Description &descriptionOf(Architecture architecture) {
  return *kDescriptions.at(static_cast<size_t>(architecture));
}

std::string_view nameOf(Architecture architecture) {
  return static_cast<size_t>(architecture) < kDescriptions.size() ? descriptionOf(architecture).name : "unknown";
}

std::optional<Architecture> findArchitecture(std::string_view name) {
  for (Architecture architecture : kArchitectures)
    if (nameOf(architecture) == name)
      return architecture;
  return std::nullopt;
}

std::string listArchitectures() {
  std::string names;
  for (Architecture architecture : kArchitectures)
    names.append(names.empty() ? "" : ", ").append(nameOf(architecture));
  return names;
}

Chip describeChip(Architecture architecture, int64_t workerRows) {
  return descriptionOf(architecture).chipWith(workerRows);
}

Chip defaultChip() { return descriptionOf(kArchitectures[0]).products()[0].chip; }

} // namespace tilewright
