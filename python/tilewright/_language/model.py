"""A compiled language model, with the `generate` of transformers."""

import copy
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from tilewright._language import speech
from tilewright._language.ranks import Ranks
from tilewright._language.rows import Prompt, Report, Rows
from tilewright._language.settings import Options
from tilewright._model import Device, Model
from tilewright._native import Error

_PREPROCESSING = (
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.json"),
    *("vocab.txt", "merges.txt", "normalizer.json", "*processor_config.json", "chat_template.j*", "*.model", "*.spm"),
)


def _preprocessing_in(folder: Path) -> set[Path]:
    return {path for pattern in _PREPROCESSING for path in folder.glob(pattern) if path.is_file()}


def has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors")) or any(folder.glob("pytorch_model*.bin"))


def binary_name(ranks: Ranks) -> str:
    return "model.ttb" if ranks.count == 1 else f"model-{ranks.rank + 1}-of-{ranks.count}.ttb"


def _matrix(name: str, values: Any) -> Any:
    matrix = torch.as_tensor(values)
    if matrix.dim() != 2 or matrix.is_floating_point() or matrix.numel() == 0:
        raise Error(f"{name} must be integers of the shape [prompts, tokens], not {matrix.dtype} {list(matrix.shape)}")
    return matrix.long()


class _Columns:
    """The new tokens of all prompts as transformers gives them: a column for each step, with padding after an end."""

    def __init__(self, prompts: Sequence[Prompt], pad: int) -> None:
        self._prompts, self._pad, self._streamed = prompts, pad, 0

    def all(self, first: int = 0, end: int | None = None) -> Any:
        end = max(len(prompt.made) for prompt in self._prompts) if end is None else end
        rows = [(prompt.made[first:end] + [self._pad] * (end - first))[: end - first] for prompt in self._prompts]
        return torch.tensor(rows, dtype=torch.long)

    def stream(self, streamer: Any) -> None:
        """Passes on the columns that have become complete."""
        longest = max(len(prompt.made) for prompt in self._prompts)
        complete = min(longest if prompt.is_finished else len(prompt.made) for prompt in self._prompts)
        for column in self.all(self._streamed, complete).T:
            streamer.put(column)
        self._streamed = complete


