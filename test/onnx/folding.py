"""Runs an ONNX model without a device: the front passes, then the constant folder with the inputs as constants."""

import re
import tempfile
from pathlib import Path

import numpy as np
import onnx
from harness import tool

WORDS = {"f32": np.float32, "i32": np.int32, "i1": np.bool_}
DECLARED = {"f32": np.float32, "f16": np.float16, "i1": np.bool_} | {
    f"{sign}i{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
}


def words_of(tensor):
    """An argument as tt-legalize-types wants it, with rubbish in the bits that it must not read."""
    if tensor.dtype.kind == "f":
        return [tensor.astype(np.float32)]
    if tensor.dtype.kind == "b":
        return [tensor]
    if tensor.itemsize == 8:
        return [tensor.astype(np.int32), (tensor >> 32).astype(np.int32)]
    return [tensor.astype(np.int32) ^ (0x5A5A0000 if tensor.itemsize < 4 else 0)]


def literal(words):
    if words.size == 0:
        return ""
    if words.dtype == np.bool_:
        return str(words.tolist()).lower()
    return f'"0x{words.tobytes().hex()}"'


def parse_type(text):
    *extents, element = text.split("x")
    return [int(extent) for extent in extents], element


def parse_constant(module, name):
    found = re.search(
        rf"^    {name} = arith.constant (dense|dense_resource)<(.*)> : tensor<(.*)>", module, re.MULTILINE
    )
    assert found, f"{name} was not folded"
    kind, text = found[1], found[2]
    shape, element = parse_type(found[3])
    if kind == "dense_resource":
        # The first four bytes give the alignment.
        blob = re.search(rf'{text}: "0x.{{8}}(.*)"', module)[1]
        return np.frombuffer(bytes.fromhex(blob), WORDS[element]).reshape(shape)

    def number(token):
        if token.startswith("0x"):
            return np.uint32(int(token, 16)).view(np.float32)
        return {"true": 1, "false": 0}[token] if element == "i1" else float(token)

    values = np.array([number(token) for token in re.findall(r"[^][, ]+", text)], WORDS[element])
    return np.full(shape, values[0]) if values.size == 1 else values.reshape(shape)


def legalized(model, folder):
    onnx.save(model, folder / "model.onnx")
    tool("tt-compile", folder / "model.onnx", "--emit=tt", "-o", folder / "imported.mlir")
    passes = ("--tt-decompose", "--tt-fold-constants", "--tt-legalize-types", "--canonicalize")
    return tool("tt-opt", folder / "imported.mlir", *passes)


def evaluate(model, inputs):
    with tempfile.TemporaryDirectory() as name:
        module = legalized(model, Path(name))
        header = re.search(r"func.func @main\((.*?)\) -> (.*) \{\n", module)
        arguments = re.findall(r"(%arg\d+): (tensor<.*?>)", header[1])
        words = [word for tensor in inputs.values() for word in words_of(tensor)]
        constants = "".join(
            f"{argument} = arith.constant dense<{literal(word)}> : {kind}\n"
            for (argument, kind), word in zip(arguments, words, strict=True)
        )
        bound = Path(name) / "bound.mlir"
        bound.write_text(module.replace(header[0], f"func.func @main() -> {header[2]} {{\n{constants}"))
        fold = "--tt-fold-constants=views free-elements=100000000"
        module = tool("tt-opt", bound, fold, "--mlir-print-elementsattrs-with-hex-if-larger=-1")

    outputs = []
    names = re.search(r"return (.*?) :", module)[1].split(", ")
    for name, attributes in zip(names, re.findall(r"\{(.*?)\}", header[2]), strict=True):
        word = parse_constant(module, name)
        if "tt.high_words" in attributes:
            low = outputs[-1]
            outputs[-1] = (word.astype(np.int64) << 32 | low.astype(np.uint32)).astype(low.dtype)
        else:
            outputs.append(word.astype(DECLARED[parse_type(re.search(r"tt.type = tensor<(.*?)>", attributes)[1])[1]]))
    return outputs
