#include "test/coprocessor/Cases.h"

#include <random>

namespace tilewright::test {

using enum DataFormat;

/// A program under construction, with its sources of choices. Their order matters, so no call has two among its
/// arguments.
class CaseWriter : public Program {
public:
  CaseWriter(uint32_t variant, uint32_t seed) : variant_(variant), random_(variant + (seed << 16)) {}

  /// The next digit of the variant's number.
  uint32_t choose(uint32_t count) {
    uint32_t choice = variant_ % count;
    variant_ /= count;
    return choice;
  }
  template <typename Value>
  Value choose(std::initializer_list<Value> values) {
    return values.begin()[choose(values.size())];
  }

  uint32_t below(uint32_t limit) { return random_() % limit; }
  uint32_t bits() { return random_(); }

  /// Mostly floats of like size, so that sums cancel and round; then extremes, ties and integers.
  uint32_t value() {
    static constexpr uint32_t kSpecial[] = {0,          1,          0x007FFFFF, 0x00800000, 0x3F000000,
                                            0x3F800000, 0x3FC00000, 0x3FFFFFFF, 0x40000000, 0x40400000,
                                            0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF};
    uint32_t any = bits(), sign = any & 0x80000000, mantissa = any & 0x7FFFFF, kind = below(16);
    if (kind < 2)
      return sign | kSpecial[below(std::size(kSpecial))];
    if (kind < 4)
      return any;
    if (kind < 6)
      return (kind == 4 ? sign : 0) | any >> below(32);
    if (kind < 9)
      mantissa &= ~0U << below(24);
    return sign | (kind % 3 ? 124 + below(6) : 108 + below(40)) << 23 | mantissa;
  }

  /// The same for 16-bit floats. A tame one has no extremes, which would drown the rest of a sum.
  uint32_t half(bool shortExponent, bool tame) {
    if (!tame)
      return below(2) ? bits() >> 16 : value() >> 16;
    uint32_t any = bits();
    if (below(12) == 0)
      return any & (shortExponent ? 0x83FF : 0x807F);
    return shortExponent ? (any & 0x83FF) | (11 + below(6)) << 10 : (any & 0x807F) | (122 + below(8)) << 7;
  }

  Words values(size_t count = 1024) {
    Words words(count);
    for (uint32_t &word : words)
      word = value();
    return words;
  }

  Words tile(DataFormat format, bool tame) {
    Words words = values();
    for (size_t i = 0; i < words.size(); ++i) {
      uint32_t low = half(format == Fp16, tame), high = half(format == Fp16, tame);
      if (format == Fp16 || format == Bf16)
        words[i] = high << 16 | low;
      else if (format == Fp32 || format == Tf32 || format == Int32)
        words[i] = tame ? high << 16 | bits() >> 16 : words[i];
      else
        words[i] = bits();
      // The shared exponents come first.
      if (i < 16 && (format == Bfp8a || format == Bfp4a || format == Bfp2a))
        words[i] = (words[i] & 0x0F0F0F0F) + 0x08080808;
      else if (i < 16 && tame && (format == Bfp8 || format == Bfp4))
        words[i] = (words[i] & 0x03030303) + 0x7D7D7D7D;
    }
    return words;
  }

