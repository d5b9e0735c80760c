#include "tools/tt-exec/Profile.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace tilewright::exec {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kThreadNames[kWorkerThreads] = {"reader", "unpack", "math", "pack", "writer"};

double microseconds(int64_t cycles) { return static_cast<double>(cycles) * 1e6 / wormhole::kClockHertz; }

/// Each worker is a process. Events are written as they come, since a large model has a million.
class Trace {
public:
  void name(std::string_view what, size_t process, size_t thread, const std::string &name) {
    add({{"ph", "M"}, {"name", what}, {"pid", process}, {"tid", thread}, {"args", {{"name", name}}}});
  }
  void slice(size_t process, size_t thread, const std::string &name, int64_t begin, int64_t end, Json details) {
    add({{"ph", "X"},
         {"name", name},
         {"pid", process},
         {"tid", thread},
         {"ts", microseconds(begin)},
         {"dur", microseconds(end - begin)},
         {"args", std::move(details)}});
  }
  void counters(size_t process, std::string_view name, int64_t time, Json values) {
    add({{"ph", "C"}, {"name", name}, {"pid", process}, {"ts", microseconds(time)}, {"args", std::move(values)}});
  }
  std::string finish() { return std::move(text_) + "\n]}\n"; }

private:
  void add(const Json &event) {
    text_ += text_.empty() ? R"({"displayTimeUnit":"ns","traceEvents":[)"
                             "\n"
                           : ",\n";
    text_ += event.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  std::string text_;
};

Json busyCyclesOf(const Span &span, size_t thread) {
  const Json all[kWorkerThreads] = {
      {{"core cycles", span[Activity::CoreB]}},
      {{"unpacker cycles", span[Activity::Unpack]}},
      {{"matrix cycles", span[Activity::Matrix]}, {"vector cycles", span[Activity::Vector]}},
      {{"packer cycles", span[Activity::Pack]}},
      {{"core cycles", span[Activity::CoreNc]}}};
  return all[thread];
}

void addWorker(Trace &trace, const Profile &profile, size_t worker) {
  size_t process = worker + 1;
  auto idOf = [&](size_t thread) { return process * kWorkerThreads + thread + (1 << 20); };
  trace.name("process_name", process, 0,
             fmt::format("chip {} worker {}", worker / profile.workersPerChip, worker % profile.workersPerChip));
  for (size_t thread = 0; thread < kWorkerThreads; ++thread)
    trace.name("thread_name", process, idOf(thread), std::string(kThreadNames[thread]));
  int64_t before = 0;
  for (size_t region = 0; region < profile.regions.size(); ++region) {
    const Span &span = profile.spans[region][worker];
    std::string title = titleOf(profile.regions[region]);
    for (size_t thread = 0; thread < kWorkerThreads; ++thread) {
      Json details = profile.hasActivity ? busyCyclesOf(span, thread) : Json::object();
      details["region"] = profile.numbers[region];
      trace.slice(process, idOf(thread), title, span.begin, span.threadEnds[thread], std::move(details));
    }
    auto rate = [&](Activity bytes) {
      return static_cast<double>(span[bytes]) / static_cast<double>(std::max<int64_t>(span.end - before, 1));
    };
    if (profile.hasActivity)
      trace.counters(process, "NoC bytes per cycle", before,
                     {{"in", rate(Activity::NocIn)}, {"out", rate(Activity::NocOut)}, {"DRAM", rate(Activity::Dram)}});
    before = span.end;
  }
  if (profile.hasActivity)
    trace.counters(process, "NoC bytes per cycle", before, {{"in", 0}, {"out", 0}, {"DRAM", 0}});
}

} // namespace

std::string formatTrace(const Profile &profile) {
  Trace trace;
  for (size_t worker = 0; worker < profile.spans[0].size(); ++worker)
    addWorker(trace, profile, worker);
  return trace.finish();
}

} // namespace tilewright::exec
