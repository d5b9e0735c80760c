"""ONNX's branches and loops, and recurrent layers, where they run on the device."""

import json
import re

import numpy as np
import onnx
import pytest
from harness import TOLERANCES, ToolError, build, check, compare, devices, ints, normal, reference, run, tool
from ranges import Binary, declare

HALVING = """y, all = Loop(most, yes, x) <body = step (int64 i, bool go, float[3, 40] h)
    => (bool on, float[3, 40] next, float[40] shown) {
  next = Mul(h, half) top = ReduceMax<keepdims=0>(next) on = Greater(top, half) shown = Gather(next, row) }>"""
HALVING_WEIGHTS = {"yes": np.bool_(True), "half": np.float32(0.5), "row": np.int64(1)}


def text_of(model, folder, *flags):
    onnx.save(model, folder / "model.onnx")
    return tool("tt-compile", folder / "model.onnx", *flags)


def layer(rng, kind, steps, attributes=""):
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[kind] * 8
    directions = 2 if "bidirectional" in attributes else 1
    weights = {name: normal(rng, directions, gates, width, scale=0.3) for name, width in [("w", 5), ("r", 8)]}
    return f"y, last = {kind}<hidden_size=8{attributes}>", {"x": normal(rng, steps, 2, 5)}, weights


@pytest.mark.parametrize(("most", "target"), [(50, "n150"), (2, "t3000")])
def test_a_loop_that_its_data_ends(rng, most, target):
    weights = {"most": np.int64(most), **HALVING_WEIGHTS}
    check(HALVING, {"x": normal(rng, 3, 40, scale=4)}, weights, outputs=("y", "all"), exact=True, target=target)


def test_a_count_from_an_input_needs_a_bound_to_collect(rng):
    inputs = {"x": normal(rng, 3, 40, scale=100), "most": np.array(4)}
    model = build(HALVING, inputs, HALVING_WEIGHTS, ("y", "all"))
    with pytest.raises(ToolError, match="nothing bounds its steps; pass --bound 'Loop:y=N'"):
        run(model, inputs)
    compare(run(model, inputs, flags=["--bound=4"], worker_rows=1).outputs[1], reference(model, inputs)[1], 0)
    with pytest.raises(ToolError, match="step 3 exceeds the bound 3 of node 'Loop:y'"):
        run(model, inputs, flags=["--bound=3"])


def test_an_index_fails_the_call_only_in_the_branch_that_is_taken(rng):
    body = """first = Gather(x, j) y = If<then_branch = yes () => (float[3] a) { a = Gather(x, i) },
                                         else_branch = no () => (float[3] b) { b = Neg(first) }>(c)"""
    inputs = {"x": normal(rng, 4, 3), "i": np.array(9), "j": np.array(1), "c": np.array(False)}
    check(body, inputs, exact=True)
    with pytest.raises(ToolError, match=r"index 9 is out of range .* in node '.*Gather:a'"):
        run(build(body, inputs), {**inputs, "c": np.array(True)})


@pytest.mark.parametrize("picks", [False, True])
def test_branches_of_different_shapes(rng, picks):
    body = """t = If<then_branch = yes () => (float[N, 3] a) { a = Compress<axis=0>(x, keep) },
                     else_branch = no () => (float[3, 4] b) { b = Transpose(x) }>(c) y = Softmax<axis=0>(t)"""
    check(body, {"x": normal(rng, 4, 3), "keep": np.array([True, False, False, True]), "c": np.array(picks)})


def test_an_extent_from_data_is_checked_in_each_step(rng):
    body = """y = Loop(n, "", first) <body = step (int64 i, bool go, float[2] h) => (bool on, float[2] next) {
        on = Identity(go) start = Mul(i, two) end = Add(start, two) next = Slice(x, start, end) }>"""
    inputs = {"x": normal(rng, 7), "first": normal(rng, 2), "n": np.array(3)}
    check(body, inputs, {"two": ints(2)}, exact=True)
    with pytest.raises(ToolError, match=r"node 'Loop:y' needs .* to equal 2"):
        run(build(body, inputs, {"two": ints(2)}), {**inputs, "n": np.array(4)})


