"""Packs a finished build folder as a tarball, two .deb files and a wheel, in its subfolder `packages`.

The tarball and the wheel are also unpacked there, for the tests.
"""

import shutil
import subprocess
import sys
from pathlib import Path


def run(*command: str | Path) -> None:
    if status := subprocess.run(command).returncode:
        sys.exit(status)


build = Path(sys.argv[1]).resolve()
folder = build / "packages"
shutil.rmtree(folder, ignore_errors=True)
run("cpack", "--config", build / "CPackConfig.cmake", "-B", folder)
shutil.rmtree(folder / "_CPack_Packages")
(folder / "moved here").mkdir()
run("tar", "xf", *folder.glob("*.tar.gz"), "--strip-components=1", "-C", folder / "moved here")

pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
settings = [f"--config-settings=cmake.define.TILEWRIGHT_BUILT={build}", f"--config-settings=build-dir={build}/wheel"]
run(*pip, "wheel", "--no-build-isolation", "--no-deps", *settings, "-w", folder, Path(__file__).resolve().parents[1])
run(*pip, "install", "--no-deps", "--target", folder / "site", *folder.glob("*.whl"))
