"""Continues a text with GPT-2. The cache, the position and the chosen token stay on the device, so the host enqueues
all calls at once and only collects what they give."""

import copy
import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from accuracy import Accuracy, judge
from toolchain import Array, argument_parser, describe_report, run_tool
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

REPOSITORY = "openai-community/gpt2"
BOUNDS = {"bf16": None, "f32": Accuracy(error=1e-4, gain=1.0001)}


class Step(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    """GPT-2 with caches of a fixed length, two for each layer. Without them it reads a prompt, and makes them."""

    def __init__(self, model: Any, capacity: int) -> None:
        super().__init__()
        self.model, self.capacity = model, capacity

    def remember(self, new: Tensor, cache: Tensor | None, position: Tensor) -> Tensor:
        if cache is None:
            return torch.nn.functional.pad(new, (0, 0, 0, self.capacity - new.shape[2]))
        # One row, scattered into an input that is fed back: tt-compile does this in place.
        return cache.scatter(2, position.expand_as(new), new)

    def forward(self, tokens: Tensor, position: Tensor | None = None, *caches: Tensor) -> tuple[Tensor, ...]:
        body, length = self.model.transformer, tokens.shape[1]
        positions = torch.arange(length) if position is None else position
        is_visible = torch.arange(self.capacity if caches else length) <= positions[:, None]
        x = body.wte(tokens) + body.wpe(positions)
        kept: list[Tensor] = []
        for block in body.h:
            parts = block.attn.c_attn(block.ln_1(x)).view(1, length, 3, block.attn.num_heads, -1)
            query, keys, values = (part.transpose(1, 2) for part in parts.unbind(2))
            for new in (keys, values):
                kept.append(self.remember(new, caches[len(kept)] if caches else None, positions))
            if caches:
                keys, values = kept[-2:]
            scores = torch.where(is_visible, query @ keys.mT * query.shape[-1] ** -0.5, -1e9)
            x = x + block.attn.c_proj((scores.softmax(-1) @ values).transpose(1, 2).flatten(2))
            x = x + block.mlp(block.ln_2(x))
        logits = self.model.lm_head(body.ln_f(x[:, -1]))
        return logits, logits.argmax(-1, keepdim=True), positions[-1:] + 1, *kept


def export(model: Any, prompt: Tensor, capacity: int, folder: Path) -> list[str]:
    """Writes prefill.onnx and decode.onnx, and returns the names of the state."""
    state = ["token", "position"] + [f"{kind}{i}" for i in range(model.config.n_layer) for kind in ("keys", "values")]
    outputs = ["logits"] + [f"next_{name}" for name in state]
    step = Step(model, capacity).eval()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        for name, inputs, values in (("prefill", ["prompt"], (prompt,)), ("decode", state, step(prompt)[1:])):
            path = folder / f"{name}.onnx"
            torch.onnx.export(step, values, path, input_names=inputs, output_names=outputs, verbose=False)
    return state


def reference_logits(folder: Path, state: list[str], prompt: Array, tokens: Array) -> Array:
    """What ONNX Runtime gives at each step, after the tokens that the device chose."""
    logits, *values = onnxruntime.InferenceSession(folder / "prefill.onnx").run(None, {"prompt": prompt})
    decode, steps = onnxruntime.InferenceSession(folder / "decode.onnx"), [logits]
    for token in tokens[:-1]:
        logits, *values = decode.run(None, dict(zip(state, values, strict=True)) | {"token": token})
        steps.append(logits)
    return np.stack(steps)


def logits_in_bf16(model: Any, prompt: Tensor, tokens: Array) -> Array:
    """The same from PyTorch's own bf16."""
    text = torch.cat([prompt, torch.from_numpy(tokens[:-1]).view(1, -1)], dim=1)
    with torch.no_grad():
        logits: Array = copy.deepcopy(model).bfloat16().eval()(text).logits[0, -len(tokens) :, None].float().numpy()
    return logits


def generate(folder: Path, prompt: Array, count: int, precision: str, device: str) -> tuple[Array, Array]:
    binary, report = folder / "gpt2.ttb", folder / "report.json"
    models = [folder / "prefill.onnx", folder / "decode.onnx"]
    seconds = run_tool("tt-compile", *models, "--feed=next_*=*", f"--precision={precision}", "-o", binary)
    print(f"Compiled two entry points to {binary.stat().st_size:,} bytes in {seconds:.1f} s.", flush=True)
    np.save(folder / "prompt.npy", prompt)
    seconds = run_tool(
        *("tt-exec", binary, f"--device={device}", f"--report={report}", f"--input={folder / 'prompt.npy'}"),
        *("--call=prefill", f"--call=decode:{count - 1}"),
        *(f"--collect={name}={folder / name}.npy" for name in ("next_token", "logits")),
    )
    figures = json.loads(report.read_text())
    print(f"{count} tokens on {device} took {seconds:.1f} s ({describe_report(figures)}).")
    if "cycles_of_calls" in figures:
        print(f"The last token took {figures['cycles_of_calls'][-1]:,} modelled cycles.")
    return np.load(folder / "next_token.npy"), np.load(folder / "logits.npy")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=32, help="how many to generate (default 32)")
    parser.add_argument("--precision", choices=BOUNDS, default="bf16")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leaves the models and the binary there")
    arguments = parser.parse_args()

    tokenizer, model = AutoTokenizer.from_pretrained(REPOSITORY), AutoModelForCausalLM.from_pretrained(REPOSITORY)
    prompt = tokenizer(arguments.prompt, return_tensors="pt")["input_ids"]
    length = prompt.shape[1] + arguments.tokens
    if prompt.shape[1] < 1 or arguments.tokens < 2 or length > model.config.n_positions:
        parser.error(f"give a prompt and at least 2 tokens, and at most {model.config.n_positions} in all")

    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        state = export(model, prompt, -(-length // 32) * 32, folder)
        tokens, logits = generate(folder, prompt.numpy(), arguments.tokens, arguments.precision, arguments.device)
        expected = reference_logits(folder, state, prompt.numpy(), tokens)
    print(f"\n{arguments.prompt}{tokenizer.decode(tokens.ravel().tolist())}\n")

    compared = logits, expected, logits_in_bf16(model, prompt, tokens)
    print("The logits, against ONNX Runtime's in f32:")
    is_close = judge(*compared, BOUNDS[arguments.precision])
    # A call's logits share a large offset, which chooses no token and would hide their errors.
    print("The same without each call's mean:")
    got, wanted_logits, pytorch = (each - each.mean(-1, keepdims=True) for each in compared)
    is_close &= judge(got, wanted_logits, pytorch, BOUNDS[arguments.precision])
    agreed = np.sum(expected.argmax(-1).ravel() == tokens.ravel())
    print(f"After the same text, ONNX Runtime also chooses {agreed} of the {tokens.size} tokens.")
    if not is_close:
        sys.exit("FAILED: the logits differ from the reference.")
    if arguments.precision == "f32":
        mask = torch.ones_like(prompt)
        greedy = model.generate(prompt, attention_mask=mask, max_new_tokens=arguments.tokens, do_sample=False)
        # The search stops at the end of a text, and the device does not.
        wanted = greedy[0, prompt.shape[1] :].tolist()
        if tokens.ravel().tolist()[: len(wanted)] != wanted:
            sys.exit(f"FAILED: PyTorch's greedy search gives '{tokenizer.decode(wanted)}'.")
        print(f"PyTorch's greedy search gives the same {len(wanted)} tokens.")


if __name__ == "__main__":
    main()
