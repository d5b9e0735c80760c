"""Seeded programs of many kinds and sizes, for fitting the scheduler's prices and for judging them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import programs
from dice import Dice, in_precision, rough_cycles
from programs import Constants, Graph, Program, Shape, integers, spell, window

Named = tuple[str, Graph]

ROWS, COLUMNS, CHANNELS, BATCH, SIDE = (8, 4096), (16, 4096), (8, 512), (1, 8), (7, 64)
CHEAP = ("Relu", "Neg", "Abs")
DEAR = ("Exp", "Tanh", "Sigmoid", "Gelu", "Erf", "Softplus", "Sin", "Reciprocal")
ACTIVATIONS = ("Relu", "Gelu", "Sigmoid", "Tanh")


def chain(steps: Sequence[str], source: str = "a") -> str:
    """Each step has {} for the result of the one before."""
    names = [source, *(f"t{index}" for index in range(len(steps) - 1)), "y"]
    return "  ".join(f"{names[index + 1]} = {step.format(names[index])}" for index, step in enumerate(steps))


def matrices(dice: Dice) -> Shape:
    """One, or a batch."""
    return dice.extents(ROWS, COLUMNS) if dice.random() < 0.6 else dice.extents((2, 64), (8, 512), (16, 1024))


def elementwise(dice: Dice) -> Named:
    shape = matrices(dice)
    others = {"full": shape, "row": shape[-1:], "column": (*shape[:-1], 1), "scalar": (1,)}
    shapes, steps = [shape], []
    for operand in "bc"[: dice.randint(0, 2)]:
        operator, other = dice.choice(["Add", "Sub", "Mul", "Mul", "Max", "Div"]), dice.choice(["full", *others])
        shapes.append(others[other])
        steps.append((f"{operator}:{other}", f"{operator}({{}}, {operand})"))
    for _ in range(dice.randint(0 if steps else 1, 3)):
        function = dice.choice(dice.choice([CHEAP, DEAR]))
        steps.append((function, f"{function}({{}})"))
    dice.shuffle(steps)
    words, nodes = zip(*steps, strict=True)
    return f"elementwise {'+'.join(words).lower()} {spell(shape)}", Graph(chain(nodes), shapes)


def masked_fill(dice: Dice) -> Named:
    shape = matrices(dice)
    return f"masked_fill {spell(shape)}", programs.masked_fill(*shape)


def reduction(dice: Dice) -> Named:
    shape, kind = matrices(dice), dice.choice(["Sum", "Mean", "Max", "SumSquare"])
    rank = len(shape)
    axes = dice.choice([*((axis,) for axis in range(rank)), (rank - 1,), (rank - 2, rank - 1)])
    graph = Graph(f"y = Reduce{kind}(a, axes)", [shape], {"axes": integers(*axes)})
    return f"reduce_{kind.lower()} axes {','.join(map(str, axes))} of {spell(shape)}", graph


def softmax(dice: Dice) -> Named:
    shape, axis = matrices(dice), dice.choice([-1, -1, -1, -2])
    return f"softmax axis {len(shape) + axis} of {spell(shape)}", Graph(f"y = Softmax<axis={axis}>(a)", [shape])


def norm(dice: Dice) -> Named:
    shape, build = dice.extents((1, 4096), (32, 8192)), dice.choice([programs.layer_norm, programs.rms_norm])
    return f"{build.__name__} {spell(shape)}", build(*shape)


def group_norm(dice: Dice) -> Named:
    shape = dice.extents((1, 4), (2, 32), (2, 32), SIDE)
    return f"group_norm {spell(shape)}", programs.group_norm(*shape)


def argmax(dice: Dice) -> Named:
    shape = dice.extents((1, 1024), (32, 65536))
    return f"argmax {spell(shape)}", programs.argmax(*shape)


def top_k(dice: Dice) -> Named:
    rows, length, count = dice.extents((1, 256), (64, 32768), (2, 64))
    return f"top {count} of {rows}x{length}", programs.top_k(rows, length, count)


def matmul(dice: Dice) -> Named:
    shape = dice.extents((32, 2048), (32, 4096), (32, 2048))
    return f"matmul {spell(shape)}", programs.matmul(*shape)


def batched_matmul(dice: Dice) -> Named:
    batch, *shape = dice.extents((2, 128), *[(16, 512)] * 3)
    return f"batched_matmul {spell([batch, *shape])}", programs.matmul(*shape, batch)


def linear_of(dice: Dice, rows: int) -> Named:
    inner, columns = dice.extents((32, 4096), (32, 4096))
    activation = dice.choice(ACTIVATIONS)
    optional = {"bias": "Add({}, bias)", activation.lower(): f"{activation}({{}})", "residual": "Add({}, b)"}
    steps = {"linear": "MatMul({}, w)"} | {word: step for word, step in optional.items() if dice.random() < 0.5}
    constants: Constants = {"w": (inner, columns)} | ({"bias": (columns,)} if "bias" in steps else {})
    shapes = [(rows, inner), (rows, columns)][: 1 + ("residual" in steps)]
    return f"{'+'.join(steps)} {rows}x{inner}x{columns}", Graph(chain([*steps.values()]), shapes, constants)


def linear(dice: Dice) -> Named:
    return linear_of(dice, dice.extent(33, 4096))


def short_linear(dice: Dice) -> Named:
    return linear_of(dice, dice.extent(1, 32))


def mlp(dice: Dice) -> Named:
    rows, *widths = dice.extents((1, 2048), *[(32, 2048)] * dice.randint(3, 4))
    activation, steps = dice.choice(ACTIVATIONS), []
    constants: Constants = {}
    for layer, (inner, columns) in enumerate(itertools.pairwise(widths)):
        steps += [f"MatMul({{}}, w{layer})", f"Add({{}}, bias{layer})", f"{activation}({{}})"]
        constants |= {f"w{layer}": (inner, columns), f"bias{layer}": (columns,)}
    return f"mlp {activation.lower()} {spell([rows, *widths])}", Graph(
        chain(steps[:-1]), [(rows, widths[0])], constants
    )


def attention(dice: Dice) -> Named:
    heads, keys, depth = dice.extents((1, 64), (16, 1024), (16, 128))
    shape = (heads, dice.choice([1, keys, keys]), keys, depth)
    return f"attention {spell(shape)}", programs.attention(*shape)


def heads_shape(dice: Dice) -> Shape:
    """Sequences, tokens, heads, and the depth of a head."""
    return *dice.extents((1, 4), (16, 512), (2, 16)), dice.choice([32, 48, 64, 64, 80, 128])


def self_attention(dice: Dice) -> Named:
    batch, tokens, heads, depth = shape = heads_shape(dice)
    constants = programs.attention_constants(batch, tokens, heads, depth)
    graph = Graph(programs.self_attention("a", "y"), [(batch, tokens, 3 * heads * depth)], constants)
    return f"self_attention {spell(shape)}", graph


def transformer(dice: Dice) -> Named:
    batch, tokens, heads, depth = shape = heads_shape(dice)
    layers = dice.choice([1, 1, 2])
    graph = programs.stacked(programs.bert_layer(tokens, heads * depth, heads, batch), layers)
    return f"transformer {layers} of {spell(shape)}", graph


def on_image(dice: Dice, kind: str, shape: Shape, steps: Sequence[str], constants: Constants) -> Named:
    """`shape` begins with the batch, the side and the channels. The steps know the image as `planes`."""
    batch, side, channels = shape[:3]
    if dice.random() < 0.5:
        nodes = "planes = Identity(a)  " + chain(steps, "planes")
        return f"{kind} nchw {spell(shape)}", Graph(nodes, [(batch, channels, side, side)], constants)
    nodes = "planes = Transpose<perm=[0,3,1,2]>(a)  " + chain([*steps, "Transpose<perm=[0,2,3,1]>({})"], "planes")
    return f"{kind} nhwc {spell(shape)}", Graph(nodes, [(batch, side, side, channels)], constants)


def convolution(dice: Dice) -> Named:
    *_, channels, filters = shape = dice.extents(BATCH, SIDE, CHANNELS, CHANNELS)
    size, stride = dice.choice([(1, 1), (1, 1), (1, 2), (3, 1), (3, 1), (3, 1), (3, 2), (5, 1)])
    steps = [f"Conv<{window(size, stride)}>({{}}, w, bias)", "Relu({})"][: dice.randint(1, 2)]
    kind = f"conv{size}x{size}/{stride}{'+relu' * (len(steps) - 1)}"
    return on_image(dice, kind, shape, steps, {"w": (filters, channels, size, size), "bias": (filters,)})


def depthwise(dice: Dice) -> Named:
    *_, channels = shape = dice.extents(BATCH, SIDE, (16, 1024))
    size, stride = dice.choice([(3, 1), (3, 1), (3, 2), (5, 1), (7, 1)])
    steps = [f"Conv<{window(size, stride)}, group={channels}>({{}}, w)"]
    return on_image(dice, f"depthwise{size}x{size}/{stride}", shape, steps, {"w": (channels, 1, size, size)})


def stem(dice: Dice) -> Named:
    *_, filters = shape = dice.extents((1, 4), (32, 224), (3, 3), (16, 96))
    size, has_pool = dice.choice([3, 7]), dice.random() < 0.5
    steps = [f"Conv<{window(size, 2)}>({{}}, w)", "Relu({})", f"MaxPool<{window(3, 2)}>({{}})"][: 2 + has_pool]
    return on_image(dice, f"stem{size}x{size}{'+pool' * has_pool}", shape, steps, {"w": (filters, 3, size, size)})


def residual_block(dice: Dice) -> Named:
    *_, channels, inner = shape = dice.extents(BATCH, SIDE, (16, 512), (16, 256))
    kind, sizes = dice.choice([("basic_block", (3, 3)), ("bottleneck", (1, 3, 1))])
    widths, steps = [channels, *[inner] * (len(sizes) - 1), channels], []
    constants: Constants = {}
    for layer, size in enumerate(sizes):
        steps += [f"Conv<{window(size)}>({{}}, w{layer})", "Relu({})"]
        constants[f"w{layer}"] = (widths[layer + 1], widths[layer], size, size)
    steps.insert(-1, "Add({}, planes)")
    return on_image(dice, kind, shape, steps, constants)


def pool(dice: Dice) -> Named:
    size, operator = dice.choice([2, 3]), dice.choice(["MaxPool", "AveragePool"])
    windowed = f"{operator.lower()}{size}x{size}/2", f"{operator}<{window(size, 2)}>({{}})"
    kind, step = dice.choice([windowed, windowed, ("global_pool", "GlobalAveragePool({})")])
    return on_image(dice, kind, dice.extents(BATCH, SIDE, CHANNELS), [step], {})


def transpose(dice: Dice) -> Named:
    shape = matrices(dice)
    order = dice.choice(list(itertools.permutations(range(len(shape))))[1:])
    return f"transpose {''.join(map(str, order))} of {spell(shape)}", Graph(
        f"y = Transpose<perm={[*order]}>(a)", [shape]
    )


def part(dice: Dice) -> Named:
    shape = matrices(dice)
    axis, step = dice.randrange(len(shape)), dice.choice([1, 1, 1, 2])
    start = dice.extent(1, shape[axis] // 2)
    nodes, constants = programs.slice_of(axis, start, shape[axis], step)
    return f"slice {start}::{step} axis {axis} of {spell(shape)}", Graph(nodes, [shape], constants)


def concat(dice: Dice) -> Named:
    shape = matrices(dice)
    axis = dice.randrange(len(shape))
    other = (*shape[:axis], dice.extent(1, shape[axis]), *shape[axis + 1 :])
    return f"concat axis {axis} of {spell(shape)}, {spell(other)}", Graph(f"y = Concat<{axis=}>(a, b)", [shape, other])


def pad(dice: Dice) -> Named:
    shape, (rows, columns) = matrices(dice), dice.choice([(1, 1), (3, 0), (0, 3), (32, 32)])
    pads = integers(*[*[0] * (len(shape) - 2), rows, columns] * 2)
    return f"pad {rows},{columns} of {spell(shape)}", Graph("y = Pad(a, pads)", [shape], {"pads": pads})


def gather(dice: Dice) -> Named:
    shape, axis = dice.extents(ROWS, COLUMNS), dice.randrange(2)
    at = np.array(dice.choices(range(shape[axis]), k=dice.extent(1, shape[axis])))
    return f"gather {len(at)} axis {axis} of {spell(shape)}", Graph(f"y = Gather<{axis=}>(a, at)", [shape], {"at": at})


def embedding(dice: Dice) -> Named:
    tokens, entries, width = shape = dice.extents((1, 1024), (64, 8192), (32, 1024))
    constants: Constants = {"table": (entries, width), "entries": np.array(entries, np.int32)}
    graph = Graph("at = Mod(a, entries)  y = Gather(table, at)", [(tokens,)], constants)
    return f"embedding {spell(shape)}", replace(graph, has_integers=True)


# A kind is listed as often as it is to be drawn.
KINDS: list[Callable[[Dice], Named]] = [
    *(elementwise, matmul, linear, convolution, reduction, softmax, norm, short_linear, mlp, attention, transformer),
    *(argmax, top_k, batched_matmul, self_attention, residual_block, transpose, depthwise, stem, pool, group_norm),
    *(part, concat, pad, gather, embedding, masked_fill),
    *(elementwise, elementwise, matmul, linear, convolution, convolution, reduction, norm, mlp),
]


def draw(seed: int, count: int) -> dict[str, Program]:
    """The kinds take turns. A greater count gives the same programs first."""
    dice = Dice(seed)
    drawn: dict[str, Program] = {}
    for kind in itertools.islice(itertools.cycle(KINDS), count):
        # In f32 a top-k takes a round for each result, which the rough count does not know.
        precision, size = dice.precision(["bf16", "bfp8"]) if kind is top_k else dice.precision(), dice.size()
        while True:
            name, graph = kind(dice)
            name, graph = f"{name} {precision}", in_precision(graph, precision)
            if name not in drawn and rough_cycles(graph) in size:
                break
        drawn[name] = Program(graph)
    return drawn
