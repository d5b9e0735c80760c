#include "tools/common/TensorFiles.h"

#include "api/Names.h"
#include "tilewright/binary/Shapes.h"
#include "tilewright/tensor/Convert.h"
#include "tilewright/tensor/Npy.h"
#include "tilewright/tensor/Safetensors.h"
#include "tilewright/tensor/Status.h"
#include "tools/common/Literal.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace tilewright {
namespace {

/// `share` gives a .safetensors file without a name to those of the bindings without a file that it suits.
absl::StatusOr<Paths> assignFiles(std::string_view role, std::span<const std::string> arguments,
                                  std::span<const Binding> bindings,
                                  const std::function<absl::Status(const std::string &, Paths &)> &share) {
  Paths files(bindings.size());
  std::vector<std::string> unnamed;
  for (const std::string &argument : arguments) {
    // Names and paths may both hold '=', so the longest name that fits wins. A model may list an output twice.
    std::optional<size_t> named;
    for (size_t i = 0; i < bindings.size(); ++i)
      if (argument.starts_with(bindings[i].name + '=') &&
          (!named || bindings[i].name.size() > bindings[*named].name.size() ||
           (bindings[i].name == bindings[*named].name && files[*named])))
        named = i;
    if (named && files[*named])
      return absl::InvalidArgumentError(fmt::format("{} '{}' is given twice", role, bindings[*named].name));
    if (named) {
      files[*named] = argument.substr(bindings[*named].name.size() + 1);
      if (files[*named]->empty())
        return absl::InvalidArgumentError(fmt::format("{} '{}' needs a file", role, bindings[*named].name));
      continue;
    }
    // What looks like a name is part of a path only if the file system says so.
    std::string folder = std::filesystem::path(argument).parent_path();
    std::error_code error;
    size_t equals = argument.find('=');
    if (equals != std::string::npos && !std::filesystem::exists(argument, error) &&
        !(!folder.empty() && std::filesystem::is_directory(folder, error)))
      return unknownBinding(role, argument.substr(0, equals), bindings);
    unnamed.push_back(argument);
  }

  for (const std::string &path : unnamed)
    if (isSafetensors(path))
      TILEWRIGHT_TRY(share(path, files));
  std::erase_if(unnamed, isSafetensors);
  if (!unnamed.empty() &&
      unnamed.size() != static_cast<size_t>(std::ranges::count(files, std::optional<std::string>())))
    return absl::InvalidArgumentError(fmt::format("the number of {}s is {}, but the program has {}: {}", role,
                                                  arguments.size(), bindings.size(), listBindings(bindings)));
  auto next = unnamed.begin();
  for (std::optional<std::string> &file : files)
    if (!file && next != unnamed.end())
      file = *next++;
  return files;
}

/// For files that are read. `option` is the one that names them.
absl::StatusOr<Paths> assignSources(std::string_view role, std::string_view option,
                                    std::span<const std::string> arguments, std::span<const Binding> bindings) {
  return assignFiles(role, arguments, bindings, [&](const std::string &path, Paths &files) -> absl::Status {
    TILEWRIGHT_TRY_LET(file, Safetensors::read(path));
    if (std::ranges::none_of(bindings, [&](const Binding &binding) { return file.contains(binding.name); }))
      return absl::InvalidArgumentError(
          fmt::format("{0}: no tensor in it has the name of an {1}; use {2}=NAME=FILE. The {1}s are: {3}", path, role,
                      option, listBindings(bindings)));
    for (size_t i = 0; i < bindings.size(); ++i)
      if (!files[i] && file.contains(bindings[i].name))
        files[i] = path;
    return absl::OkStatus();
  });
}

} // namespace

bool isSafetensors(std::string_view path) { return path.ends_with(".safetensors"); }

absl::StatusOr<Paths> assignInputs(std::span<const std::string> arguments, std::span<const Binding> inputs) {
  return assignSources("input", "--input", arguments, inputs);
}

absl::StatusOr<Paths> assignExpected(std::span<const std::string> arguments, std::span<const Binding> outputs) {
  return assignSources("output", "--expect", arguments, outputs);
}

absl::StatusOr<Paths> assignOutputs(std::span<const std::string> arguments, std::span<const Binding> outputs) {
  return assignFiles("output", arguments, outputs, [&](const std::string &path, Paths &files) {
    if (std::ranges::find(files, std::optional<std::string>()) == files.end())
      return absl::InvalidArgumentError(fmt::format("{}: no output is left for it; use --output=NAME=FILE", path));
    for (size_t i = 0; i < outputs.size(); ++i)
      if (!files[i] && findBinding(outputs, outputs[i].name) == i)
        files[i] = path;
    return absl::OkStatus();
  });
}

absl::StatusOr<Tensor> readTensor(const std::string &path, const Binding &binding) {
  if (isLiteral(path))
    return parseLiteral(path, binding);
  if (!isSafetensors(path))
    return readNpy(path);
  TILEWRIGHT_TRY_LET(file, Safetensors::read(path));
  std::vector<std::string> names = file.names();
  absl::StatusOr<Tensor> tensor = file.tensor(names.size() == 1 ? names[0] : binding.name);
  TILEWRIGHT_TRY(at(path, tensor.status()));
  return tensor;
}

absl::Status missingInput(const Binding &input, std::string_view alternative) {
  return absl::InvalidArgumentError(fmt::format("input '{0}', {1}, is missing; pass --input={0}=FILE.npy{2}",
                                                input.name, describe(input), alternative));
}

absl::StatusOr<Tensor> readInput(const std::string &path, const Binding &input) {
  absl::StatusOr<Tensor> tensor = readTensor(path, input);
  TILEWRIGHT_TRY(tensor.status());
  TILEWRIGHT_TRY(at(path, checkShape(input, tensor->type, tensor->shape)));
  tensor = convertExactly(std::move(*tensor), input.type);
  TILEWRIGHT_TRY(at(fmt::format("{}: input '{}' must be {}", path, input.name, describe(input)), tensor.status()));
  return tensor;
}

absl::StatusOr<std::vector<FileToWrite>> layOutFiles(std::span<const TensorToWrite> tensors,
                                                     std::deque<std::string> &headers) {
  auto keep = [&](std::string text) { return std::as_bytes(std::span(headers.emplace_back(std::move(text)))); };
  std::vector<FileToWrite> files;
  std::map<std::string, std::vector<NamedTensor>> shared;
  for (const auto &[path, name, tensor] : tensors) {
    if (isSafetensors(path))
      shared[path].push_back({name, tensor});
    else
      files.push_back({path, {keep(npyHeader(*tensor)), tensor->bytes}});
  }
  for (auto &[path, named] : shared) {
    absl::StatusOr<std::string> header = safetensorsHeader(named);
    TILEWRIGHT_TRY(at(path, header.status()));
    files.push_back({path, {keep(*header)}});
    for (const NamedTensor &each : named)
      files.back().pieces.emplace_back(each.tensor->bytes);
  }
  return files;
}

} // namespace tilewright
