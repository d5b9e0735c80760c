"""Runs clang-tidy on C++ files, each with the flags that it is built with, and prints only what fails."""

import argparse
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def commands_of(build: Path) -> dict[str, dict[str, object]]:
    """CMake's database, with what it lacks: the members of unity builds, and firmware. clang-tidy would guess those."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        members = re.findall(r'#include "(.*)"', source.read_text()) if source.parent.name == "Unity" else [str(source)]
        for file in members:
            command = entry["command"].replace(str(source), file)
            commands[str(Path(file).resolve())] = entry | {"file": file, "command": command}
    for flags in (build / "firmware").rglob("compile_flags.txt"):
        file = str(ROOT / flags.parent.relative_to(build / "firmware"))
        arguments = ["clang++", *flags.read_text().splitlines(), file]
        commands[file] = {"directory": str(build), "file": file, "arguments": arguments}
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("files", type=Path, nargs="+")
    arguments = parser.parse_args()

    commands = commands_of(arguments.build.resolve())
    database = arguments.build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    def passes(file: Path) -> bool:
        if str(file.resolve()) not in commands:
            print(f"{file}: error: no target builds this file", flush=True)
            return False
        done = subprocess.run(["clang-tidy-22", "--quiet", "-p", database, file], capture_output=True, text=True)
        if done.returncode:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(passes, arguments.files))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
