#ifndef TILEWRIGHT_PASSES_MAPPING_TD
#define TILEWRIGHT_PASSES_MAPPING_TD

include "mlir/Pass/PassBase.td"

def Fuse : Pass<"tt-fuse", "::mlir::func::FuncOp"> {
  let summary = "Merges generics, so that fewer tensors are ever stored";
  let description = [{
    Needs primitives alone. Merges chains of element-wise generics, moves them into the epilogue of the reduction that
    feeds them or into the body of the one that they feed, and recomputes a value for each of its readers where that is
    cheaper than storing it. It never moves work into a matrix product's inner loop, and never gives a generic more
    inputs than Dst can hold. A tensor that is no longer stored keeps its value: a `tt.round` takes its place.
  }];
}

def CutSlabs : Pass<"tt-cut-slabs", "::mlir::func::FuncOp"> {
  let summary = "Computes intermediate tensors that outgrow DRAM a slab at a time";
  let description = [{
    Needs fused primitives. Generics that pass such tensors to each other, as attention over a long sequence does its
    scores, are cut along a dimension that they share, such as the heads or the queries. Each slab runs to its end
    before the next starts, and the smaller results are joined. Without such a dimension nothing changes.
  }];
  let options = [Option<"dramBytes", "dram-bytes", "int64_t", "0", "the room to plan for; by default, a chip's">];
}

def LegalizeLayout : Pass<"tt-legalize-layout", "::mlir::func::FuncOp"> {
  let summary = "Chooses how each generic and tensor is cut into tiles";
  let description = [{
    Needs primitives on `f32`, `i32` and `i1`. Takes the generics in order, and merges and permutes the dimensions of
    each so that its reads, and those of its consumers, are cheapest. Any choice is correct, because views absorb the
    difference. A costly read that would be repeated becomes a copy.

    Guarantees that each generic has a `tiling`, and reads tensors with a `#tt.tiles` layout, or `tt.iota`, through at
    most one view. Constants become `tt.weights`. Arguments and results keep their own order of elements. Each tensor
    gets the format that `tt-settle-precision` gave it.
  }];
}

def AddNorms : Pass<"tt-add-norms", "::mlir::func::FuncOp"> {
  let summary = "Has the norms of weights packed with them";
  let description = [{
    Needs legal layouts. Gives `norms` to each `tt.weights` that the matrix unit takes as a right factor, which spares
    the kernel from working them out. Where that unit also adds both a bias and a tensor, the bias joins the `biases`.
  }];
}

def Shard : Pass<"tt-shard", "::mlir::func::FuncOp"> {
  let summary = "Deals each generic's work to the workers";
  let description = [{
    Needs legal layouts. Takes the generics in order, and gives each the `deal` that costs least, counting the operands
    that it must fetch from other workers and the generics that could keep the same deal after it. Results stay with the
    workers that compute them. A contraction also gets a `blocking`. A reduction that is cut along its own steps gets
    `splits`, and a second generic that combines the parts. Weights for which L1 has room get a `tt.prefetch`, and a
    function with much code gets a `tt.code_room`.
  }];
}

def StageOperands : Pass<"tt-stage-operands", "::mlir::func::FuncOp"> {
  let summary = "Copies a DRAM tensor that is read more than once into L1";
  let description = [{
    Needs legal layouts. Run before `tt-shard`, its copies get deals; run after, it sees how often a contraction reads each
    tile. Guarantees that inputs and weights then cross the DRAM interface about once, unless they are too large for L1.
    After `tt-shard` it also spreads small tensors that all workers read over several, and transposes a factor that
    streams past many times.
  }];
}

def PlanMemory : Pass<"tt-plan-memory", "::mlir::func::FuncOp"> {
  let summary = "Places barriers, and gives each tensor its address";
  let description = [{
    Needs sharded generics. Puts a `tt.barrier` wherever a generic reads what another worker may still be writing.
    Marks generics that hand rows on as `tt.chained`, and moves each `tt.prefetch` as early as its room allows.
    Intermediate tensors go to L1, or to DRAM if they do not fit. Fails with the memory map if the model does not fit the
    device.
  }];
}

def LowerToTensix : Pass<"tt-lower-to-tensix", "::mlir::ModuleOp"> {
  let summary = "Turns each generic into a kernel";
  let description = [{
    Needs one function with planned memory. Gives a `@main` that calls a kernel for each generic or chain; those that differ
    only in addresses share one. The packed weights and the model's signature become attributes of the module.
  }];
  let dependentDialects = ["::tilewright::tensix::TensixDialect"];
}

#endif
