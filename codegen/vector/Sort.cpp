// A bitonic network down each column of a tile. Eight registers hold eight whole columns, four rows each. A comparison
// pairs two registers, so the lowest two bits of the row number are first transposed into the register's number.

#include "codegen/vector/Sort.h"

namespace tilewright::vector {
namespace {

using enum Mnemonic;

constexpr int kRows = 32, kRowsPerRegister = 4;

/// SFPSWAP's modes: in which of a register's four rows its first operand gets the lesser value.
enum Lesser : uint8_t { kInAll = 1, kInFirstTwo = 2, kInEven = 3 };

class Network {
public:
  void load(int first, int registers = kGeneralRegisters) {
    for (int reg = 0; reg < registers; ++reg)
      body.push_back(vector::load(reg, first + kDown[reg]));
  }

  /// Sorts each `run` of rows that rises and falls once. Neighbouring runs go opposite ways.
  void merge(int run, bool descends = false) {
    for (int distance = run / 2; distance >= 1; distance /= 2) {
      transposeIf(distance < kRowsPerRegister);
      int apart = isTransposed_ ? distance : distance / kRowsPerRegister;
      bool turnsWithinRegister = isTransposed_ && (run == kRowsPerRegister || run == 2 * kRowsPerRegister);
      int turn = turnsWithinRegister ? 0 : run < kRowsPerRegister ? run : run / kRowsPerRegister;
      Lesser lesser = !turnsWithinRegister ? kInAll : run == kRowsPerRegister ? kInEven : kInFirstTwo;
      for (int reg = 0; reg < kGeneralRegisters; ++reg)
        if ((reg & apart) == 0)
          ((reg & turn) != 0) != descends ? order(reg + apart, reg, lesser) : order(reg, reg + apart, lesser);
    }
  }

  /// The registers rise, and the slot at `best` falls, so the greater of each pair are the greatest of all.
  void keepGreater(int best, int others, bool keepsRest) {
    constexpr int kLast = kGeneralRegisters - 1;
    int spare = others + kDown[kLast];
    transposeIf(false);
    body.push_back(vector::store(kLast, spare));
    for (int reg = 0; reg < kLast; ++reg) {
      body.push_back(vector::load(kLast, best + kDown[reg]));
      order(kLast, reg);
      if (keepsRest)
        body.push_back(vector::store(kLast, others + kDown[reg]));
    }
    body.insert(body.end(), {vector::store(0, best), vector::load(kLast, spare), vector::load(0, best + kDown[kLast])});
    order(0, kLast);
    if (keepsRest)
      body.push_back(vector::store(0, spare));
    load(best, 1);
  }

  void store(int first) {
    transposeIf(false);
    for (int reg = 0; reg < kGeneralRegisters; ++reg)
      body.push_back(vector::store(reg, first + kDown[reg]));
  }

  Instructions body;

private:
  void order(int lesser, int greater, Lesser where = kInAll) {
    body.push_back(simple(SFPSWAP, lesser, greater, where));
  }

  void transposeIf(bool isWanted) {
    if (std::exchange(isTransposed_, isWanted) != isWanted)
      body.push_back(simple(SFPTRANSP, 0, 0, 0));
  }

  bool isTransposed_ = false;
};

} // namespace

Repeat sortingNetworkOf(tensix::TopKOp op) {
  auto best = static_cast<int>(op.getBest() * kSlotRows), others = static_cast<int>(op.getOthers() * kSlotRows);
  Network network;
  network.load(others);
  for (int run = op.getSorted() ? kRows : 2; run <= kRows; run *= 2)
    network.merge(run);
  network.keepGreater(best, others, op.getKeepsRest());
  network.merge(kRows, /*descends=*/true);
  if (op.getColumns() == 1) {
    for (int quarter : kAcross)
      network.store(best + quarter);
    return {.body = std::move(network.body)};
  }
  network.store(best);
  Repeat repeat{.levels = {{2, kAcross[1]}}, .body = std::move(network.body)};
  if (op.getColumns() > kRows / 2)
    repeat.levels.insert(repeat.levels.begin(), {2, kAcross[2]});
  return repeat;
}

} // namespace tilewright::vector
