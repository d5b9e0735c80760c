// A module carries its signature as nested lists, each in the order of its struct's fields.

#include "tilewright/passes/Extents.h"
#include "tilewright/tt/Marks.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tilewright {
namespace {

template <typename Kind, typename... Kinds>
concept OneOf = (std::same_as<std::remove_const_t<Kind>, Kinds> || ...);

auto fieldsOf(OneOf<DimensionRange> auto &range) { return std::tie(range.name, range.lowest, range.highest); }
auto fieldsOf(OneOf<ShapeCondition> auto &condition) {
  return std::tie(condition.text, condition.left, condition.right, condition.isEquality);
}
auto fieldsOf(OneOf<Signature> auto &all) {
  return std::tie(all.dimensions, all.conditions, all.inputs, all.outputs, all.hiddenInputs, all.hiddenOutputs,
                  all.isSchedule);
}

template <typename Item>
Attribute pack(Builder &builder, const Item &item) {
  if constexpr (std::integral<Item>)
    return builder.getI64IntegerAttr(static_cast<int64_t>(item));
  else if constexpr (std::same_as<Item, std::string>)
    return builder.getStringAttr(item);
  else if constexpr (std::same_as<Item, ExtentFormula>)
    return builder.getDenseI64ArrayAttr(item.words);
  else if constexpr (std::ranges::range<Item>)
    return builder.getArrayAttr(llvm::map_to_vector(item, [&](const auto &each) { return pack(builder, each); }));
  else
    return std::apply([&](const auto &...fields) { return builder.getArrayAttr({pack(builder, fields)...}); },
                      fieldsOf(item));
}

template <typename Item>
bool unpack(Attribute attribute, Item &item) {
  auto list = dyn_cast<ArrayAttr>(attribute);
  if constexpr (std::integral<Item>) {
    auto number = dyn_cast<IntegerAttr>(attribute);
    item = number ? static_cast<Item>(number.getValue().getLimitedValue()) : Item();
    return number != nullptr;
  } else if constexpr (std::same_as<Item, std::string>) {
    auto text = dyn_cast<StringAttr>(attribute);
    item = text ? text.str() : "";
    return text != nullptr;
  } else if constexpr (std::same_as<Item, ExtentFormula>) {
    auto words = dyn_cast<DenseI64ArrayAttr>(attribute);
    item.words = words ? words.asArrayRef().vec() : std::vector<int64_t>();
    return item.isValid(SIZE_MAX);
  } else if constexpr (std::ranges::range<Item>) {
    return list && llvm::all_of(list, [&](Attribute each) { return unpack(each, item.emplace_back()); });
  } else {
    size_t next = 0;
    return std::apply(
        [&](auto &...fields) {
          return list && list.size() == sizeof...(fields) && (unpack(list[next++], fields) && ...);
        },
        fieldsOf(item));
  }
}

bool addTo(const Signature &signature, Binary &binary) {
  if (binary.inputs.size() != signature.inputs.size() + signature.hiddenInputs.size() ||
      binary.outputs.size() != signature.outputs.size() + signature.hiddenOutputs)
    return false;
  binary.dimensions = signature.dimensions;
  binary.conditions = signature.conditions;
  for (auto [bindings, extents] : {std::pair(&binary.inputs, &signature.inputs), {&binary.outputs, &signature.outputs}})
    for (auto [number, binding] : llvm::enumerate(*bindings))
      if (!(binding.isHidden = number >= extents->size()))
        binding.extents = (*extents)[number];
  for (auto [binding, value] :
       llvm::zip(llvm::drop_begin(binary.inputs, signature.inputs.size()), signature.hiddenInputs))
    binding.value = value;
  return true;
}

} // namespace

std::optional<Signature> Signature::of(ModuleOp module) {
  Signature signature;
  Attribute attribute = module->getAttr(tt::kExtentsAttribute);
  return attribute && unpack(attribute, signature) ? std::optional(signature) : std::nullopt;
}

void Signature::writeTo(ModuleOp module) const {
  Builder builder(module);
  module->setAttr(tt::kExtentsAttribute, pack(builder, *this));
}

bool isSchedule(ModuleOp module) { return Signature::of(module).value_or(Signature()).isSchedule; }

LogicalResult addSignatures(ArrayRef<ModuleOp> modules, std::vector<Binary> &binaries) {
  std::vector<Binary> entryPoints;
  for (auto [module, binary] : llvm::zip_equal(modules, binaries)) {
    std::optional<Signature> signature = Signature::of(module);
    bool joins = signature && signature->isSchedule;
    if (module->hasAttr(tt::kExtentsAttribute) &&
        (!signature || !addTo(*signature, binary) || (joins && entryPoints.empty())))
      return emitError(module->getLoc()) << "the attribute " << tt::kExtentsAttribute << " is not as --emit wrote it";
    (joins ? entryPoints.back().schedules : entryPoints).push_back(std::move(binary));
  }
  binaries = std::move(entryPoints);
  return success();
}

} // namespace tilewright
