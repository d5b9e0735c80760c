#include "tilewright/passes/Manifest.h"

#include "passes/lowering/Limits.h"
#include "passes/lowering/PackWeights.h"
#include "passes/mapping/Blocking.h"
#include "passes/mapping/Formats.h"
#include "passes/mapping/RowChains.h"
#include "tilewright/binary/Journal.h"
#include "tilewright/chip/L1Map.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace tilewright {
namespace {

using namespace tt;

constexpr StringLiteral kManifest = kManifestAttribute;

int64_t endOf(Value tensor) { return tilesOf(tensor).getAddress() + shareOf(tensor, tilesOf(tensor).getMemory()); }

SmallVector<WeightsOp> ownWeights(func::FuncOp model, std::optional<MeshAxes> axes) {
  return llvm::filter_to_vector(weightsThatVary(model, axes),
                                [](WeightsOp weights) { return !weights->hasAttr(kBorrowedAttribute); });
}

/// The channels' images from `start` on, as `chip` holds them.
FailureOr<Attribute> packWeights(func::FuncOp model, ArrayRef<WeightsOp> all, int64_t start, ConstantData::Chip chip) {
  int64_t channelBytes = 0;
  for (WeightsOp weights : all)
    channelBytes = std::max(channelBytes, endOf(weights) - start);
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(channelBytes * kDramChannels, kChannelAlignment);
  std::span images(reinterpret_cast<std::byte *>(blob.getMutableData().data()), blob.getData().size());
  llvm::fill(images, std::byte{});
  auto pack = [&](WeightsOp weights) {
    return packInto(weights, chip, images.subspan(tilesOf(weights).getAddress() - start),
                    Interleave::channels(channelBytes));
  };
  if (failed(failableParallelForEach(model.getContext(), all, pack)))
    return failure();
  auto type = RankedTensorType::get({kDramChannels, channelBytes}, IntegerType::get(model.getContext(), 8));
  return Attribute(DenseResourceElementsAttr::get(type, "packed", std::move(blob)));
}

/// Each entry is [a bit for each chip that holds it, address, images].
FailureOr<Attribute> packChipWeights(func::FuncOp model) {
  Builder builder(model.getContext());
  Mesh mesh = meshOf(model);
  SmallVector<Attribute> entries;
  for (MeshAxes axes : {MeshAxes::First, MeshAxes::Second, MeshAxes::Both}) {
    SmallVector<WeightsOp> all = ownWeights(model, axes);
    for (uint32_t rank = 0; !all.empty() && rank < mesh.size(axes); ++rank) {
      uint64_t chips = 0;
      for (uint32_t chip = 0; chip < mesh.chips(); ++chip)
        chips |= static_cast<uint64_t>(mesh.rank(chip, axes) == rank) << chip;
      uint32_t first = llvm::countr_zero(chips);
      int64_t start = tilesOf(all.front()).getAddress();
      FailureOr<Attribute> images =
          packWeights(model, all, start, {{mesh.coordinate(first, 0), mesh.coordinate(first, 1)}});
      if (failed(images))
        return failure();
      entries.push_back(builder.getArrayAttr(
          {builder.getI64IntegerAttr(static_cast<int64_t>(chips)), builder.getI64IntegerAttr(start), *images}));
    }
  }
  return Attribute(builder.getArrayAttr(entries));
}

/// Each binding is [name, the caller's type, its splits, the input that it feeds, a tiled type for each plane...].
FailureOr<Attribute> describeBindings(func::FuncOp model, TypeRange types, ArrayAttr attributes, StringRef role) {
  Builder builder(model.getContext());
  SmallVector<SmallVector<Attribute>> bindings;
  for (auto [number, type] : llvm::enumerate(types)) {
    auto own = attributes ? cast<DictionaryAttr>(attributes[number]) : builder.getDictionaryAttr({});
    auto tiled = cast<RankedTensorType>(type);
    if (!own.contains(kHighWordsAttribute) || bindings.empty()) {
      auto name = own.getAs<StringAttr>(kNameAttribute);
      auto declared = own.getAs<TypeAttr>(kTypeAttribute);
      auto tensor = dyn_cast<RankedTensorType>(declared ? declared.getValue() : tiled.dropEncoding());
      if (!tensor || !tensor.getElementType().isIntOrFloat() || !hostTypeOf(tensor.getElementType()))
        return model.emitError() << role << " " << bindings.size() << " has a type that no caller can pass";
      bindings.push_back({name ? name : builder.getStringAttr(role + Twine(bindings.size())), TypeAttr::get(tensor),
                          splitsAttribute(shardingOf(own.get(kSplitsAttribute)), model.getContext()),
                          role == "output" && isa_and_present<StringAttr>(own.get(kFeedsAttribute))
                              ? own.get(kFeedsAttribute)
                              : builder.getStringAttr("")});
    }
    if (tiled.getEncoding())
      bindings.back().push_back(TypeAttr::get(tiled));
  }
  return Attribute(builder.getArrayAttr(llvm::map_to_vector(
      bindings, [&](ArrayRef<Attribute> parts) -> Attribute { return builder.getArrayAttr(parts); })));
}

std::vector<Binding> readBindings(ArrayAttr described) {
  std::vector<Binding> bindings;
  for (auto parts : described.getAsRange<ArrayAttr>()) {
    auto typeAt = [&](unsigned part) { return cast<RankedTensorType>(cast<TypeAttr>(parts[part]).getValue()); };
    Binding &binding = bindings.emplace_back(
        Binding{cast<StringAttr>(parts[0]).str(), *hostTypeOf(typeAt(1).getElementType()), typeAt(1).getShape().vec()});
    llvm::append_range(binding.splits, shardingOf(parts[2]));
    binding.feeds = cast<StringAttr>(parts[3]).str();
    for (unsigned plane = 4; plane < parts.size(); ++plane)
      binding.planes.push_back(tileLayoutOf(typeAt(plane)));
  }
  return bindings;
}

/// From the name of each input that is updated in place to its journal, as [address, entries].
Attribute describeUpdates(func::FuncOp model) {
  Builder builder(model.getContext());
  NamedAttrList updated;
  for (UpdateOp update : model.getOps<UpdateOp>()) {
    Value journal = update.getJournal();
    updated.set(
        argumentNameOf(model, cast<BlockArgument>(update.getState()).getArgNumber()),
        builder.getDenseI64ArrayAttr({tilesOf(journal).getAddress(), shapeOf(journal)[0] / kTilesPerJournalEntry}));
  }
  return updated.getDictionary(model.getContext());
}

void readUpdates(DictionaryAttr updated, MutableArrayRef<Binding> outputs) {
  for (Binding &output : outputs) {
    if (auto journal = updated.getAs<DenseI64ArrayAttr>(output.feeds)) {
      output.isInPlace = true;
      output.journal = {static_cast<uint32_t>(journal[0]), static_cast<uint32_t>(journal[1])};
    }
  }
}

/// Each region is [name, address, size].
class RegionList {
public:
  explicit RegionList(MLIRContext *context) : builder_(context) {}

