#include "tilewright/target/InstructionSet.h"

#include <algorithm>
#include <cassert>

namespace tilewright {
namespace {

constexpr std::array<std::string_view, static_cast<size_t>(Mnemonic::Other)> kMnemonicNames = {
#define TILEWRIGHT_ENTRY(name) #name,
    TILEWRIGHT_MNEMONICS(TILEWRIGHT_ENTRY)
#undef TILEWRIGHT_ENTRY
};

template <typename Item, typename Key>
const Item *findBy(const std::vector<Item> &items, Key Item::*member, Key key) {
  auto found = std::ranges::find(items, key, member);
  return found == items.end() ? nullptr : &*found;
}

} // namespace

const BitField *InstructionFormat::findField(std::string_view field) const {
  return findBy(fields, &BitField::name, field);
}

uint32_t InstructionFormat::read(uint32_t word, std::string_view field) const {
  const BitField *bits = findField(field);
  return bits ? word >> bits->shift & bits->limit() : 0;
}

InstructionTable::InstructionTable(std::vector<InstructionFormat> formats, uint32_t opcodeMask)
    : formats_(std::move(formats)), opcodeMask_(opcodeMask) {
  for (InstructionFormat &format : formats_)
    format.mnemonic = static_cast<Mnemonic>(std::ranges::find(kMnemonicNames, format.name) - kMnemonicNames.begin());
  std::ranges::sort(formats_, {}, &InstructionFormat::mnemonic);
  assert(formats_.at(kMnemonicNames.size() - 1).name == kMnemonicNames.back());
}

const InstructionFormat *InstructionTable::findNamed(std::string_view name) const {
  return findBy(formats_, &InstructionFormat::name, name);
}

const InstructionFormat *InstructionTable::findEncoded(uint32_t word) const {
  return findBy(formats_, &InstructionFormat::base, word & opcodeMask_);
}

uint32_t InstructionTable::encode(Mnemonic mnemonic, std::initializer_list<FieldValue> values) const {
  const InstructionFormat &format = formatOf(mnemonic);
  uint32_t word = format.base;
  for (auto [name, value] : values) {
    const BitField *field = value != 0 ? format.findField(name) : nullptr;
    assert(value <= (field ? field->limit() : 0));
    word |= field ? value << field->shift : 0;
  }
  return word;
}

} // namespace tilewright
