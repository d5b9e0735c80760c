"""Writes the table of operators.md from the importer's own tables. With --check, fails if it is out of date."""

import argparse
import re
import sys
from pathlib import Path

PAGE = Path(__file__).with_suffix(".md")
IMPORTER = PAGE.parents[1] / "lib" / "onnx"
NOTICE = "<!-- Generated from the importer by docs/operators.py. -->"
KINDS = {
    "Elementwise": "Element-wise",
    "Shape": "Shapes",
    "Indexing": "Indexing",
    "Selection": "Selection",
    "Reduction": "Reductions, norms",
    "Contraction": "Products, windows",
    "Attention": "Attention",
    "Recurrent": "Recurrent layers",
    "Quantized": "Quantized",
    "Packed": "Packed",
    "Resize": "Resizing",
    "Sampling": "Sampling",
    "Signal": "Signals",
    "Loss": "Losses",
    "Sequence": "Sequences",
    "Control": "Control",
    "ContribFused": "ONNX Runtime's, fused",
    "ContribAttention": "ONNX Runtime's, attention",
    "ContribQuantized": "ONNX Runtime's, quantized",
}


def table() -> str:
    rows = [NOTICE, "", "| Kind | Operators |", "|---|---|"]
    for stem, kind in KINDS.items():
        entries = (IMPORTER / f"{stem}Operators.cpp").read_text().split("Operators[] =")[1].split("\n};")[0]
        # An entry is in braces, with its number of inputs next, or it is a macro.
        found = re.findall(r'\{"([\w.]+)", \d|[A-Z]\("([\w.]+)"', entries)
        names = ["".join(either).removeprefix("com.microsoft.") for either in found]
        rows.append(f"| {kind} | {', '.join(sorted(names, key=str.lower))} |")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    old = PAGE.read_text()
    new = re.sub(r"(?<=## ONNX operators\n\n).*?(?=\n\n#)", table(), old, count=1, flags=re.DOTALL)
    if not parser.parse_args().check:
        PAGE.write_text(new)
    elif new != old:
        sys.exit("docs/operators.md is out of date; run docs/operators.py")


if __name__ == "__main__":
    main()
