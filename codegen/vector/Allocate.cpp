// Register allocation. A body is straight-line code, so the value to evict is the one that is needed last.
#include "codegen/vector/Repeat.h"

#include <array>

using namespace mlir;

namespace tilewright::vector {
namespace {

using enum LaneOpcode;
using enum Mnemonic;

constexpr int kNone = -1;

/// An instruction `vd = f(vc)`, or `vd = f(vd, vc)` if it has two inputs.
struct Form {
  LaneOpcode lanes;
  Mnemonic mnemonic;
  int mode;
};

constexpr Form kForms[] = {
    {Negate, SFPMOV, 1},
    {Add, SFPIADD, 4},
    {SubtractFrom, SFPIADD, 6},
    {AddImmediate, SFPIADD, 5},
    {And, SFPAND, 0},
    {Or, SFPOR, 0},
    {Xor, SFPXOR, 0},
    {Not, SFPNOT, 0},
    {Shift, SFPSHFT, 0},
    {LeadingZeros, SFPLZ, 0},
    {Absolute, SFPABS, 0},
    {Exponent, SFPEXEXP, 0},
    {BiasedExponent, SFPEXEXP, 1},
    {Mantissa, SFPEXMAN, 1},
    {Significand, SFPEXMAN, 0},
    {SetSign, SFPSETSGN, 1},
    {SetExponent, SFPSETEXP, 1},
    {SetMantissa, SFPSETMAN, 1},
    {CopySign, SFPSETSGN, 0},
    {CopyExponent, SFPSETEXP, 2},
    {CopyMantissa, SFPSETMAN, 0},
    {ToFloat, SFPCAST, 0},
    {ToByte, SFP_STOCH_RND, 2},
    {ToBFloat16, SFP_STOCH_RND, 1},
    {Rotate, SFPSHFT2, 3},
};

const Form *formOf(LaneOpcode opcode) {
  const Form *form = llvm::find_if(kForms, [&](const Form &form) { return form.lanes == opcode; });
  return form == std::end(kForms) ? nullptr : form;
}

/// Constants, scalars and loads are made where they are first used, and made again instead of being spilled.
class Allocator {
public:
  /// `keptInGeneral` general registers keep constants across trips, as the four constant registers do.
  Allocator(const Sweep &sweep, int keptInGeneral) : sweep_(sweep), values_(sweep.values) {
    holders_.fill(kNone);
    result_.repeat.levels = sweep.levels;
    for (auto [index, node] : llvm::enumerate(sweep.nodes)) {
      for (int input : node.inputs)
        values_[input].uses.push_back(static_cast<int>(index));
      for (int output : node.outputs)
        values_[output].definition = &node;
    }
    for (const Node &node : sweep.nodes)
      if (node.opcode == Choose && node.outputs.size() == 1)
        deferUpdate(node);
    for (State &value : values_)
      llvm::sort(value.uses, std::greater<>());
    keepInvariants(keptInGeneral);
  }

  std::optional<Allocation> run() {
    code_ = &result_.repeat.body;
    for (const Node &node : sweep_.nodes) {
      if (!node.outputs.empty() && values_[node.outputs[0]].isDeferred)
        continue;
      node_ = &node;
      locked_ = 0;
      emitNode();
      retireInputs();
      for (int output : node.outputs)
        releaseIfDead(output);
    }
    return exhausted_ ? std::nullopt : std::optional(std::move(result_));
  }

private:
  struct State {
    const Node *definition = nullptr;
    /// The nodes that have yet to read it, the next one last.
    SmallVector<int, 4> uses;
    int reg = kNone;
    /// Where Dst has a copy.
    int address = kNone;
    int spillCell = kNone;
    /// It stays in its register, which nothing may overwrite.
    bool kept = false;
    /// The choice that reads it computes it, in just the lanes that take it.
    bool isDeferred = false;

    bool isInvariant() const { return definition->opcode == Constant || definition->opcode == Broadcast; }
  };

  void emit(Instruction instruction) { code_->push_back(instruction); }

