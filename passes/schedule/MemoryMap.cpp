#include "passes/schedule/MemoryMap.h"

#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;

namespace tilewright::sched {
namespace {

bool isBinding(Role role) { return role != Role::Temporary && role != Role::Weights; }

int64_t mebibytes(int64_t perChannel, const Chip &chip) { return divideUp(perChannel * chip.dramChannels, 1 << 20); }

/// Adds a note to `error` for each of the largest buffers, in order of address.
void showLargest(SmallVector<BufferOp> buffers, const Chip &chip, InFlightDiagnostic &error) {
  constexpr size_t kMostShown = 12;
  llvm::stable_sort(buffers, [](BufferOp a, BufferOp b) { return bytesOf(a) > bytesOf(b); });
  MutableArrayRef<BufferOp> shown = MutableArrayRef(buffers).take_front(kMostShown);
  llvm::stable_sort(shown, [](BufferOp a, BufferOp b) {
    return std::pair(a.getRole(), a.getAt()) < std::pair(b.getRole(), b.getAt());
  });
  for (BufferOp buffer : shown) {
    std::string role =
        isBinding(buffer.getRole())
            ? (buffer.getRole() == Role::Input ? "an input" : "an output")
            : llvm::formatv("{0} from {1} MiB on", buffer.getRole() == Role::Weights ? "weights" : "intermediates",
                            mebibytes(static_cast<int64_t>(*buffer.getAt()), chip))
                  .str();
    error.attachNote(buffer.getLoc()) << llvm::formatv("{0,6} MiB, {1}: {2:$[x]} in {3}, of {4}",
                                                       mebibytes(bytesOf(buffer), chip), role,
                                                       llvm::make_range(shapeIn(buffer).begin(), shapeIn(buffer).end()),
                                                       stringifyFormat(formatIn(buffer)), placeNameOf(buffer.getLoc()))
                                             .str();
  }
  if (size_t hidden = buffers.size() - shown.size())
    error.attachNote() << "and " << hidden << " more that are no larger";
  error.attachNote() << "try a narrower --precision, smaller dimensions, or a --target of more chips";
}

} // namespace

LogicalResult checkFitsDevice(ProgramOp program) {
  const Chip &chip = chipOf(program);
  auto buffers = llvm::filter_to_vector(program.getOps<BufferOp>(),
                                        [](BufferOp buffer) { return bufferTypeOf(buffer).getSpace() == Space::Dram; });
  int64_t bindings = 0, bindingBytes = 0, weightBytes = 0, scratchBytes = 0;
  for (BufferOp buffer : buffers) {
    if (isBinding(buffer.getRole())) {
      ++bindings;
      bindingBytes += bytesOf(buffer);
    } else {
      int64_t &end = buffer.getRole() == Role::Weights ? weightBytes : scratchBytes;
      end = std::max(end, static_cast<int64_t>(*buffer.getAt()) + bytesOf(buffer));
    }
  }
  // The launch's own words come before the bindings.
  Location location = program.getLoc();
  if (int64_t most = chip.maxArguments - 4; bindings > most)
    return emitError(location, "the model has ")
           << bindings << " inputs and outputs, counting 64-bit ones twice; at most " << most << " are possible";
  if (bindingBytes + weightBytes + scratchBytes <= chip.channelBytes)
    return success();
  InFlightDiagnostic error = emitError(location, "the model is too large for the device: it needs ");
  error << mebibytes(bindingBytes, chip) << " MiB for inputs and outputs, " << mebibytes(weightBytes, chip)
        << " MiB for weights and " << mebibytes(scratchBytes, chip) << " MiB for intermediate tensors, and DRAM holds "
        << mebibytes(chip.channelBytes, chip) << " MiB";
  showLargest(std::move(buffers), chip, error);
  return error;
}

} // namespace tilewright::sched
