#include "simulator/System.h"

#include "simulator/Fault.h"
#include "simulator/VendorFirmware.h"
#include "tilewright/target/Lookup.h"

namespace tilewright::simulator {
namespace {

namespace ethernet = wormhole::ethernet;

/// Brings the host back within milliseconds, as it may watch the time, or a word on the device.
constexpr uint32_t kEventsPerRun = 4096;
/// A serial number.
constexpr uint32_t kFirstBoard = 0x61832001;

/// Whether the mesh is one n300 board, or the four of a T3000. Only one chip of a board has PCIe.
bool consistsOfBoards(const Mesh &mesh) { return mesh == Mesh{{1, 2}} || mesh == Mesh{{2, 4}}; }

/// Chips differ in the rows that they lack.
uint32_t harvestingOf(uint32_t chip, uint32_t firstMask) {
  constexpr uint32_t kRows = wormhole::kWorkerRowsUnharvested;
  uint32_t shifted = firstMask << chip % kRows;
  return (shifted | shifted >> kRows) & ((1U << kRows) - 1);
}

} // namespace

System::System(const SimulatorOptions &options)
    : trouble_(options.longestLinkDelay, options.linkDropPeriod, options.seed) {
  const Mesh &mesh = options.mesh;
  if (absl::Status status = verify(mesh); !status.ok())
    fail("{}", std::string(status.message()));
  if (options.jitter)
    events_.randomise(options.seed);
  if (options.fast)
    strands_ = std::make_unique<Strands>(events_, options.threads);
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip)
    nodes_.emplace_back(events_, news_, harvestingOf(chip, options.harvestingMask), options.garbage,
                        Coordinate{mesh.coordinate(chip, 1), mesh.coordinate(chip, 0)}, strands_.get());
  if (consistsOfBoards(mesh))
    wireBoards(mesh, options.hasCables);
  else
    wireGrid(mesh);
  boot(options);
}

void System::after(Time cycles, const std::function<void(Node &)> &action) {
  BootStep &step = bootSteps_.emplace_back([this, action] {
    std::ranges::for_each(nodes_, action);
    news_ = true;
  });
  cycles ? events_.schedule(step, cycles) : step.fire();
}

void System::boot(const SimulatorOptions &options) {
  std::vector<uint8_t> image;
  if (!options.ethernetFirmware.empty()) {
    image = VendorFirmware::readImage(options.ethernetFirmware);
    // Its loop never sleeps, and the host waits for many of its answers.
    longestRun_ = EthernetTile::kWakeCycles / 2;
  }
  for (Node &node : nodes_) {
    node.chip.arc().setBooted(false);
    node.chip.setDramTrained(false);
    for (uint32_t index = 0; index < ethernet::kTiles; ++index) {
      EthernetTile &tile = node.chip.ethernet(index);
      image.empty() ? tile.beginBoot() : tile.runVendorFirmware(image, node.identity);
    }
  }
  after(options.boot.arc, [](Node &node) { node.chip.arc().setBooted(true); });
  after(options.boot.dram, [](Node &node) { node.chip.setDramTrained(true); });
  if (image.empty())
    after(options.boot.ethernet, [](Node &node) {
      for (uint32_t index = 0; const auto &[remote, remoteTile] : node.links)
        node.chip.ethernet(index++).standIn().endBoot(node.identity, remote ? &remote->identity : nullptr, remoteTile);
    });
  news_ = false;
}

void System::wireBoards(const Mesh &mesh, bool hasCables) {
  auto join = [this](uint32_t from, uint32_t fromTile, uint32_t to, uint32_t toTile) {
    connect(from, fromTile, to, toTile);
    connect(from, fromTile + 1, to, toTile + 1);
  };
  auto board = [&](uint32_t near, uint32_t far) {
    for (uint32_t chip : {near, far})
      nodes_[chip].identity.board = kFirstBoard + cards_.size();
    nodes_[near].identity.kind = ChipIdentity::Kind::WithPcie;
    nodes_[far].identity.kind = ChipIdentity::Kind::WithoutPcie;
    cards_.push_back(&nodes_[near]);
    join(near, 8, far, 0);
  };
  if (mesh.chips() == 2)
    return board(0, 1);
  for (uint32_t first : {0, 4}) {
    board(first + 1, first);
    board(first + 2, first + 3);
  }
  if (!hasCables)
    return;
  for (uint32_t first : {0, 4})
    join(first + 1, 6, first + 2, 6);
  for (auto [chip, tile] : {std::pair{0, 6}, {1, 14}, {2, 14}, {3, 6}})
    join(chip, tile, chip + 4, tile);
}

