"""The manual's pages as lists of code blocks."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

FENCED = r"^(?P<margin> *)```(?P<language>\w*)\n(?P<fenced>(?s:.*?))^(?P=margin)```$"
INDENTED = r"(?<=\n\n)(?P<indented>(?: {4}.*\n)+)"
# Whole commands in the running text.
INLINE = re.compile(r"`(\./dev (?:demo|bench) \w+|\w+_test --[^`]+)`")
COMMAND = re.compile(r"(tt-\w+|\./dev|build\S*/\S+|cmake|cd|mkdir|micromamba|pytest|python3?|[A-Z_]+=\S+)\s")


@dataclass
class Block:
    language: str
    text: str

    @property
    def file(self):
        """A block whose first line is a comment with just a file's name is that file."""
        named = re.match(r"(?:#|//) ([\w/.-]+\.\w+|Makefile)\n", self.text)
        return named and named[1]


def blocks_of(page):
    """An indented block counts as `sh` if it starts with a command."""
    blocks = []
    for found in re.finditer(f"{FENCED}|{INDENTED}", page.read_text(), re.MULTILINE):
        text = textwrap.dedent(found["indented"] or found["fenced"])
        blocks.append(Block(found["language"] or ("sh" if COMMAND.match(text) else ""), text))
    return blocks + [Block("sh", command) for command in INLINE.findall(page.read_text())]
