"""The first tokens of a decoder of speech, which its generation config lists: a language, a task, and no timestamps."""

from collections.abc import Mapping, Sequence
from typing import Any

from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

from tilewright._language.rows import Prompt, Rows
from tilewright._language.settings import FOR_EVER, Settings
from tilewright._native import Error


def is_for_speech(config: Any) -> bool:
    return hasattr(config, "no_timestamps_token_id")


def _token_of(table: Mapping[str, int], kind: str, name: str) -> int:
    name = name.lower()
    for spelling in (name, f"<|{TO_LANGUAGE_CODE.get(name, name)}|>"):
        if spelling in table:
            return table[spelling]
    raise Error(f"the model has no {kind} '{name}'")


def _detect(rows: Rows, start: int, sources: Sequence[Any], languages: set[int]) -> list[int]:
    prompts = [Prompt([start], [], source) for source in sources]
    others = dict.fromkeys(set(range(rows.vocabulary)) - languages, FOR_EVER)
    for _ in rows.run(prompts, Settings(budget=1, banned_until=others)):
        pass
    return [prompt.made[0] for prompt in prompts]


def first_tokens(rows: Rows, config: Any, sources: Sequence[Any], language: Any, task: str | None) -> list[list[int]]:
    """For each source. Without a language, the model says which it hears."""
    start, languages = config.decoder_start_token_id, getattr(config, "lang_to_id", {})
    language, task = language or getattr(config, "language", None), task or getattr(config, "task", None)
    if getattr(config, "return_timestamps", False):
        raise Error("generate does not support 'return_timestamps'")
    if not languages and not language and not task:
        return [[start, config.no_timestamps_token_id] for _ in sources]

    # Older configs list the tokens after the first, with None for a language that is to be detected.
    forced = {} if language or task else dict(getattr(config, "forced_decoder_ids", None) or ())
    tasks = [forced[2]] if forced.get(2, config.no_timestamps_token_id) != config.no_timestamps_token_id else []
    if language or task:
        tasks = [_token_of(getattr(config, "task_to_id", {}), "task", task or "transcribe")]
    if language:
        names = [language] * len(sources) if isinstance(language, str) else language
        if len(names) != len(sources):
            raise Error(f"there are {len(names)} languages for {len(sources)} inputs")
        spoken = [_token_of(languages, "language", name) for name in names]
    elif forced.get(1) is not None:
        spoken = [forced[1]] * len(sources)
    else:
        spoken = _detect(rows, start, sources, set(languages.values()))
    return [[start, token, *tasks, config.no_timestamps_token_id] for token in spoken]
