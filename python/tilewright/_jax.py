"""From a JAX function to a file of StableHLO."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from jax._src.config import use_shardy_partitioner
from jax._src.interpreters.mlir import make_ir_context
from jax.extend.mlir import ir

from tilewright._native import Error


def _name(prefix: str, path: Any) -> str:
    return ".".join([prefix, *re.findall(r"\w+", jax.tree_util.keystr(path))])


def _named(names: list[str]) -> Any:
    return ir.ArrayAttr.get([ir.DictAttr.get({"tt.name": ir.StringAttr.get(name)}) for name in names])


def export(
    function: Any,
    positional: tuple[Any, ...],
    named: Mapping[str, Any],
    path: Path,
    output_names: Any,
    dims: Mapping[str, Any],
) -> dict[str, Any]:
    """Each leaf of the arguments is an input. Returns `dims`, whose keys are JAX's symbols, for each INPUT.AXIS."""
    arguments = {f"input{number}": value for number, value in enumerate(positional)} | dict(named)

    def call(*values: Any) -> Any:
        return function(*values[: len(positional)], **dict(zip(named, values[len(positional) :], strict=True)))

    # For a platform that it does not know, JAX writes plain ops where it would call a library.
    with use_shardy_partitioner(False):
        exported = jax.export.export(jax.jit(call, keep_unused=True), platforms=["tilewright"])(*arguments.values())
    inputs = [_name(name, key) for name, tree in arguments.items() for key, _ in jax.tree.leaves_with_path(tree)]
    if output_names is not None and len(output_names) != len(exported.out_avals):
        raise Error(f"the function has {len(exported.out_avals)} outputs, but there are {len(output_names)} names")
    with make_ir_context():
        module = ir.Module.parse(exported.mlir_module())
        main = ir.SymbolTable(module.operation)["main"]
        main.attributes["arg_attrs"] = _named(inputs)
        if output_names is not None:
            main.attributes["res_attrs"] = _named(list(output_names))
        path.write_text(str(module.operation.get_asm(enable_debug_info=True)))
    symbols = {
        f"{name}.{axis}": str(extent)
        for name, value in zip(inputs, exported.in_avals, strict=True)
        for axis, extent in enumerate(value.shape)
        if not isinstance(extent, int)
    }
    if set(symbols.values()) != set(dims):
        raise Error(f"dims must bind just the inputs' symbolic dimensions, which are: {sorted(set(symbols.values()))}")
    return {name: dims[symbol] for name, symbol in symbols.items()}
