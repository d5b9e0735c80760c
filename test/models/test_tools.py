"""What build scripts and people at terminals rely on: depfiles, equal bytes, help, suggestions and progress."""

import os
import pty
import resource
import shlex
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from harness import ToolError, build, normal, tool

TOOLS = ["tt-accuracy", "tt-compile", "tt-exec", "tt-lsp-server", "tt-objdump", "tt-opt"]
RNG = np.random.default_rng(0)


def save_layers(path, **options):
    weights = {f"w{number}": normal(RNG, 96, 96) for number in range(3)}
    body = "a = MatMul(x, w0) b = Softmax(a) c = MatMul(b, w1) d = Gelu(c) y = MatMul(d, w2)"
    model = build(body, {"x": normal(RNG, 33, 96)}, weights)
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, **options)


def test_make_follows_the_depfile_to_external_weights(tmp_path):
    save_layers(tmp_path / "a b#$" / "model.onnx", save_as_external_data=True, location="the weights.bin")
    (tmp_path / "target.json").write_text('{"mesh": [1, 2]}')
    (tmp_path / "Makefile").write_text(
        "out.ttb:\n\ttt-compile 'a b#$$/model.onnx' --target=target.json -o $@ --depfile=out.d\n-include out.d\n"
    )
    done = subprocess.run(["make", "-s"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout + done.stderr == ""
    for name in ("a b#$/model.onnx", "a b#$/the weights.bin", "target.json"):
        assert subprocess.run(["make", "-q"], cwd=tmp_path).returncode == 0
        os.utime(tmp_path / name, (0, (tmp_path / "out.ttb").stat().st_mtime + 1))
        assert subprocess.run(["make", "-q"], cwd=tmp_path).returncode == 1, name
        os.utime(tmp_path / name, (0, 1))
    with pytest.raises(ToolError, match="writing it would overwrite the model"):
        tool("tt-compile", tmp_path / "a b#$/model.onnx", "-o", tmp_path / "a b#$/the weights.bin")


def save_odd(folder, letter):
    """A model whose folder and weights have this in their names. Returns its two files."""
    model = folder / f"a{letter}b" / "model.onnx"
    model.parent.mkdir()
    layer = build("y = Add(x, w)", {"x": normal(RNG, 32)}, {"w": normal(RNG, 32)})
    onnx.save(layer, model, save_as_external_data=True, location=f"w{letter}1", size_threshold=0)
    return model, model.with_name(f"w{letter}1")


BUILD_FILES = {
    "make": ("Makefile", "OUT := {0}\nall: $(OUT)\n$(subst %,\\%,$(OUT)):\n\tsh run.sh\n-include out.d\n"),
    "ninja": ("build.ninja", "rule r\n command = sh run.sh\n depfile = out.d\n deps = gcc\nbuild {0}: r\n"),
}


@pytest.mark.parametrize("builder", BUILD_FILES)
@pytest.mark.parametrize(
    ("here", "letters", "output"),
    [("", ":", "o"), ("", "=", "lr=1"), ("", ";|*?[%&'(\t", "50%"), ("x;=y", "", "o"), ("x=y", ":=", "o")],
)
def test_a_depfile_names_any_path(tmp_path, builder, here, letters, output):
    folder = tmp_path / here
    folder.mkdir(exist_ok=True)
    files = save_odd(folder, letters)
    model = shlex.quote(str(files[0].relative_to(folder)))
    (folder / "run.sh").write_text(f"echo >> runs; tt-compile {model} --emit=tt -o {output} --depfile=out.d")
    (folder / BUILD_FILES[builder][0]).write_text(BUILD_FILES[builder][1].format(output))

    def runs_so_far():
        subprocess.run([builder], cwd=folder, capture_output=True, check=True)
        return len((folder / "runs").read_text())

    assert [runs_so_far(), runs_so_far()] == [1, 1]
    for count, path in enumerate(files, 2):
        os.utime(path, (0, (folder / output).stat().st_mtime + 1))
        assert runs_so_far() == count
        os.utime(path, (0, 1))
        assert runs_so_far() == count


def test_a_plain_depfile_has_one_rule(tmp_path):
    model, weights = save_odd(tmp_path, "")
    tool("tt-compile", model, "--emit=tt", "-o", tmp_path / "a=b", f"--depfile={tmp_path / 'd'}", "--plain-depfile")
    assert (tmp_path / "d").read_text() == f"{tmp_path}/a=b: \\\n  {model} \\\n  {weights}\n{model}:\n{weights}:\n"


@pytest.mark.parametrize(
    ("command", "capacity", "message"),
    [
        (["tt-compile", "m.mlir", "-o", "out"], 100, "cannot write: File too large; set TMPDIR"),
        (["tt-compile", "m.mlir", "--emit=tt", "-o", "out"], 10, "out: cannot write: File too large"),
        (["tt-opt", "m.mlir", "-o", "out"], 10, "tt-opt: error: out: cannot write: File too large"),
        (["tt-opt", "m.mlir", "-o", "/dev/full"], 10, "tt-opt: error: /dev/full: cannot write: No space left"),
        (["tt-opt", "m.mlir"], 10, "tt-opt: error: cannot write: No space left"),
    ],
)
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, command, capacity, message):
    (tmp_path / "m.mlir").write_text(
        "func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> { return %x : tensor<3xf32> }"
    )
    (tmp_path / "out").write_text("earlier")
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=os.environ | {"TMPDIR": str(tmp_path)},
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (capacity, capacity)),
        )
    assert done.returncode == 1 and message in done.stderr and "LLVM" not in done.stderr
    assert sorted(os.listdir(tmp_path)) == ["m.mlir", "out"] and (tmp_path / "out").read_text() == "earlier"


