"""From the options of transformers' `generate` to what the device is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from transformers import GenerationConfig

from tilewright._native import Error

FOR_EVER = 2**31 - 1

_SUPPORTED = {
    *("max_length", "max_new_tokens", "min_length", "min_new_tokens", "num_return_sequences"),
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty"),
    *("suppress_tokens", "begin_suppress_tokens"),
    *("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"),
}
_HARMLESS = {
    *("use_cache", "cache_implementation", "max_cache_len", "prefill_chunk_size", "compile_config", "disable_compile"),
    *("renormalize_logits", "length_penalty", "early_stopping", "transformers_version", "_from_model_config"),
}
"""These change no token, or only those of a beam search."""


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int
    top_p: float
    min_p: float
    seed: int


@dataclass(frozen=True)
class Settings:
    budget: int
    """The most tokens that a row makes."""
    end_tokens: Sequence[int] = ()
    penalty: float = 1
    banned_until: Mapping[int, int] = field(default_factory=dict)
    """For some tokens, how many others a row must have made first."""
    sampling: Sampling | None = None


def _listed(tokens: Any) -> list[int]:
    tokens = tokens.tolist() if hasattr(tokens, "tolist") else tokens
    return [] if tokens is None else [tokens] if isinstance(tokens, int) else list(tokens)


class Options:
    """Those that are given, or else those of the generation config, or else the usual ones."""

    def __init__(self, config: Any, given: Mapping[str, Any], counts_prompt: bool) -> None:
        """`counts_prompt` says whether `max_length` includes the prompt, which for speech it does not."""
        self._usual, self._counts_prompt = GenerationConfig._get_default_generation_params(), counts_prompt
        known = set(GenerationConfig().to_dict())
        # Models keep entries of their own in their configs.
        stored = {name: value for name, value in config.to_dict().items() if name in known and value is not None}
        self._chosen, self._is_length_stored = {**stored, **given}, "max_length" not in given
        for name, value in self._chosen.items():
            is_off = value is None or value is False or (name in self._usual and value == self._usual[name])
            if name not in _SUPPORTED | _HARMLESS and not is_off:
                advice = "" if name in given else f"; it is in the generation config, so pass {name}=None"
                raise Error(f"generate does not support '{name}'{advice}")

    def __getitem__(self, name: str) -> Any:
        return self._chosen.get(name, self._usual.get(name))

    def number(self, name: str, off: float, lowest: float, highest: float = FOR_EVER) -> Any:
        """It is `off` for None, and an integer if that is."""
        value = off if self[name] is None else self[name]
        kinds = (int,) if isinstance(off, int) else (int, float)
        if not isinstance(value, kinds) or not lowest <= value <= highest:
            wanted = "a whole number" if isinstance(off, int) else "a number"
            limits = f"of at least {lowest}" if highest == FOR_EVER else f"from {lowest} to {highest}"
            raise Error(f"{name} must be {wanted} {limits}, not {value!r}")
        return value

    @property
    def end_tokens(self) -> list[int]:
        return _listed(self["eos_token_id"])

    @property
    def pad_token(self) -> int:
        return [*_listed(self["pad_token_id"]), *self.end_tokens, 0][0]

    def _budget(self, width: int, room: int) -> int:
        if self["max_new_tokens"] is not None:
            return int(self.number("max_new_tokens", 1, 1))
        if self._chosen.get("max_length") is None:
            return max(min(int(self._usual["max_length"]), room), 1)
        if not self._counts_prompt:
            return max(min(int(self.number("max_length", 1, 1)), room), 1)
        return int(self.number("max_length", 1, width + 1)) - width

    def settings(self, width: int, room: int, seed: int) -> Settings:
        """For prompts that are padded to `width` tokens, and leave `room` for so many more."""
        budget = self._budget(width, room)
        # A stored length is that of the model's whole context, which the binary need not have.
        if self["max_new_tokens"] is None and self._is_length_stored:
            budget = max(min(budget, room), 1)
        least = self.number("min_new_tokens", max(self.number("min_length", 0, 0) - width, 0), 0)
        banned = dict.fromkeys(_listed(self["begin_suppress_tokens"]), 1)
        banned |= dict.fromkeys(self.end_tokens if least else (), least)
        banned |= dict.fromkeys(_listed(self["suppress_tokens"]), FOR_EVER)
        sampling = None
        if self["do_sample"]:
            temperature, top_k = self.number("temperature", 1.0, 1e-30), self.number("top_k", 0, 0)
            sampling = Sampling(
                temperature, top_k, self.number("top_p", 1.0, 0, 1), self.number("min_p", 0.0, 0, 1), seed
            )
        return Settings(budget, self.end_tokens, self.number("repetition_penalty", 1.0, 1e-30), banned, sampling)
