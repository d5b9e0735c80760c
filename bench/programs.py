"""Builds the programs that are measured. Their operands start in DRAM."""

import re
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import attention_argmax
import numpy as np
import onnx
import onnxruntime
from toolchain import Array

Shape = tuple[int, ...]
Constants = dict[str, Array | Shape]


@dataclass
class Workload:
    model: Path
    inputs: Mapping[str, Array]
    reference: Callable[[], Sequence[Array]]
    """Computes the outputs that are expected."""
    options: Sequence[str]
    largest_error: float = 0.03
    """Of the norm of a float output."""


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
    precision: str = "bf16"
    has_integers: bool = False

    @property
    def inputs(self) -> dict[str, Shape]:
        return dict(zip("abc", self.shapes, strict=False))

    def input_type(self, name: str) -> int:
        if self.has_mask and name == max(self.inputs):
            return onnx.TensorProto.BOOL
        return onnx.TensorProto.INT32 if self.has_integers else onnx.TensorProto.FLOAT

    def parse(self) -> onnx.ModelProto:
        """Without inputs and constants."""
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> main () => () {{ {self.nodes} }}')
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in self.outputs.split())
        return model

    def __call__(self, folder: Path) -> Workload:
        random = np.random.default_rng(0)
        inputs = {name: normal(random, shape) for name, shape in self.inputs.items()}
        if self.has_integers:
            inputs = {name: (100 * array).astype(np.int32) for name, array in inputs.items()}
        if self.has_mask:
            inputs[max(inputs)] = inputs[max(inputs)] > 0
        model = self.parse()
        for name, array in inputs.items():
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, self.input_type(name), array.shape))
        for name, value in self.constants.items():
            if isinstance(value, tuple):
                value = normal(random, value, scale=float(np.prod(value[:-1])) ** -0.5)
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        path = folder / "model.onnx"
        onnx.save(onnx.shape_inference.infer_shapes(model, strict_mode=True), path)
        options = [f"--precision={self.precision}", *self.options]
        return Workload(path, inputs, lambda: open_session(path).run(None, inputs), options)


def normal(random: np.random.Generator, shape: Shape, scale: float = 1) -> Array:
    """Values that bf16 holds exactly."""
    values = random.standard_normal(shape, np.float32) * np.float32(scale)
    return (values.view(np.uint32) & np.uint32(0xFFFF0000)).view(np.float32)


def integers(*values: int) -> Array:
    return np.array(values, np.int64)


def spell(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape))


