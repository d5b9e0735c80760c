"""Which programs each suite holds."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from programs import (
    Constants,
    Graph,
    Program,
    Shape,
    argmax,
    attention,
    attention_example,
    bert_layer,
    convolution,
    convolve_inputs,
    convolve_planes,
    from_file,
    heads_of,
    integers,
    layer_norm,
    linear,
    masked_fill,
    matmul,
    minilm_example,
    slice_of,
    softmax,
    spell,
    stacked,
    top_k,
)
from whole_models import WHOLE_MODELS

SQUARE = (1024, 1024)

SPEED = {
    "add 1024x1024": Graph("y = Add(a, b)", [SQUARE] * 2),
    "gelu_chain 1024x1024": Graph("p = Mul(a, b) s = Add(p, c) y = Gelu(s)", [SQUARE] * 3),
    "matmul 512x512x512": matmul(512, 512, 512),
    "matmul 1024x1024x1024": matmul(1024, 1024, 1024),
    "softmax 8x384x384": softmax(8, 384, 384),
    "layer_norm 384x1024": layer_norm(384, 1024),
    "argmax 1x1x32x32000": Graph(
        "i = ArgMax<axis=-1, keepdims=0>(a) y = Reshape(i, shape)", [(1, 1, 32, 32000)], {"shape": integers(1, 32)}
    ),
    "masked_fill 1x1x19x19": masked_fill(1, 1, 19, 19),
    "masked_fill 64x49x49": masked_fill(64, 49, 49),
    "split_heads 384x16": heads_of(384, 16),
    "conv 8x28x128": convolution(8, 28, 128),
    "bert_layer 128x12": bert_layer(128, 384, 12),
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
    "matmul 512x512x512": Program(matmul(512, 512, 512), 9_000, 12_500),
    "matmul 512x1024x1024": Program(matmul(512, 1024, 1024), 21_000, 28_300),
    "matmul 1024x1024x1024": Program(matmul(1024, 1024, 1024), 33_000, 37_300),
    "matmul 2048x2048x2048": Program(matmul(2048, 2048, 2048), 149_000, 224_200),
    "matmul 32x1280x5120": Program(matmul(32, 1280, 5120), 55_000, 186_800),
    "batched_matmul 20x32x64x32": Program(matmul(32, 64, 32, 20), 3_000, 32_800),
    "layer_norm_of_inputs 32x1280": Program(
        Graph("y = LayerNormalization(a, b, c)", [(32, 1280), (1280,), (1280,)]), 4_000, 53_500
    ),
    "softmax 20x32x32": Program(softmax(20, 32, 32), 4_000, 20_100),
    "silu 1024x1024": Program(Graph("s = Sigmoid(a) y = Mul(a, s)", [SQUARE]), 19_000, 39_600),
    "argmax 16x1024": Program(argmax(16, 1024), 4_000, 22_700),
    "argmax 32x32000": Program(argmax(32, 32000), 12_000),
    "top 32 of 32x16384": Program(
        Graph("y, i = TopK(a, k)", [(32, 16384)], {"k": integers(32)}, "y i"), 40_000, 200_000
    ),
    "strided_conv 1x64x640": Program(
        convolve_inputs("strides=[2,2], pads=[1,1,1,1]", (1, 64, 64, 640), (3, 3, 640, 640)), 85_000, 115_000
    ),
    "depthwise_conv 1x8x576": Program(convolve_inputs("group=576", (1, 8, 8, 576), (3, 3, 1, 576)), 10_000, 74_000),
    "all_reduce 2x32x64 n300": Program(ALL_REDUCE, 5_000, 12_820),
    "all_gather 256x32 t3000": Program(ALL_GATHER, 8_000, 17_610),
}


def drawn_shapes(seed: int) -> dict[str, Program]:
    """Three of each kind, with extents from 0.6 to 1.6 times those of a `speed` program."""
    random = np.random.default_rng(seed)

    def near(*extents: int) -> list[int]:
        return [round(extent * np.exp(random.uniform(-0.5, 0.5))) for extent in extents]

    kinds: list[tuple[str, Callable[..., Graph], Shape]] = [
        ("add", lambda *shape: replace(SPEED["add 1024x1024"], shapes=[shape] * 2), SQUARE),
        ("gelu_chain", lambda *shape: replace(SPEED["gelu_chain 1024x1024"], shapes=[shape] * 3), SQUARE),
        ("matmul", matmul, (512,) * 3),
        ("matmul", matmul, (1024,) * 3),
        ("softmax", softmax, (8, 384, 384)),
        ("layer_norm", layer_norm, (384, 1024)),
        ("argmax", argmax, (32, 32000)),
        ("split_heads", heads_of, (384, 16)),
        ("conv", convolution, (8, 28, 128)),
        ("bert_layer", lambda tokens, heads: bert_layer(tokens, 32 * heads, heads), (128, 12)),
    ]
    drawn = [(name, build, near(*tuned)) for name, build, tuned in kinds for _ in range(3)]
    return {f"{name} {spell(shape)}": Program(build(*shape)) for name, build, shape in drawn}


def views(side: int) -> dict[str, Graph]:
    shuffled = np.random.default_rng(0).permutation(side)
    kinds: dict[str, tuple[str, Constants]] = {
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
    whole = floats | {"multiply": Graph("y = Mul(a, b)", [shape] * 2), "argmax": argmax(*shape)}
    floats |= {"softmax": softmax(*shape), "layer_norm": layer_norm(*shape)} | views(side)
    graphs = {f"{name} bf16": graph for name, graph in views(side).items()}
    graphs |= {f"{name} f32": replace(graph, precision="f32") for name, graph in floats.items()}
    graphs |= {f"{name} i32": replace(graph, has_integers=True) for name, graph in whole.items()}
    return {f"{name} {side}": Program(graph) for name, graph in graphs.items()}


def neighbours() -> dict[str, Program]:
    """Pairs that differ by one in one extent, on both sides of a size at which the compiler changes its method."""

    axes: Constants = {"axes": integers(1, 2)}
    kinds: dict[str, tuple[Callable[[int], Graph], Shape]] = {
        "linear 64x{}x256": (lambda inner: linear(64, inner, 256), (1024, 4096)),
        "linear 32x{}x1024 bfp8": (lambda inner: replace(linear(32, inner, 1024), precision="bfp8"), (1023,)),
        "linear {}x512x512": (lambda rows: linear(rows, 512, 512), (1, 256)),
        "conv {} to 64 channels": (lambda channels: convolve_planes(2, channels, 28, 64), (5, 19, 32)),
        "conv 64 to {} channels": (lambda filters: convolve_planes(2, 64, 28, filters), (32,)),
        "strided conv 64 to {} channels": (lambda filters: convolve_planes(2, 64, 28, filters, stride=2), (511,)),
        "attention over {} tokens": (lambda tokens: attention(48, tokens, tokens, 64), (96, 128)),
        "layer_norm 64x{}": (lambda width: layer_norm(64, width), (1024,)),
        "mean of {}x128x128": (lambda rows: Graph("y = ReduceMean(a, axes)", [(rows, 128, 128)], axes), (8,)),
        "argmax 4x{}": (lambda length: argmax(4, length), (65536,)),
        "top {} of 32x1024": (lambda count: top_k(32, 1024, count), (2, 32, 128)),
    }
    return {
        name.format(extent): Program(build(extent))
        for name, (build, limits) in kinds.items()
        for limit in limits
        for extent in (limit, limit + 1)
    }


EXPORTED_MODELS = sorted(Path(__file__).resolve().parent.parent.glob("build/models/*.onnx"))

SUITES = {
    "speed": {name: Program(graph) for name, graph in SPEED.items()},
    "published": PUBLISHED,
    "shapes": drawn_shapes(seed=2030),
    "neighbours": neighbours(),
    "types": dict(sorted((in_every_type(100) | in_every_type(1000)).items())),
    "large": {"bert_large, 2 layers": Program(replace(stacked(bert_layer(384, 1024, 16, 8), 2), precision="bfp8"))},
    "whole": WHOLE_MODELS,
    "examples": {"attention_argmax": Program(attention_example)},
    "models": {"minilm": Program(minilm_example)} | {path.stem: from_file(path) for path in EXPORTED_MODELS},
}
