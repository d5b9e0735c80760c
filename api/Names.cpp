#include "api/Names.h"

#include "tilewright/support/Suggest.h"

#include <fmt/format.h>

namespace tilewright {

std::string listBindings(std::span<const Binding> bindings) {
  std::string list;
  for (const Binding &binding : bindings)
    list += fmt::format("{}'{}' {}", list.empty() ? "" : ", ", binding.name, describe(binding));
  return list.empty() ? "none" : list;
}

absl::Status unknownBinding(std::string_view role, std::string_view name, std::span<const Binding> bindings) {
  std::vector<std::string_view> names;
  for (const Binding &binding : bindings)
    names.push_back(binding.name);
  return absl::InvalidArgumentError(fmt::format("there is no {0} named '{1}'{2}; the {0}s are: {3}", role, name,
                                                suggest(name, names), listBindings(bindings)));
}

} // namespace tilewright