@pytest.mark.parametrize(
    ("kind", "precision", "attributes"), [("LSTM", "bf16", ""), ("GRU", "f32", ', direction="reverse"')]
)
def test_a_recurrent_layer_as_a_loop(rng, tmp_path, kind, precision, attributes):
    node, inputs, weights = layer(rng, kind, 123, attributes)
    inputs["lengths"] = np.array([123, 41], np.int32)
    model = build(f'{node}(x, w, r, "", lengths)', inputs, weights, ("y", "last"))
    assert "scf.for" in text_of(model, tmp_path, "--emit=tt")
    for got, expected in zip(
        run(model, inputs, precision, worker_rows=1).outputs, reference(model, inputs), strict=True
    ):
        compare(got, expected, TOLERANCES[precision])


def test_a_sequence_whose_length_varies(rng):
    node, inputs, weights = layer(rng, "RNN", 3, ', direction="bidirectional"')
    model = build(f"{node}(x, w, r)", inputs, weights, ("y", "last"))
    for axis, name in enumerate(["steps", "batch"]):
        model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    result = run(model, inputs, flags=["--dim=steps=1..5000", "--dim=batch=1..3"])
    for got, expected in zip(result.outputs, reference(model, inputs), strict=True):
        compare(got, expected, TOLERANCES["f32"])


def test_code_does_not_grow_with_the_steps_and_is_all_proved(rng, tmp_path):
    lengths = []
    for steps in [1024, 10_240]:
        node, inputs, weights = layer(rng, "LSTM", steps)
        kernels = text_of(build(f"{node}(x, w, r)", inputs, weights), tmp_path, "--precision=bf16", "--emit=tensix")
        lengths.append(kernels.count("\n"))
    (tmp_path / "kernels.mlir").write_text(kernels)
    assert lengths[1] < 1.5 * lengths[0]
    assert not re.search(
        r"(module|tensix.begin) .*tensix.unproved", tool("tt-opt", tmp_path / "kernels.mlir", "--tensix-check")
    )


@pytest.mark.parametrize("stage", ["tt", "primitives", "planned", "tensix"])
def test_each_stage_resumes(rng, tmp_path, stage):
    model = build(HALVING, {"x": normal(rng, 3, 40)}, {"most": np.int64(9), **HALVING_WEIGHTS})
    text_of(model, tmp_path, "-o", tmp_path / "whole.ttb")
    text_of(model, tmp_path, f"--emit={stage}", "-o", tmp_path / "stage.mlir")
    tool("tt-compile", tmp_path / "stage.mlir", "-o", tmp_path / "resumed.ttb")
    assert (tmp_path / "resumed.ttb").read_bytes() == (tmp_path / "whole.ttb").read_bytes()


def test_a_carried_float_counts_beyond_bf16():
    body = """y = Loop(n, "", x) <body = step (int64 i, bool go, float[1] h) => (bool on, float[1] next) {
        on = Identity(go) next = Add(h, one) }>"""
    inputs = {"x": np.array([255], np.float32), "n": np.array(4)}
    check(body, inputs, {"one": np.float32(1)}, precision="bf16", exact=True)


def test_a_body_that_needs_its_step_is_unrolled_however_long(rng):
    body = """parts = SplitToSequence<keepdims=0>(x)
        y = Loop(n, "", first) <body = step (int64 i, bool go, float[2] h) => (bool on, float[2] next) {
          on = Identity(go) part = SequenceAt(parts, i) next = Max(h, part) }>"""
    check(body, {"x": normal(rng, 500, 2), "first": normal(rng, 2)}, {"n": np.int64(500)}, exact=True)