@pytest.mark.parametrize("options", [["--precision=bf16", "--watch"], ["--target=t3000"]])
def test_the_bytes_depend_on_neither_path_nor_threads(tmp_path, options):
    first, second = tmp_path / "model.onnx", tmp_path / "elsewhere" / "renamed.onnx"
    save_layers(first)
    second.parent.mkdir()
    shutil.copy(first, second)
    tool("tt-compile", first, "-o", tmp_path / "a.ttb", *options)
    one_core = {min(os.sched_getaffinity(0))}
    command = ["tt-compile", second.name, "-o", "../b.ttb", *options]
    subprocess.run(command, cwd=second.parent, check=True, preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert (tmp_path / "a.ttb").read_bytes() == (tmp_path / "b.ttb").read_bytes()


def test_shapes_bind_symbolic_dimensions(tmp_path):
    text = """main (float[batch, 3] values, float[batch, ?] others) => (float[batch, ?] y)
              { y = Concat<axis=1>(values, others) }"""
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 20]>' + text), tmp_path / "m.onnx")

    def imported(*options):
        return tool("tt-compile", tmp_path / "m.onnx", "--emit=tt", *options)

    assert "tensor<5x10xf32>" in imported("--shape=5,3", "--shape=others=5,7")
    for options, message in [
        (["--shape=5,3", "--shape=4,7"], r"others: error: shape \[4, 7\] does not fit: dimension 'batch' is 5"),
        (["--shape=5,4"], "dimension 'values.1' is 3"),
        (["--shape=5"], "the input has 2 dimensions"),
        (["--shape=valeus=5,3"], r"did you mean 'values'"),
        (["--dim=bacth=5"], r"did you mean 'batch'"),
        (["--shape=5,x"], "with whole numbers"),
    ]:
        with pytest.raises(ToolError, match=message):
            imported(*options)


@pytest.mark.parametrize("name", TOOLS)
def test_help_is_short_and_a_typing_error_gets_a_suggestion(name):
    assert tool(name, "--version").startswith(f"{name} (Tilewright) 0.")
    lines = tool(name, "--help").splitlines()
    assert 5 < len(lines) <= 48 and max(map(len, lines)) <= 120
    with pytest.raises(ToolError, match="(?i)did you mean '--version'"):
        tool(name, "--verison")


def on_terminal(*command, **options):
    """Starts a tool whose standard error stream is a terminal, and yields what appears there."""
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}, **options) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                yield process, chunk.decode()
        except OSError:  # The other end is closed.
            pass
    os.close(ours)


def test_a_waiting_compiler_shows_progress_and_erases_it(tmp_path):
    shown = ""
    for process, chunk in on_terminal("tt-compile", "-", "-o", tmp_path / "a.ttb", stdin=subprocess.PIPE):
        shown += chunk
        if "reading -" in shown and not process.stdin.closed:
            process.stdin.write(b"func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> { return %x : tensor<3xf32> }")
            process.stdin.close()
    assert process.returncode == 0 and shown.endswith("\r\x1b[K") and "\n" not in shown


def test_a_long_run_shows_progress_only_on_a_terminal():
    adder = os.path.join(os.path.dirname(__file__), "../lit/exec/Inputs/version1.ttb")
    endless = ["tt-exec", adder, "--input=[-1000002]", "--timeout=2"]
    with subprocess.Popen(endless, stderr=subprocess.PIPE, text=True) as piped:
        shown = "".join(chunk for _, chunk in on_terminal(*endless))
        assert piped.stderr.read().startswith("tt-exec: error: ")
    assert "running call 1 of 1 on sim\r\x1b[Ktt-exec: error: " in shown


def test_a_stage_without_its_weights_is_refused(rng, tmp_path):
    inputs = {"x": normal(rng, 4, 64)}
    onnx.save(build("y = MatMul(x, w)", inputs, {"w": normal(rng, 64, 64)}), tmp_path / "model.onnx")
    text = tool("tt-compile", tmp_path / "model.onnx", "--emit=tensix")
    (tmp_path / "cut.mlir").write_text(text[: text.index("{-#")])
    with pytest.raises(ToolError, match="the file lacks the data of"):
        tool("tt-compile", tmp_path / "cut.mlir", "-o", tmp_path / "model.ttb")
    assert not (tmp_path / "model.ttb").exists()
