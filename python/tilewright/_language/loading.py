"""Finds a checkpoint, and its binary: a saved one, one in the cache, or a new one."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import torch
import transformers

from tilewright import _cache
from tilewright._language.model import LanguageModel, binary_name, has_weights
from tilewright._language.ranks import Ranks
from tilewright._language.request import Request, Sizes, precisions_of
from tilewright._model import Device
from tilewright._native import Error

_FILES = ["*.json", "model*.safetensors", "*.txt", "*.model", "*.spm", "*.jinja", "*.ttb"]


def find_folder(name: str | os.PathLike[str]) -> Path:
    """Downloads it, unless it is a folder already."""
    if Path(name).is_dir():
        return Path(name)
    try:
        return Path(huggingface_hub.snapshot_download(os.fspath(name), allow_patterns=_FILES, ignore_patterns="*/*"))
    except (OSError, ValueError) as error:
        raise Error(f"'{name}' is neither a folder nor a model that can be downloaded: {error}") from error


def _source_shape(folder: Path, config: Any, length: int | None) -> tuple[int, ...] | None:
    is_speech = type(config) in transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING
    if length is not None and (is_speech or not config.is_encoder_decoder):
        raise Error("source_length is for a model whose encoder reads tokens")
    if not config.is_encoder_decoder:
        return None
    if not is_speech:
        return (min(length or 512, getattr(config, "max_position_embeddings", None) or 2**31),)
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    features = extractor(np.zeros(extractor.sampling_rate), sampling_rate=extractor.sampling_rate, return_tensors="np")
    return tuple(features[extractor.model_input_names[0]].shape[1:])


def _sizes(folder: Path, config: Any, given: Mapping[str, Any], ranks: Ranks) -> Sizes:
    for name, value in given.items():
        if value is not None and (not isinstance(value, int) or value < (2 if name == "max_length" else 1)):
            raise Error(f"{name} must be a whole number of at least {2 if name == 'max_length' else 1}, not {value!r}")
    decoder = config.get_text_config(decoder=True)
    limits = [getattr(decoder, name, None) for name in ("max_position_embeddings", "max_target_positions")]
    max_length = min(filter(None, [given["max_length"] or 4096, *limits]))
    chunk = given["chunk"] or (32 if config.is_encoder_decoder else 128)
    if chunk % 32:
        raise Error(f"chunk must be a multiple of 32, not {chunk}")
    source = _source_shape(folder, config, given["source_length"])
    return Sizes(
        given["batch"] or 1, max_length, min(chunk, -(-max_length // 32) * 32), source, ranks.rank, ranks.count
    )


def _cached_path(cache: Path, folder: Path, request: Request) -> Path:
    """Checkpoints are too large to hash, so their files count as unchanged while their sizes and times are."""
    files = {path.resolve(): path.stat() for path in sorted(folder.iterdir()) if path.is_file()}
    stamps = [(str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns) for path, status in files.items()]
    words = [repr(request), repr(stamps), torch.__version__, transformers.__version__]
    read = sorted(Path(__file__).parent.glob("*.py")) + [Path(request.target)] * Path(request.target).is_file()
    return _cache.path_for(cache, words, read)


def from_pretrained(
    name: str | os.PathLike[str],
    *,
    precision: str | Mapping[str, str] | None = None,
    fidelity: str | None = None,
    target: str | os.PathLike[str] | None = None,
    max_length: int | None = None,
    batch: int | None = None,
    chunk: int | None = None,
    source_length: int | None = None,
    options: Sequence[str] | None = None,
    device: Device | str = "sim",
    distributed: bool = False,
    cache: bool = True,
    progress: Callable[[str], None] | None = None,
) -> LanguageModel:
    """Compiles a model of the Hugging Face hub, or of a folder, for `generate`; or loads what `save_pretrained` wrote.

    By default it is in bf16 for an n150, with one row of 4,096 tokens or as many as the model has positions for.
    `options` go to tt-compile as they are. With `distributed`, each rank of torch.distributed takes some of the layers.
    `progress` is told of each stage, and lets tt-compile show its own on the terminal.
    """
    folder, ranks = find_folder(name), Ranks.join() if distributed else Ranks()
    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise Error(f"'{name}' has no config of a model that transformers knows: {error}") from error
    numbers = {"max_length": max_length, "batch": batch, "chunk": chunk, "source_length": source_length}
    # Weights beside a binary may be newer than it.
    if (saved := folder / binary_name(ranks)).exists() and not has_weights(folder):
        chosen = {"precision": precision, "fidelity": fidelity, "target": target, "options": options, **numbers}
        if fixed := [option for option, value in chosen.items() if value is not None]:
            raise Error(f"{saved} is compiled already, so '{fixed[0]}' cannot be chosen")
        return LanguageModel(saved, folder, config, device, ranks)

    flags = (*[f"--fidelity={fidelity}"] * bool(fidelity), *(options or ()))
    request = Request(
        _sizes(folder, config, numbers, ranks), *precisions_of(precision or "bf16"), os.fspath(target or "n150"), flags
    )
    with tempfile.TemporaryDirectory(prefix="tilewright-") as scratch:
        is_cached = cache and not any(map(_cache.names_file, flags)) and _cache.is_writable(_cache.default_folder())
        binary = _cached_path(_cache.default_folder(), folder, request) if is_cached else Path(scratch, "model.ttb")
        loaded = None
        if binary.exists():
            # A damaged file is replaced.
            with contextlib.suppress(Error):
                loaded = LanguageModel(binary, folder, config, device, ranks)
        if not loaded:
            # Loading a binary has no need of the exporter, which is slow to import.
            from tilewright._language.build import build

            build(folder, config, request, binary, progress)
        if is_cached:
            _cache.keep(binary)
        return loaded or LanguageModel(binary, folder, config, device, ranks)