class LanguageModel:
    """What `from_pretrained` returns. Threads that share one take turns."""

    def __init__(self, binary: Path, folder: Path, config: Any, device: Device | str, ranks: Ranks) -> None:
        self.config, self._folder, self._ranks, self._lock = config, folder, ranks, threading.Lock()
        if (folder / "generation_config.json").exists():
            self.generation_config = transformers.GenerationConfig.from_pretrained(folder)
        else:
            self.generation_config = transformers.GenerationConfig.from_model_config(config)
        # The file may be temporary, or leave the cache, before it is saved.
        self._file = binary.open("rb")
        weakref.finalize(self, self._file.close)
        self.binary = Model(binary, device)
        self._rows = Rows(self.binary, ranks)

    @property
    def batch(self) -> int:
        return self._rows.batch

    @property
    def max_length(self) -> int:
        return self._rows.max_length

    @property
    def report(self) -> Report:
        """Of the last generation."""
        return self._rows.report

    def __repr__(self) -> str:
        sizes = f"batch={self.batch}, max_length={self.max_length}"
        return f"<tilewright.LanguageModel on {self.binary.device.name}: {self.config.model_type}, {sizes}>"

    def save_pretrained(self, folder: str | os.PathLike[str]) -> None:
        """Keeps the binary, the configs and the tokenizer. Each rank writes a binary of its own."""
        folder = Path(folder)
        if has_weights(folder):
            raise Error(f"{folder} holds a checkpoint, whose weights may change; save into a folder of its own")
        folder.mkdir(parents=True, exist_ok=True)
        # All is written before anything is replaced, so that a full disk leaves an earlier model whole.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as name:
            staged = Path(name)
            self.config.save_pretrained(staged)
            # Its own method refuses some of the configs that checkpoints have.
            self.generation_config.to_json_file(staged / "generation_config.json")
            for path in _preprocessing_in(self._folder):
                shutil.copyfile(path, staged / path.name)
            with self._lock, (staged / binary_name(self._ranks)).open("wb") as file:
                self._file.seek(0)
                shutil.copyfileobj(self._file, file)
            for path in _preprocessing_in(folder) if (folder / binary_name(self._ranks)).exists() else ():
                if not (staged / path.name).exists():
                    path.unlink(missing_ok=True)
            for path in list(staged.iterdir()):
                path.replace(folder / path.name)

    def _mask(self, tokens: Any, given: Any, options: Options) -> Any:
        if given is None:
            is_known = options["pad_token_id"] is not None and options.pad_token not in options.end_tokens
            return tokens != options.pad_token if is_known else torch.ones_like(tokens, dtype=torch.bool)
        mask = torch.as_tensor(given) != 0
        if mask.shape != tokens.shape:
            raise Error(f"the mask has the shape {list(mask.shape)}, and its tokens {list(tokens.shape)}")
        return mask

    def _sources(self, inputs: Any, mask: Any, options: Options) -> list[dict[str, Any]]:
        shape = self._rows.source_shape or ()
        if len(shape) > 1:
            features = torch.as_tensor(inputs).float()
            if features.shape[1:] != shape or len(features) == 0:
                raise Error(f"each input must have the shape {list(shape)}, but they have {list(features.shape)}")
            return [{"source": each.numpy(force=True)} for each in features]
        tokens = _matrix("input_ids", inputs)
        sources = []
        for row, kept in zip(tokens, self._mask(tokens, mask, options), strict=True):
            # Padding before a token stays, as an encoder may count it among the positions.
            length = len(np.trim_zeros(kept.numpy(), "b"))
            if not 0 < length <= shape[0]:
                raise Error(f"an input has {length} tokens, and the model is compiled for 1 to {shape[0]}")
            own = {"source": row[:length], "source_mask": kept[:length].float()}
            sources.append({name: np.pad(each.numpy(), (0, shape[0] - length)) for name, each in own.items()})
        return sources

    def generate(
        self,
        inputs: Any = None,
        generation_config: Any = None,
        *,
        streamer: Any = None,
        seed: int | None = None,
        **given: Any,
    ) -> Any:
        """As in transformers: the prompts, each followed by its new tokens and then by padding.

        `seed` fixes what is sampled, which otherwise follows PyTorch's generator. There may be more prompts than rows.
        """
        try:
            return self._generate(inputs, generation_config, streamer, seed, given)
        finally:
            # A thread that reads the streamer would wait for ever after an error.
            if streamer is not None:
                streamer.end()

    def _generate(self, inputs: Any, config: Any, streamer: Any, seed: int | None, given: dict[str, Any]) -> Any:
        for name in ("input_ids", "input_features"):
            inputs = given.pop(name, None) if inputs is None else inputs
        has_encoder = self._rows.source_shape is not None
        is_speech = has_encoder and speech.is_for_speech(self.generation_config)
        mask = given.pop("attention_mask", None)
        names = ("language", "task") if is_speech else ("decoder_input_ids",) if has_encoder else ()
        extras = {name: given.pop(name, None) for name in names}
        merged = copy.copy(self.generation_config)
        vars(merged).update({name: each for name, each in vars(config).items() if each is not None} if config else {})
        options = Options(merged, given, counts_prompt=not is_speech)
        if inputs is None and (has_encoder or options["bos_token_id"] is None):
            raise Error("generate needs input_ids, or a speech model's input_features")
        copies = options.number("num_return_sequences", 1, 1)
        if copies > 1 and not options["do_sample"]:
            raise Error("num_return_sequences above 1 needs do_sample=True")
        if seed is not None and (not isinstance(seed, int) or seed < 0):
            raise Error(f"seed must be a whole number of at least 0, not {seed!r}")
        if seed is None:
            seed = int(torch.randint(2**62, ())) if options["do_sample"] else 0

        with self._lock:
            sources: Sequence[Any]
            if has_encoder:
                sources = self._sources(inputs, mask, options)
                if is_speech:
                    tokens = torch.tensor(speech.first_tokens(self._rows, merged, sources, **extras))
                else:
                    tokens = _decoder_prompts(len(sources), options, **extras)
                mask = torch.ones_like(tokens, dtype=torch.bool)
            else:
                tokens = _matrix("input_ids", [[options["bos_token_id"]]] if inputs is None else inputs)
                mask = self._mask(tokens, mask, options) if inputs is not None else torch.ones(1, 1, dtype=torch.bool)
                sources = [None] * len(tokens)
            prompts = [
                Prompt(row[kept].tolist(), row.tolist(), source)
                for row, kept, source in zip(tokens, mask, sources, strict=True)
                for _ in range(copies)
            ]
            tokens = tokens.repeat_interleave(copies, 0)
            columns = self._continue(tokens, prompts, options, seed, streamer)
        if not is_speech:
            return torch.cat([tokens, columns.all()], 1)
        # transformers gives only the text of speech.
        for prompt in prompts:
            prompt.made = [token for token in prompt.made if token not in options.end_tokens]
        return columns.all()

    def _continue(self, tokens: Any, prompts: Sequence[Prompt], options: Options, seed: int, streamer: Any) -> _Columns:
        room = self.max_length - max(len(prompt.tokens) for prompt in prompts)
        settings = options.settings(tokens.shape[1], room, seed)
        self._rows.check(prompts, settings)
        columns = _Columns(prompts, options.pad_token)
        if streamer is not None:
            streamer.put(tokens)
        for _ in self._rows.run(prompts, settings):
            if streamer is not None:
                columns.stream(streamer)
        return columns


def _decoder_prompts(count: int, options: Options, decoder_input_ids: Any) -> Any:
    start = options["bos_token_id"] if options["decoder_start_token_id"] is None else options["decoder_start_token_id"]
    if not isinstance(start, int):
        raise Error(f"decoder_start_token_id must be one token, not {start!r}")
    starts = torch.full((count, 1), start)
    if decoder_input_ids is None:
        return starts
    tokens = _matrix("decoder_input_ids", decoder_input_ids)
    if len(tokens) != count:
        raise Error(f"decoder_input_ids has {len(tokens)} rows for {count} inputs")
    return torch.cat([starts, tokens], 1) if (tokens[:, 0] != start).all() else tokens
