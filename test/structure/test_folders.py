"""The rules about which folder may know which (docs/architecture.md)."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOPS = ["api", "codegen", "dialects", "include", "lib", "passes", "runtime", "simulator", "tools"]

# The public headers under passes/ and codegen/ belong to the folder that implements them.
IMPLEMENTERS = {
    "passes": {"Checkpoint": "driver", "Folding": "front", "Manifest": "lowering", "Pipeline": "", "Registration": ""},
    "codegen": {},
}

# The runtime's seam is a layer of its own: the simulator implements it, and the rest of the runtime uses both.
SEAM = ("include/tilewright/runtime/Backend.h", "include/tilewright/runtime/UnitSample.h")


def folder_of(path):
    """The folder that a file counts to. A public header counts to that of its sources."""
    if path in SEAM:
        return "seam"
    parts = Path(path).parts
    if parts[0] != "include":
        return "/".join(parts[:-1][: 1 if parts[0] in ("runtime", "simulator") else 2])
    area, stem = parts[2], parts[-1].split(".")[0]
    if area in IMPLEMENTERS:
        return f"{area}/{IMPLEMENTERS[area].get(stem, stem.lower())}".rstrip("/")
    homes = [f"dialects/{area}", f"lib/{area}", area]
    return next((home for home in homes if (ROOT / home).is_dir()), f"include/{area}")


@pytest.fixture(scope="module")
def sources():
    files = (file for top in TOPS for file in (ROOT / top).rglob("*") if file.suffix in (".h", ".hpp", ".cpp", ".td"))
    return {str(file.relative_to(ROOT)): file.read_text() for file in sorted(files)}


@pytest.fixture(scope="module")
def includes(sources):
    """Pairs of a file and one of ours that it includes."""
    pairs = []
    for path, text in sources.items():
        for name in re.findall(r'^#? ?include "([^"]+)"', text, re.MULTILINE):
            pairs += [(path, found) for found in (name, f"include/{name}") if found in sources]
    assert len(pairs) > 500
    return pairs


def between(includes, user, used):
    return [(a, b) for a, b in includes if folder_of(a).startswith(user) and folder_of(b).startswith(used)]


def test_no_folders_include_each_other(includes):
    folders = graphlib.TopologicalSorter()
    for path, included in includes:
        if folder_of(path) != folder_of(included):
            folders.add(folder_of(path), folder_of(included))
    folders.prepare()


def test_no_pass_or_dialect_names_a_chip(sources):
    neutral = ("dialects", "passes", "lib/layout", "codegen/check", "codegen/program", "codegen/vector")
    # The last three come from tensor/Channels.h. Quoted text, such as an example of `#tt.target`, decides nothing.
    named = re.compile(r'(?i:(?<!")(wormhole|blackhole))|tilewright/chip/|\bk(DramChannels|Channel(Bytes|Alignment))\b')
    found = [
        f"{path}: {line.strip()}"
        for path, text in sources.items()
        if folder_of(path).startswith(neutral)
        for line in text.splitlines()
        if named.search(line)
    ]
    assert found == []


def test_dialects_know_no_pass(includes):
    assert between(includes, "dialects", ("codegen", "passes")) == []


def test_lowering_knows_nothing_of_the_scheduler(includes):
    assert between(includes, "passes/lowering", "passes/schedule") == []


def test_tools_use_only_the_public_headers_of_the_compiler(includes):
    used = between(includes, "tools", ("codegen", "dialects", "passes"))
    assert used and [(tool, header) for tool, header in used if not header.startswith("include/")] == []
