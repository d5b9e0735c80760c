"""The programs that are measured, in suites. All but the examples are bf16, and their operands start in DRAM."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import attention_argmax
import numpy as np
import onnx
import onnxruntime
from toolchain import Array

Shape = tuple[int, ...]


@dataclass
class Workload:
    model: Path
    inputs: Mapping[str, Array]
    expected: Sequence[Array]
    options: Sequence[str]


@dataclass
class Program:
    """`build` may leave files in the folder that it is given."""

    build: Callable[[Path], Workload]
    goal: int | None = None
    """Cycles that we aim at, and those that the vendor has published for its own stack on silicon."""
    published: int | None = None


@dataclass
class Graph:
    """Nodes in ONNX's text syntax. The inputs are a, b and c, and the outputs are y and the names that follow it."""

    nodes: str
    shapes: Sequence[Shape]
    constants: Mapping[str, Array | Shape] = field(default_factory=dict)
    """A shape stands for random weights."""
    outputs: str = "y"
    options: Sequence[str] = ()
    has_mask: bool = False
    """The last input is boolean."""

    def __call__(self, folder: Path) -> Workload:
        random = np.random.default_rng(0)
        inputs = {name: normal(random, shape) for name, shape in zip("abc", self.shapes, strict=False)}
        if self.has_mask:
            inputs[max(inputs)] = inputs[max(inputs)] > 0
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> main () => () {{ {self.nodes} }}')
        for name, array in inputs.items():
            element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, array.shape))
        for name, value in self.constants.items():
            if isinstance(value, tuple):
                value = normal(random, value, scale=float(np.prod(value[:-1])) ** -0.5)
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.outputs.split())
        path = folder / "model.onnx"
        onnx.save(onnx.shape_inference.infer_shapes(model, strict_mode=True), path)
        return Workload(path, inputs, open_session(path).run(None, inputs), ["--precision=bf16", *self.options])


