#pragma once

// What tt-choose-precision decides, as later passes read and carry it.

#include "tilewright/tt/Primitives.h"

namespace tilewright::tt {

/// A module attribute: a list of [name or glob, precision]. The last match counts.
inline constexpr llvm::StringLiteral kNodePrecisionsAttribute = "tt.node_precisions";
/// Module attributes: the name of the products' fidelity, and a list like that of precisions for single nodes.
inline constexpr llvm::StringLiteral kFidelityAttribute = "tt.fidelity",
                                     kNodeFidelitiesAttribute = "tt.node_fidelities";
/// The significant bits of the left and of the right operand that the matrix unit's first phase sees.
inline constexpr int kLeftPhaseBits = 7, kRightPhaseBits = 5;
/// The precision that was asked of a function. It is only reported; nothing follows from it any more.
inline constexpr llvm::StringLiteral kPrecisionAttribute = "tt.precision";
/// Marks a float argument, constant or result that feeds state as held in bf16.
inline constexpr llvm::StringLiteral kRoundedAttribute = "tt.rounded";
/// Marks a float argument or result that is to be held in f32, whatever the precision.
inline constexpr llvm::StringLiteral kPreciseAttribute = "tt.precise";

/// The formats that can name a precision.
std::optional<Format> parsePrecision(llvm::StringRef name);
Format precisionOfFunction(mlir::Operation *function);

/// The nodes that `op` computes, the main one first. Every pass keeps their names in its ops' locations.
llvm::SmallVector<llvm::StringRef> nodeNamesOf(mlir::Operation *op);
bool matchesNode(llvm::StringRef pattern, llvm::StringRef name);

/// The precision that the user chose for the main node of `op`, or else `general`.
Format chosenPrecisionOf(mlir::Operation *op, Format general);
Fidelity chosenFidelityOf(mlir::Operation *op);
/// Whether any node of `op` wants f32, so that its results and functions must have it.
bool wantsFullPrecision(mlir::Operation *op, Format general);

/// How elements of this type are held if nothing rounds them.
Format exactFormatOf(mlir::Type element);
/// How `tensor` is held wherever it is stored. Views and exchanges have the format of their source.
Format formatOf(mlir::Value tensor);
/// Whether `tensor` is of floats that are held in bf16.
bool isRounded(mlir::Value tensor);

/// Has `made`, which computes the results of `model` anew, round them alike.
inline void roundLike(GenericOp made, GenericOp model) { made.setResultFormatAttr(model.getResultFormatAttr()); }
/// Has `made`, if it takes over some of the products of `model`, multiply alike.
void multiplyLike(GenericOp made, GenericOp model);
/// Whether a product would round its operands otherwise if they changed sides.
bool hasOrderedOperands(GenericOp product);
/// Has the generic that defines `tensor`, if it only moves the elements of `source`, keep their format.
void holdLike(mlir::Value tensor, mlir::Value source);

/// The scalars of which `scalar` is one, if it is a select, a maximum, a minimum or the like; else none.
llvm::SmallVector<mlir::Value> alternativesOf(mlir::Value scalar);

/// `value`, or the largest bf16 of its sign if it is finite and larger. Models mask with the lowest f32, and must not
/// get an infinity when that is stored.
llvm::APFloat withinBFloat16(const llvm::APFloat &value);
bool fitsBFloat16(const llvm::APFloat &value);

} // namespace tilewright::tt
