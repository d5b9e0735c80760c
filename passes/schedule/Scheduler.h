#pragma once

// From a function of primitives to the best few schedules of it (docs/scheduler.md).

#include "passes/rewrite/Choices.h"
#include "passes/schedule/Beam.h"

namespace tilewright::sched {

/// A scheduled copy of a function, in a module of its own.
struct Schedule {
  mlir::func::FuncOp function() const { return *module.get().getOps<mlir::func::FuncOp>().begin(); }

  mlir::OwningOpRef<mlir::ModuleOp> module;
  double cycles = 0;
  Budget budget;
  Choices::Answers answers;
  std::vector<Choices::Question> questions;
  /// For each generic: what was chosen, and what came second.
  std::vector<std::pair<mlir::Location, std::string>> remarks;
};

class Scheduler {
public:
  /// The search goes by the prices of `chip`, which must outlive it.
  Scheduler(mlir::func::FuncOp function, const Chip &chip, llvm::ArrayRef<std::string> assumptions);
  Scheduler(const Scheduler &) = delete;
  Scheduler &operator=(const Scheduler &) = delete;
  ~Scheduler();

  /// The schedule that is predicted to be the best, or else so many places behind it. Fails after an error.
  mlir::FailureOr<Schedule> run(unsigned place);

private:
  struct Options {
    Choices::Answers answers;
    /// Without it, the best is searched for.
    std::optional<Budget> budget;
    /// Among the paths of the search.
    size_t place = 0;
    /// As for Choices.
    std::pair<llvm::StringRef, size_t> leaning;
  };
  mlir::FailureOr<Schedule> schedule(const Options &options);
  /// Nothing if it fails. Its price is noted for `run`.
  std::optional<Schedule> attempt(const Options &options);
  /// The same, or one with the same answers that leaves its code more of L1. A module's own reserve stands.
  mlir::FailureOr<Schedule> withRoomForCode(mlir::FailureOr<Schedule> made);
  void tryAlternatives(llvm::StringRef topic, size_t alternative, Schedule &best);
  /// Of each position in the function.
  std::vector<double> cyclesAlong(const Schedule &schedule) const;

  mlir::func::FuncOp function_;
  llvm::ArrayRef<std::string> assumptions_;
  Estimates estimates_;
  Catalog catalog_;
  /// How many the function has (Positions.h).
  size_t positions_;
  int64_t codeReserve_ = 0;
  std::map<double, Options> tried_;
  /// What each alternative was found to add to its part of the program, for remarks.
  std::map<Choices::Key, std::map<std::string, double>> losses_;
};

} // namespace tilewright::sched
