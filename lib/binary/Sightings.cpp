#include "tilewright/binary/Sightings.h"

#include <set>

namespace tilewright {

std::vector<std::string> describeSightings(std::span<const Lookout> lookouts, std::span<const Finiteness> seen) {
  std::vector<std::string> lines;
  std::set<Finiteness> told;
  bool hasToldOfProduct = false;
  for (size_t i = 0; i < lookouts.size(); ++i) {
    if (seen[i] == Finiteness::Finite)
      continue;
    bool isFirstProduct = lookouts[i].isMultiplied && !hasToldOfProduct;
    hasToldOfProduct |= isFirstProduct;
    if (!told.insert(seen[i]).second && !isFirstProduct)
      continue;
    std::string &line = lines.emplace_back(lookouts[i].text);
    // A node's name comes first, and may have braces of its own.
    if (size_t place = line.rfind("{}"); place != std::string::npos)
      line.replace(place, 2, seen[i] == Finiteness::Nan ? "a NaN" : "an infinity");
    if (lookouts[i].isMultiplied)
      line += ", which the matrix unit takes for a large number";
  }
  return lines;
}

} // namespace tilewright
