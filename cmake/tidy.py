"""Runs clang-tidy on C++ files, each with the flags that it is built with, and prints only what fails.

Walking MLIR's headers takes clang-tidy longer than checking a file does. So files of one folder that are built alike
are checked as one, and two of them cannot give the same name to different things.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def commands_of(build: Path) -> dict[Path, str]:
    """Without the file. CMake's database lacks the members of unity builds, and firmware."""
    commands: dict[Path, str] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        members = re.findall(r'#include "(.*)"', source.read_text()) if source.parent.name == "Unity" else [str(source)]
        commands |= {Path(file).resolve(): entry["command"].rpartition(" -o ")[0] for file in members}
    for flags in (build / "firmware").rglob("compile_flags.txt"):
        file = ROOT / flags.parent.relative_to(build / "firmware")
        commands[file] = shlex.join(["clang++", *flags.read_text().splitlines()])
    return commands


def write_units(files: list[Path], commands: dict[Path, str], folder: Path) -> list[Path]:
    """Leaves a database of the translation units there, and returns them."""
    groups = defaultdict(list)
    for file in files:
        groups[commands[file], file.parent if "-include-pch" in commands[file] else file].append(file)
    units = {}
    for number, ((command, _), members) in enumerate(groups.items()):
        unit = members[0] if len(members) == 1 else folder / f"{number}.cpp"
        if len(members) > 1:
            unit.write_text("".join(f'#include "{member}"\n' for member in members))
        units[unit] = {
            "directory": str(folder.parent),
            "file": str(unit),
            "command": f"{command} {shlex.quote(str(unit))}",
        }
    (folder / "compile_commands.json").write_text(json.dumps(list(units.values())))
    return list(units)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    commands, files = commands_of(arguments.build.resolve()), sorted(file.resolve() for file in arguments.files)
    if unbuilt := [str(file) for file in files if file not in commands]:
        sys.exit(f"error: no target builds {', '.join(unbuilt)}")
    database = arguments.build.resolve() / "tidy"
    database.mkdir(exist_ok=True)

    def passes(unit: Path) -> bool:
        command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={database}", str(unit)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(passes, write_units(files, commands, database)))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
