"""A checkpoint as a model without values, and the places in its files where those lie."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import torch
import transformers
from transformers.initialization import no_init_weights

from tilewright._native import Error


@dataclass(frozen=True)
class Place:
    path: str
    offset: int


def _untouched_mappings() -> list[tuple[range, Place]]:
    """The memory of this process that shows a file, and that nothing has written to."""
    pattern = r"^(\w+)-(\w+) \S+ (\w+) \S+ \d+ +(/.*)\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB"
    return [
        (range(int(start, 16), int(end, 16)), Place(path, int(offset, 16)))
        for start, end, offset, path, written in re.findall(pattern, Path("/proc/self/smaps").read_text(), re.M)
        if written == "0" and Path(path).is_file()
    ]


def _class_for(config: Any) -> Any:
    for kind in ("Seq2SeqLM", "SpeechSeq2Seq") if config.is_encoder_decoder else ("CausalLM",):
        automatic = getattr(transformers, f"AutoModelFor{kind}")
        if type(config) in automatic._model_mapping:
            return automatic
    raise Error(f"a model of the type '{config.model_type}' generates no text")


class Checkpoint:
    """`model` is in f32, and its parameters are memory that was never touched. `values` has them as they are stored."""

    def __init__(self, folder: Path, config: Any, scratch: Path) -> None:
        if getattr(config, "quantization_config", None):
            raise Error("quantized checkpoints are not supported; take the original one, and choose a precision")
        automatic = _class_for(config)
        try:
            self.values = automatic.from_pretrained(folder, dtype="auto", attn_implementation="eager").state_dict()
        except (OSError, safetensors.SafetensorError) as error:
            raise Error(f"the weights in {folder} cannot be read: {error}") from error
        with no_init_weights():
            self.model = automatic.from_config(config, dtype=torch.float32, attn_implementation="eager").eval()
        self._mappings, self._converted = _untouched_mappings(), scratch / "converted"
        self._places: dict[str, Place] = {}

    def place_of(self, name: str) -> Place:
        """What transformers has converted on loading, as it stacks experts, is written to a file first."""
        if name not in self._places:
            self._places[name] = self._find(self.values[name]) or self._write(self.values[name])
        return self._places[name]

    def files(self) -> list[str]:
        return sorted({place.path for place in self._places.values()})

    def _find(self, value: Any) -> Place | None:
        first = value.data_ptr()
        for addresses, start in self._mappings if value.is_contiguous() else ():
            if first in addresses and first + value.nbytes <= addresses.stop:
                return Place(start.path, start.offset + first - addresses.start)
        return None

    def _write(self, value: Any) -> Place:
        with self._converted.open("ab") as file:
            file.write(bytes(-file.tell() % 64))
            place = Place(str(self._converted), file.tell())
            file.write(value.contiguous().view(-1).view(torch.uint8).numpy())
        return place

    def kind_of(self, name: str) -> str:
        """The kind of the weights of a product."""
        *path, own = name.split(".")
        owners = [self.model.get_submodule(".".join(path[: depth + 1])) for depth in range(len(path))]
        if owners[-1] is self.model.get_output_embeddings():
            return "head"
        if any("Attention" in type(owner).__name__ for owner in owners):
            return "attention"
        if self.values[name].dim() == 3:
            return "down" if "down" in own else "up"
        # transformers' Conv1D is a linear layer too.
        features = getattr(owners[-1], "out_features", getattr(owners[-1], "nf", None))
        if features == self.model.config.get_text_config(decoder=True).hidden_size:
            return "down"
        experts = {part.num_experts for part in self.model.modules() if hasattr(part, "num_experts")}
        return "router" if features in {None, 1, *experts} else "up"
