"""tt-exec against the safetensors package, and inputs of another type than the model's."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from harness import ToolError, build, tool
from safetensors.numpy import load_file, save_file

INPUTS = {
    "flag": np.array([True, False, True]),
    "brain": np.array([[1.5, -3e38, np.inf]], ml_dtypes.bfloat16),
    "real": np.array([0.25, -7.0], np.float32),
    "wide": np.array(2**40 + 1),
    "none": np.zeros((0, 3), np.int32),
    "small": np.array([3, 255], np.uint8),
}


@pytest.fixture(scope="module")
def copier(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copier")
    body = " ".join(f"{name}_out = Identity({name})" for name in INPUTS)
    onnx.save(build(body, INPUTS, outputs=[f"{name}_out" for name in INPUTS]), folder / "copier.onnx")
    tool("tt-compile", folder / "copier.onnx", "-o", folder / "copier.ttb")
    return folder / "copier.ttb"


def copy(copier, folder, *options, **changes):
    save_file(INPUTS | changes, folder / "in.safetensors", metadata={"format": "np"})
    tool("tt-exec", copier, f"--input={folder}/in.safetensors", f"--output={folder}/out.safetensors", *options)
    return {name.removesuffix("_out"): value for name, value in load_file(folder / "out.safetensors").items()}


def describe(tensors):
    return {name: (value.dtype, value.shape, value.tobytes()) for name, value in tensors.items()}


def test_one_file_holds_all_inputs_and_one_all_outputs(copier, tmp_path):
    assert describe(copy(copier, tmp_path, unused=np.ones(2))) == describe(INPUTS)


def test_named_files_go_first(copier, tmp_path):
    save_file({"any name": np.array([8, 9], np.float32)}, tmp_path / "one.safetensors")
    outputs = copy(copier, tmp_path, f"--input=real={tmp_path}/one.safetensors", f"--output=wide_out={tmp_path}/w.npy")
    assert outputs["real"].tolist() == [8, 9] and "wide" not in outputs
    assert np.load(tmp_path / "w.npy") == INPUTS["wide"]


def test_a_lossless_difference_of_type_is_converted(copier, tmp_path):
    types = {"flag": np.int64, "brain": np.float64, "real": np.float16, "wide": np.uint64, "small": ml_dtypes.bfloat16}
    changes = {name: INPUTS[name].astype(kind) for name, kind in types.items()}
    assert describe(copy(copier, tmp_path, **changes)) == describe(INPUTS)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("real", np.array([1, 0.1]), "f64 to f32 would change element 1, which is 0.1"),
        ("real", np.array([2**24 + 1, 0]), "i64 to f32 would change element 0, which is 16777217"),
        ("brain", np.array([[1, 1, 257]], np.float32), "f32 to bf16 would change element 2"),
        ("wide", np.array(2**63, np.uint64), "u64 to i64 would change element 0, which is 9223372036854775808"),
        ("small", np.array([1, -1], np.int8), "i8 to u8 would change element 1"),
        ("small", np.array([np.nan, 1]), "f64 to u8 would change element 0"),
        ("flag", np.array([0, 1, 2]), "i64 to bool would change element 2"),
    ],
)
def test_a_lossy_one_is_refused_by_name(copier, tmp_path, name, value, message):
    with pytest.raises(ToolError, match=f"input '{name}' .*{message}"):
        copy(copier, tmp_path, **{name: value})
    assert not (tmp_path / "out.safetensors").exists()


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("[]", "not a JSON object"),
        ('{"real": 3}', "needs a dtype"),
        ('{"real": {"dtype": "F32", "shape": [-2], "data_offsets": [0, 8]}}', "needs a dtype"),
        ('{"real": {"dtype": "F32", "shape": [2], "data_offsets": [4, 12]}}', "lies at 4 to 12"),
        ('{"real": {"dtype": "F32", "shape": [1], "data_offsets": [4, 8]}}', "leave a gap"),
        ('{"real": {"dtype": "F32", "shape": [3], "data_offsets": [0, 8]}}', "has 8 bytes"),
        ('{"real": {"dtype": "F8_E4M3", "shape": [8], "data_offsets": [0, 8]}}', "unsupported type F8_E4M3"),
    ],
)
def test_a_damaged_file_is_refused(copier, tmp_path, header, message):
    (tmp_path / "bad.safetensors").write_bytes(len(header).to_bytes(8, "little") + header.encode() + bytes(8))
    with pytest.raises(ToolError, match=f"bad.safetensors: .*{message}"):
        copy(copier, tmp_path, f"--input=real={tmp_path}/bad.safetensors")