  void add(const Twine &name, int64_t address, int64_t end) {
    regions_.push_back(builder_.getArrayAttr({builder_.getStringAttr(name), builder_.getI64IntegerAttr(address),
                                              builder_.getI64IntegerAttr(end - address)}));
  }
  void add(StringRef kind, Value tensor) {
    add(kind + (" of " + placeNameOf(tensor.getLoc())), tilesOf(tensor).getAddress(), endOf(tensor));
  }
  Attribute attribute() { return builder_.getArrayAttr(regions_); }

private:
  Builder builder_;
  SmallVector<Attribute> regions_;
};

std::vector<tilewright::Region> readRegions(ArrayAttr described) {
  std::vector<tilewright::Region> regions;
  for (auto parts : described.getAsRange<ArrayAttr>()) {
    auto numberAt = [&](unsigned part) { return static_cast<uint32_t>(cast<IntegerAttr>(parts[part]).getInt()); };
    regions.push_back({cast<StringAttr>(parts[0]).str(), numberAt(1), numberAt(2)});
  }
  return regions;
}

} // namespace

LogicalResult writeManifest(ModuleOp module, func::FuncOp model, ArrayRef<StringRef> faultMessages) {
  FailureOr<Attribute> inputs = describeBindings(model, model.getArgumentTypes(), model.getArgAttrsAttr(), "input");
  FailureOr<Attribute> outputs = describeBindings(model, model.getResultTypes(), model.getResAttrsAttr(), "output");
  SmallVector<WeightsOp> common = ownWeights(model, std::nullopt);
  int64_t start = common.empty() ? 0 : tilesOf(common.front()).getAddress();
  FailureOr<Attribute> weights = packWeights(model, common, start, std::nullopt);
  FailureOr<Attribute> chipWeights = packChipWeights(model);
  if (failed(inputs) || failed(outputs) || failed(weights) || failed(chipWeights))
    return failure();

  RegionList l1(model.getContext()), dram(model.getContext());
  int64_t scratchBytes = 0, slowProducts = 0;
  int64_t fifoBytes = 0;
  for (const Links &stage : stagesOf(model))
    fifoBytes = std::max(fifoBytes, fifoBytesOf(stage));
  l1.add("FIFO pages", kDataStart, kDataStart + fifoBytes);
  for (PrefetchOp prefetch : model.getOps<PrefetchOp>())
    l1.add(prefetch.getResident() ? "resident weights" : "prefetched weights", prefetch.getResult());
  for (WeightsOp packed : model.getOps<WeightsOp>())
    dram.add("weights", packed);
  for (Operation &op : model.getOps()) {
    for (Value result : llvm::make_filter_range(op.getResults(), isComputed)) {
      if (tilesOf(result).getMemory() == Memory::L1)
        l1.add("result", result);
      if (tilesOf(result).getMemory() == Memory::Scratch) {
        dram.add("scratch result", result);
        scratchBytes = std::max(scratchBytes, endOf(result));
      }
    }
    if (auto generic = dyn_cast<GenericOp>(op); generic && generic.getTiling() == Tiling::Contract &&
                                                !usesMatrixUnit(generic) &&
                                                elementTypeOf(generic.getInputs()[0]).isF32()) {
      ContractionShape shape(generic);
      slowProducts += shape.batches * shape.rows * shape.columns * shape.depth;
    }
  }
  Builder builder(module);
  module->setAttr(kManifest, builder.getDictionaryAttr({
                                 {"inputs", *inputs},
                                 {"outputs", *outputs},
                                 {"updated", describeUpdates(model)},
                                 {"weights", *weights},
                                 {"weights_address", builder.getI64IntegerAttr(start)},
                                 {"chip_weights", *chipWeights},
                                 {"precision", builder.getStringAttr(stringifyFormat(precisionOfFunction(model)))},
                                 {"scratch_bytes", builder.getI64IntegerAttr(scratchBytes)},
                                 {"slow_products", builder.getI64IntegerAttr(slowProducts)},
                                 {"limits", describeLimits(model)},
                                 {"faults", builder.getStrArrayAttr(faultMessages)},
                                 {"l1", l1.attribute()},
                                 {"dram", dram.attribute()},
                             }));
  return success();
}

