#include "runtime/Watcher.h"

#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace tilewright::runtime {
namespace {

constexpr std::chrono::milliseconds kPollInterval(200);

std::string nameOfWorker(uint32_t chip, uint32_t worker) {
  using wormhole::kFirstWorker, wormhole::kWorkerColumns;
  return fmt::format("chip {}, worker {} at ({},{})", chip, worker, kFirstWorker.x + worker % kWorkerColumns,
                     kFirstWorker.y + worker / kWorkerColumns);
}

/// Regions count from 1, as in the profile.
std::string nameOfRegion(const Binary &binary, uint32_t region) {
  if (region - 1 >= binary.regions.size() || binary.regions[region - 1].nodes.empty())
    return fmt::format("region {}", region);
  return fmt::format("region {} ({})", region, fmt::join(binary.regions[region - 1].nodes, ", "));
}

std::string textOfSite(const Binary &binary, uint32_t site) {
  return site < binary.sites.size() ? binary.sites[site] : fmt::format("unknown site {}", site);
}

template <size_t Count>
absl::Status readWords(const ChipPort &port, uint32_t worker, uint32_t address, std::array<uint32_t, Count> &words) {
  if (address % 4 != 0 || address > wormhole::kL1Bytes - sizeof words)
    return absl::DataLossError("a worker's L1 holds no watch");
  for (uint32_t &word : words) {
    TILEWRIGHT_TRY_LET(value, port.read(ChipPort::kFirstWorker + worker, std::exchange(address, address + 4)));
    word = value;
  }
  return absl::OkStatus();
}

} // namespace

std::string describeFaultAtSite(const Binary &binary, uint32_t chip, const FaultReport &fault) {
  std::string text = textOfSite(binary, fault.message - kFaultAtSite);
  if (size_t place = text.find("{}"); place != std::string::npos)
    text.replace(place, 2, std::to_string(fault.value));
  return fmt::format("{}, {}, {}", nameOfWorker(chip, fault.worker % (1U << kFaultRegionShift)),
                     nameOfRegion(binary, fault.worker >> kFaultRegionShift), text);
}

bool Watcher::look(Machine &machine, const Binary &running, uint32_t chip) {
  const ChipPort &port = machine.link(chip).port();
  std::vector<Sighting> sightings(size_t{running.gridColumns} * running.gridRows);
  if (std::exchange(seen_, &running) != &running) {
    sightings_.assign(running.mesh.chips(), {});
    for (uint32_t each = 0; each < running.mesh.chips(); ++each)
      machine.link(each).port().openWorkers(sightings.size()).IgnoreError();
  }
  auto read = [&](uint32_t worker, Sighting &sighting) -> absl::Status {
    std::array<uint32_t, sizeof(Watch) / 4> words{};
    TILEWRIGHT_TRY(readWords(port, worker, running.watchAddress, words));
    auto watch = std::bit_cast<Watch>(words);
    if (watch.regionAddress == 0)
      return absl::OkStatus();
    std::ranges::copy(watch.waypoints, sighting.waypoints.begin());
    std::array<uint32_t, 1> region{};
    TILEWRIGHT_TRY(readWords(port, worker, watch.regionAddress, region));
    sighting.region = region[0];
    TILEWRIGHT_TRY(readWords(port, worker, watch.pushedAddress, sighting.pushed));
    return readWords(port, worker, watch.poppedAddress, sighting.popped);
  };
  for (uint32_t worker = 0; worker < sightings.size(); ++worker)
    if (!read(worker, sightings[worker]).ok())
      return false;
  sightings_[chip] = std::move(sightings);
  return true;
}

void Watcher::poll(Machine &machine, const Binary &running) {
  auto now = std::chrono::steady_clock::now();
  if (seen_ == &running && now - lastPoll_ < kPollInterval)
    return;
  lastPoll_ = now;
  for (uint32_t chip = 0; chip < running.mesh.chips(); ++chip)
    if (!machine.link(chip).port().gateway())
      look(machine, running, chip);
}

std::string Watcher::describe(const Binary &binary, const Sighting &sighting) {
  std::string threads, fifos;
  for (uint32_t waypoint : sighting.waypoints)
    if (std::string text = waypoint ? textOfSite(binary, waypoint - 1) : ""; !text.empty())
      threads += "\n    " + text;
  if (threads.empty())
    return sighting.waypoints[0] ? "finished" : "no waypoint reached";
  for (uint32_t fifo = 0; fifo < kWatchedFifos; ++fifo)
    if (sighting.pushed[fifo] != 0 || sighting.popped[fifo] != 0)
      fifos += fmt::format("\n    FIFO {}: {} pushed, {} popped", fifo, sighting.pushed[fifo], sighting.popped[fifo]);
  return nameOfRegion(binary, sighting.region) + threads + fifos;
}

absl::Status Watcher::explain(const absl::Status &failure, Machine &machine, const Binary &running) {
  struct Group {
    std::string state, first;
    size_t count = 0;
  };
  std::vector<Group> groups;
  std::map<std::string, size_t> groupOf;
  std::string text = fmt::format("{}\nthe watcher saw:", messageOf(failure));
  for (uint32_t chip = 0; chip < running.mesh.chips(); ++chip) {
    if (!look(machine, running, chip))
      text +=
          fmt::format("\n  chip {} does not answer{}", chip, sightings_[chip].empty() ? "" : "; this is its last poll");
    for (uint32_t worker = 0; worker < sightings_[chip].size(); ++worker) {
      auto [entry, isNew] = groupOf.try_emplace(describe(running, sightings_[chip][worker]), groups.size());
      if (isNew)
        groups.push_back({entry->first, nameOfWorker(chip, worker)});
      ++groups[entry->second].count;
    }
  }
  // The odd ones out are the likeliest cause.
  constexpr size_t kGroupsShown = 12;
  std::ranges::sort(groups, {}, [&](const Group &group) { return std::pair(group.count, groupOf[group.state]); });
  for (const Group &group : std::span(groups).first(std::min(groups.size(), kGroupsShown)))
    text += fmt::format("\n  {}{}: {}", group.first,
                        group.count > 1 ? fmt::format(" and {} more", group.count - 1) : "", group.state);
  if (groups.size() > kGroupsShown)
    text += fmt::format("\n  and workers in {} other states", groups.size() - kGroupsShown);
  return {failure.code(), text};
}

} // namespace tilewright::runtime
