#pragma once

#include "tilewright/runtime/Device.h"
#include "tools/tt-compile/Entries.h"

namespace tilewright::accuracy {

/// Compiles programs and runs them on one device. Each function fails after a diagnostic.
class Runner {
public:
  Runner(std::string device, Source &source) : name_(std::move(device)), source_(source) {}

  /// As tt-compile would, with its schedules.
  mlir::FailureOr<Binary> compile(Compilation model);
  mlir::FailureOr<Program> load(const Binary &binary);
  /// Takes and gives the visible tensors in their true shapes. `what` names the program in the line of progress.
  mlir::FailureOr<std::vector<Tensor>> call(const Program &program, std::span<const Tensor> inputs,
                                            const std::string &what);

private:
  std::string name_;
  Source &source_;
  std::optional<Device> device_;
};

} // namespace tilewright::accuracy
