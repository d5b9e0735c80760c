#pragma once

// The attributes of a model with control flow, once it is cut into segments (docs/control-flow.md).

#include "llvm/ADT/StringRef.h"

namespace tilewright::tt {

/// On an argument or a result of a segment: it is the variable that its `tt.name` or `tt.feeds` names, and no tensor of
/// the caller's. Floats are held in f32.
inline constexpr llvm::StringLiteral kVariableAttribute = "tt.variable";
/// On a `tensix.decide` between segments, until they are joined: the name of the variable that it reads.
inline constexpr llvm::StringLiteral kFlagAttribute = "tt.flag";
/// On a loop of the model itself, which a fault ends; and on the `tensix.decide` that sees to that, whose operand
/// is then the number of chips that must agree.
inline constexpr llvm::StringLiteral kRoundsAttribute = "tt.rounds";

} // namespace tilewright::tt
