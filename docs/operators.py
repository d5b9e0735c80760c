"""Writes the tables of operators from the importers' own. With --check, fails if one is out of date."""

import argparse
import re
import sys
from pathlib import Path

DOCS = Path(__file__).parent
NOTICE = "<!-- Generated from the importer by docs/operators.py. -->"
STABLEHLO_KINDS = {
    "Elementwise": "Element-wise",
    "Shape": "Shapes",
    "Indexing": "Indexing",
    "Reduction": "Reductions, sorts",
    "Contraction": "Products",
    "Control": "Control",
}
ONNX_KINDS = {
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
    "Random": "Random",
    "Loss": "Losses",
    "Sequence": "Sequences",
    "Control": "Control",
    "ContribFused": "ONNX Runtime's, fused",
    "ContribAttention": "ONNX Runtime's, attention",
    "ContribQuantized": "ONNX Runtime's, quantized",
}


def table(importer: str, kinds: dict[str, str]) -> str:
    rows = [NOTICE, "", "| Kind | Operators |", "|---|---|"]
    for stem, kind in kinds.items():
        entries = (DOCS.parent / "lib" / importer / f"{stem}Operators.cpp").read_text()
        entries = entries.split("Operators[] =")[1].split("\n};")[0]
        # An entry is in braces, with its number of inputs next, or it is a macro.
        found = re.findall(r'\{"([\w.]+)", [\dO]|[A-Z]\("([\w.]+)"', entries)
        names = ["".join(either).removeprefix("com.microsoft.") for either in found]
        rows.append(f"| {kind} | {', '.join(sorted(names, key=str.lower))} |")
    return "\n".join(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    checks = parser.parse_args().check
    for name, importer, kinds in [("operators.md", "onnx", ONNX_KINDS), ("stablehlo.md", "stablehlo", STABLEHLO_KINDS)]:
        old = (DOCS / name).read_text()
        new = re.sub(rf"{NOTICE}.*?(?=\n\n#)", table(importer, kinds), old, count=1, flags=re.DOTALL)
        if not checks:
            (DOCS / name).write_text(new)
        elif new != old:
            sys.exit(f"docs/{name} is out of date; run docs/operators.py")


if __name__ == "__main__":
    main()