  /// An instruction with random fields, but for the named ones.
  uint32_t randomWord(Opcode opcode, std::initializer_list<std::pair<const char *, uint32_t>> fixed = {}) {
    uint32_t word = static_cast<uint32_t>(opcode) << 24;
    for (const InstructionField &field : *findInstruction(opcode)) {
      uint32_t value = bits();
      for (auto [name, given] : fixed)
        value = sameName(name, field.name) ? given : value;
      word |= (value & field.limit()) << field.shift;
    }
    return word;
  }

private:
  uint32_t variant_;
  std::mt19937 random_;
};

namespace {

constexpr uint32_t kInt32Transfer = 4;

void loadVectorRegisters(CaseWriter &p) {
  p.loadDst(p.values());
  for (uint32_t index = kFirstProgrammableConstant; index < kVectorLaneIds; ++index) {
    p.push(SFPLOADI, 0, 0, p.value() >> 16);
    p.push(SFPLOADI, 0, 10, p.bits() >> 16);
    p.push(SFPCONFIG, 0, index, 0);
  }
  for (uint32_t index = 0; index < kWritableVectorRegisters; ++index)
    p.push(SFPLOAD, index, kInt32Transfer, 0, 2 * index);
}

void disableSomeLanes(CaseWriter &p) { p.push(SFPSETCC, 0, p.below(8), 0, 4); }

/// The registers go to Dst, after a mark in each lane that is enabled.
void saveVectorRegisters(CaseWriter &p) {
  p.push(SFPNOP);
  p.push(SFPSTORE, kVectorOne, kInt32Transfer, 0, 16);
  p.push(SFPENCC, 3, 0, 10);
  for (uint32_t index = 0; index < kWritableVectorRegisters; ++index)
    p.push(SFPSTORE, index, kInt32Transfer, 0, 2 * index);
  p.saveDst();
}

void vectorInstruction(CaseWriter &p, Opcode opcode) {
  uint32_t mode = p.choose(16);
  bool hasImmediate = opcode == SFPDIVP2 || opcode == SFPMULI || opcode == SFPADDI || opcode == SFPLOADI ||
                      opcode == SFPENCC ||
                      (opcode == SFPSHFT2        ? mode == 5 || mode == 6
                       : opcode == SFP_STOCH_RND ? mode & 8
                                                 : mode & 1);
  bool isProduct = opcode == SFPMAD || opcode == SFPADD || opcode == SFPMUL;
  for (uint32_t round = 0; round < (isProduct ? 32 : 8); ++round) {
    loadVectorRegisters(p);
    bool usesStack = opcode == SFPPOPC || opcode == SFPCOMPC;
    if (usesStack) {
      disableSomeLanes(p);
      p.push(SFPPUSHC, 0, 0);
      p.push(SFPENCC, 3, 0, 10);
    }
    if (round % 2 && opcode != SFPCONFIG)
      disableSomeLanes(p);
    uint32_t vd = p.below(8), vc = p.below(round % 4 ? 8 : 16),
             immediate = hasImmediate ? p.value() >> (p.below(2) * 16) : 0;
    if (opcode == SFPDIVP2)
      immediate = mode & 1 ? static_cast<int8_t>(immediate) : p.below(128);
    if (opcode == SFPENCC)
      immediate = mode == 10 ? 3 : 0;
    if (opcode == SFPSHFT2 && mode == 5)
      immediate &= 15;
    if (usesStack || opcode == SFPENCC || opcode == SFPSETCC || opcode == SFPTRANSP)
      vd = 0;
    if (opcode == SFPCONFIG) {
      vd = kFirstProgrammableConstant + vd % 4;
      immediate = 0;
      p.push(SFPMOV, kFirstProgrammableConstant + vc % 4, 0, 2);
    }
    uint32_t va = opcode == SFPADD ? kVectorOne : p.below(16);
    p.pushWord(p.randomWord(opcode, {{"mode", mode},
                                     {"vd", vd},
                                     {"va", va},
                                     {"vc", opcode == SFPMUL ? kVectorZero : vc},
                                     {"immediate", opcode == SFPAND || opcode == SFPOR ? 0 : immediate},
                                     {"stochastic", 0}}));
    if (opcode == SFPCONFIG)
      p.push(SFPMOV, vd, 1, 0);
    saveVectorRegisters(p);
    if (opcode == SFPCOMPC || (opcode == SFPPOPC && mode != 0))
      p.push(SFPPOPC, 0, 0), p.push(SFPENCC, 3, 0, 10);
  }
}

/// a × b - (a × b rounded) cancels all but the bits that a partly fused product keeps.
void cancellingProducts(CaseWriter &p, Opcode) {
  for (uint32_t round = 0; round < 16; ++round) {
    loadVectorRegisters(p);
    for (uint32_t first : {0, 4}) {
      p.push(SFPMUL, first, first + 1, kVectorZero, first + 2, 0);
      p.push(SFPNOP);
      p.push(SFPMOV, first + 2, first + 2, 1);
      p.push(SFPIADD, p.below(8), first + 2, first + 2, 5);
      p.push(SFPMAD, first, first + 1, first + 2, first + 3, 0);
    }
    saveVectorRegisters(p);
  }
}

void vectorTransfer(CaseWriter &p, Opcode opcode) {
  uint32_t mode = p.choose(16);
  DataFormat format = p.choose({Tf32, Bf16, Fp16});
  for (uint32_t round = 0; round < 4; ++round) {
    p.setFormats(Tf32, Tf32, config::kMatrixFp32(1) | config::kVectorFp32(1));
    loadVectorRegisters(p);
    if (round % 2)
      disableSomeLanes(p);
    p.setFormats(format, format, format == Tf32 ? config::kMatrixFp32(1) | config::kVectorFp32(1) : 0);
    for (uint32_t index = 0; index < kWritableVectorRegisters; ++index)
      p.push(opcode, index, mode, 0, 32 + 2 * p.below(16));
    p.setFormats(Tf32, Tf32, config::kMatrixFp32(1) | config::kVectorFp32(1));
    opcode == SFPLOAD ? saveVectorRegisters(p) : void(p.saveDst());
    p.push(SFPENCC, 3, 0, 10);
  }
}

void laneOptions(CaseWriter &p, Opcode) {
  uint32_t options = p.choose({0x2, 0x4, 0xC, 0x100, 0x104});
  loadVectorRegisters(p);
  p.push(SFPCONFIG, options, 15, 1);
  p.push(SFPNOP);
  p.push(SFPLOAD, 1, kInt32Transfer, 0, 40);
  p.push(SFPSWAP, 1, 2, 1);
  p.push(SFPNOP);
  p.push(SFPSTORE, 2, kInt32Transfer, 0, 48);
  p.push(SFPCONFIG, 0, 15, 1);
  saveVectorRegisters(p);
}

DataFormat inMemory(DataFormat format) { return format == Tf32 ? Fp32 : format; }

/// Fills Dst, SrcA and SrcB, and chooses the formats.
void loadMatrixOperands(CaseWriter &p, DataFormat a, DataFormat b, bool dst32, bool tame, bool ones = false) {
  Words old = p.tile(dst32 ? Fp32 : Bf16, tame);
  // Seen as 16-bit cells, the low halves have their exponents at the bottom; so have the high halves of fp16.
  for (uint32_t &word : old)
    if (!dst32 && tame && a == Fp16)
      word = (word & 0x807FFFE0) | (12 + p.below(8)) * 0x800001 | (p.bits() & 0x70000000);
    else if (!dst32 && tame)
      word = (word & 0xFFFFFF00) | (124 + p.below(8));
  p.loadDst(old);
  p.loadSource(0, p.tile(inMemory(a), tame), inMemory(a), a);
  p.loadSource(1, ones ? Words(1024, b == Tf32 ? 0x3F800000 : 0x3F803F80) : p.tile(inMemory(b), tame), inMemory(b), b);
  p.setFormats(a, b, a == Int8 ? config::kMatrixInt8(1) : config::kMatrixFp32(dst32));
}

void finishMatrixRound(CaseWriter &p) {
  p.push(SETRWC, 3, 0, 0, 0, 0, 15);
  p.setFormats(Tf32, Tf32, config::kMatrixFp32(1) | config::kVectorFp32(1));
  p.saveDst();
}

void matrixArithmetic(CaseWriter &p, Opcode opcode) {
  using Pair = std::pair<DataFormat, DataFormat>;
  auto [a, b] = p.choose<Pair>(
      {{Bf16, Bf16}, {Tf32, Tf32}, {Fp16, Fp16}, {Bfp8, Bf16}, {Bf16, Tf32}, {Tf32, Bfp4}, {Int8, Int8}});
  bool dst32 = p.choose(2), isSum = opcode == ELWADD || opcode == ELWSUB, isPool = opcode == GMPOOL || opcode == GAPOOL;
  // For sums the last choice is of broadcast and accumulation, since they have no phases.
  uint32_t choice = p.choose(8), phase = isSum ? 0 : choice % 4;
  uint32_t broadcast = isSum || opcode == ELWMUL ? choice % 4 : isPool;
  for (uint32_t round = 0; round < 4; ++round) {
    loadMatrixOperands(p, a, b, dst32, round != 0, opcode == GMPOOL);
    if (round == 3)
      p.push(ZEROACC, 0, 1, 0, 1);
    p.configureThread(thread_config::kFidelityBase, phase);
    for (uint32_t block = 0; block < 8; ++block) {
      p.push(SETRWC, 0, 0, 0, 0, 0, 3);
      for (uint32_t step = 0; step < block % 4 * 2; ++step)
        p.push(INCRWC, 0, 0, 8, 8);
      p.pushWord(p.randomWord(opcode, {{"release", 0},
                                       {"accumulate", choice / 4},
                                       {"broadcast", broadcast},
                                       {"argmax", 0},
                                       {"addressMode", 0},
                                       {"dst", (isPool ? 4 : 8) * block}}));
    }
    finishMatrixRound(p);
  }
}

/// Sums that cancel to a few units in the last place, where the accumulator's erratum lies.
void cancellingSums(CaseWriter &p, Opcode) {
  Opcode opcode = p.choose({MVMUL, ELWMUL, ELWADD});
  Words old(1024), identity(1024);
  for (uint32_t i = 0; i < old.size(); ++i) {
    old[i] = 0xBF800000 - 3 + p.below(7);
    identity[i] = opcode != MVMUL || i % 16 == i / 16 % 16 ? 0x3F800000 : 0;
  }
  p.loadDst(old);
  p.loadSource(0, identity, Fp32, Tf32);
  p.loadSource(1, Words(1024, opcode == ELWADD ? 0 : 0x3F800000), Fp32, Tf32);
  for (uint32_t row = 0; row < 64; row += 8)
    p.pushWord(p.randomWord(
        opcode,
        {{"release", 0}, {"accumulate", opcode == ELWADD}, {"broadcast", 0}, {"addressMode", 0}, {"dst", row}}));
  finishMatrixRound(p);
}

void matrixMove(CaseWriter &p, Opcode opcode) {
  DataFormat format = p.choose({Bf16, Tf32, Fp16});
  bool dst32 = p.choose(2), lowHalf = p.choose(2), keepDenormals = p.choose(2);
  uint32_t mode = opcode == MOVB2D ? p.choose(6) : 2 * p.choose(2);
  loadMatrixOperands(p, format, format, dst32, false);
  p.configure(config::kKeepSrcDenormals, keepDenormals);
  for (uint32_t i = 0; i < 4; ++i) {
    uint32_t from = 8 * p.below(8), row = 8 * p.below(8);
    p.pushWord(p.randomWord(opcode, {{"lowHalf", lowHalf},
                                     {"src", from},
                                     {"srcA", from},
                                     {"srcB", row},
                                     {"addressMode", 0},
                                     {"mode", mode},
                                     {"dst", row}}));
    if (opcode == TRNSPSRCB)
      break;
  }
  p.setFormats(Tf32, Tf32, config::kMatrixFp32(1));
  for (uint32_t row = 0; row < kSrcRows && opcode != MOVA2D && opcode != MOVB2D; row += 4)
    if (opcode == MOVD2B || opcode == TRNSPSRCB)
      p.push(MOVB2D, 0, row, 0, 4, row);
    else if (row % 8 == 0)
      p.push(MOVA2D, 0, row, 0, 2, row);
  finishMatrixRound(p);
}

void showSource(CaseWriter &p, uint32_t source, DataFormat format = Tf32) {
  p.setFormats(format, format, config::kMatrixFp32(format == Tf32));
  for (uint32_t row = 0; row < kSrcRows; row += source ? 4 : 8)
    p.push(source ? MOVB2D : MOVA2D, 0, row, 0, source ? 4 : 2, row);
  p.push(SETRWC, 1 << source, 0, 0, 0, 0, 15);
  p.saveDst();
}

void clearing(CaseWriter &p, Opcode opcode) {
  uint32_t mode = p.choose(32);
  if (opcode == ZEROACC) {
    p.loadDst(p.values());
    p.setFormats(Tf32, Tf32, config::kMatrixFp32(mode / 4 % 2));
    p.push(ZEROACC, mode / 8 % 2, mode % 4, 0, mode % 4 < 2 ? 1 + mode / 16 : mode / 16);
    p.saveDst();
    return;
  }
  for (uint32_t source = 0; source < kUnpackers; ++source) {
    p.configureUnpacker(source, p.addInput(p.tile(Fp32, true)), Fp32, Tf32);
    p.unpack(source, false);
    if (opcode == UNPACR_NOP)
      p.push(UNPACR_NOP, source, source && mode == 5 ? 1 : mode);
  }
  p.waitForAll();
  if (opcode == ZEROSRC)
    p.push(ZEROSRC, mode / 16, mode / 8 % 2, mode / 4 % 2, mode % 4);
  if (opcode == ZEROSRC || mode != 7)
    p.push(SETDVALID, 3);
  showSource(p, 0);
  showSource(p, 1);
}

void unpackFormats(CaseWriter &p, Opcode) {
  using Pair = std::pair<DataFormat, DataFormat>;
  auto [input, output] = p.choose<Pair>({{Fp32, Fp32},
                                         {Fp32, Tf32},
                                         {Fp32, Bf16},
                                         {Fp32, Fp16},
                                         {Tf32, Tf32},
                                         {Bf16, Bf16},
                                         {Fp16, Fp16},
                                         {Bfp8, Bfp8},
                                         {Bfp4, Bfp4},
                                         {Bfp2, Bfp2},
                                         {Bfp8a, Bfp8a},
                                         {Bfp4a, Bfp4a},
                                         {Bfp2a, Bfp2a},
                                         {Fp8, Fp8},
                                         {Int8, Int8},
                                         {Int16, Int16},
                                         {Int32, Int32}});
  enum Way : uint8_t { ToSrcA, ToSrcB, ToDst, Transposed, Tilized, TilizedToSrcB };
  uint32_t way = p.choose(6), source = way == ToSrcB || way == TilizedToSrcB;
  config::Unpacker unpacker{source};
  p.loadDst(p.values());
  uint32_t address = p.addInput(p.tile(input, false));
  p.addInput(p.values());
  p.configureUnpacker(source, address, input, output,
                      unpacker.transpose()(way == Transposed) |
                          (way >= Tilized ? unpacker.tilize()(1) | unpacker.tilizePitch()(6) : 0));
  p.configure(config::kKeepSrcDenormals, 1);
  if (way == ToDst) {
    p.configure(unpacker.contextToDst(), unpacker.contextUncompressed()(1) | unpacker.contextToDst()(1));
    p.configureThread(thread_config::kSrcARowFromAddress, 0);
  }
  p.unpack(source, way != ToDst);
  way == ToDst ? void(p.saveDst()) : showSource(p, source);
}

/// Faces, rows or parts of rows, picked and placed by the address counters.
void unpackCounters(CaseWriter &p, Opcode) {
  DataFormat format = p.choose({Bf16, Bfp8, Bfp4});
  uint32_t source = p.choose(2), count = p.choose({256, 64, 16}), context = p.choose(2);
  config::Unpacker unpacker{source};
  p.loadSource(source, p.tile(Bf16, true), Bf16, Bf16);
  showSource(p, source);
  p.configureUnpacker(source, p.addInput(p.tile(Bf16, true)), Bf16, Bf16);
  p.unpack(source, false);

  uint32_t address = p.addInput(p.tile(format, true)), valueBytes = format == Bf16 ? 2 : 1;
  p.configureUnpacker(source, address, format, format);
  p.configure(unpacker.address(context), address / 16 - 1);
  p.configureThread(thread_config::unpackContextOffset(source), thread_config::unpackContextOffset(source)(context));
  p.configure(unpacker.contextUncompressed(), 3);
  p.configure(unpacker.inputFormat(),
              unpacker.inputFormat()(format) | unpacker.uncompressed()(1) | unpacker.xSize()(source * count));
  p.configure(unpacker.ySize(), unpacker.ySize()(256 / count) | unpacker.zSize()(4));
  p.configure(unpacker.output().z, unpacker.output().z(256 * valueBytes));
  if (source == 0) {
    p.configure(unpacker.contextXSize(), count * 0x10001);
    p.configure(unpacker.outputStart(), 64 * 0x10001);
    p.configure(unpacker.addOutputCounters(), unpacker.addOutputCounters()(1));
  }
  p.push(SETADCXX, 1 << source, count - 1, 0);
  p.push(SETADC, 1 << source, 0, 1, p.below(256 / count));
  p.push(UNPACR, source, 0, 1, 0, 2, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1);
  p.push(INCADCZW, 1 << source, 0, 1, 0, 1);
  p.push(UNPACR, source, 0, 1, 0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 1);
  p.push(ADDRCRZW, 1 << source, 0, 0, 0, 1, 1);
  p.unpack(source);
  showSource(p, source);
}

void packFormats(CaseWriter &p, Opcode) {
  DataFormat input = p.choose({Fp32, Tf32, Bf16, Fp16, Bfp8, Bfp8a, Fp8, Int32, Int16, Int8});
  DataFormat output = p.choose({Fp32, Tf32, Bf16, Fp16, Bfp8, Bfp4, Bfp2, Bfp8a, Bfp4a, Fp8, Int32, Int16, Int8});
  // 32-bit or not; then plain, raw, rounded to tf32, or unsigned.
  uint32_t readBits = p.choose(2);
  readBits |= p.choose({0U, config::kPackReadRaw(1), config::kPackRoundToTf32(1), config::kPackReadUnsigned(1)});
  for (uint32_t index = 0; index < kPackers; ++index)
    p.configure(config::Packer{index}.exponentSectionSize(), config::Packer{index}.exponentSectionSize()(1));
  for (bool tame : {true, false}) {
    p.loadDst(p.tile(Fp32, tame));
    p.configurePackers(p.addOutput(4096), 1024, input, output, readBits);
    p.pack();
  }
}

void packFeatures(CaseWriter &p, Opcode) {
  DataFormat format = p.choose({Fp32, Bf16, Fp16, Int32, Bfp8});
  enum Feature : uint8_t {
    Accumulate,
    Relu,
    ReluAbove,
    ReluClamped,
    Threshold,
    RowMasks,
    ColumnMask,
    MinusInfinity,
    Zeros,
    Rows,
    Relative
  };
  uint32_t feature = p.choose(11);
  for (bool tame : {true, false}) {
    Words values = p.tile(Fp32, tame);
    // Some lie at ReLU's threshold, but for their low halves.
    for (size_t i = 0; i < values.size(); i += 50)
      values[i] = 0x3F000000 | p.bits() >> (16 + i % 16);
    p.loadDst(values);
    uint32_t address = p.addInput(p.tile(format, tame));
    p.configurePackers(address, 1024, format, format, format != Fp16);
    for (uint32_t index = 0; index < kPackers; ++index) {
      config::Packer packer{index};
      p.configure(packer.exponentSectionSize(), packer.exponentSectionSize()(1));
      if (feature == Accumulate)
        p.configure(packer.accumulate(), packer.accumulate()(1) | packer.noZeroFlags()(1));
      if (feature == Threshold)
        p.configure(packer.accumulate(),
                    packer.exponentThresholdEnable()(1) | packer.exponentThreshold()(format == Fp16 ? 14 : 126));
      if (feature == Relative)
        p.configure(packer.address(), index ? 64 * index - 1 : 1U << 31 | (address / 16 - 1));
    }
    if (feature >= Relu && feature <= ReluClamped)
      p.configure(config::kReluMode, config::kReluMode(feature) | config::kReluThreshold(0x3F00));
    if (feature >= RowMasks && feature <= MinusInfinity) {
      p.configure(config::packColumnMask(1), feature == ColumnMask ? 1 : 0);
      p.configure(config::packRowMask(1, 0), p.bits() & 0x55555555);
      p.configure(config::packColumnMask(0), 0xFFFF | config::kPackMaskToMinusInfinity(feature == MinusInfinity) |
                                                 config::Packer{0}.rowMaskSet()(1) | config::Packer{3}.rowMaskSet()(1));
    }
    if (feature == Rows) {
      p.configure(config::kPackInput.y, config::kPackInput.y(format == Bfp8                     ? 16
                                                             : format == Bf16 || format == Fp16 ? 32
                                                                                                : 64));
      p.configureThread(thread_config::PackAddressMode{1}.y(0).increment, 2);
      p.push(SETADCXX, counters::kPackers, 15, 0);
      p.push(SETADCXY, counters::kPackers, 0, 0, 0, 0, 0b1010);
      for (uint32_t row = 0; row < 5; ++row)
        p.push(PACR, 1, 0, 15, 0, 0, 0, 0);
    }
    p.push(PACR, 0, feature == Zeros, 15, 0, 0, 0, 1);
  }
}

/// Random address modes and changes of the row counters, which show in where rows and vectors land.
void rowCounters(CaseWriter &p, Opcode) {
  loadVectorRegisters(p);
  loadMatrixOperands(p, Tf32, Tf32, true, true);
  for (uint32_t index = 0; index < 8; ++index) {
    thread_config::AddressMode mode{index};
    auto randomStep = [&](thread_config::Step step) {
      uint32_t kind = p.below(4);
      return kind == 0 ? step.clear(1) : step.fromMark(kind == 1) | step.increment(4 * p.below(2));
    };
    uint32_t srcA = randomStep(mode.srcA()), dst = randomStep(mode.dst());
    p.configureThread(mode.srcA().increment, srcA | randomStep(mode.srcB()));
    p.configureThread(mode.dst().increment, dst == mode.dst().increment(4) ? dst | mode.dstToMark()(p.below(2)) : dst);
    p.configureThread(mode.biasIncrement(), p.below(3) == 0);
  }
  for (uint32_t step = 0; step < 24; ++step) {
    uint32_t mode = p.below(4), amount = 4 * p.below(2), fromMark = 4 * p.below(2);
    switch (p.below(6)) {
    case 0:
      p.push(SETRWC, 0, fromMark, amount, 0, 0, 4);
      break;
    case 1:
      p.push(INCRWC, fromMark, amount, 4, amount);
      break;
    case 2:
      p.configureThread(thread_config::kUpperAddressModes, mode % 2);
      break;
    case 3:
      p.push(SFPSTORE, step % 8, kInt32Transfer, mode, 0);
      break;
    default:
      p.push(MOVB2D, 0, 0, mode, 4, 0);
    }
  }
  finishMatrixRound(p);
}

/// Steps of a hash, so that the result depends on their number and order.
uint32_t hashStep(CaseWriter &p) {
  uint32_t operand = 1 + p.below(7);
  return p.below(2) ? Program::word(SFPIADD, {0, operand, 0, 6}) : Program::word(SFPXOR, {operand, 0});
}

void expanders(CaseWriter &p, Opcode) {
  bool nested = p.choose(2);
  loadVectorRegisters(p);
  uint32_t start = p.below(16), count = 2 + p.below(6);
  p.push(REPLAY, start, count, p.below(2), 1);
  for (uint32_t i = 0; i < count; ++i)
    p.pushWord(hashStep(p));
  for (uint32_t index = 0; index < kMopConfigWords; ++index) {
    uint32_t kind = p.below(6), word = hashStep(p);
    if (kind < 3)
      word = kind ? Program::word(NOP) : Program::word(REPLAY, {start + 1, count - 1, 0, 0});
    p.steps.push_back({Program::Step::WriteMopConfig, index >= 2 ? word : nested + p.below(4), index});
  }
  p.push(MOP_CFG, nested ? 0 : p.below(0x10000));
  p.pushWord(nested ? Program::word(MOP, {1, 0, 0}) : p.randomWord(MOP, {{"template", 0}, {"count", p.below(24)}}));
  p.push(REPLAY, start, count, 0, 0);
  saveVectorRegisters(p);
}

void scalarInstruction(CaseWriter &p, Opcode opcode) {
  bool option = p.choose(2);
  for (uint32_t index = 0; index < 16; ++index)
    p.setRegister(index, p.bits());
  // The unpacker's addresses are words that hold any 32 bits.
  uint32_t word = config::Unpacker{0}.address().word;
  for (uint32_t step = 0; step < 8; ++step) {
    uint32_t result = p.below(16), left = p.below(16);
    if (opcode == ADDDMAREG || opcode == MULDMAREG) {
      p.push(opcode, option, result, p.below(16), left);
      continue;
    }
    if (opcode == WRCFG)
      p.push(WRCFG, left & ~3, option, word);
    else if (opcode == REG2FLOP)
      p.push(REG2FLOP, option, 0, 0, 0, word - config::kFirstScalarUnitWord, left & ~3);
    else
      p.pushWord(p.randomWord(Opcode(static_cast<uint32_t>(RMWCIB0) + step % 4), {{"word", word}}));
    p.push(NOP);
    p.push(RDCFG, result, word + step % 2);
  }
  uint32_t address = p.addOutput(64);
  for (uint32_t index = 0; index < 16; ++index)
    p.steps.push_back({Program::Step::SaveRegister, address + 4 * index, index});
}

/// One seldom used setting at a time, over a round of unpacking, arithmetic and packing.
void rareSettings(CaseWriter &p, Opcode) {
  config::Unpacker unpacker{0};
  auto [field, value] = p.choose<std::pair<Field, uint32_t>>({{config::kKeepDstDenormals, 1},
                                                              {unpacker.forceExponent(), 1},
                                                              {unpacker.addressOffset(), 2},
                                                              {config::Packer{0}.noZeroFlags(), 1}});
  p.loadDst(p.tile(Fp32, true));
  p.loadSource(1, p.tile(Bf16, true), Bf16, Bf16);
  p.configureUnpacker(0, p.addInput(p.tile(Bfp8, true)), Bfp8, Bfp8);
  p.setFormats(Bfp8, Bf16, config::kMatrixFp32(1));
  p.configurePackers(p.addOutput(8192) + 64, 1024, Fp32, Fp32, 1);
  p.configure(field,
              field(value) | (field.word == unpacker.forceExponent().word ? unpacker.contextUncompressed()(1) : 0));
  p.configureThread(thread_config::kDstOffset, 24);
  p.unpack(0);
  p.push(MVMUL, 0, 0, 0, 0);
  p.push(ELWMUL, 0, 0, 0, 0, 8);
  p.push(ELWADD, 3, 1, 0, 0, 16);
  p.waitForAll();
  p.pack();
}

void randomNumbers(CaseWriter &p, Opcode) {
  loadVectorRegisters(p);
  if (uint32_t seed = p.choose({0U, 1U, 0x12345678U, p.bits()}))
    p.configure(config::kRandomSeed, seed);
  for (uint32_t index = 0; index < kWritableVectorRegisters; ++index) {
    p.push(SFPMOV, 9, index, 8);
    if (index == 4)
      disableSomeLanes(p);
  }
  saveVectorRegisters(p);
}

std::vector<Family> listFamilies() {
  std::vector<Family> all = {{"cancellingProducts", 4, cancellingProducts},
                             {"laneOptions", 5, laneOptions},
                             {"unpackFormats", 17 * 6, unpackFormats},
                             {"unpackCounters", 36, unpackCounters},
                             {"packFormats", 10 * 13 * 8, packFormats},
                             {"packFeatures", 55, packFeatures},
                             {"rareSettings", 4, rareSettings},
                             {"randomNumbers", 4, randomNumbers},
                             {"cancellingSums", 3, cancellingSums},
                             {"rowCounters", 16, rowCounters},
                             {"expanders", 32, expanders}};
  auto add = [&](std::initializer_list<Opcode> opcodes, uint32_t variants, auto write) {
    for (Opcode opcode : opcodes)
      all.push_back({findInstruction(opcode)->name, variants, write, opcode});
  };
  add({SFPLOADI, SFPLUT,    SFPMULI, SFPADDI,       SFPDIVP2,  SFPEXEXP,  SFPEXMAN, SFPIADD,  SFPSHFT,
       SFPSETCC, SFPMOV,    SFPABS,  SFPLZ,         SFPSETEXP, SFPSETMAN, SFPMAD,   SFPADD,   SFPMUL,
       SFPPOPC,  SFPSETSGN, SFPENCC, SFP_STOCH_RND, SFPCAST,   SFPCONFIG, SFPSWAP,  SFPSHFT2, SFPLUTFP32},
      16, vectorInstruction);
  add({SFPAND, SFPOR, SFPNOT, SFPXOR, SFPCOMPC, SFPTRANSP}, 1, vectorInstruction);
  add({SFPLOAD, SFPSTORE}, 48, vectorTransfer);
  add({MVMUL, GAPOOL, ELWMUL}, 14 * 4, matrixArithmetic);
  add({ELWADD, ELWSUB}, 14 * 8, matrixArithmetic);
  add({GMPOOL}, 14, matrixArithmetic);
  add({MOVA2D, MOVD2A, MOVD2B, MOVB2A}, 48, matrixMove);
  add({MOVB2D}, 144, matrixMove);
  add({TRNSPSRCB}, 3, matrixMove);
  add({ZEROACC, ZEROSRC}, 32, clearing);
  add({UNPACR_NOP}, 8, clearing);
  add({ADDDMAREG, MULDMAREG, WRCFG, REG2FLOP, RMWCIB0}, 2, scalarInstruction);
  return all;
}

} // namespace

Program Family::program(uint32_t variant, uint32_t seed) const {
  CaseWriter writer(variant, seed);
  writer.boot();
  write(writer, opcode);
  return writer;
}

const std::vector<Family> &families() {
  static const std::vector<Family> kFamilies = listFamilies();
  return kFamilies;
}

} // namespace tilewright::test
