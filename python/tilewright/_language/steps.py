"""A model of transformers as three functions of tensors: `encode`, `prefill` and `decode`.

Each layer's keys and values are state of the shape [head, row * position, feature]. So a token of every row, and a
chunk of one row, are both a scatter along the second axis, which tt-compile does in place.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from transformers import EncoderDecoderCache
from transformers.cache_utils import get_layer_types_and_kwargs

from tilewright._language.hooks import CrossCache, Pair, SelfCache, masks_at, static_experts
from tilewright._language.request import Sizes
from tilewright._native import Error

Tensors = Mapping[str, Any]
HALVES = ("keys", "values")
_PLAIN_LAYERS = {"full_attention", "sliding_attention", "chunked_attention", "dummy"}
"""The kinds whose state is keys and values, or nothing."""


class Step(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """A function from and to named tensors, in the form that the exporter takes."""

    def __init__(self, model: Any, function: Callable[[Tensors], Tensors], inputs: Tensors, outputs: list[str]) -> None:
        super().__init__()
        self.model, self.function, self.outputs = model, function, outputs
        # As an attribute, the examples would count as the module's own tensors.
        self.inputs: Callable[[], Tensors] = lambda: inputs
        self.eval()

    def forward(self, *values: Any) -> tuple[Any, ...]:
        results = self.function(dict(zip(self.inputs(), values, strict=True)))
        return tuple(results[name] for name in self.outputs)


def _integers(*shape: int) -> Any:
    return torch.zeros(shape, dtype=torch.int32)


class Steps:
    def __init__(self, model: Any, sizes: Sizes) -> None:
        self.model, self.sizes = model, sizes
        self._parameters = inspect.signature(model.forward).parameters
        self._prefix = "decoder_" if sizes.source else ""
        self._has_source_mask = bool(sizes.source) and model.main_input_name == "input_ids"
        kinds, _ = get_layer_types_and_kwargs(model.config.get_text_config(decoder=True))
        if others := set(kinds) - _PLAIN_LAYERS:
            raise Error(f"{type(model).__name__} keeps other state than keys and values, in '{min(others)}' layers")
        for kind in ("dynamic", "longrope"):
            if any(kind in str(getattr(part, "rope_type", "")) for part in model.modules()):
                raise Error(f"{type(model).__name__} has '{kind}' rotary embeddings, which change with the length")
        # Others may take the last keys for the queries' own, which would give wrong tokens.
        if "cache" not in self._parameters or not model._can_compile_fullgraph:
            raise Error(f"transformers does not declare {type(model).__name__} to work with a static cache")

        # Tensors without values tell the shapes.
        with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
            source = {name: torch.zeros(each.shape, dtype=each.dtype) for name, each in self._source().items()}
            try:
                result, own, cross = self._read_one_token(source)
            except (RuntimeError, AttributeError, IndexError, TypeError, ValueError) as error:
                raise Error(f"{type(model).__name__} cannot be traced with a cache: {error}") from error
        self.vocabulary = result.logits.shape[-1]
        self._encoded_shape = result.encoder_last_hidden_state.shape[1:] if sizes.source else None
        self._layers, self._own_layers = self._share_layers()
        self._caches = {
            f"{half}{number}": (new.shape[1], sizes.batch * sizes.capacity, new.shape[3])
            for number, pair in own.items()
            for half, new in zip(HALVES, pair, strict=True)
            if sizes.ranks == 1 or number in self._own_layers
        }
        self._cross_layers = list(cross)
        self._cross_caches = {
            f"source_{half}{number}": (sizes.batch, *new.shape[1:])
            for number, pair in cross.items()
            for half, new in zip(HALVES, pair, strict=True)
        }

    @property
    def is_last(self) -> bool:
        return self.sizes.rank + 1 == self.sizes.ranks

    def state(self) -> dict[str, tuple[tuple[int, ...], int | None]]:
        """The shape of each float tensor that stays on the device, and the axis of its heads."""
        masks = (
            {"source_masks": ((self.sizes.batch, *(self.sizes.source or ())), None)} if self._has_source_mask else {}
        )
        caches = {name: (shape, 0) for name, shape in self._caches.items()}
        return {**caches, **{name: (shape, 1) for name, shape in self._cross_caches.items()}, **masks}

    def foreign_weights(self) -> set[str]:
        """The names of those in the layers of other ranks."""
        others = [layer for number, layer in enumerate(self._layers) if number not in self._own_layers]
        weights = {id(each) for layer in others for each in layer.parameters()}
        return {name for name, each in self.model.named_parameters() if id(each) in weights}

    def all(self) -> dict[str, Step]:
        sizes = self.sizes
        state = {name: torch.empty(shape) for name, (shape, _) in self.state().items()}
        results = ["scores" if self.is_last else "next_hidden", *(f"next.{name}" for name in self._caches)]

        def step(function: Callable[[Tensors], Tensors], shape: tuple[int, int], inputs: Tensors) -> Step:
            hidden = {"hidden": torch.empty(*shape, self.model.config.hidden_size)} if sizes.rank > 0 else {}
            span = torch.ones(min(sizes.capacity, 19), dtype=torch.bool)
            return Step(self.model, function, {**inputs, **hidden, "span": span, **state}, results)

        chunk = {"tokens": _integers(sizes.chunk), "row": _integers(), "start": _integers(), "length": _integers()}
        rows = {"token": _integers(sizes.batch), "position": _integers(sizes.batch), "common_position": _integers()}
        steps = {"prefill": step(self._prefill, (1, sizes.chunk), chunk)}
        steps["decode"] = step(self._decode, (sizes.batch, 1), rows)
        if sizes.source:
            kept = {name: each for name, each in state.items() if name not in self._caches}
            inputs = {**self._source(), "row": _integers(), **kept}
            steps["encode"] = Step(self.model, self._encode, inputs, [f"next.{name}" for name in kept])
        return steps

    def _source(self) -> Tensors:
        if not self.sizes.source:
            return {}
        if self._has_source_mask:
            return {"source": _integers(*self.sizes.source), "source_mask": torch.empty(self.sizes.source)}
        return {"source": torch.empty(self.sizes.source)}

    def _share_layers(self) -> tuple[Any, range]:
        rank, ranks = self.sizes.rank, self.sizes.ranks
        if ranks == 1:
            return [], range(0)
        count = self.model.config.get_text_config(decoder=True).num_hidden_layers
        lists = [each for each in self.model.modules() if isinstance(each, torch.nn.ModuleList) and len(each) == count]
        if self.sizes.source or not lists or count < ranks:
            raise Error(f"{ranks} ranks need a model without an encoder, and with a list of at least {ranks} layers")
        return lists[0], range(count * rank // ranks, count * (rank + 1) // ranks)

    def _call(self, tokens: Any, positions: Any, cache: Any, others: Tensors) -> Any:
        arguments = {f"{self._prefix}input_ids": tokens, **others}
        if f"{self._prefix}position_ids" in self._parameters:
            arguments[f"{self._prefix}position_ids"] = positions
        with masks_at(positions), static_experts(self.model):
            return self.model(**arguments, cache=cache, use_cache=True)

    def _read_one_token(self, source: Tensors) -> tuple[Any, dict[int, Pair], dict[int, Pair]]:
        """The model's result, and each layer's pair for itself and for the source."""
        own: dict[int, Pair] = {}
        cache, cross, others = SelfCache(own.setdefault, 0, 1), CrossCache({}), {}
        if source:
            cache, others = EncoderDecoderCache(cache, cross), {self.model.main_input_name: source["source"][None]}
        if self._has_source_mask:
            others["attention_mask"] = source["source_mask"][None] > 0
        elif not source:
            others["attention_mask"] = torch.ones(1, 1, dtype=torch.long)
        return self._call(_integers(1, 1), _integers(1, 1), cache, others), own, cross.pairs

    def _encode(self, given: Tensors) -> Tensors:
        made = {"source_masks": given["source_mask"][None]} if self._has_source_mask else {}
        for number, pair in self._read_one_token(given)[2].items():
            made |= {f"source_{half}{number}": new for half, new in zip(HALVES, pair, strict=True)}
        row = given["row"].long()
        return {
            f"next.{name}": given[name].scatter(0, row.expand_as(new), new) if self.sizes.batch > 1 else new
            for name, new in made.items()
        }

    def _prefill(self, given: Tensors) -> Tensors:
        sizes, row, start, last = self.sizes, given["row"], given["start"], given["length"] - 1
        block = (row * (sizes.capacity // sizes.chunk) + start // sizes.chunk).long()

        def write(cache: Any, new: Any) -> Any:
            blocks = new[0, :, None]
            cut = cache.view(cache.shape[0], -1, sizes.chunk, cache.shape[2])
            return cut.scatter(1, block.expand_as(blocks), blocks).view_as(cache)

        def own_row(tensor: Any, axis: int) -> Any:
            return tensor.index_select(axis, row[None]) if sizes.batch > 1 else tensor

        # What lies beyond the chunk's length goes into the cache too, and is overwritten before any query sees it.
        positions = start + torch.arange(sizes.chunk, dtype=torch.int32).minimum(last)
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, inputs: (inputs[0].index_select(1, last[None]), *inputs[1:])):
            return self._advance(given, given["tokens"][None], positions[None], start, write, own_row)

    def _decode(self, given: Tensors) -> Tensors:
        sizes, position = self.sizes, given["position"]
        places = (torch.arange(sizes.batch, dtype=torch.int32) * sizes.capacity + position).long().view(1, -1, 1)

        def write(cache: Any, new: Any) -> Any:
            rows = new[:, :, 0].transpose(0, 1)
            return cache.scatter(1, places.expand_as(rows), rows)

        common = given["common_position"] if sizes.batch > 1 else position[0]
        return self._advance(given, given["token"][:, None], position[:, None], common, write, lambda whole, _: whole)

    def _advance(
        self,
        given: Tensors,
        tokens: Any,
        positions: Any,
        common_position: Any,
        write: Callable[[Any, Any], Any],
        own_rows: Callable[[Any, int], Any],
    ) -> Tensors:
        """Runs the model on [row, token]. `own_rows` picks those rows along an axis of the state."""
        rows, span = tokens.shape[0], given["span"].shape[0]
        results: dict[str, Any] = {}

        def remember(name: str, new: Any) -> Any:
            if name not in self._caches:
                return new[:, :, :1].expand(-1, -1, span, -1)
            cache = results[f"next.{name}"] = write(given[name], new)
            filled = cache.view(cache.shape[0], self.sizes.batch, -1, cache.shape[2]).narrow(2, 0, span)
            return own_rows(filled, 1).transpose(0, 1)

        def remember_pair(number: int, pair: Pair) -> Pair:
            return remember(f"keys{number}", pair[0]), remember(f"values{number}", pair[1])

        cache = SelfCache(remember_pair, common_position, span)
        others: dict[str, Any] = {"attention_mask": torch.ones(rows, span, dtype=torch.long)}
        if self._encoded_shape:
            cross = {
                number: (own_rows(given[f"source_keys{number}"], 0), own_rows(given[f"source_values{number}"], 0))
                for number in self._cross_layers
            }
            cache = EncoderDecoderCache(cache, CrossCache(cross))
            # The decoder reads only the cache.
            others = {"encoder_outputs": (torch.zeros(()).expand(rows, *self._encoded_shape),)}
            if self._has_source_mask:
                others["attention_mask"] = own_rows(given["source_masks"], 0) > 0
        with self._between_ranks(given, results):
            results["scores"] = self._call(tokens, positions, cache, others).logits.view(rows, -1)
        return results

    @contextlib.contextmanager
    def _between_ranks(self, given: Tensors, results: dict[str, Any]) -> Iterator[None]:
        """Cuts the graph before and after this rank's layers. The others are traced, but nothing reads them."""

        def take(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            return given["hidden"], *inputs[1:]

        def give(_: Any, __: Any, output: Any) -> None:
            results["next_hidden"] = output[0] if isinstance(output, tuple) else output

        with contextlib.ExitStack() as hooks:
            if self.sizes.rank > 0:
                hooks.enter_context(self._layers[self._own_layers[0]].register_forward_pre_hook(take))
            if not self.is_last:
                hooks.enter_context(self._layers[self._own_layers[-1]].register_forward_hook(give))
            yield