  std::optional<uint32_t> bitsOf(int value) const {
    const Node &node = *values_[value].definition;
    return node.opcode == Constant ? std::optional<uint32_t>(node.immediates[0]) : std::nullopt;
  }

  /// The input of a `mad` that SFPMULI or SFPADDI could hold as an immediate.
  int immediateOf(const Node &node) const {
    if (node.opcode != Mad)
      return kNone;
    int value = bitsOf(node.inputs[2]) == 0U         ? node.inputs[1]
                : bitsOf(node.inputs[1]) == kOneBits ? node.inputs[2]
                                                     : kNone;
    return value != kNone && bitsOf(value) && (*bitsOf(value) & 0xFFFF) == 0 ? value : kNone;
  }

  /// Finds a choice between a value and one instruction on that value and constants.
  void deferUpdate(const Node &choice) {
    int index = static_cast<int>(&choice - sweep_.nodes.data());
    int chosen = choice.inputs.end()[-2], otherwise = choice.inputs.back();
    // Only a single test can be inverted.
    if (choice.immediates.size() == 1 && llvm::is_contained(values_[otherwise].definition->inputs, chosen))
      std::swap(chosen, otherwise);
    const Node &update = *values_[chosen].definition;
    if (values_[chosen].uses.size() != 1 || (update.opcode != Mad && !formOf(update.opcode)) ||
        update.opcode == Rotate || update.inputs[0] != otherwise ||
        !llvm::all_of(llvm::drop_begin(update.inputs), [&](int input) { return values_[input].isInvariant(); }))
      return;
    values_[chosen].isDeferred = true;
    for (int input : update.inputs)
      *llvm::find(values_[input].uses, &update - sweep_.nodes.data()) = index;
  }

  // Before the first trip.

  void keep(int value, int reg) {
    values_[value].reg = reg;
    values_[value].kept = true;
  }

  /// The instructions that a trip saves if the value stays in a register.
  int benefitOfKeeping(int value) const {
    auto readsRegister = [&](int use) {
      const Node &node = sweep_.nodes[use];
      if (node.opcode == Choose)
        return !llvm::is_contained(node.inputs, value);
      return immediateOf(node) != value || values_[node.inputs[0]].uses.front() != use;
    };
    int length = bitsOf(value) ? static_cast<int>(loadConstant(0, *bitsOf(value)).size()) : 2;
    return length - 1 + (llvm::any_of(values_[value].uses, readsRegister) ? length : 0);
  }

  void keepInvariants(int inGeneral) {
    code_ = &result_.repeat.setup;
    SmallVector<std::pair<int, int>> byBenefit;
    for (const Node &node : sweep_.nodes) {
      if (node.opcode != Constant && node.opcode != Broadcast && node.opcode != Lane)
        continue;
      int value = node.outputs[0];
      if (node.opcode == Lane || bitsOf(value) == 0U || bitsOf(value) == kOneBits)
        keep(value, node.opcode == Lane ? kLaneRegister : bitsOf(value) == 0U ? kZeroRegister : kOneRegister);
      else if (int benefit = benefitOfKeeping(value); benefit > 0 && !sweep_.levels.empty())
        byBenefit.emplace_back(-benefit, value);
    }
    llvm::sort(byBenefit);
    for (auto [position, entry] : llvm::enumerate(ArrayRef(byBenefit).take_front(kConstantRegisters + inGeneral))) {
      bool isGeneral = position >= kConstantRegisters;
      int reg = isGeneral ? --available_ : kFirstConstantRegister + static_cast<int>(position);
      copyInto(isGeneral ? reg : 0, entry.second);
      if (!isGeneral)
        emit(simple(SFPCONFIG, reg, 0, 0));
      keep(entry.second, reg);
    }
    for (const Node &node : sweep_.nodes)
      if (node.opcode == Row || node.opcode == Column)
        keepPosition(node);
  }