def test_a_shape_cannot_grow_on_the_device(rng):
    body = """y = Loop(n, "", x) <body = step (int64 i, bool go, float[N] h) => (bool on, float[M] next) {
        on = Identity(go) next = Concat<axis=0>(h, x) }>"""
    inputs = {"x": normal(rng, 2), "n": ints(3)}
    with pytest.raises(ToolError, match="what it carries must keep its shape"):
        run(build(body, inputs), inputs)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_state_and_shared_weights_pass_through_loops(rng, tmp_path, precision):
    body = """next = Loop(n, "", state) <body = step (int64 i, bool go, float[2, 40] h) => (bool on, float[2, 40] g) {
        on = Identity(go) g = MatMul(h, w) }> y = MatMul(next, w)"""
    state, w = normal(rng, 2, 40), np.eye(40, dtype=np.float32)[rng.permutation(40)]
    onnx.save(build(body, {"state": state, "n": np.array(2)}, {"w": w}, ("y", "next")), tmp_path / "turn.onnx")
    onnx.save(build("next = MatMul(x, w)", {"x": state}, {"w": w}, ("next",)), tmp_path / "start.onnx")
    np.save(tmp_path / "x.npy", state)
    entries = [f"--entry={name}={tmp_path / name}.onnx" for name in ["start", "turn"]]
    tool("tt-compile", *entries, "--feed=next=state", f"--precision={precision}", "-o", tmp_path / "model.ttb")
    files = [f"--input=x={tmp_path / 'x.npy'}", "--input=n=[2]", f"--output=y={tmp_path / 'y.npy'}"]
    tool("tt-exec", tmp_path / "model.ttb", *files, "--call=start", "--call=turn:2")
    compare(np.load(tmp_path / "y.npy"), state @ np.linalg.matrix_power(w, 6), 0)


WORDS = {"yes": np.bool_(True), "none": np.float32(0), "zero": np.int64(0), "two": np.int64(2), "front": ints(0)}


def with_ranges(folder, signature, body, *flags):
    weights = {name: value for name, value in WORDS.items() if re.search(rf"\b{name}\b", body)}
    return Binary(folder, declare(signature, body, weights), "--schedules=1", *flags)


def test_an_extent_must_suit_only_the_branch_that_is_taken(rng, tmp_path):
    body = """y = If<then_branch = a () => (float p) { p = Gather(x, two) },
                     else_branch = b () => (float q) { q = Gather(x, zero) }>(c)"""
    binary = with_ranges(tmp_path, "float[n] x, bool c", body, "--dim=n=1..8")
    binary.check({"x": normal(rng, 5), "c": np.array(True)}, {"x": normal(rng, 2), "c": np.array(False)})
    with pytest.raises(ToolError, match="node '.*Gather:p' needs"):
        binary.call({"x": normal(rng, 2), "c": np.array(True)})


def test_an_extent_need_not_suit_a_loop_of_no_steps(rng, tmp_path):
    body = """y = Loop(k, yes, none) <body = step (int64 i, bool go, float h) => (bool on, float next) {
        on = Identity(go) third = Gather(x, two) next = Add(h, third) }>"""
    binary = with_ranges(tmp_path, "float[n] x, int64 k", body, "--dim=n=1..4")
    binary.check({"x": normal(rng, 1), "k": np.array(0)}, {"x": normal(rng, 3), "k": np.array(2)})


def test_a_carried_extent_may_go_by_another_name(rng, tmp_path):
    body = """y = Loop(k, yes, x) <body = step (int64 i, bool go, float[?] h) => (bool on, float[?] next) {
        on = Identity(go) next = Add(w, h) }>"""
    binary = with_ranges(tmp_path, "float[n] x, float[m] w, int64 k", body, "--dim=n=2..8", "--dim=m=2..40")
    binary.check({"x": normal(rng, 3), "w": normal(rng, 3), "k": np.array(2)})


