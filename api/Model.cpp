#include "api/Model.h"

#include "api/Names.h"
#include "tilewright/binary/Shapes.h"
#include "tilewright/tensor/Convert.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tilewright::api {
namespace {

/// The elements in the input's type; none if the argument has that type already.
absl::StatusOr<std::vector<std::byte>> convertFor(const Binding &input, const Argument &argument) {
  TILEWRIGHT_TRY(checkShape(input, argument.type, argument.shape));
  if (argument.type == input.type)
    return std::vector<std::byte>();
  absl::StatusOr<std::vector<std::byte>> converted = convertExactly(argument.bytes, argument.type, input.type);
  TILEWRIGHT_TRY(at(fmt::format("input '{}' must be {}", input.name, describe(input)), converted.status()));
  return converted;
}

absl::StatusOr<std::vector<size_t>> findOutputs(const Binary &entry,
                                                std::optional<std::span<const char *const>> names) {
  std::vector<size_t> numbers(names ? names->size() : entry.visibleOutputs().size());
  std::iota(numbers.begin(), numbers.end(), size_t{0});
  for (size_t i = 0; names && i < numbers.size(); ++i) {
    std::string_view name = (*names)[i] ? (*names)[i] : "";
    std::optional<size_t> number = findBinding(entry.visibleOutputs(), name);
    if (!number)
      return unknownBinding("output", name, entry.visibleOutputs());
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
    entry.schedules.clear();
    entry.shareWeightsOf({});
  }
}

absl::Status Model::set(const Argument &input) {
  std::vector<Binding> all;
  const Binding *best = nullptr;
  // Entry points may take one name in several shapes.
  for (const Binary &entry : entryPoints_) {
    for (const Binding &binding : entry.visibleInputs()) {
      if (!findBinding(all, binding.name))
        all.push_back(binding);
      if (binding.name == input.name && (!best || binding.admits(input.shape)))
        best = &binding;
    }
  }
  if (!best)
    return unknownBinding("input", input.name.value_or(""), all);
  TILEWRIGHT_TRY_LET(bytes, convertFor(*best, input));
  if (input.type == best->type)
    bytes.assign(input.bytes.begin(), input.bytes.end());
  std::lock_guard lock(mutex_);
  session_.set(best->name, {best->type, {input.shape.begin(), input.shape.end()}, std::move(bytes)});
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
  std::vector<const Argument *> matched(entry.visibleInputs().size());
  for (size_t unnamed = 0; const Argument &argument : arguments) {
    std::optional<size_t> number = argument.name ? findBinding(entry.visibleInputs(), *argument.name) : unnamed++;
    if (!number)
      return unknownBinding("input", *argument.name, entry.visibleInputs());
    if (*number >= matched.size())
      return absl::InvalidArgumentError(fmt::format("the number of inputs is {}, but the program has {}: {}",
                                                    arguments.size(), matched.size(),
                                                    listBindings(entry.visibleInputs())));
    if (std::exchange(matched[*number], &argument))
      return absl::InvalidArgumentError(fmt::format("input '{}' is given twice", entry.inputs[*number].name));
  }
  for (size_t i = 0; i < matched.size(); ++i)
    if (const Binding &input = entry.inputs[i]; !matched[i] && !session_.holds(input.name))
      return absl::InvalidArgumentError(fmt::format("input '{}', {}, is missing", input.name, describe(input)));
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
  Session::Shapes shapes;
  for (size_t i = 0; i < matched.size(); ++i) {
    if (!matched[i])
      continue;
    TILEWRIGHT_TRY_LET(bytes, convertFor(entry.inputs[i], *matched[i]));
    converted[i] = std::move(bytes);
    if (!entry.dimensions.empty())
      shapes[entry.inputs[i].name].assign(matched[i]->shape.begin(), matched[i]->shape.end());
  }
  TILEWRIGHT_TRY_LET(program, session_.choose(programs_[number], shapes));
  for (size_t i = 0; i < matched.size(); ++i) {
    if (!matched[i])
      continue;
    const Binding &input = program.inputs()[i];
    TILEWRIGHT_TRY(
        session_.pass(input, matched[i]->shape, matched[i]->type == input.type ? matched[i]->bytes : converted[i]));
  }
  if (!inputs.empty())
    TILEWRIGHT_TRY(queue_.levelChips());
  std::vector<std::string> warnings = session_.findNonFinite(program);
  TILEWRIGHT_TRY_LET(call, session_.enqueue(program, wanted));
  Enqueued enqueued{.call = std::move(call), .warning = fmt::to_string(fmt::join(warnings, "\n"))};
  for (size_t output : wanted)
    enqueued.names.push_back(entry.outputs[output].name);
  return enqueued;
}

} // namespace tilewright::api
