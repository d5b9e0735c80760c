"""Runs the manual's `sh` blocks, parses its MLIR functions, and follows its links."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [pytest.param(text, id=page.name) for page in PAGES for text in pattern.findall(page.read_text())]


@pytest.mark.parametrize("text", blocks("sh"))
def test_commands_succeed(text, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    subprocess.run(["bash", "-euo", "pipefail", "-c", text], cwd=tmp_path, check=True)


@pytest.mark.parametrize("text", [block for block in blocks("mlir") if "func.func" in block.values[0]])
def test_functions_verify(text):
    subprocess.run(["tt-opt"], input=text, text=True, check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
