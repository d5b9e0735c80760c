"""The tarball and the .deb files. The examples of the docs use them further."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import build

BASE_LIBRARIES = re.compile(r"lib(c|gcc_s|m|stdc\+\+|z)\.so\.\d+")


def output_of(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def configure(folder, prefix, text, *options):
    header = "cmake_minimum_required(VERSION 3.20)\nproject(User C)\n"
    (folder / "CMakeLists.txt").write_text(header + text)
    command = ["cmake", "-S", folder, "-B", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options]
    return subprocess.run(command, capture_output=True, text=True)


def test_nothing_is_loaded_from_the_system_but_its_base(packages):
    prefix = packages / "moved here"
    for file in ("bin/tt-exec", "lib/libtilewright.so", "libexec/tilewright-tools"):
        for name, path in re.findall(r"(\S+) => (.*?)(?: \(0x\w+\))?$", output_of("ldd", prefix / file), re.MULTILINE):
            assert BASE_LIBRARIES.fullmatch(name) or Path(path).resolve().is_relative_to(prefix), (file, name, path)


def test_every_tool_runs_through_a_link_and_without_an_environment(packages, tmp_path):
    tools = sorted((packages / "moved here" / "bin").iterdir())
    scripts = {script.name for script in (packages / "site" / "bin").iterdir()}
    assert scripts == {"tt-generate", *(tool.name for tool in tools)}
    for number, tool in enumerate(tools):
        (tmp_path / str(number)).symlink_to(tool)
        assert output_of(tmp_path / str(number), "--version", env={}).startswith(f"{tool.name} (Tilewright)")


def test_the_library_exports_only_the_c_interface(packages):
    prefix = packages / "moved here"
    exported = re.findall(r" [^A] (\w+)", output_of("nm", "-D", "--defined-only", prefix / "lib/libtilewright.so"))
    declared = re.findall(r"^\w.*\b(tw_\w+)\(", (prefix / "include/tilewright/tilewright.h").read_text(), re.MULTILINE)
    assert sorted(exported) == sorted(declared)


def test_the_runtime_is_small_and_stands_alone(packages, tmp_path):
    [runtime] = packages.glob("tilewright-runtime_*.deb")
    [compiler] = packages.glob("tilewright_*.deb")
    assert output_of("dpkg-deb", "--field", compiler, "Depends").startswith("tilewright-runtime (= ")
    output_of("dpkg-deb", "--extract", runtime, tmp_path)
    assert sum(file.lstat().st_size for file in (tmp_path / "usr").rglob("*") if not file.is_dir()) < 5e6
    output_of(tmp_path / "usr/bin/tt-exec", "--self-test", cwd=tmp_path)
    assert configure(tmp_path, tmp_path / "usr", "find_package(Tilewright 0.1 REQUIRED)").returncode == 0
    refused = configure(tmp_path, tmp_path / "usr", "find_package(Tilewright REQUIRED COMPONENTS compiler)")
    assert "lacks the component 'compiler'" in " ".join(refused.stderr.split())


def test_the_wheel_is_small(packages):
    [wheel] = packages.glob("*.whl")
    assert wheel.stat().st_size < 100e6


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_model_is_rebuilt_when_its_weights_change(packages, tmp_path, generator):
    model = build("y = Add(x, w)", {"x": np.zeros(512, np.float32)}, {"w": np.ones(512, np.float32)})
    onnx.save(model, tmp_path / "my model.onnx", save_as_external_data=True, location="weights")
    text = (
        'find_package(Tilewright REQUIRED)\ntilewright_add_model(sum SOURCES "my model.onnx" OUTPUT in/sum.ttb TUNE)\n'
    )
    assert configure(tmp_path, packages / "moved here", text, "-G", generator).returncode == 0
    binary = tmp_path / "build/in/sum.ttb"

    def compiles():
        return "Compiling the model sum" in output_of("cmake", "--build", tmp_path / "build")

    assert compiles() and not compiles()
    np.full(512, 5, np.float32).tofile(tmp_path / "weights")
    os.utime(tmp_path / "weights", (0, binary.stat().st_mtime + 1))
    assert compiles()
    output_of(packages / "moved here/bin/tt-exec", binary, "--input=[1]", "--expect=[6]")