  /// The lane register holds 16 times the row plus the column, within the first vector.
  void keepPosition(const Node &node) {
    std::optional<uint32_t> &reg = node.opcode == Row ? result_.repeat.row : result_.repeat.column;
    if (!reg) {
      int vd = --available_;
      reg = vd;
      emit(move(vd, kLaneRegister));
      if (node.opcode == Column)
        emit(shiftImmediate(vd, 28));
      emit(shiftImmediate(vd, node.opcode == Column ? -28 : -4));
    }
    keep(node.outputs[0], static_cast<int>(*reg));
  }

  // Registers.

  void bind(int value, int reg) {
    holders_[reg] = value;
    values_[value].reg = reg;
    locked_ |= 1U << reg;
  }

  void unbind(int reg) {
    if (holders_[reg] != kNone)
      values_[holders_[reg]].reg = kNone;
    holders_[reg] = kNone;
    freedAt_[reg] = code_->size();
  }

  void spill(int value) {
    State &state = values_[value];
    state.spillCell = static_cast<int>(llvm::find(cellsInUse_, false) - cellsInUse_.begin());
    if (state.spillCell == result_.spills)
      cellsInUse_.resize(++result_.spills);
    cellsInUse_[state.spillCell] = true;
    // An allocation with too many cells is refused, so its addresses need only be encodable.
    state.address = static_cast<int>(sweep_.scratch.value_or(0)) * kSlotRows + 2 * (state.spillCell % kMaxSpills);
    emit(store(state.reg, state.address));
  }

  bool hasCopy(int value) const { return values_[value].isInvariant() || values_[value].address != kNone; }

  void evict(int reg) {
    if (holders_[reg] != kNone && !hasCopy(holders_[reg]))
      spill(holders_[reg]);
    unbind(reg);
  }

  /// Takes the register that has been free longest, which leaves the scheduler most freedom.
  int takeRegister() {
    auto preference = [&](int reg) {
      int value = holders_[reg];
      if (value == kNone)
        return std::tuple(2, -static_cast<int>(freedAt_[reg]));
      return std::tuple(hasCopy(value) ? 1 : 0, values_[value].uses.empty() ? 0 : values_[value].uses.back());
    };
    int best = kNone;
    for (int reg = 0; reg < available_; ++reg)
      if (!(locked_ >> reg & 1) && (best == kNone || preference(reg) > preference(best)))
        best = reg;
    exhausted_ |= best == kNone;
    if (exhausted_)
      return 0;
    evict(best);
    locked_ |= 1U << best;
    return best;
  }

  void copyInto(int vd, int value) {
    const State &state = values_[value];
    if (state.reg != kNone)
      emit(move(vd, state.reg));
    else if (state.address != kNone)
      emit(load(vd, state.address));
    else if (std::optional<uint32_t> bits = bitsOf(value))
      llvm::append_range(*code_, loadConstant(vd, *bits));
    else
      llvm::append_range(*code_, loadScalar(vd, state.definition->scalar));
  }

  void lock(int value) {
    if (values_[value].reg != kNone)
      locked_ |= 1U << values_[value].reg;
  }

  int inRegister(int value) {
    if (values_[value].reg == kNone) {
      int reg = takeRegister();
      copyInto(reg, value);
      bind(value, reg);
    }
    lock(value);
    return values_[value].reg;
  }

  bool diesHere(int value) const {
    const State &state = values_[value];
    return !state.kept && &sweep_.nodes[state.uses.front()] == node_;
  }

  /// A register with the value in it, which the caller may overwrite. `isReadLater` means within this node.
  int inOwnRegister(int value, bool isReadLater = false) {
    if (values_[value].reg != kNone && diesHere(value) && !isReadLater) {
      int reg = inRegister(value);
      unbind(reg);
      return reg;
    }
    int reg = takeRegister();
    copyInto(reg, value);
    return reg;
  }

  void releaseIfDead(int value) {
    State &state = values_[value];
    if (!state.uses.empty() || state.kept)
      return;
    if (state.reg != kNone)
      unbind(state.reg);
    if (state.spillCell != kNone)
      cellsInUse_[std::exchange(state.spillCell, kNone)] = false;
    state.address = kNone;
  }

  void retireInputs() { retire(node_->inputs); }

