// The figures of the HTML report. Report.js draws them.

#include "tools/tt-exec/Profile.h"

#include <nlohmann/json.hpp>

namespace tilewright {

std::span<const std::byte> reportPage();
std::span<const std::byte> reportScript();

namespace exec {
namespace {

using Json = nlohmann::json;

/// What a unit does in a cycle, with a product and its sum as two operations: 8x16 by 16x16, and 32 lanes.
constexpr int kMatrixOperations = 2 * 8 * 16 * 16, kVectorOperations = 2 * 32;

Json describeRegion(const Profile &profile, size_t number, const RegionFigures &figures) {
  auto byWorker = [&](auto figure) {
    std::vector<uint64_t> values;
    for (const Span &span : profile.spans[number])
      values.push_back(figure(span));
    return values;
  };
  Json region = {{"place", profile.numbers[number]},
                 {"kernel", profile.regions[number].kernel},
                 {"nodes", profile.regions[number].nodes},
                 {"begin", figures.begin},
                 {"end", figures.end},
                 {"longest", figures.longest},
                 {"wait", figures.waiting},
                 {"bound", figures.bound},
                 {"inside", byWorker([](const Span &span) { return span.end - span.begin; })}};
  constexpr std::pair<const char *, Activity> kShown[] = {{"matrix", Activity::Matrix},
                                                          {"vector", Activity::Vector},
                                                          {"nocIn", Activity::NocIn},
                                                          {"nocOut", Activity::NocOut},
                                                          {"dram", Activity::Dram}};
  for (auto [name, activity] : kShown) {
    region[name] = byWorker([&](const Span &span) { return span[activity]; });
    for (size_t worker = 0; activity >= Activity::NocIn && worker < figures.moved.size(); ++worker)
      region[name][worker] = figures.moved[worker][static_cast<size_t>(activity)];
  }
  return region;
}

Json describeLaunch(const Profile &profile, const Binary &binary, const std::string &title) {
  Json regions = Json::array(), liveRanges = Json::array();
  for (const RegionFigures &figures : figuresOf(profile))
    regions.push_back(describeRegion(profile, regions.size(), figures));
  // The profile's first region is the start of the launch.
  for (const auto &[memory, first, last] : binary.liveRanges)
    if (first <= last && last < binary.regions.size())
      liveRanges.push_back({{"name", memory.name},
                            {"address", memory.address},
                            {"size", memory.size},
                            {"first", first + 1},
                            {"last", last + 1}});
  return {{"title", title},
          {"target", binary.target},
          {"precision", binary.precision},
          {"mesh", binary.mesh.extents},
          {"columns", binary.gridColumns},
          {"rows", binary.gridRows},
          {"firstWorker", {wormhole::kFirstWorker.x, wormhole::kFirstWorker.y}},
          {"isModelled", profile.hasActivity},
          {"l1Bytes", wormhole::kL1Bytes},
          {"peak",
           {{"matrix", kMatrixOperations},
            {"vector", kVectorOperations},
            {"noc", wormhole::noc::kFlitBytes},
            {"dram", wormhole::kDramBytesPerCycle}}},
          {"least",
           {{"matrix", binary.limits.matrixCycles},
            {"vector", binary.limits.vectorCycles},
            {"dramBytes", binary.limits.dramBytes}}},
          {"regions", regions},
          {"liveRanges", liveRanges}};
}

std::string textOf(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

} // namespace

std::string formatHtml(const Profile &profile, const Binary &binary, const std::string &title) {
  std::string page = textOf(reportPage()) + "<script>\nconst launch = ";
  // Names come from the model, and none may end the script or open a comment.
  for (char letter : describeLaunch(profile, binary, title).dump(-1, ' ', false, Json::error_handler_t::replace))
    page += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  return page + ";\n" + textOf(reportScript()) + "</script>\n";
}

} // namespace exec
} // namespace tilewright
