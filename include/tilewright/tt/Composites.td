#ifndef TILEWRIGHT_TT_COMPOSITES_TD
#define TILEWRIGHT_TT_COMPOSITES_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "tilewright/tt/Dialect.td"

def TT_Composite : OpInterface<"Composite"> {
  let cppNamespace = "::tilewright::tt";
  let description = [{
    An operator that `tt-decompose` expresses in primitives. Integer tensors are signed unless their type says `ui`,
    and a negative axis counts from the end. Shapes may have `?` until `tt-import` has run.
  }];
  let methods = [
    InterfaceMethod<"The result's type, or null after reporting why the operands and attributes allow none.",
                    "::mlir::RankedTensorType", "inferType">
  ];
}

def TT_Tensor : RankedTensorOf<[AnyInteger, AnyFloat]>;

class TT_CompositeOp<string mnemonic, string syntax, list<Trait> traits = []>
    : TT_Op<mnemonic, traits # [Pure, DeclareOpInterfaceMethods<TT_Composite>]> {
  let results = (outs TT_Tensor:$result);
  let assemblyFormat = syntax # " attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDefinition = "::llvm::LogicalResult $cppClass::verify() { return verifyComposite(*this); }";
}

class TT_SameTypeOp<string mnemonic, string syntax>
    : TT_CompositeOp<mnemonic, syntax, [AllTypesMatch<["input", "result"]>]> {
  let assemblyFormat = syntax # " attr-dict `:` type($input)";
}

def TT_ElementwiseOp : TT_CompositeOp<"elementwise", "custom<Keyword>($function) $inputs"> {
  let summary = "A function of corresponding elements, with NumPy's broadcasting";
  let description = [{
    `docs/operators.md` lists the functions.

    ```mlir
    %y = tt.elementwise select %mask, %a, %b : (tensor<19xi1>, tensor<f32>, tensor<4x19xf32>) -> tensor<4x19xf32>
    ```
  }];
  let arguments = (ins StrAttr:$function, Variadic<TT_Tensor>:$inputs);
}

def TT_CastOp : TT_CompositeOp<"cast", "$input"> {
  let summary = "Converts each element";
  let description = [{ Floats round toward zero to integers, integers wrap, and whatever is not zero is true. }];
  let arguments = (ins TT_Tensor:$input);
}

def TT_BitcastOp : TT_CompositeOp<"bitcast", "$input"> {
  let summary = "Reads each element's bits as another type of the same width; a boolean is a byte";
  let arguments = (ins TT_Tensor:$input);
}

def TT_MatmulOp : TT_CompositeOp<"matmul", "$left `,` $right"> {
  let summary = "A matrix product, with NumPy's rules for vectors and batches";
  let arguments = (ins TT_Tensor:$left, TT_Tensor:$right);
}

defvar windowAttributes = (ins OptionalAttr<DenseI64ArrayAttr>:$strides, OptionalAttr<DenseI64ArrayAttr>:$dilations,
                               OptionalAttr<DenseI64ArrayAttr>:$pads);

class TT_WindowOp<string mnemonic, string syntax, string options> : TT_CompositeOp<
    mnemonic, syntax # [{ oilist(`strides` custom<List>($strides) | `dilations` custom<List>($dilations) |
                                 `pads` custom<List>($pads) | }] # options # ")">;

def TT_ConvOp : TT_WindowOp<"conv", "$input `,` $weights (`,` $bias^)?", "`groups` $groups"> {
  let summary = "A convolution over any number of spatial dimensions";
  let description = [{
    The input is `[batch, channels, spatial...]` and the weights are `[filters, channels / groups, window...]`.
    `pads` holds the padding before each spatial dimension, then the padding after each.

    ```mlir
    %y = tt.conv %x, %w pads [1, 1, 1, 1] : (tensor<1x8x28x28xf32>, tensor<4x8x3x3xf32>) -> tensor<1x4x28x28xf32>
    ```
  }];
  let arguments = !con((ins TT_Tensor:$input, TT_Tensor:$weights, Optional<TT_Tensor>:$bias,
                            OptionalAttr<SI64Attr>:$groups), windowAttributes);
}

def TT_PoolOp : TT_WindowOp<"pool", "custom<Keyword>($kind) $input `window` $window",
                            "`ceil` $ceil | `count_padding` $count_padding"> {
  let summary = "A reduction of each window";
  let description = [{
    Kinds are those of `tt.reduce`, and windows those of `tt.conv`. `ceil` adds a last window that overhangs the
    padding, unless it would start beyond the input. A `mean` counts padding only with `count_padding`. The kind
    `argmax` gives the row-major position in the input of each window's first largest element, as i64.
  }];
  let arguments = !con((ins StrAttr:$kind, TT_Tensor:$input, DenseI64ArrayAttr:$window, UnitAttr:$ceil,
                            UnitAttr:$count_padding), windowAttributes);
}

def TT_SoftmaxOp : TT_SameTypeOp<"softmax", "(`log` $log^)? $input `axis` $axis"> {
  let summary = "The softmax along an axis, or its logarithm";
  let arguments = (ins TT_Tensor:$input, SI64Attr:$axis, UnitAttr:$log);
}