  void retire(ArrayRef<int> inputs) {
    for (int input : inputs) {
      SmallVector<int, 4> &uses = values_[input].uses;
      while (!uses.empty() && &sweep_.nodes[uses.back()] == node_)
        uses.pop_back();
      releaseIfDead(input);
    }
  }

  /// For an instruction that reads all its inputs before it writes.
  int defineResult() {
    int reg = kNone;
    for (int input : node_->inputs)
      if (diesHere(input) && values_[input].reg != kNone && (reg == kNone || !values_[input].isInvariant()))
        reg = values_[input].reg;
    retireInputs();
    locked_ = 0;
    if (reg == kNone)
      reg = takeRegister();
    bind(node_->outputs[0], reg);
    return reg;
  }

  // Instructions.

  void emitNode() {
    if (node_->opcode != Choose)
      for (int input : node_->inputs)
        lock(input);
    switch (node_->opcode) {
    case Constant:
    case Broadcast:
    case Lane:
    case Row:
    case Column:
      return;
    case Load:
      values_[node_->outputs[0]].address = node_->immediates[0];
      return loaded_[node_->immediates[0]].push_back(node_->outputs[0]);
    case Store:
      return emitStore(node_->inputs[0], node_->immediates[0]);
    case Mad:
      return emitMad();
    case ShiftImmediate:
      bind(node_->outputs[0], inOwnRegister(node_->inputs[0]));
      return emit(shiftImmediate(values_[node_->outputs[0]].reg, node_->immediates[0]));
    case Sort:
      return emitSort();
    case Transpose:
      return emitTranspose();
    case Choose:
      return emitChoice();
    default:
      return emitForm(*formOf(node_->opcode));
    }
  }

  void emitForm(const Form &form) {
    int first = node_->inputs.front(), second = node_->inputs.back();
    if (node_->inputs.size() == 1) {
      int vc = inRegister(first);
      return emit(
          simple(form.mnemonic, defineResult(), vc, form.mode, node_->immediates.empty() ? 0 : node_->immediates[0]));
    }
    auto needsMove = [&](int value) { return values_[value].reg != kNone && !diesHere(value); };
    if (llvm::is_contained({Add, And, Or, Xor}, form.lanes) && needsMove(first))
      std::swap(first, second);
    int vc = inRegister(second), vd = inOwnRegister(first);
    bind(node_->outputs[0], vd);
    emit(simple(form.mnemonic, vd, vc, form.mode));
  }

  void emitMad() {
    int immediate = immediateOf(*node_), a = node_->inputs[0];
    if (immediate != kNone && values_[immediate].reg == kNone && (diesHere(a) || values_[a].reg == kNone)) {
      int vd = inOwnRegister(a);
      bind(node_->outputs[0], vd);
      return emit(withBFloat16(immediate == node_->inputs[1] ? SFPMULI : SFPADDI, vd, *bitsOf(immediate)));
    }
    int va = inRegister(a), vb = inRegister(node_->inputs[1]), vc = inRegister(node_->inputs[2]);
    emit(multiplyAdd(defineResult(), va, vb, vc));
  }

  void emitStore(int value, int address) {
    int vd = values_[value].reg >= kFirstTemplateRegister ? inOwnRegister(value) : inRegister(value);
    // Values that are still needed lose their copy there.
    for (int earlier : std::exchange(loaded_[address], {})) {
      if (values_[earlier].uses.empty())
        continue;
      int reg = inRegister(earlier);
      values_[earlier].address = kNone;
      if (reg != vd)
        locked_ &= ~(1U << reg);
    }
    emit(store(vd, address));
  }

  /// SFPSWAP's write to a constant register is dropped, so one can stand on a side whose result is not wanted.
  void emitSort() {
    std::array<int, 2> regs{};
    for (int side : {0, 1}) {
      int input = node_->inputs[side], output = node_->outputs[side], reg = values_[input].reg;
      if (values_[output].uses.empty() && reg >= kGeneralRegisters && (side == 1 || reg < kFirstTemplateRegister)) {
        regs[side] = reg;
      } else {
        regs[side] = inOwnRegister(input, side == 0 && input == node_->inputs[1]);
        bind(output, regs[side]);
      }
    }
    emit(simple(SFPSWAP, regs[0], regs[1], 1));
  }

