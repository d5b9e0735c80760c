"""Runs the manual's examples, and follows its links.

The blocks of a page run in order, in one shell, in a new folder with the files of fixtures.py. The tools are those of
the wheel in TILEWRIGHT_PACKAGES. An `output` block shows lines that the page prints, but for their numbers.
"""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import fixtures
import pytest
from manual import PAGES, ROOT, blocks_of

PACKAGES = Path(os.environ["TILEWRIGHT_PACKAGES"]) if "TILEWRIGHT_PACKAGES" in os.environ else None
HAS_JAX = importlib.util.find_spec("jax") is not None
HAS_TORCH = importlib.util.find_spec("torch") is not None
RUNS_SLOW = "TILEWRIGHT_SLOW" in os.environ

# Commands that work on the checkout and take long or download much. ./dev test-all runs them there.
SLOW = re.compile(
    r"\./dev (bench(?! (speed --only|model\.onnx|calibration))|demo \w|package|build)|^(cmake --preset|micromamba)"
    r"|TILEWRIGHT_SAMPLE_TILES|fuzz|^\w+_test "
)
# Blocks that need a pretrained model.
DOWNLOADS = re.compile(r"from_pretrained|tt-generate|smol/|torchrun")
# The tests themselves are started by these.
OUTER = re.compile(r"^\./dev (test|lint)")
REPLACEMENTS = {
    "pcie:0": "sim",
    r"^tt-generate ([^#]*)": r"python -m tilewright._language.command \1 </dev/null ",
    r"(docs/\w+\.py)": r"\1 --check",
    r"^\./dev demo": "python examples/attention_argmax.py",
    r"^\./dev bench": "PYTHONPATH=examples python bench/main.py",
    "^sudo apt-get install": "apt-get install --simulate",
    r"^pip install ": "unset PYTHONPATH && pip install --no-deps ",
    r"cmake --install build": 'cmake --install "$BUILD"',
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def commands_of(text):
    for line in text.splitlines():
        if SLOW.search(line):
            line = re.sub(r"-max_total_time=\d+", "-max_total_time=5", re.sub(" --update-(docs|baseline)", "", line))
            line = line.replace("micromamba create", "micromamba create --yes")
            is_possible = "micromamba" not in line or shutil.which("micromamba")
            yield f"(cd {shlex.quote(str(ROOT))}\n{line}\n)" if RUNS_SLOW and is_possible else ":"
        elif not OUTER.match(line):
            for pattern, replacement in REPLACEMENTS.items():
                line = re.sub(pattern, replacement, line)
            # The shell does not stop by itself when a command that should fail succeeds.
            yield f"if {line[2:]}; then exit 1; fi" if line.startswith("! ") else line


def script_of(blocks):
    lines = []
    for block in blocks:
        if not (RUNS_SLOW and HAS_TORCH) and DOWNLOADS.search(block.text):
            continue
        text = block.text if HAS_TORCH or "import torch" not in block.text else "# This needs PyTorch.\n"
        text = text if HAS_JAX or "import jax" not in text else "# This needs JAX.\n"
        if block.file:
            lines.append(f"mkdir -p $(dirname {block.file}) && cat > {block.file} <<'END'\n{text}END")
        elif block.language == "python":
            lines.append(f"python - <<'END'\n{text}END")
        elif block.language == "sh":
            lines += commands_of(text)
    return "\n".join(lines)


def environment():
    path = [str(Path(sys.executable).parent), os.environ["PATH"]]
    if not PACKAGES:
        return os.environ | {"PATH": os.pathsep.join(path)}
    prefix = PACKAGES / "site/tilewright/prefix"
    return os.environ | {
        "PATH": os.pathsep.join(
            map(str, [prefix / "bin", *path, PACKAGES.parent / "bin", *PACKAGES.parent.glob("test/*/")])
        ),
        "PYTHONPATH": str(PACKAGES / "site"),
        "CMAKE_PREFIX_PATH": str(prefix),
        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig"),
        "BUILD": str(PACKAGES.parent),
    }


def without_numbers(text):
    return " ".join(re.sub(r"-?\d[\d.]*(e[-+]?\d+)?", "0", text).split())


@pytest.fixture(scope="session")
def given_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("given")
    fixtures.write_all(folder)
    return folder


@each_page
def test_examples_run(page, given_files, tmp_path):
    blocks = blocks_of(page)
    script = script_of(blocks)
    if not PACKAGES and re.search(r"(?i)tilewright\b|build/|bench/", script):
        pytest.skip("needs the packages, which CTest makes")
    shutil.copytree(given_files, tmp_path, dirs_exist_ok=True)
    for name in ("bench", "docs", "examples", "include", "lib"):
        (tmp_path / name).symlink_to(ROOT / name)
    if PACKAGES:
        (tmp_path / "build").mkdir()
        for name in ("bin", "lib", "packages", "test"):
            (tmp_path / "build" / name).symlink_to(PACKAGES.parent / name)
    if page.name == "tutorial.md" and not HAS_TORCH:
        fixtures.stand_in_for_classifier(tmp_path)
    command = ["bash", "-eo", "pipefail", "-c", f"exec 2>&1\ntrap 'echo failed: $BASH_COMMAND' ERR\n{script}"]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, done.stdout[-4000:]
    shown = [line for block in blocks if block.language == "output" for line in block.text.splitlines()]
    missing = [
        line for line in shown if line.strip() != "..." and without_numbers(line) not in without_numbers(done.stdout)
    ]
    assert missing == [], done.stdout[-4000:]


@pytest.fixture(scope="session")
def sources():
    folders = ("codegen", "dialects", "include", "lib", "passes", "runtime", "simulator", "test", "tools")
    files = [
        file for folder in folders for suffix in ("cpp", "h", "td") for file in (ROOT / folder).rglob(f"*.{suffix}")
    ]
    return "".join("".join(file.read_text().split()) for file in files)


@each_page
def test_other_code_is_quoted_from_what_is_built_and_tested(page, sources):
    for block in blocks_of(page):
        if block.language in ("c", "cpp", "cmake", "make", "tablegen") and not block.file:
            assert "".join(re.sub("#include .*", "", block.text).split()) in sources, block.text


@each_page
def test_functions_verify(page):
    for block in blocks_of(page):
        if block.language == "mlir" and "func.func" in block.text:
            subprocess.run(["tt-opt"], input=block.text, text=True, check=True, stdout=subprocess.DEVNULL)


@each_page
def test_options_in_the_text_exist(page):
    for name, arguments in re.findall(r"`(tt-(?:accuracy|compile|exec|objdump|opt)) ([^`]*)`", page.read_text()):
        command = [name, "--help-hidden" if name == "tt-opt" else "--help"]
        known = re.findall(r"--[\w-]+", subprocess.run(command, capture_output=True, text=True, check=True).stdout)
        assert set(re.findall(r"--[\w-]+", arguments)) <= set(known)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([\w./-]+\.\w+|)(?:#([\w-]+))?\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
