#include "api/Model.h"

#include "api/Names.h"
#include "tilewright/tensor/Convert.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tilewright::api {
namespace {

/// The elements in the input's type; none if the argument has that type already.
absl::StatusOr<std::vector<std::byte>> convertFor(const Binding &input, const Argument &argument) {
  if (!std::ranges::equal(argument.shape, input.shape))
    return absl::InvalidArgumentError("input " + messageOf(checkType(input, argument.type, argument.shape)));
  if (argument.type == input.type)
    return std::vector<std::byte>();
  absl::StatusOr<std::vector<std::byte>> converted = convertExactly(argument.bytes, argument.type, input.type);
  TILEWRIGHT_TRY(
      at(fmt::format("input '{}' must be {}", input.name, describe(input.type, input.shape)), converted.status()));
  return converted;
}

absl::StatusOr<std::vector<size_t>> findOutputs(const Binary &entry,
                                                std::optional<std::span<const char *const>> names) {
  std::vector<size_t> numbers(names ? names->size() : entry.outputs.size());
  std::iota(numbers.begin(), numbers.end(), size_t{0});
  for (size_t i = 0; names && i < numbers.size(); ++i) {
    std::string_view name = (*names)[i] ? (*names)[i] : "";
    std::optional<size_t> number = findBinding(entry.outputs, name);
    if (!number)
      return unknownBinding("output", name, entry.outputs);
    numbers[i] = *number;
  }
  return numbers;
}

} // namespace

Model::Model(const Device &device, std::vector<Binary> entryPoints, std::vector<Program> programs)
    : entryPoints_(std::move(entryPoints)), programs_(std::move(programs)), queue_(device.queue(0)), session_(device) {
  for (Binary &entry : entryPoints_) {
    entry.segments.clear();
    entry.probe = nullptr;
    entry.shareWeightsOf({});
  }
}

absl::Status Model::set(const Argument &input) {
  std::vector<Binding> all;
  const Binding *best = nullptr;
  // Entry points may take one name in several shapes.
  for (const Binary &entry : entryPoints_) {
    for (const Binding &binding : entry.inputs) {
      if (!findBinding(all, binding.name))
        all.push_back(binding);
      if (binding.name == input.name && (!best || std::ranges::equal(binding.shape, input.shape)))
        best = &binding;
    }
  }
  if (!best)
    return unknownBinding("input", input.name.value_or(""), all);
  TILEWRIGHT_TRY_LET(bytes, convertFor(*best, input));
  if (input.type == best->type)
    bytes.assign(input.bytes.begin(), input.bytes.end());
  std::lock_guard lock(mutex_);
  session_.set(best->name, {best->type, best->shape, std::move(bytes)});
  return absl::OkStatus();
}

absl::StatusOr<size_t> Model::findEntry(const char *name) const {
  if (name)
    return findEntryPoint(entryPoints_, name);
  if (entryPoints_.size() > 1)
    return absl::InvalidArgumentError(fmt::format("the model has {} entry points, such as '{}'; name one",
                                                  entryPoints_.size(), entryPoints_[0].name));
  return 0;
}

absl::StatusOr<std::vector<const Argument *>> Model::match(const Binary &entry,
                                                           std::span<const Argument> arguments) const {
  std::vector<const Argument *> matched(entry.inputs.size());
  for (size_t unnamed = 0; const Argument &argument : arguments) {
    std::optional<size_t> number = argument.name ? findBinding(entry.inputs, *argument.name) : unnamed++;
    if (!number)
      return unknownBinding("input", *argument.name, entry.inputs);
    if (*number >= matched.size())
      return absl::InvalidArgumentError(fmt::format("the number of inputs is {}, but the program has {}: {}",
                                                    arguments.size(), matched.size(), listBindings(entry.inputs)));
    if (std::exchange(matched[*number], &argument))
      return absl::InvalidArgumentError(fmt::format("input '{}' is given twice", entry.inputs[*number].name));
  }
  for (size_t i = 0; i < matched.size(); ++i)
    if (const Binding &input = entry.inputs[i]; !matched[i] && !session_.holds(input.name))
      return absl::InvalidArgumentError(
          fmt::format("input '{}', {}, is missing", input.name, describe(input.type, input.shape)));
  return matched;
}

absl::StatusOr<Enqueued> Model::enqueue(const char *name, std::span<const Argument> inputs,
                                        std::optional<std::span<const char *const>> outputs) {
  TILEWRIGHT_TRY_LET(number, findEntry(name));
  const Binary &entry = entryPoints_[number];
  TILEWRIGHT_TRY_LET(wanted, findOutputs(entry, outputs));
  std::lock_guard lock(mutex_);
  TILEWRIGHT_TRY_LET(matched, match(entry, inputs));
  std::vector<std::vector<std::byte>> converted(matched.size());
  for (size_t i = 0; i < matched.size(); ++i) {
    if (!matched[i])
      continue;
    TILEWRIGHT_TRY_LET(bytes, convertFor(entry.inputs[i], *matched[i]));
    converted[i] = std::move(bytes);
  }
  for (size_t i = 0; i < matched.size(); ++i) {
    if (!matched[i])
      continue;
    const Binding &input = entry.inputs[i];
    TILEWRIGHT_TRY(session_.pass(input, matched[i]->type == input.type ? matched[i]->bytes : converted[i]));
  }
  if (!inputs.empty())
    TILEWRIGHT_TRY(queue_.levelChips());
  std::vector<std::string> warnings = session_.findNonFinite(programs_[number]);
  TILEWRIGHT_TRY_LET(call, session_.enqueue(programs_[number], wanted));
  Enqueued enqueued{.call = std::move(call), .warning = fmt::to_string(fmt::join(warnings, "\n"))};
  for (size_t output : wanted)
    enqueued.names.push_back(entry.outputs[output].name);
  return enqueued;
}

} // namespace tilewright::api