  /// SFPTRANSP works on registers 0 to 3, and scrambles the other four.
  void emitTranspose() {
    exhausted_ |= available_ < kGeneralRegisters;
    for (int reg = 0; reg < kGeneralRegisters; ++reg)
      if (holders_[reg] != kNone && !diesHere(holders_[reg]))
        evict(reg);
    // Inputs that stand in another's place move aside first.
    for (int reg = 0; reg < 4; ++reg) {
      int value = holders_[reg];
      if (value == kNone || value == node_->inputs[reg])
        continue;
      int spare = static_cast<int>(std::find(holders_.begin() + 4, holders_.end(), kNone) - holders_.begin());
      copyInto(spare, value);
      unbind(reg);
      bind(value, spare);
    }
    for (auto [reg, input] : llvm::enumerate(node_->inputs))
      if (holders_[reg] != input)
        copyInto(static_cast<int>(reg), input);
    emit(simple(SFPTRANSP, 0, 0, 0));
    retireInputs();
    for (auto [reg, output] : llvm::enumerate(node_->outputs))
      bind(output, static_cast<int>(reg));
  }

  /// Moves the instruction that wrote `reg` to the end, if it can set the flags in place of `test`.
  bool foldIntoDefinition(Instruction test, int reg) {
    Effects since;
    // An instruction between a test and the enabling of all lanes reaches only some, and so must stay there.
    bool isUnderFlags = false;
    for (auto earlier = code_->end(); earlier != code_->begin() && !(since.reads >> reg & 1);) {
      Effects effects = effectsOf(*--earlier);
      if (effects.writes >> reg & 1) {
        std::optional<Instruction> folded = withTest(*earlier, test);
        if (!folded || isUnderFlags || effects.conflictWith({since.reads, since.writes & ~kLaneFlags}))
          return false;
        code_->erase(earlier);
        emit(*folded);
        return true;
      }
      if (effects.writes & kLaneFlags)
        isUnderFlags = earlier->mnemonic == SFPENCC;
      since = {since.reads | effects.reads, since.writes | effects.writes};
    }
    return false;
  }

  /// Everything that must reach all lanes, spills included, happens before the first test.
  void emitChoice() {
    SmallVector<int32_t, 3> tests = node_->immediates;
    ArrayRef<int> tested = ArrayRef(node_->inputs).take_front(tests.size());
    ArrayRef<int> chosen = ArrayRef(node_->inputs).slice(tests.size(), node_->outputs.size());
    ArrayRef<int> otherwise = ArrayRef(node_->inputs).take_back(node_->outputs.size());
    auto inPlace = [&](int value) { return values_[value].reg != kNone && diesHere(value); };
    if (values_[otherwise[0]].isDeferred || (tests.size() == 1 && !values_[chosen[0]].isDeferred &&
                                             llvm::count_if(chosen, inPlace) > llvm::count_if(otherwise, inPlace))) {
      std::swap(chosen, otherwise);
      tests[0] ^= 4;
    }
    const Node *update = values_[chosen[0]].isDeferred ? values_[chosen[0]].definition : nullptr;
    ArrayRef<int> constants = update ? ArrayRef(update->inputs).drop_front() : ArrayRef<int>();
    for (int value : llvm::concat<const int>(tested, otherwise))
      if (diesHere(value))
        lock(value);
    auto testedRegisters = llvm::map_to_vector<3>(tested, [&](int value) { return inRegister(value); });
    auto constantRegisters = llvm::map_to_vector<2>(constants, [&](int value) { return inRegister(value); });
    for (auto [index, value] : llvm::enumerate(otherwise)) {
      bool isReadLater =
          llvm::is_contained(chosen, value) || llvm::is_contained(otherwise.drop_front(index + 1), value);
      bind(node_->outputs[index], inOwnRegister(value, isReadLater));
    }
    for (auto [index, reg, test] : llvm::enumerate(testedRegisters, tests))
      if (Instruction setFlags = simple(SFPSETCC, 0, reg, test); index > 0 || !foldIntoDefinition(setFlags, reg))
        emit(setFlags);
    for (auto [output, value] : llvm::zip(node_->outputs, chosen)) {
      if (update)
        emitInPlace(*update, values_[output].reg, constantRegisters);
      else
        copyInto(values_[output].reg, value);
    }
    emit(enableAllLanes());
    retire(constants);
  }