def open_session(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def matmul(rows: int, inner: int, columns: int, *batch: int) -> Graph:
    return Graph("y = MatMul(a, b)", [(*batch, rows, inner), (*batch, inner, columns)])


def linear(rows: int, inner: int, columns: int) -> Graph:
    return Graph("y = MatMul(a, w)", [(rows, inner)], {"w": (inner, columns)})


def attention(heads: int, queries: int, keys: int, depth: int) -> Graph:
    nodes = "k = Transpose<perm=[0,2,1]>(b) s = MatMul(a, k) t = Mul(s, scale) p = Softmax(t) y = MatMul(p, c)"
    shapes = [(heads, length, depth) for length in (queries, keys, keys)]
    return Graph(nodes, shapes, {"scale": np.array(depth**-0.5, np.float32)})


def softmax(*shape: int) -> Graph:
    return Graph("y = Softmax(a)", [shape])


def argmax(*shape: int) -> Graph:
    return Graph("y = ArgMax<axis=-1>(a)", [shape])


def top_k(rows: int, length: int, count: int) -> Graph:
    return Graph("y, i = TopK(a, k)", [(rows, length)], {"k": integers(count)})


def slice_of(axis: int, start: int, end: int, step: int = 1) -> tuple[str, Constants]:
    bounds = {"start": start, "end": end, "axis": axis, "step": step}
    return "y = Slice(a, start, end, axis, step)", {name: integers(value) for name, value in bounds.items()}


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


def self_attention(source: str, result: str) -> str:
    return f"""{split_heads(source)}
        s0 = MatMul(q, k)  s = Mul(s0, scale)  p = Softmax(s)
        c0 = MatMul(p, v)  c1 = Transpose<perm=[0,2,1,3]>(c0)  {result} = Reshape(c1, merged)"""


def attention_constants(batch: int, tokens: int, heads: int, depth: int) -> Constants:
    return {
        "heads": integers(batch, tokens, heads, -1),
        "merged": integers(batch, tokens, heads * depth),
        "scale": np.array(depth**-0.5, np.float32),
    }


def bert_layer(tokens: int, width: int, heads: int, batch: int = 1) -> Graph:
    constants = attention_constants(batch, tokens, heads, width // heads)
    for name, (rows, columns) in {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}.items():
        constants |= {f"w_{name}": (rows * width, columns * width), f"b_{name}": (columns * width,)}
    constants |= dict.fromkeys(("gamma1", "beta1", "gamma2", "beta2"), (width,))
    nodes = f"""qkv0 = MatMul(a, w_qkv)  qkv = Add(qkv0, b_qkv)  {self_attention("qkv", "context")}
        o0 = MatMul(context, w_out)  o = Add(o0, b_out)  r1 = Add(o, a)  n = LayerNormalization(r1, gamma1, beta1)
        u0 = MatMul(n, w_up)  u = Add(u0, b_up)  g = Gelu(u)
        d0 = MatMul(g, w_down)  d = Add(d0, b_down)  r2 = Add(d, n)  y = LayerNormalization(r2, gamma2, beta2)"""
    return Graph(nodes, [(batch, tokens, width)], constants)


def stacked(layer: Graph, count: int) -> Graph:
    """Each copy has weights of its own, and takes the result of the one before."""
    names = {*layer.constants, *re.findall(r"(\w+)(?=(?:, \w+)* = )", layer.nodes)}

    def copy(number: int) -> str:
        renamed = {name: f"{name}_{number}" for name in names} | {"a": f"y_{number - 1}" if number else "a"}
        return re.sub(r"\w+", lambda word: renamed.get(word[0], word[0]), layer.nodes)

    nodes = " ".join(map(copy, range(count))) + f" y = Identity(y_{count - 1})"
    constants = {f"{name}_{number}": value for number in range(count) for name, value in layer.constants.items()}
    return replace(layer, nodes=nodes, constants=constants)


def layer_norm(rows: int, width: int) -> Graph:
    return Graph("y = LayerNormalization(a, gamma, beta)", [(rows, width)], {"gamma": (width,), "beta": (width,)})


def rms_norm(rows: int, width: int) -> Graph:
    nodes = """s = Mul(a, a)  m = ReduceMean(s, last)  e = Add(m, epsilon)  r = Sqrt(e)
        n = Div(a, r)  y = Mul(n, gamma)"""
    constants: Constants = {"last": integers(-1), "epsilon": np.array(1e-5, np.float32), "gamma": (width,)}
    return Graph(nodes, [(rows, width)], constants)


def group_norm(batch: int, groups: int, members: int, side: int) -> Graph:
    """As PyTorch exports it."""
    shape = (batch, groups * members, side, side)
    nodes = """g = Reshape(a, grouped)  n = InstanceNormalization(g, ones, zeros)  p = Reshape(n, planes)
        s = Mul(p, gamma)  y = Add(s, beta)"""
    constants: Constants = {"grouped": integers(batch, groups, -1), "planes": integers(*shape)}
    constants |= {"ones": np.ones(groups, np.float32), "zeros": np.zeros(groups, np.float32)}
    return Graph(nodes, [shape], constants | dict.fromkeys(("gamma", "beta"), (shape[1], 1, 1)))


def window(size: int, stride: int = 1) -> str:
    """The attributes of a square window, padded so that only the stride shrinks the image."""
    return f"kernel_shape={[size] * 2}, pads={[size // 2] * 4}, strides={[stride] * 2}"


def convolve_planes(batch: int, channels: int, side: int, filters: int, size: int = 3, stride: int = 1) -> Graph:
    weights: Constants = {"w": (filters, channels, size, size)}
    return Graph(f"y = Conv<{window(size, stride)}>(a, w)", [(batch, channels, side, side)], weights)


def convolution(batch: int, side: int, channels: int) -> Graph:
    weights: Constants = {"w": (channels, channels, 3, 3), "bias": (channels,)}
    return Graph(channels_last("Conv<pads=[1,1,1,1]>(planes, w, bias)"), [(batch, side, side, channels)], weights)


def heads_of(tokens: int, heads: int) -> Graph:
    return Graph(split_heads("a"), [(1, tokens, 192 * heads)], {"heads": integers(1, tokens, heads, 64)}, "q k v")


def attention_example(folder: Path) -> Workload:
    inputs = attention_argmax.make_inputs()
    model = Path(attention_argmax.__file__).with_suffix(".mlir")
    return Workload(model, inputs, lambda: attention_argmax.reference(**inputs), ["--precision=f32"])


def minilm_example(folder: Path) -> Workload:
    import minilm  # Only this suite needs the hub's packages.

    model, inputs = minilm.download("onnx/model.onnx"), minilm.tokenize(minilm.load_tokenizer(), minilm.QUERY)
    options = ["--precision=bf16", "--dim=batch_size=1", f"--dim=sequence_length={minilm.TOKENS}"]
    return Workload(model, inputs, lambda: open_session(model).run(None, inputs), options)


def load_file(model: Path, folder: Path) -> Workload:
    """Any ONNX model of fixed shapes. Its integers are ones, which suits both tokens and masks."""
    session, random = open_session(model), np.random.default_rng(0)
    inputs = {}
    for value in session.get_inputs():
        if not all(isinstance(size, int) for size in value.shape):
            sys.exit(f"error: {model}: the input {value.name} has no fixed shape")
        element = value.type.removeprefix("tensor(").removesuffix(")")
        inputs[value.name] = normal(random, value.shape) if element == "float" else np.ones(value.shape, element)
    return Workload(model, inputs, lambda: session.run(None, inputs), ["--precision=bf16"])


def from_file(model: Path) -> Program:
    return Program(partial(load_file, model))
