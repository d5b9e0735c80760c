"""Which programs each suite holds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from programs import (
    Graph,
    Program,
    Shape,
    attention_example,
    bert_layer,
    convolution,
    convolve_inputs,
    from_file,
    heads_of,
    integers,
    layer_norm,
    masked_fill,
    matmul,
    minilm_example,
    stacked,
)
from toolchain import Array

SQUARE = (1024, 1024)
ARGMAX = "y = ArgMax<axis=-1>(a)"

SPEED = {
    "add": Graph("y = Add(a, b)", [SQUARE] * 2),
    "gelu_chain": Graph("p = Mul(a, b) s = Add(p, c) y = Gelu(s)", [SQUARE] * 3),
    "matmul_512": matmul(512, 512, 512),
    "matmul_1024": matmul(1024, 1024, 1024),
    "softmax": Graph("y = Softmax(a)", [(8, 384, 384)]),
    "layer_norm": layer_norm(384, 1024),
    "argmax": Graph(
        "i = ArgMax<axis=-1, keepdims=0>(a) y = Reshape(i, shape)", [(1, 1, 32, 32000)], {"shape": integers(1, 32)}
    ),
    "masked_fill_19": masked_fill(1, 1, 19, 19),
    "masked_fill_49": masked_fill(64, 49, 49),
    "split_heads": heads_of(384, 16),
    "conv": convolution(8, 28, 128),
    "bert_layer": bert_layer(128, 384, 12),
}

ALL_REDUCE = Graph(
    "y = ReduceSum(a, axis)",
    [(2, 32, 64)],
    {"axis": integers(0)},
    options=["--target=n300", "--shard=a=01,_,_", "--shard=y=_,_,_"],
)
ALL_GATHER = Graph("y = Identity(a)", [(256, 32)], options=["--target=t3000", "--shard=a=01,_", "--shard=y=_,_"])

# docs/benchmarks.md names the sources. Where the vendor has a default and a tuned figure, this is the tuned one.
PUBLISHED = {
    "matmul_512": Program(matmul(512, 512, 512), 9_000, 12_500),
    "matmul_512x1024": Program(matmul(512, 1024, 1024), 21_000, 28_300),
    "matmul_1024": Program(matmul(1024, 1024, 1024), 33_000, 37_300),
    "matmul_2048": Program(matmul(2048, 2048, 2048), 149_000, 224_200),
    "decode_linear": Program(matmul(32, 1280, 5120), 55_000, 186_800),
    "batched_matmul": Program(matmul(32, 64, 32, 20), 3_000, 32_800),
    "layer_norm": Program(Graph("y = LayerNormalization(a, b, c)", [(32, 1280), (1280,), (1280,)]), 4_000, 53_500),
    "softmax": Program(Graph("y = Softmax(a)", [(20, 32, 32)]), 4_000, 20_100),
    "silu": Program(Graph("s = Sigmoid(a) y = Mul(a, s)", [SQUARE]), 19_000, 39_600),
    "argmax": Program(Graph(ARGMAX, [(16, 1024)]), 4_000, 22_700),
    "argmax_vocabulary": Program(Graph(ARGMAX, [(32, 32000)]), 12_000),
    "top_k": Program(Graph("y, i = TopK(a, k)", [(32, 16384)], {"k": integers(32)}, "y i"), 40_000, 200_000),
    "conv": Program(
        convolve_inputs("strides=[2,2], pads=[1,1,1,1]", (1, 64, 64, 640), (3, 3, 640, 640)), 85_000, 115_000
    ),
    "depthwise_conv": Program(convolve_inputs("group=576", (1, 8, 8, 576), (3, 3, 1, 576)), 10_000, 74_000),
    "mesh_all_reduce": Program(ALL_REDUCE, 5_000, 12_820),
    "mesh_all_gather": Program(ALL_GATHER, 8_000, 17_610),
}


def drawn_shapes(seed: int) -> dict[str, Program]:
    """Three of each kind, with extents from 0.6 to 1.6 times those of the `speed` program that the name begins with."""
    random = np.random.default_rng(seed)

    def near(*extents: int) -> list[int]:
        return [round(extent * np.exp(random.uniform(-0.5, 0.5))) for extent in extents]

    kinds: dict[str, tuple[Callable[..., Graph], Shape]] = {
        "add": (lambda *shape: replace(SPEED["add"], shapes=[shape] * 2), SQUARE),
        "gelu_chain": (lambda *shape: replace(SPEED["gelu_chain"], shapes=[shape] * 3), SQUARE),
        "matmul_512": (matmul, (512,) * 3),
        "matmul_1024": (matmul, (1024,) * 3),
        "softmax": (lambda *shape: replace(SPEED["softmax"], shapes=[shape]), (8, 384, 384)),
        "layer_norm": (layer_norm, (384, 1024)),
        "argmax": (lambda *shape: Graph(ARGMAX, [shape]), (32, 32000)),
        "split_heads": (heads_of, (384, 16)),
        "conv": (convolution, (8, 28, 128)),
        "bert_layer": (lambda tokens, heads: bert_layer(tokens, 32 * heads, heads), (128, 12)),
    }
    drawn = [(name, build, near(*tuned)) for name, (build, tuned) in kinds.items() for _ in range(3)]
    return {f"{name} {'x'.join(map(str, shape))}": Program(build(*shape)) for name, build, shape in drawn}


def slice_of(axis: int, start: int, end: int, step: int = 1) -> tuple[str, dict[str, Array | Shape]]:
    bounds = {"start": start, "end": end, "axis": axis, "step": step}
    return "y = Slice(a, start, end, axis, step)", {name: integers(value) for name, value in bounds.items()}


def views(side: int) -> dict[str, Graph]:
    shuffled = np.random.default_rng(0).permutation(side)
    kinds: dict[str, tuple[str, dict[str, Array | Shape]]] = {
        "transpose": ("y = Transpose(a)", {}),
        "reshape": ("r = Reshape(a, shape) y = Softmax(r)", {"shape": integers(-1, side // 4)}),
        "slice rows": slice_of(0, 3, -5),
        "slice columns": slice_of(1, 3, -5),
        "stride": slice_of(1, 0, side, 2),
        "flip": slice_of(1, -1, -side - 1, -1),
        "pad": ("y = Pad(a, pads)", {"pads": integers(1, 1, 1, 1)}),
        "concat": ("y = Concat<axis=1>(a, a)", {}),
        "gather rows": ("y = Gather(a, at)", {"at": shuffled}),
        "gather columns": ("y = Gather<axis=1>(a, at)", {"at": shuffled}),
        "broadcast": ("y = Add(a, column)", {"column": (side, 1)}),
        "tile": ("y = Tile(a, repeats)", {"repeats": integers(2, 2)}),
    }
    return {name: Graph(nodes, [(side, side)], constants) for name, (nodes, constants) in kinds.items()}


def in_every_type(side: int) -> dict[str, Program]:
    shape = (side, side)
    floats = {"add": Graph("y = Add(a, b)", [shape] * 2), "matmul": matmul(side, side, side)}
    whole = floats | {"multiply": Graph("y = Mul(a, b)", [shape] * 2), "argmax": Graph(ARGMAX, [shape])}
    floats |= {"softmax": Graph("y = Softmax(a)", [shape]), "layer_norm": layer_norm(*shape)} | views(side)
    graphs = {f"{name} bf16": graph for name, graph in views(side).items()}
    graphs |= {f"{name} f32": replace(graph, precision="f32") for name, graph in floats.items()}
    graphs |= {f"{name} i32": replace(graph, has_integers=True) for name, graph in whole.items()}
    return {f"{name} {side}": Program(graph) for name, graph in graphs.items()}


EXPORTED_MODELS = sorted(Path(__file__).resolve().parent.parent.glob("build/models/*.onnx"))

SUITES = {
    "speed": {name: Program(graph) for name, graph in SPEED.items()},
    "published": PUBLISHED,
    "shapes": drawn_shapes(seed=2030),
    "types": dict(sorted((in_every_type(100) | in_every_type(1000)).items())),
    "large": {"bert_large, 2 layers": Program(replace(stacked(bert_layer(384, 1024, 16, 8), 2), precision="bfp8"))},
    "examples": {"attention_argmax": Program(attention_example)},
    "models": {"minilm": Program(minilm_example)} | {path.stem: from_file(path) for path in EXPORTED_MODELS},
}
