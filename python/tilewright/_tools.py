"""The programs that the wheel holds."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from tilewright._native import Error

PREFIX = Path(__file__).parent / "prefix"


def run(tool: str, *arguments: str, shares_terminal: bool = False) -> str:
    """Returns what the tool has said on its standard error stream, or raises that; unless it says it on a terminal."""
    stream = None if shares_terminal and sys.stderr.isatty() else subprocess.PIPE
    done = subprocess.run([PREFIX / "bin" / tool, *arguments], stderr=stream, text=True, errors="replace")
    said = done.stderr or ""
    if done.returncode < 0:
        raise Error(f"{tool} was ended by signal {-done.returncode}\n{said}".rstrip())
    if done.returncode:
        raise Error(said.rstrip() or f"{tool} has failed")
    return said


def main() -> NoReturn:
    """Becomes the tool that this script is named after."""
    tool = PREFIX / "bin" / Path(sys.argv[0]).name
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(tool, [str(tool), *sys.argv[1:]])