def test_collected_slices_take_their_extent_from_data(rng, tmp_path):
    body = """y = Loop(k, yes) <body = step (int64 i, bool go) => (bool on, float[?] part) {
        on = Identity(go) end = Gather(ends, i) part = Slice(x, front, end) }>"""
    binary = with_ranges(tmp_path, "float[8] x, int64[3, 1] ends, int64 k", body, "--bound=3")
    inputs = {"x": normal(rng, 8), "ends": np.array([[3], [3], [5]])}
    binary.check({**inputs, "k": np.array(2)}, {**inputs, "ends": np.full((3, 1), 8), "k": np.array(3)})
    with pytest.raises(ToolError, match="needs all its steps to collect the same shape"):
        binary.call({**inputs, "k": np.array(3)})


def test_the_bound_ends_a_loop_that_would_go_on_for_ever(rng, tmp_path):
    body = """y = Loop("", yes) <body = step (int64 i, bool go) => (bool on, float same) {
        on = Less(x, none) same = Identity(x) }>"""
    with pytest.raises(ToolError, match="step 5 exceeds the bound 5"):
        with_ranges(tmp_path, "float x", body, "--bound=5").call({"x": np.array(-1, np.float32)})


MISFITS = {
    "index": "p = Gather(x, two)",
    "broadcast": "sum = Add(x, row) p = ReduceMax<keepdims=0>(sum)",
    "window": "line = Unsqueeze(x, axes) w = MaxPool<kernel_shape=[3]>(line) p = ReduceMax<keepdims=0>(w)",
    "both sides within": """p = If<then_branch = d () => (float r) { r = Gather(x, two) },
                                   else_branch = e () => (float s) { s = MatMul(x, row) }>(c)""",
}


@pytest.mark.parametrize("misfit", MISFITS)
def test_a_side_that_no_extent_suits_fails_only_the_call_that_takes_it(rng, tmp_path, misfit):
    body = f"""y, z = If<then_branch = a () => (float p, float[?] same) {{ {MISFITS[misfit]} same = Identity(x) }},
                         else_branch = b () => (float q, float[?] n) {{ q = Gather(x, zero) n = Neg(x) }}>(c)"""
    weights = {"row": normal(rng, 5), "axes": ints(0, 1), **WORDS}
    binary = Binary(tmp_path, declare("float[n] x, bool c", body, weights, "yz"), "--dim=n=1..2", "--schedules=1")
    x = normal(rng, 2)
    [(first, negated)] = binary.call({"x": x, "c": np.array(False)})
    assert (first, negated.tolist()) == (x[0], (-x).tolist())
    with pytest.raises(ToolError, match=r"model.ttb: node '.*': \w+ needs .*, which it never is"):
        binary.call({"x": x, "c": np.array(True)})


@pytest.mark.parametrize("misfit", ["broadcast", "window"])
def test_a_side_that_fixed_shapes_do_not_suit_fails_only_the_call_that_takes_it(rng, tmp_path, misfit):
    body = f"""y = If<then_branch = a () => (float p) {{ {MISFITS[misfit]} }},
                      else_branch = b () => (float q) {{ q = Gather(x, zero) }}>(c)"""
    binary = Binary(tmp_path, declare("float[2] x, bool c", body, {"row": normal(rng, 5), "axes": ints(0, 1), **WORDS}))
    x = normal(rng, 2)
    assert binary.call({"x": x, "c": np.array(False)}) == [[x[0]]]
    with pytest.raises(ToolError, match=r"do not broadcast|does not fit the padded input"):
        binary.call({"x": x, "c": np.array(True)})


@pytest.mark.parametrize(
    ("other", "error"), [("q = MatMul(x, row)", "which it never is"), ("q = Frobnicate(x)", "Frobnicate")]
)
def test_a_branch_without_a_good_side_is_refused(rng, tmp_path, other, error):
    body = f"""y = If<then_branch = a () => (float p) {{ p = Gather(x, two) }},
                      else_branch = b () => (float q) {{ {other} }}>(c)"""
    with pytest.raises(ToolError, match=error):
        Binary(tmp_path, declare("float[n] x, bool c", body, {"row": normal(rng, 5), **WORDS}), "--dim=n=1..2")


