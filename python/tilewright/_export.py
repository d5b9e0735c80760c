"""From a PyTorch module to an ONNX file that means the same. PyTorch's exporter drops side effects and chance."""

import contextlib
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from tilewright._assumptions import check_ranges
from tilewright._native import Error


class _DataAsDetach(torch.overrides.TorchFunctionMode):  # type: ignore[misc, unused-ignore]
    """The exporter cannot follow a write through `.data`."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if function == torch.Tensor.data.__get__:  # type: ignore[attr-defined, unused-ignore]
            return arguments[0].detach()
        if function == torch.Tensor.data.__set__:  # type: ignore[attr-defined, unused-ignore]
            with torch.no_grad():
                return arguments[0].detach().copy_(arguments[1])
        return function(*arguments, **(keywords or {}))


def _attributes(module: Any) -> dict[str, Any]:
    """The tensors that are neither parameters nor buffers."""
    return {
        f"{prefix}.{name}".removeprefix("."): value
        for prefix, part in module.named_modules()
        for name, value in vars(part).items()
        if isinstance(value, torch.Tensor)
    }


@contextlib.contextmanager
def _observing(module: Any) -> Iterator[set[str]]:
    """Yields the names of the attributes that the traced call assigns to."""
    assigned: set[str] = set()
    before: dict[str, Any] = {}
    with contextlib.ExitStack() as hooks, contextlib.ExitStack() as modes:

        def enter(traced: Any, _inputs: Any) -> None:
            before.update(_attributes(traced))
            modes.enter_context(_DataAsDetach())

        def leave(traced: Any, _inputs: Any, _result: Any) -> None:
            modes.close()
            after = _attributes(traced)
            assigned.update(name for name, value in before.items() if after.get(name) is not value)

        hooks.callback(module.register_forward_pre_hook(enter).remove)
        hooks.callback(module.register_forward_hook(leave, always_call=True).remove)
        yield assigned


@contextlib.contextmanager
def _without_caches(module: Any) -> Iterator[None]:
    """A model of transformers would return its cache, which is no tensor."""
    with contextlib.ExitStack() as restoring:
        for part in module.modules():
            if getattr(getattr(part, "config", None), "use_cache", False) is True:
                restoring.callback(setattr, part.config, "use_cache", True)
                part.config.use_cache = False
        yield


def _is_random(node: Any) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        return False
    formal = node.target._schema.arguments
    given = {each.name: each.default_value for each in formal} | dict(node.kwargs)
    given |= {each.name: value for each, value in zip(formal, node.args, strict=False)}
    rate = given.get("p") if "dropout" in node.target.name() else given.get("dropout_p", given.get("dropout"))
    if given.get("train", given.get("training")) is False or rate == 0:
        return False
    return rate is not None or torch.Tag.nondeterministic_seeded in node.target.tags


def _check(program: Any, assigned: set[str], is_training: bool) -> None:
    signature = program.graph_signature
    read = {node.name for node in program.graph.nodes if node.users}
    changed = [
        *signature.user_inputs_to_mutate.values(),
        *signature.buffers_to_mutate.values(),
        *signature.parameters_to_mutate.values(),
        *(each.target for each in signature.input_specs if each.target in assigned and each.arg.name in read),
    ]
    if changed:
        advice = (
            "it is in training mode, so call model.eval()"
            if is_training
            else "return the new value, or call model.eval()"
        )
        raise Error(f"the model changes an input or a buffer in place ('{changed[0]}'); {advice}")
    if random := next(filter(_is_random, program.graph.nodes), None):
        advice = (
            "it is in training mode, so call model.eval()"
            if is_training
            else "pass them as an input, or call model.eval()"
        )
        raise Error(f"the model draws random numbers (in {random.target}); {advice}")


def _numbered(positional: tuple[Any, ...], named: Mapping[str, Any]) -> dict[str, Any]:
    return {str(number): value for number, value in enumerate(positional)} | dict(named)


def trace(
    module: Any, positional: tuple[Any, ...], named: Mapping[str, Any], varying: Collection[str], **settings: Any
) -> Any:
    """Each of `varying` is INPUT.AXIS, with an input's position or keyword. `settings` go to PyTorch's exporter."""
    tensors = _numbered(positional, named)
    places = [f"{name}.{axis}" for name, value in tensors.items() for axis in range(value.dim())]
    for name in varying:
        if name not in places:
            raise Error(f"there is no dimension '{name}'; the inputs have: {', '.join(places)}")
    shapes: Any = torch.export.ShapesCollection()  # type: ignore[no-untyped-call, unused-ignore]
    for name, value in tensors.items():
        shapes[value] = {axis: torch.export.Dim.DYNAMIC for axis in range(value.dim()) if f"{name}.{axis}" in varying}
    with _observing(module) as assigned, warnings.catch_warnings():
        # These tell of what is checked below.
        warnings.filterwarnings("ignore", "Exporting a model while it is in training mode|The tensor attribute")
        written = torch.onnx.export(
            module,
            positional,
            kwargs=dict(named),
            dynamo=True,
            verbose=False,
            dynamic_shapes=shapes.dynamic_shapes(module, positional, dict(named)) if varying else None,
            **settings,
        )
    assert written is not None
    _check(written.exported_program, assigned, any(part.training for part in module.modules()))
    # Stack traces would make the same module give another file each time.
    for node in written.model.graph.all_nodes():
        node.metadata_props.clear()
    written.model.graph.metadata_props.clear()
    return written


def export(
    module: Any,
    positional: tuple[Any, ...],
    named: Mapping[str, Any],
    path: Path,
    output_names: Sequence[str] | None,
    varying: Mapping[str, tuple[int, int]],
) -> dict[str, str]:
    """Returns the symbols that the dimensions in `varying` have got."""
    with _without_caches(module):
        written = trace(module, positional, named, varying, output_names=output_names)
    # The graph takes the tensors in the order in which they were given.
    order = list(_numbered(positional, named))
    places = {name: (order.index(name.rpartition(".")[0]), int(name.rpartition(".")[2])) for name in varying}
    if varying:
        check_ranges(written.exported_program, {places[name]: (name, *ends) for name, ends in varying.items()})
    written.save(path, external_data=True)
    return {name: str(written.model.graph.inputs[number].shape[axis]) for name, (number, axis) in places.items()}
