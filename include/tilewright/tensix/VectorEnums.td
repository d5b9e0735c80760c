#ifndef TILEWRIGHT_TENSIX_VECTORENUMS_TD
#define TILEWRIGHT_TENSIX_VECTORENUMS_TD

include "mlir/IR/EnumAttr.td"

def Tensix_LaneOpcode : I32EnumAttr<"LaneOpcode", "a vector instruction", !foldl([]<I32EnumAttrCase>, [
    ["Constant", "constant"], ["Broadcast", "broadcast"], ["Row", "row"], ["Column", "column"], ["Load", "load"],
    ["Store", "store"], ["Mad", "mad"], ["Negate", "negate"], ["Add", "add"], ["SubtractFrom", "subtract_from"],
    ["AddImmediate", "add_immediate"], ["And", "and"], ["Or", "or"], ["Xor", "xor"], ["Not", "not"], ["Shift", "shift"],
    ["ShiftImmediate", "shift_immediate"], ["LeadingZeros", "leading_zeros"], ["Absolute", "absolute"],
    ["Exponent", "exponent"], ["BiasedExponent", "biased_exponent"], ["Mantissa", "mantissa"],
    ["Significand", "significand"], ["SetSign", "set_sign"], ["SetExponent", "set_exponent"],
    ["SetMantissa", "set_mantissa"], ["CopySign", "copy_sign"], ["CopyExponent", "copy_exponent"],
    ["CopyMantissa", "copy_mantissa"], ["ToFloat", "to_float"], ["ToByte", "to_byte"],
    ["ToBFloat16", "to_bf16"], ["Rotate", "rotate"], ["Sort", "sort"], ["Transpose", "transpose"], ["Choose", "choose"], ["Lane", "lane"]],
    cases, name, cases # [I32EnumAttrCase<name[0], !size(cases), name[1]>])> {
  let cppNamespace = "::tilewright::tensix";
}

#endif