SEARCH = """y = Loop({count}, yes, zero) <body = step (int64 i, bool go, int64 h) => (bool on, int64 next) {{
    seen = Gather(x, h) on = {goes_on} one = Cast<to=7>(yes) size = Sign(seen) more = Cast<to=7>(size)
    both = Add(one, more) next = Add(h, both) }}>"""


@pytest.mark.parametrize(
    ("count", "goes_on", "target"),
    [('""', "Equal(seen, none)", "n150"), ("many", "Identity(go)", "n150"), ('""', "Equal(seen, none)", "t3000")],
)
def test_an_index_out_of_range_ends_the_loop(tmp_path, count, goes_on, target):
    model = declare("float[4] x", SEARCH.format(count=count, goes_on=goes_on), {"many": np.int64(2**31 - 8), **WORDS})
    binary = Binary(tmp_path, model, target=target)
    np.save(tmp_path / "x.npy", np.zeros(4, np.float32))
    for device in [*devices(target), "sim:fast", "sim:jitter=1"]:
        with pytest.raises(ToolError, match="index 4 is out of range"):
            tool("tt-exec", binary.path, f"--input={tmp_path / 'x.npy'}", f"--device={device}", "--timeout=60")


@pytest.mark.parametrize(("step", "split"), [("Neg(g)", "_,_"), ("MatMul(g, w)", "_,1")])
def test_a_fault_of_one_chip_ends_nested_loops_on_all(rng, tmp_path, step, split):
    """Only the second chip looks up the index, and only the loops with a product have exchanges."""
    body = f"""rows = Gather(table, ids) first = MatMul(rows, w)
        y = Loop("", yes, first) <body = outer (int64 i, bool go, float[64, 64] h) => (bool on, float[64, 64] next) {{
        on = Identity(go) next = Loop("", yes, h) <body = inner (int64 j, bool again, float[64, 64] g)
        => (bool still, float[64, 64] f) {{ still = Identity(again) f = {step} }}> }}>"""
    model = declare("int32[64] ids", body, {"table": normal(rng, 64, 64), "w": normal(rng, 64, 64), **WORDS})
    flags = ["--shard=ids=1", "--shard=table=_,_", f"--shard=w={split}", "--precision=bf16"]
    binary = Binary(tmp_path, model, *flags, target="n300")
    np.save(tmp_path / "ids.npy", np.arange(1, 65, dtype=np.int32))
    for device in [*devices("n300"), "sim:fast", "sim:jitter=1"]:
        with pytest.raises(ToolError, match="index 64 is out of range"):
            tool("tt-exec", binary.path, f"--input={tmp_path / 'ids.npy'}", f"--device={device}", "--timeout=60")


def test_a_profile_counts_the_runs_of_each_region(rng, tmp_path):
    body = """y = Loop(k, yes, x) <body = step (int64 i, bool go, float[40] h) => (bool on, float[40] next) {
        on = Identity(go) early = Less(i, two) next = If<then_branch = a () => (float[40] p) { p = Tanh(h) },
        else_branch = b () => (float[40] q) { q = Erf(h) }>(early) }>"""
    binary = with_ranges(tmp_path, "float[40] x, int64 k", body)

    def runs_of(steps):
        files = [f"--{kind}={tmp_path / kind}" for kind in ("output", "report", "trace", "html")]
        table = tool("tt-exec", binary.path, "--input=[1]", f"--input=[{steps}]", "--profile", *files).split("\n\n")[0]
        _, *lines, total = (line.split() for line in table.splitlines())
        assert sum(int(line[1]) for line in lines) == int(total[1])
        assert 0.8 < int(total[1]) / json.loads((tmp_path / "report").read_text())["cycles"] < 1
        return [[int(line[14]) for line in lines if node in " ".join(line)] for node in ("Tanh:p", "Erf:q")]

    assert runs_of(15) == [[2], [13]]
    assert runs_of(1) == [[1], []]
