#include "tools/tt-accuracy/Findings.h"

#include "tilewright/tensor/Convert.h"

#include "llvm/Support/JSON.h"
#include <fmt/format.h>

#include <cmath>
#include <map>

namespace tilewright::accuracy {
namespace {

/// Models mask with the lowest float as they would with an infinity, and its rounding would hide every other error.
constexpr double kLeastInfinity = 1e30;

double valueAt(const Tensor &tensor, size_t position) {
  auto value = static_cast<double>(numberAt(tensor, position));
  return std::abs(value) >= kLeastInfinity ? std::copysign(INFINITY, value) : value;
}

struct Measure {
  std::string_view name;
  double (Error::*of)() const;
  double tolerance;
};

std::string formatTable(std::string_view title, std::span<const NodeErrors> nodes) {
  std::string text = fmt::format("\n{}\n{:>20}{:>22}\n{:>10}{:>10}{:>12}{:>10}  node\n", title, "own error",
                                 "with inherited", "relative", "absolute", "relative", "absolute");
  for (const auto &[name, own, total] : nodes)
    text += fmt::format("{:>10.2e}{:>10.2e}{:>12.2e}{:>10.2e}  {}\n", own.relative(), own.absolute(), total.relative(),
                        total.absolute(), name);
  return text;
}

/// JSON has no infinity.
llvm::json::Object describe(const Error &error) {
  auto number = [](double value) { return std::isfinite(value) ? llvm::json::Value(value) : nullptr; };
  return llvm::json::Object{{"relative", number(error.relative())}, {"absolute", number(error.absolute())}};
}

} // namespace

void Error::add(const Tensor &actual, const Tensor &expected) {
  if (actual.shape != expected.shape) {
    largest_ = squaredErrors_ = INFINITY;
    return;
  }
  for (size_t position = 0, count = actual.bytes.size() / bytesOf(actual.type); position < count; ++position) {
    double got = valueAt(actual, position), wanted = valueAt(expected, position);
    double error = got == wanted || (std::isnan(got) && std::isnan(wanted)) ? 0
                   : std::isfinite(got - wanted)                            ? std::abs(got - wanted)
                                                                            : INFINITY;
    largest_ = std::max(largest_, error);
    squaredErrors_ += error * error;
    squaredValues_ += std::isfinite(wanted) ? wanted * wanted : 0;
  }
}

double Error::relative() const { return squaredErrors_ == 0 ? 0 : std::sqrt(squaredErrors_ / squaredValues_); }

std::string formatText(const Findings &findings, const Presentation &presentation) {
  const std::vector<NodeErrors> &nodes = findings.nodes;
  std::string firsts, tables;
  for (const Measure &measure : {Measure{"relative", &Error::relative, presentation.relativeTolerance},
                                 Measure{"absolute", &Error::absolute, presentation.absoluteTolerance}}) {
    auto sizeOf = [&](const NodeErrors &node) { return (node.own.*measure.of)(); };
    auto first = llvm::find_if(nodes, [&](const NodeErrors &node) { return sizeOf(node) > measure.tolerance; });
    firsts += fmt::format("First node with an own {} error over {}: {}\n", measure.name, measure.tolerance,
                          first == nodes.end() ? "none" : fmt::format("{} ({:.2e})", first->name, sizeOf(*first)));
    std::multimap<double, const NodeErrors *, std::greater<>> sorted;
    for (const NodeErrors &node : nodes)
      sorted.emplace(sizeOf(node), &node);
    std::vector<NodeErrors> worst;
    for (auto place = sorted.begin(); place != sorted.end() && worst.size() < presentation.worst; ++place)
      worst.push_back(*place->second);
    if (!worst.empty())
      tables += formatTable(fmt::format("The worst of {} nodes by {} error", nodes.size(), measure.name), worst);
  }
  for (const std::string &sighting : findings.sightings)
    firsts += "Not finite: " + sighting + "\n";
  if (presentation.listsAll)
    tables += formatTable("All nodes, in order", findings.nodes);
  tables += fmt::format("\nThe outputs of the whole program\n{:>10}{:>10}  output\n", "relative", "absolute");
  for (const auto &[name, error] : findings.outputs)
    tables += fmt::format("{:>10.2e}{:>10.2e}  {}\n", error.relative(), error.absolute(), name);
  return firsts + tables + "\n--precision=NODE=f32 raises a node's precision, here and in tt-compile.\n";
}

std::string formatJson(const Findings &findings) {
  using namespace llvm::json;
  Array nodes, outputs, sightings;
  auto text = [](const std::string &name) { return isUTF8(name) ? name : fixUTF8(name); };
  for (const auto &[name, own, total] : findings.nodes)
    nodes.push_back(Object{{"name", text(name)}, {"own", describe(own)}, {"total", describe(total)}});
  for (const auto &[name, error] : findings.outputs)
    outputs.push_back(Object{{"name", text(name)}, {"total", describe(error)}});
  for (const std::string &sighting : findings.sightings)
    sightings.push_back(text(sighting));
  return llvm::formatv("{0:2}\n", llvm::json::Value(Object{{"nodes", std::move(nodes)},
                                                           {"outputs", std::move(outputs)},
                                                           {"not_finite", std::move(sightings)}}));
}

} // namespace tilewright::accuracy
