// The vendor's simulator, loaded as a library (its docs/libttsim_api.md).

#include "runtime/Backends.h"

#include "runtime/Isolated.h"
#include "runtime/dispatcher/Protocol.h"
#include "tilewright/chip/Wormhole.h"
#include "tilewright/target/Lookup.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <filesystem>

namespace tilewright::runtime {
namespace {

constexpr uint32_t kWormholeId = uint32_t{wormhole::pcie::kDeviceId} << 16 | wormhole::pcie::kVendorId;
constexpr uint32_t kStepsPerRun = 1000;
/// Of a PCI bus, and of each device on it.
constexpr uint32_t kDevices = 32, kFunctions = 8;

/// For errors inside the library, which has no way to return one.
[[noreturn]] void die(const std::string &message) {
  fmt::print(stderr, "{}\n", message);
  std::_Exit(1);
}

/// The library stays loaded until the process ends.
class Ttsim final : public Backend {
public:
  ~Ttsim() override {
    if (exit_)
      exit_();
  }

  absl::Status start(const std::string &path, std::span<std::byte> shared) {
    sharedMemory = shared;
    std::error_code error;
    library_ = dlopen(std::filesystem::absolute(path, error).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library_)
      return absl::NotFoundError(fmt::format("cannot load ttsim: {}", dlerror()));

    void (*init)() = nullptr;
    void (*setDma)(decltype(&dmaRead), decltype(&dmaWrite)) = nullptr;
    uint32_t (*config)(uint32_t, uint32_t) = nullptr;
    if (!find(init, "libttsim_init") || !find(clock_, "libttsim_clock") ||
        !find(setDma, "libttsim_set_pci_dma_mem_callbacks") || !find(config, "libttsim_pci_config_rd32") ||
        !find(read_, "libttsim_pci_mem_rd_bytes") || !find(write_, "libttsim_pci_mem_wr_bytes"))
      return absl::InvalidArgumentError(fmt::format("{}: not a ttsim library", path));
    setDma(dmaRead, dmaWrite);
    init();
    find(exit_, "libttsim_exit");
    if (config(0, 0) != kWormholeId)
      return absl::InvalidArgumentError(fmt::format("{}: this ttsim does not simulate a Wormhole", path));
    for (uint32_t address = 0; address < kDevices * kFunctions && config(address, 0) == kWormholeId;
         address += kFunctions) {
      Card &card = cards_.emplace_back(*this);
      for (unsigned bar : {0, 2, 4})
        card.bars[bar] = uint64_t{config(address, 0x14 + 4 * bar)} << 32 | (config(address, 0x10 + 4 * bar) & ~0xFU);
    }
    return absl::OkStatus();
  }

  absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
    return cards_[0].read(bar, offset, bytes);
  }

  absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
    return cards_[0].write(bar, offset, bytes);
  }

  absl::StatusOr<PinnedMemory> pin(size_t size) override {
    if (size > sharedMemory.size() - pinned_)
      return absl::ResourceExhaustedError("ttsim reaches only the memory that it was started with");
    std::byte *bytes = sharedMemory.data() + std::exchange(pinned_, pinned_ + size);
    return PinnedMemory{{bytes, size}, reinterpret_cast<uintptr_t>(bytes)};
  }

  absl::Status letRun() override {
    clock_(kStepsPerRun / cards_.size());
    return absl::OkStatus();
  }

  bool hasTiming() const override { return false; }
  bool hasFirmware() const override { return false; }
  bool tolerateNocRaces() override { return true; }

  Backend *card(size_t index) override { return index < cards_.size() ? &cards_[index] : nullptr; }

private:
  struct Card final : Backend {
    explicit Card(Ttsim &machine) : machine(machine) {}

    absl::Status read(unsigned bar, uint64_t offset, absl::Span<std::byte> bytes) override {
      machine.read_(bars.at(bar) + offset, bytes.data(), bytes.size());
      return absl::OkStatus();
    }
    absl::Status write(unsigned bar, uint64_t offset, absl::Span<const std::byte> bytes) override {
      machine.write_(bars.at(bar) + offset, bytes.data(), bytes.size());
      return absl::OkStatus();
    }
    absl::StatusOr<PinnedMemory> pin(size_t size) override { return machine.pin(size); }
    absl::Status letRun() override { return machine.letRun(); }
    bool hasTiming() const override { return false; }
    bool hasFirmware() const override { return false; }

    Ttsim &machine;
    std::array<uint64_t, 6> bars{};
  };

  template <typename Function>
  bool find(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(dlsym(library_, name));
    return function;
  }

  static void *hostMemory(uint64_t address, uint32_t size) {
    uint64_t offset = address - reinterpret_cast<uintptr_t>(sharedMemory.data());
    if (offset < sharedMemory.size() && size <= sharedMemory.size() - offset)
      return &sharedMemory[offset];
    die(fmt::format("the device touched host address {:#x}, which is not pinned", address));
  }
  static void dmaRead(uint64_t address, void *to, uint32_t size) { std::memcpy(to, hostMemory(address, size), size); }
  static void dmaWrite(uint64_t address, const void *from, uint32_t size) {
    std::memcpy(hostMemory(address, size), from, size);
  }

  static inline std::span<std::byte> sharedMemory;

  void *library_ = nullptr;
  void (*exit_)() = nullptr;
  void (*clock_)(uint32_t) = nullptr;
  void (*read_)(uint64_t, void *, uint32_t) = nullptr;
  void (*write_)(uint64_t, const void *, uint32_t) = nullptr;
  std::deque<Card> cards_;
  size_t pinned_ = 0;
};

} // namespace

absl::StatusOr<std::unique_ptr<Backend>> startTtsim(const std::string &path, std::span<std::byte> hostMemory) {
  auto backend = std::make_unique<Ttsim>();
  TILEWRIGHT_TRY(backend->start(path, hostMemory));
  return backend;
}

absl::StatusOr<std::unique_ptr<Backend>> openTtsim(const std::string &path, const DeviceOptions &options) {
  TILEWRIGHT_TRY(verify(options.target.mesh));
  size_t sharedBytes = size_t{dispatch::hostBytes(options.ringBytes)} * options.target.mesh.chips();
  return isolate("ttsim", sharedBytes, options.timeout,
                 [&](std::span<std::byte> shared) { return startTtsim(path, shared); });
}

} // namespace tilewright::runtime
