#ifndef TILEWRIGHT_TT_PRIMITIVES_TD
#define TILEWRIGHT_TT_PRIMITIVES_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "tilewright/tt/Dialect.td"
include "tilewright/tt/Enums.td"

def TT_TilesAttr : AttrDef<TT_Dialect, "Tiles"> {
  let mnemonic = "tiles";
  let summary = "How a stored tensor is cut into tiles";
  let description = [{
    A tensor with this encoding is cut into 32x32 tiles over its last two dimensions. Padding holds garbage, except
    that a tiled dimension of extent 1 is repeated across the tile, so that broadcasting it costs nothing.
  }];
  let parameters = (ins EnumParameter<TT_Format>:$format);
  let assemblyFormat = "`<` $format `>`";
}

def TT_TargetAttr : AttrDef<TT_Dialect, "Target"> {
  let mnemonic = "target";
  let summary = "The machine that a module is compiled for, as its attribute `tt.target`";
  let description = [{
    Without it a module is for an n150. The mesh has one chip unless it says otherwise. An n300 is
    `#tt.target<name = "n300", architecture = "wormhole", workerRows = 8, meshColumns = 2>`.
  }];
  let parameters = (ins StringRefParameter<>:$name, StringRefParameter<>:$architecture, "unsigned":$workerRows,
                        DefaultValuedParameter<"unsigned", "1">:$meshRows,
                        DefaultValuedParameter<"unsigned", "1">:$meshColumns,
                        DefaultValuedParameter<"unsigned", "2">:$links,
                        DefaultValuedParameter<"bool", "false">:$firstIsRing,
                        DefaultValuedParameter<"bool", "false">:$secondIsRing);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def TT_SplitAttr : AttrDef<TT_Dialect, "Split"> {
  let mnemonic = "split";
  let summary = "The chip of rank `r` holds `extent` indices of a dimension, from `r * extent` on";
  let parameters = (ins "unsigned":$dimension, EnumParameter<TT_Along>:$along, "int64_t":$extent);
  let assemblyFormat = "`<` $dimension `along` $along `by` $extent `>`";
}

def TT_ViewOp : TT_Op<"view", [Pure]> {
  let summary = "Rearranges a tensor without arithmetic";
  let description = [{
    Element `i` of the result is element `map(i)` of the source, or `fill` if any result of `guard(i)` is negative.
    Reshape, transpose, slice, broadcast, pad and convolution windows are all views.

    Symbol `k` of the map is element `i` of `indices[k]`, which makes a gather. It must lie in `[-bounds[k], bounds[k])`
    and counts from the end if negative; any other value fails the call.

    ```mlir
    %padded = tt.view %x map affine_map<(i) -> (i - 1)> guard affine_map<(i) -> (i - 1, 4 - i)> fill 0.0 : f32
        : (tensor<4xf32>) -> tensor<6xf32>
    ```
  }];
  let arguments = (ins AnyStaticShapeTensor:$source, Variadic<StaticShapeTensorOf<[AnyInteger]>>:$indices,
                       AffineMapAttr:$map, OptionalAttr<DenseI64ArrayAttr>:$bounds,
                       OptionalAttr<AffineMapAttr>:$guard, OptionalAttr<TypedAttrInterface>:$fill);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = [{
    $source (`[` $indices^ `]` `bounds` $bounds)? `map` $map (`guard` $guard^ `fill` $fill)? attr-dict
    `:` functional-type(operands, results)
  }];
  let hasVerifier = 1;
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def TT_IotaOp : TT_Op<"iota", [Pure]> {
  let summary = "The integers from 0, which need no memory";
  let description = [{
    With `steps`, they start from the sum of the chip's two coordinates in the mesh, each times its step.
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>>:$steps);
  let builders = [OpBuilder<(ins "::mlir::Type":$type), [{ build($_builder, $_state, type, ::mlir::DenseI64ArrayAttr()); }]>];
  let results = (outs RankedTensorOf<[I32], [HasAnyRankOfPred<[1]>, HasStaticShapePred]>:$result);
  let assemblyFormat = "(`steps` $steps^)? attr-dict `:` type($result)";
}

def TT_WeightsOp : TT_Op<"weights", [Pure]> {
  let summary = "A constant, or a view of one, that the compiler packs into tiles";
  let description = [{
    With `norms`, one more tile for each column of tiles follows the last. It has the bounds that
    [exclude the erratum](numerics.md#the-erratum): in its first row on each column's norm, and in its second on that
    column of the `biases`. With `one_phase`, the values are rounded to the five bits that the first fidelity phase sees.
  }];
  let arguments = (ins AnyStaticShapeTensor:$values, UnitAttr:$one_phase, UnitAttr:$norms,
                       Variadic<AnyStaticShapeTensor>:$biases);
  let results = (outs AnyStaticShapeTensor:$result);
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$values), [{
    build($_builder, $_state, type, values, false, false, ::mlir::ValueRange());
  }]>];
  let assemblyFormat = [{
    $values (`one_phase` $one_phase^)? (`norms` $norms^)? (`biases` `(` $biases^ `:` type($biases) `)`)?
    attr-dict `:` type($values) `->` type($result)
  }];
  let hasVerifier = 1;
}

def TT_GenericOp : TT_Op<"generic", [Pure, AttrSizedOperandSegments, IsolatedFromAbove]> {
  let summary = "Scalar arithmetic at every point of a domain, with an optional reduction";
  let description = [{
    `body` maps one element of each of `inputs` to some values. Every input has the domain's shape; views broadcast
    and transpose. Without `combiner`, those values are the results.

    With it, the last `reduced` dimensions are reduced. It takes two sets of values and yields one; it must be
    associative and commutative, with `identities` as its neutral values. `epilogue`, if present, then maps the reduced
    values and one element of each of `epilogue_inputs`, which have the results' shape, to the results.

    ```mlir
    %sum = tt.generic domain [8, 19] ins(%x : tensor<8x19xf32>) {
    ^bb0(%value: f32):
      tt.yield %value : f32
    } reduce 1 from [0.0 : f32] {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      tt.yield %c : f32
    } -> tensor<8xf32>
    ```

    A reduction with `top_k` keeps the 32 greatest of its `i32` values, as sign and magnitude, where the combiner would keep
    one. They lie along a further dimension of the result, the greatest first, and once layouts are legal along its rows. Each
    further result has the next 32. Of the body's values only the first counts, unless the generic combines parts.

    A copy that `stays` is not folded into its readers' views.

    `tt-choose-precision` gives a generic its formats, and later passes only carry them. With `rounds_to bf16`, its float
    results are rounded, whether they are then stored or not; without, they keep all their bits. A sum of products that
    `multiplies` in a format may run on the matrix unit: its operands are bf16, and weights on the right have that
    format. Its `phases` are `hifi3` unless given. A scalar op with `fastmath<afn>` need only be as accurate as bf16.
    A product that `selects` has a matrix of zeros and ones, with a single one for each result. It must run on the matrix
    unit, where it is exact and needs no offsets.

    Once layouts are legal, the results' last two dimensions are tile rows and columns, and `tiling` says how the
    inputs are tiled. The first input may come in `patches`, each of which serves so many of the last dimensions. A copy
    that `keeps_columns` must be tiled with its last dimension along the columns, and the others in their order.

    With `splits`, the reduction is cut into that many partial ones, which lie along the results' rows or columns if
    those were reduced, and else along a new first dimension. A part of reduced columns takes two of them, in the form of
    a `tensix.reduce` that `compacts`. Only the generic that `combines` so many parts reads them.
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inputs, Variadic<AnyStaticShapeTensor>:$epilogue_inputs,
                       DenseI64ArrayAttr:$domain, DefaultValuedAttr<I64Attr, "0">:$reduced,
                       OptionalAttr<ArrayAttr>:$identities, UnitAttr:$top_k, OptionalAttr<TT_Tiling>:$tiling,
                       OptionalAttr<I64Attr>:$splits, OptionalAttr<I64Attr>:$combines,
                       OptionalAttr<I64Attr>:$patches, UnitAttr:$keeps_columns, OptionalAttr<TT_Format>:$operand_format,
                       OptionalAttr<TT_Format>:$result_format,
                       OptionalAttr<TT_Fidelity>:$phases, UnitAttr:$stays, UnitAttr:$selects);
  let results = (outs Variadic<AnyStaticShapeTensor>:$results);
  let regions = (region SizedRegion<1>:$body, MaxSizedRegion<1>:$combiner, MaxSizedRegion<1>:$epilogue);
  let assemblyFormat = [{
    ($tiling^)? `domain` $domain (`ins` `(` $inputs^ `:` type($inputs) `)`)? $body
    (`reduce` $reduced `from` $identities $combiner^)?
    (`with` `(` $epilogue_inputs^ `:` type($epilogue_inputs) `)`)? (`then` $epilogue^)?
    (`multiplies` $operand_format^)? (`in` $phases^)? (`rounds_to` $result_format^)? attr-dict `->` type($results)
  }];
  let extraClassDeclaration = [{
    bool isReduction() { return !getCombiner().empty(); }
    /// Whether this is a sum of products of two f32 or i32 inputs.
    bool isSumOfProducts();
    Fidelity getFidelity() { return getPhases().value_or(Fidelity::HiFi3); }
    ::llvm::ArrayRef<int64_t> getParallelShape() { return getDomain().drop_back(getReduced()); }
    ::llvm::ArrayRef<int64_t> getReducedShape() { return getDomain().take_back(getReduced()); }
  }];
  let hasRegionVerifier = 1;
  let hasCanonicalizer = 1;
}

def TT_RoundOp : TT_Op<"round", [Pure]> {
  let summary = "Gives a scalar the value that storing it would";
  let description = [{
    It stands where a tensor was before its generic was fused into a reader. To `bf16` it rounds as the packer does: ties
    go away from zero, and a NaN becomes an infinity. To `f32` it only keeps a product from being fused with a later sum.
  }];
  let arguments = (ins F32:$input, TT_Format:$format);
  let results = (outs F32:$result);
  let assemblyFormat = "$input `to` $format attr-dict";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def TT_YieldOp : TT_Op<"yield", [Pure, Terminator, HasParent<"GenericOp">]> {
  let summary = "Ends a region of a generic";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict $values `:` type($values)";
}

#endif
