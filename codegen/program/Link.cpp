#include "codegen/program/Emit.h"
#include "tilewright/binary/Monitor.h"
#include "tilewright/codegen/Check.h"
#include "tilewright/tensor/Status.h"
#include "tilewright/tt/Primitives.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <mutex>
#include <shared_mutex>

LLD_HAS_DRIVER(elf)

namespace tilewright {
namespace {

/// lld is not reentrant, and it resets the options that code generation reads.
std::shared_mutex llvmOptions;

using Elf = llvm::object::ELF32LEFile;

/// Functions that do not fit at the start of L1 go to `dataEnd`. How far they reach is checked afterwards.
std::string linkerScript(const Chip &chip, uint32_t dataEnd) {
  return llvm::formatv(R"(
ENTRY(_start)
MEMORY {{ low : ORIGIN = 0, LENGTH = {0}  high : ORIGIN = {1}, LENGTH = 1024M }
SECTIONS {{
  .text : {{ KEEP(*(.text.start)) *(.text .text.*) } > low
  .rodata : ALIGN(16) {{ *(.rodata .rodata.* .srodata .srodata.*) } > low
  .more : {{ *(.text .text.*) } > high
  .constants : ALIGN(16) {{ *(.rodata .rodata.* .srodata .srodata.*) } > high
  /DISCARD/ : {{ *(.eh_frame .comment) }
})",
                       chip.codeLimit, dataEnd);
}

/// lld reads and writes only files.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> runLinker(llvm::StringRef object, llvm::StringRef script,
                                                              bool folds) {
  llvm::SmallString<128> folder;
  auto refuse = [](const llvm::Twine &problem) {
    return llvm::createStringError(problem + "; set TMPDIR to a folder with room");
  };
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tilewright", folder))
    return refuse("cannot make a temporary folder: " + error.message());
  llvm::scope_exit removeFolder([&] { (void)llvm::sys::fs::remove_directories(folder); });

  std::array<std::string, 3> inputs = {(folder + "/map.ld").str(), (folder + "/device.o").str(),
                                       (folder + "/program.o").str()};
  for (auto [path, bytes] :
       llvm::zip_equal(inputs, std::array<llvm::StringRef, 3>{script, asText(deviceLibraryObject()), object}))
    if (absl::Status status = writeFile(path, std::as_bytes(std::span(bytes))); !status.ok())
      return refuse(messageOf(status));
  // lld ends the process at a failed write, so the space for its output is tried first.
  std::string output = (folder + "/image.elf").str();
  if (absl::Status status = writeFile(output, std::vector<std::byte>(deviceLibraryObject().size() + object.size()));
      !status.ok())
    return refuse(messageOf(status));
  std::ignore = llvm::sys::fs::remove(output);

  std::lock_guard lock(llvmOptions);
  std::string log;
  llvm::raw_string_ostream logStream(log);
  lld::Result result = lld::lldMain({"ld.lld", "--threads=1", "--gc-sections", folds ? "--icf=all" : "--icf=none",
                                     "--nmagic", "--enable-non-contiguous-regions", "-o", output.c_str(), "-T",
                                     inputs[0].c_str(), inputs[1].c_str(), inputs[2].c_str()},
                                    logStream, logStream, {{lld::Gnu, &lld::elf::link}});
  if (result.retCode != 0)
    return llvm::createStringError(llvm::StringRef(log).split('\n').first);
  return llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(output, false, false, /*IsVolatile=*/true));
}

void addSymbols(const Elf &elf, const Elf::Elf_Shdr &table, Image &image) {
  llvm::StringRef names = llvm::cantFail(elf.getStringTableForSymtab(table));
  for (const Elf::Elf_Sym &symbol : llvm::cantFail(elf.symbols(&table)))
    if (symbol.getType() == llvm::ELF::STT_FUNC)
      image.symbols.push_back({llvm::cantFail(symbol.getName(names)).str(), symbol.st_value, symbol.st_size});
  llvm::sort(image.symbols, [](const MemoryRange &a, const MemoryRange &b) { return a.address < b.address; });
}

Image readImage(const Elf &elf) {
  Image image;
  for (const Elf::Elf_Shdr &section : llvm::cantFail(elf.sections())) {
    if (section.sh_type == llvm::ELF::SHT_SYMTAB)
      addSymbols(elf, section, image);
    if (section.sh_type != llvm::ELF::SHT_PROGBITS || !(section.sh_flags & llvm::ELF::SHF_ALLOC))
      continue;
    auto bytes = std::as_bytes(std::span(llvm::cantFail(elf.getSectionContents(section)).data(), section.sh_size));
    bool isCode = section.sh_flags & llvm::ELF::SHF_EXECINSTR;
    image.segments.push_back({section.sh_addr, {bytes.begin(), bytes.end()}, isCode});
    image.l1Map.push_back({isCode ? "code" : "constants", section.sh_addr, section.sh_size});
  }
  return image;
}

bool fitsInL1(const Image &image, const Chip &chip, uint32_t dataEnd) {
  return llvm::all_of(image.segments, [&](const Segment &segment) {
    return segment.address + std::ssize(segment.bytes) <= (segment.address < dataEnd ? chip.codeLimit : chip.l1Bytes);
  });
}

llvm::LogicalResult checkCode(const Image &image, const Chip &chip, uint32_t dataEnd, mlir::Location location,
                              std::optional<uint32_t> *outgrown) {
  std::vector<std::byte> code;
  int64_t bytes = 0;
  bool fits = fitsInL1(image, chip, dataEnd);
  for (const Segment &segment : image.segments) {
    int64_t end = segment.address + std::ssize(segment.bytes);
    bytes += std::ssize(segment.bytes);
    if (segment.isCode) {
      code.resize(std::max<size_t>(code.size(), end));
      llvm::copy(segment.bytes, code.begin() + segment.address);
    }
  }
  if (int64_t reserve = chip.l1Bytes - dataEnd;
      !fits && outgrown && reserve < chip.largestCodeReserve && bytes <= chip.codeLimit + chip.largestCodeReserve) {
    // Another plan has other code, and no function straddles the two ranges.
    constexpr uint32_t kMargin = 32 << 10;
    *outgrown =
        std::min(std::max(bytes * 9 / 8, chip.codeLimit + reserve) + kMargin - chip.codeLimit, chip.largestCodeReserve);
    return mlir::failure();
  }
  if (!fits)
    return mlir::emitError(location) << "the program's code takes " << bytes << " bytes, but a worker has room for "
                                     << chip.codeLimit + (outgrown ? chip.largestCodeReserve : chip.l1Bytes - dataEnd);
  return checkMachineCode(code, image.symbols, chip, location);
}

} // namespace

llvm::FailureOr<Image> linkImage(llvm::StringRef object, const Chip &chip, uint32_t dataEnd, mlir::Location location,
                                 std::optional<uint32_t> *outgrown) {
  Image image;
  // Kernels that differ may still have the same function for some core. A fault in a folded one names any of them.
  for (bool folds : {false, true}) {
    auto file = runLinker(object, linkerScript(chip, dataEnd), folds);
    if (!file)
      return mlir::emitError(location) << "cannot link the program: " << llvm::toString(file.takeError());
    image = readImage(llvm::cantFail(Elf::create((*file)->getBuffer())));
    if (fitsInL1(image, chip, dataEnd))
      break;
  }
  if (failed(checkCode(image, chip, dataEnd, location, outgrown)))
    return mlir::failure();
  // Workers signal each other before all have started, so none can clear its own counters.
  image.segments.push_back(
      {static_cast<uint32_t>(chip.countersAddress), std::vector<std::byte>(chip.countersBytes), false});
  auto name = [&](const char *label, uint32_t address, uint32_t size) {
    image.l1Map.push_back({label, address, size});
  };
  name("arguments", chip.argumentsAddress, chip.countersAddress - chip.argumentsAddress);
  name("counters", chip.countersAddress, chip.countersBytes);
  name("fetch cache", chip.fetchCacheAddress, chip.fetchCacheBytes);
  return image;
}

void Image::moveInto(Binary &binary) {
  binary.segments = std::move(segments);
  binary.symbols = std::move(symbols);
  binary.l1Map.insert(binary.l1Map.begin(), l1Map.begin(), l1Map.end());
  binary.monitorAddress = monitorAddress;
  binary.regions = std::move(regions);
  binary.watchAddress = watchAddress;
  binary.liveRanges = std::move(liveRanges);
  binary.sites = std::move(sites);
  binary.prepares =
      llvm::any_of(binary.symbols, [](const MemoryRange &symbol) { return symbol.name == "endPreparation"; });
}

llvm::FailureOr<Image> emitImage(mlir::ModuleOp module, std::optional<uint32_t> *outgrown) {
  std::shared_lock reading(llvmOptions);
  llvm::FailureOr<llvm::SmallString<0>> object = compileObject(module);
  reading.unlock();
  if (failed(object))
    return mlir::failure();
  const Chip &chip = tt::chipOf(module);
  llvm::FailureOr<Image> image = linkImage(*object, chip, tt::dataEndOf(module), module.getLoc(), outgrown);
  if (failed(image))
    return mlir::failure();
  image->liveRanges = readLiveRanges(module);
  if (auto sites = module->getAttrOfType<mlir::ArrayAttr>(tensix::kSitesAttribute))
    for (llvm::StringRef site : sites.getAsValueRange<mlir::StringAttr>())
      image->sites.push_back(site.str());
  if (module->hasAttr(tensix::kWatchAttribute))
    image->watchAddress = chip.monitorAddress + offsetof(Monitor, watch);
  image->monitorAddress = chip.monitorAddress;
  image->regions = listRegions(module);
  return image;
}

} // namespace tilewright
