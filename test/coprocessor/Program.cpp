#include "test/coprocessor/Program.h"

namespace tilewright::test {

uint32_t Program::word(Opcode opcode, std::initializer_list<uint32_t> values) {
  return encodeFields(opcode, values.begin(), values.size());
}

void Program::setRegister(uint32_t index, uint32_t value) {
  push(SETDMAREG, value & 0xFFFF, 0, 2 * index);
  push(SETDMAREG, value >> 16, 0, 2 * index + 1);
}

void Program::configure(Field field, uint32_t bits) {
  setRegister(0, bits);
  waitForAll();
  push(WRCFG, 0, 0, field.word);
  push(NOP);
}

uint32_t Program::addInput(const Words &words) {
  uint32_t address = kData + 4 * data.size();
  data.insert(data.end(), words.begin(), words.end());
  data.resize((data.size() + 3) / 4 * 4);
  return address;
}

void Program::boot() {
  push(SETADCXY, 7, 0, 0, 0, 0, 0b1011);
  push(SETADCZW, 7, 0, 0, 0, 0, 15);
  push(SETADCXX, counters::kUnpacker0 | counters::kUnpacker1, 1023, 0);
  push(SETADCXX, counters::kPackers, 255, 0);
  push(SETRWC, 0, 0, 0, 0, 0, 15);
  push(SFPENCC, 3, 0, 10);
  setFormats(DataFormat::Tf32, DataFormat::Tf32, config::kMatrixFp32(1) | config::kVectorFp32(1));
  configure(config::packColumnMask(0), 0xFFFF);
  for (uint32_t index = 0; index < kPackers; ++index) {
    config::Packer packer{index};
    configure(packer.rowsPerFace(), packer.rowsPerFace()(16));
    configure(packer.firstDstRow(), 16 * index);
  }
}

void Program::setFormats(DataFormat srcA, DataFormat srcB, uint32_t otherBits) {
  configure(config::kSrcAFormat, config::kSrcAFormat(srcA) | config::kSrcBFormat(srcB) | otherBits);
}

void Program::configureUnpacker(uint32_t index, uint32_t address, DataFormat input, DataFormat output,
                                uint32_t otherBits) {
  config::Unpacker unpacker{index};
  configure(unpacker.inputFormat(),
            unpacker.inputFormat()(input) | unpacker.uncompressed()(1) | unpacker.xSize()(index * 1024));
  configure(unpacker.ySize(), unpacker.ySize()(1) | unpacker.zSize()(1));
  configure(unpacker.outputFormat(), unpacker.outputFormat()(output) | unpacker.throttle()(2) | otherBits);
  configure(unpacker.contextUncompressed(), 1);
  configure(unpacker.address(), address / 16 - 1);
  if (index == 0) {
    configure(unpacker.outputStart(), 64);
    configure(unpacker.contextXSize(), 1024);
  }
  configureThread(thread_config::kSrcARowFromAddress, thread_config::kSrcARowFromAddress(1));
}

void Program::unpack(uint32_t unpacker, bool handOver) {
  push(UNPACR, unpacker, 0, 0, 0, 0, 0, 0, 0, 1, handOver, 0, 0, 0, 0, 0, 1);
}

void Program::loadSource(uint32_t unpacker, const Words &tile, DataFormat input, DataFormat output) {
  configureUnpacker(unpacker, addInput(tile), input, output);
  unpack(unpacker);
}

void Program::loadDst(const Words &values) {
  config::Unpacker unpacker{0};
  configureUnpacker(0, addInput(values), DataFormat::Fp32, DataFormat::Fp32);
  configure(unpacker.contextToDst(), unpacker.contextUncompressed()(1) | unpacker.contextToDst()(1));
  configureThread(thread_config::kSrcARowFromAddress, 0);
  unpack(0, false);
  waitForAll();
}

void Program::configurePackers(uint32_t address, uint32_t stride, DataFormat input, DataFormat output,
                               uint32_t readBits) {
  waitForAll();
  Field format = config::kDstFormat;
  push(RMWCIB3, format.mask() >> 24, format(input) >> 24, format.word);
  configure(config::kPackRead32Bits, readBits);
  for (uint32_t index = 0; index < kPackers; ++index) {
    config::Packer packer{index};
    configure(packer.address(), (address + index * stride) / 16 - 1);
    configure(packer.uncompressed(),
              packer.uncompressed()(1) | packer.inputFormat()(input) | packer.outputFormat()(output));
  }
}

uint32_t Program::saveDst() {
  uint32_t address = addOutput(4096);
  configurePackers(address, 1024, DataFormat::Fp32, DataFormat::Fp32, config::kPackRead32Bits(1));
  pack();
  waitForAll();
  return address;
}

} // namespace tilewright::test
