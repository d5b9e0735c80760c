"""From a checkpoint to its binary. The graphs hold no weights, but point into the checkpoint's own files."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnx_ir
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass

from tilewright import _tools
from tilewright._export import trace
from tilewright._language.checkpoint import Checkpoint
from tilewright._language.choices import OPSET, Choices
from tilewright._language.request import Request, Sizes
from tilewright._language.steps import Step, Steps
from tilewright._native import Error

_MOVES = {"Cast", "Expand", "Gather", "Identity", "Reshape", "Slice", "Transpose"}


def _name_products(graph: Any, weights: Mapping[str, str], checkpoint: Checkpoint) -> None:
    """Calls each product after its weights, as KIND:NAME."""
    for node in graph:
        for operand in node.inputs[:2] if node.op_type in ("MatMul", "Gemm") else ():
            while operand.producer() is not None and operand.producer().op_type in _MOVES:
                operand = operand.producer().inputs[0]
            if name := weights.get(operand.name):
                node.name = f"{checkpoint.kind_of(name)}:{name}"


def _add_weight(graph: onnx.GraphProto, name: str, value: Any, path: str, offset: int) -> onnx.NodeProto:
    """Returns the node that gives it in the traced model's type."""
    element = onnx_ir.tensor(torch.empty(0, dtype=value.dtype)).dtype
    tensor = graph.initializer.add(name=f"{name}:stored", data_type=element, dims=value.shape)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=path)
    tensor.external_data.add(key="offset", value=str(offset))
    traced = onnx.TensorProto.FLOAT if value.is_floating_point() else int(element)
    return onnx.helper.make_node("Cast", [tensor.name], [name], name, to=traced)


def _export(step: Step, checkpoint: Checkpoint, foreign: set[str], max_length: int) -> onnx.ModelProto:
    inputs = step.inputs()
    varying = [f"{number}.0" for number, name in enumerate(inputs) if name == "span"]
    settings = {"input_names": list(inputs), "output_names": step.outputs, "opset_version": OPSET, "optimize": False}
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = trace(step, tuple(inputs.values()), {}, varying, **settings)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise Error(f"PyTorch cannot export {type(step.model).__name__} with a cache: {cause}") from error
    for symbol, lengths in program.exported_program.range_constraints.items():
        # The others, whose names start with a u, come from data.
        if str(symbol).startswith("s") and lengths.upper < max_length:
            raise Error(f"the model's code takes another way beyond {lengths.upper} tokens; choose a lower max_length")
    exported, graph = program.model, program.model.graph
    RemoveUnusedNodesPass()(exported)
    for value in list(graph.inputs):
        if value.name == "span":
            value.shape = onnx_ir.Shape(["span"])
        elif not value.uses() and not value.is_graph_output():
            graph.inputs.remove(value)

    weights = {name: own for name in graph.initializers if (own := name.removeprefix("model.")) in checkpoint.values}
    if shared := foreign & set(weights.values()):
        raise Error(f"the model cannot be split over ranks, as the layers of one need '{min(shared)}' of another")
    _name_products(graph, weights, checkpoint)
    for name in weights:
        del graph.initializers[name]
    model: onnx.ModelProto = onnx_ir.to_proto(exported)
    nodes = []
    for name, own in weights.items():
        place = checkpoint.place_of(own)
        nodes.append(_add_weight(model.graph, name, checkpoint.values[own], place.path, place.offset))
    nodes += model.graph.node
    del model.graph.node[:], model.graph.value_info[:]
    model.graph.node.extend(nodes)
    return model


def _append(graph: onnx.GraphProto, choice: onnx.GraphProto) -> None:
    """The choice of a token takes the place of the model's first output, its scores."""
    known = {each.name for each in graph.input}
    graph.input.extend(each for each in choice.input if each.name not in known)
    graph.node.extend(choice.node)
    del graph.output[0]
    graph.output.extend(choice.output)


def _pin(shape: Sequence[int], axis: int | None) -> str:
    return ",".join("01" if each == axis else "_" for each in range(len(shape)))


def _graphs(
    checkpoint: Checkpoint, sizes: Sizes, show: Callable[[str], None]
) -> tuple[dict[str, onnx.ModelProto], dict[str, str]]:
    """Also returns a pin for each state, so that all entry points split it alike: by heads, or by the vocabulary."""
    steps, graphs = Steps(checkpoint.model, sizes), {}
    for name, step in steps.all().items():
        show(f"exporting {name}")
        graphs[name] = _export(step, checkpoint, steps.foreign_weights(), sizes.max_length)
    if not sizes.source and any(each.name == "common_position" for each in graphs["decode"].graph.input):
        raise Error(f"{type(checkpoint.model).__name__} has one position for its whole batch, so it needs batch=1")

    choices = Choices(sizes.batch, steps.vocabulary, sizes.chunk)
    state = {name: ("float", shape) for name, (shape, _) in steps.state().items()}
    pins = {name: _pin(*each) for name, each in steps.state().items()}
    if steps.is_last:
        _append(graphs["prefill"].graph, choices.after_prefill().graph)
        _append(graphs["decode"].graph, choices.after_decode().graph)
        graphs |= {"choose": choices.choose(), "sample": choices.sample(), "note": choices.note()}
        state |= choices.state
        pins |= {name: _pin(shape, 1) for name, (_, shape) in choices.state.items()}
    return graphs | {"reset": choices.reset(state, sizes.max_length)}, pins


def build(folder: Path, config: Any, request: Request, binary: Path, progress: Callable[[str], None] | None) -> None:
    show = progress or (lambda _: None)
    with tempfile.TemporaryDirectory(prefix="tilewright-") as scratch:
        show("reading the checkpoint")
        checkpoint = Checkpoint(folder, config, Path(scratch))
        graphs, pins = _graphs(checkpoint, request.sizes, show)
        arguments = [f"--precision={request.precision}", f"--target={request.target}", "--feed=next.*=*"]
        arguments += [f"--shard={prefix}{name}={pin}" for name, pin in pins.items() for prefix in ("", "next.")]
        arguments += [f"--external-data={path}" for path in checkpoint.files()]
        del checkpoint
        groups = {node.name.partition(":")[0] for model in graphs.values() for node in model.graph.node}
        precisions = {**request.kinds, "choose": "f32", "sample": "f32"}
        arguments += [f"--precision={group}:*={each}" for group, each in precisions.items() if group in groups]
        for name, model in graphs.items():
            path = Path(scratch, f"{name}.onnx")
            path.write_bytes(model.SerializeToString())
            has_span = any(each.name == "span" for each in model.graph.input)
            arguments.append(f"--entry={name}={path}" + f",span=1..{request.sizes.max_length}" * has_span)
        show("compiling")
        arguments += ["--weights-once", "--verbose=false", *request.options, "-o", str(binary)]
        _tools.run("tt-compile", *arguments, shares_terminal=progress is not None)
