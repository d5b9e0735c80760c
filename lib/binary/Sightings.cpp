#include "tilewright/binary/Sightings.h"

#include <algorithm>
#include <cstring>

namespace tilewright {

std::vector<std::string> describeSightings(std::span<const Lookout> lookouts, std::span<const std::byte> seen) {
  std::vector<std::string> lines;
  // Rounding turns a NaN into an infinity, so those after one are no news.
  Finiteness told = Finiteness::Finite;
  bool hasToldOfProduct = false;
  for (size_t i = 0; i < lookouts.size(); ++i) {
    Finiteness worst{};
    std::memcpy(&worst, &seen[i * sizeof worst], sizeof worst);
    if (worst == Finiteness::Finite)
      continue;
    bool isFirstProduct = lookouts[i].isMultiplied && !hasToldOfProduct;
    hasToldOfProduct |= isFirstProduct;
    if (worst <= told && !isFirstProduct)
      continue;
    told = std::max(told, worst);
    std::string &line = lines.emplace_back(lookouts[i].text);
    // A node's name comes first, and may have braces of its own.
    if (size_t place = line.rfind("{}"); place != std::string::npos)
      line.replace(place, 2, worst == Finiteness::Nan ? "a NaN" : "an infinity");
    if (lookouts[i].isMultiplied)
      line += ", which the matrix unit takes for a large number";
  }
  return lines;
}

} // namespace tilewright