class TT_NormOp<string mnemonic>
    : TT_CompositeOp<mnemonic, "$input `,` $scale (`,` $bias^)? `axis` $axis `epsilon` $epsilon"> {
  let description = [{ Normalises over `axis` and all later dimensions. Scale and bias broadcast to the input. }];
  let arguments = (ins TT_Tensor:$input, TT_Tensor:$scale, Optional<TT_Tensor>:$bias, SI64Attr:$axis, F32Attr:$epsilon);
}
def TT_LayerNormOp : TT_NormOp<"layer_norm"> { let summary = "Subtracts the mean and divides by the deviation"; }
def TT_RmsNormOp : TT_NormOp<"rms_norm"> { let summary = "Divides by the root of the mean square"; }

class TT_SearchOp<string mnemonic> : TT_CompositeOp<mnemonic, "$input `axis` $axis (`last` $last^)?"> {
  let description = [{
    The result is i64 and lacks `axis`. Ties go to the lowest index, or with `last` to the highest. As in ONNX Runtime,
    a NaN wins only at index 0.
  }];
  let arguments = (ins TT_Tensor:$input, SI64Attr:$axis, UnitAttr:$last);
}
def TT_ArgmaxOp : TT_SearchOp<"argmax"> { let summary = "The index of the largest element"; }
def TT_ArgminOp : TT_SearchOp<"argmin"> { let summary = "The index of the smallest element"; }

def TT_TopKOp : TT_CompositeOp<"top_k", "$count `of` $input `axis` $axis (`smallest` $smallest^)? (`values` $values^)?"> {
  let summary = "The indices of the largest elements, best first";
  let description = [{
    The result is i64, with extent `count` along `axis`; with `values`, it holds the elements themselves. Ties go to the
    lowest index, and NaN counts as infinity.

    ```mlir
    %best = tt.top_k 5 of %logits axis -1 : (tensor<1x1000xf32>) -> tensor<1x5xi64>
    ```
  }];
  let arguments = (ins TT_Tensor:$input, SI64Attr:$count, SI64Attr:$axis, UnitAttr:$smallest, UnitAttr:$values);
}

def TT_ReduceOp : TT_CompositeOp<"reduce", "custom<Keyword>($kind) $input `axes` $axes (`keep` $keep^)?"> {
  let summary = "The `sum`, `mean`, `max`, `min` or `prod` over some axes";
  let description = [{ With `keep`, the axes stay in the result with extent 1. }];
  let arguments = (ins StrAttr:$kind, TT_Tensor:$input, DenseI64ArrayAttr:$axes, UnitAttr:$keep);
}

def TT_ReshapeOp : TT_CompositeOp<"reshape", "$input"> {
  let summary = "The same elements in row-major order, in another shape";
  let arguments = (ins TT_Tensor:$input);
}

def TT_BroadcastOp : TT_CompositeOp<"broadcast", "$input"> {
  let summary = "Repeats a tensor by NumPy's rules";
  let arguments = (ins TT_Tensor:$input);
}

def TT_TransposeOp : TT_CompositeOp<"transpose", "$input $permutation"> {
  let summary = "Makes dimension `permutation[i]` of the input dimension `i`";
  let arguments = (ins TT_Tensor:$input, DenseI64ArrayAttr:$permutation);
}

def TT_SliceOp : TT_CompositeOp<"slice", "$input `starts` $starts `sizes` $sizes (`steps` $steps^)?"> {
  let summary = "Evenly spaced elements; steps may be negative";
  let arguments = (ins TT_Tensor:$input, DenseI64ArrayAttr:$starts, DenseI64ArrayAttr:$sizes,
                       OptionalAttr<DenseI64ArrayAttr>:$steps);
}

def TT_PadOp : TT_CompositeOp<"pad", "$input `low` $low `high` $high (`fill` `(` $fill^ `)`)?"> {
  let summary = "Surrounds a tensor with `fill`, by default zero; negative amounts crop";
  let arguments = (ins TT_Tensor:$input, DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high,
                       OptionalAttr<TypedAttrInterface>:$fill);
}

def TT_ConcatOp : TT_CompositeOp<"concat", "$inputs `axis` $axis"> {
  let summary = "Joins tensors along an axis";
  let arguments = (ins Variadic<TT_Tensor>:$inputs, SI64Attr:$axis);
}

def TT_GatherOp
    : TT_CompositeOp<"gather", "(`elements` $elements^)? $input `[` $indices `]` `axis` $axis"> {
  let summary = "Picks slices, or single elements, by index";
  let description = [{
    The indices' dimensions take the place of `axis`. With `elements`, the result has the indices' shape instead, and
    each index replaces one coordinate of its own position. A negative index counts from the end.
  }];
  let arguments = (ins TT_Tensor:$input, TT_Tensor:$indices, SI64Attr:$axis, UnitAttr:$elements);
}

def TT_GatherNdOp : TT_CompositeOp<"gather_nd", "$input `[` $indices `]` `batch` $batch"> {
  let summary = "Picks slices by several coordinates";
  let description = [{
    Both tensors share their first `batch` dimensions. The indices' last dimension holds coordinates for the next ones.
  }];
  let arguments = (ins TT_Tensor:$input, TT_Tensor:$indices, SI64Attr:$batch);
}

def TT_ScatterOp : TT_CompositeOp<"scatter", "custom<Keyword>($kind) $input `[` $indices `]` `,` $updates `axis` $axis"> {
  let summary = "Changes single elements, chosen as by `tt.gather elements`";
  let description = [{
    `updates` has the indices' shape. With the kind `replace` the last update of an element wins; `sum`, `prod`, `max`
    and `min` combine the element with all of its updates.
  }];
  let arguments = (ins StrAttr:$kind, TT_Tensor:$input, TT_Tensor:$indices, TT_Tensor:$updates, SI64Attr:$axis);
}

#endif
