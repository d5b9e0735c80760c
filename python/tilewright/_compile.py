"""From a model to a callable, by way of tt-compile."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tilewright import _cache, _tools
from tilewright._arrays import as_torch
from tilewright._model import Device, Model
from tilewright._native import Error

AnyPath = str | os.PathLike[str]
Dimensions = Mapping[str, int | tuple[int, int]]


def _split(examples: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(examples, Mapping):
        return (), dict(examples)
    return (tuple(examples) if isinstance(examples, list | tuple) else () if examples is None else (examples,)), {}


def _shape_options(examples: Any) -> list[str]:
    import numpy as np

    positional, named = _split(examples)
    prefixed = [("", value) for value in positional] + [(f"{name}=", value) for name, value in named.items()]
    return [f"--shape={prefix}{','.join(map(str, np.shape(value)))}" for prefix, value in prefixed]


def _dimension_options(dims: Dimensions) -> list[str]:
    return [
        f"--dim={name}={each[0]}..{each[1]}" if isinstance(each, tuple) else f"--dim={name}={each}"
        for name, each in dims.items()
    ]


def _is_torch_module(model: Any) -> bool:
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def _export(module: Any, examples: Any, path: Path, output_names: Sequence[str] | None, dims: Dimensions) -> Dimensions:
    """Returns `dims` under the names that the file has for them."""
    if path.suffix == ".mlir":
        from tilewright import _jax

        return _jax.export(module, *_split(examples), path, output_names, dims)
    if not _is_torch_module(module):
        raise TypeError(
            f"a model is the path of an .onnx or .mlir file, a torch.nn.Module or a JAX function, not {type(module)}"
        )
    if examples is None:
        raise TypeError("a PyTorch module needs example inputs")
    from tilewright._export import export

    positional, named = _split(examples)
    # Copies, since the same tensor may be given twice, which a call need not do.
    tensors = tuple(as_torch(value).detach().clone() for value in positional)
    keywords = {name: as_torch(value).detach().clone() for name, value in named.items()}
    ranges: dict[str, tuple[int, int]] = {}
    varying = {name: given if isinstance(given, tuple) else (given, given) for name, given in dims.items()}
    for name, symbol in export(module, tensors, keywords, path, output_names, varying).items():
        lowest, highest = varying[name]
        # The exporter gives one symbol to dimensions that must be equal.
        earlier = ranges.get(symbol, (lowest, highest))
        ranges[symbol] = (max(lowest, earlier[0]), min(highest, earlier[1]))
    return ranges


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
    dims: Dimensions | None = None,
    output_names: Sequence[str] | None = None,
    options: Sequence[str] = (),
    cache: AnyPath | None = None,
    device: Device | str = "sim",
) -> Model:
    """Compiles the path of an .onnx or .mlir file, a PyTorch module or a JAX function, and loads the result.

    `example_inputs` is one tensor, a sequence of them, or a mapping by name. A module is traced with them, and in an
    ONNX file their shapes bind the symbolic dimensions, as `dims` does. A pair in `dims` is a range; a module's
    dimensions are called INPUT.AXIS there. `output` keeps the binary in that file, or else that of a module is kept in
    the folder `cache`. `output_names` names a module's outputs. `options` go to tt-compile as they are.
    """
    arguments = [f"--precision={precision}", f"--target={os.fspath(target)}", *options]
    arguments += [f"--precision={node}={kind}" for node, kind in (node_precisions or {}).items()]
    arguments += [f"--fidelity={fidelity}"] if fidelity else []
    arguments += [f"--fidelity={node}={name}" for node, name in (node_fidelities or {}).items()]
    arguments += ["--tune"] if tune else []
    with tempfile.TemporaryDirectory(prefix="tilewright-") as folder:
        binary, is_cached = Path(output or Path(folder, "model.ttb")), False
        if isinstance(model, str | os.PathLike):
            source = Path(model)
            arguments += _dimension_options(dims or {})
            arguments += _shape_options(example_inputs) if source.suffix.lower() == ".onnx" else []
        else:
            is_jax = "jax" in sys.modules and callable(model) and not _is_torch_module(model)
            source = Path(folder, type(model).__name__ + (".mlir" if is_jax else ".onnx"))
            arguments += _dimension_options(_export(model, example_inputs, source, output_names, dims or {}))
            if cache and not output and not any(map(_cache.names_file, options)) and _cache.is_writable(Path(cache)):
                files = sorted(Path(folder).iterdir()) + [Path(target)] * Path(target).is_file()
                binary, is_cached = _cache.path_for(Path(cache), arguments, files), True
        loaded = None
        if is_cached and binary.exists():
            # A damaged file is replaced.
            with contextlib.suppress(Error):
                loaded = Model(binary, device)
        if not loaded:
            sys.stderr.write(_tools.run("tt-compile", *arguments, "-o", str(binary), "--", str(source)))
        if is_cached:
            _cache.keep(binary)
        return loaded or Model(binary, device)
