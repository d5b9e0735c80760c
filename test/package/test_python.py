"""The wheel's module, with NumPy."""

import gc
import subprocess
import sys
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
import tilewright

HERE = Path(__file__).parent
TYPES = {"f32": "float32", "f16": "float16", "bf16": ml_dtypes.bfloat16, "i1": "bool"}
TYPES |= {f"{u}i{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


def identity(folder, *types):
    arguments = ", ".join(f"%x{number}: tensor<{kind}>" for number, kind in enumerate(types))
    results = ", ".join(f"tensor<{kind}>" for kind in types)
    values = ", ".join(f"%x{number}" for number in range(len(types)))
    (folder / "m.mlir").write_text(f"func.func @main({arguments}) -> ({results}) {{ return {values} : {results} }}")
    return tilewright.compile(folder / "m.mlir")


@pytest.fixture(scope="module")
def scaler(tmp_path_factory):
    path = tmp_path_factory.mktemp("scaler") / "scaler.onnx"
    text = "main (float[rows, 3] values, float factor) => (float[rows, 3] y) { y = Mul(values, factor) }"
    onnx.save(onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 20]>' + text), path)
    return path


def test_every_type_comes_back(tmp_path):
    model = identity(tmp_path, *(f"2x3x{name}" for name in TYPES), "f32", "0x3xf32")
    inputs = [np.arange(-2, 4).reshape(2, 3).astype(kind) for kind in TYPES.values()]
    inputs += [np.array(2.5, np.float32), np.zeros((0, 3), np.float32)]
    outputs = model(*inputs)
    del model
    gc.collect()
    for got, given in zip(outputs, inputs, strict=True):
        assert (type(got), got.dtype, got.shape, got.tobytes()) == (
            np.ndarray,
            given.dtype,
            given.shape,
            given.tobytes(),
        )
        assert got.flags.writeable


def test_anything_like_an_array_is_taken(scaler, tmp_path):
    values = np.arange(6, dtype=np.float32).reshape(2, 3)
    tilewright.compile(scaler, {"values": values}, output=tmp_path / "kept.ttb")
    model = tilewright.load(tmp_path / "kept.ttb")
    assert repr(model.entries["main"]) == "main(values: f32[2, 3], factor: f32[]) -> (y: f32[2, 3])"
    frozen = np.frombuffer(values.tobytes(), np.float32).reshape(2, 3)
    misaligned = np.frombuffer(b" " + values.tobytes(), np.float32, offset=1).reshape(2, 3)
    for form in (
        np.asfortranarray(values),
        values.astype(">f4"),
        values.astype(int),
        values.tolist(),
        frozen,
        misaligned,
    ):
        for factor in (2, np.float32(2)):
            np.testing.assert_array_equal(model(form, factor=factor), 2 * values)


def test_errors_are_the_tools_own(scaler, tmp_path):
    with pytest.raises(tilewright.Error, match="values: error: dimension 'rows' is symbolic"):
        tilewright.compile(scaler)
    with pytest.raises(tilewright.Error, match="unknown precision 'f8'"):
        tilewright.compile(scaler, dims={"rows": 1}, precision="f8")
    with pytest.raises(tilewright.Error, match="absent.ttb: cannot read"):
        tilewright.load(tmp_path / "absent.ttb")
    with pytest.raises(TypeError, match="a torch.nn.Module or a JAX function"):
        tilewright.compile(3, [1])
    model = tilewright.compile(scaler, dims={"rows": 1})
    for inputs, message in [
        ({"value": [[1, 2, 3]], "factor": 1}, "did you mean 'values'"),
        ({"values": [1, 2, 3], "factor": 1}, r"input 'values' must be f32\[1, 3\], not i64\[3\]"),
        ({"values": [[1, 2, 3]], "factor": 0.1}, "converting f64 to f32 would change element 0"),
        ({"values": [[1, 2, 3]]}, r"input 'factor', f32\[\], is missing"),
    ]:
        with pytest.raises(tilewright.Error, match=message):
            model(**inputs)
    for value in (None, "text", 1j):
        with pytest.raises(TypeError, match="input 1 must be an array of floats"):
            model([[1, 2, 3]], value)


def test_calls_are_enqueued_with_state_on_the_device():
    model = tilewright.compile(HERE / "counter.mlir")
    model.entries["start"]([10, 20, 30])
    model.set("step", [1, 2, 3])
    calls = [model.entries["add"].enqueue(outputs=["real"]) for _ in range(3)]
    assert [call.result().tolist() for call in reversed(calls)] == [[13, 26, 39], [12, 24, 36], [11, 22, 33]]
    assert calls[0].cycles > 0
    with pytest.raises(tilewright.Error, match="index 3 is out of range"):
        model.entries["pick"]([3], [1, 2, 3])
    with ThreadPoolExecutor(4) as pool:
        sums = pool.map(lambda n: model.entries["add"]([n] * 3, [n] * 3)[0].tolist(), range(16))
    assert list(sums) == [[2 * n] * 3 for n in range(16)]


def test_enqueue_takes_keywords(scaler):
    model = tilewright.compile(scaler, dims={"rows": 1})
    for enqueue in (model.enqueue, model.entries["main"].enqueue):
        for call in (
            enqueue(values=[[1, 2, 3]], factor=2),
            enqueue([[[1, 2, 3]]], factor=2, outputs=["y"]),
            enqueue({"factor": 2}, ["y"], values=[[1, 2, 3]]),
        ):
            assert call.result().tolist() == [[2, 4, 6]]
        with pytest.raises(tilewright.Error, match="input 'factor' is given twice"):
            enqueue({"factor": 2}, factor=3, values=[[1, 2, 3]])
        with pytest.raises(TypeError, match="go in the dictionary"):
            enqueue(outputs=np.ones(3))


def test_a_model_can_be_tuned(scaler, capsys):
    model = tilewright.compile(scaler, dims={"rows": 1}, tune=True, options=["--verbose"])
    assert "modelled cycles; kept" in capsys.readouterr().err
    assert model([[1, 2, 3]], 2).tolist() == [[2, 4, 6]]


def test_a_watched_model_warns_of_a_nan(scaler):
    model = tilewright.compile(scaler, dims={"rows": 1}, options=["--watch"])
    with pytest.warns(RuntimeWarning, match="node 'Mul:y' meets a NaN"):
        np.testing.assert_array_equal(model([[1, np.nan, 3]], 2), [[2, np.nan, 6]])
    with warnings.catch_warnings(action="error"):
        assert model([[1, 2, 3]], 2).tolist() == [[2, 4, 6]]


def test_a_call_releases_the_interpreter():
    model = tilewright.load(HERE / "../lit/exec/Inputs/version1.ttb", tilewright.Device(timeout=1))
    endless = np.full((2, 3), -1000002, np.int32)
    may_run, seen, has_returned = threading.Event(), [], False
    thread = threading.Thread(target=lambda: may_run.wait() and seen.append(has_returned))
    thread.start()
    # Now no other thread runs unless this one lets go.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        may_run.set()
        with pytest.raises(tilewright.Error, match="did not finish"):
            model(endless)
        has_returned = True
    finally:
        sys.setswitchinterval(interval)
        thread.join()
    assert seen == [False]


def test_python_copies_neither_inputs_nor_outputs(tmp_path):
    model, values = identity(tmp_path, "256x256xf32"), np.ones((256, 256), np.float32)
    tracemalloc.start()
    result = model(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 16 and not result.flags.owndata and result.sum() == values.size


def test_the_types_are_declared(packages, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(
        "import tilewright\nname: int = tilewright.load('a').entries['b'].inputs[0].name\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    done = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": packages / "site"}, capture_output=True, text=True)
    assert 'expression has type "str", variable has type "int"' in done.stdout and "Found 1 error" in done.stdout
