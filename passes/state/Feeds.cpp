#include "tilewright/passes/Extents.h"
#include "tilewright/passes/State.h"
#include "tilewright/tt/State.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace tilewright::tt;

namespace tilewright {
namespace {

/// The input that `output` feeds by this rule, if it matches.
std::optional<std::string> applyRule(StringRef from, StringRef to, StringRef output) {
  if (!from.contains('*'))
    return from == output ? std::optional(to.str()) : std::nullopt;
  if (!output.consume_front(from.split('*').first) || !output.consume_back(from.split('*').second))
    return std::nullopt;
  return (to.split('*').first + output + to.split('*').second).str();
}

LogicalResult markResults(ArrayRef<func::FuncOp> entryPoints, StringRef rule) {
  MLIRContext *context = entryPoints[0]->getContext();
  auto error = [&] { return emitError(UnknownLoc::get(context)) << "--feed=" << rule << ": "; };
  auto [from, to] = rule.split('=');
  if (from.empty() || to.empty() || from.count('*') > 1 || from.count('*') != to.count('*'))
    return error() << "write OUTPUT=INPUT, with one * on each side or none";
  bool matches = false;
  for (func::FuncOp function : entryPoints) {
    for (unsigned number = 0; number < function.getNumResults(); ++number) {
      std::optional<std::string> input = applyRule(from, to, resultNameOf(function, number));
      if (!input)
        continue;
      auto fed = StringAttr::get(context, *input);
      if (Attribute earlier = function.getResultAttr(number, kFeedsAttribute); earlier && earlier != fed)
        return error() << "output '" << resultNameOf(function, number) << "' already feeds " << earlier;
      function.setResultAttr(number, kFeedsAttribute, fed);
      matches = true;
    }
  }
  return matches ? success() : error() << "there is no output '" << from << "'";
}

/// Entry points may take an input in several shapes, of which a result feeds those that are its own.
LogicalResult markArguments(ArrayRef<func::FuncOp> entryPoints, func::FuncOp feeder, unsigned result, StringRef input) {
  Type type = feeder.getResultTypes()[result], other;
  bool fits = false;
  for (func::FuncOp function : entryPoints) {
    BlockArgument argument = argumentNamed(function, input);
    if (argument && argument.getType() == type) {
      function.setArgAttr(argument.getArgNumber(), kStateAttribute, UnitAttr::get(function.getContext()));
      fits = true;
    }
    other = argument ? argument.getType() : other;
  }
  if (fits)
    return success();
  InFlightDiagnostic error = emitError(feeder.getLoc());
  error << "output '" << resultNameOf(feeder, result) << "' cannot feed '" << input << "': ";
  return other ? error << "it is " << type << ", and the input " << other : error << "there is no such input";
}

LogicalResult connect(ArrayRef<func::FuncOp> entryPoints, func::FuncOp function) {
  llvm::StringSet<> names, fed;
  for (unsigned number = 0; number < function.getNumArguments(); ++number)
    if (std::string name = argumentNameOf(function, number); !names.insert(name).second)
      return emitError(function.getLoc()) << "two inputs are named '" << name << "'";
  for (unsigned number = 0; number < function.getNumResults(); ++number) {
    auto input = function.getResultAttrOfType<StringAttr>(number, kFeedsAttribute);
    if (!input)
      continue;
    if (!fed.insert(input).second)
      return emitError(function.getLoc()) << "two outputs feed input '" << input.strref() << "'";
    if (failed(markArguments(entryPoints, function, number, input)))
      return failure();
  }
  return success();
}

} // namespace

LogicalResult addFeeds(ArrayRef<func::FuncOp> entryPoints, ArrayRef<std::string> feeds) {
  return success(llvm::all_of(feeds, [&](StringRef rule) { return succeeded(markResults(entryPoints, rule)); }) &&
                 succeeded(fitGrowingState(entryPoints)) && llvm::all_of(entryPoints, [&](func::FuncOp function) {
                   return succeeded(connect(entryPoints, function));
                 }));
}

} // namespace tilewright
