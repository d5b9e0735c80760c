"""Writes first inputs for the three fuzzers into FOLDER/binary, FOLDER/tensor and FOLDER/onnx."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx.backend.test.case.node import collect_testcases

LARGEST_MODEL_BYTES = 3000
MODEL = """<ir_version: 8, opset_import: ["" : 17]>
main (float[8, 32] x, int64[2] at) => (float[8, 32] y, float[2, 32] z) { y = Relu(x)  z = Gather(x, at) }"""


def write_models(folder: Path) -> None:
    """ONNX's own test cases. Their small inputs become constants, as shapes and axes must be."""
    with np.errstate(all="ignore"):
        cases = collect_testcases()
    for case in cases:
        assert case.model and case.data_sets
        model = case.model
        for value, given in zip(model.graph.input, case.data_sets[0][0], strict=False):
            if value.type.HasField("tensor_type"):
                tensor = given if isinstance(given, onnx.TensorProto) else onnx.numpy_helper.from_array(np.array(given))
                tensor.name = value.name
                if tensor.ByteSize() < 100:
                    model.graph.initializer.append(tensor)
        # Without declared results, a changed model can be accepted.
        for value in model.graph.output:
            value.ClearField("type")
        if model.ByteSize() <= LARGEST_MODEL_BYTES:
            onnx.save(model, folder / case.name)
    model = onnx.parser.parse_model(MODEL)
    outside = model.graph.initializer.add(name="x", data_type=1, dims=[8, 32], data_location=onnx.TensorProto.EXTERNAL)
    for key, text in {"location": "data", "offset": "64", "length": "1024"}.items():
        outside.external_data.add(key=key, value=text)
    (folder / "external").write_bytes(model.SerializeToString())


def write_tensors(folder: Path) -> None:
    values = np.arange(6).reshape(2, 3)
    for number, kind in enumerate(["<f4", ">f8", "<f2", "<i8", ">i2", "u1", "?", "<u4"]):
        np.save(folder / f"{number}.npy", np.asarray(values, kind, order="CF"[number % 2]))
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    for number, (kind, extent) in enumerate({"F32": 2, "BF16": 4, "I64": 1, "BOOL": 8}.items()):
        header[kind] = {"dtype": kind, "shape": [1, extent], "data_offsets": [8 * number, 8 * number + 8]}
    text = json.dumps(header).encode()
    (folder / "all.safetensors").write_bytes(len(text).to_bytes(8, "little") + text + bytes(32))


def write_binaries(folder: Path) -> None:
    for old in (Path(__file__).parents[1] / "lit" / "exec" / "Inputs").glob("*.ttb"):
        shutil.copy(old, folder)
    source = folder / "model.onnx"
    onnx.save(onnx.parser.parse_model(MODEL), source)
    for number, option in enumerate(["--watch", "--target=n300"]):
        subprocess.run(["tt-compile", source, option, "-o", folder / f"{number}.ttb"], check=True)
    source.unlink()


if __name__ == "__main__":
    for name, write in {"binary": write_binaries, "tensor": write_tensors, "onnx": write_models}.items():
        (Path(sys.argv[1]) / name).mkdir(parents=True, exist_ok=True)
        write(Path(sys.argv[1]) / name)
