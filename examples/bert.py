"""Fills the [MASK] in a sentence with BERT-base."""

from exported import argument_parser, logits_of, show_likeliest
from transformers import AutoModelForMaskedLM, AutoTokenizer

REPOSITORY = "google-bert/bert-base-uncased"
TOKENS = 128


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("sentence", nargs="?", default="The capital of France is [MASK].")
    arguments = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY)
    inputs = tokenizer([arguments.sentence], padding="max_length", max_length=TOKENS, return_tensors="np")
    tokens = inputs["input_ids"][0].tolist()
    if tokens.count(tokenizer.mask_token_id) != 1 or len(tokens) > TOKENS:
        parser.error(f"the sentence must have one [MASK] and at most {TOKENS} tokens")

    logits, expected = logits_of(AutoModelForMaskedLM.from_pretrained(REPOSITORY), dict(inputs), arguments)
    mask = tokens.index(tokenizer.mask_token_id)
    print(f"\n{arguments.sentence}")
    show_likeliest(logits[0, mask], expected[0, mask], {index: word for word, index in tokenizer.get_vocab().items()})


if __name__ == "__main__":
    main()
