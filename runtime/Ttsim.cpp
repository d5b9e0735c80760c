// The vendor's simulator, loaded as a library (its docs/libttsim_api.md).

#include "runtime/Backends.h"

#include "tilewright/chip/Wormhole.h"
#include "tilewright/tensor/Status.h"

#include <fmt/format.h>

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <filesystem>
#include <mutex>
#include <thread>

namespace tilewright::runtime {
namespace {

constexpr uint32_t kWormholeId = uint32_t{wormhole::pcie::kDeviceId} << 16 | wormhole::pcie::kVendorId;
constexpr uint32_t kStepsPerRun = 1000;
/// Of a PCI bus, and of each device on it.
constexpr uint32_t kDevices = 32, kFunctions = 8;
constexpr size_t kPageBytes = 4096;

/// For errors inside the library, which has no way to return one.
[[noreturn]] void die(const std::string &message) {
  fmt::print(stderr, "error: ttsim: {}\n", message);
  std::_Exit(1);
}

/// A program that keeps its coprocessor busy for ever never lets libttsim_clock return.
class Watchdog {
public:
  explicit Watchdog(std::chrono::milliseconds timeout)
      : thread_([this, timeout](const std::stop_token &stop) { watch(stop, timeout); }) {}

  /// Call on the way into the library, and on the way out.
  void toggle() { ++toggles_; }

private:
  void watch(const std::stop_token &stop, std::chrono::milliseconds timeout) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any sleeper;
    // The engine's own timeout gives the better error, so it gets the first chance.
    auto period = timeout + std::chrono::seconds(5);
    for (uint64_t seen = 0; !sleeper.wait_for(lock, stop, period, [&] { return stop.stop_requested(); });) {
      if (seen % 2 && seen == toggles_)
        die(fmt::format("the program has not finished within {} s", std::chrono::duration<double>(timeout).count()));
      seen = toggles_;
    }
  }

  std::atomic<uint64_t> toggles_ = 0;
  std::jthread thread_;
};

class Ttsim final : public Backend {
public:
  explicit Ttsim(std::chrono::milliseconds timeout) : watchdog_(timeout) {}

  ~Ttsim() override {
    if (started_)
      exit_();
    // Unloading is what lets the process start another.
    if (library_)
      dlclose(library_);
    Ttsim *self = this;
    instance.compare_exchange_strong(self, nullptr);
  }

  absl::Status start(const std::string &path) {
    if (Ttsim *none = nullptr; !instance.compare_exchange_strong(none, this))
      return absl::FailedPreconditionError("ttsim is already open, and a process can have only one");
    std::error_code error;
    library_ = dlopen(std::filesystem::absolute(path, error).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library_)
      return absl::NotFoundError(fmt::format("cannot load ttsim: {}", dlerror()));

    void (*init)() = nullptr;
    void (*setDma)(decltype(&dmaRead), decltype(&dmaWrite)) = nullptr;
    uint32_t (*config)(uint32_t, uint32_t) = nullptr;
    if (!find(init, "libttsim_init") || !find(exit_, "libttsim_exit") || !find(clock_, "libttsim_clock") ||
        !find(setDma, "libttsim_set_pci_dma_mem_callbacks") || !find(config, "libttsim_pci_config_rd32") ||
        !find(read_, "libttsim_pci_mem_rd_bytes") || !find(write_, "libttsim_pci_mem_wr_bytes"))
      return absl::InvalidArgumentError(fmt::format("{}: not a ttsim library", path));
    setDma(dmaRead, dmaWrite);
    init();
    started_ = true;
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
    std::vector<Page> &pages = pinned_.emplace_back((size + kPageBytes - 1) / kPageBytes);
    return PinnedMemory{{reinterpret_cast<std::byte *>(pages.data()), size}, reinterpret_cast<uintptr_t>(pages.data())};
  }

  absl::Status letRun() override {
    watchdog_.toggle();
    clock_(kStepsPerRun / cards_.size());
    watchdog_.toggle();
    return absl::OkStatus();
  }

  bool hasTiming() const override { return false; }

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

    Ttsim &machine;
    std::array<uint64_t, 6> bars{};
  };

  struct alignas(kPageBytes) Page {
    std::byte bytes[kPageBytes];
  };

  template <typename Function>
  bool find(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(dlsym(library_, name));
    return function;
  }

  static void *hostMemory(uint64_t address, uint32_t size) {
    for (std::vector<Page> &pages : instance.load()->pinned_) {
      uint64_t offset = address - reinterpret_cast<uintptr_t>(pages.data());
      if (size_t bytes = pages.size() * kPageBytes; offset < bytes && size <= bytes - offset)
        return reinterpret_cast<std::byte *>(pages.data()) + offset;
    }
    die(fmt::format("the device touched host address {:#x}, which is not pinned", address));
  }
  static void dmaRead(uint64_t address, void *to, uint32_t size) { std::memcpy(to, hostMemory(address, size), size); }
  static void dmaWrite(uint64_t address, const void *from, uint32_t size) {
    std::memcpy(hostMemory(address, size), from, size);
  }

  static inline std::atomic<Ttsim *> instance = nullptr;

  void *library_ = nullptr;
  bool started_ = false;
  void (*exit_)() = nullptr;
  void (*clock_)(uint32_t) = nullptr;
  void (*read_)(uint64_t, void *, uint32_t) = nullptr;
  void (*write_)(uint64_t, const void *, uint32_t) = nullptr;
  std::deque<Card> cards_;
  std::vector<std::vector<Page>> pinned_;
  Watchdog watchdog_;
};

} // namespace

absl::StatusOr<std::unique_ptr<Backend>> openTtsim(const std::string &path, std::chrono::milliseconds timeout) {
  auto backend = std::make_unique<Ttsim>(timeout);
  TILEWRIGHT_TRY(backend->start(path));
  return backend;
}

} // namespace tilewright::runtime