def normal(random: np.random.Generator, shape: Shape, scale: float = 1) -> Array:
    """Values that bf16 holds exactly."""
    values = random.standard_normal(shape, np.float32) * np.float32(scale)
    return (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


def integers(*values: int) -> Array:
    return np.array(values, np.int64)


def open_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def matmul(rows: int, inner: int, columns: int, *batch: int) -> Graph:
    return Graph("y = MatMul(a, b)", [(*batch, rows, inner), (*batch, inner, columns)])


def masked_fill(*shape: int) -> Graph:
    return Graph("y = Where(b, fill, a)", [shape, shape], {"fill": np.array(-100, np.float32)}, has_mask=True)


def channels_last(convolution: str) -> str:
    return f"planes = Transpose<perm=[0,3,1,2]>(a) result = {convolution} y = Transpose<perm=[0,2,3,1]>(result)"


def convolve_inputs(attributes: str, image: Shape, kernel: Shape) -> Graph:
    return Graph("w = Transpose<perm=[3,2,0,1]>(b) " + channels_last(f"Conv<{attributes}>(planes, w)"), [image, kernel])


def split_heads(source: str) -> str:
    return f"""q0, k0, v0 = Split<axis=-1, num_outputs=3>({source})
        q1 = Reshape(q0, heads)  q = Transpose<perm=[0,2,1,3]>(q1)
        k1 = Reshape(k0, heads)  k = Transpose<perm=[0,2,3,1]>(k1)
        v1 = Reshape(v0, heads)  v = Transpose<perm=[0,2,1,3]>(v1)"""


def bert_layer(tokens: int, width: int, heads: int) -> Graph:
    constants: dict[str, Array | Shape] = {
        "heads": integers(1, tokens, heads, -1),
        "merged": integers(1, tokens, width),
        "scale": np.array((width // heads) ** -0.5, np.float32),
    }
    for name, (rows, columns) in {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}.items():
        constants |= {f"w_{name}": (rows * width, columns * width), f"b_{name}": (columns * width,)}
    constants |= dict.fromkeys(("gamma1", "beta1", "gamma2", "beta2"), (width,))
    nodes = f"""qkv0 = MatMul(a, w_qkv)  qkv = Add(qkv0, b_qkv)  {split_heads("qkv")}
        s0 = MatMul(q, k)  s = Mul(s0, scale)  p = Softmax(s)
        c0 = MatMul(p, v)  c1 = Transpose<perm=[0,2,1,3]>(c0)  context = Reshape(c1, merged)
        o0 = MatMul(context, w_out)  o = Add(o0, b_out)  r1 = Add(o, a)  n = LayerNormalization(r1, gamma1, beta1)
        u0 = MatMul(n, w_up)  u = Add(u0, b_up)  g = Gelu(u)
        d0 = MatMul(g, w_down)  d = Add(d0, b_down)  r2 = Add(d, n)  y = LayerNormalization(r2, gamma2, beta2)"""
    return Graph(nodes, [(1, tokens, width)], constants)


def attention_example(folder: Path) -> Workload:
    inputs = attention_argmax.make_inputs()
    model = Path(attention_argmax.__file__).with_suffix(".mlir")
    return Workload(model, inputs, attention_argmax.reference(**inputs), ["--precision=f32"])


def minilm_example(folder: Path) -> Workload:
    import minilm  # Only this suite needs the hub's packages.

    model, inputs = minilm.download("onnx/model.onnx"), minilm.tokenize(minilm.load_tokenizer(), minilm.QUERY)
    options = ["--precision=bf16", "--dim=batch_size=1", f"--dim=sequence_length={minilm.TOKENS}"]
    return Workload(model, inputs, open_session(model).run(None, inputs), options)


def load_file(model: Path, folder: Path) -> Workload:
    """Any ONNX model of fixed shapes. Its integers are ones, which suits both tokens and masks."""
    session, random = open_session(model), np.random.default_rng(0)
    inputs = {}
    for value in session.get_inputs():
        if not all(isinstance(size, int) for size in value.shape):
            sys.exit(f"error: {model}: the input {value.name} has no fixed shape")
        element = value.type.removeprefix("tensor(").removesuffix(")")
        inputs[value.name] = normal(random, value.shape) if element == "float" else np.ones(value.shape, element)
    return Workload(model, inputs, session.run(None, inputs), ["--precision=bf16"])


def from_file(model: Path) -> Program:
    return Program(partial(load_file, model))


SQUARE = (1024, 1024)
ARGMAX = "y = ArgMax<axis=-1>(a)"

SPEED = {
    "add": Graph("y = Add(a, b)", [SQUARE] * 2),
    "gelu_chain": Graph("p = Mul(a, b) s = Add(p, c) y = Gelu(s)", [SQUARE] * 3),
    "matmul_512": matmul(512, 512, 512),
    "matmul_1024": matmul(1024, 1024, 1024),
    "softmax": Graph("y = Softmax(a)", [(8, 384, 384)]),
    "layer_norm": Graph("y = LayerNormalization(a, gamma, beta)", [(384, 1024)], {"gamma": (1024,), "beta": (1024,)}),
    "argmax": Graph(
        "i = ArgMax<axis=-1, keepdims=0>(a) y = Reshape(i, shape)", [(1, 1, 32, 32000)], {"shape": integers(1, 32)}
    ),
    "masked_fill_19": masked_fill(1, 1, 19, 19),
    "masked_fill_49": masked_fill(64, 49, 49),
    "split_heads": Graph(split_heads("a"), [(1, 384, 3072)], {"heads": integers(1, 384, 16, 64)}, "q k v"),
    "conv": Graph(
        channels_last("Conv<pads=[1,1,1,1]>(planes, w, bias)"),
        [(8, 28, 28, 128)],
        {"w": (128, 128, 3, 3), "bias": (128,)},
    ),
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

EXPORTED_MODELS = sorted(Path(__file__).resolve().parent.parent.glob("build/models/*.onnx"))

SUITES = {
    "speed": {name: Program(graph) for name, graph in SPEED.items()},
    "published": PUBLISHED,
    "examples": {"attention_argmax": Program(attention_example)},
    "models": {"minilm": Program(minilm_example)} | {path.stem: from_file(path) for path in EXPORTED_MODELS},
}