void System::wireGrid(const Mesh &mesh) {
  for (uint32_t chip = 0; chip < mesh.chips(); ++chip) {
    cards_.push_back(&nodes_[chip]);
    nodes_[chip].identity.board = kFirstBoard;
    if (mesh.chips() > 1)
      nodes_[chip].identity.kind = ChipIdentity::Kind::Galaxy;
    for (uint32_t axis = 0; axis < 2; ++axis) {
      uint32_t extent = mesh.extents[axis], stride = axis ? 1 : mesh.extents[1];
      bool wraps = mesh.coordinate(chip, axis) + 1 == extent;
      if (wraps && (!mesh.rings[axis] || extent <= 2))
        continue;
      uint32_t next = wraps ? chip - (extent - 1) * stride : chip + stride;
      for (uint32_t link = 0; link < mesh.links; ++link)
        connect(chip, 2 * axis * kMaxLinks + link, next, (2 * axis + 1) * kMaxLinks + link);
    }
  }
}

void System::connect(uint32_t from, uint32_t fromTile, uint32_t to, uint32_t toTile) {
  for (int end = 0; end < 2; ++end, std::swap(from, to), std::swap(fromTile, toTile)) {
    Node &here = nodes_[from], &there = nodes_[to];
    EthernetTile &tile = here.chip.ethernet(fromTile);
    transmitters_.push_back(&tile.connect(there.chip.ethernet(toTile), trouble_, here.chip.firstWorker()));
    queues_.emplace_back(tile, there);
    here.links[fromTile] = {&there, toTile};
  }
}

void System::run() {
  // The host has seen all that happened, has woken nobody, and still waits.
  if (isAtRest())
    if (std::string deadlock = describeDeadlock(); !deadlock.empty())
      throw Fault{deadlock, true};
  Time start = events_.now();
  auto needsHost = [&] { return events_.now() - start >= longestRun_ || std::exchange(news_, false); };
  if (strands_)
    return strands_->run(needsHost);
  for (uint32_t fired = 0; fired < kEventsPerRun && !events_.empty() && !needsHost(); ++fired)
    events_.fireNext();
}

std::string System::describeDeadlock() const {
  if (nodes_.size() == 1)
    return nodes_[0].chip.describeDeadlock();
  // Chips that wait alike share a report.
  std::vector<std::pair<std::string, std::string>> reports;
  for (const Node &node : nodes_) {
    std::string waits = node.chip.describeDeadlock();
    if (waits.empty())
      continue;
    auto same = std::ranges::find(reports, waits, &std::pair<std::string, std::string>::second);
    if (same == reports.end())
      same = reports.emplace(same, "chip", waits);
    same->first += fmt::format(" ({},{})", node.identity.place.x, node.identity.place.y);
  }
  std::string text;
  for (const auto &[chips, waits] : reports)
    text += fmt::format("{}{}: {}", text.empty() ? "" : "\n", chips, waits);
  return text;
}

std::vector<UnitSample> System::takeSamples() {
  std::vector<UnitSample> samples;
  for (uint32_t chip = 0; chip < nodes_.size(); ++chip)
    for (const UnitSample &sample : nodes_[chip].chip.takeSamples())
      samples.emplace_back(sample).chip = chip;
  return samples;
}

void System::tolerateNocRaces() {
  for (Node &node : nodes_)
    node.chip.tolerateNocRaces();
}

Traffic System::traffic() const {
  Traffic total;
  for (const Node &node : nodes_)
    node.chip.addTrafficTo(total);
  for (const Transmitter *transmitter : transmitters_)
    total.ethernetBytes += transmitter->programBytes();
  return total;
}

} // namespace tilewright::simulator
