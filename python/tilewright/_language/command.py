"""Continues a prompt, or chats, with a model of the Hugging Face hub or of a folder."""

import argparse
import signal
import sys
import time
from typing import Any

import tilewright

_COMPILING = ("precision", "fidelity", "target", "max_length")
_SAMPLING = ("temperature", "top_k", "top_p", "min_p")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tt-generate", description=__doc__)
    add = parser.add_argument
    add("name", metavar="NAME", help="a model of the hub, a checkpoint's folder, or one that --save wrote")
    add("--version", action="version", version=f"Tilewright {tilewright.__version__}")
    given = parser.add_mutually_exclusive_group().add_argument
    given("--prompt", metavar="TEXT", help="answers this and ends; otherwise each line of the input is a turn")
    given("--audio", metavar="FILE.wav", help="transcribes 16-bit samples at the model's rate")
    given("--save", metavar="FOLDER", help="only compiles, and keeps the binary and the tokenizer there")
    add("--system", metavar="TEXT", help="the chat's system message")
    add("--raw", action="store_true", help="continues the text as it is, without the model's chat template")
    add("--max-new-tokens", type=int, default=256, metavar="N", help="for each answer (default 256)")
    add("--greedy", action="store_true", help="never samples, even if the model's generation config does")
    add("--temperature", type=float, metavar="T", help="this and the next three turn sampling on")
    add("--top-k", type=int, metavar="K")
    add("--top-p", type=float, metavar="P")
    add("--min-p", type=float, metavar="P")
    add("--repetition-penalty", type=float, metavar="R")
    add("--seed", type=int, metavar="N")
    add("--precision", metavar="TYPE", help="bf16 (default), f32, bfp8, bfp4, or fast for the vendor's formats")
    add("--fidelity", metavar="NAME", help="as for tt-compile")
    add("--target", metavar="DEVICE", help="as for tt-compile")
    add("--max-length", type=int, metavar="N", help="the most tokens of a whole chat (default 4096)")
    add("--device", default="sim:fast", help="sim:fast (default), sim for modelled cycles, ttsim:PATH or pcie:N")
    add("--report", action="store_true", help="prints each answer's rate, and its cycles if the device has timing")
    return parser


def _tell(text: str) -> None:
    print(f"tt-generate: {text}", file=sys.stderr, flush=True)


class _Printer:
    """A streamer that prints each token's text as soon as it is whole characters, and times the tokens."""

    def __init__(self, tokenizer: Any) -> None:
        self.text, self.times = "", [time.monotonic()]
        self._tokenizer = tokenizer
        self._tokens: list[int] = []

    def put(self, tokens: Any) -> None:
        # The prompt comes as a matrix.
        if tokens.dim() == 1:
            self.times.append(time.monotonic())
            self._tokens += tokens.tolist()
            self._show(self._decoded().rstrip("\N{REPLACEMENT CHARACTER}"))

    def end(self) -> None:
        self._show(self._decoded())
        print(flush=True)

    def _decoded(self) -> str:
        return str(self._tokenizer.decode(self._tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False))

    def _show(self, text: str) -> None:
        print(text[len(self.text) :], end="", flush=True)
        self.text = max(self.text, text, key=len)


class _Session:
    def __init__(self, arguments: argparse.Namespace, model: Any, folder: Any) -> None:
        import transformers

        self._arguments, self._model, self._folder = arguments, model, folder
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._chats = bool(self._tokenizer.chat_template) and not arguments.raw
        if arguments.system and not self._chats:
            raise tilewright.Error("--system needs the model's chat template")
        self._messages = [{"role": "system", "content": arguments.system}] if arguments.system else []

    def answer(self, text: str) -> None:
        if self._chats:
            self._messages.append({"role": "user", "content": text})
            inputs = self._tokenizer.apply_chat_template(
                self._messages, add_generation_prompt=True, return_tensors="pt"
            )
        else:
            inputs = self._tokenizer(text, return_tensors="pt")
        used = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        answer = self._generate({name: inputs[name] for name in ("input_ids", "attention_mask")}, used)
        self._messages.append({"role": "assistant", "content": answer})

    def transcribe(self, path: str) -> None:
        import wave

        import numpy as np
        import transformers

        extractor = transformers.AutoFeatureExtractor.from_pretrained(self._folder)
        try:
            with wave.open(path) as file:
                layout, frames = file.getparams(), file.readframes(file.getnframes())
        except (wave.Error, EOFError) as error:
            raise tilewright.Error(f"{path} is no WAV file of plain samples") from error
        if (layout.sampwidth, layout.framerate) != (2, extractor.sampling_rate) or layout.nframes > extractor.n_samples:
            seconds = extractor.n_samples // extractor.sampling_rate
            raise tilewright.Error(f"{path} must have at most {seconds} s of 16 bits at {extractor.sampling_rate} Hz")
        samples = np.frombuffer(frames, "<i2").reshape(-1, layout.nchannels).mean(1) / 2**15
        # The decoder starts with up to four tokens.
        self._generate(extractor(samples, sampling_rate=layout.framerate, return_tensors="pt"), used=4)

    def _generate(self, inputs: Any, used: int) -> str:
        arguments, printer = self._arguments, _Printer(self._tokenizer)
        options = {name: getattr(arguments, name) for name in (*_SAMPLING, "repetition_penalty", "seed")}
        options = {name: value for name, value in options.items() if value is not None}
        if arguments.greedy or options.keys() & _SAMPLING:
            options |= {"do_sample": not arguments.greedy, "num_beams": 1}
        most = min(arguments.max_new_tokens, max(self._model.max_length - used, 1))
        self._model.generate(**inputs, **options, max_new_tokens=most, streamer=printer)
        if arguments.report:
            start, first, *later = printer.times
            rate = f", then {len(later) / (later[-1] - first):.2f} tokens a second" if later else ""
            _tell(f"the first token after {first - start:.1f} s{rate}")
            if (report := self._model.report).prefill_cycles:
                each = f", then {report.cycles_per_token:,.0f} for each" if report.cycles_per_token else ""
                _tell(f"{report.prefill_cycles:,} cycles for the first token{each}")
        return printer.text


def _run(arguments: argparse.Namespace) -> None:
    load, is_watched = tilewright.from_pretrained, sys.stderr.isatty()
    import transformers

    from tilewright._language.loading import find_folder

    transformers.logging.disable_progress_bar()
    folder = find_folder(arguments.name)
    choices = {name: getattr(arguments, name) for name in _COMPILING}
    model = load(folder, **choices, device=arguments.device, progress=_tell if is_watched else None)
    if arguments.save:
        return model.save_pretrained(arguments.save)
    session = _Session(arguments, model, folder)
    if arguments.audio:
        return session.transcribe(arguments.audio)
    if arguments.prompt is not None:
        return session.answer(arguments.prompt)
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return None
        if line.strip():
            session.answer(line.rstrip("\r\n"))


def main() -> None:
    arguments = _parser().parse_args()
    try:
        _run(arguments)
    except BrokenPipeError:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.raise_signal(signal.SIGPIPE)
    except (tilewright.Error, OSError) as error:
        sys.exit(f"tt-generate: error: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
