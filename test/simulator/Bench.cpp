#include "test/simulator/Bench.h"

#include <stdexcept>

namespace tilewright::simulator {
namespace {

namespace pcie = wormhole::pcie;

constexpr uint32_t kTlbBytes = 1 << pcie::tlbShift(0);

void require(const absl::Status &status) {
  if (!status.ok())
    throw std::runtime_error(std::string(status.message()));
}

} // namespace

Bench::Bench(std::unique_ptr<Backend> backend) : backend_(std::move(backend)) {}

void Bench::writeBar(unsigned bar, uint64_t offset, const Words &words) {
  require(backend_->write(bar, offset, {reinterpret_cast<const std::byte *>(words.data()), 4 * words.size()}));
}

Words Bench::readBar(unsigned bar, uint64_t offset, size_t count) {
  Words words(count);
  require(backend_->read(bar, offset, {reinterpret_cast<std::byte *>(words.data()), 4 * count}));
  return words;
}

void Bench::aim(uint32_t tlb, const pcie::TlbTarget &target) {
  uint64_t bits = pcie::encodeTlb(tlb, target);
  writeBar(0, pcie::kTlbConfig + 8 * tlb, {static_cast<uint32_t>(bits), static_cast<uint32_t>(bits >> 32)});
}

void Bench::write(Coordinate tile, uint64_t address, const Words &words) {
  aim(0, {.address = address, .end = tile, .ordering = pcie::Ordering::Strict});
  writeBar(0, address % kTlbBytes, words);
}

Words Bench::read(Coordinate tile, uint64_t address, size_t count) {
  aim(0, {.address = address, .end = tile, .ordering = pcie::Ordering::Strict});
  return readBar(0, address % kTlbBytes, count);
}

absl::Span<uint32_t> Bench::mapHost(size_t words) {
  PinnedMemory pinned = backend_->pin(4 * words).value();
  auto set = [this](uint32_t field, uint32_t value) { writeBar(2, pcie::kFirstRegion + field, {value}); };
  set(pcie::kRegionBaseLow, 0);
  set(pcie::kRegionLimit, 4 * words - 1);
  set(pcie::kRegionTargetLow, pinned.dmaAddress);
  set(pcie::kRegionTargetHigh, pinned.dmaAddress >> 32);
  set(pcie::kRegionControl, pcie::kRegionEnable);
  return {reinterpret_cast<uint32_t *>(pinned.bytes.data()), words};
}

void Bench::start(Coordinate tile, const Program &program) {
  write(tile, mmio::kSoftReset, {wormhole::kResetAllCores});
  write(tile, kDone, {0});
  write(tile, 0, program.words());
  write(tile, mmio::kSoftReset, {wormhole::kResetAllButB});
}

std::string Bench::wait(Coordinate tile) {
  for (int round = 0; round < 10'000; ++round) {
    if (absl::Status status = backend_->letRun(); !status.ok())
      return std::string(status.message());
    if (readWord(tile, kDone) == 1)
      return "";
  }
  return "never done";
}

Words randomWords(std::mt19937 &random, size_t count) {
  Words words(count);
  for (uint32_t &word : words)
    word = random();
  return words;
}

} // namespace tilewright::simulator
