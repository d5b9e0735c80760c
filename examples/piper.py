"""Speaks into a WAV file, with a Piper voice compiled from its published ONNX file."""

import json
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
import onnxruntime
from accuracy import Accuracy, judge
from huggingface_hub import hf_hub_download
from toolchain import Array, argument_parser, call, compile_model

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
HELLO_WORLD = "həlˈoʊ wˈɜːld."
# The model works out how long it speaks, in frames of 256 samples. Memory is planned for so many for each symbol.
FRAMES_OF_SYMBOL = 4
BOUND = Accuracy(error=0.001, gain=1.0001)


def download(name: str) -> Path:
    try:
        return Path(hf_hub_download(REPOSITORY, name))
    except Exception as error:  # The hub's client passes on the errors of whichever transport it uses.
        sys.exit(f"error: cannot download {name} of {REPOSITORY}: {error}")


def symbols_of(phonemes: str, numbers: dict[str, list[int]]) -> Array:
    """The model wants marks at both ends, and a blank after each symbol but the last."""
    if unknown := set(phonemes) - set(numbers):
        sys.exit(f"error: the voice has no phoneme '{min(unknown)}'")
    return np.array([[number for symbol in "_".join(f"^{phonemes}$") for number in numbers[symbol]]], np.int64)


def write_wav(path: Path, samples: Array, rate: int) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("phonemes", nargs="?", default=HELLO_WORLD, help="as `espeak-ng -q --ipa TEXT` prints them")
    parser.add_argument("--output", type=Path, default=Path("speech.wav"))
    parser.add_argument("--seed", type=int, default=0, help="each gives another rendering")
    parser.set_defaults(device="sim:fast")
    arguments = parser.parse_args()

    model, voice = download(VOICE), json.loads(download(f"{VOICE}.json").read_text())
    symbols = symbols_of(arguments.phonemes.strip(), voice["phoneme_id_map"])
    scales = np.array([voice["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")], np.float32)
    inputs = {"input": symbols, "input_lengths": np.array([symbols.size], np.int64), "scales": scales}
    # Without its noise, the model's result is the same on any runtime.
    plain = inputs | {"scales": scales * np.array([0, 1, 0], np.float32)}
    seed = {"seed": np.array(arguments.seed, np.int32)}

    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "piper.ttb")
        shape = ["--dim=batch_size=1", f"--dim=phonemes={symbols.size}", f"--bound={FRAMES_OF_SYMBOL * symbols.size}"]
        compile_model(model, binary, *shape, "--seed-input=seed")
        speech = call(binary, arguments.device, inputs | seed, ["output"])
        (got,) = call(binary, arguments.device, plain | seed, ["output"]).outputs

    samples, rate = speech.outputs[0].ravel(), voice["audio"]["sample_rate"]
    write_wav(arguments.output, samples, rate)
    print(f"Wrote {samples.size / rate:.2f} s of speech to {arguments.output}, in {speech.seconds:.1f} s.")
    print("Without noise, against ONNX Runtime:")
    (expected,) = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"]).run(None, plain)
    if got.shape != expected.shape or not judge(got, expected, bound=BOUND):
        sys.exit("FAILED: the speech differs from the reference.")


if __name__ == "__main__":
    main()
