"""Runs prompts through the rows of a binary. The host only counts: tokens are chosen, and rows ended, on the device."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tilewright._language.ranks import Ranks
from tilewright._language.settings import Settings
from tilewright._model import Model
from tilewright._native import Error


@dataclass
class Prompt:
    tokens: Sequence[int]
    seen: Sequence[int]
    """What the repetition penalty counts, which in transformers includes the padding."""
    source: Mapping[str, Any] | None = None
    """The inputs of the encoder."""
    made: list[int] = field(default_factory=list)
    is_finished: bool = False


@dataclass(frozen=True)
class Report:
    """Cycles are None on a device without timing, and are summed over ranks."""

    prefill_cycles: int | None
    """Of reading all prompts, each up to its first token."""
    cycles_per_token: float | None
    """The mean of the later steps, each of which gives every unfinished row a token."""
    steps: int


class Rows:
    def __init__(self, model: Model, ranks: Ranks) -> None:
        self._model, self._ranks = model, ranks
        self._shapes = {name: {each.name: each.shape for each in entry.inputs} for name, entry in model.entries.items()}
        if not {"reset", "prefill", "decode"} <= set(self._shapes):
            raise Error("the binary is not that of a language model")
        self.batch: int = self._shapes["decode"]["position"][0]
        self.source_shape = self._shapes.get("encode", {}).get("source")
        prefill = self._shapes["prefill"]
        self.chunk: int = prefill["tokens"][0] if "tokens" in prefill else prefill["hidden"][1]
        self.vocabulary = int(ranks.total(self._shapes.get("choose", {}).get("banned_until", [0]))[0])
        self.report = Report(None, None, 0)
        self._cycles = 0
        self._reset()

    def _reset(self) -> None:
        self.max_length = int(self._model.entries["reset"].enqueue(outputs=["max_length"]).result())
        self._sources: dict[int, Any] = {}
        self._token = self._position = np.zeros(self.batch, np.int32)
        self._is_interrupted = False

    def _call(self, entry: str, inputs: Mapping[str, Any], outputs: Sequence[str] = ()) -> Any:
        """Passes only the inputs that this rank's graph has."""
        taken = {name: value for name, value in inputs.items() if name in self._shapes[entry]}
        call = self._model.entries[entry].enqueue(taken, outputs)
        results = call.result()
        self._cycles += call.cycles or 0
        return results

    def _run_layers(self, entry: str, inputs: dict[str, Any], outputs: Sequence[str]) -> Any:
        if self._ranks.rank > 0:
            inputs["hidden"] = self._ranks.receive(self._shapes[entry]["hidden"])
        if self._ranks.is_last:
            return self._call(entry, inputs, outputs)
        inputs |= {"token": self._token, "position": self._position}
        return self._ranks.send(self._call(entry, inputs, ["next_hidden"]))

    def _configure(self, settings: Settings) -> str | None:
        """Returns the entry point that chooses tokens, unless the best score does."""
        chooser = (
            "sample" if settings.sampling else "choose" if settings.penalty != 1 or settings.banned_until else None
        )
        if not self._ranks.is_last:
            return chooser
        (slots,) = self._shapes["decode"]["end_tokens"]
        if len(settings.end_tokens) > slots:
            raise Error(f"eos_token_id can have at most {slots} tokens, not {len(settings.end_tokens)}")
        banned = np.zeros(self.vocabulary, np.int32)
        for token, count in settings.banned_until.items():
            if 0 <= token < self.vocabulary:
                banned[token] = count
        values: dict[str, Any] = {"budget": np.int32(settings.budget), "banned_until": banned}
        values["end_tokens"] = np.array([*settings.end_tokens, *[-1] * slots][:slots], np.int32)
        reals = {"penalty": settings.penalty}
        if sampling := settings.sampling:
            reals |= {"temperature": sampling.temperature, "top_p": sampling.top_p}
            reals["top_k"] = sampling.top_k or self.vocabulary
            reals["least_score"] = math.log(sampling.min_p) if sampling.min_p else -math.inf
        for name, value in (values | {name: np.float32(real) for name, real in reals.items()}).items():
            self._model.set(name, value)
        return chooser

    def _chunks(self, tokens: Sequence[int], row: int, filler: int) -> Iterator[dict[str, Any]]:
        for start in range(0, len(tokens), self.chunk):
            own = tokens[start : start + self.chunk]
            padded = np.array([*own, *[filler] * (self.chunk - len(own))], np.int32)
            span = np.ones(start + len(own), bool)
            yield {"tokens": padded, "row": row, "start": start, "length": len(own), "span": span}

    def _advance(self, entry: str, inputs: dict[str, Any], chooser: str | None, seeds: Any) -> Any:
        """Returns which rows go on."""
        wanted = ["next.position", "next.token", "next.going"]
        state = self._run_layers(entry, inputs, wanted)
        if not self._ranks.is_last:
            state = np.zeros((len(wanted), self.batch), np.int32)
        elif chooser:
            state = state[0], *self._call(chooser, {"seeds": seeds}, wanted[1:])
        self._position, self._token, going = self._ranks.total(np.array(state)).astype(np.int32)
        return going

    def _start(self, prompt: Prompt, row: int, settings: Settings, chooser: str | None, seeds: Any) -> Any:
        if prompt.source is not None and self._sources.get(row) is not prompt.source:
            self._call("encode", {**prompt.source, "row": row})
            self._sources[row] = prompt.source
        if settings.penalty != 1 and self._ranks.is_last:
            for chunk in self._chunks(prompt.seen, row, filler=-1):
                self._call("note", chunk)
        *earlier, last = self._chunks(prompt.tokens, row, filler=0)
        for chunk in earlier:
            self._run_layers("prefill", chunk, [])
        return self._advance("prefill", last, chooser, seeds)

    def check(self, prompts: Sequence[Prompt], settings: Settings) -> None:
        for prompt in prompts:
            if not prompt.tokens:
                raise Error("a prompt has no tokens")
            if len(prompt.tokens) + settings.budget > self.max_length:
                raise Error(
                    f"a prompt of {len(prompt.tokens)} tokens and {settings.budget} new ones exceed "
                    f"the max_length of {self.max_length} that the model is compiled for"
                )
            if wrong := [token for token in prompt.tokens if not 0 <= token < self.vocabulary]:
                raise Error(f"there is no token {wrong[0]} in a vocabulary of {self.vocabulary}")

    def run(self, prompts: Sequence[Prompt], settings: Settings) -> Iterator[None]:
        """Yields whenever some prompts have made a token. One that finds no free row waits for one."""
        self.check(prompts, settings)
        if self._is_interrupted:
            self._reset()
        chooser = self._configure(settings)
        self._is_interrupted = True
        seed = settings.sampling.seed if settings.sampling else 0
        waiting = deque(zip(prompts, np.random.SeedSequence(seed).generate_state(len(prompts)), strict=True))
        running: dict[int, Prompt] = {}
        seeds, prefill_cycles, steps, self._cycles = np.zeros(self.batch, np.uint32), 0, 0, 0

        def collect(rows: Sequence[int], going: Any) -> None:
            for row in rows:
                running[row].made.append(int(self._token[row]))
                if not going[row]:
                    running.pop(row).is_finished = True

        while waiting or running:
            # The rows of a model with a common position start together.
            may_start = not running or "common_position" not in self._shapes["decode"]
            while may_start and waiting and len(running) < self.batch:
                row, before = min(set(range(self.batch)) - set(running)), self._cycles
                running[row], seeds[row] = waiting.popleft()
                collect([row], self._start(running[row], row, settings, chooser, seeds))
                prefill_cycles += self._cycles - before
                yield
            if running:
                span = max(len(each.tokens) + len(each.made) for each in running.values())
                inputs = {"span": np.ones(span, bool), "common_position": span - 1}
                collect(list(running), self._advance("decode", inputs, chooser, seeds))
                steps += 1
                yield
        prefill_cycles, cycles = map(int, self._ranks.total([prefill_cycles, self._cycles - prefill_cycles]))
        self.report = Report(prefill_cycles or None, cycles / steps if cycles else None, steps)
        self._is_interrupted = False
