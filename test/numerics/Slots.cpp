#include "test/numerics/Slots.h"

#include "test/device/Harness.h"

#include <fmt/core.h>

namespace tilewright::test {
namespace {

std::string loadsOf(size_t inputs) {
  std::string loads = "%operands = tensix.fifo 0 reader -> unpack at 0x60000 pages 4 of 4096\n";
  for (size_t slot = 0; slot < inputs; ++slot)
    loads += fmt::format(R"(
      %fetched{0} = tensix.reserve %operands
      tensix.read %fetched{0}, dram i32 %in{0}[%round] offset %c0 bytes %c4096
      tensix.push %operands
      %operand{0} = tensix.front %operands
      tensix.load i32 plain %operand{0} into {0}
      tensix.pop %operands
      )",
                         slot);
  return loads;
}

} // namespace

std::vector<Words> runOnSlots(const std::string &operations, const std::vector<Words> &inputs, size_t outputs) {
  std::vector<Tiles> operands;
  for (const Words &words : inputs)
    operands.push_back({TileFormat::Int32, words});
  size_t tiles = operands[0].count();
  std::vector<Tiles> blanks(outputs, Tiles::zeros(TileFormat::Int32, tiles));
  std::string program = roundsOnOneWorker(tiles, 1, loadsOf(inputs.size()) + operations, blanks);
  Binary binary = valueOrThrow(compileProgram(program, operands, blanks));
  std::vector<Words> slots;
  for (const std::string &device : deviceNames()) {
    std::vector<Tiles> results = valueOrThrow(launchOn(device, binary, operands));
    for (size_t slot = 0; slot < outputs; ++slot) {
      if (slots.size() == slot)
        slots.push_back(results[slot].bits);
      EXPECT_TRUE(sameBits(results[slot], {TileFormat::Int32, slots[slot]})) << "in slot " << slot << " on " << device;
    }
  }
  return slots;
}

std::string binaryMap(const std::string &type, const std::string &body, const std::string &resultType, int output,
                      bool coarse) {
  return fmt::format(R"(
    tensix.map [0, 1] -> [{0}] {1} scratch 6 {{
    ^bb0(%a: {2}, %b: {2}):
      {3}
      tensix.yield %y : {4}
    }})",
                     output, coarse ? "coarse" : "", type, body, resultType);
}

std::string floatReduce(const std::string &axis, const std::string &op) {
  return fmt::format(R"(
    tensix.reduce {} [0] {{
    ^bb0(%a: f32, %b: f32):
      %y = {} %a, %b : f32
      tensix.yield %y : f32
    }})",
                     axis, op);
}

std::string argmaxReduce(const std::string &axis) {
  return fmt::format(R"(
    tensix.reduce {} [0, 1] scratch 2 {{
    ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
      %better = arith.cmpf ogt, %b, %a fastmath<nnan> : f32
      %equal = arith.cmpf oeq, %b, %a fastmath<nnan> : f32
      %earlier = arith.cmpi slt, %j, %i : i32
      %tie = arith.andi %equal, %earlier : i1
      %wins = arith.ori %better, %tie : i1
      %value = arith.select %wins, %b, %a : f32
      %index = arith.select %wins, %j, %i : i32
      tensix.yield %value, %index : f32, i32
    }})",
                     axis);
}

} // namespace tilewright::test
