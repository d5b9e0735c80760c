#include "tilewright/passes/Manifest.h"

#include "passes/lowering/Limits.h"
#include "passes/lowering/PackWeights.h"
#include "tilewright/binary/Journal.h"
#include "tilewright/sched/Hazards.h"
#include "tilewright/tt/Formats.h"
#include "tilewright/tt/Mesh.h"
#include "tilewright/tt/State.h"

#include "mlir/IR/Threading.h"

using namespace mlir;

namespace tilewright {
namespace {

using namespace sched;

constexpr StringLiteral kManifest = kManifestAttribute;

int64_t startOf(BufferOp buffer) { return static_cast<int64_t>(*buffer.getAt()); }
int64_t endOf(BufferOp buffer) { return startOf(buffer) + bytesOf(buffer); }

SmallVector<BufferOp> ownWeights(func::FuncOp model, std::optional<MeshAxes> axes) {
  return llvm::filter_to_vector(programOf(model).getOps<BufferOp>(), [&](BufferOp buffer) {
    return buffer.getRole() == Role::Weights && !buffer.getBorrowed() &&
           variationOf(buffer.getOf().getDefiningOp<WeightsOp>().getValues()) == axes;
  });
}

int64_t startOf(ArrayRef<BufferOp> all) {
  return all.empty() ? 0
                     : startOf(*llvm::min_element(all, [](BufferOp a, BufferOp b) { return startOf(a) < startOf(b); }));
}

/// The channels' images from the first of the weights on, as `chip` holds them.
FailureOr<Attribute> packWeights(func::FuncOp model, ArrayRef<BufferOp> all, ConstantData::Chip chip) {
  int64_t start = startOf(all), channelBytes = 0, channels = chipOf(model).dramChannels;
  for (BufferOp weights : all)
    channelBytes = std::max(channelBytes, endOf(weights) - start);
  AsmResourceBlob blob = HeapAsmResourceBlob::allocate(channelBytes * channels, chipOf(model).channelAlignment);
  std::span images(reinterpret_cast<std::byte *>(blob.getMutableData().data()), blob.getData().size());
  llvm::fill(images, std::byte{});

  auto pack = [&](BufferOp weights) {
    return packInto(weights.getOf().getDefiningOp<WeightsOp>(), chip, images.subspan(startOf(weights) - start),
                    {channels, channelBytes});
  };
  if (failed(failableParallelForEach(model.getContext(), all, pack)))
    return failure();
  auto type = RankedTensorType::get({channels, channelBytes}, IntegerType::get(model.getContext(), 8));
  return Attribute(DenseResourceElementsAttr::get(type, "packed", std::move(blob)));
}

/// Each entry is [a bit for each chip that holds it, address, images].
FailureOr<Attribute> packChipWeights(func::FuncOp model) {
  Builder builder(model.getContext());
  Mesh mesh = meshOf(model);
  SmallVector<Attribute> entries;
  for (MeshAxes axes : {MeshAxes::First, MeshAxes::Second, MeshAxes::Both}) {
    SmallVector<BufferOp> all = ownWeights(model, axes);
    for (uint32_t rank = 0; !all.empty() && rank < mesh.size(axes); ++rank) {
      uint64_t chips = 0;
      for (uint32_t chip = 0; chip < mesh.chips(); ++chip)
        chips |= static_cast<uint64_t>(mesh.rank(chip, axes) == rank) << chip;
      uint32_t first = llvm::countr_zero(chips);
      int64_t start = startOf(all);
      FailureOr<Attribute> images = packWeights(model, all, {{mesh.coordinate(first, 0), mesh.coordinate(first, 1)}});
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
                          splitsAttribute(splitsOf(own.get(kSplitsAttribute)), model.getContext()),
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
    llvm::append_range(binding.splits, splitsOf(parts[2]));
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
  model.walk([&](sched::UpdateOp update) {
    Value journal = update.getJournal();
    updated.set(
        argumentNameOf(model, cast<BlockArgument>(declarationOf(update.getState()).getOf()).getArgNumber()),
        builder.getDenseI64ArrayAttr({startOf(declarationOf(journal)), shapeIn(journal)[0] / kTilesPerJournalEntry}));
  });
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

/// Each range is [name, address, size].
class RegionList {
public:
  explicit RegionList(MLIRContext *context) : builder_(context) {}

  void add(const Twine &name, int64_t address, int64_t end) {
    regions_.push_back(builder_.getArrayAttr({builder_.getStringAttr(name), builder_.getI64IntegerAttr(address),
                                              builder_.getI64IntegerAttr(end - address)}));
  }
  void add(StringRef kind, BufferOp buffer) {
    add(kind + (" of " + placeNameOf(buffer.getLoc())), startOf(buffer), endOf(buffer));
  }

  Attribute attribute() { return builder_.getArrayAttr(regions_); }

private:
  Builder builder_;
  SmallVector<Attribute> regions_;
};

std::vector<MemoryRange> readRanges(ArrayAttr described) {
  std::vector<MemoryRange> ranges;
  for (auto parts : described.getAsRange<ArrayAttr>()) {
    auto numberAt = [&](unsigned part) { return static_cast<uint32_t>(cast<IntegerAttr>(parts[part]).getInt()); };
    ranges.push_back({cast<StringAttr>(parts[0]).str(), numberAt(1), numberAt(2)});
  }
  return ranges;
}

} // namespace

LogicalResult writeManifest(ModuleOp module, func::FuncOp model, ArrayRef<StringRef> faultMessages) {
  FailureOr<Attribute> inputs = describeBindings(model, model.getArgumentTypes(), model.getArgAttrsAttr(), "input");
  FailureOr<Attribute> outputs = describeBindings(model, model.getResultTypes(), model.getResAttrsAttr(), "output");
  SmallVector<BufferOp> common = ownWeights(model, std::nullopt);
  FailureOr<Attribute> weights = packWeights(model, common, std::nullopt);
  FailureOr<Attribute> chipWeights = packChipWeights(model);
  if (failed(inputs) || failed(outputs) || failed(weights) || failed(chipWeights))
    return failure();

  RegionList l1(model.getContext()), dram(model.getContext());
  ProgramOp program = programOf(model);
  int64_t scratchBytes = 0, slowProducts = 0, dataStart = chipOf(model).dataStart, channelsEnd = dataStart;
  program.walk([&](ChannelOp channel) {
    channelsEnd = std::max(channelsEnd, static_cast<int64_t>(channel.getAt()) + channel.getBytes());
  });
  l1.add("FIFO pages", dataStart, channelsEnd);
  DenseSet<Value> copied;
  for (CopyOp copy : program.getOps<CopyOp>())
    if (copied.insert(copy.getTo()).second)
      l1.add(copy.getResident() ? "resident weights" : "prefetched weights", declarationOf(copy.getTo()));
  for (BufferOp buffer : program.getOps<BufferOp>()) {
    if (buffer.getRole() == Role::Weights)
      dram.add("weights", buffer);
    if (buffer.getRole() != Role::Temporary || buffer->use_empty() || copied.contains(buffer))
      continue;
    bool isInL1 = bufferTypeOf(buffer).getSpace() == Space::L1;
    isInL1 ? l1.add("result", buffer) : dram.add("scratch result", buffer);
    scratchBytes = std::max(scratchBytes, isInL1 ? 0 : endOf(buffer));
  }
  program.walk([&](GenericOp generic) {
    if (generic.getTiling() == Tiling::Contract && !usesMatrixUnit(generic) &&
        !generic->getParentOfType<RegionOp>().getFallback() && elementTypeOf(generic.getInputs()[0]).isF32())
      slowProducts += volumeOf(workOf(generic)) * tilesAlong(generic.getDomain().back());
  });

  Builder builder(module);
  module->setAttr(kManifest,
                  builder.getDictionaryAttr({
                      {"inputs", *inputs},
                      {"outputs", *outputs},
                      {"updated", describeUpdates(model)},
                      {"weights", *weights},
                      {"weights_address", builder.getI64IntegerAttr(startOf(common))},
                      {"chip_weights", *chipWeights},
                      {"precision", builder.getStringAttr(stringifyFormat(precisionOfFunction(model)))},
                      {"scratch_bytes", builder.getI64IntegerAttr(scratchBytes)},
                      {"slow_products", builder.getI64IntegerAttr(slowProducts)},
                      {"predicted_cycles",
                       builder.getI64IntegerAttr(static_cast<int64_t>(program.getPredictedCycles().value_or(0)))},
                      {"limits", describeLimits(program)},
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
  binary.gridRows = chipOf(module).workerRows;
  binary.argumentsAddress = chipOf(module).argumentsAddress;
  binary.inputs = readBindings(manifest.getAs<ArrayAttr>("inputs"));
  binary.outputs = readBindings(manifest.getAs<ArrayAttr>("outputs"));
  readUpdates(manifest.getAs<DictionaryAttr>("updated"), binary.outputs);
  binary.scratchBytesPerChannel = manifest.getAs<IntegerAttr>("scratch_bytes").getInt();
  for (StringRef message : manifest.getAs<ArrayAttr>("faults").getAsValueRange<StringAttr>())
    binary.faultMessages.push_back(message.str());
  binary.predictedCycles = manifest.getAs<IntegerAttr>("predicted_cycles").getInt();
  binary.limits = readLimits(manifest.get("limits"));
  binary.l1Map = readRanges(manifest.getAs<ArrayAttr>("l1"));
  binary.dramMap = readRanges(manifest.getAs<ArrayAttr>("dram"));
  auto images = std::as_bytes(std::span(manifest.getAs<DenseResourceElementsAttr>("weights").getData()));
  binary.mesh = meshOf(module);
  ChipWeights common{llvm::maskTrailingOnes<uint64_t>(binary.mesh.chips()),
                     static_cast<uint32_t>(manifest.getAs<IntegerAttr>("weights_address").getInt()), images};
  // Those of a later entry point follow what the earlier ones store.
  if (common.address == 0)
    binary.weights = common.channels();
  else
    binary.chipWeights.push_back(common);
  binary.placeAddress = binary.mesh.chips() > 1 ? chipOf(module).placeAddress : 0;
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
