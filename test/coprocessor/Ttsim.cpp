#include "test/coprocessor/Ttsim.h"

#include "runtime/Backends.h"
#include "simulator/Encode.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tilewright::test {
namespace {

namespace rv32 = simulator::rv32;

constexpr uint32_t kDoneFlag = 0x100;
constexpr uint32_t kValue = 5, kAddress = 6;

void loadConstant(Words &code, uint32_t to, uint32_t value) {
  code.insert(code.end(), {rv32::lui(to, value + 0x800), rv32::typeI(rv32::Immediate, 0, to, to, value & 0xFFF)});
}

void load(Words &code, uint32_t address) {
  loadConstant(code, kAddress, address);
  code.push_back(rv32::lw(kValue, kAddress, 0));
}

void store(Words &code, uint32_t address) {
  loadConstant(code, kAddress, address);
  code.push_back(rv32::store(2, kValue, kAddress, 0));
}

Words assemble(const Program &program) {
  Words code;
  for (auto [kind, value, index] : program.steps) {
    if (kind == Program::Step::Push) {
      code.push_back(toRiscvStream(value));
      continue;
    }
    load(code, mmio::kThreadIdle);
    if (kind == Program::Step::WriteMopConfig) {
      loadConstant(code, kValue, value);
      store(code, mmio::kMopConfig + 4 * index);
    } else {
      load(code, mmio::kTensixRegisters + 4 * index);
      store(code, value);
    }
  }
  load(code, mmio::kThreadIdle);
  loadConstant(code, kValue, 1);
  store(code, kDoneFlag);
  code.push_back(rv32::jump(0, 0));
  return code;
}

bool runInThisProcess(const std::string &library, const Program &program, absl::Span<uint32_t> result) {
  auto opened = runtime::openTtsim(library, {.timeout = std::chrono::seconds(20)});
  if (!opened.ok())
    return false;
  auto &chip = **opened;
  bool ok = true;
  auto write = [&](uint64_t offset, absl::Span<const uint32_t> words) {
    ok &= chip.write(0, offset, {reinterpret_cast<const std::byte *>(words.data()), 4 * words.size()}).ok();
  };
  auto read = [&](uint64_t offset, absl::Span<uint32_t> words) {
    ok &= chip.read(0, offset, {reinterpret_cast<std::byte *>(words.data()), 4 * words.size()}).ok();
  };
  // TLB 0 shows L1, and TLB 1 the reset register.
  for (uint32_t tlb : {0, 1}) {
    uint64_t bits = pcie::encodeTlb(tlb, {.address = tlb ? mmio::kSoftReset : 0, .end = {1, 1}});
    write(pcie::kTlbConfig + 8 * tlb, {static_cast<uint32_t>(bits)});
    write(pcie::kTlbConfig + 8 * tlb + 4, {static_cast<uint32_t>(bits >> 32)});
  }
  uint32_t reset = pcie::tlbOffset(1) + mmio::kSoftReset % pcie::tlbOffset(1), done = 0;
  write(reset, {kResetAllCores});
  write(kDoneFlag, {0});
  write(facts(Core::T0).resetPc, assemble(program));
  write(kData, program.data);
  write(reset, {kResetAllCores & ~(1U << facts(Core::T0).resetBit)});
  for (int attempt = 0; attempt < 200 && !done; ++attempt) {
    ok &= chip.letRun().ok();
    read(kDoneFlag, {&done, 1});
  }
  read(kData, result);
  return ok && done;
}

} // namespace

std::optional<Words> runOnTtsim(const std::string &library, const Program &program) {
  // ttsim ends the process when it refuses something.
  size_t count = program.data.size();
  auto *shared =
      static_cast<uint32_t *>(mmap(nullptr, 4 * count, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  if (shared == MAP_FAILED)
    return std::nullopt;
  std::fflush(nullptr);
  pid_t child = fork();
  if (child == 0)
    _exit(runInThisProcess(library, program, {shared, count}) ? 0 : 1);
  int status = 1;
  waitpid(child, &status, 0);
  std::optional<Words> result = status == 0 ? std::optional(Words(shared, shared + count)) : std::nullopt;
  munmap(shared, 4 * count);
  return result;
}

} // namespace tilewright::test