  void emitInPlace(const Node &update, int vd, ArrayRef<int> others) {
    if (update.opcode == Mad)
      return emit(multiplyAdd(vd, vd, others[0], others[1]));
    const Form &form = *formOf(update.opcode);
    emit(simple(form.mnemonic, vd, others.empty() ? vd : others[0], form.mode,
                update.immediates.empty() ? 0 : update.immediates[0]));
  }

  const Sweep &sweep_;
  std::vector<State> values_;
  Allocation result_;
  Instructions *code_ = nullptr;
  const Node *node_ = nullptr;
  /// Registers from here on are kept across trips.
  int available_ = kGeneralRegisters;
  std::array<int, kGeneralRegisters> holders_{};
  std::array<size_t, kGeneralRegisters> freedAt_{};
  /// The registers that the current node needs.
  uint32_t locked_ = 0;
  SmallVector<bool> cellsInUse_;
  DenseMap<int, SmallVector<int, 2>> loaded_;
  bool exhausted_ = false;
};

/// Longer loops miss in the math core's instruction cache on every trip. REPLAY holds their start.
constexpr size_t kLongestCachedBody = 112 + kReplayedInstructions;
/// The cycles that it takes to fetch one word of code from L1, once for each tile, and how many words stay in the
/// cache beside the rest of a loop over tiles.
constexpr int kFetchCycles = 2, kWordsThatStay = 64;
/// The core cannot start trips more often than this.
constexpr int kBranchCycles = 4;
/// Waits, address modes and the Dst counter.
constexpr int kFixedCycles = 8;

std::optional<Allocation> allocateAndTime(const Sweep &sweep, int keptInGeneral) {
  std::optional<Allocation> allocation = Allocator(sweep, keptInGeneral).run();
  if (!allocation)
    return std::nullopt;
  int trips = 1;
  for (Level level : sweep.levels)
    trips *= level.trips;
  int setup = static_cast<int>(allocation->repeat.setup.size());
  int body = static_cast<int>(schedule(allocation->repeat.body).size());
  // The setup and the recording often leave the loop over tiles, so they count in part.
  int recorded = sweep.levels.empty() ? 0 : std::min<int>(body, kReplayedInstructions);
  allocation->cycles = kFixedCycles + (setup + recorded) / 2 + trips * std::max(body, kBranchCycles) +
                       kFetchCycles * std::max(0, setup + body - kWordsThatStay);
  return allocation;
}

} // namespace

std::optional<Allocation> allocateRegisters(Sweep sweep) {
  constexpr int kMostKept = 4, kMostInterleavings = 2;
  hoistStores(sweep);
  std::optional<Allocation> best = allocateAndTime(sweep, 0);
  if (!best || best->spills > 0)
    return best;
  std::optional<Sweep> shape = std::move(sweep);
  for (int round = 0; shape && round <= kMostInterleavings; ++round, shape = interleaveTrips(*shape)) {
    size_t setup = 0;
    for (int kept = round == 0; kept <= kMostKept; ++kept) {
      std::optional<Allocation> next = allocateAndTime(*shape, kept);
      if (!next || next->spills > 0 || next->repeat.setup.size() + 1 == setup ||
          (round > 0 && next->repeat.body.size() > kLongestCachedBody)) {
        if (kept == 0)
          return best;
        break;
      }
      setup = next->repeat.setup.size() + 1;
      if (next->cycles < best->cycles)
        best = std::move(next);
    }
  }
  return best;
}

} // namespace tilewright::vector
