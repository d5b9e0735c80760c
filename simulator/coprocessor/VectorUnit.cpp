// The pages SFP*.md, but for those of VectorTransfers.cpp.

#include "simulator/coprocessor/VectorLanes.h"

#include <bit>

namespace tilewright::simulator::coprocessor {
namespace {

using enum Opcode;

/// Times the mask of a row's lanes, gives that of whole columns.
constexpr uint32_t kEveryRow = 0x01010101;
/// The register whose low bits name another, in the indirect modes.
constexpr uint32_t kIndexRegister = 7;
constexpr uint32_t kIndirectOperand = 4, kIndirectResult = 8;
constexpr uint32_t kRandomSource = 9, kLaneOptions = 15;
constexpr float kDefaultConstants[] = {-1.0F, 1.0F / 65536, -0.67487759F, -0.34484843F};

constexpr uint32_t bitsOf(float value) { return std::bit_cast<uint32_t>(value); }

int32_t signedImmediate(uint32_t word) { return static_cast<int32_t>(field<SFPIADD, "immediate">(word) << 20) >> 20; }

uint32_t shift(uint32_t value, uint32_t amount) {
  return amount & kSign ? value >> (-amount & 31) : value << (amount & 31);
}

/// A coefficient of SFPLUT: sign, three bits of negated exponent, four of mantissa.
uint32_t fromTable8(uint32_t bits) {
  return (bits & 0xFF) == 0xFF ? 0 : (bits & 0x80) << 24 | (127 - (bits >> 4 & 7)) << 23 | (bits & 15) << 19;
}

/// A coefficient of SFPLUTFP32: an fp16 whose largest exponent means zero, and whose smallest is ordinary.
uint32_t fromTable16(uint32_t bits) {
  uint32_t wide = widenFp16(bits);
  return exponentOf(wide) == 31 ? wide & ~kExponent : wide + (kBiasGap << 23);
}

/// Rounds magnitude / 2^bits with ties away from zero, and clamps it to `limit`.
uint32_t roundToInteger(uint32_t sign, uint32_t magnitude, uint32_t bits, uint32_t limit) {
  magnitude = std::min(((magnitude << 1 >> bits) + 1) >> 1, limit);
  bool isSigned = limit == 127 || limit == 32767;
  return isSigned && magnitude ? sign | magnitude : magnitude;
}

} // namespace

VectorUnit::VectorUnit(Backend &backend) : backend_(backend) {
  if (auto seed = static_cast<uint32_t>(backend.options.garbageSeed))
    for (uint32_t index = 0; index < kWritableVectorRegisters; ++index)
      registers_[index] = generate([&](uint32_t) { return seed = seed * 1664525 + 1013904223; });
  registers_[8] = splat(bitsOf(0.8373F));
  registers_[wormhole::kVectorOne] = splat(bitsOf(1.0F));
  for (uint32_t i = 0; i < std::size(kDefaultConstants); ++i)
    registers_[wormhole::kFirstProgrammableConstant + i] = splat(bitsOf(kDefaultConstants[i]));
  registers_[wormhole::kVectorLaneIds] = generate([](uint32_t lane) { return 2 * lane; });
}

/// The work of a one-cycle instruction that writes VD.
template <typename Function, typename... Operands>
void VectorUnit::compute(Function function, const Operands &...operands) {
  if (previous_.movesLanes) [[unlikely]]
    backend_.brokenRule("collides with the SFPSHFT2 before it; put an SFPNOP between them");
  write(vd_, map(function, operands...), enabledLanes());
}

void VectorUnit::setFlags(uint32_t values) {
  if (!flagsChosen_) [[unlikely]]
    backend_.brokenRule("sets lane flags before any SFPENCC has said whether they are in use");
  flags_.values = merge(enabledLanes(), values, flags_.values);
}

/// The optional flag update of SFPIADD, SFPEXEXP and SFPLZ, which bit 3 of the mode inverts.
void VectorUnit::refineFlags(bool test, uint32_t values) {
  if ((vd_ < kWritableVectorRegisters || vd_ == kMacroRegister) && (test || mode_ & 8))
    setFlags((test ? values : flags_.values) ^ (mode_ & 8 ? kAllLanes : 0));
}

/// Naming one of the last four registers stores the instruction for SFPLOADMACRO, instead of running it.
bool VectorUnit::takesAsTemplate() {
  if (vd_ < 12 || runsScheduled_ || options_[kNoBackdoor] == kAllLanes)
    return false;
  templates_[vd_ - 12] = word_;
  return true;
}

void VectorUnit::loadImmediate() {
  uint32_t index = field<SFPLOADI, "vd">(word_), bits = field<SFPLOADI, "immediate">(word_), kept = 0;
  switch (field<SFPLOADI, "mode">(word_)) {
  case 8:
    kept = 0xFFFF;
    [[fallthrough]];
  case 0:
    bits <<= 16;
    break;
  case 1:
    bits = widenFp16(bits) + (kBiasGap << 23);
    break;
  case 10:
    kept = 0xFFFF0000;
    [[fallthrough]];
  case 2:
    break;
  case 4:
    bits = static_cast<int16_t>(bits);
    break;
  default:
    return backend_.undefined("has a reserved mode");
  }
  write(index, map([=](uint32_t old) { return (old & kept) | bits; }, kept ? read(index) : registers_[index]),
        enabledLanes());
}

void VectorUnit::writeProduct(const Lanes &a, const Lanes &b, const Lanes &c, const Lanes *signs) {
  alignas(64) Lanes result;
  multiplyAdd(a, b, c, result);
  if (signs)
    result = map([](uint32_t value, uint32_t sign) { return merge(kSign, sign, value); }, result, *signs);
  if (!(mode_ & kIndirectResult)) {
    write(vd_, result, enabledLanes());
    current_.unreadable = 1 << vd_ & 0xFF;
    return;
  }
  Lanes targets = read(kIndexRegister);
  for (uint32_t index = 0; index < kWritableVectorRegisters; ++index)
    if (uint32_t lanes = enabledLanes() & lanesWhere([=](uint32_t x) { return (x & 15) == index; }, targets)) {
      write(index, result, lanes);
      current_.unreadable |= 1 << index;
    }
}

void VectorUnit::multiplyAddRegisters() {
  const Lanes &b = read(vb_), &c = read(vc_);
  if (mode_ & kIndirectOperand)
    writeProduct(generate([&](uint32_t lane) { return read(read(kIndexRegister)[lane] & 15)[lane]; }), b, c);
  else
    writeProduct(read(field<SFPMAD, "va">(word_)), b, c);
}

/// A piecewise linear function of |L3|, with slopes in L0 to L2, and offsets beside them or in L4 to L6.
void VectorUnit::lookUp(bool eightBit) {
  const Lanes &input = read(3);
  Lanes x = map([](uint32_t value) { return value & ~kSign; }, input);
  auto atLeast = [&](float bound) { return lanesWhere([=](uint32_t value) { return value >= bitsOf(bound); }, x); };
  uint32_t fromOne = atLeast(1), fromTwo = atLeast(2);
  auto entry = [&](uint32_t first) {
    return select(fromTwo, read(first + 2), select(fromOne, read(first + 1), read(first)));
  };
  auto upper = [](const Lanes &pairs, uint32_t bits) {
    return map([=](uint32_t pair) { return pair >> bits; }, pairs);
  };

  Lanes slopes = entry(0), offsets;
  if (eightBit) {
    offsets = map(fromTable8, slopes);
    slopes = map(fromTable8, upper(slopes, 8));
  } else if (!(mode_ & 2)) {
    offsets = entry(4);
  } else if (mode_ & 8) {
    offsets = map(fromTable16, slopes);
    slopes = map(fromTable16, upper(slopes, 16));
  } else {
    uint32_t upperHalves = atLeast(0.5F) ^ fromOne ^ atLeast(1.5F) ^ fromTwo ^ atLeast(mode_ & 1 ? 4 : 3);
    auto half = [&](const Lanes &pairs) { return map(fromTable16, select(upperHalves, upper(pairs, 16), pairs)); };
    offsets = half(entry(4));
    slopes = half(slopes);
  }
  writeProduct(slopes, x, offsets, mode_ & 4 ? &input : nullptr);
}

void VectorUnit::executeSimple(Opcode opcode) {
  using Bits = uint32_t;
  Bits immediate = signedImmediate(word_);
  bool hasImmediate = mode_ & 1;
  // Replaces a field of VC by that of a constant, or of VD shifted left.
  auto replace = [&](Bits mask, Bits constant, Bits shiftOfVd) {
    if (hasImmediate)
      compute([=](Bits c) { return merge(mask, constant, c); }, read(vc_));
    else
      compute([=](Bits c, Bits d) { return merge(mask, d << shiftOfVd, c); }, read(vc_), read(vb_));
  };
  switch (opcode) {
  case SFPDIVP2:
    return compute(
        [=](Bits c) {
          return hasImmediate && exponentOf(c) == 0xFF
                     ? c
                     : merge(kExponent, (hasImmediate ? c : 0) + (immediate << 23), c);
        },
        read(vc_));
  case SFPEXEXP:
    compute([bias = mode_ & 1 ? 0 : 127](Bits c) { return exponentOf(c) - bias; }, read(vc_));
    return refineFlags(mode_ & 2, mode_ & 2 ? negativeLanes(registers_[vd_]) : 0);
  case SFPEXMAN:
    return compute([hidden = mode_ & 1 ? 0 : kHiddenBit](Bits c) { return (c & kMantissa) | hidden; }, read(vc_));
  case SFPIADD:
    if (hasImmediate)
      compute([=](Bits c) { return c + immediate; }, read(vc_));
    else
      compute([subtract = mode_ & 2](Bits c, Bits d) { return subtract ? c - d : c + d; }, read(vc_), read(vb_));
    return refineFlags(!(mode_ & 4), mode_ & 4 ? 0 : negativeLanes(registers_[vd_]));
  case SFPSHFT:
    return hasImmediate ? compute([=](Bits d) { return shift(d, immediate); }, read(vb_))
                        : compute(shift, read(vb_), read(vc_));
  case SFPABS:
    if (mode_ & 1)
      return compute([](Bits c) { return c > (kSign | kExponent) ? c : c & ~kSign; }, read(vc_));
    return compute([](Bits c) { return c & kSign ? -c : c; }, read(vc_));
  case SFPAND:
    return compute(std::bit_and(), read(vc_), read(vb_));
  case SFPOR:
    return compute(std::bit_or(), read(vc_), read(vb_));
  case SFPXOR:
    return compute(std::bit_xor(), read(vc_), read(vb_));
  case SFPNOT:
    return compute(std::bit_not(), read(vc_));
  case SFPLZ: {
    Lanes values = map([kept = mode_ & 4 ? ~kSign : ~0U](Bits c) { return c & kept; }, read(vc_));
    compute([](Bits c) { return std::countl_zero(c); }, values);
    return refineFlags(mode_ & 2, nonzeroLanes(values));
  }
  case SFPSETEXP:
    return replace(kExponent, immediate << 23, mode_ & 2 ? 0 : 23);
  case SFPSETMAN:
    return replace(kMantissa, immediate << 11, 0);
  case SFPSETSGN:
    return replace(kSign, immediate << 31, 0);
  default:
    if (mode_ & 1)
      return backend_.unsupported("stochastic rounding");
    return compute([](Bits c) { return (c & kSign) | bitsOf(static_cast<float>(static_cast<int32_t>(c & ~kSign))); },
                   read(vc_));
  }
}

void VectorUnit::executeOnFlags(Opcode opcode) {
  auto everyLane = [](bool value) { return value ? kAllLanes : 0; };
  uint32_t immediate = field<SFPENCC, "immediate">(word_);
  switch (opcode) {
  case SFPSETCC:
    if (mode_ & 9)
      return setFlags(flags_.inUse & everyLane(!(mode_ & 8) && immediate & 1));
    return setFlags(flags_.inUse & ((mode_ & 2 ? nonzeroLanes : negativeLanes)(read(vc_)) ^ everyLane(mode_ & 4)));
  case SFPENCC:
    flagsChosen_ |= (mode_ & 2) != 0;
    flags_.inUse = mode_ & 2 ? everyLane(immediate & 1) : flags_.inUse ^ everyLane(mode_ & 1);
    flags_.values = everyLane(!(mode_ & 8) || immediate & 2);
    return;
  case SFPCOMPC: {
    Flags outer = flagDepth_ ? flagStack_[flagDepth_ - 1] : Flags{kAllLanes, kAllLanes};
    flags_.values = outer.inUse & flags_.inUse & outer.values & ~flags_.values;
    return;
  }
  case SFPPUSHC:
    if (flagDepth_ == flagStack_.size())
      return backend_.undefined("pushes on a full stack of flags");
    flagStack_[flagDepth_++] = flags_;
    return;
  default:
    return popFlags();
  }
}

void VectorUnit::popFlags() {
  Flags top = flagDepth_ ? flagStack_[flagDepth_ - 1] : Flags{};
  if (mode_ == 0) {
    if (!flagDepth_)
      return backend_.undefined("pops from an empty stack of flags");
    flags_ = top;
    --flagDepth_;
    return;
  }
  // An erratum of the chip.
  if (flagDepth_ == flagStack_.size())
    flagStack_[0] = top;
  uint32_t own = flags_.values, saved = top.values;
  const uint32_t results[] = {saved,        ~saved,         own & saved,  own | saved,    own & ~saved,
                              own | ~saved, ~own & saved,   ~own | saved, ~(own | saved), ~(own & saved),
                              own ^ saved,  ~(own ^ saved), ~own,         kAllLanes,      0};
  flags_ = {results[mode_ - 1], mode_ <= 12 ? top.inUse : mode_ == 13 ? flags_.inUse : kAllLanes};
}

void VectorUnit::move() {
  // The special sources are numbered as the targets of SFPCONFIG are.
  if (mode_ & 8 && vc_ == kRandomSource) {
    Lanes &states = backend_.random.states;
    compute(std::identity(), states);
    states = select(enabledLanes(), map(RandomLanes::next, states), states);
    return;
  }
  if (mode_ & 8 && vc_ != kLaneOptions)
    return backend_.unsupported("reading the configuration of SFPLOADMACRO");
  if (mode_ & 8) {
    Lanes values{};
    for (uint32_t option = 0; option < kOptionCount; ++option)
      values = select(options_[option], map([=](uint32_t bits) { return bits | 1 << option; }, values), values);
    return compute(std::identity(), values);
  }
  compute([flipped = mode_ << 31](uint32_t c) { return c ^ flipped; }, read(vc_));
  if (mode_ == 2)
    write(vd_, read(vc_), kAllLanes);
}

void VectorUnit::round() {
  if (field<SFP_STOCH_RND, "stochastic">(word_))
    return backend_.unsupported("stochastic rounding");
  uint32_t kind = mode_ & 7;
  if (kind < 2)
    return compute([kept = kind ? kBf16Bits : kTf32Bits](uint32_t c) { return roundMantissa(flushToZero(c), kept); },
                   read(vc_));
  uint32_t limit = (kind >= 6 ? 65535 : 255) >> (kind & 1);
  if (kind == 4 || kind == 5)
    return compute([=](uint32_t c, uint32_t bits) { return roundToInteger(c & kSign, c & ~kSign, bits & 31, limit); },
                   read(vc_), mode_ & 8 ? splat(field<SFP_STOCH_RND, "immediate">(word_)) : read(vb_));
  compute(
      [=](uint32_t c) {
        uint32_t fractionBits = std::clamp(150 - static_cast<int32_t>(exponentOf(c)), 0, 31);
        return roundToInteger(c & kSign, (c & kMantissa) | kHiddenBit, fractionBits, limit);
      },
      read(vc_));
}

/// Takes the first row of lanes, and gives it to all four.
void VectorUnit::configure() {
  uint32_t immediate = field<SFPCONFIG, "immediate">(word_), columns = (flags_.values | ~flags_.inUse) & 0xFF;
  bool fromImmediate = mode_ & 1;
  for (uint32_t column = 0; mode_ & 8 && column < kLanesPerRow; ++column)
    columns &= ~((~immediate >> 2 * column & 1) << column);
  uint32_t lanes = columns * kEveryRow;
  Lanes values =
      fromImmediate ? splat(immediate) : generate([&](uint32_t lane) { return read(0)[lane % kLanesPerRow]; });

  if (vd_ < wormhole::kFirstProgrammableConstant) {
    // An immediate is too short to be a template.
    Lanes given = vd_ < templates_.size() ? read(0) : values;
    if (lanes != kAllLanes || lanesWhere([&](uint32_t each) { return each != given[0]; }, given) & 0xFF)
      return backend_.unsupported("macros that differ by lane");
    return configureMacros(given[0]);
  }
  if (vd_ != kLaneOptions) {
    if (fromImmediate)
      values = splat(bitsOf(kDefaultConstants[vd_ - wormhole::kFirstProgrammableConstant]));
    registers_[vd_] = select(lanes, values, registers_[vd_]);
    return;
  }
  for (uint32_t option = 0; option < (fromImmediate ? 16 : kOptionCount); ++option) {
    uint32_t old = options_[option], given = lanesWhere([=](uint32_t bits) { return bits >> option & 1; }, values);
    const uint32_t results[] = {given, old | given, old & given, old ^ given};
    options_[option] = merge(lanes, results[mode_ >> 1 & 3], old);
  }
  maskedLanes_ = 0;
  for (uint32_t row = 0; row < kLaneRows; ++row)
    maskedLanes_ |= options_[kFirstRowMask + row] & 0xFFU << row * kLanesPerRow;
  backend_.unmovedColumns = columnsOf(options_[kFirstUnmoved], 0) | columnsOf(options_[kFirstUnmoved + 1], 0) << 1;
}

void VectorUnit::swap() {
  static constexpr uint32_t kLanesWantingMinimum[] = {0,          kAllLanes,  0x0000FFFF, 0x00FF00FF, 0xFF0000FF,
                                                      0x000000FF, 0x0000FF00, 0x00FF0000, 0xFF000000, 0};
  if (mode_ >= std::size(kLanesWantingMinimum))
    return backend_.undefined("has a reserved mode");
  uint32_t smaller = lanesWhere([](uint32_t c, uint32_t d) { return orderKey(c) < orderKey(d); }, read(vc_), read(vd_));
  uint32_t lanes =
      enabledLanes() & (mode_ ? ~(smaller ^ kLanesWantingMinimum[mode_]) ^ options_[kReverseSwap] : kAllLanes);
  uint32_t indexed = lanes & options_[kSwapIndices];
  auto exchange = [&](uint32_t first, uint32_t firstLanes, uint32_t second, uint32_t secondLanes) {
    Lanes saved = read(first);
    write(first, read(second), firstLanes);
    write(second, saved, secondLanes);
  };
  // With indices, L4 to L7 only follow L0 to L3.
  exchange(vc_, vc_ < 4 ? lanes : lanes & ~indexed, vd_, vd_ < 4 ? lanes : lanes & ~indexed);
  if (indexed)
    exchange(4 + vc_ % 4, indexed, 4 + vd_ % 4, indexed);
}

void VectorUnit::transpose() {
  std::array<Lanes, kWritableVectorRegisters> results;
  for (uint32_t index = 0; index < results.size(); ++index)
    for (size_t row = 0; row < kLaneRows; ++row)
      std::copy_n(&read(index / 4 * 4 + row)[size_t{index} % 4 * kLanesPerRow], kLanesPerRow,
                  &results[index][row * kLanesPerRow]);
  for (uint32_t index = 0; index < results.size(); ++index)
    write(index, results[index], enabledLanes());
}

void VectorUnit::shuffle() {
  if (mode_ == 5)
    return compute(shift, read(vb_), read(vc_));
  if (mode_ == 6)
    return compute([amount = signedImmediate(word_)](uint32_t b) { return shift(b, amount); }, read(vb_));
  if (mode_ > 6)
    return backend_.undefined("has a reserved mode");

  Lanes moved{};
  if (mode_ == 1) {
    std::copy(read(0).begin() + kLanesPerRow, read(0).end(), moved.begin());
  } else if (mode_ >= 2) {
    // By an erratum, a plain shift brings in lanes of the last rotation's operand, and not zeros.
    const Lanes &source = read(vc_);
    if (mode_ != 4)
      lastRotated_ = source;
    moved = generate([&](uint32_t lane) { return lane % kLanesPerRow ? source[lane - 1] : lastRotated_[lane + 7]; });
    current_.movesLanes = true;
  }
  if (mode_ >= 3) {
    write(vd_, moved, enabledLanes());
    current_.unreadable = 1 << vd_ & 0xFF;
    return;
  }
  if (mode_ < 2 && previous_.movesLanes)
    backend_.brokenRule("collides with the SFPSHFT2 before it; put an SFPNOP between them");
  for (uint32_t index = 0; index < 4; ++index)
    write(index, index < 3 ? read(index + 1) : moved, enabledLanes());
  current_.unreadable = mode_ == 2 ? 0b1111 : 0;
  current_.unwritable = mode_ == 2 ? 0b1110 : 0;
}

VectorUnit::Operation VectorUnit::decode(uint32_t word) {
  Opcode opcode = wormhole::opcodeOf(word);
  bool fieldsAreHigh = opcode <= SFPLUT || opcode == SFPLOADMACRO;
  uint32_t vd = fieldsAreHigh ? field<SFPLUT, "vd">(word) : field<SFPMAD, "vd">(word);
  bool hasVb = (opcode >= SFPMAD && opcode <= SFPMUL) || opcode == SFPSHFT2 || opcode == SFP_STOCH_RND;
  return {.word = word,
          .mode = fieldsAreHigh ? field<SFPLUT, "mode">(word) : field<SFPMAD, "mode">(word),
          .vb = hasVb ? field<SFPMAD, "vb">(word) : vd,
          .vc = opcode == SFPMULI || opcode == SFPADDI ? vd : field<SFPMAD, "vc">(word),
          .vd = vd};
}

void VectorUnit::take(const Operation &operation) {
  word_ = operation.word;
  mode_ = operation.mode;
  vb_ = operation.vb;
  vc_ = operation.vc;
  vd_ = operation.vd;
  address_ = operation.address;
}

void VectorUnit::execute() {
  Thread &thread = *backend_.thread;
  Opcode opcode = wormhole::opcodeOf(backend_.word);
  if (opcode != SFPNOP)
    backend_.stallUntil(thread.units[kVector].acceptsAt);
  uint32_t busy = 0;
  if (macroThread_) [[unlikely]] {
    runScheduledUntil(backend_.time);
    busy = startCycle(true);
  }

  // A gap in the pushes protects nothing: the FIFO closes it whenever the thread is behind.
  bool follows = current_.thread == &thread && current_.number + 1 == thread.sequence &&
                 current_.number > thread.units[kVector].awaited;
  previous_ = follows ? current_ : Unfinished{};
  current_ = {&thread, thread.sequence};
  take(decode(backend_.word));
  if (busy && busy >> subUnitOf(opcode) & 1)
    backend_.brokenRule("is lost, because SFPLOADMACRO has given its sub-unit other work for this cycle");
  else
    issue(opcode);
  if (macroThread_) [[unlikely]] {
    macroTime_ = backend_.time;
    endCycle();
  }
  backend_.occupy(kVector, opcode == SFPSWAP ? 2 : 1, opcode == SFPSWAP || current_.unreadable ? 2 : 1);
  ++backend_.statistics.vectorCycles;
}

void VectorUnit::issue(Opcode opcode) {
  switch (opcode) {
  case SFPNOP:
    return;
  case SFPLOAD:
  case SFPLOADMACRO:
  case SFPSTORE:
    if (runsScheduled_)
      return store();
    address_ = backend_.dstRow(field<SFPLOAD, "dst">(word_));
    if (mode_ == kInt32AllLanes)
      address_ -= (backend_.thread->dst.value + backend_[config::kDstBase]) & ~3;
    if (opcode == SFPLOADMACRO) {
      vd_ = vd_ % 4 + field<SFPLOAD, "dst">(word_) % 2 * 4;
      schedule(address_);
    }
    opcode == SFPSTORE ? store() : load();
    return backend_.thread->applyAddressMode(field<SFPLOAD, "addressMode">(word_), false);
  case SFPLOADI:
    return loadImmediate();
  case SFPCONFIG:
    return configure();
  default:
    if (!takesAsTemplate())
      executeOnRegisters(opcode);
  }
}

void VectorUnit::executeOnRegisters(Opcode opcode) {
  switch (opcode) {
  case SFPMAD:
  case SFPADD:
  case SFPMUL:
    return multiplyAddRegisters();
  case SFPMULI:
    return writeProduct(splat(field<SFPMULI, "immediate">(word_) << 16), read(vc_), registers_[wormhole::kVectorZero]);
  case SFPADDI:
    return writeProduct(splat(field<SFPADDI, "immediate">(word_) << 16), registers_[wormhole::kVectorOne], read(vc_));
  case SFPLUT:
  case SFPLUTFP32:
    return lookUp(opcode == SFPLUT);
  case SFPSETCC:
  case SFPENCC:
  case SFPCOMPC:
  case SFPPUSHC:
  case SFPPOPC:
    return executeOnFlags(opcode);
  case SFPMOV:
    return move();
  case SFP_STOCH_RND:
    return round();
  case SFPSHFT2:
    return shuffle();
  case SFPSWAP:
    return swap();
  case SFPTRANSP:
    return transpose();
  default:
    return executeSimple(opcode);
  }
}

} // namespace tilewright::simulator::coprocessor
