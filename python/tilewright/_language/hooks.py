"""What transformers lets a caller replace in any model: its cache, its masks and its experts."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from transformers import Cache
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS
from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS

from tilewright._native import Error

Pair = tuple[Any, Any]
"""Keys and values, each as [row, head, position, feature]."""


class SelfCache(Cache):  # type: ignore[misc, unused-ignore]
    """`remember` takes a layer's number and its new pair, and gives the `length` positions that it attends to."""

    is_compileable = True

    def __init__(self, remember: Callable[[int, Pair], Pair], position: Any, length: Any) -> None:
        super().__init__(layers=[])
        self._remember, self._position, self._length = remember, position, length

    def __bool__(self) -> bool:
        return True

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Pair:
        if key_states.dim() != 4 or value_states.dim() != 4:
            raise Error("the model's cache holds something else than keys and values for each head")
        return self._remember(layer_idx, (key_states, value_states))

    def get_seq_length(self, layer_idx: int = 0) -> Any:
        return self._position

    def get_mask_sizes(self, query_length: int, layer_idx: int) -> tuple[int, int]:
        return self._length, 0


class CrossCache(Cache):  # type: ignore[misc, unused-ignore]
    """What a decoder has made of its encoder's output. An empty one is filled by the model."""

    def __init__(self, pairs: Mapping[int, Pair]) -> None:
        super().__init__(layers=[SimpleNamespace(keys=keys, values=values) for keys, values in pairs.values()])
        self.pairs = dict(pairs)

    def update(self, key_states: Any, value_states: Any, layer_idx: int, *_: Any, **__: Any) -> Pair:
        self.pairs[layer_idx] = key_states, value_states
        return key_states, value_states

    def get_seq_length(self, layer_idx: int = 0) -> Any:
        return self.pairs[layer_idx][0].shape[2]


@contextlib.contextmanager
def _replacing(interface: Any, name: str, function: Callable[..., Any]) -> Iterator[None]:
    interface[name] = function
    try:
        yield
    finally:
        del interface[name]


def masks_at(positions: Any) -> contextlib.AbstractContextManager[None]:
    """The model's own rule of what a query sees, such as a sliding window, but at each row's own `positions`."""
    usual = ALL_MASK_ATTENTION_FUNCTIONS["eager"]

    def mask(**given: Any) -> Any:
        # Only masks over a SelfCache have a tensor for this.
        if not isinstance(given.get("q_offset"), torch.Tensor):
            return usual(**given)
        rows, queries = positions.shape
        keys = torch.arange(given["kv_length"], dtype=positions.dtype).view(1, 1, 1, -1)
        row, head = torch.arange(rows).view(-1, 1, 1, 1), torch.zeros(1, 1, 1, 1, dtype=torch.long)
        is_seen = given["mask_function"](row, head, positions.view(rows, 1, queries, 1), keys)
        return torch.where(is_seen, 0.0, torch.finfo(torch.float32).min)

    return _replacing(ALL_MASK_ATTENTION_FUNCTIONS, "eager", mask)


def _run_experts(experts: Any, hidden: Any, chosen: Any, shares: Any) -> Any:
    """Reads the weights of the chosen experts alone, or those of each expert once if that is fewer."""
    tokens, each = chosen.shape
    everyone = torch.arange(experts.num_experts)
    runs_all = tokens * each >= experts.num_experts

    def linear(x: Any, name: str) -> Any:
        weights, bias = getattr(experts, name), getattr(experts, f"{name}_bias") if experts.has_bias else None
        weights = weights if experts.is_transposed else weights.mT
        if not runs_all:
            weights = weights.index_select(0, chosen.flatten())
            bias = None if bias is None else bias.index_select(0, chosen.flatten())
        return x @ weights if bias is None else x @ weights + bias[:, None]

    # Both are [product, token, feature].
    x = hidden[None] if runs_all or tokens == 1 else hidden[:, None].expand(-1, each, -1).reshape(tokens * each, 1, -1)
    inner = experts._apply_gate(linear(x, "gate_up_proj")) if experts.has_gate else experts.act_fn(linear(x, "up_proj"))
    answers = linear(inner, "down_proj")
    if experts.has_post_expert_norm:
        owners = everyone[:, None].expand(-1, tokens) if runs_all else chosen
        answers = experts._apply_post_expert_norm(answers.flatten(0, 1), owners.flatten()).view_as(answers)
    if runs_all:
        return (answers * torch.where(chosen == everyone[:, None, None], shares, 0.0).sum(2, keepdim=True)).sum(0)
    return (answers.view(tokens, each, -1) * shares[:, :, None]).sum(1)


def static_experts(model: Any) -> contextlib.AbstractContextManager[None]:
    """A graph cannot loop over the experts that the data chooses."""
    model.config._experts_implementation = "batched_mm"
    return _replacing(ALL_EXPERTS_FUNCTIONS, "batched_mm", _run_experts)
