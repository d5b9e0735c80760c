"""How tt-compile reads an ONNX file, and what it says of a wrong one."""

import subprocess

import harness
import numpy as np
import onnx
import pytest


def parse(text, opset=20):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "own" : 1]> main {text}')


def imported(path, *flags):
    return harness.tool("tt-compile", path, "--emit=tt", *flags)


def refusal(path, *flags):
    """The lines of the message, without the file's name."""
    output = path.with_suffix(".ttb")
    command = ["tt-compile", path, "-o", output, *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stdout, output.exists()) == (1, "", False)
    return [line.removeprefix(f"{path}: ") for line in done.stderr.splitlines()]


@pytest.fixture
def save(tmp_path):
    def write(model):
        (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
        return tmp_path / "model.onnx"

    return write


def test_missing_file(tmp_path):
    assert refusal(tmp_path / "none.onnx") == ["error: cannot read the model: No such file or directory"]


def test_truncated_files(save):
    path = save(parse("(float[4] x) => (float[4] y) { y = Relu(x) }"))
    whole = path.read_bytes()
    for content in (b"", whole[:2], whole[: len(whole) // 2], whole[:-1], b"<!DOCTYPE html>"):
        path.write_bytes(content)
        assert refusal(path) == ["error: this is not an ONNX model, or it is truncated"]


def test_every_problem_in_one_run(save):
    path = save(
        parse("""(float[4] x, float[batch] z) => (float[4] y) {
        [first] a = Det(x)
        [unaffected] b = Neg(a)
        [second] c = Optional(b)
        [again] e = Optional(x)
        [third] d = own.Thing(z)
        [fourth] y = Relu<alpha=1.0>(x) }""")
    )
    assert refusal(path) == [
        "z: error: dimension 'batch' is symbolic; bind it with --dim batch=N, or =LOW..HIGH if it is to vary",
        "first: error: operator Det is not supported; express it in the operators of docs/operators.md, or end the "
        "model before it",
        "second: error: operator Optional is not supported; keep to plain tensors (2 such nodes)",
        "third: error: operator own.Thing is not supported; define it as a function in the model",
        "fourth: error: attribute 'alpha' of Relu is not supported; docs/operators.md lists the limits",
    ]


def test_symbolic_dimensions(save):
    path = save(parse("(float[batch, ?] x) => (float[batch, ?] y) { y = Relu(x) }"))
    assert "tensor<2x7xf32>" in imported(path, "--dim=batch=2", "--dim=x.1=7")
    assert refusal(path, "--dim=batch=2") == [
        "x: error: dimension 'x.1' is symbolic; bind it with --dim x.1=N, or =LOW..HIGH if it is to vary"
    ]
    assert refusal(path, "--dim=batch=2", "--dim=x.1=7", "--dim=n=1") == [
        "error: no input has a dimension 'n'; the symbolic ones are: batch, x.1"
    ]
    assert refusal(path, "--dim=batch=3000000000", "--dim=x.1=7") == [
        "x: error: shape [3000000000, 7] is too large for any device"
    ]


def test_shape_arithmetic_leaves_no_trace(save):
    text = """(float[n, 6] x) => (float[?] y) <int64[1] zero = {0}, int64[1] six = {6}> {
        shape = Shape(x) rows = Gather(shape, zero) size = Mul(rows, six) y = Reshape(x, size) }"""
    lines = imported(save(parse(text)), "--dim=n=5").splitlines()
    assert [line.strip() for line in lines[2:-3]] == ["%0 = tt.reshape %arg0 : (tensor<5x6xf32>) -> tensor<30xf32>"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Add(x, missing)", "Add:y: error: nothing defines input 'missing'"),
        ("y = Add(x, a) a = Neg(y)", "Add:y: error: the node depends on a cycle in the graph"),
        ("y = Neg(x) y = Abs(x)", "y: error: the model defines this tensor twice"),
        ("a = Neg(x)", "y: error: nothing defines this output"),
        ("y = IsNaN(x)", "y: error: the graph computes 'tensor<2x3xi1>', which is not what it declares"),
        ("y = Add(x)", "Add:y: error: input 1 of Add is missing"),
        ("y = Neg(x, x)", "Neg:y: error: Neg takes at most 1 inputs"),
        ("y, z = Neg(x)", "Neg:y: error: output 1 of Neg is not supported; leave it out"),
        ("y = Concat(x, x)", "Concat:y: error: Concat needs an integer as attribute 'axis'"),
        ("y = Softmax<axis=2>(x)", "Softmax:y: error: axis 2 is out of range for 2 dimensions"),
        ("y = MatMul(x, x)", "MatMul:y: error: cannot multiply matrices of shapes [2, 3] and [2, 3]"),
        ("y = Gather(x, five)", "Gather:y: error: index 5 is out of range for a dimension of extent 2"),
        ("y = Reshape(x, five)", "Reshape:y: error: cannot reshape [2, 3] to [5]"),
        ("y = Unsqueeze(x, n)", "Unsqueeze:y: error: input 'n' of Unsqueeze must be a constant"),
        ("y = Cast<to=8>(x)", "Cast:y: error: ONNX data type 8 is not supported"),
        (
            "d = Cast<to=11>(x) e = Exp(d) y = Cast<to=1>(e)",
            "Exp:e: error: the device has no arithmetic on 64-bit floats",
        ),
        ("y = Cast<to=22>(x)", "y: error: an output cannot hold 'i4'"),
        ("a = Cast<to=22>(x) y = Neg(a)", "Neg:y: error: Neg does not take floats of 8 bits or fewer, or integers"),
        ("y = SequenceConstruct(x)", "y: error: an output cannot be a sequence"),
        ("s = SequenceConstruct(x) y = Neg(s)", "Neg:y: error: Neg got a sequence in place of a tensor"),
        ("s = SequenceConstruct(x) y = SequenceAt(s, five)", "SequenceAt:y: error: position 5 is out of range"),
        (
            'y = Gelu<approximate="fast">(x)',
            "Gelu:y: error: approximate 'fast' is not supported; use one of none, tanh",
        ),
        ('y = Einsum<equation="ijk">(x)', "Einsum:y: error: term 'ijk' does not suit shape [2, 3]"),
        ('y = Einsum<equation="ij->ik">(x)', "Einsum:y: error: each label of the result must be distinct"),
        ("y = If(n)", "If:y: error: the condition must be one boolean"),
    ],
)
def test_wrong_graphs(save, body, message):
    model = parse(f"(float[2, 3] x, int64[2] n) => (float[2, 3] y) <int64[1] five = {{5}}> {{ {body} }}")
    (line,) = refusal(save(model))
    assert line.startswith(message)


def test_a_stale_shape_is_ignored(save):
    path = save(parse("(float[n, 6] x) => (float[1, 6, 1] y) { y = Relu(x) }"))
    assert "-> (tensor<3x6xf32>" in imported(path, "--dim=n=3")


def test_one_message_names_the_cause_for_all_its_nodes(save):
    text = """(float[6] x, int64[2] n) => (float[?, ?] y, float[?, ?] z) {
        a = Abs(n) b = Neg(n) y = Unsqueeze(x, a) z = Unsqueeze(x, b) }"""
    assert refusal(save(parse(text))) == [
        "Unsqueeze:y: error: input 'a' of Unsqueeze must be a constant, since it is needed at compile time, "
        "but it depends on the values of the model's input 'n' (2 such nodes)"
    ]


def test_an_opset_from_the_future(save):
    (line,) = refusal(save(parse("(float[4] x) => (float[4] y) { y = Relu(x) }", opset=99)))
    assert line.startswith("error: opset 99 is not supported")


def test_a_function_that_calls_itself(save):
    text = """(float[4] x) => (float[4] y) { y = own.Again(x) }
        <domain: "own", opset_import: ["own" : 1]> Again (x) => (y) { a = own.Again(x) y = own.Again(a) }"""
    (line,) = refusal(save(parse(text)))
    assert line.endswith("at most 64 deep")


WEIGHTS = np.arange(20000, dtype=np.float32)


def weighted(**external):
    model = parse("(float[20000] x) => (float[20000] y) { y = Add(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHTS, "w"))
    if external:
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], **external)
        model.graph.initializer[0].ClearField("raw_data")
    return model


def test_a_short_initializer(save):
    model = weighted()
    model.graph.initializer[0].raw_data = bytes(12)
    assert refusal(save(model)) == ["w: error: the tensor holds 12 bytes, but 'tensor<20000xf32>' takes 80000"]


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data(save, tmp_path, offset):
    (tmp_path / "w.bin").write_bytes(bytes(offset) + WEIGHTS.tobytes())
    assert WEIGHTS.tobytes().hex().upper() in imported(save(weighted(location="w.bin", offset=offset)))


def test_links_into_one_store(save, tmp_path):
    (tmp_path / "blob").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "m.onnx").symlink_to(save(weighted(location="w.bin")))
    (tmp_path / "snapshot" / "w.bin").symlink_to(tmp_path / "blob")
    assert WEIGHTS.tobytes().hex().upper() in imported(tmp_path / "snapshot" / "m.onnx")


OUTSIDE = "must be a file in the model's folder, or an absolute path that --external-data repeats"


@pytest.mark.parametrize(
    ("external", "message"),
    [
        ({"location": "none.bin"}, "cannot be read: No such file or directory"),
        ({"location": "w.bin", "offset": 4}, "is truncated"),
        ({"location": "w.bin", "length": 4}, "needs a numeric offset and a length of 80000 bytes"),
        ({"location": "../outside.bin"}, OUTSIDE),
        ({"location": "{root}/outside.bin"}, OUTSIDE),
        ({"location": "link.bin"}, OUTSIDE),
    ],
)
def test_wrong_external_data(tmp_path, external, message):
    folder = tmp_path / "model"
    folder.mkdir()
    for path in (folder / "w.bin", tmp_path / "outside.bin"):
        path.write_bytes(WEIGHTS.tobytes())
    (folder / "link.bin").symlink_to(tmp_path / "outside.bin")
    location = external["location"].format(root=tmp_path)
    (folder / "m.onnx").write_bytes(weighted(**external | {"location": location}).SerializeToString())
    assert refusal(folder / "m.onnx") == [f"w: error: external data '{location}' {message}"]
