// PACR.md and the pages in Packers/.

#include "simulator/coprocessor/Packers.h"

#include "simulator/coprocessor/PackFormats.h"

namespace tilewright::simulator::coprocessor {
namespace {

using enum Opcode;
using wormhole::kRowWidth;

constexpr uint32_t kChunkBytes = 16;
/// From the last read of Dst to the last write. The specification gives no figure; this is the latency of a core's
/// load.
constexpr Time kDrainCycles = 8;
/// Fitted: a packer goes on while its writes are no further behind than this, so four that start in one bank stay out
/// of each other's way from one PACR to the next.
constexpr Time kQueuedCycles = 4;

bool isNamed(uint32_t word, uint32_t packer) { return std::max(field<PACR, "packers">(word), 1U) >> packer & 1; }

} // namespace

Time Packers::acceptsAt(uint32_t word) const {
  Time time = 0;
  for (uint32_t index = 0; index < packers_.size(); ++index)
    if (isNamed(word, index))
      time = std::max(time, packers_[index].freeAt);
  return time;
}

DataFormat Packers::intermediateFormat() const {
  return DataFormat(backend_[backend_[config::kDstOverride] ? config::kDstOverrideFormat : config::kDstFormat]);
}

bool Packers::checkModes(config::Packer settings) {
  for (Field field : {settings.outputFormat(), settings.address(), config::kDstFormat, config::packColumnMask(0)})
    backend_.requireConfigured(field);
  bool uncompressed = backend_[config::kPackAllUncompressedEnable]
                          ? backend_[config::kPackAllUncompressed] >> settings.index & 1
                          : backend_[settings.uncompressed()];
  uint32_t downsampling = backend_[settings.downsampleMask()];
  const char *missing = nullptr;
  if (!uncompressed)
    missing = "compressed output";
  else if (backend_[settings.fromL1()] || backend_[settings.addAddressOffset()])
    missing = "packing from L1, or the offset that the mover adds";
  else if (downsampling != 0 && downsampling != 0xFFFF)
    missing = "downsampling";
  else if (backend_[config::kStochasticRounding] & 6)
    missing = "stochastic rounding";
  else if (backend_[config::kPackFaceSetEnable] || backend_[settings.facesBeforeRows()] ||
           backend_[config::kPackShiftPerFace])
    missing = "masks or shifts that differ by face";
  else if (backend_[settings.noSharedExponent()] && isBlockFloat(DataFormat(backend_[settings.outputFormat()])))
    missing = "block formats without a shared exponent";
  if (missing)
    backend_.unsupported(missing);
  return !missing;
}

/// Adds the instruction's values to the packer's, in the intermediate format.
void Packers::gather(config::Packer settings, Channels &channels) {
  uint32_t x = backend_.valueOf(channels[0].x), end = backend_.valueOf(channels[1].x) + 1;
  if (end < x)
    return backend_.undefined("ends before it starts");
  std::vector<uint32_t> &all = packers_[settings.index].values;
  all.resize(all.size() + end - x);
  absl::Span<uint32_t> values = absl::MakeSpan(all).last(end - x);
  if (field<PACR, "zeros">(backend_.word))
    return;

  uint32_t valueBytes = std::max(bitsOf(DataFormat(backend_[settings.inputFormat()])) / 8, 1U),
           perChunk = kChunkBytes / valueBytes;
  uint32_t offset = backend_.offsetOf(channels[0], config::kPackInput) + x * (backend_[config::kPackInput.x] & 15);
  uint32_t position = offset / kChunkBytes * perChunk + x % perChunk + backend_[settings.firstDstRow()] * kRowWidth;
  bool is32Bit = backend_[config::kPackRead32Bits];
  for (uint32_t done = 0; done < values.size();) {
    uint32_t column = (position + done) % kRowWidth,
             count = std::min<uint32_t>(kRowWidth - column, values.size() - done);
    Dst::Address at{(position + done) / kRowWidth % wormhole::kDstRows16, is32Bit};
    backend_.willReadDst(Unit(kPacker0 + settings.index), at, 1, ((1 << count) - 1) << column);
    std::copy_n(backend_.dst.read(at).begin() + column, count, &values[done]);
    done += count;
  }
  EarlyConversion{intermediateFormat(),
                  is32Bit,
                  backend_[config::kPackReadRaw] != 0,
                  backend_[config::kPackRoundToTf32] != 0,
                  backend_[config::kPackReadUnsigned] != 0,
                  backend_[config::kPackShiftEnable] ? backend_[config::kPackShift] : 0}
      .apply(values);
  maskEdges(settings, values, position);
  rectify(settings, values);
}

void Packers::maskEdges(config::Packer settings, absl::Span<uint32_t> values, uint32_t position) {
  Packer &packer = packers_[settings.index];
  uint32_t minusInfinity = hasShortExponent(intermediateFormat()) ? kSign | 31 << 23 : kSign | kExponent;
  uint32_t filler = backend_[config::kPackMaskToMinusInfinity] ? minusInfinity : 0;
  for (uint32_t done = 0; done < values.size();) {
    uint32_t count = std::min<uint32_t>(kRowWidth - packer.column, values.size() - done);
    uint32_t mask = backend_[config::packColumnMask(
        backend_[config::packRowMask(backend_[settings.rowMaskSet()], packer.row % 16)])];
    for (uint32_t i = done; mask != Dst::kAllColumns && i < done + count; ++i)
      if (!(mask >> (position + i) % kRowWidth & 1))
        values[i] = filler;
    done += count;
    packer.column = (packer.column + count) % kRowWidth;
    if (packer.column == 0 && ++packer.row == backend_[settings.rowsPerFace()])
      packer.row = 0;
  }
}

/// ReLU, and the threshold on exponents.
void Packers::rectify(config::Packer settings, absl::Span<uint32_t> values) {
  if (uint32_t mode = backend_[config::kReluMode] & 3) {
    uint32_t bits = backend_[config::kReluThreshold];
    uint32_t threshold = hasShortExponent(intermediateFormat()) ? widenFp16(bits) : bits << 16;
    if (mode != 1 && threshold & kSign)
      return backend_.undefined("has a negative threshold for ReLU");
    // The clamp compares only ten bits of mantissa.
    uint32_t compared = mode == 3 ? kTf32Bits : ~0U;
    for (uint32_t &value : values) {
      bool isAbove = (value & compared) > threshold;
      value = value & kSign || (mode == 2 && !isAbove) ? 0 : mode == 3 && isAbove ? threshold : value;
    }
  }
  if (backend_[settings.exponentThresholdEnable()])
    for (uint32_t &value : values)
      value = exponentOf(value) < backend_[settings.exponentThreshold()] ? 0 : value;
}

void Packers::chooseAddresses(config::Packer settings, const Channel &channel) {
  Packer &packer = packers_[settings.index];
  if (packer.data.address)
    return;
  auto configured = [&](config::Packer each) { return backend_[each.address()] + !backend_[each.noHeader()]; };
  uint32_t chunk = configured(settings) + (backend_.offsetOf(channel, config::kPackOutput) & ~15);
  if (uint32_t first = configured({0}); settings.index != 0 && first >> 31)
    chunk += first;
  if (chunk > 2 * backend_[settings.fifoLimit()] + 1)
    chunk -= 2 * backend_[settings.fifoSize()];
  packer.exponents.address = (chunk & 0x1FFFF) * kChunkBytes;
  if (bitsOf(DataFormat(backend_[settings.outputFormat()])) < 16)
    chunk += backend_[settings.exponentSectionSize()];
  packer.data.address = (chunk & 0x1FFFF) * kChunkBytes;
}

void Packers::emit(config::Packer settings) {
  Packer &packer = packers_[settings.index];
  auto format = DataFormat(backend_[settings.outputFormat()]);
  bool flush = field<PACR, "last">(backend_.word) || field<PACR, "flush">(backend_.word);
  size_t count = packer.values.size();
  if (isBlockFloat(format)) {
    count = (count + (flush ? kRowWidth - 1 : 0)) / kRowWidth * kRowWidth;
    packer.values.resize(std::max(count, packer.values.size()));
  }
  encode({packer.values.data(), count}, DataFormat(backend_[settings.inputFormat()]), format, packer.data.bytes,
         packer.exponents.bytes);
  packer.values.erase(packer.values.begin(), packer.values.begin() + static_cast<ptrdiff_t>(count));

  bool accumulates = backend_[settings.accumulate()];
  L1Arbiter::Access access{.client = L1Arbiter::kPacker0 + settings.index,
                           .start = backend_.time,
                           .address = packer.data.address.value_or(0),
                           .bytes = static_cast<uint32_t>(packer.data.bytes.size() / kChunkBytes * kChunkBytes),
                           .cyclesPerUnit = accumulates ? timing::kL1Accumulate : 1};
  Time wait = backend_.listener.waitForL1(access);
  Time cycles = std::max<Time>({access.cyclesAlone() + wait - std::min(wait, kQueuedCycles), count / kRowWidth, 1});
  Time landsAt = backend_.time + std::max(cycles, access.cyclesAlone() + wait) + kDrainCycles;
  // Fitted to tt-llk's measurements: each PACR takes a cycle to start, and one that ends a tile lets the packer drain.
  if (count)
    cycles += 1 + (flush ? kDrainCycles : 0);
  packer.freeAt = backend_.time + cycles;
  backend_.occupy(Unit(kPacker0 + settings.index), cycles, std::max(cycles, landsAt - backend_.time));
  backend_.statistics.packCycles += cycles;
  send(packer.exponents, flush, landsAt, std::nullopt);
  send(packer.data, flush, landsAt, accumulates ? std::optional(format) : std::nullopt);
}

void Packers::send(Stream &stream, bool flush, Time time, std::optional<DataFormat> accumulateAs) {
  uint32_t address = *stream.address;
  size_t size = (stream.bytes.size() + (flush ? kChunkBytes - 1 : 0)) / kChunkBytes * kChunkBytes;
  stream.address = flush ? std::nullopt : std::optional<uint32_t>(address + size);
  if (size == 0)
    return;
  Landing landing{time, backend_.thread->index, address, accumulateAs};
  landing.bytes.swap(stream.bytes);
  if (size < landing.bytes.size())
    stream.bytes.assign(landing.bytes.begin() + static_cast<ptrdiff_t>(size), landing.bytes.end());
  landing.bytes.resize(size);
  if (address + size > backend_.l1.size())
    return backend_.undefined("writes beyond the end of L1");
  backend_.touchL1(address, size, true);
  landings_.insert(std::ranges::upper_bound(landings_, time, {}, &Landing::time), std::move(landing));
}

void Packers::execute() {
  uint32_t word = backend_.word;
  Thread &thread = *backend_.thread;
  std::array<bool, wormhole::kTensixThreads> countersUsed{};
  for (uint32_t index = 0; index < packers_.size(); ++index) {
    config::Packer settings{index};
    if (!isNamed(word, index))
      continue;
    if (!checkModes(settings))
      return;
    uint32_t counting = field<PACR, "overrideThread">(word) ? backend_[settings.counterThread()] % 3 : thread.index;
    countersUsed[counting] = true;
    Channels &channels = backend_.threads[counting].addressCounters.back();
    if (!field<PACR, "flush">(word))
      gather(settings, channels);
    chooseAddresses(settings, channels[1]);
    emit(settings);
  }

  thread_config::PackAddressMode mode{field<PACR, "addressMode">(word)};
  for (Thread &counting : backend_.threads)
    for (uint32_t index = 0; countersUsed[counting.index] && index < 2; ++index) {
      Channel &channel = counting.addressCounters.back()[index];
      thread.step(channel.y, mode.y(index));
      thread[mode.zClear(index)] ? channel.z.set(0) : channel.z.add(thread[mode.zIncrement(index)]);
    }
}

uint32_t Packers::land() {
  Landing landing = std::move(landings_.front());
  landings_.erase(landings_.begin());
  uint8_t *to = &backend_.l1[landing.address];
  if (landing.accumulateAs)
    accumulate(*landing.accumulateAs, landing.bytes, to);
  else
    std::ranges::copy(landing.bytes, to);
  backend_.listener.wroteL1(landing.address, landing.bytes.size());
  return landing.thread;
}

bool Packers::hasLandings(uint32_t thread) const {
  return std::ranges::count(landings_, thread, &Landing::thread) != 0;
}

} // namespace tilewright::simulator::coprocessor
