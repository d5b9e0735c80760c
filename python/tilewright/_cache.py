"""Binaries on disk, each under the hash of all that it was compiled from."""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from tilewright._tools import PREFIX

MOST_BYTES = 8 << 30


def default_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("TILEWRIGHT_CACHE") or Path(base, "tilewright"))


def names_file(option: str) -> bool:
    """What such a file holds, and the files that it names in turn, would be no part of the hash."""
    words = option.split("=")
    return any(os.path.isfile("=".join(words[first:]).removeprefix("@")) for first in range(len(words)))


def is_writable(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (writable := folder.is_dir() and os.access(folder, os.W_OK)):
        warnings.warn(f"no binary is kept, since {folder} cannot be written; set TILEWRIGHT_CACHE", stacklevel=3)
    return writable


def path_for(folder: Path, arguments: Sequence[str], files: Iterable[Path]) -> Path:
    compiler = (PREFIX / "bin" / "tt-compile").stat()
    key = hashlib.sha256(repr((str(PREFIX), compiler.st_size, compiler.st_mtime_ns, *arguments)).encode())
    for path in files:
        with path.open("rb") as file:
            key.update(hashlib.file_digest(file, "sha256").digest())
    return folder / f"{key.hexdigest()}.ttb"


def keep(binary: Path) -> None:
    """Marks it as the last to have been used, and removes the oldest others if the folder has grown too large."""
    binary.touch()
    total, found = 0, []
    for path in binary.parent.glob("[0-9a-f]" * 64 + ".ttb"):
        # Another process may be removing some too.
        with contextlib.suppress(FileNotFoundError):
            found.append((path, path.stat()))
    for path, status in sorted(found, key=lambda each: -each[1].st_mtime_ns):
        total += status.st_size
        if total > MOST_BYTES and path != binary:
            path.unlink(missing_ok=True)
