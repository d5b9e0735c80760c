"""Ranks sentences by their similarity to a query, with all-MiniLM-L6-v2 compiled from its published ONNX file."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from accuracy import Accuracy, judge
from huggingface_hub import hf_hub_download
from tokenizers import CompiledTokenizer, Padding, Tokenizer, Truncation
from toolchain import Array, argument_parser, call, compile_model, describe_report

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENS = 128
OUTPUT = "last_hidden_state"
LEAST_COSINE = 0.999
BOUND = Accuracy(error=0.02, gain=1.005)

QUERY = "How do I make my program run faster?"
SENTENCES = [
    "The recipe calls for two eggs and a cup of flour.",
    "Profile the code first, then optimise the slowest loop.",
    "She finished the marathon in under three hours.",
    "A compiler translates source code into machine instructions.",
]


def download(name: str) -> Path:
    try:
        return Path(hf_hub_download(REPOSITORY, name))
    except Exception as error:  # The hub's client passes on the errors of whichever transport it uses.
        sys.exit(f"error: cannot download {name} of {REPOSITORY}: {error}")


def load_tokenizer() -> CompiledTokenizer:
    tokenizer = Tokenizer.from_file(str(download("tokenizer.json")))
    tokenizer.truncation = Truncation(max_length=TOKENS)
    tokenizer.padding = Padding(length=TOKENS)
    return tokenizer.compile()


def tokenize(tokenizer: CompiledTokenizer, text: str) -> dict[str, Array]:
    encoding = tokenizer.encode(text)
    if all(encoding.attention_mask):
        print(f"warning: only the first {TOKENS} tokens of '{text[:40]}...' are read", file=sys.stderr)
    rows = {"input_ids": encoding.ids, "attention_mask": encoding.attention_mask, "token_type_ids": encoding.type_ids}
    return {name: np.array([row], np.int64) for name, row in rows.items()}


def embedding(states: Array, inputs: dict[str, Array]) -> Array:
    """The mean of the real tokens' states, at unit length. The ONNX model ends before this step."""
    mean: Array = states[inputs["attention_mask"] == 1].mean(axis=0, dtype=np.float64)
    return mean / float(np.linalg.norm(mean))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--query", default=QUERY)
    parser.add_argument("sentences", nargs="*", default=SENTENCES, metavar="SENTENCE")
    arguments = parser.parse_args()

    model = download("onnx/model.onnx")
    tokenizer = load_tokenizer()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])

    embeddings, cosines, seconds, states = [], [], [], []
    with tempfile.TemporaryDirectory() as folder:
        binary = Path(folder, "minilm.ttb")
        compile_model(model, binary, "--dim", "batch_size=1", "--dim", f"sequence_length={TOKENS}", "--precision=bf16")
        for text in (arguments.query, *arguments.sentences):
            inputs = tokenize(tokenizer, text)
            result = call(binary, arguments.device, inputs, [OUTPUT])
            embeddings.append(embedding(result.outputs[0], inputs))
            expected = session.run([OUTPUT], inputs)[0]
            cosines.append(embeddings[-1] @ embedding(expected, inputs))
            states.append(np.stack([result.outputs[0], expected])[:, inputs["attention_mask"] == 1])
            seconds.append(result.seconds)
            print(f"Embedded in {result.seconds:.1f} s: {text}", flush=True)

    print(f"\nSimilarity to '{arguments.query}'")
    similarities = np.array(embeddings[1:]) @ embeddings[0]
    for index in np.argsort(-similarities):
        print(f"  {similarities[index]:6.3f}  {arguments.sentences[index]}")

    print(f"\nA call on {arguments.device} takes {statistics.median(seconds):.1f} s, loading the weights included")
    print(f"({describe_report(result.report)}).")
    lowest = np.min(cosines)
    print(f"Lowest cosine with ONNX Runtime's embedding: {lowest:.6f} (at least {LEAST_COSINE} is required)")
    print("The tokens' states, against ONNX Runtime's:")
    got, expected = np.concatenate(states, axis=1)
    if not judge(got, expected, bound=BOUND) or not lowest >= LEAST_COSINE:
        sys.exit("FAILED: the embeddings differ from the reference.")


if __name__ == "__main__":
    main()
