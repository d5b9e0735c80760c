"""Runs the vendor's TTNN, as conda-forge packages it, on our simulator."""

import json
import os
import shlex
import shutil
import struct
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from measure import Failure

SOURCES = Path(__file__).with_name("peer")
COMPILER = "runtime/sfpi/compiler/bin/riscv32-tt-elf-g++"
CHIP = "wormhole_b0_80_arch.yaml"


@dataclass
class PeerMeasurement:
    name: str
    is_right: bool
    launches: int
    cycles: int
    dram_bytes: int
    math_core_cycles: int
    """Summed over the workers."""
    simulating: float
    compiling: float
    """Processor seconds, like `simulating`."""
    compiler_megabytes: float | None = None


def make_writable_segment(executable: Path) -> None:
    """The packaged compiler crashes in the dynamic loader, as a read-only segment shares its dynamic section's page."""
    load, dynamic, writable = 1, 2, 2
    image = bytearray(executable.read_bytes())
    table, stride, count = struct.unpack_from("<32xQ14xHH", image)
    segments = {at: struct.unpack_from("<II8xQ16xQ", image, at) for at in range(table, table + stride * count, stride)}
    last_page = next((start + size - 1) >> 12 for kind, _, start, size in segments.values() if kind == dynamic)
    for at, (kind, flags, start, _) in segments.items():
        if kind == load and start >> 12 == last_page:
            struct.pack_into("<I", image, at + 4, flags | writable)
    executable.write_bytes(image)


def relink(link: Path, target: Path | str) -> None:
    link.unlink(missing_ok=True)
    link.symlink_to(target)


class Peer:
    """Changes nothing in the installation: all that TTNN needs besides, and its kernel cache, go in `folder`."""

    def __init__(self, prefix: Path, simulator: Path, folder: Path) -> None:
        self.prefix, self.simulator, self.folder = prefix.resolve(), simulator, folder
        self.metal = self.prefix / "libexec/tt-metalium"
        self.home, self.peaks = folder / "home", folder / "compiler-peaks"
        if not any(self.prefix.glob("conda-meta/tt-metalium-0.59*")):
            sys.exit(f"error: {prefix} is not an environment with tt-metalium 0.59; docs/benchmarks.md makes one")
        shutil.rmtree(self.home, ignore_errors=True)
        self.lay_out_home()
        self.wrap_compiler()
        flags = ["-O2", "-fexceptions", "-fPIC", "-shared", "-pthread"]
        subprocess.run(["clang-22", *flags, "-o", self.home / "bridge.so", SOURCES / "bridge.c", "-ldl"], check=True)

    def lay_out_home(self) -> None:
        """Kernels come from the Python package, which has more of them, and the simulated chip is a whole one."""
        package = next(self.prefix.glob("lib/python3.*/site-packages/ttnn")).resolve()
        for parent, trees in {
            self.home: (self.metal / "runtime", package / "tt_metal"),
            self.home / "ttnn": (package / "api", package / "cpp"),
        }.items():
            parent.mkdir(parents=True)
            subprocess.run(["cp", "-rs", *trees, parent], check=True)
        relink(self.home / "tt_metal/core_descriptors/wormhole_b0_versim_1x1_arch.yaml", CHIP)
        relink(self.home / "tt_metal/soc_descriptors/wormhole_b0_versim.yaml", CHIP)
        relink(self.home / "soc_descriptor.yaml", self.metal / "tt_metal/soc_descriptors" / CHIP)
        # The driver insists on starting a simulator process.
        relink(self.home / "run.sh", "/bin/true")

    def wrap_compiler(self) -> None:
        wrapper = self.home / COMPILER
        mended = wrapper.with_name("mended-g++")
        shutil.copy(self.metal / COMPILER, mended)
        make_writable_segment(mended)
        wrapper.unlink()
        command = shlex.join(["time", "--quiet", "--append", "--format=%M", f"--output={self.peaks}", str(mended)])
        wrapper.write_text(f'#!/bin/sh\nexec env {command} "$@"\n')
        wrapper.chmod(0o755)

    def run(self, names: Sequence[str]) -> dict[str, PeerMeasurement]:
        """All in one process, with the kernels of earlier runs."""
        environment = os.environ | {
            "LD_PRELOAD": "./bridge.so",
            "TTSIM_LIB": str(self.simulator),
            "TT_METAL_HOME": str(self.home),
            "TT_METAL_SIMULATOR": str(self.home),
            "TT_METAL_CACHE": str(self.folder / "cache"),
            "TT_METAL_SLOW_DISPATCH_MODE": "1",
            "TT_METAL_LOGGER_LEVEL": "error",
            "LOGURU_LEVEL": "ERROR",
        }
        command = [str(self.prefix / "bin/python"), "-B", "-E", str(SOURCES / "workloads.py"), *names]
        result = subprocess.run(command, cwd=self.home, env=environment, capture_output=True, text=True)
        (self.folder / "log.txt").write_text(result.stdout + result.stderr)
        found = [PeerMeasurement(**json.loads(line)) for line in result.stdout.splitlines() if line.startswith('{"')]
        if result.returncode:
            raise Failure(f"TTNN has stopped after {len(found)} of {len(names)} programs; see {self.folder}/log.txt")
        if wrong := [each.name for each in found if not each.is_right]:
            raise Failure(f"TTNN's result is wrong for {', '.join(wrong)}")
        return {each.name: each for each in found}

    def run_cold(self, name: str) -> PeerMeasurement:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        self.peaks.write_text("")
        result = self.run([name])[name]
        result.compiler_megabytes = max(map(int, self.peaks.read_text().split())) * 1024 / 1e6
        return result