Binary readManifest(ModuleOp module) {
  auto manifest = module->getAttrOfType<DictionaryAttr>(kManifest);
  Binary binary;
  binary.precision = manifest.getAs<StringAttr>("precision").str();
  binary.gridRows = workersOf(module) / kGridWidth;
  binary.argumentsAddress = kArgumentsAddress;
  binary.inputs = readBindings(manifest.getAs<ArrayAttr>("inputs"));
  binary.outputs = readBindings(manifest.getAs<ArrayAttr>("outputs"));
  readUpdates(manifest.getAs<DictionaryAttr>("updated"), binary.outputs);
  binary.scratchBytesPerChannel = manifest.getAs<IntegerAttr>("scratch_bytes").getInt();
  for (StringRef message : manifest.getAs<ArrayAttr>("faults").getAsValueRange<StringAttr>())
    binary.faultMessages.push_back(message.str());
  binary.limits = readLimits(manifest.get("limits"));
  binary.l1Map = readRegions(manifest.getAs<ArrayAttr>("l1"));
  binary.dramMap = readRegions(manifest.getAs<ArrayAttr>("dram"));
  auto images = std::as_bytes(std::span(manifest.getAs<DenseResourceElementsAttr>("weights").getData()));
  binary.mesh = meshOf(module);
  ChipWeights common{llvm::maskTrailingOnes<uint64_t>(binary.mesh.chips()),
                     static_cast<uint32_t>(manifest.getAs<IntegerAttr>("weights_address").getInt()), images};
  // Those of a later entry point follow what the earlier ones store.
  if (common.address == 0)
    binary.weights = common.channels();
  else
    binary.chipWeights.push_back(common);
  binary.placeAddress = binary.mesh.chips() > 1 ? kPlaceAddress : 0;
  for (auto parts : manifest.getAs<ArrayAttr>("chip_weights").getAsRange<ArrayAttr>())
    binary.chipWeights.push_back({static_cast<uint64_t>(cast<IntegerAttr>(parts[0]).getInt()),
                                  static_cast<uint32_t>(cast<IntegerAttr>(parts[1]).getInt()),
                                  std::as_bytes(std::span(cast<DenseResourceElementsAttr>(parts[2]).getData()))});
  return binary;
}

int64_t slowProductsOf(ModuleOp module) {
  return module->getAttrOfType<DictionaryAttr>(kManifest).getAs<IntegerAttr>("slow_products").getInt();
}

} // namespace tilewright
