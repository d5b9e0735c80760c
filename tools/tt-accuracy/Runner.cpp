#include "tools/tt-accuracy/Runner.h"

#include "tilewright/runtime/Session.h"

using namespace mlir;

namespace tilewright::accuracy {

FailureOr<Binary> Runner::compile(Compilation model) {
  TimingScope untimed;
  FailureOr<std::vector<Binary>> binaries = compileBinaries(model, source_, untimed);
  auto modules = llvm::map_to_vector(model.entries, [](const Entry &entry) { return entry.module.get(); });
  if (failed(binaries) || failed(addSignatures(modules, *binaries)))
    return failure();
  return std::move(binaries->front());
}

FailureOr<Program> Runner::load(const Binary &binary) {
  if (!device_) {
    absl::StatusOr<Device> opened = Device::open(name_, {.target = binary.machine()});
    if (failed(source_.check(opened.status())))
      return failure();
    device_ = *opened;
  }
  absl::StatusOr<Program> program = device_->load(binary);
  if (failed(source_.check(program.status())))
    return failure();
  return *program;
}

FailureOr<std::vector<Tensor>> Runner::call(const Program &program, std::span<const Tensor> inputs,
                                            const std::string &what) {
  source_.progress().show("running " + what + " on " + name_);
  assert(device_ && "the program has been loaded");
  Session session(*device_);
  for (auto [binding, tensor] : llvm::zip_equal(program.binary().visibleInputs(), inputs))
    session.set(binding.name, tensor);
  auto wanted = llvm::to_vector(llvm::seq(program.binary().visibleOutputs().size()));
  absl::StatusOr<Program> schedule = session.choose(program);
  absl::StatusOr<PendingCall> pending = schedule.ok() ? session.enqueue(*schedule, wanted) : schedule.status();
  absl::StatusOr<CallResult> result = pending.ok() ? pending->get() : pending.status();
  if (failed(source_.check(result.status())))
    return failure();
  return std::move(result->outputs);
}

} // namespace tilewright::accuracy
