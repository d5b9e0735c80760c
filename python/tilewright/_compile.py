"""From a model to a callable, by way of tt-compile."""

import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilewright import _tools
from tilewright._arrays import as_torch
from tilewright._model import Device, Model

AnyPath = str | os.PathLike[str]


def _split(examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(examples, Mapping):
        return (), dict(examples)
    return (tuple(examples) if isinstance(examples, list | tuple) else () if examples is None else (examples,)), {}


def _shape_options(examples: Any) -> list[str]:
    import numpy as np

    positional, named = _split(examples)
    prefixed = [("", value) for value in positional] + [(f"{name}=", value) for name, value in named.items()]
    return [f"--shape={prefix}{','.join(map(str, np.shape(value)))}" for prefix, value in prefixed]


def _export(module: Any, examples: Any, path: Path, output_names: Sequence[str] | None) -> None:
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(module, torch.nn.Module):
        raise TypeError(f"a model is the path of an .onnx or .mlir file, or a torch.nn.Module, not {type(module)}")
    if examples is None:
        raise TypeError("a PyTorch module needs example inputs")
    from tilewright._export import export

    positional, named = _split(examples)
    # Copies, since the same tensor may be given twice, which a call need not do.
    tensors = tuple(as_torch(value).detach().clone() for value in positional)
    export(
        module, tensors, {name: as_torch(value).detach().clone() for name, value in named.items()}, path, output_names
    )


def compile(
    model: Any,
    example_inputs: Any = None,
    *,
    output: AnyPath | None = None,
    precision: str = "f32",
    node_precisions: Mapping[str, str] | None = None,
    fidelity: str | None = None,
    node_fidelities: Mapping[str, str] | None = None,
    target: AnyPath = "n150",
    tune: bool = False,
    dims: Mapping[str, int] | None = None,
    output_names: Sequence[str] | None = None,
    options: Sequence[str] = (),
    device: Device | str = "sim",
) -> Model:
    """Compiles the path of an .onnx or .mlir file, or a PyTorch module, and loads the result.

    `example_inputs` is one tensor, a sequence of them, or a mapping by name. A module is traced with them, and in an
    ONNX file their shapes bind the symbolic dimensions, as `dims` does. `output` keeps the binary in that file.
    `output_names` names a module's outputs. `options` go to tt-compile as they are.
    """
    arguments = [f"--precision={precision}", f"--target={os.fspath(target)}", *options]
    arguments += [f"--precision={node}={kind}" for node, kind in (node_precisions or {}).items()]
    arguments += [f"--fidelity={fidelity}"] if fidelity else []
    arguments += [f"--fidelity={node}={name}" for node, name in (node_fidelities or {}).items()]
    arguments += ["--tune"] if tune else []
    arguments += [f"--dim={name}={extent}" for name, extent in (dims or {}).items()]
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        if isinstance(model, str | os.PathLike):
            source = Path(model)
            arguments += _shape_options(example_inputs) if source.suffix.lower() == ".onnx" else []
        else:
            source = Path(folder, f"{type(model).__name__}.onnx")
            _export(model, example_inputs, source, output_names)
        binary = os.fspath(output or Path(folder, "model.ttb"))
        sys.stderr.write(_tools.run("tt-compile", *arguments, "-o", binary, "--", str(source)))
        return Model(binary, device)
