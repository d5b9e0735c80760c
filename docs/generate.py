"""Writes dialects.md and passes.md from the TableGen files. With --check, fails if they are out of date."""

import argparse
import json
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

DOCS = Path(__file__).parent
INCLUDE = DOCS.parent / "include"
NOTICE = "<!-- Generated from TableGen by docs/generate.py. -->"
DIALECTS = ["tt", "sched", "tensix"]

Record = dict[str, Any]


def records_in(folder: str, llvm: Path) -> list[Record]:
    """The records that the folder's own files define, in their order there."""
    found: dict[tuple[str, int, str], Record] = {}
    for path in sorted((INCLUDE / "tilewright" / folder).glob("*.td")):
        command = [f"{llvm}/bin/llvm-tblgen", "--dump-json", f"-I{INCLUDE}", f"-I{llvm}/include", str(path)]
        for name, record in json.loads(subprocess.run(command, check=True, capture_output=True).stdout).items():
            if not name.startswith("!") and not record["!anonymous"]:
                file, line = record["!locs"][0].rsplit(":", 1)
                if Path(file).name == path.name:
                    found[path.name, int(line), name] = record
    return [found[key] for key in sorted(found)]


def section(title: str, record: Record, *extras: str) -> list[str]:
    description = textwrap.dedent(record["description"] or "").strip()
    return [f"### `{title}`", f"{record['summary']}.", *extras, *([description] if description else [])]


def syntax(name: str, record: Record) -> list[str]:
    words = (record.get("assemblyFormat") or "").replace("attr-dict", "").replace("^", "").split()
    return [textwrap.fill(" ".join([name, *words]), 120, initial_indent=" " * 4, subsequent_indent=" " * 8)] * bool(
        words
    )


def dialect(name: str, llvm: Path) -> list[str]:
    records = records_in(name, llvm)
    own = next(record for record in records if "Dialect" in record["!superclasses"])
    blocks = [f"## `{name}`", f"{own['summary']}.", textwrap.dedent(own["description"]).strip()]
    for record in records:
        for kind, sigil, key in (("Op", "", "opName"), ("AttrDef", "#", "mnemonic"), ("TypeDef", "!", "mnemonic")):
            if kind in record["!superclasses"]:
                title = f"{sigil}{name}.{record[key]}"
                blocks += section(title, record, *syntax(title, record))
    return blocks


def passes(llvm: Path) -> list[str]:
    blocks = []
    for record in records_in("passes", llvm) + records_in("codegen", llvm):
        if "Pass" in record["!superclasses"]:
            blocks += section(f"--{record['argument']}", record)
    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--llvm", type=Path, default=Path("/usr/lib/llvm-22"), help="LLVM's prefix")
    options = parser.parse_args()
    pages = {
        "dialects.md": ["# Dialects", NOTICE, *(block for name in DIALECTS for block in dialect(name, options.llvm))],
        "passes.md": [
            "# Passes",
            NOTICE,
            "`tt-opt` runs each of these alone, and `tt-opt --help-hidden` lists their options. `--tt-pipeline` runs\n"
            "them all, in [their order](architecture.md#the-pipeline).",
            *passes(options.llvm),
        ],
    }
    for name, blocks in pages.items():
        text = "\n\n".join(blocks) + "\n"
        if not options.check:
            (DOCS / name).write_text(text)
        elif (DOCS / name).read_text() != text:
            sys.exit(f"docs/{name} is out of date; run docs/generate.py")


if __name__ == "__main__":
    main()
