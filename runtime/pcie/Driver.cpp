#include "runtime/pcie/Driver.h"

#include "absl/strings/numbers.h"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <filesystem>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

namespace tilewright::runtime {
namespace {

constexpr const char *kFolder = "/dev/tenstorrent/";
constexpr int kHugePageShift = 30;
#ifdef __aarch64__
constexpr bool kIsArmHost = true;
#else
constexpr bool kIsArmHost = false;
#endif

class MappedMemory final : public DeviceMemory {
public:
  MappedMemory(void *start, size_t bytes) : start_(start), bytes_(bytes) {}
  ~MappedMemory() override { munmap(start_, bytes_); }

  uint32_t load(size_t offset) override { return wordAt(offset); }
  void store(size_t offset, uint32_t word) override {
#ifdef __aarch64__
    // The device must see the rings' contents first, and ordinary fences order only what other CPUs see.
    asm volatile("dmb oshst" ::: "memory");
#endif
    wordAt(offset) = word;
  }

private:
  volatile uint32_t &wordAt(size_t offset) { return static_cast<volatile uint32_t *>(start_)[offset / 4]; }

  void *start_;
  size_t bytes_;
};

class OpenFile final : public DeviceFile {
public:
  explicit OpenFile(int descriptor) : descriptor_(descriptor) {}
  ~OpenFile() override {
    close(descriptor_);
    for (std::span<std::byte> memory : allocated_)
      munmap(memory.data(), memory.size());
  }

  int control(uint32_t code, void *request) override {
    return TEMP_FAILURE_RETRY(ioctl(descriptor_, code, request)) == 0 ? 0 : errno;
  }

  int map(uint64_t offset, size_t bytes, std::unique_ptr<DeviceMemory> &mapped) override {
    void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, static_cast<off_t>(offset));
    if (start == MAP_FAILED)
      return errno;
    mapped = std::make_unique<MappedMemory>(start, bytes);
    return 0;
  }

  std::span<std::byte> allocate(size_t bytes, bool inHugePage) override {
    size_t capacity = inHugePage ? ((bytes - 1) | ((size_t{1} << kHugePageShift) - 1)) + 1 : bytes;
    int kind = inHugePage ? MAP_HUGETLB | kHugePageShift << MAP_HUGE_SHIFT : 0;
    void *start = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | kind, -1, 0);
    if (start == MAP_FAILED)
      return {};
    // After a fork, a write would otherwise move this process away from the pages that the device has.
    madvise(start, capacity, MADV_DONTFORK);
    return allocated_.emplace_back(static_cast<std::byte *>(start), capacity).first(bytes);
  }

private:
  int descriptor_;
  std::vector<std::span<std::byte>> allocated_;
};

class SystemDriver final : public Driver {
public:
  std::vector<unsigned> list() override {
    std::vector<unsigned> numbers;
    std::error_code error;
    for (const auto &entry : std::filesystem::directory_iterator(kFolder, error))
      if (unsigned number = 0; absl::SimpleAtoi(entry.path().filename().string(), &number))
        numbers.push_back(number);
    std::ranges::sort(numbers);
    return numbers;
  }

  int open(unsigned number, bool isExclusive, std::unique_ptr<DeviceFile> &opened) override {
    // O_APPEND tells the driver to leave the power as it is until asked.
    int flags = O_RDWR | O_CLOEXEC | O_NONBLOCK | (isExclusive ? O_EXCL : O_APPEND);
    int descriptor = ::open((kFolder + std::to_string(number)).c_str(), flags);
    if (descriptor < 0)
      return errno;
    opened = std::make_unique<OpenFile>(descriptor);
    return 0;
  }

  void pause(std::chrono::microseconds duration) override { std::this_thread::sleep_for(duration); }

  bool isOnArmHost() const override { return kIsArmHost; }
};

} // namespace

Driver &Driver::ofSystem() {
  static SystemDriver driver;
  return driver;
}

} // namespace tilewright::runtime
