#pragma once

// What a user who mistyped a name may have meant.

#include <algorithm>
#include <cctype>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn one into the other, in any case.
inline size_t editDistance(std::string_view first, std::string_view second) {
  auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(first[i - 1])) ==
           std::tolower(static_cast<unsigned char>(second[j - 1]));
  };
  std::vector<size_t> older, previous, row(second.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= first.size(); ++i) {
    older.swap(previous);
    previous = row;
    row[0] = i;
    for (size_t j = 1; j <= second.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + !same(i, j)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j))
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

/// " (did you mean 'NAME'?)" with the nearest of `names`, or nothing if none is near.
template <typename Names>
std::string suggest(std::string_view mistyped, Names &&names) {
  constexpr size_t kLongestCompared = 256;
  std::string nearest;
  size_t least = mistyped.size() / 3 + 1;
  for (const auto &each : names) {
    std::string_view name(each.data(), each.size());
    if (std::max(name.size(), mistyped.size()) > kLongestCompared)
      continue;
    if (size_t distance = editDistance(mistyped, name); distance < least) {
      least = distance;
      nearest = name;
    }
  }
  return nearest.empty() ? "" : " (did you mean '" + nearest + "'?)";
}

} // namespace tilewright
