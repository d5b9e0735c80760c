"""Decodes greedily with a small Mixtral of random weights, on one chip and on a mesh, and compares the two.

The model is one step, written for one chip. Its caches are pinned by heads, and the compiler splits the rest. Each
call feeds its token, position and caches to the next, so the host enqueues all the steps at once.
"""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from toolchain import Array, Call, argument_parser, compile_model, describe_report, run_tool

BATCH, LAYERS, EXPERTS = 32, 2, 8
KEY_HEADS, HEAD_WIDTH, CONTEXT = 8, 32, 32
ROTARY_BASE = 1e6


@dataclass(frozen=True)
class Size:
    width: int
    expert_width: int
    vocabulary: int


SIZES = {"full": Size(1024, 3584, 32000), "small": Size(256, 64, 1000)}


class Mixtral:
    """Builds the ONNX graph. Methods take and return the names of tensors."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.rng = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: dict[str, Array] = {}
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.weights)}"
        self.weights[name] = value
        return name

    def integers(self, *values: int) -> str:
        return self.constant(np.array(values, np.int64))

    def number(self, value: float) -> str:
        return self.constant(np.array(value, np.float32))

    def weight(self, name: str, *shape: int, scale: float) -> str:
        self.weights[name] = self.rng.standard_normal(shape, np.float32) * np.float32(scale)
        return name

    def linear(self, x: str, name: str, *shape: int) -> str:
        return self.op("MatMul", x, self.weight(name, *shape, scale=shape[-2] ** -0.5))

    def norm(self, x: str, name: str) -> str:
        return self.op("RMSNormalization", x, self.weight(name, self.size.width, scale=1), epsilon=1e-5)

    def heads(self, x: str, name: str, count: int) -> str:
        """`count` heads for each key head, as [batch, key head, head, width]."""
        projected = self.linear(x, name, self.size.width, KEY_HEADS * count * HEAD_WIDTH)
        return self.op("Reshape", projected, self.integers(BATCH, KEY_HEADS, count, HEAD_WIDTH))

    def carry(self, name: str, value: str, element: int, *shape: int) -> None:
        """Declares the input `past.NAME`, and makes `value` the output that feeds it."""
        self.nodes.append(onnx.helper.make_node("Identity", [value], [f"next.{name}"]))
        self.inputs.append(onnx.helper.make_tensor_value_info(f"past.{name}", element, shape))
        self.outputs.append(onnx.helper.make_tensor_value_info(f"next.{name}", element, shape))

    def rotate(self, x: str) -> str:
        """The rotary position embedding, as a matrix for each position."""
        speeds = ROTARY_BASE ** -np.linspace(0, 1, HEAD_WIDTH // 2, endpoint=False)
        angles = np.arange(CONTEXT)[:, None, None] * speeds
        cos, sin = np.cos(angles) * np.eye(len(speeds)), np.sin(angles) * np.eye(len(speeds))
        matrices = self.constant(np.block([[cos, sin], [-sin, cos]]).astype(np.float32))
        return self.op("MatMul", x, self.op("Gather", matrices, "past.position"))

    def remember(self, x: str, name: str) -> str:
        is_now = self.op("Equal", self.constant(np.arange(CONTEXT, dtype=np.int32)[:, None]), "past.position")
        cache = self.op("Where", is_now, x, f"past.{name}")
        self.carry(name, cache, onnx.TensorProto.FLOAT, BATCH, KEY_HEADS, CONTEXT, HEAD_WIDTH)
        return cache

    def attention(self, x: str, layer: str) -> str:
        width = self.size.width
        queries = self.rotate(self.heads(x, f"{layer}.query", width // (KEY_HEADS * HEAD_WIDTH)))
        keys = self.remember(self.rotate(self.heads(x, f"{layer}.key", 1)), f"{layer}.keys")
        values = self.remember(self.heads(x, f"{layer}.value", 1), f"{layer}.values")
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        is_future = self.op("Greater", self.constant(np.arange(CONTEXT, dtype=np.int32)), "past.position")
        scaled = self.op("Mul", scores, self.number(HEAD_WIDTH**-0.5))
        shares = self.op("Softmax", self.op("Where", is_future, self.number(-np.inf), scaled))
        mixed = self.op("Reshape", self.op("MatMul", shares, values), self.integers(BATCH, width))
        return self.linear(mixed, f"{layer}.output", width, width)

    def experts(self, x: str, layer: str) -> str:
        """A batch needs nearly every expert, so all run on all of it, and the router picks two for each row."""
        width, hidden = self.size.width, self.size.expert_width
        scores = self.linear(x, f"{layer}.router", width, EXPERTS)
        is_best = self.op("Equal", scores, self.op("ReduceMax", scores, self.integers(1)))
        second = self.op("ReduceMax", self.op("Where", is_best, self.number(-np.inf), scores), self.integers(1))
        is_chosen = self.op("GreaterOrEqual", scores, second)
        shares = self.op("Softmax", self.op("Where", is_chosen, scores, self.number(-np.inf)))
        gate = self.linear(x, f"{layer}.gate", EXPERTS, width, hidden)
        up = self.linear(x, f"{layer}.up", EXPERTS, width, hidden)
        active = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        answers = self.linear(active, f"{layer}.down", EXPERTS, hidden, width)
        weighed = self.op("Mul", answers, self.op("Unsqueeze", self.op("Transpose", shares), self.integers(2)))
        return self.op("ReduceSum", weighed, self.integers(0), keepdims=0)

    def model(self) -> onnx.ModelProto:
        width, vocabulary = self.size.width, self.size.vocabulary
        x = self.op("Gather", self.weight("embedding", vocabulary, width, scale=1), "past.token")
        for layer in (f"layer{number}" for number in range(LAYERS)):
            x = self.op("Add", x, self.attention(self.norm(x, f"{layer}.attention_norm"), layer))
            x = self.op("Add", x, self.experts(self.norm(x, f"{layer}.expert_norm"), layer))
        logits = self.linear(self.norm(x, "norm"), "head", width, vocabulary)
        self.carry("token", self.op("ArgMax", logits, axis=1, keepdims=0), onnx.TensorProto.INT64, BATCH)
        later = self.op("Add", "past.position", self.constant(np.array(1, np.int32)))
        self.carry("position", later, onnx.TensorProto.INT32)
        graph = onnx.helper.make_graph(self.nodes, "mixtral", self.inputs, self.outputs)
        model = onnx.helper.make_model(graph, ir_version=10, opset_imports=[onnx.helper.make_opsetid("", 23)])
        while self.weights:
            name, value = self.weights.popitem()
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
        return model


def decode(model: Path, target: str, device: str, precision: str, steps: int) -> Call:
    """Starts from the tokens in first.npy, beside the model."""
    binary, first, tokens, report = map(model.with_name, ("mixtral.ttb", "first.npy", "tokens.npy", "report.json"))
    pins = [f"--shard=past.layer{layer}.{cache}=_,01,_,_" for layer in range(LAYERS) for cache in ("keys", "values")]
    compile_model(model, binary, f"--target={target}", f"--precision={precision}", "--feed=next.*=past.*", *pins)
    options = [f"--device={device}", f"--calls={steps}", "--zero-state", "--timeout=36000", f"--report={report}"]
    seconds = run_tool("tt-exec", binary, *options, f"--input=past.token={first}", f"--collect=next.token={tokens}")
    result = Call([np.load(tokens)], json.loads(report.read_text()), seconds)
    print(f"{target}: {describe_report(result.report)}; {seconds:.0f} s")
    print(f"  the first sequence goes on with {result.outputs[0][:, 0]}", flush=True)
    return result


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--target", default="t3000", help="the mesh; --device is for it alone")
    parser.add_argument("--precision", default="bf16", choices=["f32", "bf16", "bfp8"])
    parser.add_argument("--size", default="full", choices=SIZES)
    parser.add_argument("--tokens", default=8, type=int, choices=range(1, CONTEXT + 1), metavar="N")
    arguments = parser.parse_args()
    size = SIZES[arguments.size]
    first = np.random.default_rng(1).integers(size.vocabulary, size=BATCH)

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "mixtral.onnx")
        onnx.save(Mixtral(size).model(), model)
        np.save(Path(folder, "first.npy"), first)
        mesh = decode(model, arguments.target, arguments.device, arguments.precision, arguments.tokens)
        chip = decode(model, "n150", "sim", arguments.precision, arguments.tokens)

    if "cycles" in mesh.report:
        print(f"A step is {chip.report['cycles'] / mesh.report['cycles']:.2f} times as fast on {arguments.target}.")
    equal = mesh.outputs[0] == chip.outputs[0]
    print(f"{equal.sum()} of {equal.size} tokens equal those of one chip.")
    # In lower precisions, a sum in another order may tip a close call, and the sequences then part for good.
    if arguments.precision == "f32" and not equal.all():
        sys.exit("FAILED: the tokens differ.")


if __name__ == "__main__":
    main()
